#include "types.h"

#include "names.h"
#include "numbers.h"
#include "pubhouse/sql/lexer.h"
#include "shapes.h"
#include "text.h"
#include "times.h"

#include <stdio.h>
#include <stdlib.h>

#define INDENT "    "
#define MAX_DEPTH 8
#define MAX_TUPLE_FIELDS 64 /* unless a schema declares them */
#define MAP_WORDS "labels tags headers attributes annotations params parameters"
#define FREE_FORM_WORDS "payload properties metadata extra extras details"
#define SCALAR_KINDS (PH_KIND_BOOL | PH_KIND_NUMBER | PH_KIND_TEXT)

static bool is_one_kind(unsigned kinds)
{
    return (kinds & (kinds - 1)) == 0;
}

/* ---- Text of types ---- */

size_t ph_definition_size(ph_str name)
{
    return 2 * name.size + 160;
}

void ph_add_definition(ph_buf *out, ph_str name, const ph_type_choice *type, bool is_last)
{
    ph_buf_add_str(out, PH_STR(INDENT));
    ph_sql_add_quoted(out, '`', name);
    ph_buf_add_byte(out, ' ');
    for (const char *at = type->text; *at; at++)
        ph_buf_printf(out, "%c%s", *at, *at == '\n' ? INDENT : "");
    ph_buf_printf(out, "%s%s%s\n", is_last ? "" : ",", type->note ? " -- " : "",
                  type->note ? type->note : "");
}

static ph_type_choice finish_scalar(ph_scalar_choice scalar, bool is_nullable)
{
    bool is_low = scalar.role == PH_ROLE_CATEGORY;
    char *text =
        ph_format("%s%s%s%s%s", is_low ? "LowCardinality(" : "", is_nullable ? "Nullable(" : "",
                  scalar.name, is_nullable ? ")" : "", is_low ? ")" : "");
    return (ph_type_choice){text, scalar.note, is_nullable ? PH_ROLE_NONE : scalar.role};
}

static ph_type_choice as_string(const ph_values *values, const char *note)
{
    return finish_scalar((ph_scalar_choice){"String", .note = note}, values->is_optional);
}

/* ---- Scalars ---- */

static bool keys_decide_type(const ph_column_settings *keys)
{
    return keys->as != PH_AS_IS || ph_has_time_keys(keys);
}

static ph_scalar_choice choose_by_keys(const ph_place *place, const ph_values *values)
{
    const ph_column_settings *keys = &place->keys;
    if (keys->as == PH_AS_BASE64)
        return (ph_scalar_choice){.name = "String"};
    if (keys->as == PH_AS_DURATION)
        return (ph_scalar_choice){.name = "Float64"};
    if (keys->as != PH_AS_BASE64_DECIMAL)
        return ph_choose_time(place, values);

    ph_scalar_choice choice = {.note = keys->has_scale ? NULL : "set `scale` to the producer's"};
    bool has_own_scale = ph_values_kinds(values, place->json) & ~(unsigned)PH_KIND_TEXT;
    unsigned scale = keys->has_scale ? keys->scale : has_own_scale ? 18 : 0;
    snprintf(choice.name, sizeof choice.name, "Decimal(38, %u)", scale);
    if (!ph_all_fit(place, values, choice.name))
        snprintf(choice.name, sizeof choice.name, "Decimal(76, %u)", scale);
    return choice;
}

/* None if the values are just strings, or of kinds that only a String has in common. */
static ph_scalar_choice recognise(const ph_place *place, const ph_values *values)
{
    unsigned kinds = ph_values_kinds(values, place->json);
    if (keys_decide_type(&place->keys))
        return choose_by_keys(place, values);
    if (kinds == PH_KIND_BOOL)
        return (ph_scalar_choice){.name = "Bool"};
    if (!kinds || kinds & PH_KIND_BOOL)
        return (ph_scalar_choice){0};
    if (ph_values_are_declared(values)) {
        ph_scalar_choice declared = ph_choose_declared(place, values);
        if (*declared.name || kinds != PH_KIND_NUMBER || !values->count)
            return declared;
        return ph_choose_number(place, values);
    }
    ph_scalar_choice choice = ph_choose_time(place, values);
    if (!*choice.name)
        choice = ph_choose_number(place, values);
    if (!*choice.name && kinds == PH_KIND_TEXT)
        choice = ph_choose_address(place, values);
    return choice;
}

static ph_values without_empty_strings(const ph_values *values, ph_json *json)
{
    ph_values rest = {0};
    ph_values_merge(&rest, values);
    rest.count = 0;
    for (size_t i = 0; i < values->count; i++) {
        ph_json_value value = ph_values_peek(values, json, i);
        if (value.kind != PH_JSON_STRING || ph_json_text(json, value).size)
            rest.offsets[rest.count++] = values->offsets[i];
    }
    return rest;
}

static ph_type_choice choose_scalar(const ph_place *place, const ph_values *values, unsigned kinds)
{
    ph_values filled = without_empty_strings(values, place->json);
    ph_scalar_choice choice = recognise(place, &filled);
    bool has_empty = filled.count < values->count;
    ph_values_done(&filled);
    bool is_typed = *choice.name && strcmp(choice.name, "String") != 0;
    ph_empty_string empty_string =
        place->keys.has_empty_string ? place->keys.empty_string : place->mapping->empty_string;
    if (is_typed && has_empty && empty_string == PH_EMPTY_STRING_VALUE &&
        !keys_decide_type(&place->keys))
        return as_string(values, "with `emptyString: missing`, it could have a narrower type");
    if (*choice.name)
        return finish_scalar(choice, values->is_optional || (is_typed && has_empty));
    if (!kinds)
        return as_string(values, "the sample has no value for it, so this type is a guess");
    if (kinds != PH_KIND_TEXT)
        return as_string(values, "values of several kinds, kept as text");
    return finish_scalar(ph_choose_string(place, values), values->is_optional);
}

/* ---- Arrays and Maps ---- */

/* `opening` is all of the type that comes before that of the values inside. */
static ph_type_choice choose_collection(const ph_place *place, const ph_values *values,
                                        const char *opening)
{
    ph_place inner = *place;
    inner.depth++;
    ph_values inside = ph_values_inside(values, place->json);
    ph_type_choice element = ph_choose_type(&inner, &inside);
    ph_type_choice choice = {ph_format("%s%s)", opening, element.text), .note = element.note};
    free(element.text);
    ph_values_done(&inside);
    return choice;
}

static ph_type_choice choose_map(const ph_place *place, const ph_values *objects,
                                 const ph_members *members)
{
    static const char *const keys[] = {
        [PH_SHAPE_BOOLEAN] = "Map(Bool, ",  [PH_SHAPE_INT32] = "Map(Int32, ",
        [PH_SHAPE_INT64] = "Map(Int64, ",   [PH_SHAPE_UINT32] = "Map(UInt32, ",
        [PH_SHAPE_UINT64] = "Map(UInt64, ",
    };
    bool are_few = !members->is_partial;
    for (size_t i = 0; are_few && i < members->count; i++)
        are_few = ph_is_identifier(members->list[i]->name);
    const char *opening = are_few && members->count && members->count <= MAX_TUPLE_FIELDS
                              ? "Map(LowCardinality(String), "
                              : "Map(String, ";
    if (objects->shape_count == 1 && objects->shapes[0]->kind == PH_SHAPE_MAP &&
        objects->shapes[0]->children[0].kind < PH_COUNT(keys))
        opening = keys[objects->shapes[0]->children[0].kind];
    ph_place of_values = *place;
    of_values.name = PH_STR("");
    return choose_collection(&of_values, objects, opening);
}

/* ---- Objects ---- */

static ph_type_choice choose_tuple(const ph_place *place, const ph_members *members)
{
    ph_buf text = {0};
    ph_buf_add_str(&text, PH_STR("Tuple(\n"));
    for (size_t i = 0; i < members->count; i++) {
        const ph_member *member = members->list[i];
        ph_place inner = {place->json, place->mapping, .name = member->name, place->depth + 1,
                          place->room};
        ph_type_choice field = ph_choose_type(&inner, &member->values);
        ph_add_definition(&text, member->name, &field, i + 1 == members->count);
        free(field.text);
    }
    ph_buf_add_byte(&text, ')');
    return (ph_type_choice){.text = ph_buf_text(&text)};
}

/* Takes the room for it, if its fields can have these names. */
static bool reserve_tuple(const ph_place *place, const ph_members *members)
{
    size_t size = 0;
    for (size_t i = 0; i < members->count; i++) {
        if (!ph_can_name_element(members->list[i]->name))
            return false;
        size += ph_definition_size(members->list[i]->name);
    }
    if (!members->count || size > *place->room)
        return false;
    *place->room -= size;
    return true;
}

static ph_type_choice choose_free_form(const ph_place *place, const ph_values *objects)
{
    if (ph_server_takes_as_json(objects, place->json))
        return (ph_type_choice){ph_strdup("JSON"),
                                .note = "its fields vary (JSON needs ClickHouse 25.3)"};
    return as_string(objects, "objects that a JSON column would reject or change, kept as text");
}

/* Whether the same few fields come each time. A Tuple drops any other without a word. */
static bool has_fixed_fields(const ph_place *place, const ph_values *objects,
                             const ph_members *members)
{
    size_t seen = 0;
    size_t in_all = 0;
    for (size_t i = 0; i < members->count; i++) {
        const ph_member *member = members->list[i];
        if (!ph_is_identifier(member->name) || ph_str_equal(member->name, PH_STR("@type")))
            return false;
        seen += member->object_count;
        in_all += member->object_count == objects->count;
    }
    if (ph_name_ends_with(place->name, MAP_WORDS) ||
        (in_all < members->count && ph_name_ends_with(place->name, FREE_FORM_WORDS)))
        return false;
    return members->count <= MAX_TUPLE_FIELDS && 2 * seen >= members->count * objects->count &&
           (in_all > 0 || members->count <= 2);
}

/* Whether the names are data, or at least the values are alike. */
static bool is_dictionary(const ph_place *place, const ph_values *objects,
                          const ph_members *members)
{
    size_t identifiers = 0;
    for (size_t i = 0; i < members->count; i++)
        identifiers += ph_is_identifier(members->list[i]->name);
    ph_values inside = ph_values_inside(objects, place->json);
    unsigned kinds = ph_values_kinds(&inside, place->json);
    ph_values_done(&inside);
    if (members->is_partial || 2 * identifiers < members->count)
        return true;
    return is_one_kind(kinds) && kinds != PH_KIND_OBJECT &&
           !ph_name_ends_with(place->name, FREE_FORM_WORDS);
}

static bool is_timestamp(const ph_place *place, const ph_values *objects, const ph_members *members)
{
    bool is_firestore = ph_members_find(members, PH_STR("_nanoseconds")) != NULL;
    return members->count == 2 && (is_firestore || ph_members_find(members, PH_STR("nanos"))) &&
           !ph_name_has(place->name, "duration latency timeout elapsed delay") &&
           ph_all_fit(place, objects, "DateTime64(9)");
}

static ph_type_choice choose_for_members(const ph_place *place, const ph_values *objects,
                                         const ph_members *members)
{
    if (ph_values_are_declared(objects) && !keys_decide_type(&place->keys)) {
        size_t records = 0;
        for (size_t i = 0; i < objects->shape_count; i++)
            records += objects->shapes[i]->kind == PH_SHAPE_RECORD;
        if (!records)
            return choose_map(place, objects, members);
        if (records == objects->shape_count && reserve_tuple(place, members))
            return choose_tuple(place, members);
        return choose_free_form(place, objects);
    }
    if (place->keys.as == PH_AS_IS && is_timestamp(place, objects, members))
        return finish_scalar((ph_scalar_choice){"DateTime64(9)", .role = PH_ROLE_INSTANT},
                             objects->is_optional);
    if (keys_decide_type(&place->keys))
        return choose_map(place, objects, members);
    if (objects->shape_count) /* a schema says that it can be anything */
        return choose_free_form(place, objects);
    if (has_fixed_fields(place, objects, members) && reserve_tuple(place, members))
        return choose_tuple(place, members);
    return is_dictionary(place, objects, members) ? choose_map(place, objects, members)
                                                  : choose_free_form(place, objects);
}

static ph_type_choice choose_object(const ph_place *place, const ph_values *objects)
{
    ph_members members =
        ph_members_of(objects, place->json, place->mapping->field_names == PH_FIELD_NAMES_LOOSE);
    ph_type_choice choice = choose_for_members(place, objects, &members);
    ph_members_done(&members);
    return choice;
}

/* ---- Unions ---- */

/* One member for each kind of value, so that a value's own type is the first that it fits. */
static ph_type_choice choose_variant(const ph_place *place, const ph_values *values, unsigned kinds)
{
    ph_buf text = {0};
    size_t strings = 0;
    for (unsigned kind = 1; kind <= kinds; kind <<= 1) {
        if (!(kinds & kind))
            continue;
        ph_values some = ph_values_of_kind(values, place->json, kind);
        ph_type_choice member =
            kind == PH_KIND_TEXT ? as_string(&some, NULL) : ph_choose_type(place, &some);
        bool is_string = strcmp(member.text, "String") == 0;
        if (!is_string || !strings++)
            ph_buf_printf(&text, "%s%s", text.size ? ", " : "Variant(", member.text);
        free(member.text);
        ph_values_done(&some);
    }
    ph_buf_add_byte(&text, ')');
    return (ph_type_choice){ph_buf_text(&text), .note = "Variant needs ClickHouse 25.3"};
}

ph_type_choice ph_choose_type(const ph_place *place, const ph_values *values)
{
    unsigned kinds = ph_values_kinds(values, place->json);
    bool is_collection = place->depth < MAX_DEPTH &&
                         (kinds == PH_KIND_ARRAY ||
                          (kinds == PH_KIND_OBJECT && place->keys.as != PH_AS_BASE64_DECIMAL));
    if (keys_decide_type(&place->keys) && !is_collection) /* they cannot apply to a String */
        return choose_scalar(place, values, kinds);
    if (!is_one_kind(kinds) && ph_values_are_declared(values))
        return choose_variant(place, values, kinds);
    if ((kinds & ~(unsigned)SCALAR_KINDS) == 0)
        return choose_scalar(place, values, kinds);
    if (!is_one_kind(kinds))
        return as_string(values, "values of several kinds, kept as JSON text");
    if (place->depth == MAX_DEPTH)
        return as_string(values, "deeply nested, and kept as JSON text");
    return kinds == PH_KIND_ARRAY ? choose_collection(place, values, "Array(")
                                  : choose_object(place, values);
}
