#include "pubhouse/sql/alterations.h"

#include "pubhouse/sql/type_parser.h"

#include <stdlib.h>

/* ---- Types ---- */

static bool holds(const ph_type *to, const ph_type *from);

/* The bits of an integer's magnitude, or of a float's significand. */
static size_t exact_bits(const ph_type *type)
{
    if (type->kind == PH_TYPE_FLOAT)
        return type->size == 8 ? 53 : type->size == 4 ? 24 : 8;
    if (type->kind == PH_TYPE_BOOL)
        return 1;
    return 8 * type->size - (type->kind == PH_TYPE_INT || type->kind == PH_TYPE_ENUM);
}

static bool holds_integer(const ph_type *to, const ph_type *from)
{
    size_t bits = exact_bits(from);
    if (to->kind == PH_TYPE_DECIMAL) /* a bit is worth just over 0.301 digits */
        return to->precision - to->scale > bits * 301 / 1000;
    if (to->kind == PH_TYPE_UINT && ph_type_is(from, PH_KIND(INT) | PH_KIND(ENUM)))
        return false;
    return ph_type_is(to, PH_INTEGER_KINDS | PH_KIND(FLOAT) | PH_KIND(BOOL)) &&
           exact_bits(to) >= bits;
}

/* An Enum is cast by its numbers. */
static bool holds_members(const ph_type *to, const ph_type *from)
{
    for (const ph_enum_member *each = from->members; each < from->members + from->member_count;
         each++) {
        const ph_enum_member *same =
            bsearch(each, to->members, to->member_count, sizeof *each, ph_enum_compare_values);
        if (!same || !ph_str_equal(same->name, each->name))
            return false;
    }
    return true;
}

/* Named tuples are cast by their names, and others by their order. */
static const ph_type *counterpart(const ph_type *to, const ph_type *from, size_t index)
{
    const char *field = from->children[index]->field;
    if (!field || !to->child_count || !to->children[0]->field)
        return to->child_count == from->child_count ? to->children[index] : NULL;
    for (size_t i = 0; i < to->child_count; i++)
        if (strcmp(to->children[i]->field, field) == 0)
            return to->children[i];
    return NULL;
}

static bool holds_children(const ph_type *to, const ph_type *from)
{
    for (size_t i = 0; i < from->child_count; i++) {
        const ph_type *child = counterpart(to, from, i);
        if (!child || !holds(child, from->children[i]))
            return false;
    }
    return true;
}

static bool is_member(const ph_type *variant, const ph_type *type)
{
    for (size_t i = 0; i < variant->child_count; i++)
        if (strcmp(variant->children[i]->name, type->name) == 0)
            return true;
    return false;
}

/* A typed path converts what it is given, whatever the other settings of a JSON type are. */
static bool holds_paths(const ph_type *to, const ph_type *from)
{
    for (size_t i = 0, j = 0; i < to->path_count; i++) {
        while (j < from->path_count && strcmp(from->paths[j]->field, to->paths[i]->field) != 0)
            j++;
        if (j == from->path_count || !holds(to->paths[i], from->paths[j]))
            return false;
    }
    return true;
}

static bool holds_same_kind(const ph_type *to, const ph_type *from)
{
    switch (to->kind) {
    case PH_TYPE_DECIMAL:
        return to->scale >= from->scale &&
               to->precision - to->scale >= from->precision - from->scale;
    case PH_TYPE_ENUM:
        return holds_members(to, from);
    case PH_TYPE_ARRAY:
    case PH_TYPE_MAP:
    case PH_TYPE_TUPLE:
        return holds_children(to, from);
    case PH_TYPE_VARIANT:
        for (size_t i = 0; i < from->child_count; i++)
            if (!is_member(to, from->children[i]))
                return false;
        return true;
    case PH_TYPE_JSON:
        return holds_paths(to, from);
    case PH_TYPE_OPAQUE:
        return strcmp(to->name, from->name) == 0;
    default:
        return to->size >= from->size && to->scale >= from->scale;
    }
}

static bool holds(const ph_type *to, const ph_type *from)
{
    if (from->kind == PH_TYPE_NULLABLE)
        return ph_type_has_null(to) && holds(to, from->children[0]);
    if (to->kind == PH_TYPE_NULLABLE)
        return holds(to->children[0], from);
    if (to->kind == from->kind)
        return holds_same_kind(to, from);
    if (to->kind == PH_TYPE_VARIANT)
        return is_member(to, from);
    if (ph_type_is(to, PH_KIND(STRING) | PH_KIND(DYNAMIC)))
        return !ph_type_has_null(from) || ph_type_has_null(to);
    if (ph_type_is(from, PH_INTEGER_KINDS | PH_KIND(BOOL) | PH_KIND(ENUM)))
        return holds_integer(to, from);
    if (from->kind == PH_TYPE_DATE)
        return to->kind == PH_TYPE_DATETIME && to->size == 8;
    return from->kind == PH_TYPE_IPV4 && to->kind == PH_TYPE_IPV6;
}

static bool makes_json(const ph_type *to, const ph_type *from)
{
    if (from->kind == PH_TYPE_NULLABLE)
        return makes_json(to, from->children[0]);
    if (from->kind == PH_TYPE_OPAQUE || (to->kind == PH_TYPE_VARIANT && holds(to, from)))
        return false;
    if (to->kind == PH_TYPE_JSON)
        return from->kind != PH_TYPE_JSON || strcmp(to->name, from->name) != 0;
    bool is_alike = to->kind == from->kind;
    for (size_t i = 0; i < to->child_count; i++) {
        const ph_type *source = is_alike ? counterpart(from, to, i) : from;
        if (source && makes_json(to->children[i], source))
            return true;
    }
    return false;
}

/* False if a type cannot be read. */
static bool compare(const char *to, const char *from,
                    bool relation(const ph_type *to, const ph_type *from))
{
    ph_error error;
    ph_type *target = ph_type_parse(to, &error);
    ph_type *source = ph_type_parse(from, &error);
    bool result = target && source && relation(target, source);
    ph_type_free(target);
    ph_type_free(source);
    return result;
}

bool ph_type_holds(const char *to, const char *from)
{
    return strcmp(to, from) == 0 || compare(to, from, holds);
}

bool ph_cast_makes_json(const char *to, const char *from)
{
    return strcmp(to, from) != 0 && compare(to, from, makes_json);
}

/* ---- Columns ---- */

/* Mostly it has kept its index. */
static const ph_column *namesake_in(const ph_schema *other, const ph_schema *own,
                                    const ph_column *column)
{
    size_t index = (size_t)(column - own->columns);
    if (index < other->count && strcmp(other->columns[index].name, column->name) == 0)
        return &other->columns[index];
    return ph_schema_find(other, column->name);
}

bool ph_schema_narrows(const ph_schema *old, const ph_schema *new)
{
    for (const ph_column *column = old->columns; column < old->columns + old->count; column++) {
        const ph_column *namesake = namesake_in(new, old, column);
        if (namesake && !ph_type_holds(namesake->type, column->type))
            return true;
    }
    return false;
}

/* How many of the columns before `column` are in `other` too. */
static size_t place_among_kept(const ph_schema *own, const ph_column *column,
                               const ph_schema *other)
{
    size_t place = 0;
    for (const ph_column *before = own->columns; before < column; before++)
        place += namesake_in(other, own, before) != NULL;
    return place;
}

/* A rename keeps a column's type, kind and place. */
bool ph_schema_may_be_renamed(const ph_schema *old, const ph_schema *new, const ph_column *column)
{
    for (const ph_column *gone = old->columns; gone < old->columns + old->count; gone++)
        if (gone->kind == column->kind && strcmp(gone->type, column->type) == 0 &&
            !namesake_in(new, old, gone) &&
            place_among_kept(old, gone, new) == place_among_kept(new, column, old))
            return true;
    return false;
}

/* A column, as it compares with the other schema. */
struct placed {
    const ph_column *column;
    const ph_column *namesake; /* or NULL */
    size_t place;              /* among those that have one */
};

static struct placed *place_columns(const ph_schema *own, const ph_schema *other)
{
    struct placed *all = ph_alloc_zero(own->count, sizeof *all);
    for (size_t i = 0, place = 0; i < own->count; place += all[i++].namesake != NULL)
        all[i] = (struct placed){.column = &own->columns[i],
                                 .namesake = namesake_in(other, own, &own->columns[i]),
                                 .place = place};
    return all;
}

/* Whether `new[added]` can be `old[former]` under a new name, whatever else was altered afterwards:
 * it may have moved or changed its type, and another column may have got its old name. */
static bool may_descend_from(const struct placed *old, size_t former, const struct placed *new,
                             size_t added)
{
    const char *type = old[former].column->type;
    const ph_column *namesake = old[former].namesake;
    bool keeps_type = strcmp(type, new[added].column->type) == 0;
    bool keeps_place = old[former].place == new[added].place || former == added;
    if (!namesake)
        return keeps_place || keeps_type;
    return keeps_place && (new[namesake - new->column].place != old[former].place ||
                           (keeps_type && strcmp(type, namesake->type) != 0));
}

size_t ph_schema_count_gone(const ph_schema *old, const ph_schema *new)
{
    return old->count - place_among_kept(old, old->columns + old->count, new);
}

/* The first of its columns from `index` on that is in `other` too. */
static size_t next_kept(const ph_schema *own, size_t index, const ph_schema *other)
{
    while (index < own->count && !namesake_in(other, own, &own->columns[index]))
        index++;
    return index;
}

/* Columns that exchange names leave the types where they were. One that takes the name of a dropped
 * one seems to have gone, and the other to have moved. */
static bool may_have_exchanged_names(const ph_schema *old, const ph_schema *new)
{
    bool is_one_gone = ph_schema_count_gone(old, new) > 0;
    for (size_t i = next_kept(old, 0, new), j = next_kept(new, 0, old);
         i < old->count && j < new->count;
         i = next_kept(old, i + 1, new), j = next_kept(new, j + 1, old))
        if (strcmp(old->columns[i].name, new->columns[j].name) != 0 &&
            (is_one_gone || strcmp(old->columns[i].type, new->columns[j].type) == 0))
            return true;
    return false;
}

bool ph_schema_may_hide_rename(const ph_schema *old, const ph_schema *new)
{
    struct placed *before = place_columns(old, new), *after = place_columns(new, old);
    bool may_hide = may_have_exchanged_names(old, new);
    for (size_t added = 0; !may_hide && added < new->count; added++)
        for (size_t former = 0; !may_hide && !after[added].namesake && former < old->count;
             former++)
            may_hide = may_descend_from(before, former, after, added);
    free(before);
    free(after);
    return may_hide;
}
