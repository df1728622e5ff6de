#include "wire.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>

void sql_add(ph_buf *sql, const char *code)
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

void sql_add_name(ph_buf *sql, const char *name)
{
    add_quoted(sql, '`', name);
}

void sql_add_table(ph_buf *sql, const char *database, const char *name)
{
    sql_add_name(sql, database);
    sql_add(sql, ".");
    sql_add_name(sql, name);
}

sql_number sql_number_of(unsigned value)
{
    sql_number number;
    snprintf(number.text, sizeof number.text, "%u", value);
    return number;
}

void sql_add_literal(ph_buf *sql, const char *text)
{
    add_quoted(sql, '\'', text);
}

/* At the end, since chproxy leaves leading comments out of its key. */
void sql_make_unique(ph_buf *sql)
{
    ph_buf_printf(sql, " /* %016" PRIx64 " */", ph_random_seed());
}

static ph_str take(row_reader *reader, uint64_t size)
{
    reader->ran_out |= size > reader->rest.size;
    if (reader->ran_out || size == 0)
        return PH_STR("");
    ph_str taken = {reader->rest.data, size};
    reader->rest = (ph_str){taken.data + size, reader->rest.size - size};
    return taken;
}

uint64_t row_read_length(row_reader *reader)
{
    uint64_t length = 0;
    size_t size = 0;
    reader->ran_out |= !ph_read_varint(reader->rest, &size, &length);
    take(reader, size);
    return reader->ran_out ? 0 : length;
}

uint64_t row_read_uint64(row_reader *reader)
{
    uint64_t value = 0;
    ph_str bytes = take(reader, sizeof value);
    memcpy(&value, bytes.data, bytes.size);
    return le64toh(value);
}

ph_str row_read_string(row_reader *reader)
{
    return take(reader, row_read_length(reader));
}

void row_read_text(row_reader *reader, char *text, size_t size)
{
    ph_str string = ph_str_cut(row_read_string(reader), size - 1);
    memcpy(text, string.data, string.size);
    text[string.size] = '\0';
}

void row_skip_strings(row_reader *reader, uint64_t count)
{
    for (; count && !reader->ran_out; count--)
        row_read_string(reader);
}
