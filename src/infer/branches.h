/* The columns that tell the branches of an Avro union apart where its values cannot, as with two
 * records or two kinds of number. Each has a name with dots, of which one step is a branch. */
#pragma once

#include "scalars.h"

struct branch_column {
    char *name;
    struct values values;
    unsigned array_count; /* that its name goes through */
};

struct branch_columns {
    struct branch_column *list;
    size_t count;
    bool is_incomplete; /* no name leads to some of the branches */
};

/* All the columns for a top-level field. One of them may be the field itself. */
struct branch_columns branch_columns_of(const struct member *field, ph_json *json);
void branch_columns_done(struct branch_columns *columns);

bool branch_column_has_valid_name(const struct branch_column *column);
/* `place` is the field's. */
struct proposal branch_column_type(const struct branch_column *column, struct place place);
