#include "pubhouse/sql/quoting.h"

void ph_sql_add(ph_buf *sql, const char *code)
{
    ph_buf_add_str(sql, ph_str_of(code));
}

static void add_quoted(ph_buf *sql, uint8_t quote, const char *text)
{
    ph_buf_add_byte(sql, quote);
    for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
        if (*at == quote || *at == '\\')
            ph_buf_add_byte(sql, '\\');
        ph_buf_add_byte(sql, *at);
    }
    ph_buf_add_byte(sql, quote);
}

void ph_sql_add_name(ph_buf *sql, const char *name)
{
    add_quoted(sql, '`', name);
}

void ph_sql_add_table(ph_buf *sql, const char *database, const char *name)
{
    ph_sql_add_name(sql, database);
    ph_sql_add(sql, ".");
    ph_sql_add_name(sql, name);
}

void ph_sql_add_literal(ph_buf *sql, const char *text)
{
    add_quoted(sql, '\'', text);
}
