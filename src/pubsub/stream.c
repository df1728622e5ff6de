/* Memory is bounded by HTTP/2 flow control, which every server obeys: a stream is granted only as
 * much window as its share has room for. A message that is larger than the share is reserved in the
 * budget before it is granted, so one that has begun to arrive can always be completed. */
#include "stream.h"

#define CONNECT_TIMEOUT (20 * PH_SECOND)
#define CLOSING_TIME ((ph_ms)500)
#define SETTLING_TIME (2 * PH_SECOND) /* a call that lasts this long was accepted */
#define PING_INTERVAL (10 * PH_SECOND)
#define PING_TIMEOUT (15 * PH_SECOND)
#define MAX_SILENCES 3U
#define MESSAGE_OVERHEAD 256 /* about what the receiver keeps beside a message's bytes */

static ph_ms half_a_lease(const ph_stream *stream)
{
    return stream->intake->pubsub->settings.ack_deadline_seconds * PH_SECOND / 2;
}

/* ---- Memory ---- */

static size_t allowance(const ph_stream *stream)
{
    return stream->intake->share + stream->reserved;
}

static void account(ph_stream *stream)
{
    ph_intake *intake = stream->intake;
    size_t charged = PH_MAX(ph_feed_size(&stream->feed), stream->reserved);
    size_t promised = allowance(stream) - PH_MIN(charged, allowance(stream));
    intake->budget->used = intake->budget->used - stream->charged + charged;
    intake->promised = intake->promised - stream->promised + promised;
    stream->charged = charged;
    stream->promised = promised;
}

static void reserve(ph_stream *stream, size_t size)
{
    stream->reserved = size;
    ph_feed_resize(&stream->feed, allowance(stream));
    account(stream);
}

static void clear_feed(ph_stream *stream)
{
    ph_feed_done(&stream->feed);
    stream->reserved = stream->needs = 0;
    stream->behind_since = 0;
    account(stream);
}

/* Without the room, the stream is held back. */
static bool find_room(ph_stream *stream, size_t size, size_t kept, ph_ms now)
{
    const ph_intake *intake = stream->intake;
    if (ph_budget_room(intake->budget) >= intake->promised + kept + size) {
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
    size_t coming = ph_feed_size(&stream->feed) + ph_exchange_window(exchange);
    if (coming >= allowance(stream))
        return;
    size_t spare = allowance(stream) - coming;
    if (spare >= stream->intake->share / 4 || coming < stream->feed.wanted)
        ph_exchange_grant(exchange, spare);
}

/* ---- The call ---- */

static void hang_up(ph_stream *stream)
{
    ph_call_cancel(stream->call);
    stream->call = NULL;
}

static void note_failure(ph_stream *stream, const ph_status *status)
{
    ph_intake *intake = stream->intake;
    ph_error cause = ph_status_explain(status, &intake->pubsub->subscription);
    ph_trouble_note(&stream->trouble, &cause);
    stream->open_at =
        ph_now() + ph_status_backoff(status, ++stream->failures, &intake->pubsub->random);
    if (!intake->started)
        intake->events->failed(intake->context, status);
    else if (ph_status_merits_warning(status, stream->failures))
        ph_warn_counted("cannot pull messages", PH_TEXT("cause", cause.text));
    else /* the service ends its streams as a matter of routine */
        ph_debug("stream ended", PH_INT("stream", stream->index), PH_TEXT("cause", cause.text));
}

static void note_health(ph_stream *stream)
{
    stream->failures = 0;
    stream->trouble.since = 0;
}

static void on_received(void *context, ph_str bytes)
{
    ph_stream *stream = context;
    if (!stream->feed.bytes.data)
        ph_feed_resize(&stream->feed, allowance(stream));
    ph_feed_add(&stream->feed, bytes);
    account(stream);
    note_health(stream);
    stream->heard = true;
    stream->unanswered_since = 0;
    stream->intake->events->stirred(stream->intake->context);
}

static void on_ended(void *context, const ph_status *status, ph_str response)
{
    (void)response;
    ph_stream *stream = context;
    stream->call = NULL;
    if (!stream->closing_since)
        note_failure(stream, status);
    stream->intake->events->stirred(stream->intake->context);
}

static void open_call(ph_stream *stream, ph_ms now)
{
    ph_intake *intake = stream->intake;
    ph_call_spec spec = {
        .method = "Subscriber/StreamingPull",
        .resource = &intake->pubsub->subscription,
        .request = ph_buf_str(&intake->request),
        .timeout = CONNECT_TIMEOUT,
        .context = stream,
        .received = on_received,
        .ended = on_ended,
    };
    stream->call = ph_pubsub_call(intake->pubsub, PH_CHANNEL_PULL, &spec);
    stream->connected_at = stream->closing_since = stream->unanswered_since = 0;
    stream->heard = false;
    stream->ping_at = now + PING_INTERVAL;
    /* At start-up, the answer shows that an empty subscription can be pulled from. */
    stream->probed = !intake->started;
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

/* The emulator answers no keep-alive, so there silence may only mean that there is nothing to send.
 * The stream is replaced all the same, but ever more rarely. */
static ph_ms silence_limit(const ph_stream *stream)
{
    if (stream->intake->pings_answered)
        return PING_TIMEOUT;
    return PING_TIMEOUT << 2 * PH_MIN(stream->silences, MAX_SILENCES);
}

static void replace_silent(ph_stream *stream)
{
    const ph_intake *intake = stream->intake;
    if (intake->pings_answered || intake->pubsub->endpoint.tls)
        ph_warn_counted("a stream went silent and is reopened",
                        PH_TEXT("subscription", intake->pubsub->subscription.name));
    else
        ph_debug("a quiet stream is reopened", PH_INT("stream", stream->index));
    stream->silences++;
    ph_exchange_distrust(ph_call_exchange(stream->call));
    ph_stream_close(stream);
}

static void keep_alive(ph_stream *stream, ph_ms now)
{
    if (!stream->connected_at && ph_exchange_is_connected(ph_call_exchange(stream->call)))
        stream->connected_at = now;
    if (stream->connected_at && now - stream->connected_at >= SETTLING_TIME)
        note_health(stream);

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
    ph_intake *intake = stream->intake;
    const ph_response_summary *response = &stream->feed.response;
    if (response->messages > 0)
        stream->silences = 0;
    else if (stream->probed)
        intake->pings_answered = true;
    stream->probed = false;
    if (ph_feed_size(&stream->feed) == 0)
        stream->behind_since = 0;
    intake->events->responded(intake->context, response);
}

static bool deliver(ph_stream *stream)
{
    ph_delivery delivery;
    if (!ph_feed_take(&stream->feed, &delivery))
        return false;
    delivery.stream = stream->index;
    stream->intake->events->delivered(stream->intake->context, &delivery);
    if (stream->reserved)
        reserve(stream, 0);
    return true;
}

static void await_bytes(ph_stream *stream, size_t kept, ph_ms now)
{
    size_t wanted = stream->feed.wanted;
    if (!stream->call)
        clear_feed(stream); /* the rest will never come */
    else if (wanted > allowance(stream) && find_room(stream, wanted, kept, now))
        reserve(stream, wanted);
}

/* Delivers what there is room for. False if the server's bytes make no sense. */
static bool drain(ph_stream *stream, size_t kept, ph_ms now)
{
    for (;;) {
        switch (ph_feed_next(&stream->feed)) {
        case PH_FEED_MESSAGE:
            if (!stream->reserved &&
                !find_room(stream, stream->feed.wanted + MESSAGE_OVERHEAD, kept, now))
                return true;
            if (!deliver(stream))
                return false;
            break;
        case PH_FEED_RESPONSE_END:
            if (stream->reserved) /* it was for a field that is no message */
                reserve(stream, 0);
            on_response_end(stream);
            break;
        case PH_FEED_HUNGRY:
            await_bytes(stream, kept, now);
            return true;
        case PH_FEED_BROKEN:
            return false;
        }
    }
}

static void reject_feed(ph_stream *stream)
{
    hang_up(stream);
    clear_feed(stream);
    ph_status status = {.code = PH_GRPC_DATA_LOSS,
                        .cause = {"a response is malformed or too large"}};
    note_failure(stream, &status);
}

/* Whether messages may have waited so long that their leases are in doubt. */
static bool is_stale(const ph_stream *stream, ph_ms now)
{
    ph_ms since = stream->behind_since ? stream->behind_since : stream->served_at;
    return !ph_stream_is_idle(stream) && now - since >= half_a_lease(stream);
}

/* Ends the call, and hands back the whole messages that wait, if they are surely still ours. */
static void discard(ph_stream *stream, ph_ms now)
{
    ph_buf ids = {0};
    ph_feed_state state = is_stale(stream, now) ? PH_FEED_HUNGRY : PH_FEED_RESPONSE_END;
    while (state == PH_FEED_MESSAGE || state == PH_FEED_RESPONSE_END) {
        state = ph_feed_next(&stream->feed);
        ph_delivery delivery;
        if (state == PH_FEED_MESSAGE && ph_feed_take(&stream->feed, &delivery))
            ph_buf_add(&ids, &delivery.ack_id, sizeof delivery.ack_id);
    }
    if (ids.size)
        stream->intake->events->dropped(stream->intake->context, (const void *)ids.data,
                                        ids.size / sizeof(ph_str));
    ph_buf_done(&ids);
    hang_up(stream);
    clear_feed(stream);
}

/* ---- Serving ---- */

static void finish_closing(ph_stream *stream, ph_ms now)
{
    /* A stream that is only being replaced can wait for what the server has yet to send. */
    if (stream->wanted && stream->needs)
        stream->closing_since = now;
    if (now - stream->closing_since < CLOSING_TIME)
        return;
    if (stream->wanted)
        hang_up(stream);
    else
        discard(stream, now);
}

static bool may_open(const ph_stream *stream)
{
    const ph_intake *intake = stream->intake;
    /* With no room, what a new stream is handed would only wait, and its leases run out. */
    return stream->wanted && ph_stream_is_idle(stream) &&
           (!intake->started || ph_budget_room(intake->budget) >= intake->promised + intake->share);
}

ph_ms ph_stream_serve(ph_stream *stream, ph_ms now, size_t kept)
{
    const ph_intake *intake = stream->intake;
    /* Another instance may have these messages by now, and would not see our rows in time. */
    if (intake->pubsub->settings.drops_late_deliveries && is_stale(stream, now)) {
        ph_debug("a stream's messages waited too long", PH_INT("stream", stream->index));
        discard(stream, now);
    }
    stream->served_at = now;
    if (!stream->wanted && !stream->closing_since)
        stream->closing_since = now;
    if (stream->closing_since)
        finish_closing(stream, now);
    if (intake->started && !drain(stream, kept, now))
        reject_feed(stream);
    account(stream);

    if (now >= stream->open_at && may_open(stream))
        open_call(stream, now);
    if (stream->call && !stream->closing_since)
        keep_alive(stream, now);
    if (stream->call && stream->heard)
        grant_window(stream);

    if (stream->closing_since && !ph_stream_is_idle(stream))
        return PH_MAX(stream->closing_since + CLOSING_TIME, now + CLOSING_TIME / 10);
    return stream->open_at > now ? stream->open_at : PH_NEVER;
}

bool ph_stream_is_idle(const ph_stream *stream)
{
    return !stream->call && !stream->feed.bytes.data;
}

void ph_stream_init(ph_stream *stream, ph_intake *intake, unsigned index)
{
    *stream = (ph_stream){.intake = intake, .index = index};
    account(stream);
}

void ph_stream_done(ph_stream *stream)
{
    hang_up(stream);
    clear_feed(stream);
}
