/* The parts of a table's definition, as the server prints it in system.tables. */
#pragma once

#include "pubhouse/sql/schema.h"

/* Where a view or a Distributed table writes. The parts are terminated. */
typedef struct {
    ph_buf cluster; /* of a Distributed table */
    ph_buf database;
    ph_buf name;
} ph_ddl_target;

void ph_ddl_target_done(ph_ddl_target *target);
/* From a CREATE MATERIALIZED VIEW. False if it has no TO. */
PH_MUST_CHECK bool ph_ddl_view_target(ph_str create, ph_ddl_target *target);
/* From "Distributed('cluster', 'database', 'table', ...)". */
PH_MUST_CHECK bool ph_ddl_distributed_target(ph_str engine, ph_ddl_target *target);
/* From "Buffer('database', 'table', ...)". */
PH_MUST_CHECK bool ph_ddl_buffer_target(ph_str engine, ph_ddl_target *target);

/* Whether an engine's SETTINGS clause gives `name` another value than 0 or false. */
bool ph_ddl_setting_is_on(ph_str engine, const char *name, bool by_default);
/* The columns of a CREATE TABLE, or those that a view makes. Empty if they cannot be read. */
ph_schema ph_ddl_columns(ph_str create);

/* What the text after the name in a CREATE TABLE, as a person has typed it, says of the columns:
 * these themselves, or the table whose columns it takes. False if it says neither. */
PH_MUST_CHECK bool ph_ddl_read_definition(ph_str definition, ph_schema *columns,
                                          ph_ddl_target *model);
ph_str ph_ddl_engine_of_definition(ph_str definition); /* empty if that text names none */

typedef struct {
    ph_str name;      /* as SQL: in backquotes if it needs them */
    ph_str condition; /* empty if there is no such constraint */
} ph_ddl_constraint;

/* A CHECK constraint of a CREATE TABLE, counted from 0. */
ph_ddl_constraint ph_ddl_check_constraint(ph_str create, size_t index);
/* Adds the expressions of a table's keys, indexes and TTLs, each after a comma. */
void ph_ddl_add_keys(ph_buf *out, ph_str create, ph_str engine);
/* An engine's argument, counted from 0, as SQL; empty if there is none. */
ph_str ph_ddl_engine_argument(ph_str engine, unsigned index);
/* A column among the arguments of an engine of that family, as SQL; empty if there is none. */
ph_str ph_ddl_engine_column(ph_str engine, const char *family, unsigned index);

typedef struct {
    ph_str select; /* empty if there is no such projection */
    ph_str group_by;
} ph_ddl_projection;

/* One that has a GROUP BY, counted from 0. */
ph_ddl_projection ph_ddl_grouping_projection(ph_str create, size_t index);
