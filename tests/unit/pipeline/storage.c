/* What a write leaves in the tables, their views and shards, and the topic. */
#include "world.h"

/* ---- Copies ---- */

static bool is_target(place destination)
{
    return destination <= SECOND_TABLE;
}

static bool has_view_or_replica(const world *w, place table)
{
    return w->server.layouts[table] == TABLE_WITH_VIEW || w->server.layouts[table] == TWO_SHARDS;
}

static bool fails_whole(const model_message *m)
{
    return has_record_that(m, MALFORMED) || has_record_that(m, TOO_BIG_FOR_TOPIC);
}

static bool may_fail(const model_record *r)
{
    bool is_bad = r->nature > NEEDS_WIDE_COLUMN && r->table != PLACE_COUNT;
    return is_bad || r->may_be_incomplete || fails_whole(r->message);
}

void storage_excuse_held(world *w, const instance *holder)
{
    const subscription *s = &w->subscription;
    for (model_message *m = s->messages; m < s->messages + s->count; m++)
        for (model_record *r = m->records; r < m->records + m->record_count; r++)
            r->may_be_incomplete |=
                m->deliveries > 1 ||
                (m->deliveries && !m->acked && (!holder || !m->holder || m->holder == holder));
}

void storage_excuse_repeats(const attempt *a)
{
    for (size_t row = 0; row < a->count; row++)
        a->records[row]->may_repeat = true;
}

void storage_check_late_warnings(world *w)
{
    for (const attempt *a = w->server.attempts; a; a = a->next)
        if (a->repeats && a->was_answered && a->repeats->was_answered)
            expect(w, log_has_warned_of_repeats(),
                   "rows are stored twice under a token of two kinds, with no warning");
}

static bool promises_one_copy(const world *w, const attempt *a, const model_record *r)
{
    return w->promises_one_copy && !a->repeats && !r->may_repeat &&
           !(w->repeats_if_warned && log_has_warned_of_repeats());
}

static void store_dead_letter(world *w, const attempt *a, model_message *m, uint8_t listed)
{
    place destination = a->destination;
    for (model_record *r = m->records; r < m->records + m->record_count; r++) {
        r->is_listed[destination] |= listed >> r->index & 1;
        expect(w, !r->is_listed[destination] || may_fail(r),
               "good record %u of message %u is dead-lettered", r->index, m->number);
    }
    if (++m->dead_letters[destination] > 1 && destination == DEAD_LETTER_TABLE)
        expect(w, !promises_one_copy(w, a, m->records),
               "the dead letter of message %u is stored twice", m->number);
}

static void store_row(world *w, const attempt *a, model_record *r)
{
    place table = a->destination;
    expect(w, r->table == table && !fails_whole(r->message),
           "record %u of message %u does not belong in table %d", r->index, r->message->number,
           table);
    if (++r->copies > 1)
        expect(w, !promises_one_copy(w, a, r), "record %u of message %u is stored twice", r->index,
               r->message->number);
}

static bool has_stored(const attempt *a, const model_record *r, bool in_view)
{
    for (size_t row = 0; a->stored && row < a->count; row++)
        if (a->records[row] == r)
            return (in_view ? a->in_view : a->in_table)[row];
    return false;
}

/* A table that deduplicates skips the rows that it has under this token, and so does its view. */
static bool knows_row(const world *w, attempt *a, size_t row, bool in_view)
{
    if (!a->token || !a->is_deduplicated)
        return false;
    const attempt *of_other_kind = NULL;
    for (const attempt *other = w->server.attempts; other; other = other->next) {
        if (other == a || !other->token || strcmp(other->token, a->token) != 0 ||
            !has_stored(other, a->records[row], in_view))
            continue;
        if (!a->replica || a->replica->token_kind == other->replica->token_kind)
            return true;
        of_other_kind = other;
    }
    if (of_other_kind)
        a->repeats = of_other_kind;
    return false;
}

/* What a change to the target table costs without any error. */
static bool misses_view(const world *w, const attempt *a, size_t row)
{
    const server *s = &w->server;
    return a->destination == TARGET_TABLE &&
           (s->view_is_gone || (s->token_loses_rows && a->uses_token && row % 2));
}

static void store(world *w, attempt *a, size_t row, bool in_view_too)
{
    if (misses_view(w, a, row) && w->server.layouts[a->destination] == NULL_TABLE_WITH_VIEW)
        return;
    in_view_too &= !misses_view(w, a, row);
    bool is_new = !knows_row(w, a, row, false);
    if (is_new && is_target(a->destination)) {
        store_row(w, a, a->records[row]);
        a->records[row]->damaged_copies +=
            a->renames != w->server.tables[a->destination].changes.value_losses;
    } else if (is_new) {
        store_dead_letter(w, a, a->records[row]->message, a->listed[row]);
    }
    a->records[row]->view_copies +=
        in_view_too && is_target(a->destination) && !knows_row(w, a, row, true);
    if (!a->records[row]->first_stored_by[a->destination])
        a->records[row]->first_stored_by[a->destination] = a;
    a->in_table[row] = true;
    a->in_view[row] = in_view_too;
    a->stored++;
}

static void store_first(world *w, attempt *a, size_t count, bool in_view_too)
{
    for (size_t row = 0; row < count; row++)
        store(w, a, row, in_view_too);
}

/* With deduplicateMessages, an instance that loses a message takes with it all that it knew of the
 * rows that the next will find. Only a stop tells of those that a view lacks. */
static bool view_may_starve(const world *w, const model_record *r)
{
    const model_message *m = r->message;
    if (!w->config.deduplicate_messages)
        return false;
    if (w->server.layouts[r->table] == TWO_SHARDS)
        return !w->server.tables[r->table].deduplicates || m->deliveries > 1;
    return m->deliveries > 1 + m->orderly_returns;
}

static bool has_whole_copy(const world *w, const model_record *r)
{
    bool may_be_skipped = w->config.deduplicate_messages && r->message->deliveries > 1;
    return r->copies > (may_be_skipped ? 0 : r->damaged_copies);
}

static bool is_dead_lettered(const world *w, const model_record *r)
{
    bool in_table = r->is_listed[DEAD_LETTER_TABLE], in_topic = r->is_listed[DEAD_LETTER_TOPIC];
    return (in_table || in_topic) && (in_table || !w->config.clickhouse_dead_letter_table) &&
           (in_topic || !w->config.dead_letter_topic ||
            has_record_that(r->message, TOO_BIG_FOR_TOPIC));
}

bool storage_has(const world *w, const model_record *r)
{
    if (is_dead_lettered(w, r))
        return true;
    if (r->table == PLACE_COUNT)
        return !fails_whole(r->message);
    return has_whole_copy(w, r) &&
           (r->view_copies || !has_view_or_replica(w, r->table) || view_may_starve(w, r));
}

/* ---- Rejections ---- */

static bool conclude(ph_outcome *outcome, ph_outcome result, const char *why)
{
    *outcome = result;
    ph_fail(&outcome->error, "%s", why);
    return true;
}

/* Counted from 1; 0 if there is none. */
static size_t first_row_that(const attempt *a, nature kind)
{
    for (size_t i = 0; i < a->count; i++)
        if (a->records[i]->nature == kind)
            return i + 1;
    return 0;
}

static bool is_too_big(const world *w, const attempt *a)
{
    return server_is_out(w, a->destination, HAS_NO_MEMORY) ||
           (w->server.most_rows && a->count > w->server.most_rows) ||
           (is_target(a->destination) && first_row_that(a, BREAKS_MEMORY_LIMIT));
}

static bool is_refused_by_shard(const model_record *r)
{
    return r->nature >= BREAKS_CONSTRAINT && r->nature <= BREAKS_VIEW;
}

/* A shard without a bad row stores its rows. */
static bool shard_rejects(world *w, attempt *a, ph_outcome *outcome)
{
    bool fails[2] = {false, false};
    for (size_t i = 0; i < a->count; i++)
        fails[a->records[i]->message->number % 2] |= is_refused_by_shard(a->records[i]);
    if (!fails[0] && !fails[1])
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!fails[a->records[i]->message->number % 2])
            store(w, a, i, true);
    return conclude(outcome, (ph_outcome){PH_ROWS_REJECTED, .maybe_stored = true, .in_shard = true},
                    "a shard has a wrong row");
}

/* Without a view, such a row breaks an expression of the table. */
static bool view_rejects(world *w, attempt *a, ph_outcome *outcome)
{
    table_layout layout = w->server.layouts[a->destination];
    if (layout == PLAIN_TABLE)
        return conclude(outcome, (ph_outcome){.kind = PH_ROWS_REJECTED}, "a row is wrong");
    if (layout == TABLE_WITH_VIEW) {
        store_first(w, a, a->count, false);
        for (size_t i = 0; i < a->count; i++)
            a->records[i]->may_be_incomplete |= w->server.cannot_try_views;
        a->made_view_throw = true;
    }
    return conclude(outcome, (ph_outcome){PH_VIEW_REJECTED, .maybe_stored = true, .in_view = true},
                    "a view throws");
}

static bool target_rejects(world *w, attempt *a, ph_outcome *outcome)
{
    if (w->server.layouts[a->destination] == TWO_SHARDS)
        return shard_rejects(w, a, outcome);
    size_t row = first_row_that(a, BREAKS_CONSTRAINT);
    if (row || first_row_that(a, BREAKS_EXPRESSION))
        return conclude(outcome, (ph_outcome){PH_ROWS_REJECTED, .row = row, .constraint = row != 0},
                        "a row is wrong");
    if (first_row_that(a, BREAKS_OBSCURELY) ||
        server_is_out(w, a->destination, THROWS_ON_EVERY_ROW))
        return conclude(outcome, (ph_outcome){PH_ROWS_REJECTED, .unlisted = true}, "unheard of");
    bool is_gone = a->destination == TARGET_TABLE && w->server.view_is_gone;
    return !is_gone && first_row_that(a, BREAKS_VIEW) && view_rejects(w, a, outcome);
}

static bool rejects(world *w, attempt *a, ph_outcome *outcome)
{
    if (a->destination == DEAD_LETTER_TOPIC) {
        for (size_t i = 0; i < a->count; i++)
            if (has_record_that(a->records[i]->message, TOO_BIG_FOR_TOPIC))
                return conclude(outcome, (ph_outcome){.kind = PH_ROWS_REJECTED}, "too large");
        return false;
    }
    if (is_too_big(w, a))
        return conclude(outcome, (ph_outcome){.kind = PH_TOO_BIG}, "memory limit");
    return is_target(a->destination) && target_rejects(w, a, outcome);
}

/* ---- A write ---- */

/* `outcome` comes as that of a reply that never arrives. */
void storage_write(world *w, attempt *a, ph_outcome *outcome)
{
    const server *s = &w->server;
    a->stored_at = w->now;
    a->shared_at = w->now + (a->replica ? some_delay(w, s->longest_lag) : 0);
    if (rejects(w, a, outcome))
        return;
    if (chance(w, s->transient_failures)) {
        bool in_view = s->layouts[a->destination] == TABLE_WITH_VIEW && chance(w, 50);
        store_first(w, a, in_view ? a->count : 0, false);
        conclude(outcome, (ph_outcome){PH_TRY_LATER, .maybe_stored = in_view, .in_view = in_view},
                 "too many parts");
    } else if (chance(w, s->partial_writes)) {
        store_first(w, a, (size_t)between(w, 0, (int64_t)a->count), false);
    } else {
        store_first(w, a, a->count, true);
        if (!chance(w, s->lost_replies))
            *outcome = (ph_outcome){.kind = PH_DONE};
    }
}
