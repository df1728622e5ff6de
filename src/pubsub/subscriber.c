/* Checks the subscription, then runs its streams and passes acks and leases to the acker. */
#include "pubhouse/pubsub/subscriber.h"

#include "acker.h"
#include "fields.h"
#include "pubhouse/base/protobuf.h"
#include "streams.h"
#include "task.h"

#include <stdlib.h>

#define TICK PH_SECOND
#define STARTING_TICK ((ph_ms)25)
#define STARTUP_RETRY_TIME (4 * PH_SECOND) /* for transient failures */
/* Shorter than any silence that the pipeline takes for a sign that the service waits for acks. */
#define PAUSE_TIME ((ph_ms)35)
/* Bytes; less than a stream's window, or the sender could stop short. */
#define PLENTY (32 * 1024)

struct ph_subscriber {
    ph_pubsub *pubsub;
    const ph_budget *budget;
    ph_subscriber_events events;
    struct streams *streams;
    struct acker *acker;
    ph_timer *timer;
    bool pulling;
    bool woken; /* since the streams were last served */
    ph_timer *pause_timer;
    bool is_paused;

    enum {
        DESCRIBING, /* GetSubscription is under way */
        CHECKING,   /* the first stream is open, to see whether it is refused */
        RUNNING,
        FAILED,
    } phase;
    struct task_list tasks;
    ph_ms check_time; /* how long a stream must stay open to count as accepted */

    bool knows_properties;
    ph_properties properties;
};

static void apply_pulling(ph_subscriber *subscriber)
{
    unsigned count = 0;
    if (subscriber->phase == CHECKING)
        count = 1;
    else if (subscriber->phase == RUNNING && subscriber->pulling)
        count = subscriber->pubsub->settings.streams;
    streams_want(subscriber->streams, count);
}

static void learn_properties(ph_subscriber *subscriber, ph_properties properties)
{
    bool changed = !subscriber->knows_properties ||
                   properties.ordered != subscriber->properties.ordered ||
                   properties.exactly_once != subscriber->properties.exactly_once;
    subscriber->knows_properties = true;
    subscriber->properties = properties;
    acker_set_properties(subscriber->acker, properties);
    if (changed && subscriber->phase == RUNNING && subscriber->events.properties)
        subscriber->events.properties(subscriber->events.context, properties);
}

/* ---- Start-up ---- */

struct description {
    struct task task;
    ph_subscriber *subscriber;
};

static void end_start_up(ph_subscriber *subscriber, const ph_outcome *outcome)
{
    const ph_subscriber_events *events = &subscriber->events;
    bool has_started = outcome->kind == PH_DONE;
    subscriber->phase = has_started ? RUNNING : FAILED;
    if (has_started)
        streams_start(subscriber->streams);
    apply_pulling(subscriber);
    events->started(events->context, outcome);
    if (has_started && subscriber->knows_properties && events->properties)
        events->properties(events->context, subscriber->properties);
}

static void fail_start_up(ph_subscriber *subscriber, const struct grpc_status *status)
{
    const ph_pubsub *pubsub = subscriber->pubsub;
    ph_error error = grpc_status_explain(status, &pubsub->subscription);
    if (grpc_status_is_transient(status) && !status->unreachable &&
        status->code != GRPC_UNAUTHENTICATED)
        ph_fail(&error, "cannot pull from %s: %s; check %s", pubsub->subscription.name, error.text,
                pubsub->endpoint.setting);
    end_start_up(subscriber, &(ph_outcome){.kind = PH_TRY_LATER, .error = error});
}

static bool refuse_subscription(const ph_pubsub *pubsub, const char *reason, ph_error *error)
{
    return ph_fail(error, "%s %s; inputSubscription must name a pull subscription",
                   pubsub->subscription.name, reason);
}

static bool check_pullable(const ph_pubsub *pubsub, ph_str subscription, ph_error *error)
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
            return refuse_subscription(pubsub, destinations[i].text, error);
    }
    bool detached = ph_proto_find(subscription, SUBSCRIPTION_DETACHED).integer != 0;
    return !detached || refuse_subscription(pubsub, "is detached from its topic", error);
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
static void on_described(struct task *task, const struct grpc_status *status, ph_str subscription)
{
    ph_subscriber *subscriber = ((struct description *)task)->subscriber;
    const ph_pubsub *pubsub = subscriber->pubsub;
    task_free(task);
    if (status->unreachable || status->code == GRPC_NOT_FOUND ||
        status->code == GRPC_DEADLINE_EXCEEDED) {
        fail_start_up(subscriber, status);
        return;
    }
    ph_outcome refusal = {.kind = PH_TRY_LATER};
    if (!check_pullable(pubsub, subscription, &refusal.error)) {
        end_start_up(subscriber, &refusal);
        return;
    }
    if (status->code == GRPC_OK) {
        ph_properties properties = {
            .exactly_once = ph_proto_find(subscription, SUBSCRIPTION_EXACTLY_ONCE).integer != 0,
            .ordered = ph_proto_find(subscription, SUBSCRIPTION_ORDERED).integer != 0,
        };
        learn_properties(subscriber, properties);
    }
    subscriber->check_time = check_time(pubsub, status->code == GRPC_OK);
    subscriber->phase = CHECKING;
    apply_pulling(subscriber);
}

static void on_check_failed(void *context, const struct grpc_status *status, ph_ms failing_for)
{
    ph_subscriber *subscriber = context;
    bool fatal = status->unreachable || !grpc_status_is_transient(status) ||
                 failing_for > STARTUP_RETRY_TIME;
    if (subscriber->phase == CHECKING && fatal)
        fail_start_up(subscriber, status);
}

/* ---- Pauses in reading ----
 * With a short pause, messages that trickle in share a wake-up, which costs several times as much
 * as a message. A backlog does not wait: the kernel still reports input once there is plenty. */

/* A pause ends by itself, and beginning it again does not make it longer. */
static void begin_pause(ph_subscriber *subscriber, ph_ms now)
{
    if (subscriber->is_paused)
        return;
    subscriber->is_paused = true;
    grpc_pool_set_low_water(&subscriber->pubsub->channels[CHANNEL_PULL].pool, PLENTY);
    ph_timer_set(subscriber->pause_timer, now + PAUSE_TIME);
}

static void end_pause(void *context)
{
    ph_subscriber *subscriber = context;
    if (!subscriber->is_paused)
        return;
    subscriber->is_paused = false;
    grpc_pool_set_low_water(&subscriber->pubsub->channels[CHANNEL_PULL].pool, 1);
    ph_timer_set(subscriber->pause_timer, PH_NEVER);
}

/* ---- Events ---- */

static void wake(void *context)
{
    ph_subscriber *subscriber = context;
    subscriber->woken = true;
    ph_timer_set(subscriber->timer, 0);
}

static void on_responded(void *context, const struct pull_response *response)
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

static void on_timer(void *context)
{
    ph_subscriber *subscriber = context;
    ph_ms now = ph_now();
    if (subscriber->phase == CHECKING &&
        streams_first_is_accepted(subscriber->streams, now, subscriber->check_time))
        end_start_up(subscriber, &(ph_outcome){.kind = PH_DONE});
    subscriber->woken = false;
    struct streams_turn turn = streams_serve(subscriber->streams, now);
    /* With ordering, each message may hold up the next. */
    if (turn.is_in_response || !subscriber->pulling || subscriber->properties.ordered)
        end_pause(subscriber);
    else if (turn.has_delivered)
        begin_pause(subscriber, now);
    /* On the full second, so that one wake-up serves all pipelines. */
    ph_ms tick = subscriber->phase == CHECKING ? now + STARTING_TICK : (now / TICK + 1) * TICK;
    ph_timer_set(subscriber->timer, subscriber->woken ? 0 : PH_MIN(turn.due, tick));
}

/* ---- Interface ---- */

ph_subscriber *ph_subscriber_new(ph_pubsub *pubsub, ph_budget *budget,
                                 const ph_subscriber_events *events)
{
    ph_subscriber *subscriber = PH_NEW(ph_subscriber);
    struct streams_events streams_events = {
        .context = subscriber,
        .woken = wake,
        .responded = on_responded,
        .failed = on_check_failed,
    };
    struct acker_events acker_events = {
        .context = subscriber,
        .room_made = on_room_made,
        .ack_answered = on_ack_answered,
    };
    *subscriber = (ph_subscriber){
        .pubsub = pubsub,
        .budget = budget,
        .events = *events,
        .acker = acker_new(pubsub, budget, acker_events),
        .timer = ph_timer_new(pubsub->loop, on_timer, subscriber),
        .pause_timer = ph_timer_new(pubsub->loop, end_pause, subscriber),
        .pulling = true,
        .tasks = {.pubsub = pubsub, .channel = CHANNEL_PULL},
    };
    subscriber->streams =
        streams_new(pubsub, budget, subscriber->acker, &subscriber->events, streams_events);

    struct description *description = task_new(&subscriber->tasks, sizeof *description);
    description->subscriber = subscriber;
    task_get(&description->task, "Subscriber/GetSubscription", pubsub->subscription, on_described);
    return subscriber;
}

void ph_subscriber_free(ph_subscriber *subscriber)
{
    if (!subscriber)
        return;
    streams_free(subscriber->streams);
    end_pause(subscriber);
    task_list_done(&subscriber->tasks);
    acker_free(subscriber->acker);
    ph_timer_free(subscriber->pause_timer);
    ph_timer_free(subscriber->timer);
    free(subscriber);
}

void ph_subscriber_room_made(ph_subscriber *subscriber)
{
    if (subscriber->budget->starved)
        wake(subscriber);
}

void ph_subscriber_set_pulling(ph_subscriber *subscriber, bool pulling)
{
    if (pulling == subscriber->pulling)
        return;
    subscriber->pulling = pulling;
    apply_pulling(subscriber);
}

void ph_subscriber_lease(ph_subscriber *subscriber, const ph_str *ack_ids, size_t count,
                         unsigned seconds, ph_leased_fn *done, void *context)
{
    acker_lease(subscriber->acker, ack_ids, count, seconds, done, context);
}

bool ph_subscriber_is_idle(const ph_subscriber *subscriber)
{
    return streams_are_idle(subscriber->streams) && acker_is_idle(subscriber->acker);
}

const char *ph_subscriber_stall(const ph_subscriber *subscriber)
{
    const char *cause = subscriber->pulling ? streams_outage(subscriber->streams) : NULL;
    return cause ? cause : acker_outage(subscriber->acker);
}

/* ---- The port ---- */

static void ack(void *context, ph_str ack_id, ph_str ordering_key)
{
    ph_subscriber *subscriber = context;
    end_pause(subscriber); /* the service may have been waiting for it */
    acker_ack(subscriber->acker, ack_id, ordering_key, ACK_CURRENT);
}

static void ack_superseded(void *context, ph_str ack_id, ph_str ordering_key)
{
    const ph_subscriber *subscriber = context;
    acker_ack(subscriber->acker, ack_id, ordering_key, ACK_SUPERSEDED);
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

static void reopen(void *context, unsigned stream)
{
    const ph_subscriber *subscriber = context;
    streams_reopen(subscriber->streams, stream);
}

ph_source_port ph_subscriber_source(ph_subscriber *subscriber)
{
    const ph_pubsub_settings *settings = &subscriber->pubsub->settings;
    return (ph_source_port){
        .context = subscriber,
        .ack = ack,
        .ack_superseded = ack_superseded,
        .lease = lease,
        .ack_deadline_seconds = settings->ack_deadline_seconds,
        .set_pulling = set_pulling,
        .reopen = reopen,
        .streams = settings->streams,
    };
}
