/* Takes batches through their tries. With deduplicateMessages a try has three steps: look the
 * messages up, extend their leases to outlast the INSERT, and only then insert. */
#include "internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A probe vouches for the server only if the schema is this fresh too. */
#define PROBE_SCHEMA_AGE PH_SECOND
/* That back off without a slot. When more fail, it is hardly for their rows. */
enum {
    MOST_BATCHES_SET_ASIDE = 32
};

static void renew_token(batch *b)
{
    uint64_t *random = &b->lane->pipeline->random;
    uint64_t high = ph_random(random);
    snprintf(b->token, sizeof b->token, "pubhouse-%016" PRIx64 "%016" PRIx64, high,
             ph_random(random));
    b->owes_view = false;
}

batch *batch_new(lane *l, table_version *version, queue *from, size_t count)
{
    batch *b = PH_NEW(batch);
    b->lane = l;
    b->version = table_version_keep(version);
    b->failing_since = b->doubted_at = PH_NEVER;
    queue_move(&b->messages, from, count);
    renew_token(b);
    b->next = l->pieces;
    return l->pieces = b;
}

void writer_defer_piece(lane *l)
{
    batch *b = l->pieces;
    batch **link = &l->pieces;
    for (*link = b->next; *link; link = &(*link)->next)
        continue;
    b->next = NULL;
    *link = b;
}

static void batch_free(batch *b)
{
    table_version_release(b->version);
    table_version_release(b->probed);
    queue_done(&b->messages);
    free(b->lent);
    free(b->found);
    free(b);
}

static void on_answer(void *asker, const ph_outcome *outcome)
{
    batch *b = asker;
    b->answer = *outcome;
    b->answered = true;
}

/* Enters `state`, and returns an array with a place for each message for the request to read. */
static void *await_answer(batch *b, batch_state state, size_t item_size)
{
    b->state = state;
    b->answered = false;
    return b->lent = ph_resize(b->lent, b->messages.count, item_size);
}

static void insert(batch *b)
{
    ph_pipeline *p = b->lane->pipeline;
    ph_str *rows = await_answer(b, BATCH_WRITING, sizeof *rows);
    for (size_t i = 0; i < b->messages.count; i++) {
        rows[i] = b->messages.items[i]->row;
        b->messages.items[i]->in_doubt = true;
    }
    ph_insert request = {ph_converter_layout(b->version->converter), rows, b->messages.count,
                         b->token};
    p->ports.insert(p->ports.context, b->lane->destination, &request, on_answer, b);
}

static void publish(batch *b)
{
    ph_pipeline *p = b->lane->pipeline;
    ph_dead_letter *letters = await_answer(b, BATCH_WRITING, sizeof *letters);
    for (size_t i = 0; i < b->messages.count; i++) {
        const held *message = b->messages.items[i];
        const cause *why = message->cause;
        letters[i] =
            (ph_dead_letter){&message->message, why->reason, why->failed_at, why->summary, 0, NULL};
    }
    p->ports.publish(p->ports.context, letters, b->messages.count, on_answer, b);
}

static void probe(batch *b)
{
    ph_pipeline *p = b->lane->pipeline;
    b->state = BATCH_PROBING;
    b->answered = false;
    if (!b->version) { /* a topic has no way to be tried but for real */
        on_answer(b, &(ph_outcome){.kind = PH_DONE});
        return;
    }
    table_version_release(b->probed);
    b->probed = table_version_keep(b->lane->table.version);
    ph_insert request = {.layout = ph_converter_layout(b->probed->converter)};
    p->ports.insert(p->ports.context, b->lane->destination, &request, on_answer, b);
}

/* A message that has come again may have been with another instance in between. */
static bool lookup_is_stale(const batch *b)
{
    for (size_t i = 0; i < b->messages.count; i++)
        if (b->messages.items[i]->delivery > b->deliveries_at_lookup)
            return true;
    return false;
}

static void look_up(batch *b)
{
    ph_pipeline *p = b->lane->pipeline;
    b->owes_view = b->owes_view && !lookup_is_stale(b);
    b->deliveries_at_lookup = p->ledger.deliveries;
    const ph_message **messages = await_answer(b, BATCH_LOOKING_UP, sizeof *messages);
    for (size_t i = 0; i < b->messages.count; i++)
        messages[i] = &b->messages.items[i]->message;
    free(b->found);
    b->found = ph_alloc_zero(b->messages.count, sizeof *b->found);
    ph_lookup request = {messages, NULL, b->messages.count, b->found, b->token};
    p->ports.look_up(p->ports.context, b->lane->destination, &request, on_answer, b);
}

void writer_stored(lane *l, held *message)
{
    if (is_target(l)) {
        ledger_settle(l->pipeline, message);
        return;
    }
    if (is_table(l))
        held_drop_row(message, l->pipeline->budget);
    dead_letters_answered(l->pipeline, message, true);
}

/* The first `count` messages are all that is left of the batch. */
static void shrink(batch *b, size_t count)
{
    if (count == b->messages.count)
        return;
    b->messages.count = count;
    renew_token(b); /* under the old one, the server might discard the new rows */
    if (count == 0)
        b->state = BATCH_OVER;
}

static void skip_found(batch *b)
{
    ph_pipeline *p = b->lane->pipeline;
    size_t kept = 0;
    for (size_t i = 0; i < b->messages.count; i++) {
        if (!b->found[i]) {
            b->messages.items[kept++] = b->messages.items[i];
            continue;
        }
        p->stats.duplicates_skipped++;
        writer_stored(b->lane, b->messages.items[i]);
    }
    shrink(b, kept);
}

static void forsake(lane *l, held *message)
{
    held_drop_row(message, l->pipeline->budget);
    message->forsaken = true;
    if (is_target(l))
        ledger_forget(l->pipeline, message);
    else
        dead_letters_answered(l->pipeline, message, false);
}

/* Inserting a message that another instance may hold too could store it twice. */
static void forsake_unguarded(batch *b)
{
    size_t kept = 0;
    for (size_t i = 0; i < b->messages.count; i++) {
        if (leases_outlast_insert(b->lane->pipeline, b->messages.items[i]))
            b->messages.items[kept++] = b->messages.items[i];
        else
            forsake(b->lane, b->messages.items[i]);
    }
    if (kept < b->messages.count)
        ph_warn_counted("leases could not be extended in time; the messages will come again",
                        PH_TEXT("table", b->lane->name),
                        PH_INT("messages", b->messages.count - kept));
    shrink(b, kept);
}

static bool continue_guarding(batch *b)
{
    ph_pipeline *p = b->lane->pipeline;
    if (b->guard.state == LEASE_ASKED)
        return false;
    for (; b->guarding; b->guarding--, b->guarded++)
        if (b->guard.state == LEASE_CONFIRMED)
            leases_confirm(p, b->messages.items[b->guarded], &b->guard);

    if (b->guarded < b->messages.count) {
        b->guarding = leases_guard(p, b->messages.items + b->guarded,
                                   b->messages.count - b->guarded, &b->guard);
        return true;
    }
    if (lookup_is_stale(b)) { /* then a new ack id may have missed the extension, too */
        b->state = BATCH_READY;
        return true;
    }
    size_t count = b->messages.count;
    forsake_unguarded(b);
    if (b->messages.count == count)
        insert(b);
    else if (b->state != BATCH_OVER)
        b->state = BATCH_READY;
    return true;
}

static void guard_and_insert(batch *b)
{
    b->state = BATCH_GUARDING;
    b->guarded = b->guarding = 0;
    if (!b->lane->pipeline->ports.lease)
        insert(b);
}

static void on_looked_up(batch *b)
{
    if (b->answer.kind != PH_DONE) { /* which is never "not found" */
        b->failure = b->answer;
        b->failure.kind = PH_TRY_LATER;
        verdict_retry(b);
        return;
    }
    /* Sent again, rows that are there already are discarded by the table but reach the view. */
    if (!b->owes_view)
        skip_found(b);
    if (b->state != BATCH_OVER)
        guard_and_insert(b);
}

static bool avoids_duplicates(const lane *l)
{
    const ph_schema *schema = &l->table.facts.schema;
    return l->pipeline->config->deduplicate_messages &&
           (is_target(l) || (ph_schema_find(schema, PH_MESSAGE_ID_COLUMN) &&
                             ph_schema_find(schema, PH_PUBLISH_TIME_COLUMN)));
}

static void start_try(batch *b)
{
    b->sent_at = b->lane->pipeline->now;
    b->others_pass = b->lane->last_good_try > b->doubted_at;
    if (!b->version)
        publish(b);
    else if (!avoids_duplicates(b->lane))
        insert(b);
    else
        look_up(b);
}

/* Rows that may be stored already keep their bytes, until the server will not have them. */
static bool must_convert_again(const batch *b)
{
    bool idle = b->state == BATCH_READY || b->state == BATCH_BACKING_OFF ||
                b->state == BATCH_AWAITING_PROBE;
    if (!idle || b->version == b->lane->table.version)
        return false;
    return !b->maybe_stored || b->accused || b->failure.kind == PH_TABLE_CHANGED;
}

static bool probe_is_due(batch *b)
{
    lane *l = b->lane;
    ph_ms time = b->accused ? b->wake_at : PH_MAX(b->wake_at, l->next_probe_at);
    if (!is_due(l->pipeline, time))
        return false;
    if (b->version && !table_is_newer_than(l, time - PROBE_SCHEMA_AGE) && !l->table.failures)
        return false;
    if (!b->accused)
        l->next_probe_at = l->pipeline->now + PROBE_PERIOD;
    return true;
}

/* Takes the batch one state further. False if it has to wait. */
static bool advance(batch *b)
{
    if (must_convert_again(b))
        verdict_convert_again(b);

    switch (b->state) {
    case BATCH_READY:
        start_try(b);
        return true;
    case BATCH_GUARDING:
        return continue_guarding(b);
    case BATCH_BACKING_OFF:
        if (!is_due(b->lane->pipeline, b->wake_at))
            return false;
        b->lane->pipeline->stats.retries++;
        b->state = BATCH_READY;
        return true;
    case BATCH_AWAITING_PROBE:
        if (!probe_is_due(b))
            return false;
        probe(b);
        return true;
    case BATCH_OVER:
        return false;
    case BATCH_LOOKING_UP:
    case BATCH_WRITING:
    case BATCH_PROBING:
        break;
    }
    if (!b->answered)
        return false;
    (b->state == BATCH_LOOKING_UP ? on_looked_up
     : b->state == BATCH_WRITING  ? verdict_on_write
                                  : verdict_on_probe)(b);
    return true;
}

/* A batch that waits out an outage keeps its slot, so that later ones gather and merge. One whose
 * own rows may be the trouble must not keep others waiting. */
static bool takes_slot(const batch *b)
{
    return b->state != BATCH_BACKING_OFF || b->failure.kind == PH_TRY_LATER ||
           b->failure.kind == PH_TABLE_CHANGED;
}

static size_t free_slots(const lane *l)
{
    size_t slots = l->pipeline->config->insert_concurrency;
    for (const batch *b = l->active; b && slots; b = b->next)
        slots -= takes_slot(b);
    return slots;
}

static void advance_all(lane *l)
{
    for (batch **link = &l->active, *b; (b = *link);) {
        if (takes_slot(b) || free_slots(l))
            while (advance(b))
                continue;
        if (b->state == BATCH_OVER) {
            *link = b->next;
            batch_free(b);
            step_again(l->pipeline);
        } else {
            link = &b->next;
        }
    }
}

static size_t room_for_batches(const lane *l)
{
    size_t room = l->pipeline->config->insert_concurrency + MOST_BATCHES_SET_ASIDE;
    for (const batch *b = l->active; b; b = b->next)
        room--;
    return PH_MIN(room, free_slots(l));
}

/* Singling out many rejected rows takes many INSERTs, which later messages must not wait for. */
static batch *take_next_batch(lane *l)
{
    if (!l->pieces || (l->rows_are_next && l->pieces->is_piece))
        batcher_cut(l);
    batch *b = l->pieces;
    l->pieces = b->next;
    l->rows_are_next = b->is_piece;
    return b;
}

void writer_step(lane *l)
{
    advance_all(l);
    for (size_t slots = room_for_batches(l); slots && (l->pieces || l->closed); slots--) {
        batch *b = take_next_batch(l);
        b->next = l->active;
        l->active = b;
        step_again(l->pipeline);
    }
    l->had_to_wait = l->closed > 0;
}

bool writer_is_idle(const lane *l)
{
    return !l->active && !l->pieces;
}

static void free_batches(batch *b)
{
    for (batch *next; b; b = next) {
        next = b->next;
        batch_free(b);
    }
}

void writer_done(lane *l)
{
    free_batches(l->active);
    free_batches(l->pieces);
}
