#include "pubhouse/infer/schema_fields.h"

#include "declared.h"
#include "proposal.h"
#include "pubhouse/json/builder.h"
#include "pubhouse/json/unwrap.h"

#include <stdlib.h>

#define MAX_EXAMPLE_SIZE (16 * PH_MIB)
#define SOME_YEAR 2026
#define SOME_DAY 20468 /* 2026-01-15, which every type of time has in every zone */

/* ---- A value that fits ----
 * The type only suggests which values of the shape to try. Each build_*() returns false if it has
 * no such value. */

static bool build_fitting(ph_builder *out, const ph_shape *shape, const ph_type *type);

/* For a part that the type has no type for. */
static const ph_type any_type = {.kind = PH_TYPE_STRING, .name = "String"};

/* One for each family of types that takes text, and then an Enum's names. */
static bool text_to_try(const ph_type *type, size_t attempt, ph_str *text)
{
    static const char *const texts[] = {
        "0",        "true",      "2026-01-15 00:00:00",
        "00:00:00", "192.0.2.1", "7311d8a3-c2ce-4f44-bed4-d57b1e2feb89",
    };
    if (attempt < PH_COUNT(texts))
        *text = ph_str_of(texts[attempt]);
    else if (attempt - PH_COUNT(texts) < type->member_count)
        *text = type->members[attempt - PH_COUNT(texts)].name;
    else
        return false;
    return true;
}

/* First digits, as many as the shape or else the type has room for, and then each text. */
static bool build_bytes(ph_builder *out, const ph_shape *shape, const ph_type *type, size_t attempt)
{
    ph_str text;
    if (attempt > 0 && !text_to_try(type, attempt - 1, &text))
        return false;
    if (attempt > 0 && (!shape->size || text.size == shape->size)) {
        ph_build_bytes(out, text);
        return true;
    }
    size_t size = shape->size ? shape->size : type->size;
    char *digits = ph_build_typed(out, PH_TYPED_BYTES, size);
    if (digits)
        memset(digits, '0', size);
    return true;
}

static void build_time(ph_builder *out, const ph_shape *shape)
{
    if (shape->kind == PH_SHAPE_DATE)
        ph_build_date(out, SOME_DAY);
    else if (shape->kind == PH_SHAPE_TIME)
        ph_build_time(out, 0, 0);
    else if (shape->kind == PH_SHAPE_TIMESTAMP)
        ph_build_timestamp(out, (int64_t)SOME_DAY * 86400, 0);
    else if (shape->kind == PH_SHAPE_LOCAL_TIMESTAMP)
        ph_build_local_timestamp(out, (int64_t)SOME_DAY * 86400, 0);
    else
        ph_build_duration(out, 0, 0);
    if (shape->keeps_count)
        ph_build_keep_count(out, 0);
}

static bool build_scalar(ph_builder *out, const ph_shape *shape, const ph_type *type,
                         size_t attempt)
{
    int number = type->member_count ? type->members->value : 0;
    ph_str text;
    switch (shape->kind) {
    case PH_SHAPE_TEXT:
        if (!text_to_try(type, attempt, &text))
            return false;
        ph_build_text(out, text);
        return true;
    case PH_SHAPE_BYTES:
        return build_bytes(out, shape, type, attempt);
    case PH_SHAPE_ENUM:
        if (attempt < shape->symbol_count)
            ph_build_enum(out, ph_str_of(shape->symbols[attempt]), 0);
        return attempt < shape->symbol_count;
    case PH_SHAPE_NULL:
        ph_build_null(out);
        break;
    case PH_SHAPE_BOOLEAN:
        ph_build_bool(out, true);
        break;
    case PH_SHAPE_INT32:
    case PH_SHAPE_INT64:
    case PH_SHAPE_UINT32:
    case PH_SHAPE_UINT64:
        ph_build_int(out, number);
        break;
    case PH_SHAPE_FLOAT32:
    case PH_SHAPE_FLOAT64:
        ph_build_float64(out, number);
        break;
    case PH_SHAPE_DECIMAL:
        ph_build_decimal(out, (ph_str){(char[]){(char)(number >> 8), (char)number}, 2}, 0);
        break;
    case PH_SHAPE_UUID:
        ph_build_uuid(out, (char[PH_UUID_SIZE]){0});
        break;
    default:
        build_time(out, shape);
    }
    return attempt == 0;
}

/* A Map takes an entry as a Tuple of its key and its value would. */
static bool build_entry(ph_builder *out, const ph_shape *entry, const ph_type *map)
{
    ph_type key = *map->children[0];
    ph_type value = *map->children[1];
    key.field = PH_ENTRY_KEY;
    value.field = PH_ENTRY_VALUE;
    char *name = ph_format("Tuple(%s %s, %s %s)", key.field, key.name, value.field, value.name);
    ph_type tuple = {.kind = PH_TYPE_TUPLE,
                     .name = name,
                     .children = (ph_type *[]){&key, &value},
                     .child_count = 2};
    bool is_built = build_fitting(out, entry, &tuple);
    free(name);
    return is_built;
}

static bool build_elements(ph_builder *out, const ph_shape *element, const ph_type *type)
{
    if (type->kind == PH_TYPE_MAP)
        return build_entry(out, element, type);
    bool is_tuple = type->kind == PH_TYPE_TUPLE;
    size_t count = is_tuple ? type->child_count : PH_MAX(type->dimension, 1);
    for (size_t i = 0; i < count; i++) {
        const ph_type *part =
            is_tuple || type->kind == PH_TYPE_ARRAY ? type->children[is_tuple ? i : 0] : &any_type;
        if (!build_fitting(out, element, part))
            return false;
    }
    return true;
}

/* NULL if the member is best left out. A scalar may be made of any members, as a time is. */
static const ph_type *type_of_member(const ph_type *type, const char *name)
{
    for (size_t i = 0; type->kind == PH_TYPE_TUPLE && i < type->child_count; i++)
        if (ph_texts_equal(type->children[i]->field, name))
            return type->children[i];
    if (type->kind == PH_TYPE_MAP)
        return type->children[1];
    return ph_type_is_scalar(type) ? &any_type : NULL;
}

static bool is_whole_number(const ph_shape *shape)
{
    return shape->kind >= PH_SHAPE_INT32 && shape->kind <= PH_SHAPE_UINT64;
}

static bool build_member(ph_builder *out, const char *name, const ph_shape *shape,
                         const ph_type *object)
{
    const ph_type *type = type_of_member(object, name);
    if (!type || (shape->is_optional && object->kind == PH_TYPE_MAP))
        return true;
    ph_build_key(out, ph_str_of(name));
    if (!ph_type_is_scalar(object) || !is_whole_number(shape))
        return build_fitting(out, shape, type);
    /* Unlike 0, these suit each part of a date and of a timestamp. */
    ph_build_int(out, strcmp(name, "year") == 0 ? SOME_YEAR : 1);
    return true;
}

static bool build_fields(ph_builder *out, const ph_shape *record, const ph_type *type)
{
    for (size_t i = 0; i < record->child_count; i++)
        if (!build_member(out, record->children[i].name, &record->children[i], type))
            return false;
    return true;
}

static bool build_entries(ph_builder *out, const ph_shape *value, const ph_type *type,
                          size_t attempt)
{
    if (type->kind == PH_TYPE_MAP) {
        ph_str key;
        if (!text_to_try(type->children[0], attempt, &key))
            return false;
        ph_build_key(out, key);
        return build_fitting(out, value, type->children[1]);
    }
    bool is_built = attempt == 0 && build_member(out, "seconds", value, type);
    for (size_t i = 0; is_built && type->kind == PH_TYPE_TUPLE && i < type->child_count; i++)
        is_built =
            type->children[i]->field && build_member(out, type->children[i]->field, value, type);
    return is_built;
}

static bool build_attempt(ph_builder *out, const ph_shape *shape, const ph_type *type,
                          size_t attempt)
{
    if (shape->kind < PH_SHAPE_ARRAY)
        return build_scalar(out, shape, type, attempt);
    bool is_built;
    if (shape->kind == PH_SHAPE_ARRAY) {
        ph_build_begin_array(out);
        is_built = attempt == 0 && build_elements(out, shape->children, type);
        ph_build_end_array(out);
    } else {
        ph_build_begin_object(out);
        is_built = shape->kind == PH_SHAPE_MAP
                       ? build_entries(out, &shape->children[1], type, attempt)
                       : attempt == 0 && build_fields(out, shape, type);
        ph_build_end_object(out);
    }
    return is_built;
}

/* A field that a Tuple does not get is not a matter of types. */
static bool build_by_trial(ph_builder *out, const ph_shape *shape, const ph_type *type)
{
    static const ph_mapping lenient = {.missing_field = PH_MISSING_TYPE_DEFAULT};
    struct trial *trial = trial_new(type->name, &(ph_column_settings){0}, &lenient, 0, false);
    ph_build_position start = ph_build_mark(out);
    bool fits = false;
    bool has_more = trial != NULL;
    for (size_t attempt = 0; has_more && !fits; attempt++) {
        has_more = build_attempt(out, shape, type, attempt) && !out->failure;
        size_t size = ph_build_mark(out).size - start.size - strlen(",");
        fits =
            has_more && trial_takes(trial, (ph_str){out->json->text.data + start.size, size}, true);
        if (!fits)
            ph_build_rewind(out, start);
    }
    trial_free(trial);
    return fits;
}

static bool build_fitting(ph_builder *out, const ph_shape *shape, const ph_type *type)
{
    static const ph_shape entry[] = {{.kind = PH_SHAPE_TEXT}, {.kind = PH_SHAPE_ANY}};
    static const ph_shape kinds[] = {
        {.kind = PH_SHAPE_TEXT},
        {.kind = PH_SHAPE_ARRAY, .children = &entry[1], .child_count = 1},
        {.kind = PH_SHAPE_MAP, .children = entry, .child_count = 2},
    };
    static const ph_shape any = {
        .kind = PH_SHAPE_UNION, .children = kinds, .child_count = PH_COUNT(kinds)};

    if (shape->kind == PH_SHAPE_ANY)
        shape = &any;
    bool has_members = ph_type_is(type, PH_KIND(NULLABLE) | PH_KIND(VARIANT));
    if (shape->kind == PH_SHAPE_UNION) {
        for (size_t i = 0; i < shape->child_count; i++)
            if (build_fitting(out, &shape->children[i], type))
                return true;
        return false;
    }
    for (size_t i = 0; has_members && i < type->child_count; i++)
        if (build_fitting(out, shape, type->children[i]))
            return true;
    return !has_members && build_by_trial(out, shape, type);
}

bool ph_shape_fits(const ph_shape *shape, const ph_type *type)
{
    ph_document *document = ph_document_new();
    ph_builder builder = ph_build_start(document, MAX_EXAMPLE_SIZE);
    bool fits = build_fitting(&builder, shape, type) || builder.failure; /* in doubt, it may */
    ph_document_free(document);
    return fits;
}

/* ---- A column and a field ---- */

static bool fits_in_arrays(const ph_shape *shape, unsigned array_count, const ph_type *type)
{
    const ph_shape array = {.kind = PH_SHAPE_ARRAY, .children = shape, .child_count = 1};
    return array_count ? fits_in_arrays(&array, array_count - 1, type) : ph_shape_fits(shape, type);
}

/* A column whose keys say how to read a value is not judged. */
static ph_pairing_verdict judge(const ph_written_column *column, const struct declared *found,
                                bool is_by_name)
{
    const ph_column_settings *keys = column->settings;
    bool is_only_source = keys->source_count <= 1;
    if (!found->count)
        return is_only_source && column->absence == PH_ABSENCE_FAILS ? PH_PAIRING_LACKS_FIELD
                                                                     : PH_PAIRING_FINE;
    if (keys->as != PH_AS_IS || keys->time_formats || keys->has_epoch_unit)
        return PH_PAIRING_FINE;

    bool may_pass = found->is_optional || !is_only_source || keys->on_error == PH_ON_ERROR_MISSING;
    for (const struct declared_shape *each = found->shapes; each < found->shapes + found->count;
         each++) {
        if (fits_in_arrays(each->shape, is_by_name ? each->array_count : 0, column->type_tree))
            return PH_PAIRING_FINE;
        may_pass |= each->shape->kind == PH_SHAPE_ARRAY || each->shape->kind == PH_SHAPE_MAP;
    }
    return may_pass ? PH_PAIRING_NEVER_FITS : PH_PAIRING_FAILS_ALL;
}

/* The union, if all of its branches were found, and else the first that was. */
static const ph_shape *shape_to_show(const struct declared *found)
{
    const ph_shape *in_union = found->shapes->in_union;
    size_t branch_count = 0;
    for (size_t i = 0; i < found->count; i++)
        branch_count += found->shapes[i].in_union == in_union;
    return in_union && branch_count == in_union->child_count ? in_union : found->shapes->shape;
}

static ph_pairing pair(const ph_written_column *column, const struct declared_query *query)
{
    struct declared found = declared_find(query);
    ph_pairing pairing = {
        .column = column,
        .field = query->source ? query->source->text : column->name,
        .shape = found.count ? shape_to_show(&found) : NULL,
        .is_optional = found.is_optional,
        .is_repeated = found.count && !query->source && found.shapes->array_count,
        .verdict = judge(column, &found, !query->source),
    };
    free(found.shapes);
    return pairing;
}

/* ---- A table ---- */

/* Sets the query's way to the records: the first pointer of recordsAt that leads to any. */
static bool find_records(struct declared_query *query, const ph_shape *message,
                         const ph_payload_settings *payload)
{
    static const ph_source record = {.kind = PH_SOURCE_RECORD, .text = ""};
    *query =
        (struct declared_query){.message = message, .splits = payload->split, .source = &record};
    for (size_t i = 0; i < payload->records_at_count; i++) {
        query->records_at = payload->records_at[i];
        struct declared found = declared_find(query);
        free(found.shapes);
        if (found.has_records)
            return true;
    }
    return !payload->records_at_count;
}

bool ph_shape_has_records(const ph_shape *message, const ph_payload_settings *payload)
{
    return find_records(&(struct declared_query){0}, message, payload);
}

size_t ph_pair_columns(const ph_row_layout *layout, ph_field_names matching,
                       const ph_shape *message, const ph_payload_settings *payload,
                       ph_pairing **pairings)
{
    struct declared_query query;
    find_records(&query, message, payload);
    query.matching = matching;
    size_t count = 0;
    *pairings = NULL;
    for (const ph_written_column *column = layout->columns;
         column < layout->columns + layout->count; column++) {
        query.name = column->name;
        query.source = NULL;
        if (column->filling == PH_FILLED_BY_NAME)
            PH_APPEND(*pairings, count, pair(column, &query));
        for (size_t i = 0; i < column->settings->source_count; i++) {
            query.source = &column->settings->sources[i];
            ph_source_kind kind = query.source->kind;
            if (kind == PH_SOURCE_POINTER || kind == PH_SOURCE_MESSAGE_POINTER)
                PH_APPEND(*pairings, count, pair(column, &query));
        }
    }
    return count;
}
