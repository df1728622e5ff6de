/* Copies of a few messages, up to a number and a size, from a file or from the subscription. */
#pragma once

#include "pubhouse/service/clients.h"
#include "pubhouse/service/input.h"
#include "pubhouse/service/task.h"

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

bool ph_sample_names_schemas(const ph_sample *sample); /* in each of its messages */

/* Reads until it is full or the input ends. That blocks on a pipe that is empty. */
PH_MUST_CHECK bool ph_sample_read(ph_sample *sample, ph_input *input, ph_error *error);

/* ---- From the subscription ---- */

/* What to tell someone whose sample is empty. */
#define PH_EMPTY_SAMPLE_HINT                                                                       \
    "publish some, or stop the other subscribers that take them, and try again; a subscription "   \
    "has only what was published after it was created"

/* Fills a sample with different messages that wait on the subscription, and nacks all that came,
 * which spends one delivery attempt of each. */
typedef struct ph_sampler ph_sampler;

/* Pub/Sub must be open, with one stream. */
PH_ALLOCATES ph_sampler *ph_sampler_new(const ph_clients *clients, ph_sample *sample);
void ph_sampler_free(ph_sampler *sampler);

/* It ends when the sample is full, when messages stop coming, or after some seconds; none may have
 * come. It nacks after a stop or a failure too. */
ph_task ph_sampler_task(ph_sampler *sampler);
/* False if the subscription cannot be pulled from, or the task was stopped. */
PH_MUST_CHECK bool ph_sampler_has_sampled(const ph_sampler *sampler, ph_error *error);
