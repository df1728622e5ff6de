/* Fetches the Avro or Protobuf schema revisions that messages name, and holds those messages
 * meanwhile. A revision that cannot be fetched is an outage for its own messages only. One that
 * Pub/Sub does not find may be too new to be seen everywhere, so it is asked for again. */
#pragma once

#include "inflight/message.h"
#include "pubhouse/ports.h"
#include "pubhouse/records/decoder.h"
#include "queue.h"
#include "stall.h"

#define REVISIONS_PATIENCE (120 * PH_SECOND)

struct revision;

/* Set the members down to `random`. */
struct revisions {
    const struct clock *clock;
    ph_schema_port port;
    ph_decoder *decoder; /* which gets each revision */
    unsigned max_retries;
    ph_ms patience; /* how long a revision that is not found is asked for again */
    uint64_t *random;

    struct revision *wanted;
    size_t wanted_count;
    size_t missing_count;  /* of those, the ones that have not been found */
    struct queue overflow; /* messages whose revisions have no place among those yet */
};

void revisions_done(struct revisions *revisions);

/* Takes over a reference to the message. */
void revisions_await(struct revisions *revisions, struct message *message);
/* Moves the messages whose wait is over, with their references, to `ready`. */
ph_ms revisions_step(struct revisions *revisions, struct queue *ready);
/* Forgets which revisions are missing or unusable, and asks again for those that are waited for. */
void revisions_refresh(struct revisions *revisions);

/* Whether no message waits, except for a revision that Pub/Sub does not find. */
bool revisions_are_idle(const struct revisions *revisions);
void revisions_find_stall(const struct revisions *revisions, struct stall *stall);
