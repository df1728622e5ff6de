#include "confirmation.h"

/* A server is gone when others have answered in its place for this long, and this often. */
#define TIME_TO_REACH_SERVER (20 * PH_SECOND)
#define PAUSE_AFTER_MISS ((ph_ms)200)
enum {
    MISSES_WITHOUT_PAUSE = 16,
    MISSES_OF_GONE_SERVER = 64,
};

void confirmation_begin(const struct sink_context *context, struct batch *batch)
{
    batch->look.number = table_schema_request_look(&context->destination->table);
    batch->look.misses = 0;
    batch->history = (struct retry_history){.stored = STORED_UNKNOWN};
    batch->failure = (ph_outcome){.kind = PH_INCOMPLETE};
    batch->has_stalled = false;
    batch_set_state(batch, BATCH_CONFIRMING);
}

static bool has_reached_its_server(const struct sink_context *context, const struct batch *batch)
{
    uint64_t asked = context->destination->table.looks.server, taker = batch->answer.server;
    return asked == taker || !asked || !taker;
}

bool confirmation_is_answered(const struct sink_context *context, struct batch *batch)
{
    struct table_schema *table = &context->destination->table;
    ph_ms now = context->destination->clock->now;
    if (!table_schema_has_looked(table, batch->look.number))
        return false;
    if (has_reached_its_server(context, batch))
        return true;
    if (batch->look.misses++ == 0)
        batch->look.until = now + TIME_TO_REACH_SERVER;
    if (batch->look.misses >= MISSES_OF_GONE_SERVER && batch->look.until <= now)
        return true;
    ph_ms pause = batch->look.misses > MISSES_WITHOUT_PAUSE ? PAUSE_AFTER_MISS : 0;
    batch->look.number = table_schema_request_other_look(table, now + pause);
    return false;
}

/* Sending them again would leave the rows that lack the value beside those that have it. */
static void reject_for_lost_values(const struct sink_context *context, struct batch *batch)
{
    batch->failure = (ph_outcome){
        .kind = PH_INCOMPLETE,
        .error =
            {.text =
                 "a column was renamed, or narrowed on a shard, during the row's INSERT, so a table"
                 " may have the row without that column's value"},
    };
    batch_report(batch, ROW_REJECTED, &context->listener);
}

static void prepare_to_resend(const struct sink_context *context, struct batch *batch,
                              const char *reason)
{
    const struct destination *destination = context->destination;
    for (size_t i = 0; i < batch->rows.count; i++)
        row_at(&batch->rows, i)->must_resend |= destination->table.info.has_views;
    ph_warn_counted(
        "a table or view may have missed an INSERT, which is sent again; rows may repeat",
        PH_TEXT("table", destination->name), PH_INT("rows", batch->rows.count),
        PH_TEXT("reason", reason));
}

bool confirmation_review(const struct sink_context *context, struct batch *batch)
{
    const struct destination *destination = context->destination;
    ph_table_changes then = batch->changes, now = destination->table.info.changes;
    batch->changes = now;
    if (memcmp(&then, &now, sizeof now) == 0 || !batch_is_in_doubt(batch))
        return true;

    bool has_dead_letters = destination->subscription != NULL; /* which can make no further ones */
    if (then.value_losses != now.value_losses && !has_dead_letters) {
        reject_for_lost_values(context, batch);
    } else if (then.token_losses != now.token_losses) {
        batch_renew_token(batch, context->random);
        prepare_to_resend(context, batch, "shards may have dropped rows for its token");
    } else {
        prepare_to_resend(context, batch, "a view or a table was dropped, or made anew");
    }
    return false;
}

bool confirmation_conclude(const struct sink_context *context, struct batch *batch)
{
    if (!confirmation_review(context, batch))
        return false;
    if (has_reached_its_server(context, batch))
        return true;
    prepare_to_resend(context, batch, "the server that took it is gone");
    return false;
}
