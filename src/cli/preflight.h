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

/* The end of a check that Pub/Sub makes. */
typedef struct {
    bool ended;
    bool failed;
    ph_error error;
} cli_pubsub_check;

void cli_pubsub_check_ended(void *check, const ph_error *error);
