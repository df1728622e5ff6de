/* Takes messages through the same pass as a pipeline does, and stores nothing. */
#pragma once

#include "pubhouse/convert/pass.h"
#include "pubhouse/infer/warnings.h"
#include "pubhouse/service/clients.h"
#include "pubhouse/service/task.h"

/* ---- Previews ---- */

/* Collects a table's rows, and has the server print them as it would store them, DEFAULTs included.
 * Nothing is stored, and no grant is needed. */
typedef struct ph_row_preview ph_row_preview;

void ph_row_preview_add(ph_row_preview *preview, ph_str row);
size_t ph_row_preview_count(const ph_row_preview *preview); /* of the rows that it holds */
size_t ph_row_preview_size(const ph_row_preview *preview);  /* their bytes */

/* The task adds the text of the rows to `text`, and forgets them. The line of names comes before
 * the first rows of all, and again if `repeats_names`. */
ph_task ph_row_preview_render(ph_row_preview *preview, bool repeats_names, ph_buf *text);
PH_MUST_CHECK bool ph_row_preview_has_rendered(const ph_row_preview *preview, ph_error *error);

/* ---- The run ---- */

typedef struct ph_dry_run ph_dry_run;

/* It skips the records of every target, until that is given a table. Unless it
 * `finds_all_failures`, a record has only its first. */
PH_ALLOCATES ph_dry_run *ph_dry_run_new(ph_clients *clients, bool finds_all_failures);
void ph_dry_run_free(ph_dry_run *run);
/* Once, before any message. Returns the reader that it opens them in; NULL if schemaFile is
 * unusable. */
ph_reader *ph_dry_run_start(ph_dry_run *run, ph_error *error);

/* ---- Tables ---- */

/* What the run keeps for a target. All zero if that has no table. */
typedef struct {
    const ph_target *target;
    ph_converter *converter;
    ph_warnings *warnings;   /* which watch it */
    ph_row_preview *preview; /* the caller adds the rows to it; NULL unless they can be shown */
    uint64_t record_count;
} ph_dry_table;

/* These fail if the settings do not fit the table. */

/* Its rows are plain RowBinary. `name` is for a table that the settings leave unnamed, or NULL. */
PH_MUST_CHECK bool ph_dry_run_add_table(ph_dry_run *run, size_t target, const char *name,
                                        const ph_table_info *info, ph_error *error);
/* Its rows are for the target's table on the server, which has been described, to show. `is_pretty`
 * is for a drawn table, in place of tab-separated values under a line of names. */
PH_MUST_CHECK bool ph_dry_run_add_shown_table(ph_dry_run *run, size_t target, bool is_pretty,
                                              ph_error *error);
const ph_dry_table *ph_dry_run_table(const ph_dry_run *run, size_t target);

/* `name` is TABLE or DATABASE.TABLE, or NULL for all. A table that the settings leave unnamed can
 * have any. */
bool ph_target_has_name(const ph_target *target, const char *name);
/* How many tables of the settings have that name. `list` gets their full names, each once. */
size_t ph_list_tables(const ph_config *config, const char *name, ph_buf *list);

typedef struct {
    const char *column; /* NULL for a route */
    const char *attribute;
} ph_attribute_use;

/* The routes, and the columns of its tables, that read an attribute and get none from `message`.
 * Returns their number. The caller frees `*uses`. */
size_t ph_dry_run_find_lacking_attributes(const ph_dry_run *run, const ph_message *message,
                                          ph_attribute_use **uses);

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

/* It may empty the rows. Returns whether to go on. */
typedef bool ph_dry_result_fn(void *context, const ph_dry_result *result);

/* Calls `take` for each record of the open message that fails or makes a row, which is added to
 * `rows`. Then it counts and closes the message. False if `take` has ended that early. */
bool ph_dry_run_read(ph_dry_run *run, ph_buf *rows, ph_dry_result_fn *take, void *context);

typedef struct {
    uint64_t messages;
    uint64_t failed_messages; /* in part or as a whole */
    ph_record_counts records; /* those of a target that has no table are only routed */
} ph_dry_counts;

const ph_dry_counts *ph_dry_run_counts(const ph_dry_run *run);
