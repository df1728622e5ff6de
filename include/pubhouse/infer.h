/* Proposes tables for a sample of messages. No I/O. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/records/reader.h"

typedef struct ph_changes ph_changes;

typedef struct {
    const ph_message *messages;
    size_t count;        /* if it is 0, the reader's schemaFile alone gives the tables */
    const size_t *lines; /* of each message in its file; NULL if they are not a file's lines */
    ph_reader *reader;
    /* Opens a message in the reader, with all the room and with its schema. That is done several
     * times for each. It may be NULL if the reader needs no schema from Pub/Sub. */
    bool (*open)(void *context, const ph_message *message, ph_error *error);
    void *context;
    const ph_changes *changes; /* or NULL */
} ph_infer_input;

/* If the input is Debezium's change events, this adds to `config` what makes rows of them, after
 * which they need a new reader. Otherwise, or if the settings' pointers rule that out, it returns
 * NULL. The result borrows from `config`. */
ph_changes *ph_changes_set_up(ph_config *config, const ph_infer_input *input);
void ph_changes_free(ph_changes *changes); /* takes NULL */

typedef enum {
    PH_INFERRED,
    PH_INFER_NO_RECORDS,   /* no table could take any, or their schema cannot be had */
    PH_INFER_BAD_SETTINGS, /* no table can satisfy them */
} ph_infer_result;

/* Adds a CREATE TABLE for each table that the settings name, with notes as SQL comments. Every
 * record converts for its table, but for those that a note counts. */
ph_infer_result ph_infer(const ph_config *config, const ph_infer_input *input, ph_buf *sql,
                         ph_error *error);
