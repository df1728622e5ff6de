/* The statements that change a table, and whether the user may run them. */
#pragma once

#include "table.h"

/* The port's `add_columns`. */
void ddl_add_columns(void *handle, const ph_schema *columns, ph_outcome_fn *done, void *context);
void ddl_create_table(ph_table *table, ph_outcome_fn *done, void *context);

enum ddl_probe {
    PROBE_DEFINITION, /* of the settings: whether the server can parse it */
    PROBE_CREATE_TABLE,
    PROBE_ENGINE,
    PROBE_INSERT, /* into a table that does not exist yet */
    PROBE_ADD_COLUMN,
};

/* The privilege that a probe asks about; NULL for the first. */
const char *ddl_probe_privilege(enum ddl_probe probe);
/* It changes nothing. The answer `blames_table` if the server has said no. */
void ddl_probe(ph_table *table, enum ddl_probe probe, ph_outcome_fn *done, void *context);
