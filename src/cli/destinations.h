/* The tables that the settings name, as the start-up checks take them. */
#pragma once

#include "preflight.h"

typedef struct {
    cli_table table;
    const ph_target *target; /* NULL for the dead-letter table */
} cli_destination;

typedef struct {
    cli_destination *targets; /* in the order of the settings' */
    size_t target_count;
    cli_destination dead_letters; /* its handle is NULL if there is no such table */
} cli_destinations;

/* Sends nothing. */
void cli_destinations_init(cli_destinations *destinations, cli_session *session);
void cli_destinations_done(cli_destinations *destinations); /* takes all zero */

/* Describes the table, and returns its converter; NULL if there can be none. */
ph_converter *cli_read_destination(cli_session *session, const cli_destination *destination,
                                   cli_finding_fn *report);
/* Describes the table, and tries it. */
PH_MUST_CHECK bool cli_prepare_destination(cli_session *session, const cli_destination *destination,
                                           cli_finding_fn *report);
/* Once all targets are described: each entry of the top-level `columns` must fit some table. */
PH_MUST_CHECK bool cli_check_shared_columns(const cli_session *session,
                                            const cli_destinations *destinations,
                                            cli_finding_fn *report);
/* Reports the settings' warnings, and does both of the above for every target. */
PH_MUST_CHECK bool cli_prepare_targets(cli_session *session, const cli_destinations *destinations,
                                       cli_finding_fn *report);

/* When a target's batches close, in words. The caller frees it. */
char *cli_batching_in_words(const ph_target *target);
