#include "branches.h"

#include "guess.h"
#include "pubhouse/json/fields.h"

#include <stdlib.h>

/* The way from a record to some values. */
struct way {
    ph_json *json;
    const char *name;
    unsigned array_count;
    bool is_stored; /* a column of a shorter name has the values */
};

static void divide(struct branch_columns *columns, struct way way, const struct values *values);

static void add(struct branch_columns *columns, struct way way, const struct values *values)
{
    if (way.is_stored)
        return;
    struct branch_column column = {.name = ph_strdup(way.name), .array_count = way.array_count};
    values_merge(&column.values, values);
    PH_APPEND(columns->list, columns->count, column);
}

static void divide_each(struct branch_columns *columns, struct way way, const struct members *steps)
{
    const char *start = way.name;
    for (size_t i = 0; i < steps->count; i++) {
        char *name = ph_format("%s.%s", start, steps->list[i]->name.data);
        way.name = name;
        divide(columns, way, &steps->list[i]->values);
        free(name);
    }
}

/* Sorts the shapes by their branches. False if a step would not name some branch and it alone. */
static bool collect_branches(struct members *branches, const struct values *values, ph_json *json)
{
    struct values objects = values_of_kind(values, json, VALUE_OBJECT);
    struct members fields = members_collect(&objects, json, false);
    bool is_named = true;
    for (size_t i = 0; is_named && i < values->shape_count; i++) {
        const char *name = values->shapes[i]->branch_name;
        struct member *branch = name ? members_add(branches, ph_branch_short_name(name)) : NULL;
        is_named = branch && !members_find(&fields, branch->name);
        if (is_named) {
            values_add_shape(&branch->values, values->shapes[i]);
            branch->values.is_optional = true;
            is_named = strcmp(branch->values.shapes[0]->branch_name, name) == 0;
        }
    }
    members_done(&fields);
    values_done(&objects);
    return is_named;
}

/* These three return false if they cannot. */

static bool divide_union(struct branch_columns *columns, struct way way,
                         const struct values *values)
{
    struct members branches = {0};
    bool is_named = collect_branches(&branches, values, way.json);
    way.is_stored = false;
    if (is_named)
        divide_each(columns, way, &branches);
    members_done(&branches);
    return is_named;
}

/* To the server, Arrays whose names have the same first step are a Nested, and have one length. So
 * the outermost array has to be that step. */
static bool divide_arrays(struct branch_columns *columns, struct way way,
                          const struct values *arrays)
{
    if (!way.array_count && strchr(way.name, '.'))
        return false;
    struct values elements = values_inside(arrays, way.json);
    way.array_count++;
    divide(columns, way, &elements);
    values_done(&elements);
    return true;
}

/* A record stays a Tuple, but for one in an array: a Nested cannot have a column of its name. */
static bool divide_records(struct branch_columns *columns, struct way way,
                           const struct values *records)
{
    for (size_t i = 0; i < records->shape_count; i++)
        if (records->shapes[i]->kind != PH_SHAPE_RECORD)
            return false;
    if (!way.array_count) {
        add(columns, way, records);
        way.is_stored = true;
    }
    struct members fields = members_collect(records, way.json, false);
    divide_each(columns, way, &fields);
    members_done(&fields);
    return true;
}

static bool divide_by_kind(struct branch_columns *columns, struct way way,
                           const struct values *values)
{
    unsigned kinds = values_kinds(values, way.json);
    if (kinds == VALUE_ARRAY && !values->has_like_branches)
        return divide_arrays(columns, way, values);
    if (kinds == VALUE_OBJECT && !values->has_like_branches)
        return divide_records(columns, way, values);
    return divide_union(columns, way, values);
}

static void divide(struct branch_columns *columns, struct way way, const struct values *values)
{
    if (!values_hide_branches(values)) {
        add(columns, way, values);
    } else if (!divide_by_kind(columns, way, values)) {
        add(columns, way, values);
        columns->is_incomplete = true;
    }
}

struct branch_columns branch_columns_of(const struct member *field, ph_json *json)
{
    struct branch_columns columns = {0};
    divide(&columns, (struct way){.json = json, .name = field->name.data}, &field->values);
    return columns;
}

void branch_columns_done(struct branch_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        free(columns->list[i].name);
        values_done(&columns->list[i].values);
    }
    free(columns->list);
}

bool branch_column_has_valid_name(const struct branch_column *column)
{
    const char *dot = strrchr(column->name, '.');
    return name_suits_column(ph_str_of(column->name)) &&
           (!dot || name_suits_element(ph_str_of(dot + 1)));
}

struct proposal branch_column_type(const struct branch_column *column, struct place place)
{
    place.name = ph_str_of(column->name);
    place.depth = column->array_count;
    return proposal_in_arrays(guess_type(&place, &column->values), column->array_count);
}
