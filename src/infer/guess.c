#include "guess.h"

#include "pubhouse/convert.h"

#define MAX_DEPTH 8
#define MAX_FEW_KEYS 64
#define SCALAR_KINDS (VALUE_BOOL | VALUE_NUMBER | VALUE_TEXT)

/* The first versions in which these are not experimental. */
#define JSON_VERSION 2503 /* and Variant */
#define TIME64_VERSION 2512

/* A running pipeline does not look into a larger value, since that memory is outside its budget. */
#define MAX_ONE_VALUE PH_MIB
#define ONE_VALUE_ROOM 2560 /* for a type that a line of the log can hold */

static bool is_one_kind(unsigned kinds)
{
    return (kinds & (kinds - 1)) == 0;
}

/* ---- Arrays and Maps ---- */

/* Gives an Array or a Map the type of the values inside, and its note. */
static struct proposal with_contents(struct proposal type, struct place place,
                                     const struct values *containers)
{
    place.depth++;
    struct values inside = values_inside(containers, place.json);
    struct proposal contents = guess_type(&place, &inside);
    if (inside.is_optional && !contents.is_nullable && !values_are_declared(&inside)) {
        proposal_done(&contents); /* it would make [] or {} of the null */
        contents = scalars_string(&place, &inside, NOTE_NONE);
    }
    values_done(&inside);
    type.note = contents.note;
    proposal_add_child(&type, contents);
    return type;
}

static struct proposal guess_key(const struct place *place, const struct values *objects,
                                 const struct members *members)
{
    bool is_declared = objects->shape_count == 1 && objects->shapes[0]->kind == PH_SHAPE_MAP;
    const ph_shape *key = is_declared ? objects->shapes[0]->children : NULL;
    if (key && key->kind != PH_SHAPE_TEXT)
        return scalars_guess(&(struct place){.json = place->json, .mapping = place->mapping},
                             &(struct values){.shapes = &key, .shape_count = 1});

    bool are_few = !place->has_few_values && !place->has_few_records && members->count &&
                   members->count <= MAX_FEW_KEYS;
    for (size_t i = 0; are_few && i < members->count; i++)
        are_few = name_is_identifier(members->list[i]->name);
    return (struct proposal){.kind = PH_TYPE_STRING, .is_low_cardinality = are_few};
}

static struct proposal guess_map(const struct place *place, const struct values *objects,
                                 const struct members *members)
{
    struct proposal map = {.kind = PH_TYPE_MAP};
    proposal_add_child(&map, guess_key(place, objects, members));
    struct place of_values = *place;
    of_values.name = PH_STR("");
    return with_contents(map, of_values, objects);
}

/* ---- Tuples ---- */

/* Takes the room for it, if its fields can have these names. */
static bool reserve_tuple(const struct place *place, const struct members *members)
{
    size_t size = 0;
    for (size_t i = 0; i < members->count; i++) {
        if (!name_suits_element(members->list[i]->name))
            return false;
        size += proposal_line_size(members->list[i]->name);
    }
    if (!members->count || size > *place->room)
        return false;
    *place->room -= size;
    return true;
}

static struct proposal guess_tuple(const struct place *place, const struct members *members)
{
    struct proposal tuple = {.kind = PH_TYPE_TUPLE};
    struct place inner = *place;
    inner.depth++;
    inner.keys = (ph_column_settings){0};
    for (size_t i = 0; i < members->count; i++) {
        inner.name = members->list[i]->name;
        struct proposal field = guess_type(&inner, &members->list[i]->values);
        field.field = ph_str_copy(inner.name);
        proposal_add_child(&tuple, field);
    }
    return tuple;
}

/* ---- JSON ---- */

/* The converter leaves some of a JSON column's rules to the server. */
static bool server_stores_as_json(const struct values *objects, ph_json *json)
{
    ph_json sent = {0};
    bool stores = true;
    for (size_t i = 0; stores && i < objects->count; i++) {
        sent.text.size = 0;
        ph_json_render(json, values_whole(objects, json, i), &sent.text);
        ph_json_index(&sent, false);
        stores = ph_json_is_storable(&sent, ph_json_whole(&sent, sent.text.data));
    }
    ph_json_done(&sent);
    return stores;
}

static struct proposal guess_free_form(const struct place *place, const struct values *objects)
{
    /* To a schema, an empty message is not the same as none. */
    struct proposal json = {.kind = PH_TYPE_JSON,
                            .is_nullable = objects->shape_count && objects->is_optional,
                            .note = NOTE_NEEDS_JSON};
    if (place_fits(place, objects, &json) && server_stores_as_json(objects, place->json))
        return json;
    return scalars_string(place, objects, NOTE_UNSTORABLE_JSON);
}

/* ---- Objects ---- */

/* Whether the names are data, such as ids or dates. */
static bool is_dictionary(const struct members *members)
{
    size_t identifiers = 0;
    for (size_t i = 0; i < members->count; i++)
        identifiers += name_is_identifier(members->list[i]->name);
    return members->is_partial || 2 * identifiers < members->count;
}

/* Protobuf's and Firestore's. A duration of Protobuf has the same members, and fewer seconds. */
static bool are_timestamps(const struct place *place, const struct values *objects,
                           const struct members *members)
{
    const struct member *seconds = members_find(members, PH_STR("seconds"));
    if (!seconds)
        seconds = members_find(members, PH_STR("_seconds"));
    struct proposal instant = scalars_instant(place, objects);
    return place->keys.as == PH_AS_IS && members->count == 2 && seconds &&
           (place_keys_decide_type(place) || scalars_are_epochs(place, &seconds->values)) &&
           place_fits(place, objects, &instant);
}

static struct proposal guess_declared_objects(const struct place *place,
                                              const struct values *objects,
                                              const struct members *members)
{
    size_t records = 0;
    for (size_t i = 0; i < objects->shape_count; i++)
        records += objects->shapes[i]->kind == PH_SHAPE_RECORD;
    if (!records)
        return guess_map(place, objects, members);
    if (records == objects->shape_count && reserve_tuple(place, members))
        return guess_tuple(place, members);
    return guess_free_form(place, objects);
}

static struct proposal guess_by_members(const struct place *place, const struct values *objects,
                                        const struct members *members)
{
    if (values_are_declared(objects) && !place_keys_decide_type(place))
        return guess_declared_objects(place, objects, members);
    if (are_timestamps(place, objects, members))
        return scalars_instant(place, objects);
    if (place_keys_decide_type(place))
        return guess_map(place, objects, members);
    /* Any member may come later, and a Tuple would have no room for it. */
    return !objects->shape_count && is_dictionary(members) ? guess_map(place, objects, members)
                                                           : guess_free_form(place, objects);
}

static struct proposal guess_objects(const struct place *place, const struct values *objects)
{
    if (place->has_few_values && !values_are_declared(objects))
        return guess_free_form(place, objects);
    struct members members =
        members_collect(objects, place->json, place->mapping->field_names == PH_FIELD_NAMES_LOOSE);
    struct proposal type = guess_by_members(place, objects, &members);
    members_done(&members);
    return type;
}

/* ---- Unions ---- */

/* One member for each kind of value, so that a value's own type is the first that it fits. */
static struct proposal guess_variant(const struct place *place, const struct values *values,
                                     unsigned kinds)
{
    struct proposal variant = {.kind = PH_TYPE_VARIANT, .note = NOTE_NEEDS_VARIANT};
    bool has_string = false;
    for (unsigned kind = 1; kind <= kinds; kind <<= 1) {
        if (!(kinds & kind))
            continue;
        struct values some = values_of_kind(values, place->json, kind);
        struct proposal member =
            kind == VALUE_TEXT ? scalars_string(place, &some, NOTE_NONE) : guess_type(place, &some);
        values_done(&some);
        member.is_nullable = false; /* the Variant has its own NULL */
        if (member.kind != PH_TYPE_STRING || !has_string)
            proposal_add_child(&variant, member);
        has_string |= member.kind == PH_TYPE_STRING;
    }
    return variant;
}

/* Whether a Tuple for it has a field that is NULL only if the whole record is. */
static bool has_required_scalar(const ph_shape *record)
{
    for (size_t i = 0; i < record->child_count; i++) {
        const ph_shape *field = &record->children[i];
        bool is_scalar = field->kind > PH_SHAPE_NULL && field->kind < PH_SHAPE_ARRAY;
        if (!field->is_optional &&
            (is_scalar || (field->kind == PH_SHAPE_RECORD && has_required_scalar(field))))
            return true;
    }
    return false;
}

/* Whether its usual type would make an empty one of a null. An array or a map whose only other
 * branch is null is left so, as it is in JSON. */
static bool hides_null(const ph_shape *shape)
{
    bool is_branch = shape->branch_name != NULL;
    if (shape->kind == PH_SHAPE_RECORD)
        return (shape->is_optional || is_branch) && !has_required_scalar(shape);
    return (shape->kind == PH_SHAPE_ARRAY || shape->kind == PH_SHAPE_MAP) &&
           shape->is_optional != is_branch;
}

static bool need_own_null(const struct values *values)
{
    for (size_t i = 0; values->is_optional && i < values->shape_count; i++)
        if (hides_null(values->shapes[i]))
            return true;
    return false;
}

/* A Tuple, an Array or a Map cannot be Nullable, but a Variant of it has a NULL. */
static struct proposal guess_with_null(const struct place *place, struct values values)
{
    values.is_optional = false;
    struct proposal type = guess_type(place, &values);
    if (!type.child_count) {
        type.is_nullable = true;
        return type;
    }
    struct proposal variant = {.kind = PH_TYPE_VARIANT, .note = NOTE_VARIANT_FOR_NULL};
    proposal_add_child(&variant, type);
    return variant;
}

/* ---- Any values ---- */

static struct proposal guess_by_kinds(const struct place *place, const struct values *values)
{
    unsigned kinds = values_kinds(values, place->json);
    bool is_collection =
        place->depth < MAX_DEPTH &&
        (kinds == VALUE_ARRAY || (kinds == VALUE_OBJECT && place->keys.as != PH_AS_BASE64_DECIMAL));
    if (place_keys_decide_type(place) && !is_collection) /* they cannot apply to a String */
        return scalars_guess(place, values);
    if (!is_one_kind(kinds) && values_are_declared(values))
        return guess_variant(place, values, kinds);
    if ((kinds & ~(unsigned)SCALAR_KINDS) == 0)
        return scalars_guess(place, values);
    if (!is_one_kind(kinds))
        return scalars_string(place, values, NOTE_MIXED_KINDS);
    if (place->depth == MAX_DEPTH)
        return scalars_string(place, values, NOTE_TOO_DEEP);
    if (need_own_null(values) && !place_keys_decide_type(place))
        return guess_with_null(place, *values);
    if (kinds == VALUE_ARRAY)
        return with_contents((struct proposal){.kind = PH_TYPE_ARRAY}, *place, values);
    return guess_objects(place, values);
}

static bool server_has(unsigned version, ph_type_kind kind)
{
    if (kind == PH_TYPE_JSON || kind == PH_TYPE_VARIANT)
        return !version || version >= JSON_VERSION;
    return kind != PH_TYPE_TIME || !version || version >= TIME64_VERSION;
}

struct proposal guess_type(const struct place *place, const struct values *values)
{
    struct proposal type = guess_by_kinds(place, values);
    if (server_has(place->server_version, type.kind))
        return type;
    proposal_done(&type);
    return scalars_string(place, values, NOTE_NONE);
}

struct proposal guess_for_one_value(ph_json *json, ph_json_value value,
                                    const struct values *declared, unsigned server_version)
{
    struct place place = {
        .json = json,
        .mapping = &(const ph_mapping){0},
        .room = &(size_t){ONE_VALUE_ROOM},
        .server_version = server_version,
        .has_few_values = true,
    };
    struct values values = {0};
    if (declared)
        values_merge(&values, declared);
    if (value.size <= MAX_ONE_VALUE)
        values_add(&values, json, value.start);
    struct proposal type = guess_type(&place, &values);
    values_done(&values);
    return type;
}
