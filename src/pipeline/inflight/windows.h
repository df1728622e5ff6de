/* The streams' flow-control windows, and the room that is kept for what they may still bring.
 *
 * A message that the service has sent cannot be leased until it is read. So part of the budget is
 * reserved for those in transit, and a stream is opened with a window whose reserve fits. The
 * service counts a message against its stream for as long as that stream lives, so a stream is
 * replaced when messages that have to wait fill its window, or when that window no longer suits
 * the room. */
#pragma once

#include "message.h"
#include "pipeline/clock.h"

enum {
    MOST_STREAMS = 64,
    /* The service may stop sending below the window, but not below this many messages, which is
     * the limit that Google's clients ask for by default. */
    LOWEST_CAP = 1000,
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

/* Set the first four members, and leave the rest zero. */
struct windows {
    const struct clock *clock;
    ph_budget *budget;
    ph_window largest; /* of each stream */
    unsigned count;

    struct stream_window streams[MOST_STREAMS];
    uint64_t deliveries;
    double mean_size, mean_charge; /* of the latest messages: to a window, and to the budget */
    size_t buffer_room;            /* what the subscriber keeps free for its own buffers */
    ph_ms crowded_at;              /* when a lack of room will have lasted too long; else 0 */
};

/* What the rest of the pipeline could do with more room or more messages. */
struct demand {
    bool conversion_needs_room;
    bool has_idle_target;
};

/* Returns the stream's window, or zero if there is too little room to open it. */
ph_window windows_open(struct windows *windows, unsigned stream, size_t buffer_room);
void windows_close(struct windows *windows, unsigned stream);

void windows_add(struct windows *windows, const struct message *message);
void windows_remove(struct windows *windows, const struct message *message);
/* What the service counts can only be estimated, so three quarters pass for full. */
bool window_is_full(const struct stream_window *stream);

/* Brings the budget's reserve up to date. */
void windows_reserve(struct windows *windows);
/* Sets a bit in `*replace` for each stream that is to be replaced now. */
ph_ms windows_step(struct windows *windows, struct demand demand, uint64_t *replace);
