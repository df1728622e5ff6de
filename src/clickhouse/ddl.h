/* Reading the SQL that the server prints in system.tables. */
#pragma once

#include "pubhouse/base.h"

/* Where a view or a Distributed table writes. The parts are terminated. */
typedef struct {
    ph_buf cluster; /* of a Distributed table */
    ph_buf database;
    ph_buf name;
} ddl_target;

void ddl_target_done(ddl_target *target);
/* From a CREATE MATERIALIZED VIEW. False if it has no TO. */
PH_MUST_CHECK bool ddl_view_target(ph_str create, ddl_target *target);
/* From "Distributed('cluster', 'database', 'table', ...)". */
PH_MUST_CHECK bool ddl_distributed_target(ph_str engine, ddl_target *target);

/* Whether an engine's SETTINGS clause gives `name` another value than 0 or false. */
bool ddl_setting_is_on(ph_str engine, const char *name, bool by_default);
/* A column's type in a CREATE TABLE; empty if there is no such column. */
ph_str ddl_column_type(ph_str create, const char *column);

typedef struct {
    ph_str name;      /* as SQL: in backquotes if it needs them */
    ph_str condition; /* empty if there is no such constraint */
} ddl_constraint;

/* A CHECK constraint of a CREATE TABLE, counted from 0. */
ddl_constraint ddl_check_constraint(ph_str create, size_t index);

/* A value varies if the same row can get another at the next try, as with rand(), now() and
 * dictGet().
 * `names` lists the columns and aliases that are known to, each terminated. */

bool ddl_varies(ph_str expression, const ph_buf *names);
/* Adds those that a CREATE statement defines. */
void ddl_add_varying_names(ph_str create, ph_buf *names);
bool ddl_mentions(ph_str expression, const char *name);
/* Whether a view has a JOIN or a subquery, by which all that it writes can vary. */
bool ddl_reads_other_tables(ph_str create);
