/* Google Pub/Sub over gRPC: pulling, acknowledging, leasing, publishing and reading schemas.
 *
 * Callbacks come from the loop, never from within a call to this interface, and none comes after
 * its object is freed. A callback may call anything here but the functions that free. */
#pragma once

#include "pubhouse/pubsub/publisher.h"
#include "pubhouse/pubsub/schema_client.h"
#include "pubhouse/pubsub/service.h"
#include "pubhouse/pubsub/subscriber.h"
