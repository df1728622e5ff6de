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
    ph_str ack_id; /* of an ack */
    unsigned seconds;
    ph_leased_fn *done;
    void *caller;
    ph_lease_result *results;
    size_t count;
    ticket tickets[];
} call;

/* ---- Delivering ---- */

static void end_lease(world *w, model_message *r)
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

/* On an ordered subscription it takes the later messages of its key with it. deduplicateMessages
 * relies on the service to honour their leases, unless it has given notice by a refusal. */
void subscription_revoke(world *w, model_message *r)
{
    bool takes_later =
        w->subscription.ordered && (!w->config.deduplicate_messages || r->is_dead_on_arrival);
    for (; r && r->holder; r = takes_later ? r->next_in_key : NULL)
        end_lease(w, r);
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

static ticket lease_out(instance *in, unsigned stream, model_message *r)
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
    set_lease(w, r, w->now + deadline - (w->subscription.sends_ahead ? 0 : in_transit));
    r->is_dead_on_arrival = w->subscription.exactly_once && chance(w, w->subscription.dead_ack_ids);
    return (ticket){r, r->deliveries};
}

static void deliver(instance *in, unsigned stream, ticket t)
{
    char ack_id[64]; /* of varying length */
    snprintf(ack_id, sizeof ack_id, "%u/%0*u", t.message->number, (int)between(in->world, 1, 40),
             t.delivery);
    ph_pipeline_receive(in->pipeline,
                        &(ph_delivery){t.message->content, ph_str_of(ack_id), .stream = stream});
    instance_wake(in);
}

/* ---- The subscriber's streams ---- */

static bool fits(const instance *in, const model_message *r, size_t limit)
{
    return in->budget.used + r->content.data.size + ROOM_BESIDE_PAYLOAD <= limit;
}

/* Only a stream that is closing may use the reserve. */
static bool has_room(const instance *in, const model_message *r, bool is_closing)
{
    const ph_budget *budget = &in->budget;
    if (is_closing && budget->reserved)
        return fits(in, r, budget->limit + ph_budget_overdraft(budget));
    return fits(in, r, budget->limit - budget->reserved);
}

static void end_stream(instance *in, unsigned stream)
{
    ph_buf_done(&in->streams[stream].unread);
    in->streams[stream] = (model_stream){.opening = in->streams[stream].opening + 1};
    if (in->pipeline)
        ph_pipeline_close_stream(in->pipeline, stream);
}

/* A stream that is behind is closed after a quarter of the deadline, and dropped after half. */
static ph_ms quarter_of_deadline(const world *w)
{
    return w->config.ack_deadline_seconds * PH_SECOND / 4;
}

static void read_stream(instance *in, unsigned number)
{
    model_stream *stream = &in->streams[number];
    ph_ms waited = in->world->now - stream->behind_since;
    ticket *unread = (void *)stream->unread.data;
    if (stream->unread.size && waited >= 2 * quarter_of_deadline(in->world)) {
        if (has_room(in, unread->message, true))
            end_stream(in, number);
        return;
    }
    stream->is_closing |= stream->unread.size && waited >= quarter_of_deadline(in->world);
    while (stream->unread.size && has_room(in, unread->message, stream->is_closing)) {
        deliver(in, number, *unread);
        stream->unread.size -= sizeof *unread;
        memmove(unread, unread + 1, stream->unread.size);
    }
    if (stream->is_closing && !stream->unread.size)
        end_stream(in, number);
}

static void serve_streams(instance *in)
{
    bool are_all_closed = true;
    for (unsigned i = 0; i < in->world->config.pull_streams; i++) {
        model_stream *stream = &in->streams[i];
        read_stream(in, i);
        if (!stream->window.bytes &&
            (!in->held_back || fits(in, in->held_back, in->budget.limit))) {
            stream->window = ph_pipeline_open_stream(in->pipeline, i, 0);
            if (stream->window.bytes)
                instance_wake(in);
        }
        are_all_closed &= !stream->window.bytes;
        in->budget.starved |= stream->unread.size > 0;
    }
    in->budget.starved |= are_all_closed;
}

static ph_ms next_closing(const world *w)
{
    ph_ms next = PH_NEVER;
    for (const instance *in = w->instances; in < w->instances + MAX_INSTANCES; in++)
        for (const model_stream *s = in->streams; s < in->streams + MODEL_STREAMS; s++)
            if (s->unread.size && s->behind_since + quarter_of_deadline(w) > w->now)
                next = PH_MIN(next, s->behind_since + quarter_of_deadline(w));
    return next;
}

void subscription_reopen(void *self, unsigned stream)
{
    instance *in = self;
    in->streams[stream].is_closing = true;
    in->world->subscription.has_news = true;
}

void subscription_disconnect(instance *in)
{
    for (unsigned stream = 0; stream < MODEL_STREAMS; stream++)
        end_stream(in, stream);
    in->world->subscription.has_news = true;
}

void subscription_set_pulling(void *self, bool pulling)
{
    instance *in = self;
    in->pulling = pulling;
    for (unsigned stream = 0; stream < MODEL_STREAMS; stream++) {
        in->streams[stream].is_closing = true;
        read_stream(in, stream);
    }
    subscription_disconnect(in);
}

/* ---- Sending ---- */

/* A key is with one instance at a time, and its messages cannot overtake each other. */
static bool is_next_in_key(const instance *in, unsigned stream, const model_message *r)
{
    const subscription *s = &in->world->subscription;
    const model_message *previous = r->previous_in_key;
    if (!s->ordered || !previous || previous->acked)
        return true;
    return previous->holder == in &&
           (!s->sends_ahead || (previous->stream == stream &&
                                previous->stream_opening == in->streams[stream].opening));
}

static bool takes_more(const subscription *s, const model_stream *stream)
{
    size_t most = s->cap ? PH_MIN(s->cap, stream->window.messages) : stream->window.messages;
    return !stream->is_closing && stream->outstanding.messages < most &&
           stream->outstanding.bytes < stream->window.bytes;
}

static void send_ahead(instance *in, unsigned number, model_message *r)
{
    model_stream *stream = &in->streams[number];
    ticket t = lease_out(in, number, r);
    if (!stream->unread.size)
        stream->behind_since = in->world->now;
    ph_buf_add(&stream->unread, &t, sizeof t);
    read_stream(in, number);
    in->budget.starved |= stream->unread.size > 0;
}

static bool offer(instance *in, model_message *r)
{
    world *w = in->world;
    const subscription *s = &w->subscription;
    if (!in->pipeline || !in->pulling || (in->budget.starved && !s->sends_ahead))
        return false;
    unsigned first = (unsigned)between(w, 0, MODEL_STREAMS - 1);
    for (unsigned i = 0; i < w->config.pull_streams; i++) {
        unsigned stream = (first + i) % w->config.pull_streams;
        if (!takes_more(s, &in->streams[stream]) || !is_next_in_key(in, stream, r))
            continue;
        if (s->sends_ahead) {
            send_ahead(in, stream, r);
            return true;
        }
        in->budget.starved = !fits(in, r, in->budget.limit);
        in->held_back = in->budget.starved ? r : NULL;
        if (!in->budget.starved)
            deliver(in, stream, lease_out(in, stream, r));
        return !in->budget.starved;
    }
    return false;
}

static void deliver_all(world *w)
{
    subscription *s = &w->subscription;
    bool was_starved[MAX_INSTANCES];
    for (size_t i = 0; i < MAX_INSTANCES; i++) {
        instance *in = &w->instances[i];
        was_starved[i] = in->budget.starved;
        in->budget.starved = false;
        if (in->pipeline && in->pulling)
            serve_streams(in);
    }
    for (model_message *r = s->messages; r < s->messages + s->count; r++) {
        if (r->acked || r->holder || w->now < s->down_until)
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
    if (s->has_news || w->now == s->down_until || s->next_closing <= w->now) {
        deliver_all(w);
        s->next_closing = next_closing(w);
    }
    s->has_news = false;
    ph_ms next = PH_MIN(s->next_expiry, s->next_closing);
    return w->now < s->down_until ? PH_MIN(s->down_until, next) : next;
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

static bool apply_ack(world *w, ticket t)
{
    subscription *s = &w->subscription;
    model_message *r = t.message;
    if (!is_valid(t) || chance(w, s->lost_acks))
        return false;
    if (s->ordered && r->previous_in_key && !r->previous_in_key->acked) {
        s->acks_out_of_order++;
        return false;
    }
    end_lease(w, r);
    r->acked = true;
    r->acked_at = w->now;
    s->acked++;
    return true;
}

static void take_ack(world *w, void *subject)
{
    const call *c = subject;
    if (c->life != c->from->life)
        return;
    bool accepted = apply_ack(w, c->tickets[0]);
    if (w->subscription.exactly_once) {
        ph_pipeline_ack_answered(c->from->pipeline, c->ack_id, accepted);
        instance_wake(c->from);
    }
}

void subscription_ack(void *self, ph_str ack_id, ph_str ordering_key)
{
    instance *in = self;
    world *w = in->world;
    call *c = call_new(in, &ack_id, 1);
    c->ack_id =
        (ph_str){memcpy(world_alloc(w, ack_id.size), ack_id.data, ack_id.size), ack_id.size};
    const model_message *r = c->tickets[0].message;
    for (unsigned i = 0; i < r->record_count; i++)
        expect(w, storage_has(w, &r->records[i]),
               "message %u is acked before it is stored (record %u)", r->number, i);
    expect(w, ph_str_equal(ordering_key, r->content.ordering_key),
           "message %u is acked with another's key", r->number);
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
