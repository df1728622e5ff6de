/* Reads a command's input as messages: one for each line that is not blank or, with --whole, one
 * for all of it.
 *
 *     if (cli_input_open(&input, call, &error)) {
 *         for (const ph_message *message; (message = cli_input_next(&input));)
 *             ...
 *         if (!cli_input_close(&input, &error))
 *             ...
 *     }
 */
#pragma once

#include "commands.h"
#include "pubhouse/records/message.h"

typedef struct {
    size_t line; /* of the last message, from 1 */

    const cli_call *call;
    int fd;
    ph_buf text;     /* from the start of a line */
    size_t start;    /* of the next line */
    size_t complete; /* the end of the last complete one */
    bool has_ended;
    ph_error error; /* empty unless reading has failed */
    ph_attribute *attributes;
    ph_message message;
} cli_input;

/* A failure is a misuse: the file cannot be read, or the settings need --whole. */
PH_MUST_CHECK bool cli_input_open(cli_input *input, const cli_call *call, ph_error *error);
/* The next message, with the attributes of --attribute. It is valid until the next call. NULL at
 * the end, or after a failure. */
const ph_message *cli_input_next(cli_input *input);
/* Whether cli_input_next() has to read, and so may have to wait. */
bool cli_input_must_read(const cli_input *input);
/* False if reading has failed. */
PH_MUST_CHECK bool cli_input_close(cli_input *input, ph_error *error);
