/* How messages would fit their tables, for `check`: by a dry run of a sample, or by their schema.
 */
#pragma once

#include "pubhouse/infer/schema_fields.h"
#include "pubhouse/service/digest.h"
#include "pubhouse/service/dry_run.h"
#include "pubhouse/service/error_groups.h"
#include "pubhouse/service/sample.h"

/* ---- By a sample: errors by their kind, the first rows, and the names that match nothing ---- */

typedef struct {
    const ph_clients *clients;
    ph_dry_run *run;       /* borrowed */
    ph_dry_tables *tables; /* the run's; their previews hold their first rows */
    ph_dry_settings settings;
    ph_error_groups errors;
    ph_error_groups dropped_values;
    ph_buf row;
} ph_survey;

/* It gives `run` its tables, which must have been described, and reports why it fails. Of
 * `settings` it takes the callbacks. Call ph_survey_done() in either case. */
PH_MUST_CHECK bool ph_survey_init(ph_survey *survey, const ph_clients *clients, ph_dry_run *run,
                                  ph_dry_settings settings, ph_reporter reporter);
void ph_survey_done(ph_survey *survey);

/* False if a schema or a table is out of reach. */
PH_MUST_CHECK bool ph_survey_take(ph_survey *survey, const ph_sample *sample, ph_error *error);
/* Says how many records each table would get, and warns of its unknown fields and of its columns
 * that no record has filled. */
void ph_survey_review_tables(const ph_survey *survey, ph_digest *digest);

/* ---- By the fields of an Avro or Protobuf schema ---- */

typedef void ph_pairings_fn(void *context, const char *subject, const ph_pairing *pairings,
                            size_t count);

/* For every table that has been described: calls `show`, with the reporter's context, and then
 * reports what does not fit. `shape` is the schema's, before recordsAt is applied. False if some
 * column makes a dead letter of every record. It sends nothing. */
PH_MUST_CHECK bool ph_review_fields(const ph_clients *clients, const ph_shape *shape,
                                    ph_reporter reporter, ph_pairings_fn *show);
