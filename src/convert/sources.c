#include "sources.h"

#include "describe.h"
#include "envelope_cache.h"
#include "metadata.h"

#include <stdlib.h>

/* ---- Compiling ---- */

static void add_source(ph_cell *cell, ph_cell_source source)
{
    cell->sources = ph_resize(cell->sources, cell->source_count + 1, sizeof source);
    cell->sources[cell->source_count++] = source;
}

static void add_name(ph_converter *converter, ph_cell *cell, ph_field_names matching)
{
    ph_name_ways ways = ph_name_add(converter->fields, cell->name, matching);
    for (size_t i = 0; i < ways.count; i++) {
        ways.ends[i]->marks |= PH_MARK_TAKEN;
        add_source(cell, (ph_cell_source){.kind = PH_FROM_NAME, .field = ways.ends[i]});
    }
    free(ways.ends);
}

static ph_json_field *add_pointer(ph_converter *converter, const ph_source *source)
{
    bool is_in_envelope = source->kind == PH_SOURCE_MESSAGE_POINTER;
    converter->envelope.is_wanted |= is_in_envelope;
    ph_json_field *root = is_in_envelope ? converter->envelope.fields : converter->fields;
    ph_json_field *field = ph_fields_add_pointer(root, source->text);
    for (ph_json_field *step = field; step; step = step->parent)
        step->marks |= PH_MARK_POINTED;
    return field;
}

static void add_setting(ph_converter *converter, ph_cell *cell, const ph_source *setting)
{
    ph_cell_source source = {.kind = PH_FROM_POINTER};
    switch (setting->kind) {
    case PH_SOURCE_POINTER:
    case PH_SOURCE_MESSAGE_POINTER:
        source.field = add_pointer(converter, setting);
        source.field->marks |= PH_MARK_TAKEN;
        source.text = ph_source_spelling(setting);
        source.is_in_envelope = setting->kind == PH_SOURCE_MESSAGE_POINTER;
        break;
    case PH_SOURCE_RECORD:
        if (converter->bytes_are_parsed)
            source.field = converter->fields;
        else
            source.kind = PH_FROM_BYTES;
        break;
    case PH_SOURCE_ATTRIBUTE:
        source = (ph_cell_source){.kind = PH_FROM_ATTRIBUTE, .text = ph_strdup(setting->text)};
        break;
    case PH_SOURCE_UNKNOWN_FIELDS:
        source.kind = PH_FROM_UNKNOWN_FIELDS;
        converter->unknown.are_kept = true;
        break;
    case PH_SOURCE_NONE:
        return;
    }
    source.setting = (size_t)(setting - cell->settings.sources);
    source.is_unseen = source.text != NULL;
    add_source(cell, source);
}

static const ph_metadata_column *metadata_of(const ph_convert_options *options, const char *column)
{
    if (options->payload_column && strcmp(options->payload_column, column) == 0)
        return &ph_metadata_columns[PH_METADATA_RAW_MESSAGE];
    if (!options->payload->split && strcmp(column, PH_RECORD_INDEX_COLUMN) == 0)
        return NULL;
    return ph_metadata_column_named(column);
}

/* Whether the value of the first source's field is always the cell's. */
static bool has_no_choice(const ph_cell *cell, ph_field_names matching)
{
    return cell->source_count == 1 && cell->sources->field && cell->sources->field->parent &&
           matching == PH_FIELD_NAMES_EXACT && !cell->encoder.has_blanks &&
           cell->on_error == PH_ON_ERROR_DEAD_LETTER;
}

bool ph_sources_compile(ph_converter *converter, ph_cell *cell, const ph_column_settings *settings,
                        const ph_convert_options *options, ph_error *error)
{
    const ph_metadata_column *metadata = metadata_of(options, cell->name);
    ph_field_names matching = options->mapping->field_names;
    if (settings->source_count)
        for (size_t i = 0; i < settings->source_count; i++)
            add_setting(converter, cell, &settings->sources[i]);
    else if (settings->value)
        add_source(cell,
                   (ph_cell_source){.kind = PH_FROM_CONSTANT, .text = ph_strdup(settings->value)});
    else if (metadata)
        add_source(cell, (ph_cell_source){.kind = PH_FROM_METADATA, .metadata = metadata->kind});
    else
        add_name(converter, cell, matching);

    bool is_in_envelope = settings->source_count && settings->sources->kind != PH_SOURCE_POINTER;
    if (has_no_choice(cell, matching) && !is_in_envelope)
        cell->only_field = cell->sources->field;
    for (size_t i = 0; i < cell->source_count; i++)
        if (!ph_source_check_type(&cell->sources[i], &cell->encoder, settings->as, error))
            return false;
    return true;
}

void ph_sources_add_routing(ph_converter *converter, const ph_convert_options *options)
{
    for (size_t i = 0; i < options->route_count; i++) {
        const ph_route *route = &options->routes[i];
        for (size_t j = 0; j < route->condition_count; j++) {
            const ph_source *source = &route->conditions[j].source;
            if (source->kind == PH_SOURCE_POINTER || source->kind == PH_SOURCE_MESSAGE_POINTER)
                add_pointer(converter, source);
        }
    }
    for (size_t i = 0; i < options->payload->records_at_count; i++)
        ph_fields_add_pointer(converter->envelope.fields, options->payload->records_at[i]);
}

void ph_sources_done(ph_cell *cell)
{
    for (size_t i = 0; i < cell->source_count; i++)
        free(cell->sources[i].text);
    free(cell->sources);
}

bool ph_cell_has_source(const ph_cell *cell, ph_cell_source_kind kind)
{
    for (size_t i = 0; i < cell->source_count; i++)
        if (cell->sources[i].kind == kind)
            return true;
    return false;
}

/* ---- In a record ---- */

bool ph_source_text(const ph_cell_source *source, const ph_record *record, ph_str *text)
{
    if (source->kind != PH_FROM_ATTRIBUTE) {
        *text = source->kind == PH_FROM_CONSTANT ? ph_str_of(source->text) : record->bytes;
        return true;
    }
    const ph_str *value = ph_find_attribute(record->message, source->text);
    if (value)
        *text = *value;
    return value != NULL;
}

bool ph_refuse_ambiguous(ph_writer *writer, const ph_type *type, const ph_json_field *field)
{
    writer->fault = (ph_fault){.kind = PH_FAULT_AMBIGUOUS, .type = type, .field = field};
    return false;
}

static const ph_json_field *ambiguous_step(const ph_json_field *field)
{
    while (field && !ph_field_is_ambiguous(field))
        field = field->parent;
    return field;
}

/* Names and pointers share a tree, but a name has no index, and a pointer is exact. */
static bool leads_to_value(const ph_cell_source *source)
{
    if (source->field->value.kind == PH_JSON_MISSING)
        return false;
    for (const ph_json_field *step = source->field; step->parent; step = step->parent)
        if (source->kind == PH_FROM_NAME ? !ph_name_takes_step(step) : step->loose_name != NULL)
            return false;
    return true;
}

static bool has_value(ph_converter *converter, const ph_cell *cell, const ph_cell_source *source)
{
    if (source->field)
        return leads_to_value(source) &&
               (ph_envelope_cache_has(converter, cell, source->field->value) ||
                !ph_counts_as_missing(converter->writer.json, &cell->encoder,
                                      source->field->value));
    if (source->kind == PH_FROM_METADATA || source->kind == PH_FROM_UNKNOWN_FIELDS)
        return true;
    ph_str text;
    return ph_source_text(source, converter->record, &text) &&
           !ph_text_counts_as_missing(&cell->encoder, text);
}

bool ph_sources_choose(ph_converter *converter, ph_cell *cell)
{
    cell->chosen = NULL;
    cell->field = &cell->absent;
    for (size_t i = 0; i < cell->source_count && cell->state == PH_CELL_WANTED; i++) {
        const ph_cell_source *source = &cell->sources[i];
        const ph_json_field *field = source->field;
        if (source->kind == PH_FROM_NAME && field->is_loose && ambiguous_step(field))
            return ph_refuse_ambiguous(&converter->writer, cell->type, ambiguous_step(field));
        if (has_value(converter, cell, source)) {
            cell->chosen = source;
            cell->field = field ? field : &cell->absent;
            break;
        }
        if (field && field->value.kind == PH_JSON_NULL && leads_to_value(source))
            cell->field = field;
    }
    return true;
}
