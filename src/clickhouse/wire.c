#include "wire.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>

sql_number sql_number_of(unsigned value)
{
    sql_number number;
    snprintf(number.text, sizeof number.text, "%u", value);
    return number;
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
