/* Which of several servers the client's tables use.
 *
 * Every reply is heard. When one shows that the server in use is in trouble, the others are
 * inspected, and the tables move to the first that is better off and leads to the same data. Their
 * requests fail as ever, and it is the retries that reach the new server. */
#pragma once

#include "pubhouse/ports/finding.h"
#include "table.h"

struct failover;

/* `tables` is the head of the client's list. Sends nothing. */
struct failover *failover_new(ph_loop *loop, struct server_set *set, ph_table *const *tables);
void failover_free(struct failover *self); /* takes NULL */

/* See their counterparts in client.h. */
bool failover_has_chosen(const struct failover *self);
void failover_choose(struct failover *self, const ph_server_needs *needs, ph_outcome_fn *done,
                     void *context);
void failover_cancel_choice(struct failover *self);
void failover_find_elsewhere(struct failover *self, ph_table *table, ph_outcome_fn *done,
                             void *context);
bool failover_admit(struct failover *self, ph_table *table, ph_error *error);
void failover_dismiss(struct failover *self, const ph_table *table); /* admitted or not */
void failover_review(const struct failover *self, ph_reporter reporter);
uint64_t failover_move_count(const struct failover *self);
