/* The two tables that the settings name, as the start-up checks and the pipeline take them. */
#pragma once

#include "preflight.h"
#include "pubhouse/pipeline.h"

/* Makes the table's handle at the first call. */
cli_table cli_destination(cli_session *session, ph_destination which);
/* Describes the table, and returns its converter; NULL if there can be none. */
ph_converter *cli_read_destination(cli_session *session, ph_destination which,
                                   cli_finding_fn *report);
/* Describes the table, and tries it. */
PH_MUST_CHECK bool cli_prepare_destination(cli_session *session, ph_destination which,
                                           cli_finding_fn *report);

/* The pipeline's clocks and its way to ClickHouse. Their context is the session, so a command
 * that has the session as its first member can add ports of its own. */
ph_pipeline_ports cli_ports(cli_session *session);

/* When a batch closes, in words. The caller frees it. */
char *cli_batching_in_words(const ph_config *config);
