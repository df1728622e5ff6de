/* The columns that `unknownFields: addColumn` is going to add to a table. They belong to a
 * converter, and so to one state of the table's schema. All the values that it meets choose their
 * types together. No I/O.
 *
 * They end with the schema that lacked them, so nothing has to be reconciled with another
 * instance's ALTER. */
#pragma once

#include "pubhouse/base/budget.h"
#include "pubhouse/convert.h"
#include "pubhouse/sql/statements.h"

/* What these point to must last for as long as the converter converts. */
typedef struct {
    const char *database; /* either may be NULL */
    const char *table;
    const ph_mapping *mapping;
    const ph_payload_settings *payload;
    const ph_column_limits *limits; /* which may change */
    unsigned server_version;        /* 0 without a server */
    ph_budget *budget;              /* NULL, or one that outlives the converter */
} ph_additions_settings;

/* Becomes the adder of a new converter, which was compiled from `schema`. Whatever unknownFields
 * is, it then tells how to widen a guessed column. */
void ph_additions_attach(ph_converter *converter, const ph_schema *schema,
                         const ph_additions_settings *settings);

/* The first `most` of them, or as many as one ALTER has room for, but all of a field's or none. It
 * leaves out those that are refused, or that the limits have come to ban. The caller frees it. */
ph_schema ph_additions_columns(const ph_converter *converter, size_t most);

/* The server does not take that column. A record with a value for it fails from now on. */
void ph_additions_refuse(ph_converter *converter, const char *column, const char *error);

/* Forgets all values and refusals. */
void ph_additions_clear(ph_converter *converter);
