/* Queries that do to rows what the materialized views on a table's write path would. */
#pragma once

#include "table.h"

typedef struct {
    char *name;          /* as DATABASE.VIEW */
    const char *cluster; /* empty: the view is on the server itself */
    bool runs_as_inserter;
    ph_str query;  /* as the server has it */
    char *on_rows; /* that query, with the rows in the place of its table */
    /* Stores nothing, but also does what the view's table would do to the result: its casts,
     * computed columns, keys, TTLs, projections and constraints. */
    char *trial;
} view_queries;

typedef struct {
    view_queries *items; /* a view comes before those that it feeds */
    size_t count;
    char *left_out; /* the first that lies too deep, or whose trial is too long; else NULL */
} view_list;

/* The views that can be seen. They read `rows`, which must have no markers, as EXTERNAL_ROWS. With
 * NULL, each reads an empty table. */
view_list views_of(ph_table *table, const ph_insert *rows);
void views_done(view_list *views);
