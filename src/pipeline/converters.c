#include "converters.h"

static ph_convert_options options_of(const ph_mapping *mapping, const ph_record_rules *rules,
                                     const ph_table_info *info)
{
    return (ph_convert_options){
        .mapping = mapping,
        .payload = rules->payload,
        .routes = rules->routes,
        .route_count = rules->route_count,
        .server_zone = info->time_zone,
        .server_version = info->version,
        .defaults = info->defaults,
    };
}

ph_converter *ph_target_converter(const ph_mapping *mapping, const ph_record_rules *rules,
                                  const ph_table_info *info, ph_error *error)
{
    ph_convert_options options = options_of(mapping, rules, info);
    return ph_converter_new(&info->schema, &options, error);
}

ph_converter *converter_after_change(const ph_mapping *mapping, const ph_record_rules *rules,
                                     const ph_table_info *info, ph_error *error)
{
    for (size_t i = 0; i < mapping->column_count; i++) {
        const ph_column_settings *column = &mapping->columns[i];
        if (!column->inherited && !ph_schema_find(&info->schema, column->name))
            ph_warn_counted("the columns setting names a column that is gone; a restart will fail",
                            PH_TEXT("column", column->name));
    }
    ph_convert_options options = options_of(mapping, rules, info);
    options.after_change = true;
    return ph_converter_new(&info->schema, &options, error);
}

ph_converter *ph_dry_run_converter(const ph_mapping *mapping, const ph_record_rules *rules,
                                   const ph_table_info *info, ph_error *error)
{
    ph_convert_options options = options_of(mapping, rules, info);
    options.defaults = PH_DEFAULTS_ZEROED;
    options.dry_run = true;
    return ph_converter_new(&info->schema, &options, error);
}

ph_converter *ph_table_converter(const ph_mapping *mapping, const ph_record_rules *rules,
                                 const ph_table_info *info, ph_converter_use use, ph_error *error)
{
    if (use == PH_CONVERTER_AFTER_ALTER)
        return converter_after_change(mapping, rules, info, error);
    if (use == PH_CONVERTER_FOR_DRY_RUN)
        return ph_dry_run_converter(mapping, rules, info, error);
    return ph_target_converter(mapping, rules, info, error);
}
