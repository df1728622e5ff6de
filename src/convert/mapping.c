#include "pubhouse/convert/mapping.h"

#include <stdlib.h>

size_t ph_time_format_count(const ph_column_settings *column)
{
    size_t count = 0;
    while (column->time_formats && column->time_formats[count])
        count++;
    return count;
}

void ph_add_time_format(ph_column_settings *column, const char *format)
{
    size_t count = ph_time_format_count(column);
    char **formats = ph_alloc_zero(count + 2, sizeof *formats);
    if (column->time_formats)
        memcpy((void *)formats, (void *)column->time_formats, count * sizeof *formats);
    formats[count] = ph_strdup(format);
    free((void *)column->time_formats);
    column->time_formats = formats;
}

bool ph_has_time_format(const ph_column_settings *column, const char *format)
{
    return ph_str_is_one_of(ph_str_of(format), (const char *const *)column->time_formats,
                            ph_time_format_count(column));
}

bool ph_takes_usual_times(const ph_column_settings *column)
{
    return !column->time_formats || ph_has_time_format(column, PH_USUAL_FORMS);
}

static bool time_formats_equal(const ph_column_settings *a, const ph_column_settings *b)
{
    size_t count = ph_time_format_count(a);
    bool are_equal = count == ph_time_format_count(b);
    for (size_t i = 0; are_equal && i < count; i++)
        are_equal = ph_texts_equal(a->time_formats[i], b->time_formats[i]);
    return are_equal;
}

ph_column_settings ph_column_settings_copy(const ph_column_settings *column)
{
    ph_column_settings copy = *column;
    copy.name = ph_strdup_or_null(column->name);
    copy.value = ph_strdup_or_null(column->value);
    copy.time_formats = NULL;
    for (char **each = column->time_formats; each && *each; each++)
        ph_add_time_format(&copy, *each);
    copy.time_zone = ph_strdup_or_null(column->time_zone);
    copy.sources = NULL;
    copy.source_count = 0;
    for (size_t i = 0; i < column->source_count; i++) {
        ph_source source = {.kind = column->sources[i].kind,
                            .text = ph_strdup(column->sources[i].text)};
        PH_APPEND(copy.sources, copy.source_count, source);
    }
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
           time_formats_equal(a, b) && ph_texts_equal(a->time_zone, b->time_zone) &&
           a->has_scale == b->has_scale && a->scale == b->scale &&
           a->has_epoch_unit == b->has_epoch_unit && a->epoch_unit == b->epoch_unit &&
           a->has_empty_string == b->has_empty_string && a->empty_string == b->empty_string &&
           a->inherited == b->inherited;
}

void ph_column_settings_done(ph_column_settings *column)
{
    for (size_t i = 0; i < column->source_count; i++)
        free(column->sources[i].text);
    free(column->sources);
    free(column->name);
    free(column->value);
    for (char **each = column->time_formats; each && *each; each++)
        free(*each);
    free((void *)column->time_formats);
    free(column->time_zone);
}

const ph_column_settings *ph_mapping_find(const ph_mapping *mapping, ph_str name)
{
    for (size_t i = 0; i < mapping->column_count; i++)
        if (ph_str_is(name, mapping->columns[i].name))
            return &mapping->columns[i];
    return NULL;
}
