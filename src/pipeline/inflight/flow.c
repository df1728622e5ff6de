#include "flow.h"

#include <stdlib.h>

/* How long a window may be unsuitable. Under a backlog, acks usually end that sooner. */
#define PATIENCE PH_SECOND
/* Longer than it takes an open batch to find out that it is what the service waits for. */
#define SILENCE_AT_CAP (5 * PH_SECOND)

/* The most that is in transit on a stream that is not being read: two responses. */
#define MESSAGES_IN_TRANSIT 2000.0
#define BYTES_IN_TRANSIT 20e6

/* How long a silence must last to mean that the service waits for acks. */
#define SILENCE_AT_FULL_WINDOW ((ph_ms)200)
#define SILENCE_IF_ORDERED ((ph_ms)100)
#define SILENCE_AT_KNOWN_CAP ((ph_ms)50)
#define SILENCE_AT_UNKNOWN_CAP (2 * PH_SECOND + 1)

/* In which a source that was starved takes the room that has been made. */
#define TIME_TO_READ_ON ((ph_ms)10)
#define LONGEST_ORDERED_WAIT PH_SECOND
/* A message that is this much older than a close was not just on its way. */
#define USUAL_DELIVERY_TIME ((ph_ms)50)
/* Nor was one that arrives at this age, whatever the network and the two clocks add. */
#define LONGEST_DELIVERY_TIME PH_SECOND

enum {
    MOST_STREAMS = 64,
    /* The service may stop sending below the window, but hardly below this many messages, which is
     * the limit that Google's clients ask for by default. */
    LOWEST_CAP = 1000,
    SAMPLE = 64,        /* messages, over which the means are taken */
    SMALLEST_PART = 64, /* of the largest window, that a stream is opened with */
};

/* All zero is a closed one. */
struct stream_window {
    enum {
        STREAM_CLOSED,
        STREAM_OPEN,
        STREAM_CLOSING,
    } state;
    ph_window size;
    ph_window held;        /* of what was delivered since it was opened */
    size_t ack_id_bytes;   /* among those, which the service may not count */
    uint64_t opened_after; /* this many deliveries */
    ph_ms opened_at;
    ph_ms last_delivery;
    ph_ms full_since; /* PH_NEVER while it is not */
};

/* The latest time that a batch was closed because deliveries had stopped. */
struct early_close {
    enum {
        CLOSE_RELEASED_NOTHING, /* no message was waiting for its acks */
        CLOSE_WATCHED,          /* the next delivery will tell */
        CLOSE_RELEASED_MESSAGES,
    } effect;
    ph_ms at;
    size_t held; /* messages */
};

struct flow {
    const struct clock *clock;
    ph_budget *budget;
    const ph_source_port *source;
    const ph_properties *properties;
    bool is_pulling;

    size_t held; /* messages */
    ph_ms last_delivery, last_removal;
    struct early_close early_close;
    size_t cap; /* on held messages, if the service has shown one below the windows; else 0 */

    ph_window largest;             /* of each stream */
    uint64_t deliveries;           /* the number of the latest on an open stream */
    double mean_size, mean_charge; /* of the latest messages: to a window, and to the budget */
    size_t buffer_room;            /* what the subscriber keeps free for its own buffers */
    ph_ms crowded_at;              /* when a lack of room will have lasted too long; else 0 */
    struct stream_window streams[MOST_STREAMS];
};

struct flow *flow_new(const struct context *context, const ph_properties *properties)
{
    const ph_source_port *source = &context->settings.source;
    struct flow *flow = PH_NEW(struct flow);
    *flow = (struct flow){
        .clock = &context->clock,
        .budget = context->budget,
        .source = source,
        .properties = properties,
        .is_pulling = true,
        .largest = ph_window_of(context->budget->limit, PH_MAX(source->streams, 1)),
    };
    return flow;
}

void flow_free(struct flow *flow)
{
    if (!flow)
        return;
    flow->budget->reserved = 0;
    free(flow);
}

/* ---- The reserve ---- */

/* What the messages in transit can take of the budget, with this much of a window left. The last
 * message may go beyond the window. */
static size_t claim_of(const struct flow *flow, ph_window left)
{
    if (!flow->deliveries || !left.bytes)
        return 0;
    double by_bytes = PH_MIN((double)left.bytes, BYTES_IN_TRANSIT) / flow->mean_size + 1;
    double by_count = PH_MIN((double)left.messages, MESSAGES_IN_TRANSIT);
    return (size_t)(PH_MIN(by_bytes, by_count) * flow->mean_charge);
}

static size_t claim_of_stream(const struct flow *flow, const struct stream_window *stream)
{
    ph_window size = stream->size;
    size_t bytes = stream->held.bytes - stream->ack_id_bytes;
    ph_window left = {
        .messages = size.messages - PH_MIN(stream->held.messages, size.messages),
        .bytes = size.bytes - PH_MIN(bytes, size.bytes),
    };
    return claim_of(flow, left);
}

static size_t claim_of_all(const struct flow *flow)
{
    size_t claim = 0;
    for (unsigned i = 0; i < flow->source->streams; i++)
        claim += claim_of_stream(flow, &flow->streams[i]);
    return claim;
}

/* Of so much room. The rest lets the work go on. */
static size_t most_reserved(size_t room)
{
    return room / 4 * 3;
}

void flow_reserve(struct flow *flow)
{
    ph_budget *budget = flow->budget;
    budget->reserved = PH_MIN(claim_of_all(flow), most_reserved(budget->limit));
}

/* ---- Opening and closing ---- */

static ph_window part_of_largest(const struct flow *flow, size_t part)
{
    return (ph_window){.messages = PH_MAX(flow->largest.messages / part, 1),
                       .bytes = flow->largest.bytes / part};
}

/* The largest window that fits beside the `others`' claim; zero if none does. */
static ph_window window_on_offer(const struct flow *flow, size_t others)
{
    const ph_budget *budget = flow->budget;
    size_t room = budget->limit - PH_MIN(budget->used + flow->buffer_room, budget->limit);
    for (size_t part = 1; part <= SMALLEST_PART; part *= 2) {
        ph_window window = part_of_largest(flow, part);
        if (others + claim_of(flow, window) <= most_reserved(room))
            return window;
    }
    return (ph_window){0};
}

static bool are_all_closed(const struct flow *flow)
{
    for (unsigned i = 0; i < flow->source->streams; i++)
        if (flow->streams[i].state != STREAM_CLOSED)
            return false;
    return true;
}

ph_window flow_open_stream(struct flow *flow, unsigned stream, size_t buffer_room)
{
    flow->buffer_room = buffer_room;
    ph_window size = window_on_offer(flow, claim_of_all(flow));
    if (!size.bytes && are_all_closed(flow)) /* the next messages may be smaller */
        size = part_of_largest(flow, SMALLEST_PART);
    if (!size.bytes)
        return size;
    flow->streams[stream] = (struct stream_window){
        .state = STREAM_OPEN,
        .size = size,
        .opened_after = flow->deliveries,
        .opened_at = flow->clock->now,
        .full_since = PH_NEVER,
    };
    flow_reserve(flow);
    return size;
}

void flow_close_stream(struct flow *flow, unsigned stream)
{
    flow->streams[stream] = (struct stream_window){0};
    flow_reserve(flow);
}

/* A source without streams counts as one. */
ph_window flow_total_window(const struct flow *flow)
{
    size_t streams = PH_MAX(flow->source->streams, 1);
    return (ph_window){.messages = flow->largest.messages * streams,
                       .bytes = flow->largest.bytes * streams};
}

/* ---- Messages ---- */

/* What the service counts can only be estimated, so three quarters pass for full. */
static bool window_is_full(const struct stream_window *stream)
{
    return stream->state != STREAM_CLOSED &&
           (stream->held.messages * 4 >= stream->size.messages * 3 ||
            stream->held.bytes * 4 >= stream->size.bytes * 3);
}

static void add_to_means(struct flow *flow, const struct message *message)
{
    double weight = flow->deliveries < SAMPLE ? 1 / (double)flow->deliveries : 1.0 / SAMPLE;
    double size = (double)(message->wire_size - message->ack_id.size);
    flow->mean_size += (size - flow->mean_size) * weight;
    flow->mean_charge += (message->charge - flow->mean_charge) * weight;
}

static void add_to_stream(struct flow *flow, const struct message *message)
{
    struct stream_window *stream = &flow->streams[message->stream];
    if (stream->state == STREAM_CLOSED) /* or the source has none */
        return;
    flow->deliveries = message->delivery;
    stream->held.messages++;
    stream->held.bytes += message->wire_size;
    stream->ack_id_bytes += message->ack_id.size;
    stream->last_delivery = flow->clock->now;
    if (stream->full_since == PH_NEVER && window_is_full(stream))
        stream->full_since = flow->clock->now;
    add_to_means(flow, message);
    if (flow->deliveries % SAMPLE == 1) /* rows are made before the next step */
        flow_reserve(flow);
}

static void remove_from_stream(struct flow *flow, const struct message *message)
{
    struct stream_window *stream = &flow->streams[message->stream];
    if (stream->state == STREAM_CLOSED || message->delivery <= stream->opened_after)
        return;
    stream->held.messages--;
    stream->held.bytes -= message->wire_size;
    stream->ack_id_bytes -= message->ack_id.size;
    if (!window_is_full(stream))
        stream->full_since = PH_NEVER;
}

static bool was_published_before(const struct flow *flow, const struct message *message, ph_ms time)
{
    return message->content.publish_time_ns / 1000000 < clock_wall_at(flow->clock, time);
}

/* A lower one may be chance. That is enough to end a wait for merging, but not to cut batches. */
static bool is_credible_cap(size_t messages)
{
    return messages >= LOWEST_CAP;
}

static void learn_from_delivery(struct flow *flow, const struct message *message)
{
    struct early_close *close = &flow->early_close;
    bool was_waiting = was_published_before(flow, message, close->at - USUAL_DELIVERY_TIME);
    close->effect = was_waiting ? CLOSE_RELEASED_MESSAGES : CLOSE_RELEASED_NOTHING;
    if (was_waiting && (is_credible_cap(close->held) || !is_credible_cap(flow->cap)))
        flow->cap = close->held;
}

void flow_add(struct flow *flow, const struct message *message)
{
    add_to_stream(flow, message);
    flow->last_delivery = flow->clock->now;
    if (flow->early_close.effect == CLOSE_WATCHED)
        learn_from_delivery(flow, message);
    if (++flow->held > 2 * flow->cap)
        flow->cap = 0;
}

void flow_remove(struct flow *flow, const struct message *message)
{
    remove_from_stream(flow, message);
    flow->held--;
    flow->last_removal = flow->clock->now;
}

size_t flow_messages_held(const struct flow *flow)
{
    return flow->held;
}

/* ---- Pausing and replacing ---- */

void flow_set_pulling(struct flow *flow, bool pulling)
{
    if (pulling != flow->is_pulling && flow->source->set_pulling)
        flow->source->set_pulling(flow->source->context, pulling);
    flow->is_pulling = pulling;
}

/* When its own messages will have kept it from delivering for too long. */
static ph_ms blocked_at(const struct stream_window *stream)
{
    if (stream->full_since != PH_NEVER)
        return stream->full_since + PATIENCE;
    return is_credible_cap(stream->held.messages) ? stream->last_delivery + SILENCE_AT_CAP
                                                  : PH_NEVER;
}

static ph_ms replacement_time(const struct flow *flow, const struct stream_window *stream,
                              size_t total_claim, struct demand demand)
{
    size_t claim = claim_of_stream(flow, stream);
    ph_window offer = window_on_offer(flow, total_claim - claim);
    if (offer.bytes > stream->size.bytes)
        return 0;
    if (!demand.has_idle_target) /* then nothing waits for the messages that it keeps out */
        return PH_NEVER;
    if (flow->crowded_at && claim)
        return flow->crowded_at;
    return blocked_at(stream);
}

ph_ms flow_step(struct flow *flow, struct demand demand)
{
    const ph_source_port *source = flow->source;
    ph_ms now = flow->clock->now;
    flow_reserve(flow);
    if (!flow->is_pulling)
        return PH_NEVER;
    if (!demand.conversion_needs_room && !flow->budget->starved)
        flow->crowded_at = 0;
    else if (!flow->crowded_at)
        flow->crowded_at = now + PATIENCE;

    /* All are chosen first, since reopening one can change the reserve. */
    bool is_due[MOST_STREAMS] = {0};
    ph_ms wake_at = PH_NEVER;
    size_t total_claim = claim_of_all(flow);
    for (unsigned i = 0; i < source->streams; i++) {
        struct stream_window *stream = &flow->streams[i];
        if (stream->state != STREAM_OPEN)
            continue;
        ph_ms time = PH_MAX(replacement_time(flow, stream, total_claim, demand),
                            stream->opened_at + PATIENCE);
        is_due[i] = time <= now;
        if (is_due[i])
            stream->state = STREAM_CLOSING;
        else
            wake_at = earlier(wake_at, time);
    }
    for (unsigned i = 0; i < source->streams; i++)
        if (is_due[i])
            source->reopen(source->context, i);
    return wake_at;
}

/* ---- Closing a batch early ---- */

void flow_share_add(const struct flow *flow, struct flow_share *share,
                    const struct message *message)
{
    share->streams |= UINT64_C(1) << message->stream;
    share->has_ordering_key |= message->content.ordering_key.size > 0;
    share->is_behind |=
        was_published_before(flow, message, message->received_at - LONGEST_DELIVERY_TIME);
}

void flow_share_join(struct flow_share *share, const struct flow_share *other)
{
    share->streams |= other->streams;
    share->has_ordering_key |= other->has_ordering_key;
    share->is_behind |= other->is_behind;
}

static bool is_at_cap(const struct flow *flow)
{
    return flow->cap && flow->held >= flow->cap - flow->cap / 10;
}

static bool is_ordered(const struct flow *flow, const struct flow_share *share)
{
    return flow->properties->ordered && share->has_ordering_key;
}

ph_ms flow_ordering_deadline(const struct flow *flow, const struct flow_share *share)
{
    return is_ordered(flow, share) ? share->since + LONGEST_ORDERED_WAIT : PH_NEVER;
}

static ph_ms deadline_by_windows(const struct flow *flow, const struct flow_share *share)
{
    ph_ms deadline = PH_NEVER;
    for (unsigned i = 0; i < flow->source->streams; i++) {
        const struct stream_window *stream = &flow->streams[i];
        if (window_is_full(stream) && (share->streams >> i & 1))
            deadline = earlier(deadline, stream->last_delivery + SILENCE_AT_FULL_WINDOW);
    }
    return deadline;
}

/* Looking for a cap is not worth cutting a batch short that is about to close anyway. */
static ph_ms deadline_by_cap(const struct flow *flow, const struct flow_share *share)
{
    if (is_credible_cap(flow->cap) && is_at_cap(flow))
        return flow->last_delivery + SILENCE_AT_KNOWN_CAP;
    ph_ms deadline = flow->last_delivery + SILENCE_AT_UNKNOWN_CAP;
    bool closes_soon = share->closes_at <= deadline + SILENCE_AT_UNKNOWN_CAP;
    return is_credible_cap(flow->held) && !closes_soon ? deadline : PH_NEVER;
}

/* On a quiet subscription each message is followed by silence, and must not make an INSERT. */
static ph_ms deadline_by_ordering(const struct flow *flow)
{
    ph_ms deadline = flow->last_delivery + SILENCE_IF_ORDERED;
    if (flow->early_close.effect == CLOSE_RELEASED_MESSAGES || flow->early_close.held == 0)
        return deadline;
    return PH_MAX(deadline, flow->early_close.at + LONGEST_ORDERED_WAIT);
}

ph_ms flow_silence_deadline(const struct flow *flow, const struct flow_share *share)
{
    if (flow->budget->starved)
        return flow->last_removal + TIME_TO_READ_ON;
    ph_ms deadline = earlier(deadline_by_windows(flow, share), deadline_by_cap(flow, share));
    return is_ordered(flow, share) ? earlier(deadline, deadline_by_ordering(flow)) : deadline;
}

/* Messages of many records fill batches under any cap, however low. */
ph_ms flow_pacing_deadline(const struct flow *flow, const struct flow_share *share)
{
    ph_ms deadline = flow_silence_deadline(flow, share);
    return share->is_behind ? earlier(deadline, flow->last_delivery + SILENCE_AT_FULL_WINDOW)
                            : deadline;
}

/* One key can fall behind while the others flow, so that there is never a silence. */
bool flow_is_held_up_by(const struct flow *flow, const struct flow_share *share)
{
    return share->is_behind && (is_ordered(flow, share) || is_at_cap(flow) ||
                                deadline_by_windows(flow, share) != PH_NEVER);
}

void flow_note_early_close(struct flow *flow)
{
    flow->early_close =
        (struct early_close){.effect = CLOSE_WATCHED, .at = flow->clock->now, .held = flow->held};
}

void flow_note_timed_close(struct flow *flow)
{
    if (is_credible_cap(flow->held) &&
        flow->clock->now - flow->last_delivery >= SILENCE_AT_FULL_WINDOW)
        flow_note_early_close(flow);
}
