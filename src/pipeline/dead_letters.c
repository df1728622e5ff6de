#include "internal.h"

#include <stdio.h>

#define TALLY_PERIOD (3 * PH_SECOND)
enum {
    FEWEST_LETTERS_TO_WARN_OF = 10
};

/* When the slots are used up the rarest reason gives way, which keeps any that dominates. */
static void tally(letter_tally *t, const char *summary)
{
    reason_count *slot = &t->reasons[0];
    for (size_t i = 0; i < PH_COUNT(t->reasons); i++) {
        if (strcmp(t->reasons[i].summary, summary) == 0) {
            slot = &t->reasons[i];
            break;
        }
        if (t->reasons[i].count < slot->count)
            slot = &t->reasons[i];
    }
    snprintf(slot->summary, sizeof slot->summary, "%s", summary);
    slot->count++;
    t->letters[0]++;
}

static const char *commonest_reason(const letter_tally *t)
{
    const reason_count *commonest = &t->reasons[0];
    for (size_t i = 1; i < PH_COUNT(t->reasons); i++)
        if (t->reasons[i].count > commonest->count)
            commonest = &t->reasons[i];
    return commonest->summary;
}

/* Over two periods, because a letter is counted somewhat later than its arrival. */
void dead_letters_step(ph_pipeline *p)
{
    letter_tally *t = &p->tally;
    if (t->letters[0] ? !is_due(p, t->period_end) : p->now < t->period_end)
        return;
    uint64_t letters = t->letters[0] + t->letters[1];
    uint64_t received = p->stats.messages_received - t->received_before[1];
    if (t->letters[0] && letters >= FEWEST_LETTERS_TO_WARN_OF && letters <= received &&
        2 * letters > received)
        ph_warn_counted("most messages are being dead-lettered",
                        PH_TEXT("table", p->config->clickhouse_table),
                        PH_INT("dead-letters", letters), PH_INT("received", received),
                        PH_TEXT("commonest-reason", commonest_reason(t)));
    *t = (letter_tally){
        .period_end = p->now + TALLY_PERIOD,
        .letters = {0, t->letters[0]},
        .received_before = {p->stats.messages_received, t->received_before[0]},
    };
}

void dead_letters_route(ph_pipeline *p, held *message)
{
    p->stats.rows_parse_failed += !message->parsed;
    if (p->ports.lease) { /* any other source reports them itself */
        tally(&p->tally, message->cause->summary);
        ph_warn_counted("dead letter", PH_TEXT("stage", message->cause->stage),
                        PH_BYTES("message-id", message->message.id),
                        PH_TEXT("error", message->cause->reason));
    }
    lane *table = &p->lanes[PH_DEAD_LETTER_TABLE];
    lane *topic = &p->lanes[PH_DEAD_LETTER_TOPIC];
    message->letters_owed = table->name && topic->name ? 2 : 1;
    if (topic->name)
        intake_add(topic, message);
    if (table->name)
        intake_add(table, message);
    step_again(p);
}

void dead_letters_answered(ph_pipeline *p, held *message, bool stored)
{
    message->letter_stored |= stored;
    if (--message->letters_owed)
        return;
    if (message->forsaken) {
        ledger_forget(p, message);
    } else if (message->letter_stored) {
        p->stats.dead_letters_written++;
        ledger_settle(p, message);
    } else {
        ph_alert_counted("no destination takes this dead letter; the message is held, not acked",
                         PH_TEXT("subscription", p->config->input_subscription),
                         PH_BYTES("message-id", message->message.id),
                         PH_TEXT("error", message->cause->reason));
        ledger_park(p, message);
    }
}

void dead_letters_refused(lane *l, held *message, const char *why)
{
    ph_alert_counted("a destination can never take this dead letter",
                     PH_TEXT("destination", l->name), PH_BYTES("message-id", message->message.id),
                     PH_INT("bytes", message->message.data.size), PH_TEXT("error", why));
    dead_letters_answered(l->pipeline, message, false);
}

static void add_frame(ph_buf *trace, const char *what, ph_str which)
{
    ph_buf_printf(trace, "%sat %s ", trace->size ? "\n" : "", what);
    ph_buf_add_printable(trace, which);
}

/* In the manner of a Java stack trace, innermost first. */
static void add_trace(const ph_pipeline *p, const held *message, ph_buf *trace)
{
    const cause *why = message->cause;
    ph_buf_printf(trace, "at %s", *why->path ? why->path : "$");
    ph_buf_printf(trace, "\nat byte %zu", why->offset);
    add_frame(trace, "stage", ph_str_of(why->stage));
    add_frame(trace, "table", ph_str_of(p->config->clickhouse_database));
    ph_buf_add_byte(trace, '.');
    ph_buf_add_printable(trace, ph_str_of(p->config->clickhouse_table));
    add_frame(trace, "message", message->message.id);
    add_frame(trace, "subscription", ph_str_of(p->config->input_subscription));
}

void dead_letters_describe(const ph_pipeline *p, const held *message, ph_buf *json)
{
    ph_buf trace = {0};
    add_trace(p, message, &trace);
    ph_timestamp failed_at = ph_format_time(message->cause->failed_at);
    ph_buf_printf(json, "{\"failed_at\":\"%s\",\"error_message\":", failed_at.text);
    ph_buf_add_json_string(json, ph_str_of(message->cause->reason));
    ph_buf_add_str(json, PH_STR(",\"stack_trace\":"));
    ph_buf_add_json_string(json, ph_buf_str(&trace));
    ph_buf_add_byte(json, '}');
    ph_buf_done(&trace);
}
