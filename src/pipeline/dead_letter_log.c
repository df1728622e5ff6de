#include "dead_letter_log.h"

#include <stdio.h>
#include <stdlib.h>

#define PERIOD (3 * PH_SECOND)

enum {
    FEWEST_TO_WARN_OF = 10
};

struct reason_count {
    char summary[256];
    uint64_t count;
};

struct period {
    uint64_t dead_letters;
    uint64_t received_before; /* messages, since the start */
};

struct dead_letter_log {
    const struct context *context;
    const char *table;
    struct period current, previous;
    ph_ms period_end;
    struct reason_count reasons[16]; /* of the current period */
};

struct dead_letter_log *dead_letter_log_new(const struct context *context, const char *table)
{
    struct dead_letter_log *log = PH_NEW(struct dead_letter_log);
    log->context = context;
    log->table = table;
    return log;
}

void dead_letter_log_free(struct dead_letter_log *log)
{
    free(log);
}

/* When the slots are used up the rarest reason gives way, which keeps any that dominates. */
static struct reason_count *slot_for(struct dead_letter_log *log, const char *summary)
{
    struct reason_count *rarest = &log->reasons[0];
    for (size_t i = 0; i < PH_COUNT(log->reasons); i++) {
        if (strcmp(log->reasons[i].summary, summary) == 0)
            return &log->reasons[i];
        if (log->reasons[i].count < rarest->count)
            rarest = &log->reasons[i];
    }
    snprintf(rarest->summary, sizeof rarest->summary, "%s", summary);
    return rarest;
}

static void log_failure(const struct message *message, const struct failure *failure,
                        uint32_t record)
{
    bool is_in_syntax = failure->stage == PH_FAILED_PARSE && failure->offset;
    ph_field fields[3] = {0}, *next = fields;
    if (*failure->table)
        *next++ = PH_TEXT("table", failure->table);
    if (message->record_count > 1)
        *next++ = PH_INT("record", record);
    if (is_in_syntax)
        *next = PH_INT("byte", failure->offset);
    ph_warn_counted("dead letter", PH_TEXT("stage", ph_failure_stage_name(failure->stage)),
                    PH_MESSAGE_ID(message->content.id), PH_CAUSE(failure->reason, failure->cause),
                    fields[0], fields[1], fields[2]);
}

/* It logs the dead letter's own cause, and then any others among its records. */
void dead_letter_log_add(struct dead_letter_log *log, const struct message *message)
{
    const struct records *records = message->records;
    slot_for(log, records->overall->summary)->count++;
    log->current.dead_letters++;
    log_failure(message, records->overall, records->reasons[0].number);
    for (size_t i = 0; i < records->cause_count; i++)
        if (!failure_has_cause_of(records->causes[i].failure, records->overall))
            log_failure(message, records->causes[i].failure, records->causes[i].number);
}

static const char *commonest_reason(const struct dead_letter_log *log)
{
    const struct reason_count *commonest = &log->reasons[0];
    for (size_t i = 1; i < PH_COUNT(log->reasons); i++)
        if (log->reasons[i].count > commonest->count)
            commonest = &log->reasons[i];
    return commonest->summary;
}

/* It looks at two periods, because a dead letter is counted somewhat later than its arrival. */
ph_ms dead_letter_log_step(struct dead_letter_log *log)
{
    ph_ms now = log->context->clock.now;
    if (now < log->period_end)
        return log->current.dead_letters ? log->period_end : PH_NEVER;
    uint64_t received = log->context->stats.messages_received;
    uint64_t count = log->current.dead_letters + log->previous.dead_letters;
    uint64_t arrivals = received - log->previous.received_before;
    if (log->current.dead_letters && count >= FEWEST_TO_WARN_OF && count <= arrivals &&
        2 * count > arrivals)
        ph_warn_counted("most messages are being dead-lettered", PH_TEXT("table", log->table),
                        PH_INT("dead-letters", count), PH_INT("received", arrivals),
                        PH_TEXT("commonest-reason", commonest_reason(log)));
    log->previous = log->current;
    log->current = (struct period){.received_before = received};
    log->period_end = now + PERIOD;
    memset(log->reasons, 0, sizeof log->reasons);
    return PH_NEVER;
}
