/* What a table of change events needs, so that the last version of a row wins and a delete deletes.
 */
#pragma once

#include "proposal.h"
#include "pubhouse/infer/changes.h"
#include "sample.h"

#define CHANGES_ENGINE "ReplacingMergeTree(_version, _is_deleted)"

/* Adds the settings that were lacking, as a comment. */
void changes_add_settings(const ph_changes *changes, ph_buf *sql);

/* Whether the column is filled from the event and not from its row. It then sets `type`. */
bool changes_have_column(const ph_changes *changes, const char *name, struct proposal *type);
bool changes_compute_column(ph_str name);
/* Adds the last lines of a list of columns, without the end of the last. */
void changes_add_computed_columns(const ph_changes *changes, ph_buf *sql);

/* The columns that seem to be the primary key of the target's rows, as a set. It is empty if none
 * can be. `reason` is set to words for why those. */
struct members changes_guess_key(const ph_changes *changes, const struct members *columns,
                                 const struct sampled_target *target, ph_json *json,
                                 const char **reason);
