#include "tree.h"

#include "containers.h"
#include "exact.h"
#include "json_column.h"
#include "map.h"
#include "times.h"
#include "what_fits.h"

#include <stdlib.h>

/* What an encoder inherits from the one above it. */
struct context {
    const ph_mapping *mapping;
    struct scalar_rules rules;
    struct scalar_rules table_rules; /* without the column's keys */
    ph_read_as as;
    enum possible_readings possible_readings;
    int32_t scale; /* negative if the column has no such key */
    bool empty_is_missing;
    bool is_in_json;
    bool is_part;
};

static struct context context_of_child(const ph_type *parent, size_t index, struct context inner)
{
    bool is_key = parent->kind == PH_TYPE_MAP && index == 0;
    bool is_element = !is_key && ph_type_is(parent, ELEMENT_HOLDERS);
    if (inner.as == PH_AS_JSON || !is_element)
        inner.as = PH_AS_IS;
    inner.is_part = true;
    if (!is_element)
        inner.possible_readings = READINGS_NONE;
    else if (parent->kind != PH_TYPE_NULLABLE)
        inner.possible_readings = PH_MIN(inner.possible_readings, READINGS_BUT_JSON);
    /* A column's keys are about a Map's values, unless only its names can be meant. */
    if (is_key && type_holds(parent->children[1], TIME_KINDS))
        inner.rules = inner.table_rules;
    inner.empty_is_missing &= !is_key;
    inner.is_in_json |= parent->kind == PH_TYPE_JSON;
    return inner;
}

static void choose_absence(struct encoder *self, ph_missing_field missing)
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
}

static scalar_encode_fn *scalar_of(const ph_type *type, const struct scalar_rules *rules)
{
    if (rules->keeps_digits && ph_type_is(type, PH_NUMBER_KINDS))
        return exact_encode_number;
    if (rules->keeps_digits && ph_type_is(type, TIME_KINDS))
        return exact_encode_time;
    return rules->time_formats && ph_type_is(type, TIME_KINDS) ? times_encode_any
                                                               : what_fits(type).scalar;
}

static void choose_functions(struct encoder *self, const struct context *given)
{
    const ph_type *type = self->type;
    struct type_rule plain = what_fits(type);
    self->scalar = scalar_of(type, &given->rules);
    self->write_once =
        given->is_in_json && type->kind == PH_TYPE_DYNAMIC ? json_column_write_any : plain.write;
    self->write_plainly =
        container_prepare_for_large_values(self) ? container_write_large : self->write_once;
    self->write_text_plainly = plain.write_text;

    bool is_for_values = given->as == PH_AS_UNWRAP && type->kind == PH_TYPE_MAP && !given->is_part;
    self->as = keys_can_read_as(type, given->as) && !is_for_values ? given->as : PH_AS_IS;
    self->scale =
        given->scale >= 0 || type->kind == PH_TYPE_FLOAT ? given->scale : (int32_t)type->scale;
    self->empty_is_missing = given->empty_is_missing && !keys_type_keeps_strings(type);
    self->has_blanks = self->empty_is_missing || ph_as_finds_value(self->as);
    bool has_reading = self->has_blanks || self->as;
    self->write = has_reading ? keys_write : self->write_plainly;
    self->write_text = has_reading ? keys_write_text : self->write_text_plainly;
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

static void build(struct encoder *self, const ph_type *type, const struct context *given)
{
    self->type = type;
    self->is_nullable = type->kind == PH_TYPE_NULLABLE;
    self->possible_readings = given->possible_readings;
    self->rules = given->rules;
    if (ph_type_is(type, PH_INTEGER_KINDS)) {
        size_t bits = 8 * type->size - (type->kind == PH_TYPE_INT);
        self->largest = ((uint64_t)1 << PH_MIN(bits, 63)) - 1;
    }

    if (ph_type_is(type, PH_KIND(JSON) | PH_KIND(DYNAMIC)))
        json_column_init_rounding(self, given->rules.server_version,
                                  given->is_in_json && type->kind == PH_TYPE_DYNAMIC);

    if (type_part_count(type))
        self->children = ph_alloc_zero(type_part_count(type), sizeof *self->children);
    for (size_t i = 0; i < type_part_count(type); i++) {
        struct context inner = context_of_child(type, i, *given);
        build(&self->children[i], type_part(type, i), &inner);
        self->has_fields |= self->children[i].has_fields;
    }
    if (type->kind == PH_TYPE_TUPLE && (!type->child_count || type->children[0]->field))
        self->fields = fields_of(type, given->mapping->field_names);
    if (type->kind == PH_TYPE_MAP)
        self->entry = map_new_entry_fields();
    self->has_fields |= self->fields || map_watches_entries(self);
    choose_absence(self, given->mapping->missing_field);
    choose_functions(self, given);
}

bool encoder_tree_init(struct encoder *encoder, const ph_type *type,
                       const struct encoder_options *options, ph_error *error)
{
    static const ph_column_settings no_keys;
    const ph_column_settings *column = options->column;
    const ph_mapping *mapping = options->mapping;
    struct context outermost = {
        .mapping = mapping,
        .as = column->as,
        .possible_readings = column->as ? READINGS_NONE : READINGS_ALL,
        .scale = column->has_scale ? (int32_t)column->scale : -1,
        .empty_is_missing =
            (column->has_empty_string ? column->empty_string : mapping->empty_string) ==
            PH_EMPTY_STRING_MISSING,
    };
    struct encoder_options of_table = *options;
    of_table.column = &no_keys;
    *encoder = (struct encoder){.type = type};
    if (!keys_check(type, column, error) ||
        !keys_resolve_rules(type, options, &outermost.rules, error))
        return false;
    /* The table's zone may be `server` without a server, which a column with its own can ignore. */
    (void)!keys_resolve_rules(type, &of_table, &outermost.table_rules, &(ph_error){0});
    build(encoder, type, &outermost);
    return true;
}

void encoder_tree_done(struct encoder *encoder)
{
    for (size_t i = 0; encoder->children && i < type_part_count(encoder->type); i++)
        encoder_tree_done(&encoder->children[i]);
    free(encoder->children);
    free(encoder->rounding_paths);
    ph_fields_free(encoder->fields);
    ph_fields_free(encoder->entry);
}
