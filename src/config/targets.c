#include "targets.h"

#include <stdlib.h>

static char *copy_text(const char *text)
{
    return text ? ph_strdup(text) : NULL;
}

static bool texts_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* ---- Columns ---- */

static ph_column_settings column_copy(const ph_column_settings *column)
{
    ph_column_settings copy = *column;
    copy.name = ph_strdup(column->name);
    copy.value = copy_text(column->value);
    copy.time_format = copy_text(column->time_format);
    copy.time_zone = copy_text(column->time_zone);
    copy.sources = ph_alloc_zero(column->source_count, sizeof *copy.sources);
    for (size_t i = 0; i < column->source_count; i++)
        copy.sources[i] = (ph_source){column->sources[i].kind, ph_strdup(column->sources[i].text)};
    return copy;
}

static bool columns_equal(const ph_column_settings *a, const ph_column_settings *b)
{
    if (a->source_count != b->source_count)
        return false;
    for (size_t i = 0; i < a->source_count; i++)
        if (!sources_equal(&a->sources[i], &b->sources[i]))
            return false;
    return texts_equal(a->value, b->value) && a->as == b->as && a->on_error == b->on_error &&
           texts_equal(a->time_format, b->time_format) && texts_equal(a->time_zone, b->time_zone) &&
           a->has_scale == b->has_scale && a->scale == b->scale &&
           a->has_epoch_unit == b->has_epoch_unit && a->epoch_unit == b->epoch_unit &&
           a->has_empty_string == b->has_empty_string && a->empty_string == b->empty_string &&
           a->inherited == b->inherited;
}

static void column_done(ph_column_settings *column)
{
    for (size_t i = 0; i < column->source_count; i++)
        free(column->sources[i].text);
    free(column->sources);
    free(column->name);
    free(column->value);
    free(column->time_format);
    free(column->time_zone);
}

/* ---- Mappings ---- */

static const ph_column_settings *find_column(const ph_mapping *mapping, const char *name)
{
    for (size_t i = 0; i < mapping->column_count; i++)
        if (strcmp(mapping->columns[i].name, name) == 0)
            return &mapping->columns[i];
    return NULL;
}

void mapping_add(ph_mapping *mapping, ph_column_settings column)
{
    mapping->columns = ph_resize(mapping->columns, mapping->column_count + 1, sizeof column);
    mapping->columns[mapping->column_count++] = column;
}

void mapping_inherit(ph_mapping *mapping, const ph_mapping *parent, bool is_shared)
{
    for (size_t i = 0; i < parent->column_count; i++) {
        if (find_column(mapping, parent->columns[i].name))
            continue;
        ph_column_settings column = column_copy(&parent->columns[i]);
        column.inherited = is_shared;
        mapping_add(mapping, column);
    }
}

static bool mappings_equal(const ph_mapping *a, const ph_mapping *b)
{
    for (size_t i = 0; i < a->column_count; i++) {
        const ph_column_settings *other = find_column(b, a->columns[i].name);
        if (!other || !columns_equal(&a->columns[i], other))
            return false;
    }
    return a->column_count == b->column_count && a->missing_field == b->missing_field &&
           a->epoch_unit == b->epoch_unit && a->field_names == b->field_names &&
           texts_equal(a->time_zone, b->time_zone) && a->empty_string == b->empty_string &&
           a->unknown_fields == b->unknown_fields;
}

void mapping_done(ph_mapping *mapping)
{
    for (size_t i = 0; i < mapping->column_count; i++)
        column_done(&mapping->columns[i]);
    free(mapping->columns);
    free(mapping->time_zone);
    *mapping = (ph_mapping){0};
}

/* ---- Targets ---- */

ph_target target_of(const ph_config *config)
{
    ph_target target = {
        .database = copy_text(config->clickhouse_database),
        .window_seconds = config->window_seconds,
        .batch_row_count = config->batch_row_count,
        .mapping = config->mapping,
    };
    target.mapping.columns = NULL;
    target.mapping.column_count = 0;
    target.mapping.time_zone = copy_text(config->mapping.time_zone);
    return target;
}

bool targets_equal(const ph_target *a, const ph_target *b)
{
    return texts_equal(a->table, b->table) && texts_equal(a->database, b->database) &&
           a->window_seconds == b->window_seconds && a->batch_row_count == b->batch_row_count &&
           mappings_equal(&a->mapping, &b->mapping);
}

void target_settings_done(ph_target *target)
{
    free(target->database);
    free(target->table);
    mapping_done(&target->mapping);
}
