/* Builds a column's tree of encoders. */
#include "containers.h"
#include "dynamic.h"
#include "fixed_width.h"
#include "json_column.h"
#include "keys.h"
#include "large.h"
#include "map.h"
#include "text.h"
#include "variant.h"

#include <stdlib.h>

/* What an encoder inherits from the one above it. */
typedef struct {
    const ph_mapping *mapping;
    ph_scalar_rules rules;
    ph_scalar_rules table_rules; /* without the column's keys */
    ph_read_as as;
    ph_reach reach;
    int32_t scale; /* negative if the column has no such key */
    bool empty_is_missing;
    bool may_be_dropped;
    bool is_in_json;
} context;

ph_write_function *ph_write_function_of(const ph_type *type)
{
    switch (type->kind) {
    case PH_TYPE_INT:
    case PH_TYPE_UINT:
        return type->size <= sizeof(uint64_t) ? ph_write_integer : ph_write_scalar;
    case PH_TYPE_FLOAT:
        return type->size >= sizeof(float) ? ph_write_float : ph_write_scalar;
    case PH_TYPE_STRING:
        return ph_write_string;
    case PH_TYPE_FIXED_STRING:
        return ph_write_fixed_string;
    case PH_TYPE_NULLABLE:
        return ph_write_nullable;
    case PH_TYPE_ARRAY:
        return ph_write_array;
    case PH_TYPE_MAP:
        return ph_write_map;
    case PH_TYPE_TUPLE:
        return ph_write_tuple;
    case PH_TYPE_VARIANT:
        return ph_write_variant;
    case PH_TYPE_DYNAMIC:
        return ph_write_dynamic;
    case PH_TYPE_JSON:
        return ph_write_json;
    default:
        return ph_write_scalar;
    }
}

static size_t child_count_of(const ph_type *type)
{
    return type->child_count + type->path_count;
}

static context context_of_child(const ph_type *parent, size_t index, context inner)
{
    bool is_key = parent->kind == PH_TYPE_MAP && index == 0;
    if (inner.as == PH_AS_JSON || is_key)
        inner.as = PH_AS_IS;
    if (is_key || !ph_type_is(parent, PH_KIND(NULLABLE) | PH_KIND(ARRAY) | PH_KIND(MAP)))
        inner.reach = PH_REACH_NONE;
    else if (parent->kind != PH_TYPE_NULLABLE)
        inner.reach = PH_MIN(inner.reach, PH_REACH_ELEMENT);
    /* A column's keys are about a Map's values, unless only its names can be meant. */
    if (is_key && ph_holds_times(parent->children[1]))
        inner.rules = inner.table_rules;
    inner.empty_is_missing &= !is_key;
    inner.is_in_json |= parent->kind == PH_TYPE_JSON;
    return inner;
}

static void choose_absence(ph_encoder *self, ph_missing_field missing)
{
    const ph_type *type = self->type;
    self->takes_absence = missing == PH_MISSING_TYPE_DEFAULT || ph_type_has_null(type) ||
                          ph_type_is(type, PH_KIND(MAP) | PH_KIND(JSON)) ||
                          (type->kind == PH_TYPE_ARRAY && !type->dimension);
    if (self->takes_absence || type->kind != PH_TYPE_TUPLE)
        return;
    self->takes_absence = true;
    for (size_t i = 0; i < type->child_count; i++)
        self->takes_absence &= self->children[i].takes_absence;
    self->takes_absence_by_fields = self->takes_absence;
}

static void choose_functions(ph_encoder *self, const context *given)
{
    const ph_type *type = self->type;
    if (given->is_in_json && type->kind == PH_TYPE_DYNAMIC)
        self->write_plainly = ph_write_as_json;
    else
        self->write_plainly =
            ph_prepare_for_large_values(self) ? ph_write_large : ph_write_function_of(type);

    self->as = ph_can_read_as(type, given->as) ? given->as : PH_AS_IS;
    self->scale =
        given->scale >= 0 || type->kind == PH_TYPE_FLOAT ? given->scale : (int32_t)type->scale;
    self->empty_is_missing = given->empty_is_missing && !ph_keeps_strings(type);
    self->has_blanks = self->empty_is_missing || self->as == PH_AS_JSON;
    self->write = self->has_blanks || self->as ? ph_write_by_keys : self->write_plainly;
}

static ph_json_field *fields_of(const ph_type *tuple, ph_field_names names)
{
    ph_json_field *fields = ph_fields_new();
    for (size_t i = 0; i < tuple->child_count; i++)
        ph_fields_add(fields, ph_str_of(tuple->children[i]->field));
    if (names == PH_FIELD_NAMES_LOOSE)
        ph_fields_match_loosely(fields);
    return fields;
}

static void build(ph_encoder *self, const ph_type *type, const context *given)
{
    self->type = type;
    self->scalar = ph_type_is_scalar(type) ? ph_scalar_encoder_of(type) : NULL;
    self->is_nullable = type->kind == PH_TYPE_NULLABLE;
    self->reach = given->reach;
    self->may_be_dropped = given->may_be_dropped;
    self->rules[false] = self->rules[true] = given->rules;
    self->rules[true].is_strict = true;
    if (ph_type_is(type, PH_INTEGER_KINDS)) {
        size_t bits = 8 * type->size - (type->kind == PH_TYPE_INT);
        self->largest = ((uint64_t)1 << PH_MIN(bits, 63)) - 1;
    }

    if (ph_type_is(type, PH_KIND(JSON) | PH_KIND(DYNAMIC)))
        ph_init_rounding(self, given->rules.server_version,
                         given->is_in_json && type->kind == PH_TYPE_DYNAMIC);

    if (child_count_of(type))
        self->children = ph_alloc_zero(child_count_of(type), sizeof *self->children);
    for (size_t i = 0; i < child_count_of(type); i++) {
        context inner = context_of_child(type, i, *given);
        build(&self->children[i], type->path_count ? type->paths[i] : type->children[i], &inner);
    }
    if (type->kind == PH_TYPE_TUPLE && (!type->child_count || type->children[0]->field))
        self->fields = fields_of(type, given->mapping->field_names);
    self->has_fields = self->fields != NULL;
    for (size_t i = 0; i < child_count_of(type); i++)
        self->has_fields |= self->children[i].has_fields;
    choose_absence(self, given->mapping->missing_field);
    choose_functions(self, given);
}

bool ph_encoder_compile(ph_encoder *encoder, const ph_type *type, const ph_encoder_options *options,
                        ph_error *error)
{
    static const ph_column_settings no_keys;
    const ph_column_settings *column = options->column ? options->column : &no_keys;
    const ph_mapping *mapping = options->mapping;
    context outermost = {
        .mapping = mapping,
        .as = column->as,
        .reach = column->as ? PH_REACH_NONE : PH_REACH_COLUMN,
        .scale = column->has_scale ? (int32_t)column->scale : -1,
        .empty_is_missing =
            (column->has_empty_string ? column->empty_string : mapping->empty_string) ==
            PH_EMPTY_STRING_MISSING,
        .may_be_dropped = column->on_error == PH_ON_ERROR_MISSING,
    };
    ph_encoder_options of_table = *options;
    of_table.column = NULL;
    *encoder = (ph_encoder){.type = type};
    if (!ph_check_keys(type, column, error) ||
        !ph_resolve_rules(type, options, &outermost.rules, error))
        return false;
    /* The table's zone may be `server` without a server, which a column with its own can ignore. */
    (void)!ph_resolve_rules(type, &of_table, &outermost.table_rules, &(ph_error){0});
    if (column->time_format)
        outermost.rules.time_format = encoder->time_format = ph_strdup(column->time_format);
    build(encoder, type, &outermost);
    return true;
}

void ph_encoder_done(ph_encoder *encoder)
{
    for (size_t i = 0; encoder->children && i < child_count_of(encoder->type); i++)
        ph_encoder_done(&encoder->children[i]);
    free(encoder->children);
    free(encoder->rounding_paths);
    free(encoder->time_format);
    ph_fields_free(encoder->fields);
}
