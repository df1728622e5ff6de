#include "nested.h"

#define MAX_GATHERED (2 * PH_MIB) /* this memory is outside the budget */
#define MAX_IDLE_BUFFER (4 * PH_KIB)

static struct cell *cell_at(struct row_scratch *row, const struct nested *nested, size_t index)
{
    return &row->cells[nested->columns[index]];
}

static struct nested_arrays *arrays_of(struct row_scratch *row, const struct nested *nested)
{
    return &row->nesteds[nested - row->plan->nesteds];
}

/* ---- One element ---- */

/* Gives `step` the element at `at`. Returns the next one, or NULL once it has recorded a fault. */
static const char *read_element(struct writer *writer, const ph_type *type, ph_json_field *step,
                                const char *at)
{
    ph_json *json = writer->json;
    ph_fields_read_value(step, json, at);
    if (*at != '{' && *at != 'n' && !names_can_go_through(json, step->value) &&
        !ph_json_branch_at(json, at))
        return writer_refuse(writer, type, at,
                             "the arrays of a Nested come from an array of objects");
    writer->left_over |= names_left_below(json, step);
    return ph_json_next(json, ph_json_end(step->value));
}

static bool write_element(struct row_scratch *row, const struct column *column,
                          const ph_json_field *step, const struct encoder *encoder);

/* For an array inside an element. */
static bool write_inner_array(struct row_scratch *row, const struct column *column,
                              ph_json_field *step, const struct encoder *encoder)
{
    struct writer *writer = &row->writer;
    ph_json_value array = step->value;
    if (encoder->type->kind != PH_TYPE_ARRAY || encoder->type->dimension) {
        writer_refuse(writer, encoder->type, array.start,
                      "the name leads through more arrays than the type has");
        return false;
    }
    size_t offset = writer->out.size;
    size_t count = 0;
    ph_buf_add_byte(&writer->out, 0);
    for (const char *at = ph_json_first(writer->json, array); *at != ']'; count++) {
        at = read_element(writer, encoder->type, step, at);
        if (!at || !write_element(row, column, step, encoder->children))
            return false;
    }
    writer_put_count(writer, offset, count);
    ph_fields_set(step, writer->json, array); /* for the next cell */
    return true;
}

/* Writes what the rest of the column's name finds in the element that `step` has. */
static bool write_element(struct row_scratch *row, const struct column *column,
                          const ph_json_field *step, const struct encoder *encoder)
{
    struct writer *writer = &row->writer;
    const ph_json_field *absent = NULL;
    ph_json_field *array = NULL;
    for (size_t i = 1; i < column->element_ways.count; i++) { /* the first way has only one step */
        ph_json_field *end = column->element_ways.ends[i];
        bool is_member = end->parent == step && step->value.kind == PH_JSON_OBJECT;
        ph_json_field *last = is_member && field_is_given(end) ? end : names_follow(step, end);
        if (!last)
            continue;
        for (const ph_json_field *each = last; end->is_loose && each != step; each = each->parent)
            if (ph_field_is_ambiguous(each))
                return row_refuse_ambiguous(row, encoder->type, each);
        if (last == end && field_is_given(end))
            return encoder->write(writer, encoder, end->value) && writer_has_room(writer, 0);
        if (last == end || !absent)
            absent = end;
        array = names_choose_array(writer->json, array, last);
    }
    return (array ? write_inner_array(row, column, array, encoder)
                  : encoder_write_absent(writer, encoder, absent)) &&
           writer_has_room(writer, 0);
}

/* ---- From an array of objects ----
 * One pass over the objects writes one array and gathers the elements of those after it. If they
 * are too large for that, the last are left to a further pass. */

static void drop_gathered(struct nested_arrays *arrays, struct cell *cell)
{
    arrays->gathered_size -= cell->gathered.size;
    cell->is_gathered = false;
    cell->gathered.size = 0;
    if (cell->gathered.capacity > MAX_IDLE_BUFFER)
        ph_buf_done(&cell->gathered);
}

/* Moves the row's bytes from `start` on to the cell, if they can be kept. */
static void move_to_cell(struct row_scratch *row, size_t start, struct nested_arrays *arrays,
                         struct cell *cell)
{
    const struct nested *nested = cell->column->nested;
    ph_buf *out = &row->writer.out;
    size_t size = out->size - start;
    out->size = start;
    for (size_t i = nested->count; arrays->gathered_size + size > MAX_GATHERED && cell->is_gathered;
         i--)
        drop_gathered(arrays, cell_at(row, nested, i - 1));
    if (cell->is_gathered) {
        ph_buf_add(&cell->gathered, out->data + start, size);
        arrays->gathered_size += size;
    }
}

static bool gather(struct row_scratch *row, struct nested_arrays *arrays, struct cell *first)
{
    struct writer *writer = &row->writer;
    const struct column *column = first->column;
    const struct nested *nested = column->nested;
    for (size_t i = column->nested_index + 1; i < nested->count; i++) {
        struct cell *later = cell_at(row, nested, i);
        if (later->array == first->array) {
            drop_gathered(arrays, later);
            later->is_gathered = cell_is_from_objects(later);
        }
    }
    ph_json_field *step = names_step_for_elements(row->plan->element_fields, first->array);
    for (const char *at = ph_json_first(writer->json, first->array->value); *at != ']';) {
        at = read_element(writer, column->type, step, at);
        if (!at || !write_element(row, column, step, column->encoder.children))
            return row_fail(row, first);
        for (size_t i = column->nested_index + 1; i < nested->count; i++) {
            struct cell *later = cell_at(row, nested, i);
            size_t start = writer->out.size;
            if (!later->is_gathered || later->array != first->array)
                continue;
            if (!write_element(row, later->column, step, later->column->encoder.children))
                return row_fail(row, later);
            move_to_cell(row, start, arrays, later);
        }
    }
    return true;
}

static bool write_from_objects(struct row_scratch *row, struct nested_arrays *arrays,
                               struct cell *cell)
{
    struct writer *writer = &row->writer;
    ph_buf_add_varint(&writer->out, arrays->length);
    if (!cell->is_gathered)
        return gather(row, arrays, cell);
    if (!writer_has_room(writer, cell->gathered.size))
        return row_fail(row, cell);
    ph_buf_add_str(&writer->out, ph_buf_str(&cell->gathered));
    drop_gathered(arrays, cell);
    return true;
}

/* ---- Writing ---- */

static const char unequal[] = "the other arrays of its Nested have another length";

/* The array of objects that the column's name meets in the record, or NULL. */
static ph_json_field *find_array(const struct row_scratch *row, const struct column *column)
{
    ph_json_field *array = NULL;
    for (size_t i = 1; i < column->ways.count; i++) {
        ph_json_field *last = names_follow(row->plan->fields, column->ways.ends[i]);
        if (last != column->ways.ends[i])
            array = names_choose_array(row->json, array, last);
    }
    return array;
}

/* Takes the length from the arrays of objects, if any. */
static bool count_objects(struct row_scratch *row, const struct nested *nested,
                          struct nested_arrays *arrays)
{
    const ph_json_field *counted = NULL;
    for (size_t i = 0; i < nested->count; i++) {
        struct cell *cell = cell_at(row, nested, i);
        if (!cell_is_from_objects(cell) || cell->array == counted)
            continue;
        counted = cell->array;
        size_t length = ph_json_length(row->json, counted->value);
        if (arrays->has_length && length != arrays->length) {
            writer_refuse(&row->writer, cell->column->type, counted->value.start, unequal);
            return row_fail(row, cell);
        }
        arrays->length = length;
        arrays->has_length = true;
        if (!writer_has_room(&row->writer, length * nested->count))
            return row_fail(row, cell);
    }
    return true;
}

bool nested_prepare(struct row_scratch *row, const struct nested *nested)
{
    struct nested_arrays *arrays = arrays_of(row, nested);
    *arrays = (struct nested_arrays){0};
    for (size_t i = 0; i < nested->count; i++) {
        struct cell *cell = cell_at(row, nested, i);
        cell->gathered.size = 0;
        cell->is_gathered = false;
        cell->array = find_array(row, cell->column);
    }
    for (size_t i = 0; i < nested->count; i++)
        if (!row_choose_source(row, cell_at(row, nested, i)))
            return row_fail(row, cell_at(row, nested, i));
    if (!count_objects(row, nested, arrays))
        return false;

    for (size_t i = 0; !arrays->has_length && i < nested->count; i++) {
        const ph_json_field *field = cell_at(row, nested, i)->field;
        if (field->value.kind == PH_JSON_ARRAY) {
            arrays->length = ph_json_length(row_json_of(row, field), field->value);
            arrays->has_length = true;
        }
    }
    return true;
}

static bool refuse_length(struct writer *writer, const struct cell *cell)
{
    if (cell->field->value.kind != PH_JSON_MISSING)
        writer_refuse(writer, cell->column->type, cell->field->value.start, unequal);
    else
        writer->fault = (struct fault){.kind = FAULT_MISSING,
                                       .type = cell->column->type,
                                       .reason = unequal,
                                       .field = cell->field};
    return false;
}

static bool write_own_field(struct writer *writer, struct nested_arrays *arrays,
                            const struct cell *cell)
{
    size_t length = arrays->length;
    if (field_is_given(cell->field)) {
        size_t start = writer->out.size;
        uint64_t count;
        if (!encoder_write_field(writer, &cell->column->encoder, cell->field) ||
            !ph_read_varint(ph_buf_str(&writer->out), &start, &count))
            return false;
        if (!arrays->has_length) /* all are strings, under `as: json` */
            length = arrays->length = count;
        arrays->has_length = true;
        return count == length || refuse_length(writer, cell);
    }

    arrays->has_length = true;
    ph_buf_add_varint(&writer->out, length);
    /* An absent array beside others stands for as many absent elements. */
    const struct encoder *element = cell->column->encoder.children;
    if (length && !element->takes_absence)
        return refuse_length(writer, cell);
    for (size_t i = 0; i < length; i++)
        if (!writer_add_zero(writer, element->type))
            return false;
    return true;
}

bool nested_write(struct row_scratch *row, struct cell *cell)
{
    struct nested_arrays *arrays = arrays_of(row, cell->column->nested);
    if (cell_is_from_objects(cell))
        return write_from_objects(row, arrays, cell);
    return write_own_field(&row->writer, arrays, cell) || row_fail(row, cell);
}
