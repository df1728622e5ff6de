/* The type tree, and the types that hold other types. */
#include "type_syntax.h"

#include <stdlib.h>

#define MAX_DIMENSION 0x7FFFFFFF

void ph_type_free(ph_type *type)
{
    if (!type)
        return;
    for (size_t i = 0; i < type->child_count; i++)
        ph_type_free(type->children[i]);
    for (size_t i = 0; i < type->member_count; i++)
        free((char *)type->members[i].name.data);
    for (size_t i = 0; i < type->path_count; i++)
        ph_type_free(type->paths[i]);
    free(type->children);
    free(type->paths);
    free(type->members);
    free(type->members_by_name);
    free(type->unfillable);
    free(type->field);
    free(type->name);
    free(type);
}

bool ph_type_rename(ph_type *type, char *name)
{
    free(type->name);
    type->name = name;
    return true;
}

/* Takes over `child`. False if that is NULL. */
static bool adopt(ph_type *type, ph_type *child)
{
    if (!child)
        return false;
    type->children = ph_resize(type->children, type->child_count + 1, sizeof *type->children);
    type->children[type->child_count++] = child;
    if (child->unfillable && !type->unfillable)
        type->unfillable = ph_strdup(child->unfillable);
    return true;
}

/* Makes `type` the same as `inner` in all but its name, and takes over `inner`. */
static void become(ph_type *type, ph_type *inner)
{
    ph_type_rename(inner, type->name);
    *type = *inner;
    free(inner);
}

/* Turns the name "Map" into "Map(String, UInt8)". */
static bool name_with_children(ph_type *type)
{
    ph_buf name = {0};
    ph_buf_printf(&name, "%s(", type->name);
    for (size_t i = 0; i < type->child_count; i++)
        ph_buf_printf(&name, "%s%s", i > 0 ? ", " : "", type->children[i]->name);
    ph_buf_add_byte(&name, ')');
    return ph_type_rename(type, ph_buf_text(&name));
}

/* A comma may also end a list. */
static bool list_goes_on(ph_sql_text *text)
{
    return ph_sql_take(text, ',') && ph_sql_peek(text) != ')';
}

/* ---- Arrays, maps and wrappers ---- */

bool ph_read_element(ph_sql_text *text, ph_type *type)
{
    if (!ph_sql_expect(text, '(') || !adopt(type, ph_type_read(text)) || !ph_sql_expect(text, ')'))
        return false;
    ph_type_kind inner = type->children[0]->kind;
    if (type->kind == PH_TYPE_NULLABLE &&
        (inner == PH_TYPE_NULLABLE || inner == PH_TYPE_ARRAY || inner == PH_TYPE_MAP ||
         inner == PH_TYPE_VARIANT || inner == PH_TYPE_DYNAMIC))
        return ph_fail(text->error, "%s cannot be Nullable", type->children[0]->name);
    return name_with_children(type);
}

bool ph_read_map(ph_sql_text *text, ph_type *type)
{
    return ph_sql_expect(text, '(') && adopt(type, ph_type_read(text)) &&
           ph_sql_expect(text, ',') && adopt(type, ph_type_read(text)) &&
           ph_sql_expect(text, ')') && name_with_children(type);
}

bool ph_read_qbit(ph_sql_text *text, ph_type *type)
{
    long dimension;
    long stride;
    if (!ph_sql_expect(text, '(') || !adopt(type, ph_type_read(text)) ||
        !ph_sql_expect(text, ',') ||
        !ph_sql_read_integer(text, "a dimension", 1, MAX_DIMENSION, &dimension))
        return false;
    bool has_stride = ph_sql_take(text, ',');
    if (has_stride && !ph_sql_read_integer(text, "a stride", 1, dimension, &stride))
        return false;

    const char *element = type->children[0]->name;
    type->dimension = (size_t)dimension;
    ph_type_rename(type, has_stride ? ph_format("QBit(%s, %ld, %ld)", element, dimension, stride)
                                    : ph_format("QBit(%s, %ld)", element, dimension));
    return ph_sql_expect(text, ')');
}

bool ph_read_low_cardinality(ph_sql_text *text, ph_type *type)
{
    ph_type *inner = ph_sql_expect(text, '(') ? ph_type_read(text) : NULL;
    if (!inner)
        return false;
    ph_type_rename(type, ph_format("LowCardinality(%s)", inner->name));
    become(type, inner);
    return ph_sql_expect(text, ')');
}

bool ph_read_simple_aggregate(ph_sql_text *text, ph_type *type)
{
    if (!ph_sql_expect(text, '('))
        return false;
    ph_str function = ph_sql_take_word(text);
    if (function.size == 0)
        return ph_sql_expected(text, "a function");
    if (!ph_read_ignored(text, type))
        return false;
    function.size = (size_t)(text->at - function.data);

    ph_type *inner = ph_sql_expect(text, ',') ? ph_type_read(text) : NULL;
    if (!inner)
        return false;
    ph_type_rename(type, ph_format("SimpleAggregateFunction(%.*s, %s)", (int)function.size,
                                   function.data, inner->name));
    become(type, inner);
    return ph_sql_expect(text, ')');
}

/* ---- Tuples ---- */

/* A field's name is a name that another follows. */
static bool at_field_name(const ph_sql_text *text)
{
    ph_sql_text ahead = *text;
    return ph_sql_at_name(&ahead) && ph_sql_skip(&ahead) && ph_sql_at_name(&ahead);
}

static bool read_field(ph_sql_text *text, ph_type *tuple, ph_buf *spelling)
{
    char *field = NULL;
    if (at_field_name(text)) {
        bool is_quoted = ph_sql_peek(text) == '`' || ph_sql_peek(text) == '"';
        field = ph_sql_read_name(text);
        if (!field)
            return false;
        if (is_quoted)
            ph_sql_add_quoted(spelling, '`', ph_str_of(field));
        ph_buf_printf(spelling, "%s ", is_quoted ? "" : field);
    }
    ph_type *child = ph_type_read(text);
    if (!adopt(tuple, child)) {
        free(field);
        return false;
    }
    child->field = field;
    ph_buf_add_str(spelling, ph_str_of(child->name));
    return true;
}

static bool check_last_field(const ph_type *tuple, ph_error *error)
{
    const char *field = tuple->children[tuple->child_count - 1]->field;
    if (!field != !tuple->children[0]->field)
        return ph_fail(error, "a tuple must name all of its fields, or none");
    for (size_t i = 0; field && i + 1 < tuple->child_count; i++)
        if (strcmp(tuple->children[i]->field, field) == 0)
            return ph_fail(error, "two fields are named `%s`", field);
    return true;
}

static bool read_fields(ph_sql_text *text, ph_type *tuple, ph_buf *spelling)
{
    if (!ph_sql_take(text, '(') || ph_sql_take(text, ')'))
        return true;
    do {
        if (tuple->child_count > 0)
            ph_buf_add_str(spelling, PH_STR(", "));
        if (!read_field(text, tuple, spelling) || !check_last_field(tuple, text->error))
            return false;
    } while (list_goes_on(text));
    return ph_sql_expect(text, ')');
}

bool ph_read_tuple(ph_sql_text *text, ph_type *type)
{
    ph_buf fields = {0};
    bool is_read = read_fields(text, type, &fields);
    ph_type_rename(type, ph_format("Tuple(%s)", ph_buf_text(&fields)));
    ph_buf_done(&fields);
    return is_read;
}

bool ph_read_nested(ph_sql_text *text, ph_type *type)
{
    ph_type *tuple = PH_NEW(ph_type);
    tuple->kind = PH_TYPE_TUPLE;
    bool is_read = ph_read_tuple(text, tuple);
    adopt(type, tuple);
    if (!is_read)
        return false;
    if (tuple->child_count == 0 || !tuple->children[0]->field)
        return ph_fail(text->error, "Nested needs fields with names");
    type->is_nested = true;
    return ph_type_rename(type, ph_format("Nested%s", tuple->name + strlen("Tuple")));
}

/* ---- Variants ---- */

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(ph_type *const *)left)->name, (*(ph_type *const *)right)->name);
}

/* The server numbers the members in the order of their names, each name once. */
static void order_members(ph_type *variant)
{
    ph_type **members = variant->children;
    qsort(members, variant->child_count, sizeof *members, compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < variant->child_count; i++) {
        if (compare_names(&members[kept - 1], &members[i]) == 0)
            ph_type_free(members[i]);
        else
            members[kept++] = members[i];
    }
    variant->child_count = kept;
}

bool ph_read_variant(ph_sql_text *text, ph_type *type)
{
    if (!ph_sql_expect(text, '('))
        return false;
    do {
        if (!ph_sql_take_words(text, "Nothing") && !adopt(type, ph_type_read(text)))
            return false;
    } while (list_goes_on(text));
    if (type->child_count == 0 || type->child_count > PH_MAX_VARIANT_MEMBERS)
        return ph_fail(text->error, "a Variant has 1 to %d members", PH_MAX_VARIANT_MEMBERS);

    for (size_t i = 0; i < type->child_count; i++) {
        ph_type_kind kind = type->children[i]->kind;
        if (kind == PH_TYPE_NULLABLE || kind == PH_TYPE_VARIANT || kind == PH_TYPE_DYNAMIC)
            return ph_fail(text->error, "a Variant cannot hold %s", type->children[i]->name);
    }
    order_members(type);
    return ph_sql_expect(text, ')') && name_with_children(type);
}

/* ---- Any type ---- */

/* A newer server may have types that are not known here, which matters only if one is written. */
static bool read_unknown(ph_sql_text *text, ph_type *type)
{
    ph_str name = ph_sql_take_word(text);
    if (name.size == 0)
        return ph_sql_expected(text, "a type");
    *type = (ph_type){.kind = PH_TYPE_OPAQUE, .name = ph_str_copy(name)};
    type->unfillable = ph_format("%s is not a known type", type->name);
    if (text->is_typed)
        return ph_fail(text->error, "%s", type->unfillable);
    return ph_read_verbatim(text, type);
}

static bool read_into(ph_sql_text *text, ph_type *type)
{
    const ph_type_family *family = ph_take_type_family(text);
    if (!family)
        return read_unknown(text, type);

    *type = (ph_type){.kind = family->kind, .size = family->size, .name = ph_strdup(family->name)};
    if (family->definition)
        become(type, ph_must(ph_type_parse(family->definition, text->error)));
    return !family->read_parameters || family->read_parameters(text, type);
}

ph_type *ph_type_read(ph_sql_text *text)
{
    if (text->depth == PH_MAX_TYPE_DEPTH) {
        ph_fail(text->error, "the type is nested more than %d deep", PH_MAX_TYPE_DEPTH);
        return NULL;
    }
    ph_type *type = PH_NEW(ph_type);
    text->depth++;
    bool is_read = read_into(text, type);
    text->depth--;
    if (is_read)
        return type;
    ph_type_free(type);
    return NULL;
}

ph_type *ph_type_parse(const char *text, ph_error *error)
{
    ph_sql_text rest = {.at = text, .error = error};
    ph_type *type = ph_type_read(&rest);
    if (!type || ph_sql_peek(&rest) == '\0')
        return type;
    ph_sql_expected(&rest, "the end of the type");
    ph_type_free(type);
    return NULL;
}
