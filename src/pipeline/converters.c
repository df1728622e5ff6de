#include "converters.h"

#include <stdlib.h>

static char *source_text(const ph_source *source)
{
    return ph_format("%s%s", source->kind == PH_SOURCE_ATTRIBUTE ? "attribute:" : "", source->text);
}

/* Adds what the settings say to `options`. */
static ph_converter *compile(const ph_mapping *mapping, const ph_record_rules *rules,
                             const ph_table_info *info, ph_convert_options options,
                             bool after_change, ph_error *error)
{
    ph_column_source *sources = ph_alloc_zero(mapping->column_count, sizeof *sources);
    for (size_t i = 0; i < mapping->column_count; i++) {
        const ph_column_settings *column = &mapping->columns[i];
        if (after_change && !ph_schema_find(&info->schema, column->name))
            ph_warn_counted("the columns setting names a column that is gone; a restart will fail",
                            PH_TEXT("column", column->name));
        else if (column->source_count)
            sources[options.source_count++] =
                (ph_column_source){column->name, source_text(column->sources)};
    }
    options.missing_field = mapping->missing_field;
    options.epoch_unit = mapping->epoch_unit;
    options.splits_messages = rules->payload->split;
    options.sources = sources;
    ph_converter *converter = ph_converter_new(&info->schema, &options, error);
    for (size_t i = 0; i < options.source_count; i++)
        free((void *)sources[i].source);
    free(sources);
    return converter;
}

static ph_convert_options options_for_server(const ph_table_info *info)
{
    return (ph_convert_options){
        .defaults = info->takes_markers ? PH_DEFAULTS_MARKED : PH_DEFAULTS_OMITTED,
    };
}

ph_converter *ph_target_converter(const ph_mapping *mapping, const ph_record_rules *rules,
                                  const ph_table_info *info, ph_error *error)
{
    return compile(mapping, rules, info, options_for_server(info), false, error);
}

ph_converter *converter_after_change(const ph_mapping *mapping, const ph_record_rules *rules,
                                     const ph_table_info *info, ph_error *error)
{
    return compile(mapping, rules, info, options_for_server(info), true, error);
}

ph_converter *ph_dry_run_converter(const ph_mapping *mapping, const ph_record_rules *rules,
                                   const ph_table_info *info, ph_error *error)
{
    ph_convert_options options = {.defaults = PH_DEFAULTS_ZEROED, .dry_run = true};
    return compile(mapping, rules, info, options, false, error);
}
