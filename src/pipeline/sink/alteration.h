/* Adds the columns that a table's rows lack.
 *
 * Such a row is batched as any other, so all the records of a batch choose the types and share one
 * ALTER. But it is never written. Its batch waits here until the schema has changed, and is then
 * converted again, by whatever columns the table has got, from this instance or another. */
#pragma once

#include "destination.h"

struct alteration;

/* It borrows `destination`. */
struct alteration *alteration_new(const struct destination *destination);
void alteration_free(struct alteration *self); /* takes NULL */

/* Takes the answer, if one has come. Returns when to call it again. */
ph_ms alteration_step(struct alteration *self);

/* For a batch that has waited since that time. Each try needs a fresh reading of the schema and its
 * views, which this asks for. */
bool alteration_is_due(struct alteration *self, ph_ms since);
/* False if there is nothing to add. Converting the rows again then shows why. */
bool alteration_send(struct alteration *self);
bool alteration_is_running(const struct alteration *self);

/* For whoever waits for it: it is a stall if more than maxRetries have failed. */
void alteration_find_stall(const struct alteration *self, struct stall *stall);
