/* ClickHouse and the dead-letter topic. A request is carried out at one moment and answered at
 * another, in either order, and it is carried out even if its sender has died. */
#include "request.h"

#include <stdlib.h>

void server_create(world *w, place table, const char *structure)
{
    ph_table_info *info = &w->server.tables[table];
    ph_schema_done(&info->schema);
    *info = (ph_table_info){
        .defaults = PH_DEFAULTS_MARKED, .deduplicates = true, .views_deduplicate = true};
    ph_error error;
    expect(w, ph_schema_parse(&info->schema, structure, &error), "%s", structure);
}

void server_lay_out(world *w, place table, table_layout layout)
{
    ph_table_info *info = &w->server.tables[table];
    w->server.layouts[table] = layout;
    info->has_shards = layout == TWO_SHARDS;
    info->fans_out = layout != PLAIN_TABLE || info->has_several_servers;
    info->has_views = layout == TABLE_WITH_VIEW || layout == NULL_TABLE_WITH_VIEW;
    info->has_known_views = info->has_views;
    info->token_covers_part = true;
    info->shard_count = info->has_shards ? 2 : 0;
    info->view_failure_is_clean = layout == NULL_TABLE_WITH_VIEW;
}

/* ---- Changes ---- */

static void replace_column(world *w, const char *column, const char *name, const char *type)
{
    ph_schema *schema = &w->server.tables[TARGET_TABLE].schema;
    const ph_column *altered = ph_schema_find(schema, column);
    w->server.editions[TARGET_TABLE]++;
    if (!altered) {
        ph_schema_add(schema, name, type, PH_COLUMN_PLAIN, "");
        return;
    }
    ph_schema old = *schema;
    *schema = (ph_schema){0};
    for (const ph_column *c = old.columns; c < old.columns + old.count; c++)
        ph_schema_add(schema, c == altered ? name : c->name, c == altered ? type : c->type, c->kind,
                      c->expression);
    ph_schema_done(&old);
}

void server_alter(world *w, const char *column, const char *type)
{
    replace_column(w, column, column, type);
}

/* The first time it adds the column. */
void server_rename_column(world *w)
{
    ph_table_info *info = &w->server.tables[TARGET_TABLE];
    bool is_first_name = ph_schema_find(&info->schema, "first_name");
    info->changes.value_losses += is_first_name || ph_schema_find(&info->schema, "second_name");
    replace_column(w, is_first_name ? "first_name" : "second_name",
                   is_first_name ? "second_name" : "first_name", "UInt32");
    storage_excuse_held(w, NULL);
}

static void make_view_anew(world *w, void *subject)
{
    (void)subject;
    w->server.view_is_gone = false;
    w->server.editions[TARGET_TABLE]++;
    w->server.tables[TARGET_TABLE].changes.replacements++;
}

void server_remake_view(world *w, ph_ms gap)
{
    if (w->server.view_is_gone || !w->server.tables[TARGET_TABLE].has_views)
        return;
    w->server.view_is_gone = true;
    w->server.editions[TARGET_TABLE]++;
    world_at(w, w->now + gap, make_view_anew, NULL);
}

void server_add_view_that_token_starves(world *w)
{
    ph_table_info *info = &w->server.tables[TARGET_TABLE];
    if (w->server.token_loses_rows || w->server.layouts[TARGET_TABLE] != TABLE_WITH_VIEW)
        return;
    w->server.token_loses_rows = true;
    w->server.editions[TARGET_TABLE]++;
    info->changes.token_losses++;
    info->deduplicates = false;
}

void server_break(world *w, place destination, outage_kind kind, ph_ms duration)
{
    w->server.outages[destination] = (outage){w->now + duration, kind};
}

/* ---- Any request ---- */

bool server_is_out(const world *w, place destination, outage_kind kind)
{
    const outage *o = &w->server.outages[destination];
    return w->now < o->until && o->kind == kind;
}

void request_conclude(request *q, ph_outcome outcome, const char *why)
{
    q->outcome = outcome;
    ph_fail(&q->outcome.error, "%s", why);
}

/* False if an outage has dealt with the request. */
static bool gets_through(world *w, request *q)
{
    if (server_is_out(w, q->destination, REFUSES))
        request_conclude(q, (ph_outcome){.kind = PH_TRY_LATER}, "connection refused");
    else if (server_is_out(w, q->destination, FAILS_OBSCURELY))
        request_conclude(q, (ph_outcome){.kind = PH_ROWS_REJECTED, .unlisted = true}, "unheard of");
    else if (server_is_out(w, q->destination, BLAMES_ROWS))
        request_conclude(q, (ph_outcome){.kind = PH_ROWS_REJECTED}, "an expression throws");
    else
        return !server_is_out(w, q->destination, NEVER_ANSWERS);
    return false;
}

bool request_is_awaited(const request *q)
{
    return q->life == q->from->life &&
           (q->destination == DEAD_LETTER_TOPIC || !q->from->clients[q->destination].is_cancelled);
}

static void answer(world *w, void *subject)
{
    request *q = subject;
    if (!request_is_awaited(q))
        return;
    if (q->insert.layout)
        expect(w, hash_insert(&q->insert) == q->hash, "an INSERT changed while it was under way");
    q->from->writes_under_way[q->destination] -= q->attempt != NULL;
    if (q->attempt)
        q->attempt->was_answered = true;
    q->lookup = (ph_lookup){0}; /* these were only borrowed */
    q->search = (ph_search){0};
    q->done(q->caller, &q->outcome);
    instance_wake(q->from);
}

static request *request_new(instance *in, place destination, ph_outcome_fn *done, void *caller)
{
    request *q = world_alloc(in->world, sizeof *q);
    *q = (request){in, in->life, destination, .done = done, .caller = caller};
    q->to = replicas_choose(in, destination);
    request_conclude(q, (ph_outcome){.kind = PH_TRY_LATER, .maybe_stored = true}, "no reply");
    return q;
}

static void dispatch(world *w, request *q, event_fn *carry_out)
{
    ph_ms timeout = w->config.insert_timeout_seconds * PH_SECOND;
    ph_ms latest = timeout + PH_MIN(timeout / 4, 50 * PH_SECOND); /* the limit is a soft one */
    ph_ms arrival = replicas_sync_time(w, q) + some_delay(w, w->server.longest_delay);
    ph_ms reply = arrival + some_delay(w, w->server.longest_delay);
    if (q->attempt && chance(w, w->server.late_writes)) {
        arrival = between(w, timeout / 2, latest);
        reply = chance(w, 50) ? timeout : between(w, 0, arrival);
    } else if (server_is_out(w, q->destination, NEVER_ANSWERS)) {
        reply = timeout;
    } else if (q->attempt && q->insert.layout && w->server.most_rows_in_time &&
               q->attempt->count > w->server.most_rows_in_time) {
        arrival = timeout + 1;
        reply = timeout;
    }
    if (reply >= timeout && q->insert.layout)
        q->outcome.kind = PH_TIMED_OUT;
    replicas_send(w, q, PH_MIN(arrival, latest), carry_out, PH_MIN(reply, timeout), answer);
}

/* ---- Reading ---- */

static void describe(world *w, void *subject)
{
    request *q = subject;
    if (q->life != q->from->life)
        return;
    const ph_table_info *info = NULL;
    bool answered = !q->is_cut && gets_through(w, q);
    if (answered && q->destination == TARGET_TABLE && w->server.view_is_gone) {
        q->outcome = (ph_outcome){.kind = PH_TRY_AGAIN};
    } else if (answered) {
        table_client *client = &q->from->clients[q->destination];
        info = &w->server.tables[q->destination];
        q->outcome = (ph_outcome){PH_DONE, .server = replica_id(w, q->to)};
        if (client->renames != info->changes.value_losses)
            storage_excuse_held(w, q->from);
        client->edition = w->server.editions[q->destination];
        client->renames = info->changes.value_losses;
        client->sends_token = q->destination != TARGET_TABLE || !w->server.token_loses_rows;
    }
    q->described(q->caller, info, &q->outcome);
    instance_wake(q->from);
}

void server_describe(void *self, place table, ph_described_fn *done, void *caller)
{
    world *w = ((instance *)self)->world;
    request *q = request_new(self, table, NULL, caller);
    q->described = done;
    q->outcome.maybe_stored = false;
    ph_ms delay = server_is_out(w, table, NEVER_ANSWERS)
                      ? w->config.insert_timeout_seconds * PH_SECOND
                      : some_delay(w, w->server.longest_delay);
    replicas_send(w, q, 0, NULL, delay, describe);
}

static void look(world *w, void *subject)
{
    request *q = subject;
    if (!request_is_awaited(q) || !gets_through(w, q))
        return;
    bool is_same = q->from->clients[q->destination].edition == w->server.editions[q->destination];
    q->outcome = (ph_outcome){.kind = is_same ? PH_DONE : PH_TABLE_CHANGED};
}

void server_look(void *self, place table, bool seeks_other_server, ph_outcome_fn *done,
                 void *caller)
{
    request *q = request_new(self, table, done, caller);
    q->to = replicas_choose_for_look(self, table, seeks_other_server);
    q->from->world->server.looks++;
    dispatch(q->from->world, q, look);
}

static void try_views(world *w, void *subject)
{
    request *q = subject;
    if (!gets_through(w, q))
        q->outcome.kind = PH_TRY_LATER;
    else if (q->view_throws && !w->server.cannot_try_views)
        request_conclude(q, (ph_outcome){PH_VIEW_REJECTED, .in_view = true}, "a view throws");
    else
        q->outcome = (ph_outcome){.kind = PH_DONE};
}

void server_try_views(void *self, place table, const ph_insert *rows, ph_outcome_fn *done,
                      void *caller)
{
    request *q = request_new(self, table, done, caller);
    world *w = q->from->world;
    w->server.trials++;
    for (size_t i = 0; i < rows->count; i++)
        q->view_throws |= read_row(w, rows->layout, rows->rows[i], NULL)->nature == BREAKS_VIEW;
    dispatch(w, q, try_views);
}

static bool is_running(const world *w, const replica *on, const char *token)
{
    for (const attempt *a = w->server.attempts; a; a = a->next)
        if (a->running && a->replica == on && a->token && strcmp(a->token, token) == 0)
            return true;
    return false;
}

static bool has_yet_to_arrive(const world *w, const request *q, const model_record *r)
{
    const attempt *a = r->first_stored_by[q->destination];
    return a && a->replica != q->to && a->shared_at > w->now;
}

/* Without numbers, any record of the message counts. */
static bool is_found(world *w, const request *q, size_t index)
{
    const model_message *m = message_of(w, q->lookup.messages[index]->id);
    const uint32_t *numbers = q->lookup.record_numbers;
    bool found = m->dead_letters[q->destination] && !has_yet_to_arrive(w, q, m->records);
    for (const model_record *r = m->records; r < m->records + m->record_count; r++)
        found |= r->table == q->destination && r->copies &&
                 (!numbers || numbers[index] == r->index) && !has_yet_to_arrive(w, q, r);
    return found;
}

static void look_up(world *w, void *subject)
{
    request *q = subject;
    if (!request_is_awaited(q) || !q->lookup.found || !gets_through(w, q))
        return;
    if (is_running(w, q->to, q->lookup.query_id) || chance(w, w->server.transient_failures)) {
        request_conclude(q, (ph_outcome){.kind = PH_TRY_LATER}, "busy");
        return;
    }
    if (!replicas_have_synced(w, q))
        return;
    for (size_t i = 0; i < q->lookup.count; i++)
        q->lookup.found[i] = is_found(w, q, i);
    q->outcome = (ph_outcome){.kind = PH_DONE};
}

void server_look_up(void *self, place table, const ph_lookup *lookup, ph_outcome_fn *done,
                    void *caller)
{
    request *q = request_new(self, table, done, caller);
    q->lookup = *lookup;
    q->from->world->server.lookups++;
    q->outcome.maybe_stored = false;
    dispatch(q->from->world, q, look_up);
}

static void search(world *w, void *subject)
{
    request *q = subject;
    const ph_insert *insert = &q->search.insert;
    if (!request_is_awaited(q) || !q->search.violates || !gets_through(w, q) ||
        w->server.cannot_search) {
        q->outcome.kind = PH_TRY_LATER;
        return;
    }
    for (size_t i = 0; i < insert->count; i++)
        q->search.violates[i] =
            read_row(w, insert->layout, insert->rows[i], NULL)->nature == BREAKS_CONSTRAINT;
    request_conclude(q, (ph_outcome){.kind = PH_ROWS_REJECTED}, "a constraint is violated");
}

void server_search(void *self, place table, const ph_search *wanted, ph_outcome_fn *done,
                   void *caller)
{
    request *q = request_new(self, table, done, caller);
    q->search = *wanted;
    dispatch(q->from->world, q, search);
}

/* ---- Adding columns ---- */

static void add_columns(world *w, void *subject)
{
    request *q = subject;
    if (!gets_through(w, q) || chance(w, w->server.transient_failures)) {
        q->outcome.kind = PH_TRY_LATER;
        return;
    }
    ph_schema *schema = &w->server.tables[q->destination].schema;
    for (const ph_column *c = q->columns.columns; c < q->columns.columns + q->columns.count; c++) {
        if (ph_schema_find(schema, c->name))
            continue;
        ph_schema_add(schema, c->name, c->type, PH_COLUMN_PLAIN, "")->is_guessed = true;
        w->server.editions[q->destination]++;
    }
    if (!chance(w, w->server.lost_replies))
        q->outcome = (ph_outcome){.kind = PH_DONE};
}

void server_add_columns(void *self, place table, const ph_schema *columns, ph_outcome_fn *done,
                        void *caller)
{
    request *q = request_new(self, table, done, caller);
    world *w = q->from->world;
    q->columns.count = columns->count;
    q->columns.columns = world_alloc(w, columns->count * sizeof(ph_column));
    for (size_t i = 0; i < columns->count; i++)
        q->columns.columns[i] = (ph_column){.name = world_copy(w, columns->columns[i].name),
                                            .type = world_copy(w, columns->columns[i].type)};
    dispatch(w, q, add_columns);
}

/* ---- Writing ---- */

static void take_write(world *w, void *subject)
{
    request *q = subject;
    if (q->attempt)
        q->attempt->running = false;
    if (!gets_through(w, q))
        return;
    if (!q->header_fits)
        request_conclude(q, (ph_outcome){.kind = PH_TABLE_CHANGED}, "the header does not fit");
    else if (!q->attempt)
        q->outcome = (ph_outcome){.kind = PH_DONE};
    else
        storage_write(w, q->attempt, &q->outcome);
}

static attempt *begin_attempt(world *w, request *q, size_t count)
{
    server *s = &w->server;
    attempt *a = q->attempt = world_alloc(w, sizeof *a);
    *a = (attempt){
        .destination = q->destination, .replica = q->to, .sent_at = w->now, .count = count};
    a->records = world_alloc(w, count * sizeof *a->records);
    a->listed = world_alloc(w, count);
    a->in_table = world_alloc(w, count);
    a->in_view = world_alloc(w, count);
    *(s->last_attempt ? &s->last_attempt->next : &s->attempts) = a;
    s->last_attempt = a;
    expect(w, ++q->from->writes_under_way[q->destination] <= w->config.insert_concurrency,
           "too many writes are under way");
    return a;
}

static bool is_part_of(const attempt *part, const attempt *whole)
{
    size_t found = 0;
    for (size_t i = 0; i < whole->count && found < part->count; i++)
        found += whole->records[i] == part->records[found];
    return found == part->count;
}

static void check_insert(world *w, const attempt *a, const ph_insert *insert)
{
    size_t most = w->config.max_insert_block_size;
    if (a->destination <= SECOND_TABLE && w->config.batch_row_count)
        most = PH_MIN(most, w->config.batch_row_count);
    expect(w, a->count <= most, "an INSERT has %zu rows", a->count);
    for (size_t i = 1; i < a->count; i++)
        expect(w, !memcmp(insert->rows[0].data, insert->rows[i].data, insert->layout->bitmap_size),
               "an INSERT has rows that omit different columns");
    const attempt *latest = NULL;
    bool view_has_thrown = false;
    for (const attempt *other = w->server.attempts; other != a; other = other->next) {
        if (other->token && strcmp(other->token, a->token) == 0) {
            latest = other;
            view_has_thrown |= other->made_view_throw;
        }
    }
    expect(w,
           !latest || latest->hash == a->hash ||
               (view_has_thrown && a->count < latest->count && is_part_of(a, latest)),
           "a token is used for other bytes");
}

static void refuse_as_running(world *w, void *subject)
{
    (void)w;
    request_conclude(
        subject,
        (ph_outcome){.kind = PH_TRY_LATER, .maybe_stored = true, .code = CODE_STILL_RUNNING},
        "still running");
}

void server_insert(void *self, place table, const ph_insert *insert, ph_outcome_fn *done,
                   void *caller)
{
    world *w = ((instance *)self)->world;
    request *q = request_new(self, table, done, caller);
    q->insert = *insert;
    q->hash = hash_insert(insert);
    q->header_fits = header_fits(insert->layout, &w->server.tables[table].schema);
    if (insert->count == 0) {
        w->server.probes++;
        dispatch(w, q, take_write);
        return;
    }
    attempt *a = begin_attempt(w, q, insert->count);
    a->token = world_copy(w, insert->token);
    a->hash = q->hash;
    a->uses_token = q->from->clients[table].sends_token;
    a->is_deduplicated = w->server.tables[table].deduplicates;
    a->renames = w->server.tables[table].changes.value_losses;
    for (size_t i = 0; i < a->count; i++)
        a->records[i] = read_row(w, insert->layout, insert->rows[i], &a->listed[i]);
    check_insert(w, a, insert);
    if (table == TARGET_TABLE && w->server.at_next_insert) {
        world_at(w, w->now + (chance(w, 50) ? 0 : some_delay(w, w->server.longest_delay)),
                 w->server.at_next_insert, NULL);
        w->server.at_next_insert = NULL;
    }
    a->running = !is_running(w, q->to, a->token);
    dispatch(w, q, a->running ? take_write : refuse_as_running);
}

void server_publish(void *self, const ph_dead_letter *dead_letters, size_t count,
                    ph_outcome_fn *done, void *caller)
{
    world *w = ((instance *)self)->world;
    request *q = request_new(self, DEAD_LETTER_TOPIC, done, caller);
    attempt *a = begin_attempt(w, q, count);
    for (size_t i = 0; i < count; i++) {
        model_message *r = message_of(w, dead_letters[i].message->id);
        a->records[i] = r->records;
        a->listed[i] = bits_of_list(dead_letters[i].failed_records);
        expect(w,
               ph_str_equal(dead_letters[i].message->data, r->content.data) &&
                   *dead_letters[i].reason,
               "the dead letter of message %u is wrong", r->number);
    }
    q->header_fits = true;
    dispatch(w, q, take_write);
}
