/* Copies of a few messages, up to a number and a size. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/service/input.h"

#define PH_DEFAULT_SAMPLE_COUNT 1000

/* All zero is an empty one that takes nothing. */
typedef struct {
    size_t wanted;
    size_t max_size;

    ph_message *messages; /* owned, with all that they point to */
    size_t count;
    size_t size; /* of the copies, in bytes */

    /* If they are from a file: */
    size_t *lines;      /* of each message */
    size_t unread_line; /* the first that there was no room for; else 0 */
} ph_sample;

void ph_sample_init(ph_sample *sample, size_t wanted, const ph_config *config);
void ph_sample_done(ph_sample *sample);
bool ph_sample_is_full(const ph_sample *sample);

void ph_sample_add(ph_sample *sample, const ph_message *message);
/* Adds the messages that `input` has read. Returns whether it would take more. */
bool ph_sample_add_input(ph_sample *sample, ph_input *input);
