/* Names and texts in quotes: writing SQL in which they stay names and texts, and reading them. */
#pragma once

#include "pubhouse/base.h"

static inline void ph_sql_add(ph_buf *sql, const char *code)
{
    ph_buf_add_text(sql, code);
}

/* Adds `contents` between two `quote` characters, escaped as the server does it. */
void ph_sql_add_quoted(ph_buf *sql, char quote, ph_str contents);
void ph_sql_add_name(ph_buf *sql, const char *name);
void ph_sql_add_table(ph_buf *sql, const char *database, const char *name);
void ph_sql_add_literal(ph_buf *sql, const char *text);

/* The reverse of ph_sql_add_quoted(), for all that the server takes. `quoted` has both quotes. */
void ph_sql_add_unquoted(ph_buf *out, ph_str quoted);
