#include "rate.h"

#include <stdio.h>

#define PERIOD (3 * PH_SECOND)

enum {
    FEWEST_TO_WARN_OF = 10
};

/* When the slots are used up the rarest reason gives way, which keeps any that dominates. */
void dead_letter_rate_add(struct dead_letter_rate *rate, const char *summary)
{
    struct reason_count *slot = &rate->reasons[0];
    for (size_t i = 0; i < PH_COUNT(rate->reasons); i++) {
        if (strcmp(rate->reasons[i].summary, summary) == 0) {
            slot = &rate->reasons[i];
            break;
        }
        if (rate->reasons[i].count < slot->count)
            slot = &rate->reasons[i];
    }
    snprintf(slot->summary, sizeof slot->summary, "%s", summary);
    slot->count++;
    rate->letters[0]++;
}

static const char *commonest_reason(const struct dead_letter_rate *rate)
{
    const struct reason_count *commonest = &rate->reasons[0];
    for (size_t i = 1; i < PH_COUNT(rate->reasons); i++)
        if (rate->reasons[i].count > commonest->count)
            commonest = &rate->reasons[i];
    return commonest->summary;
}

/* It looks at two periods, because a dead letter is counted somewhat later than its arrival. */
ph_ms dead_letter_rate_step(struct dead_letter_rate *rate, ph_ms now, uint64_t received,
                            const char *table)
{
    if (now < rate->period_end)
        return rate->letters[0] ? rate->period_end : PH_NEVER;
    uint64_t letters = rate->letters[0] + rate->letters[1];
    uint64_t arrivals = received - rate->received_before[1];
    if (rate->letters[0] && letters >= FEWEST_TO_WARN_OF && letters <= arrivals &&
        2 * letters > arrivals)
        ph_warn_counted("most messages are being dead-lettered", PH_TEXT("table", table),
                        PH_INT("dead-letters", letters), PH_INT("received", arrivals),
                        PH_TEXT("commonest-reason", commonest_reason(rate)));
    *rate = (struct dead_letter_rate){
        .period_end = now + PERIOD,
        .letters = {0, rate->letters[0]},
        .received_before = {received, rate->received_before[0]},
    };
    return PH_NEVER;
}
