#include "flow.h"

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

static void learn_from_delivery(struct flow *flow, const struct message *message)
{
    struct early_close *close = &flow->early_close;
    ph_ms published = message->content.publish_time_ns / 1000000;
    bool was_waiting = published < clock_wall_at(flow->clock, close->at) - USUAL_DELIVERY_TIME;
    close->effect = was_waiting ? CLOSE_RELEASED_MESSAGES : CLOSE_RELEASED_NOTHING;
    if (was_waiting && close->held >= LOWEST_CAP)
        flow->cap = close->held;
}

void flow_add(struct flow *flow, const struct message *message)
{
    windows_add(&flow->windows, message);
    flow->last_delivery = flow->clock->now;
    if (flow->early_close.effect == CLOSE_WATCHED)
        learn_from_delivery(flow, message);
    if (++flow->held > 2 * flow->cap)
        flow->cap = 0;
}

void flow_remove(struct flow *flow, const struct message *message)
{
    windows_remove(&flow->windows, message);
    flow->held--;
    flow->last_removal = flow->clock->now;
}

static bool is_ordered(const struct flow *flow, const struct flow_share *share)
{
    return flow->properties.ordered && share->has_ordering_key;
}

ph_ms flow_ordering_deadline(const struct flow *flow, const struct flow_share *share)
{
    return is_ordered(flow, share) ? share->since + LONGEST_ORDERED_WAIT : PH_NEVER;
}

static ph_ms deadline_by_windows(const struct flow *flow, const struct flow_share *share)
{
    ph_ms deadline = PH_NEVER;
    for (unsigned i = 0; i < flow->windows.count; i++) {
        const struct stream_window *stream = &flow->windows.streams[i];
        if (window_is_full(stream) && (share->streams >> i & 1))
            deadline = earlier(deadline, stream->last_delivery + SILENCE_AT_FULL_WINDOW);
    }
    return deadline;
}

/* Looking for a cap is not worth cutting a batch short that is about to close anyway. */
static ph_ms deadline_by_cap(const struct flow *flow, const struct flow_share *share)
{
    if (flow->cap && flow->held >= flow->cap - flow->cap / 10)
        return flow->last_delivery + SILENCE_AT_KNOWN_CAP;
    ph_ms deadline = flow->last_delivery + SILENCE_AT_UNKNOWN_CAP;
    bool closes_soon = share->closes_at <= deadline + SILENCE_AT_UNKNOWN_CAP;
    return flow->held >= LOWEST_CAP && !closes_soon ? deadline : PH_NEVER;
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

void flow_note_early_close(struct flow *flow)
{
    flow->early_close = (struct early_close){CLOSE_WATCHED, flow->clock->now, flow->held};
}

void flow_note_timed_close(struct flow *flow)
{
    if (flow->held >= LOWEST_CAP &&
        flow->clock->now - flow->last_delivery >= SILENCE_AT_FULL_WINDOW)
        flow_note_early_close(flow);
}
