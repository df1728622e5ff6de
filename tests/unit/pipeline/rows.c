/* Reads RowBinary back, for the few types that the model's tables have. */
#include "world.h"

#include <check.h>
#include <ctype.h>
#include <stdlib.h>

static size_t first_number_in(ph_str text)
{
    size_t at = 0, number = 0;
    while (at < text.size && !isdigit(text.data[at]))
        at++;
    for (; at < text.size && isdigit(text.data[at]); at++)
        number = number * 10 + (size_t)(text.data[at] - '0');
    return number;
}

static model_message *message_numbered(world *w, size_t number)
{
    if (number >= w->subscription.count)
        ck_abort_msg("there is no message %zu", number);
    return &w->subscription.messages[number];
}

model_message *message_of(world *w, ph_str id)
{
    return message_numbered(w, first_number_in(id));
}

uint8_t bits_of_list(const char *list)
{
    unsigned bits = list ? 0 : UINT8_MAX;
    for (char *at = (char *)list; at && isdigit(*at); at += *at == ',') {
        unsigned long first = strtoul(at, &at, 10);
        unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        while (first <= last)
            bits |= 1U << first++;
    }
    return (uint8_t)bits;
}

static uint8_t listed_in(ph_str trace)
{
    static const char line[] = "\nat failed records ";
    char *text = ph_str_copy(trace);
    const char *list = strstr(text, line);
    uint8_t bits = bits_of_list(list ? list + strlen(line) : NULL);
    free(text);
    return bits;
}

static ph_str take(ph_str *row, size_t size)
{
    if (size > row->size)
        ck_abort_msg("a row ends too early");
    ph_str taken = {row->data, size};
    *row = (ph_str){row->data + size, row->size - size};
    return taken;
}

static size_t take_length(ph_str *row)
{
    size_t length = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = (uint8_t)*take(row, 1).data;
        length |= (size_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return length;
    }
}

static ph_str take_cell(ph_str *row, const char *type)
{
    if (ph_starts_with(type, "Nullable("))
        return *take(row, 1).data ? (ph_str){0}
                                  : take_cell(row, strstr(type, "String") ? "String" : "UInt64");
    if (strcmp(type, "String") == 0)
        return take(row, take_length(row));
    if (strncmp(type, "FixedString", strlen("FixedString")) == 0)
        return take(row, strtoul(strchr(type, '(') + 1, NULL, 10));
    return take(row, strcmp(type, "UInt64") == 0 ? 8 : 4);
}

static uint64_t integer_in(ph_str cell)
{
    uint64_t value = 0;
    for (size_t i = cell.size; i--;)
        value = value << 8 | (uint8_t)cell.data[i];
    return value;
}

static bool is_right(const model_record *r, const char *column, ph_str cell)
{
    if (strcmp(column, "qty") == 0)
        return integer_in(cell) == quantity_of(r);
    if (ph_starts_with(column, "new"))
        return strcmp(column, r->new_field) ? !cell.size
                                            : cell.size && integer_in(cell) == serial_of(r);
    if (strcmp(column, "raw_message") == 0)
        return ph_str_equal(cell, r->message->content.data);
    if (strcmp(column, PH_MESSAGE_ID_COLUMN) == 0)
        return ph_str_equal(cell, r->message->content.id);
    return strcmp(column, "error_message") != 0 || cell.size > 0;
}

static bool is_left_to_server(const ph_row_layout *layout, ph_str omitted, size_t column,
                              ph_str *row)
{
    if (layout->defaults == PH_DEFAULTS_MARKED)
        return *take(row, 1).data;
    return omitted.size && (omitted.data[column / 8] >> column % 8 & 1);
}

/* The first column of any table tells which record it is. */
model_record *read_row(world *w, const ph_row_layout *layout, ph_str row, uint8_t *listed)
{
    ph_str omitted = take(&row, layout->bitmap_size);
    is_left_to_server(layout, omitted, 0, &row);
    ph_str first = take_cell(&row, layout->columns[0].type);
    bool is_dead_letter = strcmp(layout->columns[0].name, "raw_message") == 0;
    size_t serial = is_dead_letter ? first_number_in(first) : integer_in(first);
    model_record *r = &message_numbered(w, serial / MAX_RECORDS)->records[serial % MAX_RECORDS];
    bool right = is_right(r, layout->columns[0].name, first);
    bool is_whole = is_dead_letter || !*r->new_field;
    for (size_t i = 1; i < layout->count; i++) {
        if (is_left_to_server(layout, omitted, i, &row))
            continue;
        ph_str cell = take_cell(&row, layout->columns[i].type);
        right &= is_right(r, layout->columns[i].name, cell);
        is_whole |= strcmp(layout->columns[i].name, r->new_field) == 0;
        if (strcmp(layout->columns[i].name, "stack_trace") == 0)
            *listed = listed_in(cell);
    }
    expect(w, right && row.size == 0, "the row of message %u is wrong", r->message->number);
    expect(w, is_whole, "the row of message %u lacks its new field", r->message->number);
    return r;
}

bool header_fits(const ph_row_layout *layout, const ph_schema *schema)
{
    for (size_t i = 0; i < layout->count; i++) {
        const ph_column *column = ph_schema_find(schema, layout->columns[i].name);
        if (!column || strcmp(column->type, layout->columns[i].type) != 0)
            return false;
    }
    return true;
}

static uint64_t hash_of(ph_str bytes)
{
    return ph_hash(bytes, 0);
}

uint64_t hash_insert(const ph_insert *insert)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < insert->layout->count; i++)
        hash = hash * 31 + hash_of(ph_str_of(insert->layout->columns[i].type));
    for (size_t i = 0; i < insert->count; i++)
        hash = hash * 31 + hash_of(insert->rows[i]);
    return hash;
}
