/* The checks before any message is taken. `run` and `replay` log what they find; `check` prints. */
#pragma once

#include "pubhouse/pubsub.h"
#include "session.h"

typedef struct {
    ph_log_level level; /* a warning or an error */
    const char *subject;
    const char *problem;
    const char *fix; /* NULL if the problem says it, or there is none */
} cli_finding;

typedef void cli_finding_fn(const cli_finding *finding);

void cli_log_finding(const cli_finding *finding);
/* Reports an error, and returns false. */
bool cli_refuse(cli_finding_fn *report, const char *subject, const char *problem, const char *fix);

/* How deduplicateMessages finds a table's rows again. */
typedef enum {
    CLI_NO_LOOKUP,
    CLI_LOOKUP_IF_POSSIBLE, /* by message, if the table has the columns: for dead letters */
    CLI_LOOKUP_BY_MESSAGE,
    CLI_LOOKUP_BY_RECORD, /* with splitMessages */
} cli_lookup;

/* A table, and how it is going to be used. */
typedef struct {
    ph_table *handle;
    const char *subject; /* of its findings: "table", "dead-letter table" */
    cli_lookup lookup;
    bool remaps_identity; /* `columns` gives a source to a column that a lookup reads */
} cli_table;

/* Describes the table. Then ph_table_info_of() has what a converter is made from. */
PH_MUST_CHECK bool cli_read_table(cli_session *session, const cli_table *table,
                                  cli_finding_fn *report);
/* Tries an INSERT without rows and a lookup, and warns of what can lose rows. */
PH_MUST_CHECK bool cli_try_table(cli_session *session, const cli_table *table,
                                 const ph_row_layout *layout, cli_finding_fn *report);
/* Warns of what can repeat rows. These are choices rather than faults, so only `check` says so. */
void cli_warn_of_repeats(const cli_table *table, cli_finding_fn *report);
/* Likewise for the grant that tells a rename from other ALTERs. Call it for one table. */
void cli_warn_of_hidden_mutations(cli_session *session, const cli_table *table,
                                  cli_finding_fn *report);
/* Reports what is valid in the settings, but unlikely to do what was meant. */
void cli_warn_of_settings(const ph_config *config, cli_finding_fn *report);
/* Warns if the server is not in UTC. Call it for one table, and only if timeZone is unset. */
void cli_warn_of_time_zone(const cli_table *table, cli_finding_fn *report);
/* Whether the table is one whose rows deduplicateMessages can find again. */
bool cli_has_identity(const ph_table *table);

/* The end of a check that Pub/Sub makes. */
typedef struct {
    bool ended;
    bool failed;
    ph_error error;
} cli_pubsub_check;

void cli_pubsub_check_ended(void *check, const ph_error *error);
PH_MUST_CHECK bool cli_await_pubsub_check(cli_session *session, const cli_pubsub_check *check,
                                          const char *subject, cli_finding_fn *report);
