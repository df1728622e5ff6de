#include "wire.h"

#include <endian.h>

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

void sql_add_literal(ph_buf *sql, const char *text)
{
    add_quoted(sql, '\'', text);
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

uint64_t read_length(row_reader *reader)
{
    uint64_t length = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*take(reader, 1).data;
        length |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return reader->ran_out ? 0 : length;
}

uint64_t read_uint64(row_reader *reader)
{
    uint64_t value = 0;
    ph_str bytes = take(reader, sizeof value);
    memcpy(&value, bytes.data, bytes.size);
    return le64toh(value);
}

ph_str read_string(row_reader *reader)
{
    return take(reader, read_length(reader));
}
