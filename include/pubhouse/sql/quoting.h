/* Writing SQL, in which names and texts stay names and texts. */
#pragma once

#include "pubhouse/base.h"

void ph_sql_add(ph_buf *sql, const char *code);
void ph_sql_add_name(ph_buf *sql, const char *name);
void ph_sql_add_table(ph_buf *sql, const char *database, const char *name);
void ph_sql_add_literal(ph_buf *sql, const char *text);
/* Adds `contents` between two `quote` characters, escaped as the server does it. */
void ph_sql_add_quoted(ph_buf *out, char quote, ph_str contents);
