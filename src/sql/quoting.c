#include "pubhouse/sql/quoting.h"

/* Each letter that follows a backslash, and what it stands for. The server writes the first six. */
static const char escape_letters[] = "0bfnrtave";
static const char escaped_bytes[] = "\0\b\f\n\r\t\a\v\033";
#define WRITTEN_ESCAPES 6

void ph_sql_add_quoted(ph_buf *sql, char quote, ph_str contents)
{
    ph_buf_add(sql, &quote, 1);
    for (size_t i = 0; i < contents.size; i++) {
        const char *byte = &contents.data[i];
        const char *escaped = memchr(escaped_bytes, *byte, WRITTEN_ESCAPES);
        if (escaped || *byte == quote || *byte == '\\')
            ph_buf_add_byte(sql, '\\');
        ph_buf_add(sql, escaped ? &escape_letters[escaped - escaped_bytes] : byte, 1);
    }
    ph_buf_add(sql, &quote, 1);
}

void ph_sql_add_name(ph_buf *sql, const char *name)
{
    ph_sql_add_quoted(sql, '`', ph_str_of(name));
}

void ph_sql_add_table(ph_buf *sql, const char *database, const char *name)
{
    ph_sql_add_name(sql, database);
    ph_buf_add_byte(sql, '.');
    ph_sql_add_name(sql, name);
}

void ph_sql_add_literal(ph_buf *sql, const char *text)
{
    ph_sql_add_quoted(sql, '\'', ph_str_of(text));
}

/* Adds what the text after a backslash stands for, and returns its length. The closing quote, which
 * is no digit, ends what is read. */
static size_t add_escaped(ph_buf *out, const char *at)
{
    if (at[0] == 'x' && ph_hex_value(at[1]) >= 0 && ph_hex_value(at[2]) >= 0) {
        ph_buf_add_byte(out, (uint8_t)(16 * ph_hex_value(at[1]) + ph_hex_value(at[2])));
        return 3;
    }
    const char *letter = memchr(escape_letters, *at, sizeof escape_letters - 1);
    if (!letter && !strchr("\\'\"`/=", *at))
        ph_buf_add_byte(out, '\\'); /* the server keeps it before any other character */
    ph_buf_add(out, letter ? &escaped_bytes[letter - escape_letters] : at, 1);
    return 1;
}

void ph_sql_add_unquoted(ph_buf *out, ph_str quoted)
{
    const char *closing = quoted.data + quoted.size - 1;
    for (const char *at = quoted.data + 1; at < closing; at++) {
        if (*at == '\\') {
            at += add_escaped(out, at + 1);
            continue;
        }
        if (*at == *closing) /* it is doubled */
            at++;
        ph_buf_add(out, at, 1);
    }
}
