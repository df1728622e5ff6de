/* Two servers that lead to the same data, and what the real client does about their troubles.
 *
 * They share tokens at once, and rows after a lag. A query id guards only one of them. */
#include "request.h"

#define TIME_TO_MOVE PH_SECOND
#define TIME_TO_NOTICE_FREEZE (9 * PH_SECOND)
#define TIME_TO_TRUST (5 * PH_SECOND) /* a server that has been in trouble */
#define WELL_BEFORE_RETURN MINUTE
#define TIME_TO_FIND_SERVER (20 * PH_SECOND) /* that works again */
#define LONGEST_SYNC (10 * PH_SECOND)

void replicas_add(world *w)
{
    w->server.has_replicas = true;
    for (replica *r = w->server.replicas; r < w->server.replicas + REPLICA_COUNT; r++)
        *r = (replica){.token_kind = PH_TOKEN_SINCE_26_7, .until = -HOUR};
    for (place table = TARGET_TABLE; table < TABLE_COUNT; table++)
        w->server.tables[table].has_several_servers = w->server.tables[table].fans_out = true;
}

static bool is_well(const world *w, const replica *r)
{
    return r->until <= w->now;
}

static bool is(const world *w, const replica *r, replica_trouble trouble)
{
    return !is_well(w, r) && r->trouble == trouble;
}

static replica *other_than(world *w, const replica *r)
{
    return &w->server.replicas[r == w->server.replicas];
}

static ph_ms timeout_of(const world *w)
{
    return w->config.insert_timeout_seconds * PH_SECOND;
}

static void excuse_stall(world *w)
{
    w->server.may_stall_until = w->now + TIME_TO_FIND_SERVER;
}

/* ---- Which server an instance uses ---- */

static void move(instance *in, bool former_is_alive)
{
    model_route *route = &in->route;
    route->current = !route->current;
    route->reaches_former = former_is_alive;
    route->moved_at = in->world->now;
    route->trusts_standby_at = 0;
    in->world->server.moves++;
}

static replica *current_of(const instance *in)
{
    return &in->world->server.replicas[in->route.current];
}

static void try_to_leave(world *w, void *subject)
{
    instance *in = subject;
    if (!in->route.is_leaving)
        return;
    in->route.is_leaving = false;
    if (is_well(w, other_than(w, current_of(in)))) {
        move(in, !in->route.current_is_down);
        in->route.trusts_standby_at = w->now + TIME_TO_TRUST;
    }
}

static void note_trouble(instance *in, const replica *r, bool is_down)
{
    model_route *route = &in->route;
    if (r != current_of(in)) {
        route->reaches_former &= !is_down;
        return;
    }
    if (!route->is_leaving)
        world_at(in->world, in->world->now + between(in->world, 0, TIME_TO_MOVE), try_to_leave, in);
    route->current_is_down = is_down || (route->is_leaving && route->current_is_down);
    route->is_leaving = true;
}

static bool has_standby(const instance *in)
{
    const replica *standby = other_than(in->world, current_of(in));
    return PH_MAX(standby->until + TIME_TO_TRUST, in->route.trusts_standby_at) <= in->world->now;
}

replica *replicas_choose(instance *in, place destination)
{
    world *w = in->world;
    if (!w->server.has_replicas || destination == DEAD_LETTER_TOPIC)
        return NULL;
    ph_ms well_since = PH_MAX(w->server.replicas[0].until, in->route.moved_at);
    if (in->route.current && !in->route.is_leaving && well_since + WELL_BEFORE_RETURN <= w->now)
        move(in, true);
    return current_of(in);
}

replica *replicas_choose_for_look(instance *in, place table, bool seeks_other_server)
{
    table_client *client = &in->clients[table];
    replica *chosen = replicas_choose(in, table);
    if (seeks_other_server && in->route.reaches_former && client->looked_at == chosen)
        chosen = other_than(in->world, chosen);
    return client->looked_at = chosen;
}

/* ---- A request ---- */

static bool has_timed_out(const world *w, const request *q)
{
    return q->sent_at + timeout_of(w) <= w->now;
}

/* Says in the outcome whether the instance moves on. */
static void hear(world *w, request *q)
{
    ph_outcome *outcome = &q->outcome;
    bool is_current = q->to == current_of(q->from);
    bool has_no_reply = q->is_cut || (outcome->kind == PH_TRY_LATER && outcome->maybe_stored &&
                                      !outcome->code && !outcome->in_view);
    /* It had nowhere else to go, or its timeout is too short for a freeze to be noticed. */
    if (q->sent_at + PH_MIN(TIME_TO_FIND_SERVER, timeout_of(w)) <= w->now)
        excuse_stall(w);
    if (has_timed_out(w, q) && outcome->kind != PH_DONE) {
        outcome->fails_over = !is_current;
    } else if (has_no_reply || outcome->code == CODE_READ_ONLY) {
        note_trouble(q->from, q->to, has_no_reply);
        outcome->fails_over = !is_current || has_standby(q->from);
    } else {
        return;
    }
    if (!outcome->fails_over)
        excuse_stall(w);
}

static void deliver(world *w, request *q)
{
    event_fn *answer = q->answer;
    q->answer = NULL;
    if (q->life == q->from->life)
        hear(w, q);
    if (q->insert.layout)
        q->outcome.token_kind = q->to->token_kind;
    q->outcome.server = replica_id(w, q->to);
    answer(w, q);
}

uint64_t replica_id(const world *w, const replica *r)
{
    return r ? (uint64_t)(r - w->server.replicas) + 1 : 0;
}

static void cut(world *w, request *q, bool was_sent, const char *why)
{
    ph_outcome_kind kind = has_timed_out(w, q) && q->insert.layout ? PH_TIMED_OUT : PH_TRY_LATER;
    request_conclude(q, (ph_outcome){kind, .maybe_stored = was_sent}, why);
    q->is_cut = true;
    deliver(w, q);
}

static void arrive(world *w, void *subject)
{
    request *q = subject;
    event_fn *carry_out = q->carry_out;
    if (!carry_out)
        return;
    if (is(w, q->to, FROZEN)) {
        world_at(w, q->to->until, arrive, q);
        if (q->attempt)
            q->attempt->was_frozen = true;
        return;
    }
    q->carry_out = NULL;
    if (q->attempt && q->attempt->was_frozen && !request_is_awaited(q))
        storage_excuse_repeats(q->attempt);
    if (is(w, q->to, READ_ONLY) && (q->insert.layout || q->lookup.query_id)) {
        if (q->attempt)
            q->attempt->running = false;
        request_conclude(q, (ph_outcome){PH_TRY_LATER, .code = CODE_READ_ONLY}, "read-only");
    } else {
        carry_out(w, q);
    }
}

static void reply_to(world *w, void *subject)
{
    request *q = subject;
    if (!q->answer)
        return;
    if (!is(w, q->to, FROZEN))
        deliver(w, q);
    else if (has_timed_out(w, q))
        cut(w, q, true, "no reply");
    else
        world_at(w, PH_MIN(q->to->until + 1, q->sent_at + timeout_of(w)), reply_to, q);
}

/* Requests to a frozen server are given up once the instance has left it. */
static void watch(world *w, void *subject)
{
    request *q = subject;
    if (!q->answer || q->life != q->from->life || !is(w, q->to, FROZEN))
        return;
    if (q->to != current_of(q->from)) {
        cut(w, q, true, "the server does not answer even a trivial query");
        return;
    }
    note_trouble(q->from, q->to, true);
    world_at(w, w->now + TIME_TO_MOVE, watch, q);
}

static void drop(request *q)
{
    q->carry_out = NULL;
    if (q->attempt)
        q->attempt->running = false;
}

static void refuse(world *w, void *subject)
{
    cut(w, subject, false, "connection refused");
}

static void count_down_to_trouble(world *w)
{
    server *s = &w->server;
    if (s->requests_until_trouble && --s->requests_until_trouble == 0)
        world_at(w, w->now + some_delay(w, s->longest_delay), s->trouble, NULL);
}

void replicas_send(world *w, request *q, ph_ms arrival, event_fn *carry_out, ph_ms reply,
                   event_fn *answer)
{
    if (!q->to) {
        if (carry_out)
            world_at(w, w->now + arrival, carry_out, q);
        world_at(w, w->now + reply, answer, q);
        return;
    }
    q->sent_at = w->now;
    q->carry_out = carry_out;
    q->answer = answer;
    count_down_to_trouble(w);
    if (is(w, q->to, KILLED)) {
        drop(q);
        world_at(w, w->now + 1, refuse, q);
        return;
    }
    q->next = q->to->requests;
    q->to->requests = q;
    world_at(w, w->now + arrival, arrive, q);
    world_at(w, w->now + reply, reply_to, q);
    if (is(w, q->to, FROZEN))
        world_at(w, w->now + TIME_TO_NOTICE_FREEZE, watch, q);
}

/* ---- Replication ---- */

/* When its server has all the rows that the other had when it was sent. */
static ph_ms synced_at(const world *w, const request *q, ph_ms sent_at)
{
    ph_ms time = sent_at;
    for (const attempt *a = w->server.attempts; a; a = a->next)
        if (a->stored && a->destination == q->destination && a->replica != q->to &&
            a->stored_at <= sent_at)
            time = PH_MAX(time, a->shared_at);
    return time;
}

ph_ms replicas_sync_time(const world *w, const request *q)
{
    if (!q->to || !q->lookup.query_id)
        return 0;
    return PH_MIN(synced_at(w, q, w->now) - w->now, PH_MIN(LONGEST_SYNC, timeout_of(w) * 3 / 4));
}

bool replicas_have_synced(world *w, request *q)
{
    if (!q->to || synced_at(w, q, q->sent_at) <= w->now)
        return true;
    request_conclude(q, (ph_outcome){.kind = PH_TRY_LATER}, "SYNC REPLICA has timed out");
    excuse_stall(w);
    return false;
}

/* ---- Trouble ---- */

void replica_break(world *w, unsigned index, replica_trouble trouble, ph_ms duration)
{
    replica *r = &w->server.replicas[index];
    if (!is_well(w, r))
        return;
    r->trouble = trouble;
    r->until = w->now + duration;
    for (attempt *a = w->server.attempts; a && trouble != READ_ONLY; a = a->next)
        if (a->replica == r && a->shared_at > w->now)
            a->shared_at += duration;
    for (request *q = r->requests; q; q = q->next) {
        if (trouble == KILLED && q->carry_out)
            drop(q);
        if (trouble == KILLED && q->answer)
            cut(w, q, true, "connection reset");
        else if (trouble == FROZEN && q->answer)
            world_at(w, w->now + TIME_TO_NOTICE_FREEZE, watch, q);
    }
}
