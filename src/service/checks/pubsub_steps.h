/* The steps that are about Pub/Sub. Each list ends with a step that is all zero. */
#pragma once

#include "step.h"

/* Opens the client, with the streams that the settings ask for. */
extern const struct step steps_to_open_pubsub[];
extern const struct step steps_to_try_topic[];
extern const struct step steps_to_show_topic[];
extern const struct step steps_to_try_subscription[];
extern const struct step steps_to_compare_topic_schema[];

void pubsub_requests_done(struct pubsub_requests *requests);
