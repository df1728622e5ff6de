/* Queries that do to rows what the materialized views on a table's write path would. */
#pragma once

#include "catalog.h"
#include "pubhouse/ports/storage.h"

/* The columns that can have a part in a view's failure. The others are left out of a trial, since
 * the time that the server takes to plan nested queries grows with the square of their columns. */
struct view_columns;

struct view_columns *view_columns_new(const struct catalog *catalog);
void view_columns_free(struct view_columns *relevant);

/* A table, as it was described. */
struct view_source {
    const struct catalog *catalog; /* whose first entry it is */
    const struct view_columns *relevant;
    const ph_schema *schema;
    bool takes_long_queries;
};

struct view_queries {
    char *name; /* as DATABASE.VIEW */
    bool is_on_shards;
    bool runs_as_inserter;
    char *query;   /* as the server has it */
    char *on_rows; /* that query, with the rows in the place of its table */
    /* Stores nothing, but also does what the view's table would do to the result: its casts,
     * computed columns, keys, TTLs, projections and constraints. */
    char *trial;
};

struct view_list {
    struct view_queries *items; /* a view comes before those that it feeds */
    size_t count;
    char *left_out; /* the first that lies too deep, or whose trial is too long; else NULL */
};

/* For the views that can be seen. They read `rows`, which must have no markers, as EXTERNAL_ROWS.
 * With NULL, each reads an empty table. */
struct view_list view_queries_find(const struct view_source *source, const ph_insert *rows);
void view_list_done(struct view_list *views);
