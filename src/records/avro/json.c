/* The text has been checked, and is read once from start to end. Beyond the specification, this
 * takes what can mean only one thing: a union's value without its wrapper, a branch's short name,
 * an absent field that has a default or can be null, and an integer in quotes. */
#include "json.h"

#include "output.h"
#include "pubhouse/json/fields.h"

#define MAX_SHOWN_SIZE 40

struct reader {
    struct decoding out;
    struct avro_json_memory *memory;
    ph_json *json; /* the record, or the defaults */
    const char *at;
};

static bool read_value(struct reader *self, const struct avro_type *type);

/* "VALUE COMPLAINT TYPE" */
static bool refuse(struct reader *self, ph_json_value value, const char *complaint,
                   const struct avro_type *type)
{
    ph_str whole = {value.start, value.size};
    if (value.size == 0)
        whole = value.kind == PH_JSON_ARRAY ? PH_STR("an array") : PH_STR("an object");
    ph_str shown = ph_str_cut(whole, MAX_SHOWN_SIZE);
    ph_buf line = {0};
    ph_buf_printf(&line, "%s ", complaint);
    ph_buf_add_printable(&line, ph_str_of(avro_label(type)));
    for (size_t i = 0; type->kind == AVRO_UNION && i < type->member_count; i++) {
        ph_buf_add_str(&line, i ? PH_STR(", ") : PH_STR(" of "));
        ph_buf_add_printable(&line, type->members[i].name);
    }
    ph_fail(self->out.error, "%.*s%s %s", (int)shown.size, shown.data,
            shown.size < whole.size ? "..." : "", ph_buf_text(&line));
    ph_summarize(self->out.error, "the value %s", ph_buf_text(&line));
    ph_buf_done(&line);
    return false;
}

/* ---- Scalars ---- */

static bool is_number(ph_json_value value)
{
    return value.kind == PH_JSON_INTEGER || value.kind == PH_JSON_REAL;
}

/* Takes a fraction of zeros too. */
static bool parse_integer(ph_str text, int64_t *value)
{
    const char *at = text.data;
    const char *end = at + text.size;
    int sign = at < end && *at == '-' ? -1 : 1;
    const char *digits = at += sign < 0;
    for (*value = 0; at < end && ph_is_digit(*at); at++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, sign * (*at - '0'), value))
            return false;
    if (at == digits)
        return false;
    if (at < end && *at == '.')
        for (at++; at < end && *at == '0';)
            at++;
    return at == end;
}

/* Whether the value is of the kind of JSON in which the type is written. */
static bool has_form_of(struct reader *self, ph_json_value value, const struct avro_type *type)
{
    switch (type->kind) {
    case AVRO_NULL:
        return value.kind == PH_JSON_NULL;
    case AVRO_BOOLEAN:
        return value.kind == PH_JSON_TRUE || value.kind == PH_JSON_FALSE;
    case AVRO_INT:
    case AVRO_LONG:
        return is_number(value) && parse_integer(ph_json_text(self->json, value), &(int64_t){0});
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        if (value.kind != PH_JSON_STRING)
            return is_number(value);
        return decoding_is_not_finite(ph_json_text(self->json, value));
    case AVRO_ARRAY:
        return value.kind == PH_JSON_ARRAY;
    case AVRO_RECORD:
    case AVRO_MAP:
        return value.kind == PH_JSON_OBJECT;
    default:
        return value.kind == PH_JSON_STRING;
    }
}

/* A time in quotes is refused, since "20260115" need not be a count. */
static bool read_integer(struct reader *self, const struct avro_type *type, ph_json_value value)
{
    bool is_count = type->logical == AVRO_PLAIN || type->keeps_count;
    int64_t integer;
    if ((is_number(value) || (value.kind == PH_JSON_STRING && is_count)) &&
        parse_integer(ph_json_text(self->json, value), &integer))
        return avro_build_integer(&self->out, type, integer);
    return refuse(self, value, "is not an integer that fits the type", type);
}

static bool read_real(struct reader *self, const struct avro_type *type, ph_json_value value)
{
    double real;
    if (!decoding_parse_real(ph_json_text(self->json, value), type->kind == AVRO_FLOAT,
                             &self->memory->bytes, &real))
        return refuse(self, value, "is too large for the type", type);
    if (type->kind == AVRO_FLOAT)
        ph_build_float32(&self->out.builder, (float)real);
    else
        ph_build_float64(&self->out.builder, real);
    return true;
}

/* Each byte is written as the character of that number. */
static bool read_bytes(struct reader *self, const struct avro_type *type, ph_json_value value)
{
    ph_str text = ph_json_text(self->json, value);
    self->memory->bytes.size = 0;
    char *bytes = ph_buf_reserve(&self->memory->bytes, text.size);
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t lead = (uint8_t)text.data[i];
        if (lead > 0xc3)
            return refuse(self, value, "has a character above U+00FF, so it is no", type);
        bytes[size++] = (char)(lead < 0x80 ? lead : lead << 6 | (text.data[++i] & 0x3f));
    }
    if (type->kind == AVRO_FIXED && size != type->size)
        return ph_fail(self->out.error, "the fixed has %zu bytes, and not %zu", size, type->size);
    return avro_build_bytes(&self->out, type, (ph_str){bytes, size});
}

static bool read_enum(struct reader *self, const struct avro_type *type, ph_json_value value)
{
    const struct avro_member *symbol = avro_find_member(type, ph_json_text(self->json, value));
    if (!symbol)
        return refuse(self, value, "is not a symbol of the enum", type);
    ph_build_enum(&self->out.builder, symbol->name, (int32_t)(symbol - type->members));
    return true;
}

/* ---- Arrays, maps and records ---- */

static bool read_array(struct reader *self, const struct avro_type *type, ph_json_value array)
{
    if (!ph_build_begin_array(&self->out.builder))
        return avro_check_builder(&self->out);
    self->at = ph_json_first(self->json, array);
    for (size_t index = 0; *self->at != ']'; index++) {
        if (!read_value(self, type->item))
            return decoding_fail_in_item(&self->out, index);
        self->at = ph_json_next(self->json, self->at);
    }
    self->at++;
    ph_build_end_array(&self->out.builder);
    return true;
}

static bool read_entries(struct reader *self, const struct avro_type *type)
{
    for (; *self->at != '}'; self->at = ph_json_next(self->json, self->at)) {
        ph_json_value key = ph_json_name(self->json, &self->at);
        ph_build_key(&self->out.builder, ph_json_text(self->json, key));
        if (!read_value(self, type->item))
            return avro_fail_in_entry(&self->out, ph_json_text(self->json, key));
    }
    return true;
}

static bool read_absent_field(struct reader *self, const struct avro_member *field)
{
    ph_build_name(&self->out.builder, field->key);
    if (!field->default_at) {
        ph_build_null(&self->out.builder);
        return avro_is_nullable(field->type) ||
               ph_fail(self->out.error, "the field is missing, and has no default");
    }
    ph_json *json = self->json;
    const char *at = self->at;
    self->json = &self->memory->defaults;
    self->at = self->json->text.data + field->default_at;
    bool is_read = read_value(self, field->type);
    self->json = json;
    self->at = at;
    if (!is_read && json != &self->memory->defaults)
        ph_fail_within(self->out.error, "in the schema's default for a missing field");
    return is_read;
}

static bool read_fields(struct reader *self, const struct avro_type *type)
{
    ph_buf *seen = &self->memory->seen;
    size_t first = seen->size;
    memset(ph_buf_reserve(seen, type->member_count), false, type->member_count);
    seen->size += type->member_count;

    for (size_t next = 0; *self->at != '}'; self->at = ph_json_next(self->json, self->at)) {
        ph_str name = ph_json_text(self->json, ph_json_name(self->json, &self->at));
        bool is_next = next < type->member_count && ph_str_equal(name, type->members[next].name);
        const struct avro_member *field =
            is_next ? &type->members[next] : avro_find_member(type, name);
        if (!field) {
            ph_fail(self->out.error, "the schema has no such field");
            return avro_fail_in_member(&self->out, name);
        }
        next = (size_t)(field - type->members);
        seen->data[first + next++] = true;
        ph_build_name(&self->out.builder, field->key);
        if (!read_value(self, field->type))
            return avro_fail_in_member(&self->out, field->name);
    }
    for (size_t i = 0; i < type->member_count; i++)
        if (!seen->data[first + i] && !read_absent_field(self, &type->members[i]))
            return avro_fail_in_member(&self->out, type->members[i].name);
    seen->size = first;
    return true;
}

static bool read_object(struct reader *self, const struct avro_type *type, ph_json_value object)
{
    if (!ph_build_begin_object(&self->out.builder))
        return avro_check_builder(&self->out);
    self->at = ph_json_first(self->json, object);
    if (!(type->kind == AVRO_MAP ? read_entries(self, type) : read_fields(self, type)))
        return false;
    self->at++;
    ph_build_end_object(&self->out.builder);
    return true;
}

/* ---- Unions ---- */

/* The branch that the first key of an object names; NULL if the object is no wrapper. A short name
 * counts only if it can be nothing else. */
static const struct avro_type *find_named_branch(const struct avro_type *type, ph_str key)
{
    const struct avro_member *named = avro_find_member(type, key);
    if (named)
        return named->type;
    const struct avro_type *found = NULL;
    for (size_t i = 0; i < type->member_count; i++) {
        const struct avro_type *branch = type->members[i].type;
        bool is_named = ph_names_branch(key, branch->name);
        if ((is_named && found) || branch->kind == AVRO_MAP ||
            (branch->kind == AVRO_RECORD && avro_find_member(branch, key)))
            return NULL;
        found = is_named ? branch : found;
    }
    return found;
}

static bool read_branch(struct reader *self, const struct avro_type *branch)
{
    avro_build_branch(&self->out, branch);
    return read_value(self, branch);
}

static bool read_wrapped(struct reader *self, const struct avro_type *branch)
{
    if (!read_branch(self, branch))
        return false;
    self->at = ph_json_next(self->json, self->at);
    return *self->at++ == '}' ||
           ph_fail(self->out.error, "the object that names a union's branch has a second key");
}

/* A default never has a wrapper, and is of the first branch that takes it. */
static bool read_union(struct reader *self, const struct avro_type *type, ph_json_value value)
{
    bool is_default = self->json == &self->memory->defaults;
    const struct avro_type *branch = NULL;
    if (value.kind == PH_JSON_OBJECT && !is_default) {
        self->at = ph_json_first(self->json, value);
        if (*self->at != '}')
            branch = find_named_branch(
                type, ph_json_text(self->json, ph_json_name(self->json, &self->at)));
        if (branch)
            return read_wrapped(self, branch);
    }
    for (size_t i = 0; i < type->member_count && !(branch && is_default); i++) {
        if (!has_form_of(self, value, type->members[i].type))
            continue;
        if (branch)
            return refuse(self, value, "must name its branch, as in {\"int\": 1}, in the", type);
        branch = type->members[i].type;
    }
    self->at = value.start;
    return branch ? read_branch(self, branch) : refuse(self, value, "is no branch of the", type);
}

/* ---- Any value ---- */

static bool build_value(struct reader *self, const struct avro_type *type, ph_json_value value)
{
    if (type->kind == AVRO_UNION)
        return read_union(self, type, value);
    if (type->kind == AVRO_INT || type->kind == AVRO_LONG)
        return read_integer(self, type, value);
    if (!has_form_of(self, value, type))
        return refuse(self, value, "is not of the type", type);

    switch (type->kind) {
    case AVRO_NULL:
        ph_build_null(&self->out.builder);
        return true;
    case AVRO_BOOLEAN:
        ph_build_bool(&self->out.builder, value.kind == PH_JSON_TRUE);
        return true;
    case AVRO_STRING:
        ph_build_text(&self->out.builder, ph_json_text(self->json, value));
        return true;
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return read_real(self, type, value);
    case AVRO_BYTES:
    case AVRO_FIXED:
        return read_bytes(self, type, value);
    case AVRO_ENUM:
        return read_enum(self, type, value);
    case AVRO_ARRAY:
        return read_array(self, type, value);
    default:
        return read_object(self, type, value);
    }
}

static bool read_value(struct reader *self, const struct avro_type *type)
{
    ph_json_value value = ph_json_peek(self->json, self->at);
    self->at = ph_json_end(value);
    return build_value(self, type, value) && avro_check_builder(&self->out);
}

bool avro_read_json(const struct avro_types *types, struct avro_json_memory *memory, ph_json *json,
                    const char *at, size_t limit, ph_document *out, ph_error *error)
{
    if (!memory->defaults.text.data)
        ph_json_load(&memory->defaults, ph_buf_str(&types->defaults));
    memory->seen.size = 0;
    struct reader self = {.memory = memory, .json = json, .at = at};
    avro_start(&self.out, types, out, limit, error);
    bool is_read = avro_finish(&self.out, read_value(&self, types->root));
    if (json->text.size + memory->seen.capacity > DECODING_KEPT_MEMORY)
        avro_json_memory_done(memory);
    return is_read;
}

void avro_json_memory_done(struct avro_json_memory *memory)
{
    ph_json_done(&memory->defaults);
    ph_buf_done(&memory->seen);
    ph_buf_done(&memory->bytes);
}
