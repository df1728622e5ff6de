/* The publisher of dead letters. */
#pragma once

#include "pubhouse/ports.h"
#include "pubhouse/pubsub/service.h"

typedef struct ph_publisher ph_publisher;

ph_publisher *ph_publisher_new(ph_pubsub *pubsub);
void ph_publisher_free(ph_publisher *publisher);
/* Checks that the dead-letter topic exists, as far as the publisher role can tell. If not,
 * the outcome is PH_TRY_LATER, with the cause and the setting to look at. */
void ph_publisher_check(ph_publisher *publisher, ph_outcome_fn *done, void *context);
/* Its `publish` copies the dead letters, and several may be under way. PH_ROWS_REJECTED: the topic
 * will never take these together, since they are invalid, too large, or more than 1,000. */
ph_topic_port ph_publisher_port(ph_publisher *publisher);
