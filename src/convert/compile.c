/* Decides, once for a schema, where each cell comes from and how it is written. */
#include "metadata.h"
#include "nested.h"

#include <stdlib.h>

static const ph_column_settings *settings_of(const ph_convert_options *options, const char *column)
{
    static const ph_column_settings unset;
    for (size_t i = 0; i < options->mapping->column_count; i++)
        if (strcmp(options->mapping->columns[i].name, column) == 0)
            return &options->mapping->columns[i];
    return &unset;
}

static const char *mapping_of(const ph_convert_options *options, const char *column)
{
    const ph_column_settings *settings = settings_of(options, column);
    return settings->source_count ? settings->sources->text : NULL;
}

static const ph_metadata_column *metadata_of(const ph_convert_options *options, const char *column)
{
    if (options->payload_column && strcmp(options->payload_column, column) == 0)
        return &ph_metadata_columns[PH_METADATA_RAW_MESSAGE];
    if (!options->payload->split && strcmp(column, PH_RECORD_INDEX_COLUMN) == 0)
        return NULL;
    return ph_metadata_column_named(column);
}

static bool choose_source(ph_converter *self, ph_cell *cell, const ph_convert_options *options,
                          ph_error *error)
{
    const char *mapping = mapping_of(options, cell->name);
    if (!mapping) {
        const ph_metadata_column *metadata = metadata_of(options, cell->name);
        if (metadata) {
            cell->source = PH_FROM_METADATA;
            cell->metadata = metadata->kind;
        } else {
            cell->field = ph_fields_add(self->fields, ph_str_of(cell->name));
        }
    } else if (settings_of(options, cell->name)->sources->kind == PH_SOURCE_ATTRIBUTE) {
        cell->source = PH_FROM_ATTRIBUTE;
        cell->attribute = ph_strdup(mapping);
    } else if (!(cell->field = ph_fields_add_pointer(self->fields, mapping))) {
        return ph_fail(error, "its source %s is neither a JSON Pointer nor attribute:NAME",
                       mapping);
    }
    return cell->field || ph_metadata_check(cell, error);
}

static bool may_be_absent(const ph_cell *cell)
{
    return cell->field || cell->attribute;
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

/* ---- In words ---- */

static char *describe_source(const ph_cell *cell, const char *mapping)
{
    if (cell->attribute)
        return ph_format("attribute \"%s\"", cell->attribute);
    if (!cell->field)
        return ph_strdup(ph_metadata_phrase(cell));
    return mapping ? ph_format("field at \"%s\"", mapping) : ph_format("field \"%s\"", cell->name);
}

static const char *describe_absence(const ph_cell *cell)
{
    if (!may_be_absent(cell))
        return "never missing";
    if (cell->server_default)
        return "the column's DEFAULT";
    if (!cell->encoder.takes_absence)
        return "dead letter";
    switch (cell->type->kind) {
    case PH_TYPE_NULLABLE:
    case PH_TYPE_VARIANT:
    case PH_TYPE_DYNAMIC:
        return "NULL";
    case PH_TYPE_ARRAY:
    case PH_TYPE_MAP:
    case PH_TYPE_JSON:
        return "empty";
    case PH_TYPE_ENUM:
        return "the lowest member";
    default:
        return "the type's zero";
    }
}

/* ---- Columns ---- */

/* Takes over `type`. */
static bool add_cell(ph_converter *self, const ph_column *column, ph_type *type,
                     const ph_convert_options *options, ph_error *error)
{
    ph_written_column *written = &self->columns[self->layout.count];
    ph_cell *cell = &self->cells[self->layout.count++];
    cell->name = ph_strdup(column->name);
    cell->type = type;
    const ph_column_settings *settings = settings_of(options, column->name);
    ph_encoder_options reading = {
        .mapping = options->mapping,
        .column = settings->name ? settings : NULL,
        .server_time_zone =
            options->server_zone && *options->server_zone ? options->server_zone : NULL,
        .server_version = options->server_version,
    };
    if (!ph_encoder_compile(&cell->encoder, type, &reading, error) ||
        !choose_source(self, cell, options, error))
        return false;

    bool uses_default = has_default(column) && options->mapping->missing_field != PH_MISSING_STRICT;
    bool is_required = may_be_absent(cell) && !uses_default && !cell->encoder.takes_absence;
    cell->server_default =
        may_be_absent(cell) && (uses_default || (has_default(column) && column->added_late));
    cell->encoder.takes_absence |= column->added_late;

    *written = (ph_written_column){
        .name = cell->name,
        .type = ph_strdup(column->type),
        .source = describe_source(cell, mapping_of(options, column->name)),
        .when_missing = describe_absence(cell),
        .required_at_restart = is_required && column->added_late,
    };
    if (cell->server_default)
        self->layout.defaults = options->defaults;
    self->layout.has_json |= can_hold_json(type);
    return true;
}

static bool add_column(ph_converter *self, const ph_column *column,
                       const ph_convert_options *options, ph_error *error)
{
    bool is_mapped = mapping_of(options, column->name) != NULL;
    if (column->kind == PH_COLUMN_MATERIALIZED || column->kind == PH_COLUMN_ALIAS)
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

    ph_nested_find(self, schema, options->mapping->missing_field);
    if (self->layout.defaults == PH_DEFAULTS_OMITTED)
        self->layout.shape_size = (self->layout.count + 7) / 8;
    return true;
}

ph_converter *ph_converter_new(const ph_schema *schema, const ph_convert_options *options,
                               ph_error *error)
{
    ph_converter *self = PH_NEW(ph_converter);
    self->writer.name_seed = ph_random_seed();
    self->fields = ph_fields_new();
    self->cells = ph_alloc_zero(schema->count, sizeof *self->cells);
    self->columns = ph_alloc_zero(schema->count, sizeof *self->columns);
    self->layout = (ph_row_layout){.columns = self->columns, .defaults = PH_DEFAULTS_ZEROED};
    self->dry_run = options->dry_run;
    static const ph_mapping default_mapping = {.missing_field = PH_MISSING_COLUMN_DEFAULT};
    static const ph_payload_settings default_payload;
    ph_convert_options filled = *options;
    filled.mapping = options->mapping ? options->mapping : &default_mapping;
    filled.payload = options->payload ? options->payload : &default_payload;
    if (compile(self, schema, &filled, error))
        return self;
    ph_converter_free(self);
    return NULL;
}

const ph_row_layout *ph_converter_layout(const ph_converter *converter)
{
    return &converter->layout;
}

void ph_converter_free(ph_converter *converter)
{
    if (!converter)
        return;
    ph_converter_release_scratch(converter);
    for (size_t i = 0; i < converter->layout.count; i++) {
        ph_cell *cell = &converter->cells[i];
        ph_encoder_done(&cell->encoder);
        ph_type_free(cell->type);
        free(cell->name);
        free(cell->attribute);
        free((void *)converter->columns[i].type);
        free((void *)converter->columns[i].source);
    }
    ph_nested_free(converter->nested);
    ph_fields_free(converter->fields);
    free(converter->cells);
    free(converter->columns);
    free(converter);
}
