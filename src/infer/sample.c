#include "sample.h"

#include "proposal.h"

#include <stdlib.h>

bool sample_open(const ph_infer_input *input, size_t index, ph_error *error)
{
    const ph_message *message = &input->messages[index];
    if (input->open)
        return input->open(input->context, message, error);
    return ph_reader_open(input->reader, message, SIZE_MAX) == PH_READER_OPEN ||
           ph_fail(error, "a message names a schema that is not known");
}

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

/* Takes over `table`. */
static void add_target(struct sample *sample, const ph_target *given, char *table)
{
    const ph_mapping *mapping = &given->mapping;
    struct sampled_target *target = PH_NEW(struct sampled_target);
    *target = (struct sampled_target){
        .target = given,
        .table = table,
        .mapping = mapping,
        .resolver = ph_resolver_new(),
        .columns = ph_alloc_zero(mapping->column_count, sizeof *target->columns),
        .shapes.payload = &sample->config->payload,
    };
    for (size_t i = 0; i < mapping->column_count; i++)
        init_column(&target->columns[i], &mapping->columns[i], target);
    PH_APPEND(sample->targets, sample->target_count, target);
}

static void free_target(struct sampled_target *target)
{
    for (size_t i = 0; i < target->mapping->column_count; i++) {
        values_done(&target->columns[i].values);
        free(target->columns[i].sources);
    }
    free(target->columns);
    values_done(&target->records);
    shapes_done(&target->shapes);
    ph_resolver_free(target->resolver);
    free(target->table);
    free(target);
}

void sample_init(struct sample *sample, const ph_config *config)
{
    *sample = (struct sample){.config = config, .shapes.payload = &config->payload};
    for (size_t i = 0; i < config->target_count; i++) {
        const ph_target *target = &config->targets[i];
        if (!ph_target_has_placeholders(target))
            add_target(sample, target, ph_strdup(target->table ? target->table : PH_UNNAMED_TABLE));
    }
}

void sample_done(struct sample *sample)
{
    for (size_t i = 0; i < sample->target_count; i++)
        free_target(sample->targets[i]);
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

/* ---- Tables ---- */

size_t sample_find(const struct sample *sample, const ph_record *record, size_t target)
{
    const ph_target *given = &sample->config->targets[target];
    for (size_t i = 0; i < sample->target_count; i++)
        if (sample->targets[i]->target == given &&
            (!ph_target_has_placeholders(given) ||
             ph_str_is(record->table, sample->targets[i]->table)))
            return i;
    return sample->target_count;
}

const char *sample_refuses_table(const struct sample *sample, const ph_record *record,
                                 size_t target)
{
    const ph_config *config = sample->config;
    const ph_target *given = &config->targets[target];
    const char *reserved = ph_why_table_is_reserved(
        record->table.data,
        ph_texts_equal(record->table.data, ph_dead_letter_table_beside(config, given)), false);
    if (reserved)
        return reserved;
    struct members tables = {0}; /* several routes may have the same name */
    for (size_t i = 0; i < sample->target_count; i++) {
        const struct sampled_target *other = sample->targets[i];
        if (ph_texts_equal(other->target->database, given->database) &&
            ph_texts_equal(other->target->table, given->table))
            members_add(&tables, ph_str_of(other->table));
    }
    bool has_room = tables.count < config->max_tables || members_find(&tables, record->table);
    members_done(&tables);
    return has_room ? NULL : "its table would be one more than maxTables";
}

/* ---- Copying values ---- */

static void keep_json(struct sample *sample, struct values *values, ph_resolved value)
{
    sample->json.has_typed_values |= value.in->has_typed_values;
    ph_buf *text = &sample->json.text;
    size_t start = text->size;
    ph_buf_add(text, value.json.start, value.json.size);
    ph_buf_add_byte(text, ' ');
    values_add(values, &sample->json, text->data + start);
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
        return (ph_resolved){.kind = PH_RESOLVED_JSON,
                             .json = column->own_field->value,
                             .in = &record->document->json};
    return (ph_resolved){.kind = PH_RESOLVED_MISSING};
}

static void keep_column(struct sample *sample, struct sampled_column *column,
                        const ph_record *record)
{
    ph_resolved value = resolve_column(column, record);
    if (value.kind == PH_RESOLVED_MISSING) {
        column->values.is_optional = true;
        return;
    }
    ph_read_as as = column->settings->as;
    value = values_as_read(value, as, &sample->scratch);
    ph_str text = {value.json.start, value.json.size};
    /* An empty list may be one of entries, and fits whatever type those get. */
    if (as != PH_AS_UNWRAP || !ph_str_equal(text, PH_STR("[]")))
        keep_json(sample, &column->values, value);
}

static void note_metadata(struct sampled_target *target, const ph_message *message)
{
    if (message->ordering_key.size)
        target->ordering_key = message->ordering_key;
    for (size_t i = 0; i < message->attribute_count; i++)
        target->has_attributes |=
            !ph_str_starts_with(message->attributes[i].name, PH_STR("googclient_"));
}

void sample_add(struct sample *sample, const ph_record *record, size_t target_index)
{
    size_t index = sample_find(sample, record, target_index);
    if (index == sample->target_count) {
        if (sample_refuses_table(sample, record, target_index))
            return;
        add_target(sample, &sample->config->targets[target_index], ph_str_copy(record->table));
    }
    struct sampled_target *target = sample->targets[index];
    if (record->document) {
        const ph_json_field *root = ph_resolver_record_fields(target->resolver);
        if (!ph_resolver_read(target->resolver, record, &(ph_refusal){0}) ||
            root->value.kind != PH_JSON_OBJECT)
            return;
        keep_json(sample, &target->records,
                  (ph_resolved){.json = root->value, .in = &record->document->json});
    }
    if (record->shape && shapes_add(&target->shapes, record->shape))
        shapes_add(&sample->shapes, record->shape);
    target->record_count++;
    note_metadata(target, record->message);
    for (size_t i = 0; i < target->mapping->column_count; i++)
        keep_column(sample, &target->columns[i], record);
}

/* ---- What schemas declare ---- */

void sample_add_schema(struct sample *sample, const ph_shape *shape)
{
    sample->is_of_schema = true;
    shapes_add(&sample->shapes, shape);
    for (size_t i = 0; i < sample->config->target_count; i++) {
        const ph_target *target = &sample->config->targets[i];
        if (ph_target_has_placeholders(target))
            add_target(sample, target, ph_table_name_example(&target->name));
    }
}

void sample_finish(struct sample *sample)
{
    ph_json_index(&sample->json, sample->json.has_typed_values);
    for (size_t i = 0; i < sample->target_count; i++) {
        struct sampled_target *target = sample->targets[i];
        const struct shapes *shapes = target->record_count ? &target->shapes : &sample->shapes;
        shapes_declare_records(shapes, &target->records);
        for (size_t k = 0; k < target->mapping->column_count; k++)
            shapes_declare_column(shapes, target->columns[k].settings, target->mapping->field_names,
                                  &target->columns[k].values);
    }
}
