/* A file as messages: one for each line that is not blank, one for each block of an Avro container,
 * or one for all of it. Unless it is read whole, it may be compressed, and of any size.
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
    const char *path; /* NULL or "-" for the standard input */
    bool is_whole;    /* it is one message */
    const ph_payload_settings *payload;
    const ph_pairs *attributes; /* of every message */
    size_t budget;              /* maxBufferedBytes */
    /* What the messages are for. */
    enum {
        PH_INPUT_TO_TRY,  /* they have no id, so what Pub/Sub would fill stays empty */
        PH_INPUT_TO_SHOW, /* each has the id 0 and the present time */
        /* Each has an id that stands for it and all before it, and the file's time. One that is too
         * large ends the input. For the other uses it is cut to a size that is still too large.
         * The checksums of a compressed file are verified before it gives any. */
        PH_INPUT_TO_STORE,
    } use;
    bool reads_ahead; /* a read takes up to 16 MiB, and waits up to a second for them */
} ph_input_settings;

/* A compressed file has lines or blocks that are not compressed themselves. So unless it
 * `is_whole`, this changes a codec that `config` names to auto. */
ph_input_settings ph_input_settings_of(ph_config *config, const char *path, bool is_whole,
                                       const ph_pairs *attributes);

typedef struct ph_input ph_input;

/* A failure is a misuse: the file cannot be read, or the settings need it to be read whole. */
ph_input *ph_input_new(const ph_input_settings *settings, ph_error *error);
/* Whether that would succeed. It leaves a FIFO alone. */
PH_MUST_CHECK bool ph_input_check(const ph_input_settings *settings, ph_error *error);
void ph_input_free(ph_input *input);

typedef enum {
    PH_INPUT_GOES_ON,
    PH_INPUT_ENDED,
    PH_INPUT_FAILED, /* fills `error` with the place; all messages before that have been given */
} ph_input_state;

/* Reads once, when all messages have been taken. Nothing else waits for a pipe that is empty. */
PH_MUST_CHECK ph_input_state ph_input_read(ph_input *input, ph_error *error);
/* The descriptor that the next read would wait for, or -1. */
int ph_input_awaits(const ph_input *input);
/* Goes back to the first message of the latest read. */
void ph_input_rewind(ph_input *input);
/* The next message of what has been read, or NULL. It is valid until the next call of either. */
const ph_message *ph_input_next(ph_input *input);

/* Where the last message is: "line" or "block", and its number, from 1. */
const char *ph_input_unit(const ph_input_settings *settings);
size_t ph_input_line(const ph_input *input);
uint64_t ph_input_offset(const ph_input *input); /* how far the file has been read */
size_t ph_input_memory(const ph_input *input);

/* It waits to see, and reads nothing. */
bool ph_stdin_is_empty(void);
