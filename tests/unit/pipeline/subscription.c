/* Pub/Sub as the pipeline sees it through the subscriber, at its least forgiving: only the newest
 * ack id counts, a lease request for any other is confirmed all the same, and on an ordered
 * subscription an ack that comes before its turn is dropped. */
#include "world.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ROOM_BESIDE_PAYLOAD = 600, /* that the subscriber wants before it delivers */
};

/* What an ack id stands for. */
typedef struct {
    model_message *message;
    unsigned delivery;
} ticket;

/* An ack or a lease request on its way. */
typedef struct {
    instance *from;
    unsigned life;
    unsigned seconds;
    ph_leased_fn *done;
    void *caller;
    ph_lease_result *results;
    size_t count;
    ticket tickets[];
} call;

/* ---- Delivering ---- */

void subscription_revoke(world *w, model_message *r)
{
    if (!r->holder)
        return;
    model_stream *stream = &r->holder->streams[r->stream];
    if (stream->opening == r->stream_opening) {
        stream->outstanding.messages--;
        stream->outstanding.bytes -= r->content.data.size;
    }
    r->holder = NULL;
    w->subscription.has_news = true;
}

static void set_lease(world *w, model_message *r, ph_ms ends)
{
    r->lease_ends = ends;
    w->subscription.next_expiry = PH_MIN(w->subscription.next_expiry, ends);
}

static void expire_leases(world *w)
{
    subscription *s = &w->subscription;
    s->next_expiry = PH_NEVER;
    for (model_message *r = s->messages; r < s->messages + s->count; r++) {
        if (r->holder && r->lease_ends > w->now) {
            set_lease(w, r, r->lease_ends);
        } else if (r->holder) {
            s->expiries++;
            subscription_revoke(w, r);
        }
    }
}

static void deliver(instance *in, unsigned stream, model_message *r)
{
    world *w = in->world;
    w->subscription.redeliveries += r->deliveries++ > 0;
    r->holder = in;
    r->stream = stream;
    r->stream_opening = in->streams[stream].opening;
    in->streams[stream].outstanding.messages++;
    in->streams[stream].outstanding.bytes += r->content.data.size;
    ph_ms deadline = w->config.ack_deadline_seconds * PH_SECOND;
    ph_ms in_transit = some_delay(w, PH_MIN(deadline / 2, w->subscription.longest_delay));
    set_lease(w, r, w->now + deadline - in_transit);
    r->is_dead_on_arrival = w->subscription.exactly_once && chance(w, w->subscription.dead_ack_ids);

    char ack_id[64]; /* of varying length */
    snprintf(ack_id, sizeof ack_id, "%u/%0*u", r->number, (int)between(w, 1, 40), r->deliveries);
    ph_pipeline_receive(in->pipeline,
                        &(ph_delivery){r->content, ph_str_of(ack_id), .stream = stream});
    instance_wake(in);
}

/* A key is with one instance at a time. */
static bool is_next_in_key(const instance *in, const model_message *r)
{
    const model_message *previous = r->previous_in_key;
    return !in->world->subscription.ordered || !previous || previous->acked ||
           previous->holder == in;
}

static bool offer(instance *in, model_message *r)
{
    world *w = in->world;
    if (!in->pipeline || !in->pulling || in->budget.starved || !is_next_in_key(in, r))
        return false;
    ph_window window = world_window(w);
    if (w->subscription.cap)
        window.messages = w->subscription.cap;
    unsigned first = (unsigned)between(w, 0, MODEL_STREAMS - 1);
    for (unsigned i = 0; i < w->config.pull_streams; i++) {
        unsigned stream = (first + i) % w->config.pull_streams;
        ph_window outstanding = in->streams[stream].outstanding;
        if (outstanding.messages >= window.messages || outstanding.bytes >= window.bytes)
            continue;
        in->budget.starved =
            ph_budget_room(&in->budget) < r->content.data.size + ROOM_BESIDE_PAYLOAD;
        if (!in->budget.starved)
            deliver(in, stream, r);
        return !in->budget.starved;
    }
    return false;
}

static void deliver_all(world *w)
{
    subscription *s = &w->subscription;
    bool was_starved[MAX_INSTANCES];
    for (size_t i = 0; i < MAX_INSTANCES; i++) {
        was_starved[i] = w->instances[i].budget.starved;
        w->instances[i].budget.starved = false;
    }
    for (model_message *r = s->messages; r < s->messages + s->count; r++) {
        if (r->acked || r->holder)
            continue;
        bool first = chance(w, 50);
        if (!offer(&w->instances[first], r))
            offer(&w->instances[!first], r);
    }
    for (size_t i = 0; i < MAX_INSTANCES; i++)
        if (w->instances[i].budget.starved && !was_starved[i])
            instance_wake(&w->instances[i]);
}

ph_ms subscription_serve(world *w)
{
    subscription *s = &w->subscription;
    if (s->next_expiry <= w->now)
        expire_leases(w);
    bool down = w->now < s->down_until;
    if (!down && (s->has_news || w->now == s->down_until))
        deliver_all(w);
    s->has_news = false;
    return down ? PH_MIN(s->down_until, s->next_expiry) : s->next_expiry;
}

void subscription_reopen(void *self, unsigned stream)
{
    instance *in = self;
    in->streams[stream] = (model_stream){.opening = in->streams[stream].opening + 1};
    in->world->subscription.has_news = true;
}

void subscription_set_pulling(void *self, bool pulling)
{
    instance *in = self;
    in->pulling = pulling;
    for (unsigned stream = 0; stream < MODEL_STREAMS; stream++)
        subscription_reopen(in, stream);
}

/* ---- Acks and leases ---- */

static call *call_new(instance *in, const ph_str *ack_ids, size_t count)
{
    call *c = world_alloc(in->world, sizeof *c + count * sizeof(ticket));
    *c = (call){.from = in, .life = in->life, .count = count};
    for (size_t i = 0; i < count; i++) {
        char text[64] = "", *slash;
        memcpy(text, ack_ids[i].data, ack_ids[i].size);
        c->tickets[i].message = &in->world->subscription.messages[strtoul(text, &slash, 10)];
        c->tickets[i].delivery = (unsigned)strtoul(slash + 1, NULL, 10);
    }
    return c;
}

static bool is_valid(ticket t)
{
    return t.message->holder && t.delivery == t.message->deliveries &&
           !t.message->is_dead_on_arrival;
}

static void take_ack(world *w, void *subject)
{
    subscription *s = &w->subscription;
    const call *c = subject;
    model_message *r = c->tickets[0].message;
    if (c->life != c->from->life || !is_valid(c->tickets[0]) || chance(w, s->lost_acks))
        return;
    if (s->ordered && r->previous_in_key && !r->previous_in_key->acked) {
        s->acks_out_of_order++;
        return;
    }
    subscription_revoke(w, r);
    r->acked = true;
    r->acked_at = w->now;
    s->acked++;
}

void subscription_ack(void *self, ph_str ack_id)
{
    instance *in = self;
    world *w = in->world;
    call *c = call_new(in, &ack_id, 1);
    const model_message *r = c->tickets[0].message;
    for (unsigned i = 0; i < r->record_count; i++)
        expect(w, storage_has(w, &r->records[i]),
               "message %u is acked before it is stored (record %u)", r->number, i);
    w->subscription.acks_sent++;
    if (in->acks_done_at <= w->now) /* else it joins the request that is about to go */
        in->acks_done_at = PH_MAX(w->now, w->subscription.down_until) +
                           some_delay(w, w->subscription.longest_delay);
    world_at(w, in->acks_done_at, take_ack, c);
}

static void take_lease(world *w, void *subject)
{
    call *c = subject;
    bool arrives = c->life == c->from->life && w->now >= w->subscription.down_until;
    c->results = world_alloc(w, c->count * sizeof *c->results);
    for (size_t i = 0; i < c->count; i++) {
        ticket t = c->tickets[i];
        c->results[i] = arrives ? PH_LEASE_ACCEPTED : PH_LEASE_FAILED;
        if (!arrives)
            continue;
        if (!is_valid(t) && w->subscription.exactly_once)
            c->results[i] = PH_LEASE_REFUSED;
        else if (is_valid(t) && c->seconds)
            set_lease(w, t.message, w->now + c->seconds * PH_SECOND);
        else if (is_valid(t))
            subscription_revoke(w, t.message);
    }
}

static void answer_lease(world *w, void *subject)
{
    (void)w;
    const call *c = subject;
    if (c->life == c->from->life && c->done) {
        c->done(c->caller, c->results, c->count);
        instance_wake(c->from);
    }
}

void subscription_lease(void *self, const ph_str *ack_ids, size_t count, unsigned seconds,
                        ph_leased_fn *done, void *caller)
{
    instance *in = self;
    world *w = in->world;
    const subscription *s = &w->subscription;
    expect(w, seconds <= 600, "a lease of %u seconds is asked for", seconds);
    w->subscription.lease_requests++;
    call *c = call_new(in, ack_ids, count);
    c->seconds = seconds;
    c->done = done;
    c->caller = caller;

    ph_ms start = PH_MAX(w->now, in->leases_done_at);
    ph_ms give_up = start + w->config.ack_deadline_seconds * PH_SECOND / 3;
    ph_ms arrival = PH_MIN(PH_MAX(start, s->down_until), give_up) + some_delay(w, s->longest_delay);
    in->leases_done_at = arrival + some_delay(w, s->longest_delay);
    world_at(w, arrival, take_lease, c);
    world_at(w, in->leases_done_at, answer_lease, c);
}
