/* Takes messages through the same pass as a pipeline does, and stores nothing. */
#pragma once

#include "pubhouse/convert/pass.h"
#include "pubhouse/service/dry_tables.h"
#include "pubhouse/service/input.h"

typedef struct ph_dry_run ph_dry_run;

/* Unless it `finds_all_failures`, a record has only its first. */
PH_ALLOCATES ph_dry_run *ph_dry_run_new(ph_clients *clients, bool finds_all_failures);
void ph_dry_run_free(ph_dry_run *run);
/* Once, before any message. Returns the reader that it opens them in; NULL if schemaFile is
 * unusable. */
ph_reader *ph_dry_run_start(ph_dry_run *run, ph_error *error);

/* ---- Tables ---- */

/* Once, before any record is read. The run owns them, and so goes just before its clients. */
ph_dry_tables *ph_dry_run_make_tables(ph_dry_run *run, const ph_dry_settings *settings);

/* ---- Messages ---- */

/* A row, or a failure. */
typedef struct {
    const ph_record *record;   /* NULL if the message has failed as a whole */
    const ph_dry_table *table; /* NULL if the record did not get so far */
    ph_str row;
    const ph_refusal *failures;
    size_t failure_count; /* 0 for a row */
} ph_dry_result;

/* False if the message's schema has to be fetched first, by the task. That asks once, awaits the
 * answer even after a stop, and opens the message. */
PH_MUST_CHECK bool ph_dry_run_open(ph_dry_run *run, const ph_message *message);
ph_task ph_dry_run_fetch_schema(ph_dry_run *run);
/* False if the schema cannot be fetched, which would hold the message up rather than fail it. */
PH_MUST_CHECK bool ph_dry_run_has_fetched(const ph_dry_run *run, ph_error *error);

/* Under addColumn, messages are rehearsed before they are read, so that they choose the new columns
 * together: all of them, and then again for as long as ph_dry_tables_add_columns() adds any. */
bool ph_needs_rehearsal(const ph_config *config);
/* Takes the open message, and closes it. False if a table is out of reach. */
PH_MUST_CHECK bool ph_dry_run_rehearse(ph_dry_run *run, ph_error *error);
/* All of that, for the messages of the input's latest read, to the first of which it goes back. */
PH_MUST_CHECK bool ph_dry_run_choose_columns(ph_dry_run *run, ph_input *input, ph_error *error);

/* It may empty the rows. Returns whether to go on. */
typedef bool ph_dry_result_fn(void *context, const ph_dry_result *result);

/* Calls `take` for each record of the open message that fails or makes a row, which is added to
 * `rows`. One that needs a further column fails. Then it counts and closes the message. False if
 * `take` has ended that early, or, with `error`, if a table is out of reach. */
PH_MUST_CHECK bool ph_dry_run_read(ph_dry_run *run, ph_buf *rows, ph_dry_result_fn *take,
                                   void *context, ph_error *error);

typedef struct {
    uint64_t messages;
    uint64_t failed_messages; /* in part or as a whole */
    ph_record_counts records; /* those of a target that has no table are only routed */
} ph_dry_counts;

const ph_dry_counts *ph_dry_run_counts(const ph_dry_run *run);
