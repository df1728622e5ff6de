/* The messages that tables are proposed for. */
#pragma once

#include "pubhouse/records/reader.h"

typedef struct {
    const ph_message *messages;
    size_t count;        /* if it is 0, the reader's schemaFile alone gives the tables */
    const size_t *lines; /* of each message in its file; NULL if they are not a file's lines */
    ph_reader *reader;
    /* Opens a message in the reader, with all the room and with its schema. That is done several
     * times for each. It may be NULL if the reader needs no schema from Pub/Sub. */
    bool (*open)(void *context, const ph_message *message, ph_error *error);
    void *context;
} ph_infer_input;
