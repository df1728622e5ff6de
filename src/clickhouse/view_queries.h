/* Queries that do to rows what the materialized views on a table's write path would. */
#pragma once

#include "table.h"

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
struct view_list view_queries_find(const ph_table *table, const ph_insert *rows);
void view_list_done(struct view_list *views);
