#include "nested.h"

#include "sources.h"
#include "unknown_fields.h"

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

static ph_nested *nested_named(ph_converter *converter, ph_str name)
{
    for (ph_nested *each = converter->nested; each; each = each->next)
        if (ph_str_equal(each->name, name))
            return each;

    ph_nested *added = PH_NEW(ph_nested);
    *added = (ph_nested){converter->nested, name, .element_fields = converter->element_fields};
    return converter->nested = added;
}

/* By default, or by a pointer that says the same. */
static bool is_filled_by_name(const ph_converter *converter, const ph_cell *cell)
{
    return cell->source_count &&
           cell->sources->field == ph_fields_find(converter->fields, ph_str_of(cell->name));
}

static ph_name_ways add_ways(ph_json_field *root, const char *name, ph_field_names matching)
{
    ph_name_ways ways = ph_name_add(root, name, matching);
    for (size_t i = 0; i < ways.count; i++)
        for (ph_json_field *step = ways.ends[i]->parent; step != root; step = step->parent)
            step->marks |= PH_MARK_THROUGH;
    return ways;
}

static void fill_by_name(ph_converter *converter, ph_cell *cell, ph_field_names matching)
{
    cell->ways = add_ways(converter->fields, cell->name, matching);
    cell->element_ways = add_ways(converter->element_fields, cell->name, matching);
    for (size_t i = 0; i < cell->element_ways.count; i++)
        cell->element_ways.ends[i]->marks |= PH_MARK_TAKEN;
}

void ph_nested_find(ph_converter *converter, const ph_schema *schema, const ph_mapping *mapping)
{
    for (size_t i = 0; i < converter->layout.count; i++) {
        ph_cell *cell = &converter->cells[i];
        ph_str name = nested_name_of(cell);
        if (!name.size)
            continue;
        ph_nested *nested = nested_named(converter, name);
        nested->cells = ph_resize(nested->cells, nested->count + 1, sizeof *nested->cells);
        cell->nested_index = nested->count++;
        nested->cells[cell->nested_index] = cell;
        cell->only_field = NULL;
        cell->nested = nested;
        converter->columns[i].nested = name;

        if (is_filled_by_name(converter, cell))
            fill_by_name(converter, cell, mapping->field_names);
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
        for (size_t i = 0; i < list->count; i++) {
            free(list->cells[i]->ways.ends);
            free(list->cells[i]->element_ways.ends);
        }
        free(list->cells);
        free(list);
    }
}

/* ---- One element ---- */

static ph_json_field *same_step(ph_json_field *root, const ph_json_field *step)
{
    return step->parent ? ph_fields_find(same_step(root, step->parent), step->name) : root;
}

static ph_json_field *element_field(ph_json_field *root, const ph_json_field *step)
{
    ph_json_field *field = same_step(root, step);
    field->parent->value = (ph_json_value){0}; /* so that no element is taken for its branch */
    return field;
}

ph_json_field *ph_nested_element_field(ph_converter *converter, const ph_json_field *step)
{
    return element_field(converter->element_fields, step);
}

/* Gives `step` the element at `at`. Returns the next one, or NULL once it has recorded a fault. */
static const char *read_element(ph_writer *writer, const ph_type *type, ph_json_field *step,
                                const char *at)
{
    ph_json *json = writer->json;
    ph_fields_read_value(step, json, at);
    if (*at != '{' && *at != 'n' && !ph_holds_objects(json, step->value) &&
        !ph_json_branch_at(json, at))
        return ph_refuse(writer, type, at, "the arrays of a Nested come from an array of objects");
    writer->left_over |= ph_unknown_below(json, step);
    return ph_json_next(json, ph_json_end(step->value));
}

/* Of the fields where the ways of a name stop, the first array of objects counts, or else a step
 * that names it as a branch. */
static ph_json_field *choose_array(ph_json *json, ph_json_field *so_far, ph_json_field *last)
{
    bool comes_first = !so_far || (last->parent == so_far && ph_field_is_branch(last));
    return comes_first && ph_holds_objects(json, last->value) ? last : so_far;
}

static bool write_element(ph_writer *writer, const ph_cell *cell, const ph_json_field *step,
                          const ph_encoder *encoder);

/* For an array inside an element. */
static bool write_inner_array(ph_writer *writer, const ph_cell *cell, ph_json_field *step,
                              const ph_encoder *encoder)
{
    ph_json_value array = step->value;
    if (encoder->type->kind != PH_TYPE_ARRAY || encoder->type->dimension)
        return ph_refuse(writer, encoder->type, array.start,
                         "the name leads through more arrays than the type has") != NULL;
    size_t offset = writer->out.size;
    size_t count = 0;
    ph_buf_add_byte(&writer->out, 0);
    for (const char *at = ph_json_first(writer->json, array); *at != ']'; count++)
        if (!(at = read_element(writer, encoder->type, step, at)) ||
            !write_element(writer, cell, step, encoder->children))
            return false;
    ph_write_count_at(writer, offset, count);
    ph_fields_set(step, writer->json, array); /* for the next cell */
    return true;
}

/* Writes what the rest of the cell's name finds in the element that `step` has. */
static bool write_element(ph_writer *writer, const ph_cell *cell, const ph_json_field *step,
                          const ph_encoder *encoder)
{
    const ph_json_field *absent = NULL;
    ph_json_field *array = NULL;
    for (size_t i = 1; i < cell->element_ways.count; i++) { /* the first way has only one step */
        ph_json_field *end = cell->element_ways.ends[i];
        bool is_member = end->parent == step && step->value.kind == PH_JSON_OBJECT;
        ph_json_field *last = is_member && ph_is_given(end) ? end : ph_name_follow(step, end);
        if (!last)
            continue;
        for (const ph_json_field *each = last; end->is_loose && each != step; each = each->parent)
            if (ph_field_is_ambiguous(each))
                return ph_refuse_ambiguous(writer, encoder->type, each);
        if (last == end && ph_is_given(end))
            return encoder->write(writer, encoder, end->value) && ph_has_room(writer, 0);
        if (last == end || !absent)
            absent = end;
        array = choose_array(writer->json, array, last);
    }
    return (array ? write_inner_array(writer, cell, array, encoder)
                  : ph_write_absent(writer, encoder, absent)) &&
           ph_has_room(writer, 0);
}

/* ---- From an array of objects ----
 * One pass over the objects writes one array and gathers the elements of those after it. If they
 * are too large for that, the last are left to a further pass. */

bool ph_nested_is_gathered(const ph_cell *cell)
{
    return cell->array && !cell->chosen && cell->state == PH_CELL_WANTED;
}

static void drop_gathered(ph_nested *self, ph_cell *cell)
{
    self->gathered_size -= cell->gathered.size;
    cell->is_gathered = false;
    cell->gathered.size = 0;
    if (cell->gathered.capacity > MAX_IDLE_BUFFER)
        ph_buf_done(&cell->gathered);
}

/* Moves the row's bytes from `start` on to the cell, if they can be kept. */
static void set_aside(ph_buf *out, size_t start, ph_nested *self, ph_cell *cell)
{
    size_t size = out->size - start;
    out->size = start;
    for (size_t i = self->count; self->gathered_size + size > MAX_GATHERED && cell->is_gathered;)
        drop_gathered(self, self->cells[--i]);
    if (cell->is_gathered) {
        ph_buf_add(&cell->gathered, out->data + start, size);
        self->gathered_size += size;
    }
}

static ph_cell *gather(ph_writer *writer, ph_nested *self, ph_cell *first)
{
    ph_cell **later = self->cells + first->nested_index + 1;
    ph_cell **end = self->cells + self->count;
    for (ph_cell **each = later; each < end; each++) {
        if ((*each)->array == first->array) {
            drop_gathered(self, *each);
            (*each)->is_gathered = ph_nested_is_gathered(*each);
        }
    }
    ph_json_field *step = element_field(self->element_fields, first->array);
    for (const char *at = ph_json_first(writer->json, first->array->value); *at != ']';) {
        if (!(at = read_element(writer, first->type, step, at)) ||
            !write_element(writer, first, step, first->encoder.children))
            return first;
        for (ph_cell **each = later; each < end; each++) {
            ph_cell *cell = *each;
            size_t start = writer->out.size;
            if (!cell->is_gathered || cell->array != first->array)
                continue;
            if (!write_element(writer, cell, step, cell->encoder.children))
                return cell;
            set_aside(&writer->out, start, self, cell);
        }
    }
    return NULL;
}

static ph_cell *write_gathered(ph_writer *writer, ph_cell *cell)
{
    ph_buf_add_varint(&writer->out, cell->nested->length);
    if (!cell->is_gathered)
        return gather(writer, cell->nested, cell);
    if (!ph_has_room(writer, cell->gathered.size))
        return cell;
    ph_buf_add_str(&writer->out, ph_buf_str(&cell->gathered));
    drop_gathered(cell->nested, cell);
    return NULL;
}

/* ---- Writing ---- */

static const char unequal[] = "the other arrays of its Nested have another length";

/* The array of objects that the cell's name meets in the record, or NULL. */
static ph_json_field *find_array(ph_converter *converter, const ph_cell *cell)
{
    ph_json_field *array = NULL;
    for (size_t i = 1; i < cell->ways.count; i++) {
        ph_json_field *last = ph_name_follow(converter->fields, cell->ways.ends[i]);
        if (last != cell->ways.ends[i])
            array = choose_array(converter->writer.json, array, last);
    }
    return array;
}

/* Takes the length from the arrays of objects, if any. Returns NULL, or the cell of the fault. */
static ph_cell *count_objects(ph_writer *writer, ph_nested *self)
{
    const ph_json_field *counted = NULL;
    for (size_t i = 0; i < self->count; i++) {
        ph_cell *cell = self->cells[i];
        if (!ph_nested_is_gathered(cell) || cell->array == counted)
            continue;
        counted = cell->array;
        size_t length = ph_json_length(writer->json, counted->value);
        if (self->has_length && length != self->length) {
            ph_refuse(writer, cell->type, counted->value.start, unequal);
            return cell;
        }
        self->length = length;
        self->has_length = true;
        if (!ph_has_room(writer, length * self->count))
            return cell;
    }
    return NULL;
}

ph_cell *ph_nested_prepare(ph_converter *converter, ph_nested *nested)
{
    ph_writer *writer = &converter->writer;
    nested->length = nested->gathered_size = 0;
    nested->has_length = false;
    for (size_t i = 0; i < nested->count; i++) {
        ph_cell *cell = nested->cells[i];
        cell->gathered.size = 0;
        cell->is_gathered = false;
        cell->array = find_array(converter, cell);
    }
    for (size_t i = 0; i < nested->count; i++)
        if (!ph_sources_choose(converter, nested->cells[i]))
            return nested->cells[i];

    ph_cell *failed = count_objects(writer, nested);
    for (size_t i = 0; !nested->has_length && i < nested->count; i++) {
        ph_json_value value = nested->cells[i]->field->value;
        if (value.kind == PH_JSON_ARRAY) {
            nested->length = ph_json_length(writer->json, value);
            nested->has_length = true;
        }
    }
    return failed;
}

static bool refuse_length(ph_writer *writer, const ph_cell *cell)
{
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
