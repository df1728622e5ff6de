/* What the expressions and queries that the server prints do: which names they use, and whether
 * their values vary. */
#pragma once

#include "pubhouse/base.h"

/* A list of names has each of them once, terminated. */
bool ph_names_have(const ph_buf *names, const char *name);
void ph_names_add(ph_buf *names, const char *name);
/* The one after `name`, or the first for NULL. NULL after the last. */
const char *ph_names_next(const ph_buf *names, const char *name);

/* A value varies if the same row can get another at the next try, as with rand(), now() and
 * dictGet(). `names` lists the columns and aliases that are known to. */

bool ph_ddl_varies(ph_str expression, const ph_buf *names);
/* Adds those that a CREATE statement defines. */
void ph_ddl_add_varying_names(ph_str create, ph_buf *names);
bool ph_ddl_mentions(ph_str expression, const char *name);
/* Whether a view has a JOIN or a subquery, by which all that it writes can vary. */
bool ph_ddl_reads_other_tables(ph_str create);

/* Whether a view runs with the grants of whoever inserts: it has no SQL SECURITY of its own. */
bool ph_ddl_runs_as_inserter(ph_str create);
/* Adds the names of the dictionaries that a query reads. */
void ph_ddl_add_dictionaries(ph_str query, ph_buf *names);
/* Adds each name in a query, or in a CREATE statement apart from where it defines a column. */
void ph_ddl_add_mentioned_names(ph_str sql, ph_buf *names);
/* Whether a query can do more with a column that it does not name than pass it on. */
bool ph_ddl_uses_unnamed_columns(ph_str query);
bool ph_ddl_has_star(ph_str query);        /* that stands for columns */
bool ph_ddl_is_literal(ph_str expression); /* a string, or a whole number */
/* Adds `query` to `out`, with the SELECT `rows` in the place of a table. */
void ph_ddl_replace_table(ph_buf *out, ph_str query, ph_str database, ph_str name,
                          const char *rows);
