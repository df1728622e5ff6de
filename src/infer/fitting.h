/* Converts records for a proposed table, and widens a column that does not take one. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/convert.h"
#include "table.h"

/* For one target. Set the first three; the rest is zero. */
typedef struct {
    const ph_config *config;
    const ph_mapping *mapping;
    ph_proposed_table *table;

    ph_converter *converter;
    size_t compiled_at; /* the table's `change_count` */
    ph_buf row;
} ph_fitting;

/* Fails if the settings cannot apply to the table. */
PH_MUST_CHECK bool ph_fitting_compile(ph_fitting *self, ph_error *error);
/* False if no widening helps, and the table is as it was. Earlier records fit a widened table. */
PH_MUST_CHECK bool ph_fit_record(ph_fitting *self, const ph_record *record, ph_refusal *refusal);
void ph_fitting_done(ph_fitting *self);
