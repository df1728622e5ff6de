/* A Pub/Sub message, as every part sees it. All of it is borrowed. */
#pragma once

#include "pubhouse/base.h"

typedef struct {
    ph_str name;
    ph_str value;
} ph_attribute;

typedef struct {
    ph_str data;
    ph_str id;
    ph_str ordering_key;
    const ph_attribute *attributes;
    size_t attribute_count;
    int64_t publish_time_ns; /* since 1970 */
} ph_message;

/* One handing-out of a message. The same message can come again under another `ack_id`. */
typedef struct {
    ph_message message;
    ph_str ack_id;
    unsigned stream;
} ph_delivery;

/* How much the service lets one stream have unacknowledged before it stops sending. */
typedef struct {
    size_t messages;
    size_t bytes;
} ph_window;

/* A message on its way to the dead-letter topic. */
typedef struct {
    const ph_message *message;
    const char *reason;
    ph_ms failed_at;     /* since 1970 */
    const char *summary; /* the reason without what varies between messages */
} ph_dead_letter;
