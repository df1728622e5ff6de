/* A dry run of a sample, which keeps what `check --sample` reports: errors by their kind, each
 * table's first rows, and the names that match nothing. */
#pragma once

#include "pubhouse/service/dry_run.h"
#include "pubhouse/service/error_groups.h"

typedef struct {
    const ph_clients *clients;
    ph_dry_run *run; /* borrowed; the previews of its tables hold their first rows */
    ph_error_groups errors;
    ph_error_groups dropped_values;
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
