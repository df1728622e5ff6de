/* Which converter a table gets under the settings. */
#include "internal.h"

#include <stdlib.h>

static const struct {
    const char *name;
    const char *type;
} letter_columns[] = {
    {"raw_message", "String"},
    {"error_message", "String"},
    {"stack_trace", "String"},
    {"failed_at", "DateTime"},
};

static const char *const metadata_columns[] = {
    PH_MESSAGE_ID_COLUMN, PH_PUBLISH_TIME_COLUMN, "_ordering_key", "_attributes", "_raw_message",
};

static bool is_written(const ph_column *column)
{
    return column && column->kind != PH_COLUMN_MATERIALIZED && column->kind != PH_COLUMN_ALIAS;
}

static const char *skip_prefix(const char *text, const char *prefix)
{
    size_t size = strlen(prefix);
    return strncmp(text, prefix, size) == 0 ? text + size : text;
}

/* By its beginning, so that DateTime('UTC') and DateTime64(3) pass as DateTime. */
static bool has_type(const ph_column *column, const char *type)
{
    const char *inner = skip_prefix(skip_prefix(column->type, "LowCardinality("), "Nullable(");
    return skip_prefix(inner, type) != inner;
}

/* The columns that a dead letter fills. The server fills any others. */
static bool pick_letter_columns(const ph_schema *all, ph_schema *picked, ph_error *error)
{
    for (size_t i = 0; i < PH_COUNT(letter_columns); i++) {
        const char *name = letter_columns[i].name;
        const char *type = letter_columns[i].type;
        const ph_column *column = ph_schema_find(all, name);
        if (!is_written(column))
            return ph_fail(error, "it needs a column %s %s that can be inserted into", name, type);
        if (!has_type(column, type))
            return ph_fail(error, "its column %s must be %s, not %s", name, type, column->type);
        ph_schema_add(picked, name, column->type, PH_COLUMN_PLAIN, "");
    }
    for (size_t i = 0; i < PH_COUNT(metadata_columns); i++) {
        const ph_column *column = ph_schema_find(all, metadata_columns[i]);
        if (is_written(column))
            ph_schema_add(picked, column->name, column->type, PH_COLUMN_PLAIN, "");
    }
    return true;
}

static ph_converter *letter_converter(const ph_schema *schema, ph_error *error)
{
    ph_convert_options options = {
        .missing_field = PH_MISSING_TYPE_DEFAULT,
        .payload_column = "raw_message",
    };
    ph_schema picked = {0};
    ph_converter *converter = NULL;
    if (pick_letter_columns(schema, &picked, error))
        converter = ph_converter_new(&picked, &options, error);
    ph_schema_done(&picked);
    return converter;
}

/* Adds what the settings say to `options`. */
static ph_converter *target_converter(const ph_config *config, const ph_schema *schema,
                                      ph_convert_options options, ph_error *error)
{
    ph_column_source *sources = ph_alloc_zero(config->columns.count, sizeof *sources);
    for (size_t i = 0; i < config->columns.count; i++)
        sources[i] =
            (ph_column_source){config->columns.pairs[i].name, config->columns.pairs[i].value};
    options.missing_field = config->missing_field;
    options.epoch_unit = config->epoch_unit;
    options.sources = sources;
    options.source_count = config->columns.count;
    ph_converter *converter = ph_converter_new(schema, &options, error);
    free(sources);
    return converter;
}

ph_converter *ph_converter_for(const ph_config *config, ph_destination table,
                               const ph_table_info *facts, ph_error *error)
{
    if (table != PH_TARGET_TABLE)
        return letter_converter(&facts->schema, error);
    ph_convert_options options = {
        .defaults = facts->takes_markers ? PH_DEFAULTS_MARKED : PH_DEFAULTS_OMITTED,
    };
    return target_converter(config, &facts->schema, options, error);
}

ph_converter *ph_dry_run_converter(const ph_config *config, const ph_schema *schema,
                                   ph_error *error)
{
    ph_convert_options options = {.defaults = PH_DEFAULTS_ZEROED, .dry_run = true};
    return target_converter(config, schema, options, error);
}
