/* The text has been checked. Each function named "read" takes the position of a value and returns
 * the position after it, or NULL once it has described an error. */
#include "json.h"

#include "pubhouse/base/base64.h"
#include "pubhouse/values/calendar.h"
#include "pubhouse/values/number.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_VALUE_SHOWN 60

static const char *read_message(struct proto_json_reader *r, const struct proto_type *type,
                                const char *at);

static const char *expected(struct proto_json_reader *r, const char *at, const char *what)
{
    ph_json_value value = ph_json_whole(r->json, at);
    ph_str text = ph_str_cut((ph_str){value.start, value.size}, MAX_VALUE_SHOWN);
    r->scratch.size = 0;
    ph_buf_add_printable(&r->scratch, text);
    ph_fail(r->out.error, "expected %s, not %s%s", what, ph_buf_text(&r->scratch),
            text.size < value.size ? "..." : "");
    ph_summarize(r->out.error, "expected %s", what);
    return NULL;
}

static const char *type_name_of(const struct proto_field *field)
{
    if (field->kind == PROTO_BYTES)
        return "bytes in base64";
    return field->type ? field->type->name.data : proto_kinds[field->kind].name;
}

/* ---- Scalars ----
 * Each function is false if the text is not one. */

/* 1e3 and 1000.0 are integers too. */
static bool parse_integer(enum proto_kind kind, ph_str text, ph_proto_value *value)
{
    ph_number number;
    uint64_t magnitude;
    ph_rest rest;
    return ph_number_parse(text, &number) && ph_number_scale_64(&number, 0, &magnitude, &rest) &&
           rest == PH_REST_NONE && proto_encode_integer(kind, number.negative, magnitude, value);
}

static bool parse_real(enum proto_kind kind, ph_str text, ph_buf *scratch, ph_proto_value *value)
{
    ph_number number;
    double real;
    if ((!decoding_is_not_finite(text) && !ph_number_parse(text, &number)) ||
        !decoding_parse_real(text, kind == PROTO_FLOAT, scratch, &real))
        return false;
    *value = proto_encode_real(kind, real);
    return true;
}

static bool parse_enum(const struct proto_type *type, ph_str text, ph_proto_value *value)
{
    const struct proto_symbol *symbol = proto_find_name(type->names, type->name_count, text);
    if (symbol)
        value->bits = (uint64_t)symbol->number;
    return symbol || parse_integer(PROTO_INT32, text, value);
}

/* Reads a field's value from the text of a string, a number or a boolean. Bytes go to `scratch`. */
static bool parse_text(const struct proto_field *field, ph_str text, ph_buf *scratch,
                       ph_proto_value *value)
{
    scratch->size = 0;
    switch (field->kind) {
    case PROTO_STRING:
        value->bytes = text;
        return true;
    case PROTO_BYTES: {
        bool ok = ph_base64_decode(text, scratch);
        value->bytes = ph_buf_str(scratch);
        return ok;
    }
    case PROTO_BOOL:
        value->bits = ph_str_is(text, "true");
        return value->bits || ph_str_is(text, "false");
    case PROTO_ENUM:
        return parse_enum(field->type, text, value);
    case PROTO_DOUBLE:
    case PROTO_FLOAT:
        return parse_real(field->kind, text, scratch, value);
    default:
        return parse_integer(field->kind, text, value);
    }
}

/* Reads 2026-01-15T12:34:56.789Z. */
static bool parse_timestamp(ph_str text, int64_t *seconds, int32_t *nanos)
{
    ph_moment moment;
    if (ph_parse_iso_moment(text, &moment) != PH_TIME_OK || !moment.has_offset)
        return false;
    *seconds = moment.seconds;
    *nanos = (int32_t)moment.nanoseconds;
    return true;
}

/* Reads -1.5s. */
static bool parse_duration(ph_str text, int64_t *seconds, int32_t *nanos)
{
    ph_number number;
    ph_uint256 total;
    ph_rest rest;
    if (text.size == 0 || text.data[--text.size] != 's' || !ph_number_parse(text, &number) ||
        !ph_number_scale(&number, PH_NANOSECOND_DIGITS, &total, &rest) || rest != PH_REST_NONE ||
        total.limbs[3] || total.limbs[2] || total.limbs[1] >= PH_NANOS_PER_SECOND / 2)
        return false;
    ph_int128 signed_total = (ph_int128)total.limbs[1] << 64 | total.limbs[0];
    if (number.negative)
        signed_total = -signed_total;
    *seconds = (int64_t)(signed_total / PH_NANOS_PER_SECOND);
    *nanos = (int32_t)(signed_total % PH_NANOS_PER_SECOND);
    return true;
}

/* ---- Fields ---- */

/* Where null is a value. Anywhere else it stands for an absent field. */
static bool takes_null(const struct proto_field *field)
{
    return field->type &&
           (field->type->form == PROTO_AS_VALUE || field->type->form == PROTO_AS_NULL);
}

/* The base64 of random bytes hardly ever does, and that of zeros has no digit. */
static bool looks_hexadecimal(ph_str text)
{
    bool has_digit = false;
    for (size_t i = 0; i < text.size; i++) {
        if (ph_hex_value(text.data[i]) < 0)
            return false;
        has_digit |= text.data[i] <= '9';
    }
    return has_digit && text.size >= 32;
}

static bool parse_scalar(struct proto_json_reader *r, const struct proto_field *field,
                         ph_json_value json, ph_proto_value *value)
{
    if (json.kind == PH_JSON_NULL)
        return takes_null(field);
    bool needs_string = field->wire == PH_PROTO_BYTES;
    if (needs_string ? json.kind != PH_JSON_STRING
                     : json.kind == PH_JSON_ARRAY || json.kind == PH_JSON_OBJECT)
        return false;
    ph_str text = ph_json_text(r->json, json);
    if (field->kind == PROTO_BYTES && looks_hexadecimal(text))
        r->out.builder.json->doubts.has_hex_for_base64 = true;
    return parse_text(field, text, &r->scratch, value);
}

static const char *read_element(struct proto_json_reader *r, const struct proto_field *field,
                                const char *at)
{
    if (proto_holds_message(field))
        return read_message(r, field->type, at);
    ph_json_value json = ph_json_peek(r->json, at);
    ph_proto_value value = {0};
    if (!parse_scalar(r, field, json, &value))
        return expected(r, at, type_name_of(field));
    return proto_build_scalar(&r->out, field, &value) ? ph_json_end(json) : NULL;
}

static const char *read_array(struct proto_json_reader *r, const struct proto_field *field,
                              const char *at)
{
    if (*at != '[')
        return expected(r, at, "an array");
    if (!ph_build_begin_array(&r->out.builder))
        return NULL;
    at = ph_json_skip_space(r->json, at + 1);
    for (size_t index = 0; *at != ']'; at = ph_json_next(r->json, at), index++) {
        at = read_element(r, field, at);
        if (!at) {
            decoding_fail_in_item(&r->out, index);
            return NULL;
        }
    }
    ph_build_end_array(&r->out.builder);
    return at + 1;
}

/* Reads the value of the member that has this name. `context` is a message or a map's entry. */
typedef const char *member_fn(struct proto_json_reader *r, const struct proto_type *context,
                              ph_json_value name, const char *at);

static member_fn read_entry;

/* Begins an object and reads its members. The caller ends it. */
static const char *read_members(struct proto_json_reader *r, const struct proto_type *context,
                                member_fn *read_member, const char *at)
{
    if (*at != '{')
        return expected(r, at, "an object");
    if (!ph_build_begin_object(&r->out.builder))
        return NULL;
    for (at = ph_json_skip_space(r->json, at + 1); *at != '}'; at = ph_json_next(r->json, at)) {
        ph_json_value name = ph_json_name(r->json, &at);
        at = read_member(r, context, name, at);
        if (!at) {
            (read_member == read_entry ? proto_fail_in_key
                                       : proto_fail_in_field)(&r->out, ph_json_text(r->json, name));
            return NULL;
        }
    }
    return at + 1;
}

static const char *read_entry(struct proto_json_reader *r, const struct proto_type *entry,
                              ph_json_value name, const char *at)
{
    ph_proto_value key = {0};
    if (!parse_scalar(r, &entry->fields[0], name, &key))
        return expected(r, name.start, type_name_of(&entry->fields[0]));
    if (!proto_build_key(&r->out, entry->fields[0].kind, key))
        return NULL;
    return read_element(r, &entry->fields[1], at);
}

static const char *read_field(struct proto_json_reader *r, const struct proto_field *field,
                              const char *at)
{
    if (field->label != PROTO_REPEATED)
        return read_element(r, field, at);
    if (!proto_is_map(field))
        return read_array(r, field, at);
    at = read_members(r, field->type, read_entry, at);
    if (at)
        ph_build_end_object(&r->out.builder);
    return at;
}

/* ---- Records ---- */

static const char *read_member(struct proto_json_reader *r, const struct proto_type *type,
                               ph_json_value name, const char *at)
{
    ph_str text = ph_json_text(r->json, name);
    const struct proto_field *field = proto_find_name(type->names, type->name_count, text);
    if (!field) {
        r->out.builder.json->doubts.has_unknown_fields = true;
        ph_build_key(&r->out.builder, text);
        ph_json_value value = ph_json_whole(r->json, at);
        ph_build_json(&r->out.builder, (ph_str){value.start, value.size});
        return r->out.builder.failure ? NULL : ph_json_end(value);
    }
    if (*at == 'n' && (field->label == PROTO_REPEATED || !takes_null(field)))
        return at + strlen("null");
    ph_buf_add(&r->present, &field, sizeof field);
    ph_build_name(&r->out.builder, field->member_name);
    return read_field(r, field, at);
}

/* JSON's members have no order, so there is no last member of a oneof to prefer. */
static bool check_oneofs(struct proto_json_reader *r, const struct proto_field **present,
                         size_t count)
{
    bool ok = true;
    for (size_t i = 0; i < count && ok; i++) {
        const struct proto_field *other = r->oneofs[present[i]->oneof];
        if (present[i]->oneof && other && other != present[i])
            ok = ph_fail(r->out.error, "%s and %s are both set, but are members of one oneof",
                         other->name.data, present[i]->name.data);
        r->oneofs[present[i]->oneof] = present[i];
    }
    for (size_t i = 0; i < count; i++)
        r->oneofs[present[i]->oneof] = NULL;
    return ok;
}

static bool end_with_omitted(struct proto_json_reader *r, const struct proto_type *type,
                             const struct proto_field **present, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (present[i]->number < present[i - 1]->number) {
            proto_sort_fields(present, count);
            break;
        }
    }
    const struct proto_field *const *absent = type->filled_in;
    for (size_t i = 0; i < count; i++)
        if (!proto_fill_in(&r->out, &absent, present[i]->number))
            return false;
    return proto_end_record(&r->out, absent);
}

static const char *read_record(struct proto_json_reader *r, const struct proto_type *type,
                               const char *at)
{
    size_t top = r->present.size;
    at = read_members(r, type, read_member, at);
    size_t count = (r->present.size - top) / sizeof(struct proto_field *);
    r->present.size = top;
    const struct proto_field **present =
        (const struct proto_field **)ph_buf_reserve(&r->present, 0);
    bool ok = at && check_oneofs(r, present, count) && end_with_omitted(r, type, present, count);
    return ok ? at : NULL;
}

/* ---- Well-known types ---- */

static const char *read_time(struct proto_json_reader *r, const struct proto_type *type,
                             const char *at)
{
    bool is_timestamp = type->form == PROTO_AS_TIMESTAMP;
    ph_json_value json = ph_json_peek(r->json, at);
    int64_t seconds;
    int32_t nanos;
    if (json.kind != PH_JSON_STRING || !(is_timestamp ? parse_timestamp : parse_duration)(
                                           ph_json_text(r->json, json), &seconds, &nanos))
        return expected(r, at,
                        is_timestamp ? "a Timestamp such as \"2026-01-15T12:34:56Z\""
                                     : "a Duration such as \"1.5s\"");
    return proto_build_time(&r->out, type->form, seconds, nanos) ? ph_json_end(json) : NULL;
}

static const char *read_value(struct proto_json_reader *r, const struct proto_type *type,
                              const char *at)
{
    static const uint8_t members[] = {
        [PH_JSON_NULL] = 0,  [PH_JSON_INTEGER] = 1, [PH_JSON_REAL] = 1,   [PH_JSON_STRING] = 2,
        [PH_JSON_FALSE] = 3, [PH_JSON_TRUE] = 3,    [PH_JSON_OBJECT] = 4, [PH_JSON_ARRAY] = 5,
    };
    return read_element(r, &type->fields[members[ph_json_peek(r->json, at).kind]], at);
}

/* The packed message is not in binary here, and its type is seldom in the schema. So the value's
 * bytes are the text of the whole object. */
static const char *read_any(struct proto_json_reader *r, const struct proto_type *type,
                            const char *at)
{
    if (*at != '{')
        return expected(r, at, "an object");
    ph_json_value object = ph_json_whole(r->json, at);
    const char *url = NULL;
    for (at = ph_json_first(r->json, object); *at != '}'; at = ph_json_pass(r->json, at))
        if (ph_str_equal(ph_json_text(r->json, ph_json_name(r->json, &at)), PH_STR("@type")))
            url = at;
    if (*ph_json_first(r->json, object) == '}')
        return read_record(r, type, object.start);
    if (!url)
        return expected(r, object.start, "an object with \"@type\"");

    ph_builder *builder = &r->out.builder;
    ph_build_begin_object(builder);
    ph_build_name(builder, type->fields[0].member_name);
    if (!read_element(r, &type->fields[0], url))
        return NULL;
    ph_build_name(builder, type->fields[1].member_name);
    ph_build_bytes(builder, ph_json_text(r->json, object));
    ph_build_end_object(builder);
    return ph_json_end(object);
}

/* "a.fooBar,b" has the paths a.foo_bar and b. */
static const char *read_field_mask(struct proto_json_reader *r, const struct proto_type *type,
                                   const char *at)
{
    if (*at != '"')
        return expected(r, at, "a string of paths");
    ph_json_value json = ph_json_peek(r->json, at);
    ph_str text = ph_json_text(r->json, json);
    ph_builder *builder = &r->out.builder;
    ph_build_begin_object(builder);
    ph_build_name(builder, type->fields[0].member_name);
    ph_build_begin_array(builder);
    for (size_t i = 0; i < text.size; i++) {
        for (r->scratch.size = 0; i < text.size && text.data[i] != ','; i++) {
            uint8_t letter = (uint8_t)text.data[i];
            if (isupper(letter))
                ph_buf_add_byte(&r->scratch, '_');
            ph_buf_add_byte(&r->scratch, (uint8_t)tolower(letter));
        }
        ph_build_text(builder, ph_buf_str(&r->scratch));
    }
    ph_build_end_array(builder);
    ph_build_end_object(builder);
    return ph_json_end(json);
}

static const char *read_message(struct proto_json_reader *r, const struct proto_type *type,
                                const char *at)
{
    switch (type->form) {
    case PROTO_AS_TIMESTAMP:
    case PROTO_AS_DURATION:
        return read_time(r, type, at);
    case PROTO_AS_WRAPPER:
        return read_field(r, type->fields, at);
    case PROTO_AS_VALUE:
        return read_value(r, type, at);
    case PROTO_AS_ANY:
        return read_any(r, type, at);
    case PROTO_AS_FIELD_MASK:
        return read_field_mask(r, type, at);
    default:
        return read_record(r, type, at);
    }
}

/* ---- The reader ---- */

struct proto_json_reader proto_json_reader_of(struct proto_model *model)
{
    return (struct proto_json_reader){
        .oneofs = proto_alloc(model, model->max_oneof + 1, sizeof(void *)),
    };
}

void proto_json_reader_done(struct proto_json_reader *r)
{
    ph_buf_done(&r->present);
    ph_buf_done(&r->scratch);
}

bool proto_read_json(struct proto_json_reader *r, const struct proto_type *type, ph_json *json,
                     const char *at, size_t limit, ph_document *document, ph_error *error)
{
    decoding_start(&r->out, document, limit, error);
    r->json = json;
    r->present.size = 0;
    bool ok = proto_finish(&r->out, read_message(r, type, at) != NULL);
    if (json->text.size > DECODING_KEPT_MEMORY)
        proto_json_reader_done(r);
    return ok;
}
