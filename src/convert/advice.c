#include "advice.h"

#include "describe.h"
#include "pubhouse/values/written_time.h"

#define MAX_SEARCH_DEPTH 4
#define MAX_POINTER 200

const ph_json_field *ph_loose_match_of(const ph_json_field *siblings, ph_str name)
{
    for (size_t i = 0; siblings && i < siblings->child_count; i++) {
        const ph_json_field *field = siblings->children[i];
        bool is_of_tuple = !field->marks && !field->is_unwanted;
        if ((field->marks & PH_MARK_NAMED || is_of_tuple) && field->value.kind == PH_JSON_MISSING &&
            ph_names_match_loosely(field->name, name))
            return field;
    }
    return NULL;
}

/* ---- A column's type ---- */

static const char *type_of_timestamp(uint32_t nanoseconds)
{
    return nanoseconds % 1000 ? "DateTime64(9)" : "DateTime64(6)";
}

static const char *type_of_token(ph_typed token)
{
    switch (token.tag) {
    case PH_TYPED_UNSIGNED:
        return ph_typed_integer(token) > INT64_MAX ? "UInt64" : "Int64";
    case PH_TYPED_NEGATIVE:
        return "Int64";
    case PH_TYPED_FLOAT32:
        return "Float32";
    case PH_TYPED_FLOAT64:
        return "Float64";
    case PH_TYPED_UUID:
        return "UUID";
    case PH_TYPED_DATE:
        return "Date32";
    case PH_TYPED_TIMESTAMP:
    case PH_TYPED_LOCAL_TIMESTAMP:
        return type_of_timestamp(ph_typed_time_of(token).nanoseconds);
    default:
        return "String";
    }
}

/* A date and a time of day in ISO order is a timestamp, which other text is never taken for. */
static const char *type_of_text(ph_str text)
{
    ph_moment moment;
    if (text.size < strlen("2026-01-15T12:34:56") || text.size > 40 || text.data[4] != '-' ||
        ph_read_written_moment(text, &moment) || moment.seconds < PH_YEAR_1900 ||
        moment.seconds >= PH_YEAR_2300)
        return "String";
    return type_of_timestamp(moment.nanoseconds);
}

static const char *type_of_integer(ph_str digits)
{
    const ph_str largest = PH_STR("9223372036854775807");
    if (digits.size < largest.size ||
        (digits.size == largest.size && memcmp(digits.data, largest.data, largest.size) <= 0))
        return "Int64";
    return digits.size < 39 ? "Int128" : "String";
}

/* String takes any value, so it is the answer wherever there is doubt. */
static const char *type_of_scalar(ph_json *json, ph_json_value value)
{
    switch (value.kind) {
    case PH_JSON_FALSE:
    case PH_JSON_TRUE:
        return "Bool";
    case PH_JSON_INTEGER:
        return type_of_integer(ph_json_text(json, value));
    case PH_JSON_REAL:
        return "Float64";
    case PH_JSON_STRING:
        return type_of_text(ph_json_text(json, value));
    case PH_JSON_TYPED:
        return type_of_token(ph_typed_at(value.start));
    default:
        return "String";
    }
}

static bool is_number_type(const char *type)
{
    return strcmp(type, "Int64") == 0 || strcmp(type, "Float64") == 0;
}

static void add_array_type(ph_buf *out, ph_json *json, ph_json_value array)
{
    const char *common = NULL;
    bool has_null = false;
    for (const char *at = ph_json_first(json, array); *at != ']'; at = ph_json_pass(json, at)) {
        const char *type = type_of_scalar(json, ph_json_peek(json, at));
        if (*at == 'n')
            has_null = true;
        else if (!common || strcmp(common, type) == 0)
            common = type;
        else
            common = is_number_type(common) && is_number_type(type) ? "Float64" : "String";
    }
    ph_buf_printf(out, has_null ? "Array(Nullable(%s))" : "Array(%s)", common ? common : "String");
}

/* Each type takes a missing field, which earlier records and other producers may have. */
char *ph_advise_column(ph_json *json, ph_str name, ph_json_value value, ph_type_choice choice)
{
    ph_buf definition = {0};
    ph_sql_add_quoted(&definition, '`', name);
    ph_buf_add_byte(&definition, ' ');
    for (size_t i = 0; i < choice.array_count; i++)
        ph_buf_add_str(&definition, PH_STR("Array("));
    if (value.kind == PH_JSON_ARRAY && choice.has_array)
        add_array_type(&definition, json, value);
    else if (value.kind == PH_JSON_OBJECT && choice.has_json)
        ph_buf_add_str(&definition, PH_STR("JSON"));
    else
        ph_buf_printf(&definition, "Nullable(%s)", type_of_scalar(json, value));
    for (size_t i = 0; i < choice.array_count; i++)
        ph_buf_add_byte(&definition, ')');
    return ph_buf_text(&definition);
}

/* ---- A wider Tuple ---- */

static bool contains(const ph_type *type, const ph_type *part)
{
    bool has_it = type == part;
    for (size_t i = 0; !has_it && i < type->child_count + type->path_count; i++)
        has_it = contains(type->path_count ? type->paths[i] : type->children[i], part);
    return has_it;
}

/* As the server spells the type before its parts; NULL if an ALTER cannot change these. */
static const char *opening_of(const ph_type *type)
{
    static const char *const openings[] = {"Array(", "Map(", "Nested(", "Nullable(", "Tuple("};
    for (size_t i = 0; i < PH_COUNT(openings); i++)
        if (strncmp(type->name, openings[i], strlen(openings[i])) == 0)
            return openings[i];
    return NULL;
}

bool ph_advise_wider_type(ph_buf *out, const ph_type *type, const ph_tuple_addition *additions,
                          size_t count)
{
    bool changes = false;
    for (size_t i = 0; !changes && i < count; i++)
        changes = contains(type, additions[i].tuple);
    const char *opening = changes ? opening_of(type) : type->name;
    if (opening)
        ph_buf_add_str(out, ph_str_of(opening));
    if (!changes || !opening)
        return !changes;

    const ph_type *parent = type->is_nested ? type->children[0] : type;
    const char *comma = "";
    for (size_t i = 0; i < parent->child_count; i++, comma = ", ") {
        ph_buf_add_str(out, ph_str_of(comma));
        if (parent->kind == PH_TYPE_TUPLE && parent->children[i]->field) {
            ph_sql_add_quoted(out, '`', ph_str_of(parent->children[i]->field));
            ph_buf_add_byte(out, ' ');
        }
        if (!ph_advise_wider_type(out, parent->children[i], additions, count))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (additions[i].tuple == parent) {
            ph_buf_printf(out, "%s%s", comma, additions[i].definition);
            comma = ", ";
        }
    }
    ph_buf_add_byte(out, ')');
    return true;
}

/* ---- Where the records are ---- */

typedef struct {
    ph_json *json;
    const ph_json_field *wanted;
    ph_buf pointer; /* of the value that is being looked at */
    size_t best_count;
    ph_buf best; /* the settings that lead to the best object so far */
} search;

static void consider(search *self, size_t count, bool is_element)
{
    if (count == 0 || count < self->best_count)
        return;
    self->best_count = count; /* of equals the last wins: `after` rather than `before` */
    self->best.size = 0;
    ph_buf_add_str(&self->best, PH_STR("recordsAt: "));
    ph_add_yaml(&self->best, ph_buf_str(&self->pointer));
    if (is_element)
        ph_buf_add_str(&self->best, PH_STR(" and splitMessages: true"));
}

/* Returns how many of the object's members are wanted, and looks at those inside it. */
static size_t look_into(search *self, ph_json_value object, unsigned depth)
{
    ph_json *json = self->json;
    size_t count = 0;
    size_t pointer_size = self->pointer.size;
    for (const char *at = ph_json_first(json, object); *at != '}'; at = ph_json_pass(json, at)) {
        ph_str name = ph_json_text(json, ph_json_name(json, &at));
        const ph_json_field *field = ph_fields_find(self->wanted, name);
        count += field && !field->is_unwanted;

        bool is_array = *at == '[';
        const char *inner = is_array ? ph_json_skip_space(json, at + 1) : at;
        if (*inner != '{' || depth == 0 || pointer_size + name.size > MAX_POINTER)
            continue;
        ph_add_pointer_step(&self->pointer, name);
        consider(self, look_into(self, ph_json_peek(json, inner), is_array ? 0 : depth - 1),
                 is_array);
        self->pointer.size = pointer_size;
    }
    return count;
}

char *ph_advise_records_at(ph_json *json, const ph_json_field *record, const char *records_at)
{
    search self = {.json = json, .wanted = record};
    ph_buf_add_str(&self.pointer, ph_str_of(records_at));
    look_into(&self, record->value, MAX_SEARCH_DEPTH);
    ph_buf_done(&self.pointer);
    return self.best_count ? ph_buf_text(&self.best) : NULL;
}
