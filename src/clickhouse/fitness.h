/* A table is unfit if the server would confirm an INSERT into it, and yet lose rows or values. That
 * ends start-up, and is an outage while running. */
#pragma once

#include "finding.h"

/* Reports each cause as an error. */
void review_fitness(review *r);
/* The first cause, with its fix. Empty if there is none. */
ph_error why_unfit(const ph_table *table);
