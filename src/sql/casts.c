#include "pubhouse/sql/casts.h"

#include "pubhouse/sql/type_parser.h"

#include <stdlib.h>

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
