/* The part of `check` that asks Pub/Sub for the schema of the subscription's topic. */
#pragma once

#include "pubhouse/pubsub.h"
#include "session.h"

/* Compares the topic's schema with the settings. If that schema is what messages will be read by,
 * and can be had, it is put in `*schema` for the caller to free. */
PH_MUST_CHECK bool check_topic_schema(cli_session *session, ph_pubsub *pubsub,
                                      ph_message_schema **schema);
