#include "nested.h"

#include "sources.h"

#include <stdlib.h>

#define MAX_GATHERED (2 * PH_MIB) /* this memory is outside the budget */
#define MAX_IDLE_BUFFER (4 * PH_KIB)

/* ---- Compiling ---- */

/* By the server's rule, any Array column with a dot inside its name is part of one. */
static ph_str nested_name_of(const ph_cell *cell)
{
    const char *dot = strchr(cell->name, '.');
    bool is_part = dot && dot[1] && cell->type->kind == PH_TYPE_ARRAY && !cell->type->dimension;
    for (size_t i = 0; i < cell->source_count; i++)
        is_part &= cell->sources[i].field != NULL;
    return (ph_str){cell->name, is_part ? (size_t)(dot - cell->name) : 0};
}

static ph_nested *nested_named(ph_converter *converter, const ph_schema *schema, ph_str name)
{
    for (ph_nested *each = converter->nested; each; each = each->next)
        if (ph_str_equal(each->name, name))
            return each;

    ph_nested *added = PH_NEW(ph_nested);
    *added = (ph_nested){converter->nested, name, .element_fields = ph_fields_new()};
    char *column = ph_str_copy(name);
    if (!ph_schema_find(schema, column))
        added->objects = ph_fields_add(converter->fields, name);
    free(column);
    return converter->nested = added;
}

/* By default, or by a pointer that says the same. */
static bool is_filled_by_name(const ph_converter *converter, const ph_cell *cell)
{
    return cell->source_count &&
           cell->sources->field == ph_fields_find(converter->fields, ph_str_of(cell->name));
}

void ph_nested_find(ph_converter *converter, const ph_schema *schema, const ph_mapping *mapping)
{
    for (size_t i = 0; i < converter->layout.count; i++) {
        ph_cell *cell = &converter->cells[i];
        ph_str name = nested_name_of(cell);
        if (!name.size)
            continue;
        ph_nested *nested = nested_named(converter, schema, name);
        nested->takes_null = mapping->missing_field == PH_MISSING_TYPE_DEFAULT;
        nested->cells = ph_resize(nested->cells, nested->count + 1, sizeof *nested->cells);
        cell->nested_index = nested->count++;
        nested->cells[cell->nested_index] = cell;
        cell->only_field = NULL;
        cell->nested = nested;

        if (is_filled_by_name(converter, cell))
            cell->element_field =
                ph_fields_add(nested->element_fields, ph_str_of(cell->name + name.size + 1));
        if (mapping->field_names == PH_FIELD_NAMES_LOOSE)
            ph_fields_match_loosely(nested->element_fields);
        /* The server would fill a new array with as many zeros as the others have elements. */
        if (ph_schema_find(schema, cell->name)->added_late) {
            converter->columns[i].required_at_restart = !cell->encoder.children->takes_absence;
            cell->encoder.children->takes_absence = true;
        }
    }
}

void ph_nested_free(ph_nested *list)
{
    for (ph_nested *next; list; list = next) {
        next = list->next;
        ph_fields_free(list->element_fields);
        free(list->cells);
        free(list);
    }
}

/* ---- From an array of objects ----
 * One pass over the objects writes one array and gathers the elements of those after it. If they
 * are too large for that, the last are left to a further pass. */

bool ph_nested_is_gathered(const ph_cell *cell)
{
    return cell->nested->is_gathered && cell->element_field && !cell->chosen &&
           cell->state == PH_CELL_WANTED;
}

/* Whether it is an array whose first element that is not null, if any, is an object. */
static bool holds_objects(ph_json *json, ph_json_value value)
{
    if (value.kind != PH_JSON_ARRAY)
        return false;
    const char *at = ph_json_first(json, value);
    while (*at == 'n')
        at = ph_json_pass(json, at);
    return *at == '{' || *at == ']';
}

static bool count_objects(ph_writer *writer, ph_nested *self, const ph_type *type)
{
    static const char *const misshapen = "the arrays of a Nested come from an array of objects";
    ph_json *json = writer->json;
    ph_json_value array = self->objects->value;
    for (const char *at = ph_json_first(json, array); *at != ']'; at = ph_json_pass(json, at)) {
        if (*at != '{' && !(*at == 'n' && self->takes_null))
            return ph_refuse(writer, type, at, misshapen) != NULL;
        self->length++;
    }
    return ph_has_room(writer, self->length * self->count);
}

/* Moves the row's bytes from `start` on to the cell at `index`, if they can be kept. */
static void set_aside(ph_buf *out, size_t start, ph_nested *self, size_t index)
{
    size_t size = out->size - start;
    out->size = start;
    while (self->gathered_size + size > MAX_GATHERED && self->gathered_until > index) {
        ph_buf *dropped = &self->cells[--self->gathered_until]->gathered;
        self->gathered_size -= dropped->size;
        ph_buf_done(dropped);
    }
    if (self->gathered_until > index) {
        ph_buf_add(&self->cells[index]->gathered, out->data + start, size);
        self->gathered_size += size;
    }
}

static const char *read_object(ph_json *json, ph_nested *self, const char *at)
{
    if (*at == '{')
        return ph_fields_read(self->element_fields, json, at);
    ph_fields_clear(self->element_fields);
    return at + strlen("null");
}

static bool write_element(ph_writer *writer, const ph_cell *cell)
{
    const ph_encoder *element = cell->encoder.children;
    if (ph_field_is_ambiguous(cell->element_field))
        return ph_refuse_ambiguous(writer, element->type, cell->element_field);
    return ph_write_field(writer, element, cell->element_field) && ph_has_room(writer, 0);
}

static ph_cell *gather(ph_writer *writer, ph_nested *self, size_t first)
{
    ph_json *json = writer->json;
    self->gathered_size = 0;
    self->gathered_until = self->count;
    for (const char *at = ph_json_first(json, self->objects->value); *at != ']';) {
        at = ph_json_next(json, read_object(json, self, at));
        self->has_other_fields |= self->element_fields->other_count > 0;
        for (size_t i = first; i < self->gathered_until; i++) {
            ph_cell *cell = self->cells[i];
            size_t start = writer->out.size;
            if (!ph_nested_is_gathered(cell))
                continue;
            if (!write_element(writer, cell))
                return cell;
            if (i > first)
                set_aside(&writer->out, start, self, i);
        }
    }
    return NULL;
}

static ph_cell *write_gathered(ph_writer *writer, ph_cell *cell)
{
    ph_buf_add_varint(&writer->out, cell->nested->length);
    if (cell->nested_index >= cell->nested->gathered_until)
        return gather(writer, cell->nested, cell->nested_index);
    if (!ph_has_room(writer, cell->gathered.size))
        return cell;
    ph_buf_add_str(&writer->out, ph_buf_str(&cell->gathered));
    cell->gathered.size = 0;
    if (cell->gathered.capacity > MAX_IDLE_BUFFER)
        ph_buf_done(&cell->gathered);
    return NULL;
}

/* ---- Writing ---- */

ph_cell *ph_nested_prepare(ph_converter *converter, ph_nested *nested)
{
    ph_writer *writer = &converter->writer;
    nested->length = 0;
    nested->has_length = true;
    nested->has_other_fields = false;
    nested->gathered_until = 0;
    nested->is_gathered = nested->objects && holds_objects(writer->json, nested->objects->value);
    for (size_t i = 0; i < nested->count; i++) {
        nested->cells[i]->gathered.size = 0;
        if (!ph_sources_choose(converter, nested->cells[i]))
            return nested->cells[i];
    }

    for (size_t i = 0; nested->is_gathered && i < nested->count; i++) {
        ph_cell *cell = nested->cells[i];
        if (ph_nested_is_gathered(cell))
            return count_objects(writer, nested, cell->type) ? NULL : cell;
    }
    for (size_t i = 0; i < nested->count; i++) {
        ph_json_value value = nested->cells[i]->field->value;
        if (value.kind == PH_JSON_ARRAY) {
            nested->length = ph_json_length(writer->json, value);
            return NULL;
        }
    }
    nested->has_length = false;
    return NULL;
}

static bool refuse_length(ph_writer *writer, const ph_cell *cell)
{
    static const char *const unequal = "the other arrays of its Nested have another length";
    if (cell->field->value.kind != PH_JSON_MISSING)
        ph_refuse(writer, cell->type, cell->field->value.start, unequal);
    else
        writer->fault = (ph_fault){PH_FAULT_MISSING, cell->type, unequal, .field = cell->field};
    return false;
}

static bool write_own_field(ph_writer *writer, const ph_cell *cell)
{
    size_t length = cell->nested->length;
    if (ph_is_given(cell->field)) {
        size_t start = writer->out.size;
        uint64_t count;
        if (!ph_write_field(writer, &cell->encoder, cell->field) ||
            !ph_read_varint(ph_buf_str(&writer->out), &start, &count))
            return false;
        if (!cell->nested->has_length) /* all are strings, under `as: json` */
            length = cell->nested->length = count;
        cell->nested->has_length = true;
        return count == length || refuse_length(writer, cell);
    }

    cell->nested->has_length = true;
    ph_buf_add_varint(&writer->out, length);
    /* An absent array beside others stands for as many absent elements. */
    const ph_encoder *element = cell->encoder.children;
    if (length && !element->takes_absence)
        return refuse_length(writer, cell);
    for (size_t i = 0; i < length; i++)
        if (!ph_write_zero(writer, element->type))
            return false;
    return true;
}

ph_cell *ph_nested_write(ph_writer *writer, ph_cell *cell)
{
    if (ph_nested_is_gathered(cell))
        return write_gathered(writer, cell);
    return write_own_field(writer, cell) ? NULL : cell;
}
