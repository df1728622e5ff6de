/* The columns that are filled by their name alone, and not from a field of the record. */
#pragma once

#include "pubhouse/base.h"

#define PH_MESSAGE_ID_COLUMN "_message_id"
#define PH_PUBLISH_TIME_COLUMN "_publish_time"
#define PH_ORDERING_KEY_COLUMN "_ordering_key"
#define PH_ATTRIBUTES_COLUMN "_attributes"
#define PH_RAW_MESSAGE_COLUMN "_raw_message"
#define PH_RECORD_INDEX_COLUMN "_record_index"

typedef enum {
    PH_METADATA_MESSAGE_ID,
    PH_METADATA_PUBLISH_TIME,
    PH_METADATA_ORDERING_KEY,
    PH_METADATA_ATTRIBUTES,
    PH_METADATA_RAW_MESSAGE,
    PH_METADATA_RECORD_INDEX, /* only where messages are split; else an ordinary column */
    PH_METADATA_COUNT,
} ph_metadata;

typedef struct {
    const char *name;
    const char *phrase; /* what fills it: "the message id" */
    ph_metadata kind;
    bool is_of_message; /* Pub/Sub gives it, so it is the same for all of a message's records */
} ph_metadata_column;

extern const ph_metadata_column ph_metadata_columns[PH_METADATA_COUNT];

/* NULL for any other name. */
const ph_metadata_column *ph_metadata_column_named(const char *name);
