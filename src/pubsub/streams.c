/* Each stream is opened, delivers its messages as the budget allows, and is replaced when it ends.
 *
 * Memory is bounded by HTTP/2 flow control, which every server obeys: a stream is granted only as
 * much window as its share has room for. A message that is larger than the share is reserved in the
 * budget before it is granted, so one that has begun to arrive can always be completed.
 *
 * A message that waits unread has no lease but the first. So a stream that is held back for long is
 * closed, which stops the sender, and is then read to its end into the budget's reserve. */
#include "streams.h"

#include "fields.h"
#include "pubhouse/base/protobuf.h"

#include <inttypes.h>
#include <stdlib.h>

#define CONNECT_TIMEOUT (20 * PH_SECOND)
#define CLOSING_TIME ((ph_ms)500)
#define REPLACING_TIME (2 * PH_SECOND)
#define ACCEPTED_AFTER (2 * PH_SECOND) /* a call that lasts this long was accepted */
#define PING_INTERVAL (10 * PH_SECOND)
#define PING_TIMEOUT (15 * PH_SECOND)
#define MAX_SILENCES 3U
#define MESSAGE_OVERHEAD 256 /* about what the receiver keeps beside a message's bytes */
#define PRIORITY_TIME (5 * PH_SECOND)
#define MIN_SHARE (64 * PH_KIB) /* HTTP/2 starts every stream with this much window */
#define MAX_SHARE PH_MIB        /* keeps up 10 MB/s over a round trip of 75 ms */
#define KEEPALIVE_PROTOCOL 1

struct stream {
    struct streams *group;
    unsigned index;
    bool is_open;   /* from `opening` to `closed` */
    ph_buf request; /* its first */
    struct grpc_call *call;
    struct pull_parser parser;

    size_t reserved; /* for a message that is larger than the share */
    size_t charged;
    size_t promised;
    size_t needs;       /* the room that it is held back for, or 0 */
    ph_ms held_since;   /* while it `needs`: since when, for this message */
    ph_ms behind_since; /* when it was first held back since it last had nothing waiting; or 0 */
    ph_ms served_at;

    ph_ms open_at;      /* the end of the back-off */
    ph_ms connected_at; /* this and the next are 0 until then */
    ph_ms closing_since;
    ph_ms ping_at;
    ph_ms unanswered_since; /* the oldest keep-alive that nothing has followed; or 0 */
    bool probed;            /* a keep-alive has gone out since the last response */
    bool has_received;      /* this call has brought bytes */
    unsigned silences;      /* in a row */
    unsigned failures;      /* in a row */
    struct grpc_outage outage;
};

struct streams {
    ph_pubsub *pubsub;
    ph_budget *budget;
    struct acker *acker;
    const ph_subscriber_events *receiver;
    struct streams_events events;
    char *client_id;
    struct stream *all;
    unsigned count;
    unsigned wanted_count;
    unsigned first_served;
    size_t share;    /* what a stream may buffer without asking */
    size_t promised; /* what the streams may still buffer, beyond what the budget counts */
    bool started;
    bool pings_answered; /* the server is known to answer keep-alives */
    bool has_delivered;  /* since the turn began */
};

static bool is_wanted(const struct stream *stream)
{
    return stream->index < stream->group->wanted_count;
}

static bool is_idle(const struct stream *stream)
{
    return !stream->call && !stream->parser.bytes.data;
}

static ph_ms half_a_lease(const struct stream *stream)
{
    return pubsub_lease_length(stream->group->pubsub) / 2;
}

/* ---- Memory ---- */

static size_t allowance(const struct stream *stream)
{
    return stream->group->share + stream->reserved;
}

static void account(struct stream *stream)
{
    struct streams *group = stream->group;
    size_t charged = PH_MAX(pull_parser_size(&stream->parser), stream->reserved);
    size_t promised = allowance(stream) - PH_MIN(charged, allowance(stream));
    ph_budget_refund(group->budget, stream->charged);
    ph_budget_charge(group->budget, charged);
    group->promised = group->promised - stream->promised + promised;
    stream->charged = charged;
    stream->promised = promised;
}

static void reserve(struct stream *stream, size_t size)
{
    stream->reserved = size;
    pull_parser_resize(&stream->parser, allowance(stream));
    account(stream);
}

static void clear_parser(struct stream *stream)
{
    pull_parser_done(&stream->parser);
    stream->reserved = stream->needs = 0;
    stream->behind_since = 0;
    account(stream);
}

/* Without regard to the reserve. */
static bool fits(const struct streams *group, size_t size)
{
    return group->budget->used + group->promised + size <= group->budget->limit;
}

/* Rows that overdraw the budget leave the reserve too, but past the limit. */
static bool fits_in_reserve(const struct streams *group, size_t size)
{
    const ph_budget *budget = group->budget;
    if (!budget->reserved)
        return fits(group, size);
    return budget->used + size <= budget->limit + ph_budget_overdraft(budget);
}

/* The reserve is for what a stream has left when it ends. A message that is larger than the share
 * is much of what is reserved for its stream, so it need not leave that. */
static bool has_room(const struct stream *stream, size_t size)
{
    const struct streams *group = stream->group;
    if (stream->closing_since || !stream->call)
        return fits_in_reserve(group, size);
    if (stream->parser.wanted > group->share)
        return fits(group, size);
    return ph_budget_room(group->budget) >= group->promised + size;
}

/* Whether the budget has `size` bytes to spare. If not, the stream is held back. */
static bool find_room(struct stream *stream, size_t size, size_t kept, ph_ms now)
{
    if (has_room(stream, kept + size)) {
        stream->needs = 0;
        return true;
    }
    if (!stream->needs)
        stream->held_since = now;
    if (!stream->behind_since)
        stream->behind_since = now;
    stream->needs = size;
    return false;
}

static void grant_window(struct stream *stream)
{
    struct grpc_exchange *exchange = grpc_call_exchange(stream->call);
    size_t coming = pull_parser_size(&stream->parser) + grpc_exchange_window(exchange);
    if (coming >= allowance(stream))
        return;
    size_t spare = allowance(stream) - coming;
    if (spare >= stream->group->share / 4 || coming < stream->parser.wanted)
        grpc_exchange_grant(exchange, spare);
}

/* ---- The call ---- */

static void cancel_call(struct stream *stream)
{
    grpc_call_cancel(stream->call);
    stream->call = NULL;
}

static void note_failure(struct stream *stream, const struct grpc_status *status)
{
    struct streams *group = stream->group;
    ph_error cause = grpc_status_explain(status, &group->pubsub->subscription);
    grpc_outage_note(&stream->outage, &cause);
    stream->open_at =
        ph_now() + grpc_status_backoff(status, ++stream->failures, &group->pubsub->random);
    if (!group->started)
        group->events.failed(group->events.context, status, stream->open_at - stream->outage.since);
    else if (grpc_status_needs_warning(status, stream->failures))
        ph_warn_counted("cannot pull messages", PH_TEXT("cause", cause.text));
    else /* the service ends its streams as a matter of routine */
        ph_debug("stream ended", PH_INT("stream", stream->index), PH_TEXT("cause", cause.text));
}

static void note_success(struct stream *stream)
{
    stream->failures = 0;
    grpc_outage_end(&stream->outage);
}

static void on_received(void *context, ph_str bytes)
{
    struct stream *stream = context;
    if (!stream->parser.bytes.data)
        pull_parser_resize(&stream->parser, allowance(stream));
    pull_parser_add(&stream->parser, bytes);
    account(stream);
    note_success(stream);
    stream->has_received = true;
    stream->unanswered_since = 0;
    if (is_wanted(stream) && stream->closing_since) /* being replaced, it can take its time */
        stream->closing_since = ph_now();
    stream->group->events.woken(stream->group->events.context);
}

static void on_ended(void *context, const struct grpc_status *status, ph_str response)
{
    (void)response;
    struct stream *stream = context;
    stream->call = NULL;
    if (!stream->closing_since)
        note_failure(stream, status);
    stream->group->events.woken(stream->group->events.context);
}

static void write_request(struct stream *stream, ph_window window)
{
    const struct streams *group = stream->group;
    ph_buf *request = &stream->request;
    request->size = 0;
    ph_proto_add_bytes(request, REQUEST_RESOURCE, ph_str_of(group->pubsub->subscription.name));
    ph_proto_add_integer(request, PULL_ACK_DEADLINE, group->pubsub->settings.ack_deadline_seconds);
    ph_proto_add_bytes(request, PULL_CLIENT_ID, ph_str_of(group->client_id));
    ph_proto_add_integer(request, PULL_MAX_MESSAGES, window.messages);
    ph_proto_add_integer(request, PULL_MAX_BYTES, window.bytes);
    ph_proto_add_integer(request, PULL_PROTOCOL_VERSION, KEEPALIVE_PROTOCOL);
}

static void open_call(struct stream *stream, ph_ms now)
{
    struct streams *group = stream->group;
    ph_window window =
        group->receiver->opening(group->receiver->context, stream->index, group->promised);
    stream->is_open = window.bytes > 0;
    if (!stream->is_open)
        return;
    write_request(stream, window);
    struct grpc_call_spec spec = {
        .method = "Subscriber/StreamingPull",
        .resource = &group->pubsub->subscription,
        .request = ph_buf_str(&stream->request),
        .timeout = CONNECT_TIMEOUT,
        .context = stream,
        .received = on_received,
        .ended = on_ended,
    };
    stream->call = pubsub_call(group->pubsub, CHANNEL_PULL, &spec);
    stream->connected_at = stream->closing_since = stream->unanswered_since = 0;
    stream->has_received = false;
    stream->ping_at = now + PING_INTERVAL;
    /* At start-up, the answer shows that an empty subscription can be pulled from. */
    stream->probed = !group->started;
    if (stream->probed)
        grpc_call_send_empty(stream->call);
}

static void close_call(struct stream *stream)
{
    if (!stream->call || stream->closing_since)
        return;
    stream->closing_since = ph_now();
    grpc_call_close_sending(stream->call);
}

/* ---- Silence ---- */

/* How long a keep-alive may go unanswered. The emulator answers none, so there silence may only
 * mean that there is nothing to send: the stream is still replaced, but ever more rarely. */
static ph_ms silence_limit(const struct stream *stream)
{
    if (stream->group->pings_answered)
        return PING_TIMEOUT;
    return PING_TIMEOUT << 2 * PH_MIN(stream->silences, MAX_SILENCES);
}

static void replace_silent(struct stream *stream)
{
    const struct streams *group = stream->group;
    if (group->pings_answered || group->pubsub->endpoint.tls)
        ph_warn_counted("a stream went silent and is reopened",
                        PH_TEXT("subscription", group->pubsub->subscription.name));
    else
        ph_debug("a quiet stream is reopened", PH_INT("stream", stream->index));
    stream->silences++;
    grpc_exchange_retire_connection(grpc_call_exchange(stream->call));
    close_call(stream);
}

static void keep_alive(struct stream *stream, ph_ms now)
{
    if (!stream->connected_at && grpc_exchange_is_connected(grpc_call_exchange(stream->call)))
        stream->connected_at = now;
    if (stream->connected_at && now - stream->connected_at >= ACCEPTED_AFTER)
        note_success(stream);

    if (now >= stream->ping_at) {
        grpc_call_send_empty(stream->call);
        stream->ping_at = now + PING_INTERVAL;
        stream->probed = true;
        if (!stream->unanswered_since)
            stream->unanswered_since = now;
    }
    if (stream->needs) /* the answer cannot get through */
        stream->unanswered_since = 0;
    if (stream->unanswered_since && now - stream->unanswered_since >= silence_limit(stream))
        replace_silent(stream);
}

/* ---- Messages ---- */

static void on_response_end(struct stream *stream)
{
    struct streams *group = stream->group;
    const struct pull_response *response = &stream->parser.response;
    if (response->messages > 0)
        stream->silences = 0;
    else if (stream->probed)
        group->pings_answered = true;
    stream->probed = false;
    if (pull_parser_size(&stream->parser) == 0)
        stream->behind_since = 0;
    group->events.responded(group->events.context, response);
}

static bool deliver(struct stream *stream)
{
    ph_delivery delivery;
    if (!pull_parser_take(&stream->parser, &delivery))
        return false;
    delivery.stream = stream->index;
    ph_buf buffer = {0};
    if (stream->reserved) { /* a copy would be memory outside the budget */
        buffer = pull_parser_detach(&stream->parser);
        delivery.buffer = &buffer;
        reserve(stream, 0);
    }
    stream->group->has_delivered = true;
    stream->group->receiver->delivered(stream->group->receiver->context, &delivery);
    ph_buf_done(&buffer);
    return true;
}

static void await_bytes(struct stream *stream, size_t kept, ph_ms now)
{
    size_t wanted = stream->parser.wanted;
    if (!stream->call)
        clear_parser(stream); /* the rest will never come */
    else if (wanted > allowance(stream) && find_room(stream, wanted, kept, now))
        reserve(stream, wanted);
}

/* Delivers what there is room for. False if the response is malformed. */
static bool drain(struct stream *stream, size_t kept, ph_ms now)
{
    for (;;) {
        switch (pull_parser_next(&stream->parser)) {
        case PULL_MESSAGE:
            if (!stream->reserved &&
                !find_room(stream, stream->parser.wanted + MESSAGE_OVERHEAD, kept, now))
                return true;
            if (!deliver(stream))
                return false;
            break;
        case PULL_RESPONSE_END:
            if (stream->reserved) /* it was for a field that is no message */
                reserve(stream, 0);
            on_response_end(stream);
            break;
        case PULL_INCOMPLETE:
            await_bytes(stream, kept, now);
            return true;
        case PULL_MALFORMED:
            return false;
        }
    }
}

static void reject_response(struct stream *stream)
{
    cancel_call(stream);
    clear_parser(stream);
    struct grpc_status status = {.code = GRPC_DATA_LOSS,
                                 .cause.text = "a response is malformed or too large"};
    note_failure(stream, &status);
}

/* Whether messages may have waited so long that their leases have run out. */
static bool is_stale(const struct stream *stream, ph_ms now)
{
    ph_ms since = stream->behind_since ? stream->behind_since : stream->served_at;
    return !is_idle(stream) && now - since >= half_a_lease(stream);
}

/* Ends the call, and nacks the whole messages that wait, unless their leases may have run out. */
static void discard(struct stream *stream, ph_ms now)
{
    ph_str *ids = NULL;
    size_t count = 0;
    enum pull_state state = is_stale(stream, now) ? PULL_INCOMPLETE : PULL_RESPONSE_END;
    while (state == PULL_MESSAGE || state == PULL_RESPONSE_END) {
        state = pull_parser_next(&stream->parser);
        ph_delivery delivery;
        if (state == PULL_MESSAGE && pull_parser_take(&stream->parser, &delivery))
            PH_APPEND(ids, count, delivery.ack_id);
    }
    if (count)
        acker_lease(stream->group->acker, ids, count, 0, NULL, NULL);
    free(ids);
    cancel_call(stream);
    clear_parser(stream);
}

/* ---- Serving ---- */

/* One that is only being replaced gets longer, since what is cut off comes again only when its
 * lease ends. */
static ph_ms closing_ends(const struct stream *stream)
{
    if (!is_wanted(stream))
        return stream->closing_since + CLOSING_TIME;
    return stream->closing_since + (stream->parser.in_response ? PING_TIMEOUT : REPLACING_TIME);
}

static void finish_closing(struct stream *stream, ph_ms now)
{
    /* A stream that is only being replaced can wait for what the server has yet to send. */
    if (is_wanted(stream) && stream->needs)
        stream->closing_since = now;
    if (now < closing_ends(stream))
        return;
    if (is_wanted(stream))
        cancel_call(stream);
    else
        discard(stream, now);
}

static bool may_open(const struct stream *stream)
{
    const struct streams *group = stream->group;
    /* With no room, what a new stream is handed would only wait, and its leases run out. */
    return is_wanted(stream) && is_idle(stream) && (!group->started || fits(group, group->share));
}

/* Acts on messages that have waited long, once there is room to read on. */
static void catch_up(struct stream *stream, ph_ms now)
{
    if (stream->needs && !fits_in_reserve(stream->group, stream->needs))
        return;
    if (is_stale(stream, now)) { /* they come again, here or elsewhere, and would be stored twice */
        if (stream->behind_since)
            ph_warn_counted("messages waited too long for room; Pub/Sub will deliver them again",
                            PH_TEXT("subscription", stream->group->pubsub->subscription.name));
        discard(stream, now);
    } else if (stream->behind_since && now - stream->behind_since >= half_a_lease(stream) / 2) {
        close_call(stream);
    }
}

/* Does all that is due, and returns when more will be. It leaves `kept` bytes of the budget's room
 * to another stream. */
static ph_ms serve(struct stream *stream, ph_ms now, size_t kept)
{
    const struct streams *group = stream->group;
    catch_up(stream, now);
    stream->served_at = now;
    if (!is_wanted(stream) && !stream->closing_since)
        stream->closing_since = now;
    if (stream->closing_since)
        finish_closing(stream, now);
    if (group->started && !drain(stream, kept, now))
        reject_response(stream);
    account(stream);

    if (stream->is_open && is_idle(stream)) {
        stream->is_open = false;
        if (group->receiver->closed)
            group->receiver->closed(group->receiver->context, stream->index);
    }
    if (now >= stream->open_at && may_open(stream))
        open_call(stream, now);
    if (stream->call && !stream->closing_since)
        keep_alive(stream, now);
    if (stream->call && stream->has_received)
        grant_window(stream);

    if (stream->closing_since && !is_idle(stream))
        return PH_MAX(closing_ends(stream), now + CLOSING_TIME / 10);
    return stream->open_at > now ? stream->open_at : PH_NEVER;
}

/* ---- All streams together ---- */

/* The stream for which room is kept, or NULL. It is the one that has waited longest, since small
 * messages would otherwise pass a large one for ever. That room may never come, so in every second
 * period no stream has priority. */
static const struct stream *stream_with_priority(const struct streams *streams, ph_ms now)
{
    const struct stream *oldest = NULL;
    for (unsigned i = 0; i < streams->count; i++) {
        const struct stream *stream = &streams->all[i];
        if (stream->needs && (!oldest || stream->held_since < oldest->held_since))
            oldest = stream;
    }
    return oldest && (now - oldest->held_since) / PRIORITY_TIME % 2 == 0 ? oldest : NULL;
}

struct streams_turn streams_serve(struct streams *streams, ph_ms now)
{
    const struct stream *favoured = stream_with_priority(streams, now);
    unsigned first = favoured ? favoured->index : streams->first_served++;
    struct streams_turn turn = {.due = PH_NEVER};
    bool is_held_back = false;
    bool are_kept_closed = streams->started && streams->wanted_count > 0;
    streams->has_delivered = false;
    for (unsigned i = 0; i < streams->count; i++) {
        struct stream *stream = &streams->all[(first + i) % streams->count];
        size_t kept = favoured && favoured != stream ? favoured->needs : 0;
        ph_ms due = serve(stream, now, kept);
        turn.due = PH_MIN(turn.due, due);
        turn.is_in_response |= stream->parser.in_response;
        is_held_back |= stream->needs > 0;
        are_kept_closed &= is_idle(stream) && stream->open_at <= now;
    }
    streams->budget->starved = is_held_back || are_kept_closed;
    turn.has_delivered = streams->has_delivered;
    return turn;
}

struct streams *streams_new(ph_pubsub *pubsub, ph_budget *budget, struct acker *acker,
                            const ph_subscriber_events *receiver, struct streams_events events)
{
    unsigned count = pubsub->settings.streams;
    size_t share = budget->limit / 16 / count;
    struct streams *streams = PH_NEW(struct streams);
    *streams = (struct streams){
        .pubsub = pubsub,
        .budget = budget,
        .acker = acker,
        .receiver = receiver,
        .events = events,
        .client_id = ph_format("pubhouse-%016" PRIx64, ph_random(&pubsub->random)),
        .all = ph_alloc_zero(count, sizeof(struct stream)),
        .count = count,
        .share = PH_MIN(PH_MAX(share, MIN_SHARE), MAX_SHARE),
    };
    for (unsigned i = 0; i < count; i++) {
        streams->all[i] = (struct stream){.group = streams, .index = i};
        account(&streams->all[i]);
    }
    return streams;
}

void streams_free(struct streams *streams)
{
    if (!streams)
        return;
    for (unsigned i = 0; i < streams->count; i++) {
        cancel_call(&streams->all[i]);
        clear_parser(&streams->all[i]);
        ph_buf_done(&streams->all[i].request);
    }
    streams->budget->starved = false;
    free(streams->client_id);
    free(streams->all);
    free(streams);
}

void streams_start(struct streams *streams)
{
    streams->started = true;
}

void streams_want(struct streams *streams, unsigned count)
{
    streams->wanted_count = count;
    for (unsigned i = count; i < streams->count; i++)
        close_call(&streams->all[i]);
    streams->events.woken(streams->events.context);
}

void streams_reopen(struct streams *streams, unsigned index)
{
    close_call(&streams->all[index]);
    streams->events.woken(streams->events.context);
}

bool streams_first_is_accepted(const struct streams *streams, ph_ms now, ph_ms time)
{
    const struct stream *stream = &streams->all[0];
    return stream->has_received ||
           (stream->call && grpc_exchange_is_connected(grpc_call_exchange(stream->call)) &&
            stream->connected_at && now - stream->connected_at >= time);
}

bool streams_are_idle(const struct streams *streams)
{
    for (unsigned i = 0; i < streams->count; i++)
        if (!is_idle(&streams->all[i]))
            return false;
    return true;
}

const char *streams_outage(const struct streams *streams)
{
    const char *cause = NULL;
    for (unsigned i = 0; i < streams->count; i++) {
        cause = grpc_outage_cause(&streams->all[i].outage);
        if (!cause)
            break;
    }
    return cause;
}
