#include "confirmation.h"

void confirmation_begin(const struct sink_context *context, struct batch *batch)
{
    batch->look.number = table_schema_request_look(&context->destination->table);
    batch->history = (struct retry_history){.stored = STORED_UNKNOWN};
    batch->failure = (ph_outcome){.kind = PH_INCOMPLETE};
    batch->has_stalled = false;
    batch_set_state(batch, BATCH_CONFIRMING);
}

bool confirmation_is_answered(const struct sink_context *context, const struct batch *batch)
{
    return table_schema_has_looked(&context->destination->table, batch->look.number);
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
    ph_warn_counted("the table has changed during an INSERT, which is sent again; rows may repeat",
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
