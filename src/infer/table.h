/* A proposed table: its columns for fields, for `columns` and for metadata, its sorting key, notes
 * for its reader, and the statement that creates it. */
#pragma once

#include "proposal.h"
#include "pubhouse/infer/changes.h"
#include "sample.h"

struct proposed_column {
    char *name;
    struct proposal type;
    bool is_metadata;
    bool is_declared; /* by a schema */
    bool is_fixed;    /* the table needs this very type */
};

/* Whether it has PH_ADDED_COMMENT. */
bool proposed_column_is_guessed(const struct proposed_column *column);

/* Set the first three members, which are borrowed, and leave the rest zero. */
struct proposed_table {
    const char *database; /* NULL: the current one */
    const char *name;
    const ph_changes *changes; /* NULL unless its records are those */
    struct proposed_column *columns;
    size_t column_count;
    struct members key; /* of changed rows: the names of its columns */
    ph_buf notes;
};

/* `targets` are those of the sample that lead to the table. */
void proposed_table_fill(struct proposed_table *table, struct sample *sample,
                         const struct sampled_target *const *targets, size_t target_count);
void proposed_table_done(struct proposed_table *table);

struct proposed_column *proposed_table_column(const struct proposed_table *table, const char *name);
void proposed_table_add_sql(const struct proposed_table *table, bool deduplicates, ph_buf *sql);

/* Adds one line of SQL comment, whatever the arguments hold. */
PH_PRINTF(2, 3) void notes_add(ph_buf *notes, const char *format, ...);
