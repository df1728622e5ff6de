/* The report of `check --sample`: what would become of the sampled messages. */
#pragma once

#include "destinations.h"
#include "sample.h"
#include "schemas.h"

/* Every target must have passed its check. False if any message would be a dead letter. */
PH_MUST_CHECK bool check_sample(const cli_sample *sample, cli_session *session,
                                const cli_destinations *destinations, ph_decoder *decoder,
                                cli_schemas *schemas);
