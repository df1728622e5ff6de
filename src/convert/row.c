#include "row.h"

#include "pubhouse/json/unwrap.h"

#include <stdlib.h>

void row_init(struct row_scratch *row, const struct plan *plan)
{
    *row = (struct row_scratch){
        .writer.name_seed = ph_random_seed(),
        .plan = plan,
        .cells = ph_alloc_zero(plan->layout.count, sizeof(struct cell)),
        .nesteds = ph_alloc_zero(plan->nested_count, sizeof(struct nested_arrays)),
        .unknown.parents = ph_alloc_zero(plan->tuple_source_count, sizeof(struct parent_search)),
    };
    for (size_t i = 0; i < plan->layout.count; i++)
        row->cells[i].column = &plan->columns[i];
    ph_json_load(&row->no_fields, PH_STR("{}"));
}

void row_trim(struct row_scratch *row)
{
    writer_release(&row->writer);
    ph_json_done(&row->made);
    for (size_t i = 0; i < row->plan->layout.count; i++)
        ph_buf_done(&row->cells[i].gathered);
}

void parent_cache_done(struct parent_cache *cache)
{
    ph_buf_done(&cache->bytes);
    free(cache->refusal);
}

void row_done(struct row_scratch *row)
{
    row_trim(row);
    for (size_t i = 0; i < row->plan->layout.count; i++)
        parent_cache_done(&row->cells[i].cache);
    free(row->cells);
    free(row->nesteds);
    if (row->adder.free)
        row->adder.free(row->adder.context);
    free(row->new_values);
    free(row->dropped);
    free(row->refusals);
    ph_json_done(&row->no_fields);
    ph_buf_done(&row->unknown.readers);
    ph_buf_done(&row->unknown.path);
    for (size_t i = 0; i < row->plan->tuple_source_count; i++)
        ph_buf_done(&row->unknown.parents[i].first_path);
    free(row->unknown.parents);
}

bool row_value_is_empty(const struct row_scratch *row, ph_json *json, ph_json_value value)
{
    if (value.kind >= PH_JSON_ARRAY) {
        char first = *ph_json_first(json, value);
        if (json->has_typed_values)
            return first == ']' && !ph_json_branch_at(json, value.start);
        return first == ']' || first == '}';
    }
    return value.kind <= PH_JSON_NULL ||
           (value.kind == PH_JSON_STRING && row->plan->empty_is_missing &&
            value.size == strlen("\"\""));
}

/* ---- Faults ---- */

bool row_refuse_ambiguous(struct row_scratch *row, const ph_type *type, const ph_json_field *field)
{
    row->writer.fault = (struct fault){.kind = FAULT_AMBIGUOUS, .type = type, .field = field};
    return false;
}

ph_refusal *row_add_refusal(struct row_scratch *row)
{
    row->refusals = ph_grow(row->refusals, row->refusal_count, sizeof *row->refusals);
    return &row->refusals[row->refusal_count++];
}

void row_forget_faults(struct row_scratch *row)
{
    for (size_t i = 0; i < row->plan->layout.count; i++)
        row->cells[i].state = CELL_WANTED;
    row->refusal_count = 0;
}

/* ---- Sources ---- */

bool row_source_text(const struct row_scratch *row, const struct column *column,
                     const struct column_source *source, ph_str *text)
{
    if (source->origin == FROM_CONSTANT) {
        *text = ph_str_of(column->settings.value);
        return true;
    }
    ph_resolved resolved = ph_resolve(source->bound, row->record);
    if (resolved.kind == PH_RESOLVED_TEXT)
        *text = resolved.text;
    return resolved.kind == PH_RESOLVED_TEXT;
}

static const ph_json_field *ambiguous_step(const ph_json_field *field)
{
    while (field && !ph_field_is_ambiguous(field))
        field = field->parent;
    return field;
}

/* Names and pointers share a tree, so a field may have a value that only the other way leads to. */
static bool leads_to_value(const struct row_scratch *row, const struct column_source *source)
{
    if (source->field->value.kind == PH_JSON_MISSING)
        return false;
    if (source->bound)
        return ph_resolve(source->bound, row->record).kind != PH_RESOLVED_MISSING;
    for (const ph_json_field *step = source->field; step->parent; step = step->parent)
        if (!names_step_is_taken(step))
            return false;
    return true;
}

static bool has_value(const struct row_scratch *row, const struct cell *cell,
                      const struct column_source *source)
{
    const struct encoder *encoder = &cell->column->encoder;
    if (source->field)
        return leads_to_value(row, source) &&
               (cell_has_cached(cell, source->field) ||
                !encoder_value_is_missing(row_json_of(row, source->field), encoder,
                                          source->field->value));
    if (source->origin == FROM_METADATA || source->origin == FROM_UNKNOWN_FIELDS)
        return true;
    ph_str text;
    return row_source_text(row, cell->column, source, &text) &&
           !encoder_text_is_missing(encoder, text);
}

/* For a source without a value: only `as: unwrap` makes such of an object. */
static bool stands_for_null(const struct row_scratch *row, const struct column_source *source)
{
    const ph_json_field *field = source->field;
    return field && field->value.kind == PH_JSON_OBJECT && leads_to_value(row, source) &&
           ph_json_without_wrappers(row_json_of(row, field), field->value).kind == PH_JSON_NULL;
}

bool row_choose_source(struct row_scratch *row, struct cell *cell)
{
    static const ph_json_field absent;
    static const ph_json_field null = {.value.kind = PH_JSON_NULL};
    const struct column *column = cell->column;
    cell->chosen = NULL;
    cell->field = &absent;
    for (size_t i = 0; i < column->source_count && cell->state == CELL_WANTED; i++) {
        const struct column_source *source = &column->sources[i];
        const ph_json_field *field = source->field;
        if (source->origin == FROM_NAME && field->is_loose && ambiguous_step(field))
            return row_refuse_ambiguous(row, column->type, ambiguous_step(field));
        if (has_value(row, cell, source)) {
            cell->chosen = source;
            cell->field = field ? field : &absent;
            break;
        }
        if (field && field->value.kind == PH_JSON_NULL && leads_to_value(row, source))
            cell->field = field;
        else if (column->encoder.is_nullable && stands_for_null(row, source))
            cell->field = &null;
    }
    return true;
}
