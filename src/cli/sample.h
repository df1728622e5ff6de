/* A sample of the messages that wait on the subscription: they are pulled, copied and nacked. */
#pragma once

#include "pubhouse/pubsub.h"
#include "session.h"

#define CLI_DEFAULT_SAMPLE 1000

/* All zero is an empty sample. */
typedef struct {
    ph_message *messages; /* owned, with all that they point to */
    size_t count;
    size_t size; /* of the copies, in bytes */
} cli_sample;

void cli_sample_add(cli_sample *sample, const ph_message *message); /* copies it */
/* Whether it has `wanted` messages, or as many bytes as the settings let a sample have. */
bool cli_sample_is_full(const cli_sample *sample, size_t wanted, const ph_config *config);
void cli_sample_done(cli_sample *sample);

/* Adds up to `wanted` different messages, and nacks all that came, which spends one delivery
 * attempt of each. It ends when the sample is full, when messages stop coming, or after some
 * seconds; none may have come. It fails if the subscription cannot be pulled from or a stop is
 * asked for, and nacks then too. `pubsub` must have one stream, and `session` must catch signals.
 */
PH_MUST_CHECK bool cli_sample_pull(cli_sample *sample, size_t wanted, cli_session *session,
                                   ph_pubsub *pubsub, ph_error *error);

/* What to tell someone whose sample is empty. */
#define CLI_EMPTY_SAMPLE_ADVICE                                                                    \
    "publish some, or stop the other subscribers that take them, and try again; a subscription "   \
    "has only what was published after it was created"
