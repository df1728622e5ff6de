#include "dead_letter_log.h"

#include <stdio.h>
#include <stdlib.h>

#define RATE_PERIOD (3 * PH_SECOND)

enum {
    FEWEST_TO_WARN_OF = 10
};

struct dead_letter_log {
    const struct context *context;
    ph_buf place; /* of the message in hand */

    /* For the warning that most messages become dead letters. */
    const char *table;
    struct period {
        uint64_t dead_letters;
        uint64_t received_before; /* messages, since the start */
    } current, previous;
    ph_ms period_end;
    struct reason_count {
        char summary[256];
        uint64_t count;
    } reasons[16]; /* of the current period */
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
    ph_buf_done(&log->place);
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

/* In a load. Like a message's id, it does not keep a line from being counted as a repeat. */
static ph_field place_of(struct dead_letter_log *log, const struct message *message)
{
    const ph_source_port *source = &log->context->settings.source;
    log->place.size = 0;
    source->add_place(source->context, message->ack_id, &log->place);
    ph_field field = PH_BYTES("input", ph_buf_str(&log->place));
    field.cause = "";
    return field;
}

static void log_failure(struct dead_letter_log *log, const struct message *message,
                        const struct failure *failure, uint32_t record)
{
    bool is_in_syntax = failure->stage == PH_FAILED_PARSE && failure->offset;
    ph_field fields[4] = {0}, *next = fields;
    if (ph_source_is_load(&log->context->settings.source))
        *next++ = place_of(log, message);
    if (*failure->table)
        *next++ = PH_TEXT("table", failure->table);
    if (message->record_count > 1)
        *next++ = PH_INT("record", record);
    if (is_in_syntax)
        *next = PH_INT("byte", failure->offset);
    ph_warn_counted("dead letter", PH_TEXT("stage", ph_failure_stage_name(failure->stage)),
                    PH_MESSAGE_ID(message->content.id), PH_CAUSE(failure->reason, failure->cause),
                    fields[0], fields[1], fields[2], fields[3]);
}

/* It logs the dead letter's own cause, and then any others among its records. */
void dead_letter_log_add(struct dead_letter_log *log, const struct message *message)
{
    const struct failures *failures = message_failures(message);
    slot_for(log, failures->overall->summary)->count++;
    log->current.dead_letters++;
    log_failure(log, message, failures->overall, failures->reasons[0].number);
    for (size_t i = 0; i < failures->cause_count; i++)
        if (!failure_has_cause_of(failures->causes[i].failure, failures->overall))
            log_failure(log, message, failures->causes[i].failure, failures->causes[i].number);
}

void dead_letter_log_stuck(struct dead_letter_log *log, const struct message *message)
{
    const ph_pipeline_settings *settings = &log->context->settings;
    const struct failure *failure = message_failures(message)->overall;
    ph_alert_counted("no destination takes this dead letter; the message is held, not acked",
                     ph_source_is_load(&settings->source)
                         ? place_of(log, message)
                         : PH_TEXT("subscription", settings->subscription),
                     PH_MESSAGE_ID(message->content.id), PH_CAUSE(failure->reason, failure->cause));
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
    const struct context *context = log->context;
    ph_ms now = context->clock.now;
    if (now < log->period_end)
        return log->current.dead_letters ? log->period_end : PH_NEVER;
    uint64_t received = context->stats.messages_received;
    uint64_t count = log->current.dead_letters + log->previous.dead_letters;
    uint64_t arrivals = received - log->previous.received_before;
    if (log->current.dead_letters && count >= FEWEST_TO_WARN_OF && count <= arrivals &&
        2 * count > arrivals)
        ph_warn_counted("most messages are being dead-lettered", PH_TEXT("table", log->table),
                        PH_INT("dead-letters", count), PH_INT("received", arrivals),
                        PH_TEXT("commonest-reason", commonest_reason(log)));
    log->previous = log->current;
    log->current = (struct period){.received_before = received};
    log->period_end = now + RATE_PERIOD;
    memset(log->reasons, 0, sizeof log->reasons);
    return PH_NEVER;
}
