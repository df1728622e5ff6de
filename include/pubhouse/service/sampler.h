/* Fills a sample with different messages that wait on the subscription, and nacks all that came,
 * which spends one delivery attempt of each. */
#pragma once

#include "pubhouse/service/clients.h"
#include "pubhouse/service/sample.h"
#include "pubhouse/service/task.h"

/* What to tell someone whose sample is empty. */
#define PH_EMPTY_SAMPLE_HINT                                                                       \
    "publish some, or stop the other subscribers that take them, and try again; a subscription "   \
    "has only what was published after it was created"

typedef struct ph_sampler ph_sampler;

/* Pub/Sub must be open, with one stream. */
PH_ALLOCATES ph_sampler *ph_sampler_new(const ph_clients *clients, ph_sample *sample);
void ph_sampler_free(ph_sampler *sampler);

/* It ends when the sample is full, when messages stop coming, or after some seconds; none may have
 * come. It nacks after a stop or a failure too. */
ph_task ph_sampler_task(ph_sampler *sampler);
/* False if the subscription cannot be pulled from, or the task was stopped. */
PH_MUST_CHECK bool ph_sampler_has_sampled(const ph_sampler *sampler, ph_error *error);
