/* Who decides, under `unknownFields: addColumn`, which columns a table is to get. */
#pragma once

#include "pubhouse/convert/layout.h"

/* A value that no column takes, and that is neither null nor empty. */
typedef struct {
    /* The entry of `columns` whose sources have led to it, if the table lacks that column. Else
     * NULL, and it is the value of the top-level field `name`. */
    const ph_column_settings *entry;
    ph_json_value name;
    ph_resolved value;
} ph_new_value;

/* The calls come from within ph_convert(), and what they get lasts only as long. */
typedef struct {
    void *context;
    /* For a record that fits otherwise. Of more than maxColumns values, the rest are left out.
     * False, with `refusal` filled, unless each can get a column. */
    bool (*take)(void *context, const ph_record *record, const ph_new_value *values, size_t count,
                 ph_refusal *refusal);
    /* How to make a guessed column take the value, as a hint; or NULL. The caller frees it. */
    char *(*widen)(void *context, const ph_written_column *column, ph_json *json,
                   ph_json_value value);
    void (*free)(void *context); /* when the converter is freed */
} ph_column_adder;
