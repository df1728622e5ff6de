#include "sample.h"

#include <stdlib.h>

/* ---- Setting up ---- */

static void init_column(struct sampled_column *column, const ph_column_settings *settings,
                        const struct sampled_target *target)
{
    column->settings = settings;
    column->sources = ph_alloc_zero(settings->source_count, sizeof *column->sources);
    for (size_t i = 0; i < settings->source_count; i++)
        column->sources[i] = ph_resolver_add(target->resolver, &settings->sources[i]);
    if (!column_goes_by_name(settings))
        return;
    column->own_field =
        ph_fields_add(ph_resolver_record_fields(target->resolver), ph_str_of(settings->name));
    if (target->mapping->field_names == PH_FIELD_NAMES_LOOSE)
        ph_field_match_loosely(column->own_field);
}

void sample_init(struct sample *sample, const ph_config *config)
{
    *sample = (struct sample){.config = config, .shapes.payload = &config->payload};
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
    shapes_done(&sample->shapes);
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

void sample_add(struct sample *sample, const ph_record *record, size_t target_index)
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
    if (record->shape)
        shapes_add(&sample->shapes, record->shape);
    target->record_count++;
    note_metadata(target, record->message);
    for (size_t i = 0; i < target->mapping->column_count; i++)
        keep_column(sample, &target->columns[i], record);
}

/* ---- What schemas declare ---- */

void sample_finish(struct sample *sample)
{
    ph_json_index(&sample->json, sample->json.has_typed_values);
    for (size_t i = 0; i < sample->config->target_count; i++) {
        struct sampled_target *target = &sample->targets[i];
        shapes_declare_records(&sample->shapes, &target->records);
        for (size_t k = 0; k < target->mapping->column_count; k++)
            shapes_declare_column(&sample->shapes, target->columns[k].settings,
                                  target->mapping->field_names, &target->columns[k].values);
    }
}
