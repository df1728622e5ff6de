/* A pass through one message: it reads each record, converts it, and adds the row to its target. A
 * record that fails is noted in its message. A later pass, as after an ALTER, takes just those
 * records that need it.
 *
 * It pauses when there is no room, and after a slice of time, so that a huge message does not hold
 * up leases and probes. */
#pragma once

#include "pubhouse/records/reader.h"
#include "room.h"
#include "targets.h"

struct pass;

struct pass *pass_new(struct context *context, struct inflight *inflight, struct targets *targets,
                      ph_reader *reader, struct workspace *space);
void pass_free(struct pass *pass);

/* Gives it a new slice of time. */
void pass_begin_slice(struct pass *pass);
/* The message that is open, or NULL. */
struct message *pass_message(const struct pass *pass);

enum pass_result {
    PASS_MOVED_ON,
    PASS_NEEDS_TIME,
    PASS_NEEDS_ROOM,
    PASS_NEEDS_REVISION, /* of the message's schema; only from pass_begin() */
};

/* If it moves on, it takes over a reference to the message, which is then open or done with. */
enum pass_result pass_begin(struct pass *pass, struct message *message);
/* Goes on with the open message, up to its end. */
enum pass_result pass_continue(struct pass *pass);
/* Ends it here. The records that it has not come to are left for another pass. */
void pass_break_off(struct pass *pass);
