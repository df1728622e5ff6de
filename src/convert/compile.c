/* Decides, once for a schema, where each cell comes from and how it is written. */
#include "describe.h"
#include "envelope_cache.h"
#include "explain.h"
#include "nested.h"
#include "sources.h"
#include "warnings.h"

#include <stdlib.h>

static const ph_column_settings *settings_of(const ph_convert_options *options, const char *column)
{
    static const ph_column_settings unset;
    for (size_t i = 0; i < options->mapping->column_count; i++)
        if (strcmp(options->mapping->columns[i].name, column) == 0)
            return &options->mapping->columns[i];
    return &unset;
}

static bool has_default(const ph_column *column)
{
    return column->kind == PH_COLUMN_DEFAULT || column->kind == PH_COLUMN_EPHEMERAL;
}

static bool can_hold_json(const ph_type *type)
{
    bool can = type->kind == PH_TYPE_JSON || type->kind == PH_TYPE_DYNAMIC;
    for (size_t i = 0; i < type->child_count; i++)
        can |= can_hold_json(type->children[i]);
    return can;
}

/* ---- Columns ---- */

static bool check_constant(ph_converter *self, const ph_cell *cell, ph_str constant,
                           ph_error *error)
{
    ph_writer *writer = &self->writer;
    writer->json = &self->no_fields;
    writer->limit = INT32_MAX;
    bool fits = ph_text_counts_as_missing(&cell->encoder, constant) ||
                ph_write_text(writer, &cell->encoder, constant);
    ph_buf_done(&writer->out);
    if (fits)
        return true;
    ph_buf reason = {0};
    ph_add_fault_reason(&reason, &writer->fault);
    ph_fail(error, "%s cannot take its `value` \"%.64s\"%s", cell->type->name, constant.data,
            ph_buf_text(&reason));
    ph_buf_done(&reason);
    return false;
}

/* Decides what becomes of a missing value. Returns whether that is a dead letter, or would be if
 * the column had been there at start-up. */
static bool decide_absence(ph_cell *cell, const ph_column *column, ph_missing_field missing_field)
{
    bool is_always_missing = cell->source_count == 0;
    bool uses_default =
        has_default(column) && (missing_field != PH_MISSING_STRICT || is_always_missing);
    bool may_be_absent = ph_cell_may_be_absent(cell);
    bool is_required = may_be_absent && !uses_default && !cell->encoder.takes_absence;
    cell->has_default = has_default(column);
    cell->server_default =
        may_be_absent && (uses_default || (has_default(column) && column->added_late));
    cell->encoder.takes_absence |= column->added_late;
    return is_required;
}

static char *copy_text(const char *text)
{
    return text ? ph_strdup(text) : NULL;
}

static ph_column_settings copy_settings(const ph_column_settings *settings)
{
    ph_column_settings copy = *settings;
    copy.name = copy_text(settings->name);
    copy.value = copy_text(settings->value);
    copy.time_format = copy_text(settings->time_format);
    copy.time_zone = copy_text(settings->time_zone);
    copy.sources = ph_alloc_zero(settings->source_count, sizeof *copy.sources);
    for (size_t i = 0; i < settings->source_count; i++) {
        copy.sources[i] = settings->sources[i];
        copy.sources[i].text = copy_text(settings->sources[i].text);
    }
    return copy;
}

static void settings_done(ph_column_settings *settings)
{
    for (size_t i = 0; i < settings->source_count; i++)
        free(settings->sources[i].text);
    free(settings->sources);
    free(settings->name);
    free(settings->value);
    free(settings->time_format);
    free(settings->time_zone);
}

/* Takes over `type`. */
static bool add_cell(ph_converter *self, const ph_column *column, ph_type *type,
                     const ph_convert_options *options, ph_error *error)
{
    const ph_column_settings *settings = settings_of(options, column->name);
    ph_written_column *written = &self->columns[self->layout.count];
    ph_cell *cell = &self->cells[self->layout.count++];
    *cell =
        (ph_cell){.type = type, .name = ph_strdup(column->name), .on_error = settings->on_error};
    cell->settings = copy_settings(settings);
    settings = &cell->settings;
    bool has_server = options->server_zone && *options->server_zone;
    ph_encoder_options reading = {
        .mapping = options->mapping,
        .column = settings->name ? settings : NULL,
        .server_time_zone = has_server ? options->server_zone : NULL,
        .server_version = options->server_version,
    };
    if (!ph_encoder_compile(&cell->encoder, type, &reading, error) ||
        !ph_sources_compile(self, cell, settings, options, error) ||
        (settings->value && !check_constant(self, cell, ph_str_of(settings->value), error)))
        return false;

    bool is_required = decide_absence(cell, column, options->mapping->missing_field);
    if (is_required && cell->source_count == 0 && !column->added_late)
        return ph_fail(error, "its source is `none`, so it needs a DEFAULT or a Nullable type");
    ph_describe_cell(cell, settings, column->type, written);
    written->required_at_restart = is_required && column->added_late;
    written->takes_default = cell->server_default;
    if (cell->server_default)
        self->layout.defaults = options->defaults;
    self->layout.has_json |= can_hold_json(type);
    return true;
}

static bool add_column(ph_converter *self, const ph_column *column,
                       const ph_convert_options *options, ph_error *error)
{
    bool is_mapped = settings_of(options, column->name)->name != NULL;
    if (ph_kind_is_computed(column->kind))
        return !is_mapped ||
               ph_fail(error, "`columns` gives it a source, but it is %s, and never written",
                       column->kind == PH_COLUMN_ALIAS ? "an ALIAS" : "MATERIALIZED");

    ph_type *type = ph_type_parse(column->type, error);
    if (!type)
        return false;
    if (!type->unfillable)
        return add_cell(self, column, type, options, error);

    bool is_left_to_server = !is_mapped && (has_default(column) || column->added_late);
    if (!is_left_to_server)
        ph_fail(error, "%s; %s", type->unfillable,
                is_mapped ? "take it out of `columns`" : "give the column a DEFAULT");
    ph_type_free(type);
    return is_left_to_server;
}

static bool compile(ph_converter *self, const ph_schema *schema, const ph_convert_options *options,
                    ph_error *error)
{
    for (size_t i = 0; i < options->mapping->column_count && !options->after_change; i++) {
        const ph_column_settings *settings = &options->mapping->columns[i];
        if (!settings->inherited && !ph_schema_find(schema, settings->name))
            return ph_fail(error, "column \"%s\": `columns` names it, but the table lacks it",
                           settings->name);
    }
    for (size_t i = 0; i < schema->count; i++)
        if (!add_column(self, &schema->columns[i], options, error))
            return ph_fail_within(error, "column \"%s\"", schema->columns[i].name);
    if (self->layout.count == 0)
        return ph_fail(error, "there is no column that a message can fill");

    ph_nested_find(self, schema, options->mapping);
    ph_sources_add_routing(self, options);
    ph_unknown_compile(self, options->mapping->unknown_fields);
    if (options->mapping->unknown_fields != PH_UNKNOWN_FIELDS_IGNORE)
        self->records_to_watch = PH_WATCHED_RECORDS;
    if (self->layout.defaults == PH_DEFAULTS_OMITTED)
        self->layout.bitmap_size = (self->layout.count + 7) / 8;
    return true;
}

ph_converter *ph_converter_new(const ph_schema *schema, const ph_convert_options *options,
                               ph_error *error)
{
    static const ph_mapping default_mapping = {.missing_field = PH_MISSING_COLUMN_DEFAULT};
    static const ph_payload_settings default_payload;
    ph_convert_options filled = *options;
    filled.mapping = options->mapping ? options->mapping : &default_mapping;
    if (options->rules) {
        filled.payload = options->rules->payload;
        filled.routes = options->rules->routes;
        filled.route_count = options->rules->route_count;
    }
    filled.payload = filled.payload ? filled.payload : &default_payload;

    ph_converter *self = PH_NEW(ph_converter);
    self->writer.name_seed = ph_random_seed();
    self->fields = ph_fields_new();
    self->element_fields = ph_fields_new();
    self->envelope.fields = ph_fields_new();
    self->cells = ph_alloc_zero(schema->count + 1, sizeof *self->cells);
    self->columns = ph_alloc_zero(schema->count, sizeof *self->columns);
    self->layout = (ph_row_layout){.columns = self->columns, .defaults = PH_DEFAULTS_ZEROED};
    self->warnings = ph_warnings_new(schema, &filled);
    self->dry_run = options->dry_run;
    self->messages_are_split = filled.payload->split;
    self->bytes_are_parsed = filled.payload->format != PH_FORMAT_RAW && !options->payload_column;
    ph_json_load(&self->no_fields, PH_STR("{}"));
    if (compile(self, schema, &filled, error))
        return self;
    ph_converter_free(self);
    return NULL;
}

const ph_row_layout *ph_converter_layout(const ph_converter *converter)
{
    return &converter->layout;
}

void ph_converter_observe(ph_converter *converter, const ph_convert_observer *observer)
{
    converter->observer = *observer;
}

void *ph_converter_observer(const ph_converter *converter)
{
    return converter->observer.context;
}

void ph_converter_free(ph_converter *converter)
{
    if (!converter)
        return;
    if (converter->observer.free)
        converter->observer.free(converter->observer.context);
    ph_converter_release_scratch(converter);
    for (size_t i = 0; i < converter->layout.count; i++) {
        ph_cell *cell = &converter->cells[i];
        ph_encoder_done(&cell->encoder);
        ph_type_free(cell->type);
        free(cell->name);
        ph_sources_done(cell);
        settings_done(&cell->settings);
        ph_envelope_cache_done(&cell->cache);
        ph_description_done(cell, &converter->columns[i]);
    }
    ph_nested_free(converter->nested);
    ph_fields_free(converter->fields);
    ph_fields_free(converter->element_fields);
    ph_buf_done(&converter->envelope.unknown_path);
    ph_fields_free(converter->envelope.fields);
    ph_warnings_free(converter->warnings);
    ph_json_done(&converter->no_fields);
    ph_unknown_done(&converter->unknown);
    ph_buf_done(&converter->dropped);
    free(converter->refusals);
    free(converter->cells);
    free(converter->columns);
    free(converter);
}
