/* A table is unfit if the server would confirm an INSERT into it, and yet lose rows or values. That
 * ends start-up, and is an outage while running. */
#pragma once

#include "finding.h"

/* Reports each cause as an error. */
void review_fitness(review *r);
/* The first cause, with its fix. Empty if there is none. */
ph_error why_unfit(const ph_table *table);
/* A table that is missing is unfit too, until it has been described again. Rows that reached its
 * successor before that would be taken for rows that the old one has lost, and be sent twice. */
void note_if_missing(ph_table *table, const ph_outcome *outcome);
