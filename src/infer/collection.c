#include "collection.h"

#include "pubhouse/json/document.h"

#include <stdlib.h>

/* ---- Setting up ---- */

static size_t field_count(const ph_column_settings *column)
{
    return PH_MAX(column->source_count, 1);
}

static ph_json_field *field_of(ph_target_values *target, const ph_column_settings *column,
                               size_t index)
{
    if (column->value)
        return NULL;
    const ph_source *source = column->source_count ? &column->sources[index] : NULL;
    if (!source || source->kind == PH_SOURCE_NONE) {
        ph_json_field *own = ph_fields_add(target->record_fields, ph_str_of(column->name));
        if (target->mapping->field_names == PH_FIELD_NAMES_LOOSE)
            ph_field_match_loosely(own);
        return own;
    }
    if (source->kind == PH_SOURCE_POINTER)
        return ph_fields_add_pointer(target->record_fields, source->text);
    if (source->kind == PH_SOURCE_MESSAGE_POINTER)
        return ph_fields_add_pointer(target->envelope_fields, source->text);
    return NULL;
}

static void init_target(ph_target_values *target, const ph_mapping *mapping)
{
    target->mapping = mapping;
    target->record_fields = ph_fields_new();
    target->envelope_fields = ph_fields_new();
    target->mapped = ph_alloc_zero(mapping->column_count, sizeof *target->mapped);
    for (size_t i = 0; i < mapping->column_count; i++) {
        const ph_column_settings *column = &mapping->columns[i];
        ph_json_field **fields = ph_alloc_zero(field_count(column), sizeof *fields);
        for (size_t k = 0; k < field_count(column); k++)
            fields[k] = field_of(target, column, k);
        target->mapped[i] = (ph_mapped_column){column, .fields = fields};
    }
}

void ph_collection_init(ph_collection *self, const ph_config *config)
{
    *self = (ph_collection){.config = config};
    self->targets = ph_alloc_zero(config->target_count, sizeof *self->targets);
    for (size_t i = 0; i < config->target_count; i++)
        init_target(&self->targets[i], &config->targets[i].mapping);

    ph_schema schema = {0};
    ph_error error;
    ph_schema_add(&schema, PH_MESSAGE_ID_COLUMN, "String", PH_COLUMN_PLAIN, "");
    ph_mapping mapping = {.unknown_fields = PH_UNKNOWN_FIELDS_IGNORE};
    self->checker = ph_must(ph_converter_new(
        &schema, &(ph_convert_options){.mapping = &mapping, .dry_run = true}, &error));
    ph_schema_done(&schema);
}

void ph_collection_done(ph_collection *self)
{
    for (size_t i = 0; i < self->config->target_count; i++) {
        ph_target_values *target = &self->targets[i];
        for (size_t k = 0; k < target->mapping->column_count; k++) {
            ph_values_done(&target->mapped[k].values);
            free(target->mapped[k].fields);
        }
        free(target->mapped);
        ph_values_done(&target->records);
        ph_fields_free(target->record_fields);
        ph_fields_free(target->envelope_fields);
    }
    free(self->targets);
    ph_converter_free(self->checker);
    ph_shapes_done(&self->shapes);
    ph_json_done(&self->json);
    ph_json_done(&self->scratch);
}

/* ---- Copying values ---- */

static void keep_json(ph_collection *self, ph_values *values, ph_json_value value)
{
    ph_buf *text = &self->json.text;
    size_t start = text->size;
    ph_buf_add(text, value.start, value.size);
    ph_buf_add_byte(text, ' ');
    ph_values_add(values, &self->json, text->data + start);
}

static void keep_text(ph_collection *self, ph_mapped_column *column, ph_str text)
{
    ph_json *scratch = &self->scratch;
    ph_json_value value;
    if (column->settings->as == PH_AS_JSON) {
        const char *start = ph_json_skip_space(scratch, ph_json_load(scratch, text));
        if (ph_json_read(scratch, start, 0, &value))
            keep_json(self, &column->values, value);
        else
            column->values.is_optional = true;
        return;
    }
    size_t start = self->json.text.size;
    ph_buf_add_json_string(&self->json.text, text);
    ph_values_add(&column->values, &self->json, self->json.text.data + start);
}

/* False if the source is missing or null. */
static bool keep_source(ph_collection *self, ph_mapped_column *column, size_t index,
                        const ph_record *record)
{
    const ph_column_settings *settings = column->settings;
    if (settings->value) {
        keep_text(self, column, ph_str_of(settings->value));
        return true;
    }
    if (!column->fields[index]) {
        const ph_source *source = &settings->sources[index];
        const ph_str *attribute = source->kind == PH_SOURCE_ATTRIBUTE
                                      ? ph_find_attribute(record->message, source->text)
                                      : NULL;
        if (attribute)
            keep_text(self, column, *attribute);
        return attribute != NULL;
    }
    ph_json_value value = column->fields[index]->value;
    if (value.kind <= PH_JSON_NULL)
        return false;
    if (settings->as == PH_AS_JSON && value.kind == PH_JSON_STRING)
        keep_text(self, column, ph_json_text(&record->document->json, value));
    else
        keep_json(self, &column->values, value);
    return true;
}

/* ---- Records ---- */

static bool is_well_formed(ph_collection *self, const ph_record *record)
{
    ph_buf row = {0};
    ph_refusal refusal;
    bool is_good = ph_convert(self->checker, record, PH_KIB, &row, &refusal) == PH_CONVERTED;
    ph_buf_done(&row);
    return is_good;
}

/* An envelope is read once for all its records. Decoded ones are each in a document of their own,
 * and so all at one offset. */
static void read_envelope(ph_collection *self, ph_target_values *target, const ph_record *record)
{
    ph_json *json = &record->document->json;
    self->envelope_count += record->message != self->last.message || json->has_typed_values ||
                            record->envelope_offset != self->last.envelope_offset;
    self->last = *record;
    if (!target->envelope_fields->child_count || target->envelope_number == self->envelope_count)
        return;
    target->envelope_number = self->envelope_count;
    const char *envelope = json->text.data + record->envelope_offset;
    ph_fields_clear(target->envelope_fields);
    if (*envelope == '{')
        ph_fields_read(target->envelope_fields, json, envelope);
}

static void add_metadata(ph_target_values *target, const ph_message *message)
{
    static const ph_str own = PH_STR("googclient_");
    target->has_ordering_key |= message->ordering_key.size > 0;
    for (size_t i = 0; i < message->attribute_count; i++)
        target->has_attributes |=
            !ph_str_equal(ph_str_cut(message->attributes[i].name, own.size), own);
}

void ph_collection_add(ph_collection *self, const ph_record *record, size_t target,
                       const ph_shape *shape)
{
    ph_target_values *values = &self->targets[target];
    if (record->document) {
        if (!is_well_formed(self, record))
            return;
        ph_json *json = &record->document->json;
        self->json.has_typed_values |= json->has_typed_values;
        ph_fields_read(values->record_fields, json, json->text.data + record->offset);
        keep_json(self, &values->records, values->record_fields->value);
        read_envelope(self, values, record);
    }
    if (shape)
        ph_shapes_keep(&self->shapes, shape);
    values->record_count++;
    add_metadata(values, record->message);
    for (size_t i = 0; i < values->mapping->column_count; i++) {
        ph_mapped_column *column = &values->mapped[i];
        size_t index = 0;
        while (index < field_count(column->settings) && !keep_source(self, column, index, record))
            index++;
        column->values.is_optional |= index == field_count(column->settings);
    }
}

/* ---- What schemas declare ---- */

/* Takes over `shapes`, and returns those of the objects that they stand for. */
static ph_values objects_in(ph_values shapes, bool splits)
{
    ph_values arrays = ph_values_of_kind(&shapes, NULL, PH_KIND_ARRAY);
    for (size_t i = 0; splits && i < arrays.shape_count; i++)
        ph_values_add_shape(&shapes, arrays.shapes[i]->children);
    ph_values objects = ph_values_of_kind(&shapes, NULL, PH_KIND_OBJECT);
    ph_values_done(&arrays);
    ph_values_done(&shapes);
    return objects;
}

static ph_values records_in(const ph_values *envelopes, const ph_payload_settings *payload)
{
    ph_values found = {0};
    ph_json_field *root = ph_fields_new();
    if (!payload->records_at_count)
        ph_values_merge(&found, envelopes);
    for (size_t i = 0; i < payload->records_at_count; i++)
        ph_add_shapes_at(&found, envelopes, ph_fields_add_pointer(root, payload->records_at[i]));
    ph_fields_free(root);
    return objects_in(found, payload->split);
}

static void declare_column(ph_mapped_column *column, const ph_values *records,
                           const ph_values *envelopes)
{
    const ph_column_settings *settings = column->settings;
    for (size_t i = 0; settings->as != PH_AS_JSON && i < field_count(settings); i++) {
        bool is_of_message =
            settings->source_count && settings->sources[i].kind == PH_SOURCE_MESSAGE_POINTER;
        if (column->fields[i])
            ph_add_shapes_at(&column->values, is_of_message ? envelopes : records,
                             column->fields[i]);
    }
}

void ph_collection_finish(ph_collection *self)
{
    ph_json_index(&self->json, self->json.has_typed_values);

    ph_values roots = {0};
    for (size_t i = 0; i < self->shapes.count; i++)
        ph_values_add_shape(&roots, self->shapes.list[i]);
    ph_values envelopes = objects_in(roots, self->config->payload.split);
    ph_values records = records_in(&envelopes, &self->config->payload);
    for (size_t i = 0; i < self->config->target_count; i++) {
        ph_target_values *target = &self->targets[i];
        ph_values_merge(&target->records, &records);
        for (size_t k = 0; k < target->mapping->column_count; k++)
            declare_column(&target->mapped[k], &records, &envelopes);
    }
    ph_values_done(&records);
    ph_values_done(&envelopes);
}
