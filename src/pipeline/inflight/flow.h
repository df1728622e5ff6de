/* The source's flow control, as far as it can be seen from here.
 *
 * A message that the service has sent cannot be leased until it is read. So part of the budget is
 * reserved for those in transit, and a stream is opened with a window whose reserve fits. The
 * service counts a message against its stream for as long as that stream lives, so a stream is
 * replaced when messages that have to wait fill its window, or when that window no longer suits
 * the room. Nothing else sets the budget's `reserved`.
 *
 * The service stops delivering while too much is unacknowledged. A batch that then waited for more
 * rows would wait for its own acks, so it has to close early. This tells when. */
#pragma once

#include "message.h"

struct flow;

/* It borrows both. */
struct flow *flow_new(const struct context *context, const ph_properties *properties);
void flow_free(struct flow *flow);

/* These follow the in-flight table. */
void flow_add(struct flow *flow, const struct message *message);
void flow_remove(struct flow *flow, const struct message *message);
size_t flow_messages_held(const struct flow *flow);

/* ---- Streams ---- */

/* What the rest of the pipeline could do with more room or more messages. */
struct demand {
    bool conversion_needs_room;
    bool has_idle_target;
};

/* Returns the stream's window, or zero if there is too little room to open it. */
ph_window flow_open_stream(struct flow *flow, unsigned stream, size_t buffer_room);
void flow_close_stream(struct flow *flow, unsigned stream);
/* The most that all streams together can get. */
ph_window flow_total_window(const struct flow *flow);
/* Brings the budget's reserve up to date. */
void flow_reserve(struct flow *flow);
void flow_set_pulling(struct flow *flow, bool pulling);
/* Replaces the streams that are due. */
ph_ms flow_step(struct flow *flow, struct demand demand);

/* ---- Closing a batch early ---- */

/* Rows that are not yet on their way: which messages they are of, and their times. */
struct flow_share {
    uint64_t streams; /* a bit for each that has delivered one */
    bool has_ordering_key;
    bool is_behind; /* one had been waiting at the service */
    ph_ms since;
    ph_ms closes_at; /* unless it closes early */
};

void flow_share_add(const struct flow *flow, struct flow_share *share,
                    const struct message *message);
/* Adds the messages of `other`, and keeps its own times. */
void flow_share_join(struct flow_share *share, const struct flow_share *other);

/* When a batch has to close even if others are being stored: one key can wait while others flow. */
ph_ms flow_ordering_deadline(const struct flow *flow, const struct flow_share *share);
/* When it has to close if nothing else will be acknowledged, and nothing is delivered till then. */
ph_ms flow_silence_deadline(const struct flow *flow, const struct flow_share *share);
/* The same for full batches that wait for others. */
ph_ms flow_pacing_deadline(const struct flow *flow, const struct flow_share *share);
/* A batch has closed at any of these deadlines. Each is a guess, which the next delivery tests. */
void flow_note_early_close(struct flow *flow);
/* A batch has closed at its time, which can show a cap just as well. */
void flow_note_timed_close(struct flow *flow);

/* Whether messages are known to wait for the acks of these. There is then nothing to test. */
bool flow_is_held_up_by(const struct flow *flow, const struct flow_share *share);
