/* Fetches the Avro or Protobuf schema revisions that messages name, and holds those messages
 * meanwhile. A revision that cannot be fetched is an outage for those that need it. One that
 * Pub/Sub does not find may be too new to be seen everywhere, so it is asked for again. */
#pragma once

#include "inflight/message.h"
#include "pubhouse/records/schema_store.h"

struct revisions;

/* `store` gets each revision. */
struct revisions *revisions_new(struct context *context, ph_schema_store *store);
void revisions_free(struct revisions *revisions);

/* Takes over a reference to the message. */
void revisions_await(struct revisions *revisions, struct message *message);
/* Moves the messages whose wait is over, with their references, to `ready`. */
ph_ms revisions_step(struct revisions *revisions, struct queue *ready);
/* Forgets which revisions are missing or unusable, and asks again for those that are waited for. */
void revisions_refresh(struct revisions *revisions);

bool revisions_are_awaited(const struct revisions *revisions);
/* Whether some message waits for one that Pub/Sub does not find. */
bool revisions_are_missing(const struct revisions *revisions);
/* Whether no message waits, except for a revision that Pub/Sub does not find. */
bool revisions_are_idle(const struct revisions *revisions);
void revisions_find_stall(const struct revisions *revisions, struct stall *stall);
