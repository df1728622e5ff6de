/* A Nested that the server has flattened into the arrays `n.a`, `n.b` and so on. A message gives
 * them one by one, or together as "n": [{"a": .., "b": ..}]. */
#include "converter.h"

#include <stdlib.h>

/* ---- Compiling ---- */

/* By the server's rule, any Array column with a dot inside its name is part of one. */
static ph_str nested_name_of(const ph_cell *cell)
{
    const char *dot = strchr(cell->name, '.');
    bool is_part =
        dot && dot[1] && cell->field && cell->type->kind == PH_TYPE_ARRAY && !cell->type->dimension;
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

void ph_nested_find(ph_converter *converter, const ph_schema *schema, ph_missing_field missing)
{
    for (size_t i = 0; i < converter->layout.count; i++) {
        ph_cell *cell = &converter->cells[i];
        ph_str name = nested_name_of(cell);
        if (!name.size)
            continue;
        ph_nested *nested = nested_named(converter, schema, name);
        nested->takes_null = missing == PH_MISSING_TYPE_DEFAULT;
        nested->cells = ph_resize(nested->cells, nested->count + 1, sizeof *nested->cells);
        nested->cells[nested->count++] = cell;
        cell->source = PH_FROM_NESTED;
        cell->nested = nested;

        bool is_mapped = cell->field->parent != converter->fields ||
                         !ph_str_equal(cell->field->name, ph_str_of(cell->name));
        if (!is_mapped)
            cell->element_field =
                ph_fields_add(nested->element_fields, ph_str_of(cell->name + name.size + 1));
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

/* ---- From an array of objects ---- */

bool ph_nested_is_gathered(const ph_cell *cell)
{
    return cell->nested->is_gathered && cell->element_field && !ph_is_given(cell->field);
}

/* Elements are written at the end of the row and moved from there. Until all are back, the row's
 * limit is lower by as much. */
static bool gather_element(ph_writer *writer, ph_cell *cell)
{
    size_t start = writer->out.size;
    if (!ph_write_field(writer, cell->encoder.children, cell->element_field) ||
        !ph_has_room(writer, 0))
        return false;
    size_t size = writer->out.size - start;
    if (size)
        ph_buf_add(&cell->gathered, writer->out.data + start, size);
    writer->out.size = start;
    writer->limit -= size;
    return true;
}

static const ph_cell *gather(ph_writer *writer, ph_nested *self, const ph_cell *first)
{
    static const char *const misshapen = "the arrays of a Nested come from an array of objects";
    ph_json *json = &writer->json;
    ph_json_value array = self->objects->value;
    if (array.kind != PH_JSON_ARRAY) {
        ph_refuse(writer, first->type, array.start, misshapen);
        return first;
    }
    for (const char *at = ph_json_first(json, array); *at != ']'; self->length++) {
        const char *end;
        if (*at == '{') {
            end = ph_fields_read(self->element_fields, json, at);
        } else if (*at == 'n' && self->takes_null) {
            ph_fields_clear(self->element_fields);
            end = at + strlen("null");
        } else {
            ph_refuse(writer, first->type, at, misshapen);
            return first;
        }
        for (size_t i = 0; i < self->count; i++)
            if (ph_nested_is_gathered(self->cells[i]) && !gather_element(writer, self->cells[i]))
                return self->cells[i];
        at = ph_json_next(json, end);
    }
    return NULL;
}

/* ---- Writing ---- */

const ph_cell *ph_nested_prepare(ph_writer *writer, ph_nested *nested)
{
    nested->length = 0;
    nested->is_gathered = nested->objects && ph_is_given(nested->objects);
    for (size_t i = 0; i < nested->count; i++)
        nested->cells[i]->gathered.size = 0;

    for (size_t i = 0; nested->is_gathered && i < nested->count; i++)
        if (ph_nested_is_gathered(nested->cells[i]))
            return gather(writer, nested, nested->cells[i]);
    for (size_t i = 0; i < nested->count; i++) {
        ph_json_value value = nested->cells[i]->field->value;
        if (value.kind == PH_JSON_ARRAY) {
            nested->length = ph_json_length(&writer->json, value);
            break;
        }
    }
    return NULL;
}

static size_t read_varint(const char *at)
{
    size_t value = (uint8_t)*at & 0x7f;
    return (uint8_t)*at & 0x80 ? value | read_varint(at + 1) << 7 : value;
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

bool ph_nested_write(ph_writer *writer, ph_cell *cell)
{
    size_t length = cell->nested->length;
    if (ph_is_given(cell->field)) {
        size_t start = writer->out.size;
        return ph_write_array(writer, &cell->encoder, cell->field->value) &&
               (read_varint(writer->out.data + start) == length || refuse_length(writer, cell));
    }

    ph_buf_add_varint(&writer->out, length);
    if (ph_nested_is_gathered(cell)) {
        ph_buf_add_str(&writer->out, ph_buf_str(&cell->gathered));
        writer->limit += cell->gathered.size;
        return true;
    }
    /* An absent array beside others stands for as many absent elements. */
    const ph_encoder *element = cell->encoder.children;
    if (length && !element->takes_absence)
        return refuse_length(writer, cell);
    for (size_t i = 0; i < length; i++)
        if (!ph_write_zero(writer, element->type))
            return false;
    return true;
}
