/* How messages would fit their tables, for `check`: by a dry run of a sample, or by their schema.
 */
#pragma once

#include "pubhouse/infer/schema_fields.h"
#include "pubhouse/service/dry_run.h"
#include "pubhouse/service/error_groups.h"

/* ---- By a sample: errors by their kind, the first rows, and the names that match nothing ---- */

typedef struct {
    const ph_clients *clients;
    ph_dry_run *run; /* borrowed; the previews of its tables hold their first rows */
    ph_error_groups errors;
    ph_error_groups dropped_values;
    ph_buf row;
} ph_survey;

/* It gives `run` its tables, which must have been described, and reports why it fails. Call
 * ph_survey_done() in either case. */
PH_MUST_CHECK bool ph_survey_init(ph_survey *survey, const ph_clients *clients, ph_dry_run *run,
                                  ph_reporter reporter);
void ph_survey_done(ph_survey *survey);

/* Takes the message that the run has opened. */
void ph_survey_add(ph_survey *survey);
/* Warns of a target's unknown fields, and of its columns that no record has filled. */
void ph_survey_review_names(const ph_survey *survey, size_t target, ph_reporter reporter);

/* ---- By the fields of an Avro or Protobuf schema ---- */

typedef void ph_pairings_fn(const char *subject, const ph_pairing *pairings, size_t count);

/* For every target that has been described: calls `show`, and then reports what does not fit.
 * `shape` is the schema's, before recordsAt is applied. False if some column makes a dead letter of
 * every record. It sends nothing. */
PH_MUST_CHECK bool ph_review_fields(const ph_clients *clients, const ph_shape *shape,
                                    ph_reporter reporter, ph_pairings_fn *show);
