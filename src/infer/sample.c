#include "sample.h"

#include "declared.h"

#include <stdlib.h>

#define MAX_SHAPES 64

/* ---- Copies of shapes ----
 * They lack what decides no type, such as `symbols`. */

static bool are_equal(const ph_shape *a, const ph_shape *b)
{
    bool equal = a->kind == b->kind && a->is_optional == b->is_optional &&
                 a->precision == b->precision && a->scale == b->scale && a->size == b->size &&
                 a->child_count == b->child_count && ph_texts_equal(a->name, b->name) &&
                 ph_texts_equal(a->branch_name, b->branch_name);
    for (size_t i = 0; equal && i < a->child_count; i++)
        equal = are_equal(&a->children[i], &b->children[i]);
    return equal;
}

static ph_shape copy_of(const ph_shape *shape)
{
    ph_shape *children = ph_alloc_zero(shape->child_count, sizeof *children);
    for (size_t i = 0; i < shape->child_count; i++)
        children[i] = copy_of(&shape->children[i]);
    return (ph_shape){
        .kind = shape->kind,
        .name = ph_strdup_or_null(shape->name),
        .branch_name = ph_strdup_or_null(shape->branch_name),
        .is_optional = shape->is_optional,
        .precision = shape->precision,
        .scale = shape->scale,
        .size = shape->size,
        .children = children,
        .child_count = shape->child_count,
    };
}

static void copy_done(const ph_shape *copy)
{
    for (size_t i = 0; i < copy->child_count; i++)
        copy_done(&copy->children[i]);
    free((void *)copy->children);
    free((void *)copy->name);
    free((void *)copy->branch_name);
}

static void keep_shape(struct sample *sample, const ph_shape *shape)
{
    for (size_t i = 0; i < sample->shape_count; i++)
        if (are_equal(&sample->shapes[i], shape))
            return;
    if (sample->shape_count < MAX_SHAPES)
        PH_APPEND(sample->shapes, sample->shape_count, copy_of(shape));
}

/* ---- Setting up ---- */

static void init_column(struct sampled_column *column, const ph_column_settings *settings,
                        const struct sampled_target *target)
{
    column->settings = settings;
    column->sources = ph_alloc_zero(settings->source_count, sizeof *column->sources);
    bool goes_by_name = !settings->source_count && !settings->value;
    for (size_t i = 0; i < settings->source_count; i++) {
        column->sources[i] = ph_resolver_add(target->resolver, &settings->sources[i]);
        goes_by_name |= settings->sources[i].kind == PH_SOURCE_NONE;
    }
    if (!goes_by_name)
        return;
    column->own_field =
        ph_fields_add(ph_resolver_record_fields(target->resolver), ph_str_of(settings->name));
    if (target->mapping->field_names == PH_FIELD_NAMES_LOOSE)
        ph_field_match_loosely(column->own_field);
}

void sample_init(struct sample *sample, const ph_config *config)
{
    *sample = (struct sample){.config = config};
    sample->targets = ph_alloc_zero(config->target_count, sizeof *sample->targets);
    for (size_t i = 0; i < config->target_count; i++) {
        struct sampled_target *target = &sample->targets[i];
        const ph_mapping *mapping = target->mapping = &config->targets[i].mapping;
        target->resolver = ph_resolver_new();
        target->columns = ph_alloc_zero(mapping->column_count, sizeof *target->columns);
        for (size_t k = 0; k < mapping->column_count; k++)
            init_column(&target->columns[k], &mapping->columns[k], target);
    }
}

void sample_done(struct sample *sample)
{
    for (size_t i = 0; i < sample->config->target_count; i++) {
        struct sampled_target *target = &sample->targets[i];
        for (size_t k = 0; k < target->mapping->column_count; k++) {
            values_done(&target->columns[k].values);
            free(target->columns[k].sources);
        }
        free(target->columns);
        values_done(&target->records);
        ph_resolver_free(target->resolver);
    }
    free(sample->targets);
    for (size_t i = 0; i < sample->shape_count; i++)
        copy_done(&sample->shapes[i]);
    free(sample->shapes);
    ph_json_done(&sample->json);
    ph_json_done(&sample->scratch);
}

const ph_json_field *sample_read_part(const struct sampled_target *target, ph_str name)
{
    const ph_json_field *root = ph_resolver_record_fields(target->resolver);
    for (size_t i = 0; i < root->child_count; i++)
        if (root->children[i]->is_loose ? ph_names_match_loosely(root->children[i]->name, name)
                                        : ph_str_equal(root->children[i]->name, name))
            return root->children[i];
    return NULL;
}

/* ---- Copying values ---- */

static void keep_json(struct sample *sample, struct values *values, ph_json_value value)
{
    ph_buf *text = &sample->json.text;
    size_t start = text->size;
    ph_buf_add(text, value.start, value.size);
    ph_buf_add_byte(text, ' ');
    values_add(values, &sample->json, text->data + start);
}

static void keep_text(struct sample *sample, struct sampled_column *column, ph_str text)
{
    if (column->settings->as != PH_AS_JSON) {
        size_t start = sample->json.text.size;
        ph_buf_add_json_string(&sample->json.text, text);
        values_add(&column->values, &sample->json, sample->json.text.data + start);
        return;
    }
    ph_json *scratch = &sample->scratch;
    ph_json_value value;
    if (ph_json_read(scratch, ph_json_skip_space(scratch, ph_json_load(scratch, text)), 0, &value))
        keep_json(sample, &column->values, value);
    else
        column->values.is_optional = true;
}

/* The whole record is left out, since its column is a String whatever it holds. */
static ph_resolved resolve_column(const struct sampled_column *column, const ph_record *record)
{
    const ph_column_settings *settings = column->settings;
    if (settings->value)
        return (ph_resolved){.kind = PH_RESOLVED_TEXT, .text = ph_str_of(settings->value)};
    for (size_t i = 0; i < settings->source_count; i++) {
        ph_resolved value = ph_resolve(column->sources[i], record);
        if (value.kind > PH_RESOLVED_NULL && settings->sources[i].kind != PH_SOURCE_RECORD)
            return value;
    }
    if (column->own_field && column->own_field->value.kind > PH_JSON_NULL)
        return (ph_resolved){.kind = PH_RESOLVED_JSON, .json = column->own_field->value};
    return (ph_resolved){.kind = PH_RESOLVED_MISSING};
}

static void keep_column(struct sample *sample, struct sampled_column *column,
                        const ph_record *record)
{
    ph_resolved value = resolve_column(column, record);
    if (value.kind == PH_RESOLVED_MISSING)
        column->values.is_optional = true;
    else if (value.kind == PH_RESOLVED_TEXT)
        keep_text(sample, column, value.text);
    else if (column->settings->as == PH_AS_JSON && value.json.kind == PH_JSON_STRING)
        keep_text(sample, column, ph_json_text(&record->document->json, value.json));
    else
        keep_json(sample, &column->values, value.json);
}

static void note_metadata(struct sampled_target *target, const ph_message *message)
{
    target->has_ordering_key |= message->ordering_key.size > 0;
    for (size_t i = 0; i < message->attribute_count; i++)
        target->has_attributes |=
            !ph_str_starts_with(message->attributes[i].name, PH_STR("googclient_"));
}

void sample_add(struct sample *sample, const ph_record *record, size_t target_index,
                const ph_shape *shape)
{
    struct sampled_target *target = &sample->targets[target_index];
    if (record->document) {
        const ph_json_field *root = ph_resolver_record_fields(target->resolver);
        if (!ph_resolver_read(target->resolver, record, &(ph_refusal){0}) ||
            root->value.kind != PH_JSON_OBJECT)
            return;
        sample->json.has_typed_values |= record->document->json.has_typed_values;
        keep_json(sample, &target->records, root->value);
    }
    if (shape)
        keep_shape(sample, shape);
    target->record_count++;
    note_metadata(target, record->message);
    for (size_t i = 0; i < target->mapping->column_count; i++)
        keep_column(sample, &target->columns[i], record);
}

/* ---- What schemas declare ---- */

static void declare_records(struct values *records, struct declared_query query)
{
    query.source = &(const ph_source){.kind = PH_SOURCE_RECORD, .text = ""};
    struct declared found = declared_find(&query);
    for (size_t i = 0; i < found.count; i++) {
        const ph_shape *shape = found.shapes[i].shape;
        if (shape->kind == PH_SHAPE_RECORD || shape->kind == PH_SHAPE_MAP)
            PH_APPEND(records->shapes, records->shape_count, shape);
    }
    free(found.shapes);
}

/* A name's values are not collected through arrays, so neither are its shapes. */
static void declare_source(struct values *values, const struct declared_query *query)
{
    struct declared found = declared_find(query);
    values->is_optional |= found.is_optional;
    for (size_t i = 0; i < found.count; i++)
        if (query->source || !found.shapes[i].array_count)
            values_add_shape(values, found.shapes[i].shape);
    free(found.shapes);
}

static void declare_column(struct sampled_column *column, struct declared_query query)
{
    const ph_column_settings *settings = column->settings;
    if (settings->as == PH_AS_JSON)
        return;
    query.name = settings->name;
    if (column->own_field)
        declare_source(&column->values, &query);
    for (size_t i = 0; i < settings->source_count; i++) {
        query.source = &settings->sources[i];
        if (query.source->kind == PH_SOURCE_POINTER ||
            query.source->kind == PH_SOURCE_MESSAGE_POINTER)
            declare_source(&column->values, &query);
    }
}

static void declare_target(struct sampled_target *target, struct declared_query query)
{
    query.matching = target->mapping->field_names;
    declare_records(&target->records, query);
    for (size_t i = 0; i < target->mapping->column_count; i++)
        declare_column(&target->columns[i], query);
}

void sample_finish(struct sample *sample)
{
    ph_json_index(&sample->json, sample->json.has_typed_values);

    const ph_payload_settings *payload = &sample->config->payload;
    struct declared_query query = {.splits = payload->split};
    for (size_t way = 0; way < PH_MAX(payload->records_at_count, 1); way++) {
        query.records_at = payload->records_at_count ? payload->records_at[way] : NULL;
        for (size_t i = 0; i < sample->shape_count; i++) {
            query.message = &sample->shapes[i];
            for (size_t k = 0; k < sample->config->target_count; k++)
                declare_target(&sample->targets[k], query);
        }
    }
}
