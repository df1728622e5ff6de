/* Starts the streams, and shares the budget's room out among them. */
#include "acker.h"
#include "fields.h"
#include "pubhouse/base/protobuf.h"
#include "read_pause.h"
#include "stream.h"

#include <inttypes.h>
#include <stdlib.h>

#define TICK PH_SECOND
#define STARTING_TICK ((ph_ms)25)
#define STARTUP_RETRY_TIME (4 * PH_SECOND) /* for transient failures */
#define PRIORITY_TIME (5 * PH_SECOND)
#define MIN_SHARE (64 * PH_KIB) /* HTTP/2 starts every stream with this much window */
#define MAX_SHARE PH_MIB        /* keeps up 10 MB/s over a round trip of 75 ms */
#define KEEPALIVE_PROTOCOL 1

struct ph_subscriber {
    ph_stream_group group;
    ph_subscriber_events events;
    ph_acker *acker;
    ph_timer *timer;
    ph_stream *streams;
    unsigned stream_count;
    unsigned first_served;
    char *client_id;
    bool pulling;
    bool woken; /* since the streams were last served */
    ph_read_pause pause;
    bool has_delivered; /* while the streams were last served */

    enum {
        DESCRIBING, /* GetSubscription is under way */
        CHECKING,   /* the first stream is open, to see whether it is refused */
        RUNNING,
        FAILED,
    } phase;
    ph_buf describe_request;
    ph_call *describe_call;
    ph_ms check_time; /* how long a stream must stay open to count as accepted */

    bool knows_properties;
    ph_properties properties;
};

static void wake(void *context)
{
    ph_subscriber *subscriber = context;
    subscriber->woken = true;
    ph_timer_set(subscriber->timer, 0);
}

static void apply_pulling(ph_subscriber *subscriber)
{
    for (unsigned i = 0; i < subscriber->stream_count; i++) {
        ph_stream *stream = &subscriber->streams[i];
        stream->wanted = subscriber->phase == RUNNING ? subscriber->pulling
                                                      : subscriber->phase == CHECKING && i == 0;
        if (!stream->wanted)
            ph_stream_close(stream);
    }
    wake(subscriber);
}

static void learn_properties(ph_subscriber *subscriber, ph_properties properties)
{
    bool changed = !subscriber->knows_properties ||
                   properties.ordered != subscriber->properties.ordered ||
                   properties.exactly_once != subscriber->properties.exactly_once;
    subscriber->knows_properties = true;
    subscriber->properties = properties;
    ph_acker_set_properties(subscriber->acker, properties);
    if (changed && subscriber->phase == RUNNING && subscriber->events.properties)
        subscriber->events.properties(subscriber->events.context, properties);
}

/* ---- Start-up ---- */

static void end_start_up(ph_subscriber *subscriber, const ph_error *error)
{
    const ph_subscriber_events *events = &subscriber->events;
    subscriber->phase = error ? FAILED : RUNNING;
    subscriber->group.started = !error;
    apply_pulling(subscriber);
    events->started(events->context, error);
    if (!error && subscriber->knows_properties && events->properties)
        events->properties(events->context, subscriber->properties);
}

static void fail_start_up(ph_subscriber *subscriber, const ph_status *status)
{
    const ph_pubsub *pubsub = subscriber->group.pubsub;
    ph_error error = ph_status_explain(status, &pubsub->subscription);
    if (ph_status_is_transient(status) && !status->unreachable &&
        status->code != PH_GRPC_UNAUTHENTICATED)
        ph_fail(&error, "cannot pull from %s: %s; check %s", pubsub->subscription.name, error.text,
                pubsub->endpoint.setting);
    end_start_up(subscriber, &error);
}

/* Why this Subscription cannot be pulled from, or NULL. */
static const char *why_not_pullable(ph_str subscription)
{
    static const struct {
        uint32_t field;
        const char *text;
    } destinations[] = {
        {SUBSCRIPTION_PUSH, "is a push subscription"},
        {SUBSCRIPTION_BIGQUERY, "exports to BigQuery"},
        {SUBSCRIPTION_CLOUD_STORAGE, "exports to Cloud Storage"},
        {SUBSCRIPTION_BIGTABLE, "exports to Bigtable"},
    };
    for (size_t i = 0; i < PH_COUNT(destinations); i++) {
        ph_str destination = ph_proto_find(subscription, destinations[i].field).bytes;
        if (ph_proto_find(destination, DESTINATION_NAME).bytes.size)
            return destinations[i].text;
    }
    bool detached = ph_proto_find(subscription, SUBSCRIPTION_DETACHED).integer != 0;
    return detached ? "is detached from its topic" : NULL;
}

/* How long to wait for the first stream to be refused. The service ends the wait by answering a
 * keep-alive, so it can be long. An emulator may never answer, and refuses no subscription that it
 * has described. */
static ph_ms check_time(const ph_pubsub *pubsub, bool described)
{
    if (pubsub->endpoint.tls)
        return 6 * PH_SECOND;
    return described ? 250 : 1500;
}

/* Takes GetSubscription's answer. The subscriber role may not read a subscription, so after most
 * failures the first stream decides. */
static void on_described(void *context, const ph_status *status, ph_str subscription)
{
    ph_subscriber *subscriber = context;
    const ph_pubsub *pubsub = subscriber->group.pubsub;
    subscriber->describe_call = NULL;
    if (status->unreachable || status->code == PH_GRPC_NOT_FOUND ||
        status->code == PH_GRPC_DEADLINE_EXCEEDED) {
        fail_start_up(subscriber, status);
        return;
    }
    if (why_not_pullable(subscription)) {
        ph_error error;
        ph_fail(&error, "%s %s; inputSubscription must name a pull subscription",
                pubsub->subscription.name, why_not_pullable(subscription));
        end_start_up(subscriber, &error);
        return;
    }
    if (status->code == PH_GRPC_OK) {
        ph_properties properties = {
            .exactly_once = ph_proto_find(subscription, SUBSCRIPTION_EXACTLY_ONCE).integer != 0,
            .ordered = ph_proto_find(subscription, SUBSCRIPTION_ORDERED).integer != 0,
        };
        learn_properties(subscriber, properties);
    }
    subscriber->check_time = check_time(pubsub, status->code == PH_GRPC_OK);
    subscriber->phase = CHECKING;
    apply_pulling(subscriber);
}

static void on_check_failed(void *context, const ph_status *status)
{
    ph_subscriber *subscriber = context;
    const ph_stream *stream = &subscriber->streams[0];
    bool fatal = status->unreachable || !ph_status_is_transient(status) ||
                 stream->open_at - stream->outage.since > STARTUP_RETRY_TIME;
    if (subscriber->phase == CHECKING && fatal)
        fail_start_up(subscriber, status);
}

static bool check_has_passed(const ph_subscriber *subscriber, ph_ms now)
{
    const ph_stream *stream = &subscriber->streams[0];
    return stream->has_received ||
           (stream->call && ph_exchange_is_connected(ph_call_exchange(stream->call)) &&
            stream->connected_at && now - stream->connected_at >= subscriber->check_time);
}

/* ---- The streams' events ---- */

static bool on_opening(void *context, unsigned stream, ph_buf *request)
{
    const ph_subscriber *subscriber = context;
    const ph_subscriber_events *events = &subscriber->events;
    const ph_pubsub *pubsub = subscriber->group.pubsub;
    ph_window window = events->opening(events->context, stream, subscriber->group.promised);
    if (!window.bytes)
        return false;
    ph_proto_add_bytes(request, REQUEST_RESOURCE, ph_str_of(pubsub->subscription.name));
    ph_proto_add_integer(request, PULL_ACK_DEADLINE, pubsub->settings.ack_deadline_seconds);
    ph_proto_add_bytes(request, PULL_CLIENT_ID, ph_str_of(subscriber->client_id));
    ph_proto_add_integer(request, PULL_MAX_MESSAGES, window.messages);
    ph_proto_add_integer(request, PULL_MAX_BYTES, window.bytes);
    ph_proto_add_integer(request, PULL_PROTOCOL_VERSION, KEEPALIVE_PROTOCOL);
    return true;
}

static void on_closed(void *context, unsigned stream)
{
    const ph_subscriber *subscriber = context;
    if (subscriber->events.closed)
        subscriber->events.closed(subscriber->events.context, stream);
}

static void on_delivered(void *context, const ph_delivery *delivery)
{
    ph_subscriber *subscriber = context;
    subscriber->has_delivered = true;
    subscriber->events.delivered(subscriber->events.context, delivery);
}

static void on_responded(void *context, const ph_response_summary *response)
{
    ph_subscriber *subscriber = context;
    ph_properties reported = response->properties;
    /* The answer to a keep-alive may leave the properties blank. */
    bool informative = response->messages > 0
                           ? response->has_properties || !subscriber->knows_properties
                           : reported.exactly_once || reported.ordered;
    if (informative)
        learn_properties(subscriber, reported);
}

static void on_dropped(void *context, const ph_str *ack_ids, size_t count)
{
    ph_subscriber_lease(context, ack_ids, count, 0, NULL, NULL);
}

static void on_room_made(void *subscriber)
{
    ph_subscriber_room_made(subscriber);
}

static void on_ack_answered(void *context, ph_str ack_id, bool accepted)
{
    const ph_subscriber_events *events = &((ph_subscriber *)context)->events;
    if (events->ack_answered)
        events->ack_answered(events->context, ack_id, accepted);
}

static const ph_stream_events stream_events = {
    .woken = wake,
    .opening = on_opening,
    .closed = on_closed,
    .delivered = on_delivered,
    .responded = on_responded,
    .dropped = on_dropped,
    .failed = on_check_failed,
};

/* ---- Sharing the room ---- */

/* The stream for which room is kept, or NULL. It is the one that has waited longest, since small
 * messages would otherwise pass a large one for ever. That room may never come, so in every second
 * period no stream has priority. */
static const ph_stream *stream_with_priority(const ph_subscriber *subscriber, ph_ms now)
{
    const ph_stream *oldest = NULL;
    for (unsigned i = 0; i < subscriber->stream_count; i++) {
        const ph_stream *stream = &subscriber->streams[i];
        if (stream->needs && (!oldest || stream->held_since < oldest->held_since))
            oldest = stream;
    }
    return oldest && (now - oldest->held_since) / PRIORITY_TIME % 2 == 0 ? oldest : NULL;
}

static ph_ms serve_streams(ph_subscriber *subscriber, ph_ms now)
{
    const ph_stream *favoured = stream_with_priority(subscriber, now);
    unsigned first = favoured ? favoured->index : subscriber->first_served++;
    ph_ms due = PH_NEVER;
    bool is_held_back = false;
    bool are_kept_closed = subscriber->pulling && subscriber->phase == RUNNING;
    for (unsigned i = 0; i < subscriber->stream_count; i++) {
        ph_stream *stream = &subscriber->streams[(first + i) % subscriber->stream_count];
        size_t kept = favoured && favoured != stream ? favoured->needs : 0;
        ph_ms stream_due = ph_stream_serve(stream, now, kept);
        due = PH_MIN(due, stream_due);
        is_held_back |= stream->needs > 0;
        are_kept_closed &= ph_stream_is_idle(stream) && stream->open_at <= now;
    }
    subscriber->group.budget->starved = is_held_back || are_kept_closed;
    return due;
}

/* Not while the rest of a response is on its way, nor where each message may hold up the next. */
static bool may_pause_reading(const ph_subscriber *subscriber)
{
    for (unsigned i = 0; i < subscriber->stream_count; i++)
        if (subscriber->streams[i].parser.in_response)
            return false;
    return subscriber->pulling && !subscriber->properties.ordered;
}

static void on_timer(void *context)
{
    ph_subscriber *subscriber = context;
    ph_ms now = ph_now();
    if (subscriber->phase == CHECKING && check_has_passed(subscriber, now))
        end_start_up(subscriber, NULL);
    subscriber->woken = subscriber->has_delivered = false;
    ph_ms due = serve_streams(subscriber, now);
    if (!may_pause_reading(subscriber))
        ph_read_pause_end(&subscriber->pause);
    else if (subscriber->has_delivered)
        ph_read_pause_begin(&subscriber->pause, now);
    ph_ms tick = now + (subscriber->phase == CHECKING ? STARTING_TICK : TICK);
    ph_timer_set(subscriber->timer, subscriber->woken ? 0 : PH_MIN(due, tick));
}

/* ---- Interface ---- */

static void describe_subscription(ph_subscriber *subscriber)
{
    ph_pubsub *pubsub = subscriber->group.pubsub;
    ph_proto_add_bytes(&subscriber->describe_request, REQUEST_RESOURCE,
                       ph_str_of(pubsub->subscription.name));
    ph_call_spec spec = {
        .method = "Subscriber/GetSubscription",
        .resource = &pubsub->subscription,
        .request = ph_buf_str(&subscriber->describe_request),
        .timeout = PH_CHECK_TIMEOUT,
        .context = subscriber,
        .ended = on_described,
    };
    subscriber->describe_call = ph_pubsub_call(pubsub, PH_CHANNEL_PULL, &spec);
}

ph_subscriber *ph_subscriber_new(ph_pubsub *pubsub, ph_budget *budget,
                                 const ph_subscriber_events *events)
{
    unsigned count = pubsub->settings.streams;
    size_t share = budget->limit / 16 / count;
    ph_subscriber *subscriber = PH_NEW(ph_subscriber);
    *subscriber = (ph_subscriber){
        .events = *events,
        .acker = ph_acker_new(pubsub, budget,
                              (ph_acker_events){subscriber, on_room_made, on_ack_answered}),
        .timer = ph_timer_new(pubsub->loop, on_timer, subscriber),
        .streams = ph_alloc_zero(count, sizeof(ph_stream)),
        .stream_count = count,
        .client_id = ph_format("pubhouse-%016" PRIx64, ph_random(&pubsub->random)),
        .pulling = true,
    };
    subscriber->group = (ph_stream_group){
        .pubsub = pubsub,
        .budget = budget,
        .share = PH_MIN(PH_MAX(share, MIN_SHARE), MAX_SHARE),
        .events = &stream_events,
        .context = subscriber,
    };
    for (unsigned i = 0; i < count; i++)
        ph_stream_init(&subscriber->streams[i], &subscriber->group, i);
    ph_read_pause_init(&subscriber->pause, &pubsub->channels[PH_CHANNEL_PULL].pool);
    describe_subscription(subscriber);
    return subscriber;
}

void ph_subscriber_free(ph_subscriber *subscriber)
{
    if (!subscriber)
        return;
    for (unsigned i = 0; i < subscriber->stream_count; i++)
        ph_stream_done(&subscriber->streams[i]);
    subscriber->group.budget->starved = false;
    ph_read_pause_done(&subscriber->pause);
    ph_call_cancel(subscriber->describe_call);
    ph_acker_free(subscriber->acker);
    ph_timer_free(subscriber->timer);
    ph_buf_done(&subscriber->describe_request);
    free(subscriber->client_id);
    free(subscriber->streams);
    free(subscriber);
}

void ph_subscriber_room_made(ph_subscriber *subscriber)
{
    if (subscriber->group.budget->starved)
        wake(subscriber);
}

void ph_subscriber_set_pulling(ph_subscriber *subscriber, bool pulling)
{
    if (pulling == subscriber->pulling)
        return;
    subscriber->pulling = pulling;
    apply_pulling(subscriber);
}

void ph_subscriber_reopen(ph_subscriber *subscriber, unsigned stream)
{
    ph_stream_close(&subscriber->streams[stream]);
    wake(subscriber);
}

void ph_subscriber_ack(ph_subscriber *subscriber, ph_str ack_id)
{
    ph_read_pause_end(&subscriber->pause); /* the service may have been waiting for it */
    ph_acker_ack(subscriber->acker, ack_id, PH_ACK_CURRENT);
}

void ph_subscriber_ack_superseded(ph_subscriber *subscriber, ph_str ack_id)
{
    ph_acker_ack(subscriber->acker, ack_id, PH_ACK_SUPERSEDED);
}

void ph_subscriber_lease(ph_subscriber *subscriber, const ph_str *ack_ids, size_t count,
                         unsigned seconds, ph_leased_fn *done, void *context)
{
    ph_acker_lease(subscriber->acker, ack_ids, count, seconds, done, context);
}

bool ph_subscriber_is_idle(const ph_subscriber *subscriber)
{
    for (unsigned i = 0; i < subscriber->stream_count; i++)
        if (!ph_stream_is_idle(&subscriber->streams[i]))
            return false;
    return ph_acker_is_idle(subscriber->acker);
}

const char *ph_subscriber_stall(const ph_subscriber *subscriber)
{
    /* Pulling works for as long as one stream does. */
    const char *cause = NULL;
    for (unsigned i = 0; subscriber->pulling && i < subscriber->stream_count; i++)
        if (!(cause = ph_outage_cause(&subscriber->streams[i].outage)))
            break;
    return cause ? cause : ph_acker_outage(subscriber->acker);
}

/* ---- The port ---- */

static void ack(void *subscriber, ph_str ack_id)
{
    ph_subscriber_ack(subscriber, ack_id);
}

static void ack_superseded(void *subscriber, ph_str ack_id)
{
    ph_subscriber_ack_superseded(subscriber, ack_id);
}

static void lease(void *subscriber, const ph_str *ack_ids, size_t count, unsigned seconds,
                  ph_leased_fn *done, void *caller)
{
    ph_subscriber_lease(subscriber, ack_ids, count, seconds, done, caller);
}

static void set_pulling(void *subscriber, bool pulling)
{
    ph_subscriber_set_pulling(subscriber, pulling);
}

static void reopen(void *subscriber, unsigned stream)
{
    ph_subscriber_reopen(subscriber, stream);
}

ph_subscription_port ph_subscriber_port(ph_subscriber *subscriber)
{
    return (ph_subscription_port){.context = subscriber,
                                  .ack = ack,
                                  .ack_superseded = ack_superseded,
                                  .lease = lease,
                                  .set_pulling = set_pulling,
                                  .reopen = reopen};
}

ph_source_port ph_subscriber_source(ph_subscriber *subscriber)
{
    return (ph_source_port){.context = subscriber,
                            .ack = ack,
                            .ack_superseded = ack_superseded,
                            .lease = lease,
                            .set_pulling = set_pulling,
                            .reopen = reopen,
                            .streams = subscriber->stream_count,
                            .ack_deadline_seconds =
                                subscriber->group.pubsub->settings.ack_deadline_seconds};
}
