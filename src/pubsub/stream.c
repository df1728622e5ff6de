/* Opens a stream, delivers its messages as the budget allows, and replaces it when it ends.
 *
 * Memory is bounded by HTTP/2 flow control, which every server obeys: a stream is granted only as
 * much window as its share has room for. A message that is larger than the share is reserved in the
 * budget before it is granted, so one that has begun to arrive can always be completed.
 *
 * A message that waits unread has no lease but the first. So a stream that is held back for long is
 * closed, which stops the sender, and is then read to its end into the budget's reserve. */
#include "stream.h"

#define CONNECT_TIMEOUT (20 * PH_SECOND)
#define CLOSING_TIME ((ph_ms)500)
#define REPLACING_TIME (2 * PH_SECOND)
#define ACCEPTED_AFTER (2 * PH_SECOND) /* a call that lasts this long was accepted */
#define PING_INTERVAL (10 * PH_SECOND)
#define PING_TIMEOUT (15 * PH_SECOND)
#define MAX_SILENCES 3U
#define MESSAGE_OVERHEAD 256 /* about what the receiver keeps beside a message's bytes */

static ph_ms half_a_lease(const ph_stream *stream)
{
    return stream->group->pubsub->settings.ack_deadline_seconds * PH_SECOND / 2;
}

/* ---- Memory ---- */

static size_t allowance(const ph_stream *stream)
{
    return stream->group->share + stream->reserved;
}

static void account(ph_stream *stream)
{
    ph_stream_group *group = stream->group;
    size_t charged = PH_MAX(ph_pull_parser_size(&stream->parser), stream->reserved);
    size_t promised = allowance(stream) - PH_MIN(charged, allowance(stream));
    ph_budget_refund(group->budget, stream->charged);
    ph_budget_charge(group->budget, charged);
    group->promised = group->promised - stream->promised + promised;
    stream->charged = charged;
    stream->promised = promised;
}

static void reserve(ph_stream *stream, size_t size)
{
    stream->reserved = size;
    ph_pull_parser_resize(&stream->parser, allowance(stream));
    account(stream);
}

static void clear_parser(ph_stream *stream)
{
    ph_pull_parser_done(&stream->parser);
    stream->reserved = stream->needs = 0;
    stream->behind_since = 0;
    account(stream);
}

/* Without regard to the reserve. */
static bool fits(const ph_stream_group *group, size_t size)
{
    return group->budget->used + group->promised + size <= group->budget->limit;
}

/* Rows that overdraw the budget leave the reserve too, but past the limit. */
static bool fits_in_reserve(const ph_stream_group *group, size_t size)
{
    const ph_budget *budget = group->budget;
    if (!budget->reserved)
        return fits(group, size);
    return budget->used + size <= budget->limit + ph_budget_overdraft(budget);
}

/* The reserve is for what a stream has left when it ends. A message that is larger than the share
 * is much of what is reserved for its stream, so it need not leave that. */
static bool has_room(const ph_stream *stream, size_t size)
{
    const ph_stream_group *group = stream->group;
    if (stream->closing_since || !stream->call)
        return fits_in_reserve(group, size);
    if (stream->parser.wanted > group->share)
        return fits(group, size);
    return ph_budget_room(group->budget) >= group->promised + size;
}

/* Whether the budget has `size` bytes to spare. If not, the stream is held back. */
static bool find_room(ph_stream *stream, size_t size, size_t kept, ph_ms now)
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

static void grant_window(ph_stream *stream)
{
    ph_exchange *exchange = ph_call_exchange(stream->call);
    size_t coming = ph_pull_parser_size(&stream->parser) + ph_exchange_window(exchange);
    if (coming >= allowance(stream))
        return;
    size_t spare = allowance(stream) - coming;
    if (spare >= stream->group->share / 4 || coming < stream->parser.wanted)
        ph_exchange_grant(exchange, spare);
}

/* ---- The call ---- */

static void cancel_call(ph_stream *stream)
{
    ph_call_cancel(stream->call);
    stream->call = NULL;
}

static void note_failure(ph_stream *stream, const ph_status *status)
{
    ph_stream_group *group = stream->group;
    ph_error cause = ph_status_explain(status, &group->pubsub->subscription);
    ph_outage_note(&stream->outage, &cause);
    stream->open_at =
        ph_now() + ph_status_backoff(status, ++stream->failures, &group->pubsub->random);
    if (!group->started)
        group->events->failed(group->context, status);
    else if (ph_status_needs_warning(status, stream->failures))
        ph_warn_counted("cannot pull messages", PH_TEXT("cause", cause.text));
    else /* the service ends its streams as a matter of routine */
        ph_debug("stream ended", PH_INT("stream", stream->index), PH_TEXT("cause", cause.text));
}

static void note_success(ph_stream *stream)
{
    stream->failures = 0;
    ph_outage_end(&stream->outage);
}

static void on_received(void *context, ph_str bytes)
{
    ph_stream *stream = context;
    if (!stream->parser.bytes.data)
        ph_pull_parser_resize(&stream->parser, allowance(stream));
    ph_pull_parser_add(&stream->parser, bytes);
    account(stream);
    note_success(stream);
    stream->has_received = true;
    stream->unanswered_since = 0;
    if (stream->wanted && stream->closing_since) /* it is being replaced, and can take its time */
        stream->closing_since = ph_now();
    stream->group->events->woken(stream->group->context);
}

static void on_ended(void *context, const ph_status *status, ph_str response)
{
    (void)response;
    ph_stream *stream = context;
    stream->call = NULL;
    if (!stream->closing_since)
        note_failure(stream, status);
    stream->group->events->woken(stream->group->context);
}

static void open_call(ph_stream *stream, ph_ms now)
{
    ph_stream_group *group = stream->group;
    stream->request.size = 0;
    stream->is_open = group->events->opening(group->context, stream->index, &stream->request);
    if (!stream->is_open)
        return;
    ph_call_spec spec = {
        .method = "Subscriber/StreamingPull",
        .resource = &group->pubsub->subscription,
        .request = ph_buf_str(&stream->request),
        .timeout = CONNECT_TIMEOUT,
        .context = stream,
        .received = on_received,
        .ended = on_ended,
    };
    stream->call = ph_pubsub_call(group->pubsub, PH_CHANNEL_PULL, &spec);
    stream->connected_at = stream->closing_since = stream->unanswered_since = 0;
    stream->has_received = false;
    stream->ping_at = now + PING_INTERVAL;
    /* At start-up, the answer shows that an empty subscription can be pulled from. */
    stream->probed = !group->started;
    if (stream->probed)
        ph_call_send_empty(stream->call);
}

void ph_stream_close(ph_stream *stream)
{
    if (!stream->call || stream->closing_since)
        return;
    stream->closing_since = ph_now();
    ph_call_close_sending(stream->call);
}

/* ---- Silence ---- */

/* How long a keep-alive may go unanswered. The emulator answers none, so there silence may only
 * mean that there is nothing to send: the stream is still replaced, but ever more rarely. */
static ph_ms silence_limit(const ph_stream *stream)
{
    if (stream->group->pings_answered)
        return PING_TIMEOUT;
    return PING_TIMEOUT << 2 * PH_MIN(stream->silences, MAX_SILENCES);
}

static void replace_silent(ph_stream *stream)
{
    const ph_stream_group *group = stream->group;
    if (group->pings_answered || group->pubsub->endpoint.tls)
        ph_warn_counted("a stream went silent and is reopened",
                        PH_TEXT("subscription", group->pubsub->subscription.name));
    else
        ph_debug("a quiet stream is reopened", PH_INT("stream", stream->index));
    stream->silences++;
    ph_exchange_retire_connection(ph_call_exchange(stream->call));
    ph_stream_close(stream);
}

static void keep_alive(ph_stream *stream, ph_ms now)
{
    if (!stream->connected_at && ph_exchange_is_connected(ph_call_exchange(stream->call)))
        stream->connected_at = now;
    if (stream->connected_at && now - stream->connected_at >= ACCEPTED_AFTER)
        note_success(stream);

    if (now >= stream->ping_at) {
        ph_call_send_empty(stream->call);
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

static void on_response_end(ph_stream *stream)
{
    ph_stream_group *group = stream->group;
    const ph_response_summary *response = &stream->parser.response;
    if (response->messages > 0)
        stream->silences = 0;
    else if (stream->probed)
        group->pings_answered = true;
    stream->probed = false;
    if (ph_pull_parser_size(&stream->parser) == 0)
        stream->behind_since = 0;
    group->events->responded(group->context, response);
}

static bool deliver(ph_stream *stream)
{
    ph_delivery delivery;
    if (!ph_pull_parser_take(&stream->parser, &delivery))
        return false;
    delivery.stream = stream->index;
    ph_buf buffer = {0};
    if (stream->reserved) { /* a copy would be memory outside the budget */
        buffer = ph_pull_parser_detach(&stream->parser);
        delivery.buffer = &buffer;
        reserve(stream, 0);
    }
    stream->group->events->delivered(stream->group->context, &delivery);
    ph_buf_done(&buffer);
    return true;
}

static void await_bytes(ph_stream *stream, size_t kept, ph_ms now)
{
    size_t wanted = stream->parser.wanted;
    if (!stream->call)
        clear_parser(stream); /* the rest will never come */
    else if (wanted > allowance(stream) && find_room(stream, wanted, kept, now))
        reserve(stream, wanted);
}

/* Delivers what there is room for. False if the response is malformed. */
static bool drain(ph_stream *stream, size_t kept, ph_ms now)
{
    for (;;) {
        switch (ph_pull_parser_next(&stream->parser)) {
        case PH_PULL_MESSAGE:
            if (!stream->reserved &&
                !find_room(stream, stream->parser.wanted + MESSAGE_OVERHEAD, kept, now))
                return true;
            if (!deliver(stream))
                return false;
            break;
        case PH_PULL_RESPONSE_END:
            if (stream->reserved) /* it was for a field that is no message */
                reserve(stream, 0);
            on_response_end(stream);
            break;
        case PH_PULL_INCOMPLETE:
            await_bytes(stream, kept, now);
            return true;
        case PH_PULL_MALFORMED:
            return false;
        }
    }
}

static void reject_response(ph_stream *stream)
{
    cancel_call(stream);
    clear_parser(stream);
    ph_status status = {.code = PH_GRPC_DATA_LOSS,
                        .cause.text = "a response is malformed or too large"};
    note_failure(stream, &status);
}

/* Whether messages may have waited so long that their leases have run out. */
static bool is_stale(const ph_stream *stream, ph_ms now)
{
    ph_ms since = stream->behind_since ? stream->behind_since : stream->served_at;
    return !ph_stream_is_idle(stream) && now - since >= half_a_lease(stream);
}

/* Ends the call, and nacks the whole messages that wait, unless their leases may have run out. */
static void discard(ph_stream *stream, ph_ms now)
{
    ph_buf ids = {0};
    ph_pull_state state = is_stale(stream, now) ? PH_PULL_INCOMPLETE : PH_PULL_RESPONSE_END;
    while (state == PH_PULL_MESSAGE || state == PH_PULL_RESPONSE_END) {
        state = ph_pull_parser_next(&stream->parser);
        ph_delivery delivery;
        if (state == PH_PULL_MESSAGE && ph_pull_parser_take(&stream->parser, &delivery))
            ph_buf_add(&ids, &delivery.ack_id, sizeof delivery.ack_id);
    }
    if (ids.size)
        stream->group->events->dropped(stream->group->context, (const void *)ids.data,
                                       ids.size / sizeof(ph_str));
    ph_buf_done(&ids);
    cancel_call(stream);
    clear_parser(stream);
}

/* ---- Serving ---- */

/* One that is only being replaced gets longer, since what is cut off comes again only when its
 * lease ends. */
static ph_ms closing_ends(const ph_stream *stream)
{
    if (!stream->wanted)
        return stream->closing_since + CLOSING_TIME;
    return stream->closing_since + (stream->parser.in_response ? PING_TIMEOUT : REPLACING_TIME);
}

static void finish_closing(ph_stream *stream, ph_ms now)
{
    /* A stream that is only being replaced can wait for what the server has yet to send. */
    if (stream->wanted && stream->needs)
        stream->closing_since = now;
    if (now < closing_ends(stream))
        return;
    if (stream->wanted)
        cancel_call(stream);
    else
        discard(stream, now);
}

static bool may_open(const ph_stream *stream)
{
    const ph_stream_group *group = stream->group;
    /* With no room, what a new stream is handed would only wait, and its leases run out. */
    return stream->wanted && ph_stream_is_idle(stream) &&
           (!group->started || fits(group, group->share));
}

/* Acts on messages that have waited long, once there is room to read on. */
static void catch_up(ph_stream *stream, ph_ms now)
{
    if (stream->needs && !fits_in_reserve(stream->group, stream->needs))
        return;
    if (is_stale(stream, now)) { /* they come again, here or elsewhere, and would be stored twice */
        if (stream->behind_since)
            ph_warn_counted("messages waited too long for room; Pub/Sub will deliver them again",
                            PH_TEXT("subscription", stream->group->pubsub->subscription.name));
        discard(stream, now);
    } else if (stream->behind_since && now - stream->behind_since >= half_a_lease(stream) / 2) {
        ph_stream_close(stream);
    }
}

ph_ms ph_stream_serve(ph_stream *stream, ph_ms now, size_t kept)
{
    const ph_stream_group *group = stream->group;
    catch_up(stream, now);
    stream->served_at = now;
    if (!stream->wanted && !stream->closing_since)
        stream->closing_since = now;
    if (stream->closing_since)
        finish_closing(stream, now);
    if (group->started && !drain(stream, kept, now))
        reject_response(stream);
    account(stream);

    if (stream->is_open && ph_stream_is_idle(stream)) {
        stream->is_open = false;
        group->events->closed(group->context, stream->index);
    }
    if (now >= stream->open_at && may_open(stream))
        open_call(stream, now);
    if (stream->call && !stream->closing_since)
        keep_alive(stream, now);
    if (stream->call && stream->has_received)
        grant_window(stream);

    if (stream->closing_since && !ph_stream_is_idle(stream))
        return PH_MAX(closing_ends(stream), now + CLOSING_TIME / 10);
    return stream->open_at > now ? stream->open_at : PH_NEVER;
}

bool ph_stream_is_idle(const ph_stream *stream)
{
    return !stream->call && !stream->parser.bytes.data;
}

void ph_stream_init(ph_stream *stream, ph_stream_group *group, unsigned index)
{
    *stream = (ph_stream){.group = group, .index = index};
    account(stream);
}

void ph_stream_done(ph_stream *stream)
{
    cancel_call(stream);
    clear_parser(stream);
    ph_buf_done(&stream->request);
}
