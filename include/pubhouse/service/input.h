/* A file as messages: one for each line that is not blank, or one for all of it.
 *
 *     do {
 *         state = ph_input_read(input, &error);
 *         ...ph_input_next(input), until it is NULL
 *     } while (state == PH_INPUT_GOES_ON);
 */
#pragma once

#include "pubhouse/config.h"

/* All of it is borrowed. */
typedef struct {
    const char *path; /* NULL for the standard input */
    bool is_whole;    /* it is one message */
    const ph_payload_settings *payload;
    const ph_pairs *attributes; /* of every message */
    /* They get an id and a time. Without, a dry run leaves `_raw_message` and the like empty. */
    bool has_ids;
    bool reads_ahead; /* a read takes up to 16 MiB, and waits up to a second for them */
} ph_input_settings;

typedef struct ph_input ph_input;

/* A failure is a misuse: the file cannot be read, or the settings need it to be read whole. */
ph_input *ph_input_new(const ph_input_settings *settings, ph_error *error);
void ph_input_free(ph_input *input);
/* What all of its messages share: everything but their data. */
const ph_message *ph_input_metadata(const ph_input *input);

typedef enum {
    PH_INPUT_GOES_ON,
    PH_INPUT_ENDED,
    PH_INPUT_FAILED, /* fills `error`, and gives no more messages */
} ph_input_state;

/* Reads once, when all messages have been taken. Nothing else waits for a pipe that is empty. */
PH_MUST_CHECK ph_input_state ph_input_read(ph_input *input, ph_error *error);
/* Goes back to the first message of the latest read. */
void ph_input_rewind(ph_input *input);
/* The next message of what has been read, or NULL. It is valid until the next call of either. */
const ph_message *ph_input_next(ph_input *input);
size_t ph_input_line(const ph_input *input); /* of the last message, from 1 */
