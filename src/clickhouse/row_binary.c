#include "row_binary.h"

#include "pubhouse/sql/quoting.h"

#include <endian.h>
#include <stdlib.h>

/* ---- Reading ---- */

static ph_str take(struct row_reader *reader, uint64_t size)
{
    reader->ran_out |= size > reader->rest.size;
    if (reader->ran_out || size == 0)
        return PH_STR("");
    ph_str taken = {reader->rest.data, size};
    reader->rest = ph_str_after(reader->rest, size);
    return taken;
}

uint64_t row_read_length(struct row_reader *reader)
{
    uint64_t length = 0;
    size_t size = 0;
    reader->ran_out |= !ph_read_varint(reader->rest, &size, &length);
    take(reader, size);
    return reader->ran_out ? 0 : length;
}

uint64_t row_read_uint64(struct row_reader *reader)
{
    uint64_t value = 0;
    ph_str bytes = take(reader, sizeof value);
    memcpy(&value, bytes.data, bytes.size);
    return le64toh(value);
}

ph_str row_read_string(struct row_reader *reader)
{
    return take(reader, row_read_length(reader));
}

void row_read_text(struct row_reader *reader, char *text, size_t size)
{
    ph_str string = ph_str_cut(row_read_string(reader), size - 1);
    memcpy(text, string.data, string.size);
    text[string.size] = '\0';
}

void row_skip_strings(struct row_reader *reader, uint64_t count)
{
    for (; count && !reader->ran_out; count--)
        row_read_string(reader);
}

uint64_t row_read_header(struct row_reader *reader, const char *first_name)
{
    uint64_t columns = row_read_length(reader);
    if (columns == 0 || !ph_str_is(row_read_string(reader), first_name))
        return 0;
    row_skip_strings(reader, columns - 1);
    return columns;
}

/* ---- The format of an INSERT's rows ---- */

bool row_format_has(const ph_insert *insert, size_t column)
{
    if (insert->count == 0 || insert->layout->bitmap_size == 0)
        return true;
    const uint8_t *omitted = (const uint8_t *)insert->rows[0].data;
    return !(omitted[column / 8] >> column % 8 & 1);
}

size_t row_format_count(const ph_insert *insert)
{
    size_t count = 0;
    for (size_t i = 0; i < insert->layout->count; i++)
        count += row_format_has(insert, i);
    return count;
}

bool row_format_has_flag(const ph_row_layout *layout, size_t column)
{
    return layout->defaults == PH_DEFAULTS_FLAGGED && layout->columns[column].takes_default;
}

const char *row_format_name(const ph_insert *insert)
{
    return insert->layout->defaults == PH_DEFAULTS_MARKED ? FORMAT_WITH_MARKERS
                                                          : "RowBinaryWithNamesAndTypes";
}

/* Takes over `name`. */
static void add_field(ph_schema *fields, char *name, const char *type)
{
    ph_schema_add(fields, name, type, PH_COLUMN_PLAIN, "");
    free(name);
}

/* The parts of each row, in order. */
static ph_schema fields_of(const ph_insert *insert)
{
    const ph_row_layout *layout = insert->layout;
    ph_schema fields = {0};
    for (size_t i = 0; i < layout->count; i++) {
        const ph_written_column *column = &layout->columns[i];
        if (row_format_has_flag(layout, i)) {
            add_field(&fields, ph_format(FLAG_FIELD, i), "UInt8");
            add_field(&fields, ph_format(VALUE_FIELD, i), column->type);
        } else if (row_format_has(insert, i)) {
            add_field(&fields, ph_strdup(column->name), column->type);
        }
    }
    return fields;
}

void row_format_add_header(ph_buf *head, const ph_insert *insert)
{
    ph_schema fields = fields_of(insert);
    ph_buf_add_varint(head, fields.count);
    for (size_t i = 0; i < fields.count; i++)
        ph_buf_add_sized(head, ph_str_of(fields.columns[i].name));
    for (size_t i = 0; i < fields.count; i++)
        ph_buf_add_sized(head, ph_str_of(fields.columns[i].type));
    ph_schema_done(&fields);
}

void row_format_add_structure(ph_buf *structure, const ph_insert *insert)
{
    ph_schema fields = fields_of(insert);
    for (size_t i = 0; i < fields.count; i++) {
        ph_buf_separate(structure, ", ");
        ph_sql_add_name(structure, fields.columns[i].name);
        ph_buf_printf(structure, " %s", fields.columns[i].type);
    }
    ph_schema_done(&fields);
}
