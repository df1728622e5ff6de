/* ClickHouse and the dead-letter topic. A request is carried out at one moment and answered at
 * another, in either order, and it is carried out even if its sender has died. */
#include "world.h"

#include <stdlib.h>

typedef struct {
    instance *from;
    unsigned life;
    ph_destination destination;
    ph_outcome outcome; /* until it is carried out, what a time-out would say */
    ph_outcome_fn *done;
    ph_described_fn *described;
    void *asker;

    ph_insert insert;
    uint64_t hash;
    bool header_fits;
    attempt *attempt;
    ph_lookup lookup;
} request;

void server_create(world *w, ph_destination table, const char *structure)
{
    ph_table_info *facts = &w->server.tables[table];
    ph_schema_done(&facts->schema);
    *facts = (ph_table_info){.takes_markers = true, .deduplicates = true};
    ph_error error;
    expect(w, ph_schema_parse(&facts->schema, structure, &error), "%s", structure);
}

void server_alter(world *w, const char *column, const char *type)
{
    ph_schema *schema = &w->server.tables[PH_TARGET_TABLE].schema;
    ph_column *altered = (ph_column *)ph_schema_find(schema, column);
    if (!altered) {
        ph_schema_add(schema, column, type, PH_COLUMN_PLAIN, "");
        return;
    }
    ph_schema old = *schema;
    *schema = (ph_schema){0};
    for (const ph_column *c = old.columns; c < old.columns + old.count; c++)
        ph_schema_add(schema, c->name, c == altered ? type : c->type, c->kind, c->expression);
    ph_schema_done(&old);
}

void server_break(world *w, ph_destination destination, outage_kind kind, ph_ms duration)
{
    w->server.outages[destination] = (outage){w->now + duration, kind};
}

/* ---- Any request ---- */

static bool is_out(const world *w, ph_destination destination, outage_kind kind)
{
    const outage *o = &w->server.outages[destination];
    return w->now < o->until && o->kind == kind;
}

static void conclude(request *q, ph_outcome outcome, const char *why)
{
    q->outcome = outcome;
    ph_fail(&q->outcome.error, "%s", why);
}

/* False if an outage has dealt with the request. */
static bool gets_through(world *w, request *q)
{
    if (is_out(w, q->destination, REFUSES))
        conclude(q, (ph_outcome){.kind = PH_TRY_LATER}, "connection refused");
    else if (is_out(w, q->destination, FAILS_OBSCURELY))
        conclude(q, (ph_outcome){.kind = PH_ROWS_REJECTED, .unlisted = true}, "unheard of");
    else if (is_out(w, q->destination, BLAMES_ROWS))
        conclude(q, (ph_outcome){.kind = PH_ROWS_REJECTED}, "an expression throws");
    else
        return !is_out(w, q->destination, NEVER_ANSWERS);
    return false;
}

static void answer(world *w, void *subject)
{
    request *q = subject;
    if (q->life != q->from->life)
        return;
    if (q->insert.layout)
        expect(w, hash_insert(&q->insert) == q->hash, "an INSERT changed while it was under way");
    q->from->writes_under_way[q->destination] -= q->attempt != NULL;
    q->lookup = (ph_lookup){0}; /* it was only lent */
    q->done(q->asker, &q->outcome);
    instance_stir(q->from);
}

static request *request_new(instance *in, ph_destination destination, ph_outcome_fn *done,
                            void *asker)
{
    request *q = world_alloc(in->world, sizeof *q);
    *q = (request){in, in->life, destination, .done = done, .asker = asker};
    conclude(q, (ph_outcome){.kind = PH_TRY_LATER, .maybe_stored = true}, "no reply");
    return q;
}

static void dispatch(world *w, request *q, event_fn *carry_out)
{
    ph_ms timeout = w->config.insert_timeout_seconds * PH_SECOND;
    ph_ms latest = timeout + PH_MIN(timeout / 4, 50 * PH_SECOND); /* the limit is a soft one */
    ph_ms arrival = some_delay(w, w->server.longest_delay);
    ph_ms reply = arrival + some_delay(w, w->server.longest_delay);
    if (q->attempt && chance(w, w->server.late_writes)) {
        arrival = between(w, timeout / 2, latest);
        reply = chance(w, 50) ? timeout : between(w, 0, arrival);
    } else if (is_out(w, q->destination, NEVER_ANSWERS)) {
        reply = timeout;
    }
    world_at(w, w->now + PH_MIN(arrival, latest), carry_out, q);
    world_at(w, w->now + PH_MIN(reply, timeout), answer, q);
}

/* ---- Reading ---- */

static void describe(world *w, void *subject)
{
    request *q = subject;
    if (q->life != q->from->life)
        return;
    bool answered = gets_through(w, q);
    if (answered)
        q->outcome = (ph_outcome){.kind = PH_DONE};
    q->described(q->asker, answered ? &w->server.tables[q->destination] : NULL, &q->outcome);
    instance_stir(q->from);
}

void server_describe(void *self, ph_destination table, ph_described_fn *done, void *asker)
{
    world *w = ((instance *)self)->world;
    request *q = request_new(self, table, NULL, asker);
    q->described = done;
    ph_ms delay = is_out(w, table, NEVER_ANSWERS) ? w->config.insert_timeout_seconds * PH_SECOND
                                                  : some_delay(w, w->server.longest_delay);
    world_at(w, w->now + delay, describe, q);
}

static bool is_running(const world *w, const char *token)
{
    for (const attempt *a = w->server.attempts; a; a = a->next)
        if (a->running && a->token && strcmp(a->token, token) == 0)
            return true;
    return false;
}

static void look_up(world *w, void *subject)
{
    request *q = subject;
    if (q->life != q->from->life || !q->lookup.found || !gets_through(w, q))
        return;
    if (is_running(w, q->lookup.token) || chance(w, w->server.passing_failures)) {
        conclude(q, (ph_outcome){.kind = PH_TRY_LATER}, "busy");
        return;
    }
    for (size_t i = 0; i < q->lookup.count; i++)
        q->lookup.found[i] = record_of(w, q->lookup.messages[i]->id)->copies[q->destination];
    q->outcome = (ph_outcome){.kind = PH_DONE};
}

void server_look_up(void *self, ph_destination table, const ph_lookup *lookup, ph_outcome_fn *done,
                    void *asker)
{
    request *q = request_new(self, table, done, asker);
    q->lookup = *lookup;
    q->outcome.maybe_stored = false;
    dispatch(q->from->world, q, look_up);
}

/* ---- Writing ---- */

static bool is_good(const record *r)
{
    return r->nature <= NEEDS_WIDE_COLUMN;
}

static void store_copy(world *w, ph_destination destination, record *r)
{
    r->copies[destination]++;
    if (destination != PH_TARGET_TABLE)
        expect(w, !is_good(r) || r->shared_view_failure, "good message %u is dead-lettered",
               r->number);
    if (destination != PH_DEAD_LETTER_TOPIC && w->promises_one_copy)
        expect(w, r->copies[destination] == 1, "message %u is stored twice in table %d", r->number,
               destination);
}

/* A table that deduplicates skips the rows that it has under this token. */
static void store(world *w, attempt *a, size_t count)
{
    size_t known = 0;
    if (a->token && w->server.tables[a->destination].deduplicates)
        for (const attempt *other = w->server.attempts; other; other = other->next)
            if (other->stored && other->token && strcmp(other->token, a->token) == 0)
                known = PH_MAX(known, other->stored);
    for (size_t i = known; i < count; i++)
        store_copy(w, a->destination, a->records[i]);
    a->stored = count;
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
    return is_out(w, a->destination, HAS_NO_MEMORY) ||
           (w->server.most_rows && a->count > w->server.most_rows) ||
           (a->destination == PH_TARGET_TABLE && first_row_that(a, BREAKS_MEMORY_LIMIT));
}

static bool target_rejects(world *w, request *q)
{
    attempt *a = q->attempt;
    size_t row = first_row_that(a, BREAKS_CONSTRAINT);
    if (row || first_row_that(a, BREAKS_EXPRESSION)) {
        conclude(q, (ph_outcome){.kind = PH_ROWS_REJECTED, .row = row}, "a row is wrong");
    } else if (first_row_that(a, BREAKS_OBSCURELY)) {
        conclude(q, (ph_outcome){.kind = PH_ROWS_REJECTED, .unlisted = true}, "unheard of");
    } else if (first_row_that(a, BREAKS_VIEW)) {
        store(w, a, a->count);
        for (size_t i = 0; i < a->count; i++)
            a->records[i]->shared_view_failure = true;
        conclude(q, (ph_outcome){PH_VIEW_REJECTED, .maybe_stored = true, .in_view = true}, "view");
    } else {
        return false;
    }
    return true;
}

static bool rejects(world *w, request *q)
{
    if (q->destination == PH_DEAD_LETTER_TOPIC) {
        if (!first_row_that(q->attempt, TOO_BIG_FOR_TOPIC))
            return false;
        conclude(q, (ph_outcome){.kind = PH_ROWS_REJECTED}, "too large");
    } else if (is_too_big(w, q->attempt)) {
        conclude(q, (ph_outcome){.kind = PH_TOO_BIG}, "memory limit");
    } else {
        return q->destination == PH_TARGET_TABLE && target_rejects(w, q);
    }
    return true;
}

static void write_rows(world *w, request *q)
{
    const server *s = &w->server;
    attempt *a = q->attempt;
    if (chance(w, s->passing_failures)) {
        bool in_view = a->destination == PH_TARGET_TABLE && chance(w, 30);
        store(w, a, in_view ? a->count : 0);
        conclude(q, (ph_outcome){PH_TRY_LATER, .maybe_stored = in_view, .in_view = in_view},
                 "too many parts");
    } else if (chance(w, s->partial_writes)) {
        store(w, a, (size_t)between(w, 0, (int64_t)a->count));
    } else {
        store(w, a, a->count);
        if (!chance(w, s->lost_replies))
            q->outcome = (ph_outcome){.kind = PH_DONE};
    }
}

static void take_write(world *w, void *subject)
{
    request *q = subject;
    if (q->attempt)
        q->attempt->running = false;
    if (!gets_through(w, q))
        return;
    if (!q->header_fits)
        conclude(q, (ph_outcome){.kind = PH_TABLE_CHANGED}, "the header does not fit");
    else if (!q->attempt)
        q->outcome = (ph_outcome){.kind = PH_DONE};
    else if (!rejects(w, q))
        write_rows(w, q);
}

static attempt *begin_attempt(world *w, request *q, size_t count)
{
    server *s = &w->server;
    attempt *a = q->attempt = world_alloc(w, sizeof *a);
    *a = (attempt){.destination = q->destination, .sent_at = w->now, .count = count};
    a->records = world_alloc(w, count * sizeof *a->records);
    *(s->last_attempt ? &s->last_attempt->next : &s->attempts) = a;
    s->last_attempt = a;
    expect(w, ++q->from->writes_under_way[q->destination] <= w->config.insert_concurrency,
           "too many writes are under way");
    return a;
}

static void check_insert(world *w, const attempt *a, const ph_insert *insert)
{
    size_t most = w->config.max_insert_block_size;
    if (a->destination == PH_TARGET_TABLE && w->config.batch_row_count)
        most = PH_MIN(most, w->config.batch_row_count);
    expect(w, a->count <= most, "an INSERT has %zu rows", a->count);
    for (size_t i = 1; i < a->count; i++)
        expect(w, !memcmp(insert->rows[0].data, insert->rows[i].data, insert->layout->shape_size),
               "an INSERT has rows of two shapes");
    for (const attempt *other = w->server.attempts; other != a; other = other->next)
        if (other->token && strcmp(other->token, a->token) == 0)
            expect(w, other->hash == a->hash, "a token is used for other bytes");
}

static void refuse_as_running(world *w, void *subject)
{
    (void)w;
    conclude(subject, (ph_outcome){.kind = PH_TRY_LATER, .maybe_stored = true}, "still running");
}

void server_insert(void *self, ph_destination table, const ph_insert *insert, ph_outcome_fn *done,
                   void *asker)
{
    world *w = ((instance *)self)->world;
    request *q = request_new(self, table, done, asker);
    q->insert = *insert;
    q->hash = hash_insert(insert);
    q->header_fits = header_fits(insert->layout, &w->server.tables[table].schema);
    if (insert->count == 0) {
        w->server.probes++;
        dispatch(w, q, take_write);
        return;
    }
    attempt *a = begin_attempt(w, q, insert->count);
    size_t token_size = strlen(insert->token) + 1;
    a->token = memcpy(world_alloc(w, token_size), insert->token, token_size);
    a->hash = q->hash;
    for (size_t i = 0; i < a->count; i++)
        a->records[i] = read_row(w, insert->layout, insert->rows[i]);
    check_insert(w, a, insert);
    a->running = !is_running(w, a->token);
    dispatch(w, q, a->running ? take_write : refuse_as_running);
}

void server_publish(void *self, const ph_dead_letter *letters, size_t count, ph_outcome_fn *done,
                    void *asker)
{
    world *w = ((instance *)self)->world;
    request *q = request_new(self, PH_DEAD_LETTER_TOPIC, done, asker);
    attempt *a = begin_attempt(w, q, count);
    for (size_t i = 0; i < count; i++) {
        const record *r = a->records[i] = record_of(w, letters[i].message->id);
        expect(w, ph_str_equal(letters[i].message->data, r->message.data) && *letters[i].reason,
               "the letter of message %u is wrong", r->number);
    }
    q->header_fits = true;
    dispatch(w, q, take_write);
}
