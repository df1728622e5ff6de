#include "windows.h"

/* How long a window may be unsuitable. Under a backlog, acks usually end that sooner. */
#define PATIENCE PH_SECOND
/* Longer than it takes an open batch to find out that it is what the service waits for. */
#define SILENCE_AT_CAP (5 * PH_SECOND)

/* The most that is in transit on a stream that is not being read: two responses. */
#define MESSAGES_IN_TRANSIT 2000.0
#define BYTES_IN_TRANSIT 20e6

enum {
    SAMPLE = 64,        /* messages, over which the means are taken */
    SMALLEST_PART = 64, /* of the largest window, that a stream is opened with */
};

/* ---- The reserve ---- */

/* What the messages in transit can take of the budget, with this much of a window left. The last
 * message may go beyond the window. */
static size_t claim_of(const struct windows *windows, ph_window left)
{
    if (!windows->deliveries || !left.bytes)
        return 0;
    double by_bytes = PH_MIN((double)left.bytes, BYTES_IN_TRANSIT) / windows->mean_size + 1;
    double by_count = PH_MIN((double)left.messages, MESSAGES_IN_TRANSIT);
    return (size_t)(PH_MIN(by_bytes, by_count) * windows->mean_charge);
}

static size_t claim_of_stream(const struct windows *windows, const struct stream_window *stream)
{
    ph_window size = stream->size;
    size_t bytes = stream->held.bytes - stream->ack_id_bytes;
    return claim_of(windows,
                    (ph_window){size.messages - PH_MIN(stream->held.messages, size.messages),
                                size.bytes - PH_MIN(bytes, size.bytes)});
}

static size_t claim_of_all(const struct windows *windows)
{
    size_t claim = 0;
    for (unsigned i = 0; i < windows->count; i++)
        claim += claim_of_stream(windows, &windows->streams[i]);
    return claim;
}

/* Of so much room. The rest lets the work go on. */
static size_t most_reserved(size_t room)
{
    return room / 4 * 3;
}

void windows_reserve(struct windows *windows)
{
    ph_budget *budget = windows->budget;
    budget->reserved = PH_MIN(claim_of_all(windows), most_reserved(budget->limit));
}

/* ---- Opening and closing ---- */

static ph_window part_of_largest(const struct windows *windows, size_t part)
{
    return (ph_window){PH_MAX(windows->largest.messages / part, 1), windows->largest.bytes / part};
}

/* The largest window that fits beside the `others`' claim; zero if none does. */
static ph_window window_on_offer(const struct windows *windows, size_t others)
{
    const ph_budget *budget = windows->budget;
    size_t room = budget->limit - PH_MIN(budget->used + windows->buffer_room, budget->limit);
    for (size_t part = 1; part <= SMALLEST_PART; part *= 2) {
        ph_window window = part_of_largest(windows, part);
        if (others + claim_of(windows, window) <= most_reserved(room))
            return window;
    }
    return (ph_window){0};
}

static bool are_all_closed(const struct windows *windows)
{
    for (unsigned i = 0; i < windows->count; i++)
        if (windows->streams[i].state != STREAM_CLOSED)
            return false;
    return true;
}

ph_window windows_open(struct windows *windows, unsigned stream, size_t buffer_room)
{
    windows->buffer_room = buffer_room;
    ph_window size = window_on_offer(windows, claim_of_all(windows));
    if (!size.bytes && are_all_closed(windows)) /* the next messages may be smaller */
        size = part_of_largest(windows, SMALLEST_PART);
    if (!size.bytes)
        return size;
    windows->streams[stream] = (struct stream_window){
        .state = STREAM_OPEN,
        .size = size,
        .opened_after = windows->deliveries,
        .opened_at = windows->clock->now,
        .full_since = PH_NEVER,
    };
    windows_reserve(windows);
    return size;
}

void windows_close(struct windows *windows, unsigned stream)
{
    windows->streams[stream] = (struct stream_window){0};
    windows_reserve(windows);
}

/* ---- Messages ---- */

bool window_is_full(const struct stream_window *stream)
{
    return stream->state != STREAM_CLOSED &&
           (stream->held.messages * 4 >= stream->size.messages * 3 ||
            stream->held.bytes * 4 >= stream->size.bytes * 3);
}

static void add_to_means(struct windows *windows, const struct message *message)
{
    double weight = windows->deliveries < SAMPLE ? 1 / (double)windows->deliveries : 1.0 / SAMPLE;
    double size = (double)(message->wire_size - message->ack_id.size);
    windows->mean_size += (size - windows->mean_size) * weight;
    windows->mean_charge += (message->charge - windows->mean_charge) * weight;
}

void windows_add(struct windows *windows, const struct message *message)
{
    struct stream_window *stream = &windows->streams[message->stream];
    if (stream->state == STREAM_CLOSED) /* a replay has no streams */
        return;
    windows->deliveries = message->delivery;
    stream->held.messages++;
    stream->held.bytes += message->wire_size;
    stream->ack_id_bytes += message->ack_id.size;
    stream->last_delivery = windows->clock->now;
    if (stream->full_since == PH_NEVER && window_is_full(stream))
        stream->full_since = windows->clock->now;
    add_to_means(windows, message);
    if (windows->deliveries % SAMPLE == 1) /* rows are made before the next step */
        windows_reserve(windows);
}

void windows_remove(struct windows *windows, const struct message *message)
{
    struct stream_window *stream = &windows->streams[message->stream];
    if (stream->state == STREAM_CLOSED || message->delivery <= stream->opened_after)
        return;
    stream->held.messages--;
    stream->held.bytes -= message->wire_size;
    stream->ack_id_bytes -= message->ack_id.size;
    if (!window_is_full(stream))
        stream->full_since = PH_NEVER;
}

/* ---- Replacing ---- */

/* When its own messages will have kept it from delivering for too long. */
static ph_ms blocked_at(const struct stream_window *stream)
{
    if (stream->full_since != PH_NEVER)
        return stream->full_since + PATIENCE;
    return stream->held.messages >= LOWEST_CAP ? stream->last_delivery + SILENCE_AT_CAP : PH_NEVER;
}

static ph_ms replacement_time(const struct windows *windows, const struct stream_window *stream,
                              size_t total_claim, struct demand demand)
{
    size_t claim = claim_of_stream(windows, stream);
    ph_window offer = window_on_offer(windows, total_claim - claim);
    if (offer.bytes > stream->size.bytes)
        return 0;
    if (!demand.has_idle_target) /* then nothing waits for the messages that it keeps out */
        return PH_NEVER;
    if (windows->crowded_at && claim)
        return windows->crowded_at;
    return blocked_at(stream);
}

ph_ms windows_step(struct windows *windows, struct demand demand, uint64_t *replace)
{
    ph_ms now = windows->clock->now;
    if (!demand.conversion_needs_room && !windows->budget->starved)
        windows->crowded_at = 0;
    else if (!windows->crowded_at)
        windows->crowded_at = now + PATIENCE;

    ph_ms wake_at = PH_NEVER;
    size_t total_claim = claim_of_all(windows);
    for (unsigned i = 0; i < windows->count; i++) {
        struct stream_window *stream = &windows->streams[i];
        if (stream->state != STREAM_OPEN)
            continue;
        ph_ms time = PH_MAX(replacement_time(windows, stream, total_claim, demand),
                            stream->opened_at + PATIENCE);
        if (time > now) {
            wake_at = earlier(wake_at, time);
            continue;
        }
        stream->state = STREAM_CLOSING;
        *replace |= UINT64_C(1) << i;
    }
    return wake_at;
}
