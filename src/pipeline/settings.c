#include "pubhouse/pipeline/settings.h"

ph_batching ph_batching_of(unsigned window_seconds, unsigned row_count)
{
    if (!window_seconds && !row_count)
        return (ph_batching){.rows = 1000, .window = 30 * PH_SECOND, .merges = true};
    return (ph_batching){
        .rows = row_count,
        .window = window_seconds * PH_SECOND,
        .on_clock = !row_count,
        .merges = !row_count,
    };
}

/* The service counts only payloads. Rows and ack ids take about as much again, and it is better
 * that the service stops first: what waits unread in a socket cannot have its lease renewed. */
ph_window ph_window_of(size_t budget, unsigned streams)
{
    size_t share = budget / streams;
    return (ph_window){.messages = share / 640, .bytes = share * 2 / 5};
}

static void warn_of_dropped_columns(const ph_mapping *mapping, const ph_schema *schema)
{
    for (size_t i = 0; i < mapping->column_count; i++) {
        const ph_column_settings *column = &mapping->columns[i];
        if (!column->inherited && !ph_schema_find(schema, column->name))
            ph_warn_counted("the columns setting names a column that is gone; a restart will fail",
                            PH_TEXT("column", column->name));
    }
}

char *ph_full_table_name(const char *database, const char *name)
{
    return ph_format("%s.%s", database, name);
}

ph_converter *ph_table_converter(const ph_mapping *mapping, const ph_record_rules *rules,
                                 const ph_table_info *info, ph_converter_use use, ph_error *error)
{
    ph_convert_options options = {
        .mapping = mapping,
        .rules = rules,
        .server_zone = info->time_zone,
        .server_version = info->version,
        .defaults = use == PH_CONVERTER_FOR_DRY_RUN ? PH_DEFAULTS_ZEROED : info->defaults,
        .after_change = use == PH_CONVERTER_AFTER_ALTER,
        .dry_run = use == PH_CONVERTER_FOR_DRY_RUN,
    };
    if (options.after_change && mapping->unknown_fields != PH_UNKNOWN_FIELDS_ADD_COLUMN)
        warn_of_dropped_columns(mapping, &info->schema);
    return ph_converter_new(&info->schema, &options, error);
}
