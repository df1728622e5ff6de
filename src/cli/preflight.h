/* The trials before any message is taken. `run` and `replay` log what they find; `check` prints. */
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

/* Describes the table, and returns its converter; NULL if there can be none. */
ph_converter *cli_read_table(cli_session *session, ph_destination table, cli_finding_fn *report);
/* Tries an INSERT without rows and, with deduplicateMessages, a lookup. */
PH_MUST_CHECK bool cli_try_table(cli_session *session, ph_destination table,
                                 const ph_converter *converter, cli_finding_fn *report);
/* Both of the above. */
PH_MUST_CHECK bool cli_prepare_table(cli_session *session, ph_destination table,
                                     cli_finding_fn *report);

/* The end of a check that Pub/Sub makes. */
typedef struct {
    bool ended;
    bool failed;
    ph_error error;
} cli_trial;

void cli_trial_ended(void *trial, const ph_error *error);
PH_MUST_CHECK bool cli_await_trial(cli_session *session, const cli_trial *trial,
                                   const char *subject, cli_finding_fn *report);

const char *cli_table_subject(ph_destination table);
/* Whether the table is one whose rows deduplicateMessages can find again. */
bool cli_has_identity(const cli_session *session, ph_destination table);
/* When a batch closes, in words. The caller frees it. */
char *cli_batching_in_words(const ph_config *config);
