/* The subscriber: pulling, acknowledging and leasing. */
#pragma once

#include "pubhouse/ports.h"
#include "pubhouse/pubsub/events.h"
#include "pubhouse/pubsub/service.h"

typedef struct ph_subscriber ph_subscriber;

/* Starts pulling. The subscriber charges its receive buffers and unsent requests to `budget`. It
 * delivers only what there is room for, and keeps `budget->starved` true while it holds back.
 *
 * A stream that is held back for a quarter of the ack deadline is replaced, and what it was sent is
 * read into `budget->reserved`. What could not be read in half of the deadline is never delivered,
 * since the service may have given it out again. */
ph_subscriber *ph_subscriber_new(ph_pubsub *pubsub, ph_budget *budget,
                                 const ph_subscriber_events *events);
void ph_subscriber_free(ph_subscriber *subscriber);

/* `ack` copies the id. It is sent within the turn or soon after, and retried until the service has
 * accepted or refused it. On an ordered subscription, the acks of a key take effect in the order of
 * the calls. The refusal of a superseded id is not logged.
 *
 * `reopen` replaces one stream, which gives it an empty flow-control window. `lease` and
 * `set_pulling` are the two functions below. */
ph_source_port ph_subscriber_source(ph_subscriber *subscriber);

/* Makes the leases end `seconds` from when the service gets the request; 0 nacks the messages.
 * Copies the ids. Transient failures are retried for a third of ackDeadlineSeconds. A call waits
 * for the earlier ones that have other `seconds`. `done` may be NULL; it is called in the order of
 * the calls. As a rule only an exactly-once subscription refuses a stale id. */
void ph_subscriber_lease(ph_subscriber *subscriber, const ph_str *ack_ids, size_t count,
                         unsigned seconds, ph_leased_fn *done, void *context);
/* Off: the streams are closed, so that the service hands out nothing that would wait unleased.
 * What is under way is still delivered, for half a second at most. On: they are opened again. */
void ph_subscriber_set_pulling(ph_subscriber *subscriber, bool pulling);

/* The budget may have room again. Cheap. */
void ph_subscriber_room_made(ph_subscriber *subscriber);
/* No stream is open, and no ack or lease request is unsent or unanswered. */
bool ph_subscriber_is_idle(const ph_subscriber *subscriber);
/* Why pulling or acknowledging has been failing for more than a moment; NULL if it has not. */
const char *ph_subscriber_stall(const ph_subscriber *subscriber);
