#include "row_format.h"

#include "client.h"
#include "wire.h"

#include <stdlib.h>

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
        if (layout->defaults == PH_DEFAULTS_FLAGGED && column->takes_default) {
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

void row_format_add_structure(ph_buf *sql, const ph_insert *insert)
{
    ph_schema fields = fields_of(insert);
    for (size_t i = 0; i < fields.count; i++) {
        ph_sql_add(sql, i ? ", " : "");
        ph_sql_add_name(sql, fields.columns[i].name);
        ph_buf_printf(sql, " %s", fields.columns[i].type);
    }
    ph_schema_done(&fields);
}
