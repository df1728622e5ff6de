/* The numbers of the fields in use, from google/pubsub/v1/pubsub.proto and schema.proto. */
#pragma once

enum {
    REQUEST_RESOURCE = 1, /* every request starts with its subscription or topic */

    PULL_ACK_DEADLINE = 5,
    PULL_CLIENT_ID = 6,
    PULL_MAX_MESSAGES = 7,
    PULL_MAX_BYTES = 8,
    PULL_PROTOCOL_VERSION = 10,

    PULLED_MESSAGE = 1,
    PULLED_PROPERTIES = 4,

    PROPERTIES_EXACTLY_ONCE = 1,
    PROPERTIES_ORDERED = 2,

    RECEIVED_ACK_ID = 1,
    RECEIVED_MESSAGE = 2,

    MESSAGE_DATA = 1,
    MESSAGE_ATTRIBUTE = 2,
    MESSAGE_ID = 3,
    MESSAGE_PUBLISH_TIME = 4,
    MESSAGE_ORDERING_KEY = 5,

    TIMESTAMP_SECONDS = 1,
    TIMESTAMP_NANOS = 2,

    ACKNOWLEDGE_ID = 2,

    MODIFY_SECONDS = 3,
    MODIFY_ID = 4,

    PUBLISH_MESSAGE = 2,

    SUBSCRIPTION_PUSH = 4,
    SUBSCRIPTION_ORDERED = 10,
    SUBSCRIPTION_DETACHED = 15,
    SUBSCRIPTION_EXACTLY_ONCE = 16,
    SUBSCRIPTION_BIGQUERY = 18,
    SUBSCRIPTION_CLOUD_STORAGE = 22,
    SUBSCRIPTION_BIGTABLE = 27,

    DESTINATION_NAME = 1, /* a push endpoint, a table or a bucket */
};
