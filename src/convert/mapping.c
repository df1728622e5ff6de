#include "pubhouse/convert/mapping.h"

#include <stdlib.h>

ph_column_settings ph_column_settings_copy(const ph_column_settings *column)
{
    ph_column_settings copy = *column;
    copy.name = ph_strdup_or_null(column->name);
    copy.value = ph_strdup_or_null(column->value);
    copy.time_format = ph_strdup_or_null(column->time_format);
    copy.time_zone = ph_strdup_or_null(column->time_zone);
    copy.sources = ph_alloc_zero(column->source_count, sizeof *copy.sources);
    for (size_t i = 0; i < column->source_count; i++)
        copy.sources[i] = (ph_source){.kind = column->sources[i].kind,
                                      .text = ph_strdup(column->sources[i].text)};
    return copy;
}

bool ph_column_settings_equal(const ph_column_settings *a, const ph_column_settings *b)
{
    if (a->source_count != b->source_count)
        return false;
    for (size_t i = 0; i < a->source_count; i++)
        if (!ph_source_equal(&a->sources[i], &b->sources[i]))
            return false;
    return ph_texts_equal(a->value, b->value) && a->as == b->as && a->on_error == b->on_error &&
           ph_texts_equal(a->time_format, b->time_format) &&
           ph_texts_equal(a->time_zone, b->time_zone) && a->has_scale == b->has_scale &&
           a->scale == b->scale && a->has_epoch_unit == b->has_epoch_unit &&
           a->epoch_unit == b->epoch_unit && a->has_empty_string == b->has_empty_string &&
           a->empty_string == b->empty_string && a->inherited == b->inherited;
}

void ph_column_settings_done(ph_column_settings *column)
{
    for (size_t i = 0; i < column->source_count; i++)
        free(column->sources[i].text);
    free(column->sources);
    free(column->name);
    free(column->value);
    free(column->time_format);
    free(column->time_zone);
}

const ph_column_settings *ph_mapping_find(const ph_mapping *mapping, ph_str name)
{
    for (size_t i = 0; i < mapping->column_count; i++)
        if (ph_str_is(name, mapping->columns[i].name))
            return &mapping->columns[i];
    return NULL;
}
