/* A proposed table, and the statement that creates it. */
#pragma once

#include "types.h"

typedef struct {
    char *name;
    ph_type_choice type;
    bool is_metadata;
} ph_proposed_column;

/* All zero but for its names is a table without columns. */
typedef struct {
    const char *database; /* NULL: the current one */
    const char *name;
    ph_proposed_column *columns;
    size_t column_count;
    size_t change_count; /* of its types, once they were chosen */
    ph_buf notes;
} ph_proposed_table;

/* Takes over the type's text. The result is valid until the next column is added. */
ph_proposed_column *ph_propose_column(ph_proposed_table *table, const char *name,
                                      ph_type_choice type);
ph_proposed_column *ph_proposed_column_named(const ph_proposed_table *table, const char *name);
void ph_add_create_table(ph_buf *sql, const ph_proposed_table *table);
void ph_proposed_table_done(ph_proposed_table *table);
