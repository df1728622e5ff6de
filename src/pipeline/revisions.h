/* Fetches the Avro or Protobuf schema revisions that messages name, and holds those messages
 * meanwhile. A revision that cannot be fetched is an outage for its own messages only. */
#pragma once

#include "inflight/message.h"
#include "pubhouse/payload.h"
#include "pubhouse/ports.h"
#include "queue.h"
#include "stall.h"

struct revision;

/* Set all members but the last. */
struct revisions {
    const struct clock *clock;
    ph_schema_port port;
    ph_decoder *decoder; /* which gets each revision */
    unsigned max_retries;
    uint64_t *random;
    struct revision *wanted;
};

void revisions_done(struct revisions *revisions);

/* Takes over a reference to the message. */
void revisions_await(struct revisions *revisions, struct message *message);
/* Moves the messages whose revision has come, with their references, to `ready`. */
ph_ms revisions_step(struct revisions *revisions, struct queue *ready);
void revisions_find_stall(const struct revisions *revisions, struct stall *stall);
