/* The text is checked first. Each function below takes the position of a value and returns the
 * position after it, or NULL once it has described an error. */
#include "json_reader.h"

#include "json_scalars.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_VALUE_SHOWN 60

typedef ph_pb_json_reader reader;

static const char *read_message(reader *r, const ph_pb_type *type, const char *at);

static const char *expected(reader *r, const char *at, const char *what)
{
    ph_json_value value = ph_json_whole(&r->json, at);
    ph_str text = ph_str_cut((ph_str){value.start, value.size}, MAX_VALUE_SHOWN);
    r->scratch.size = 0;
    ph_buf_add_printable(&r->scratch, text);
    ph_fail(r->out.error, "expected %s, not %s%s", what, ph_buf_text(&r->scratch),
            text.size < value.size ? "..." : "");
    ph_summarize(r->out.error, "expected %s", what);
    return NULL;
}

static const char *type_name_of(const ph_pb_field *field)
{
    if (field->kind == PH_PB_BYTES)
        return "bytes in base64";
    return field->type ? field->type->name.data : ph_pb_kinds[field->kind].name;
}

/* ---- Fields ---- */

/* Where null is a value. Anywhere else it stands for an absent field. */
static bool takes_null(const ph_pb_field *field)
{
    return field->type &&
           (field->type->form == PH_PB_AS_VALUE || field->type->form == PH_PB_AS_NULL);
}

static bool parse_scalar(reader *r, const ph_pb_field *field, ph_json_value json,
                         ph_pb_value *value)
{
    if (json.kind == PH_JSON_NULL)
        return takes_null(field);
    bool needs_string = field->wire == PH_PB_WIRE_SIZED;
    if (needs_string ? json.kind != PH_JSON_STRING
                     : json.kind == PH_JSON_ARRAY || json.kind == PH_JSON_OBJECT)
        return false;
    return ph_pb_parse_scalar(field, ph_json_text(&r->json, json), &r->scratch, value);
}

static const char *read_element(reader *r, const ph_pb_field *field, const char *at)
{
    if (ph_pb_holds_message(field))
        return read_message(r, field->type, at);
    ph_json_value json = ph_json_peek(&r->json, at);
    ph_pb_value value = {0};
    if (!parse_scalar(r, field, json, &value))
        return expected(r, at, type_name_of(field));
    return ph_pb_build_scalar(&r->out, field, &value) ? ph_json_end(json) : NULL;
}

static const char *read_array(reader *r, const ph_pb_field *field, const char *at)
{
    if (*at != '[')
        return expected(r, at, "an array");
    if (!ph_build_begin_array(&r->out.builder))
        return NULL;
    at = ph_json_skip_space(&r->json, at + 1);
    for (size_t index = 0; *at != ']'; at = ph_json_next(&r->json, at), index++) {
        at = read_element(r, field, at);
        if (!at) {
            ph_pb_fail_in_element(&r->out, index);
            return NULL;
        }
    }
    ph_build_end_array(&r->out.builder);
    return at + 1;
}

/* Reads the value of the member that has this name. `context` is a message or a map's entry. */
typedef const char *member_reader(reader *r, const ph_pb_type *context, ph_json_value name,
                                  const char *at);

static member_reader read_entry;

/* Begins an object and reads its members. The caller ends it. */
static const char *read_members(reader *r, const ph_pb_type *context, member_reader *read_member,
                                const char *at)
{
    if (*at != '{')
        return expected(r, at, "an object");
    if (!ph_build_begin_object(&r->out.builder))
        return NULL;
    for (at = ph_json_skip_space(&r->json, at + 1); *at != '}'; at = ph_json_next(&r->json, at)) {
        ph_json_value name = ph_json_name(&r->json, &at);
        at = read_member(r, context, name, at);
        if (!at) {
            (read_member == read_entry ? ph_pb_fail_in_key : ph_pb_fail_in_field)(
                &r->out, ph_json_text(&r->json, name));
            return NULL;
        }
    }
    return at + 1;
}

static const char *read_entry(reader *r, const ph_pb_type *entry, ph_json_value name,
                              const char *at)
{
    ph_pb_value key = {0};
    if (!parse_scalar(r, &entry->fields[0], name, &key))
        return expected(r, name.start, type_name_of(&entry->fields[0]));
    if (!ph_pb_build_key(&r->out, entry->fields[0].kind, key))
        return NULL;
    return read_element(r, &entry->fields[1], at);
}

static const char *read_field(reader *r, const ph_pb_field *field, const char *at)
{
    if (field->label != PH_PB_REPEATED)
        return read_element(r, field, at);
    if (!ph_pb_is_map(field))
        return read_array(r, field, at);
    at = read_members(r, field->type, read_entry, at);
    if (at)
        ph_build_end_object(&r->out.builder);
    return at;
}

/* ---- Records ---- */

static const char *read_member(reader *r, const ph_pb_type *type, ph_json_value name,
                               const char *at)
{
    ph_str text = ph_json_text(&r->json, name);
    const ph_pb_field *field = ph_pb_find_name(type->names, type->name_count, text);
    if (!field) {
        ph_build_key(&r->out.builder, text);
        ph_json_value value = ph_json_whole(&r->json, at);
        ph_build_json(&r->out.builder, (ph_str){value.start, value.size});
        return r->out.builder.failure ? NULL : ph_json_end(value);
    }
    if (*at == 'n' && (field->label == PH_PB_REPEATED || !takes_null(field)))
        return at + strlen("null");
    ph_buf_add(&r->present, &field, sizeof field);
    ph_build_name(&r->out.builder, field->member_name);
    return read_field(r, field, at);
}

/* JSON's members have no order, so there is no last member of a oneof to prefer. */
static bool check_oneofs(reader *r, const ph_pb_field **present, size_t count)
{
    bool ok = true;
    for (size_t i = 0; i < count && ok; i++) {
        const ph_pb_field *other = r->oneofs[present[i]->oneof];
        if (present[i]->oneof && other && other != present[i])
            ok = ph_fail(r->out.error, "%s and %s are both set, but are members of one oneof",
                         other->name.data, present[i]->name.data);
        r->oneofs[present[i]->oneof] = present[i];
    }
    for (size_t i = 0; i < count; i++)
        r->oneofs[present[i]->oneof] = NULL;
    return ok;
}

static bool end_with_omitted(reader *r, const ph_pb_type *type, const ph_pb_field **present,
                             size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (present[i]->number < present[i - 1]->number) {
            ph_pb_sort_fields(present, count);
            break;
        }
    }
    const ph_pb_field *const *absent = type->filled_in;
    for (size_t i = 0; i < count; i++)
        if (!ph_pb_fill_in(&r->out, &absent, present[i]->number))
            return false;
    return ph_pb_end_record(&r->out, absent);
}

static const char *read_record(reader *r, const ph_pb_type *type, const char *at)
{
    size_t top = r->present.size;
    at = read_members(r, type, read_member, at);
    size_t count = (r->present.size - top) / sizeof(ph_pb_field *);
    r->present.size = top;
    const ph_pb_field **present = (const ph_pb_field **)ph_buf_reserve(&r->present, 0);
    bool ok = at && check_oneofs(r, present, count) && end_with_omitted(r, type, present, count);
    return ok ? at : NULL;
}

/* ---- Well-known types ---- */

static const char *read_time(reader *r, const ph_pb_type *type, const char *at)
{
    bool is_timestamp = type->form == PH_PB_AS_TIMESTAMP;
    ph_json_value json = ph_json_peek(&r->json, at);
    int64_t seconds;
    int32_t nanos;
    if (json.kind != PH_JSON_STRING ||
        !(is_timestamp ? ph_pb_parse_timestamp : ph_pb_parse_duration)(ph_json_text(&r->json, json),
                                                                       &seconds, &nanos))
        return expected(r, at,
                        is_timestamp ? "a Timestamp such as \"2026-01-15T12:34:56Z\""
                                     : "a Duration such as \"1.5s\"");
    return ph_pb_build_time(&r->out, type->form, seconds, nanos) ? ph_json_end(json) : NULL;
}

static const char *read_value(reader *r, const ph_pb_type *type, const char *at)
{
    static const uint8_t members[] = {
        [PH_JSON_NULL] = 0,  [PH_JSON_INTEGER] = 1, [PH_JSON_REAL] = 1,   [PH_JSON_STRING] = 2,
        [PH_JSON_FALSE] = 3, [PH_JSON_TRUE] = 3,    [PH_JSON_OBJECT] = 4, [PH_JSON_ARRAY] = 5,
    };
    return read_element(r, &type->fields[members[ph_json_peek(&r->json, at).kind]], at);
}

/* The packed message is not in binary here, and its type is seldom in the schema. So the value's
 * bytes are the text of the whole object. */
static const char *read_any(reader *r, const ph_pb_type *type, const char *at)
{
    if (*at != '{')
        return expected(r, at, "an object");
    ph_json_value object = ph_json_whole(&r->json, at);
    const char *url = NULL;
    for (at = ph_json_first(&r->json, object); *at != '}'; at = ph_json_pass(&r->json, at))
        if (ph_str_equal(ph_json_text(&r->json, ph_json_name(&r->json, &at)), PH_STR("@type")))
            url = at;
    if (*ph_json_first(&r->json, object) == '}')
        return read_record(r, type, object.start);
    if (!url)
        return expected(r, object.start, "an object with \"@type\"");

    ph_builder *builder = &r->out.builder;
    ph_build_begin_object(builder);
    ph_build_name(builder, type->fields[0].member_name);
    if (!read_element(r, &type->fields[0], url))
        return NULL;
    ph_build_name(builder, type->fields[1].member_name);
    ph_build_bytes(builder, ph_json_text(&r->json, object));
    ph_build_end_object(builder);
    return ph_json_end(object);
}

/* "a.fooBar,b" has the paths a.foo_bar and b. */
static const char *read_field_mask(reader *r, const ph_pb_type *type, const char *at)
{
    if (*at != '"')
        return expected(r, at, "a string of paths");
    ph_json_value json = ph_json_peek(&r->json, at);
    ph_str text = ph_json_text(&r->json, json);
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

static const char *read_message(reader *r, const ph_pb_type *type, const char *at)
{
    switch (type->form) {
    case PH_PB_AS_TIMESTAMP:
    case PH_PB_AS_DURATION:
        return read_time(r, type, at);
    case PH_PB_AS_WRAPPER:
        return read_field(r, type->fields, at);
    case PH_PB_AS_VALUE:
        return read_value(r, type, at);
    case PH_PB_AS_ANY:
        return read_any(r, type, at);
    case PH_PB_AS_FIELD_MASK:
        return read_field_mask(r, type, at);
    default:
        return read_record(r, type, at);
    }
}

/* ---- The reader ---- */

ph_pb_json_reader ph_pb_json_reader_of(ph_pb_model *model)
{
    return (reader){.oneofs = ph_pb_alloc(model, model->max_oneof + 1, sizeof(void *))};
}

void ph_pb_json_reader_done(ph_pb_json_reader *r)
{
    ph_json_done(&r->json);
    ph_buf_done(&r->present);
    ph_buf_done(&r->scratch);
    *r = (reader){.oneofs = r->oneofs};
}

/* Returns where the one value of the text starts. */
static const char *check_text(reader *r, ph_str input)
{
    const char *text = ph_json_load(&r->json, input);
    const char *start =
        ph_json_skip_space(&r->json, memcmp(text, "\xEF\xBB\xBF", 3) ? text : text + 3);
    ph_json_value value;
    const char *at = ph_json_read(&r->json, start, 0, &value);
    if (at && (at = ph_json_skip_space(&r->json, at)) != text + input.size)
        at = ph_json_fail(&r->json, at, PH_JSON_TRAILING_TEXT);
    if (at)
        return start;
    ph_fail(r->out.error, "invalid JSON at byte %td: %s", r->json.error_at - text, r->json.error);
    ph_summarize(r->out.error, "invalid JSON: %s", r->json.error);
    return NULL;
}

bool ph_pb_read_json(ph_pb_json_reader *r, const ph_pb_type *type, ph_str input, size_t limit,
                     ph_document *document, ph_error *error)
{
    if (input.size > PH_MAX_DOCUMENT_SIZE)
        return ph_fail(error, "the record is too large");
    r->out.builder = ph_build_start(document, limit);
    r->out.error = error;
    r->present.size = 0;
    const char *start = check_text(r, input);
    bool ok = start && ph_pb_finish(&r->out, read_message(r, type, start) != NULL);
    if (input.size > PH_PB_KEPT_SCRATCH)
        ph_pb_json_reader_done(r);
    return ok;
}
