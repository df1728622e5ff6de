#include "row_format.h"

#include "client.h"

bool row_format_has(const ph_insert *insert, size_t column)
{
    if (insert->count == 0 || insert->layout->shape_size == 0)
        return true;
    const uint8_t *shape = (const uint8_t *)insert->rows[0].data;
    return !(shape[column / 8] >> column % 8 & 1);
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

void row_format_add_header(ph_buf *head, const ph_insert *insert)
{
    const ph_row_layout *layout = insert->layout;
    ph_buf_add_varint(head, row_format_count(insert));
    for (size_t i = 0; i < layout->count; i++)
        if (row_format_has(insert, i))
            ph_buf_add_sized(head, ph_str_of(layout->columns[i].name));
    for (size_t i = 0; i < layout->count; i++)
        if (row_format_has(insert, i))
            ph_buf_add_sized(head, ph_str_of(layout->columns[i].type));
}
