#include "hints.h"

#include "names.h"
#include "pubhouse/records/schema_store.h"
#include "pubhouse/values/number.h"

#include <stdio.h>

#define MAX_LISTED 8
#define MAX_LISTED_SIZE 40
#define ENVELOPE_WORDS "data payload body event record"
#define BATCH_WORDS "batch records events items entries data logs messages rows results"
#define MAX_ENVELOPE_FIELDS 5
#define MAX_SEARCH_DEPTH 4
#define MAX_POINTER 200
#define TIME_WORDS                                                                                 \
    "time timestamp ts at date datetime epoch created updated modified deleted expires iat exp"

/* ---- Notes ---- */

void notes_add(ph_buf *notes, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ph_buf_add_str(notes, PH_STR("-- "));
    ph_buf_add_printable(notes, ph_str_of(text));
    ph_buf_add_byte(notes, '\n');
}

void name_list_add(struct name_list *list, ph_str name)
{
    if (list->count < MAX_LISTED) {
        ph_buf_separate(&list->words, ", ");
        ph_buf_add_json_string(&list->words, ph_str_cut(name, MAX_LISTED_SIZE));
    }
    list->count++;
}

void name_list_move_to_note(struct name_list *list, ph_buf *notes, const char *beginning)
{
    if (list->count)
        notes_add(notes, "%s: %s%s", beginning, ph_buf_text(&list->words),
                  list->count > MAX_LISTED ? ", ..." : "");
    ph_buf_done(&list->words);
    list->count = 0;
}

/* ---- Formats ---- */

static const char *hint_for_json(ph_json *json, const char *start, bool splits, bool is_line)
{
    ph_json_value value;
    const char *text_end = json->text.data + json->text.size;
    const char *end = ph_json_read(json, start, 0, &value);
    if (!end)
        return is_line && (*start == '{' || *start == '[') &&
                       ph_json_skip_space(json, start + 1) == text_end
                   ? "If the whole input is one message, add --whole."
                   : NULL;
    if (!splits && value.kind == PH_JSON_ARRAY)
        return "To make each element of an array a row, set `splitMessages: true`.";
    if (!splits && value.kind == PH_JSON_OBJECT && *ph_json_skip_space(json, end) == '{')
        return "To make each of a message's JSON lines a row, set `splitMessages: true`.";
    return NULL;
}

const char *hint_for_format(const ph_payload_settings *settings, const ph_message *message,
                            ph_str payload, bool is_line)
{
    if (settings->format != PH_FORMAT_JSON)
        return NULL;
    if (ph_schema_tag_of(message).name.size)
        return "The topic has a schema. To read by it, set `payloadFormat` to avro or protobuf.";
    if (ph_str_starts_with(payload, PH_STR("Obj\x01")))
        return "This is an Avro container. Set `payloadFormat: avro`, `payloadEncoding: container`"
               " and `splitMessages: true`, and read a file with --whole.";
    if (!payload.size)
        return "To acknowledge empty messages, set `emptyMessage: drop`.";

    ph_json json = {0};
    const char *start = ph_json_skip_space(&json, ph_json_load(&json, payload));
    const char *hint = *start == '{' || *start == '['
                           ? hint_for_json(&json, start, settings->split, is_line)
                           : NULL;
    ph_json_done(&json);
    return hint;
}

/* ---- Records in an envelope, by the fields that are wanted ---- */

struct search {
    ph_json *json;
    const ph_json_field *wanted;
    ph_buf pointer; /* of the value that is being looked at */
    size_t best_count;
    ph_buf best; /* the settings that lead to the best object so far */
};

static void consider(struct search *self, size_t count, bool is_element)
{
    if (count == 0 || count < self->best_count)
        return;
    self->best_count = count; /* of equals the last wins: `after` rather than `before` */
    self->best.size = 0;
    ph_buf_add_str(&self->best, PH_STR("recordsAt: "));
    ph_buf_add_yaml_string(&self->best, ph_buf_str(&self->pointer));
    if (is_element)
        ph_buf_add_str(&self->best, PH_STR(" and splitMessages: true"));
}

/* Returns how many of the object's members are wanted, and looks at those inside it. */
static size_t look_into(struct search *self, ph_json_value object, unsigned depth)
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

char *hint_for_wanted_fields(ph_json *json, const ph_json_field *wanted, const char *records_at)
{
    struct search self = {.json = json, .wanted = wanted};
    ph_buf_add_str(&self.pointer, ph_str_of(records_at));
    look_into(&self, wanted->value, MAX_SEARCH_DEPTH);
    ph_buf_done(&self.pointer);
    return self.best_count ? ph_buf_text(&self.best) : NULL;
}

/* ---- Records in an envelope, by its looks ---- */

static bool has_objects(const struct members *fields, const char *name, ph_json *json)
{
    const struct member *field = members_find(fields, ph_str_of(name));
    return field && values_kinds(&field->values, json) == VALUE_OBJECT;
}

static bool has_arrays_of_objects(const struct member *field, ph_json *json)
{
    if (values_kinds(&field->values, json) != VALUE_ARRAY)
        return false;
    struct values elements = values_inside(&field->values, json);
    bool has = values_kinds(&elements, json) == VALUE_OBJECT;
    values_done(&elements);
    return has;
}

static void hint_at_field(ph_buf *notes, const struct members *fields, const struct member *field,
                          ph_json *json)
{
    const char *name = field->name.data;
    bool is_alone = fields->count == 1;
    if (!name_is_identifier(field->name) || strpbrk(name, "~#`") || field->values.is_optional)
        return;
    if ((is_alone || name_ends_with_word(field->name, BATCH_WORDS)) &&
        has_arrays_of_objects(field, json))
        notes_add(notes,
                  "For a row for each element, set `recordsAt: /%s` and"
                  " `splitMessages: true`, and infer again.",
                  name);
    else if ((is_alone || name_ends_with_word(field->name, ENVELOPE_WORDS)) &&
             has_objects(fields, name, json))
        notes_add(notes, "If the rest is an envelope, set `recordsAt: /%s`, and infer again.",
                  name);
}

void hint_at_envelope(ph_buf *notes, const struct members *fields, ph_json *json)
{
    if (members_find(fields, PH_STR("op")) &&
        (has_objects(fields, "after", json) || has_objects(fields, "before", json))) {
        notes_add(notes, "These look like change events. For the changed rows, set"
                         " `recordsAt: [/after, /before]`, and infer again.");
        return;
    }
    for (size_t i = 0; fields->count <= MAX_ENVELOPE_FIELDS && i < fields->count; i++)
        hint_at_field(notes, fields, fields->list[i], json);
}

/* ---- Fields ---- */

void hint_at_loose_names(ph_buf *notes, const struct values *records, const struct members *fields,
                         ph_json *json)
{
    struct members loose = members_collect(records, json, true);
    struct name_list list = {0};
    for (size_t i = 0; loose.is_loose && i < fields->count; i++) {
        const struct member *match = members_find(&loose, fields->list[i]->name);
        if (match && !ph_str_equal(match->name, fields->list[i]->name))
            name_list_add(&list, fields->list[i]->name);
    }
    name_list_move_to_note(&list, notes,
                           "`fieldNames: loose` would join these with a column of like name");
    members_done(&loose);
}

bool hint_sees_epochs(const struct member *column, ph_json *json)
{
    const struct values *values = &column->values;
    if (!name_has_word(column->name, TIME_WORDS) || values_kinds(values, json) >= VALUE_ARRAY)
        return false;
    bool has_any = false;
    for (size_t i = 0; i < values->count; i++) {
        ph_number number;
        if (!ph_number_parse(ph_json_text(json, values_peek(values, json, i)), &number))
            return false;
        if (!ph_number_length(&number)) /* "never" */
            continue;
        int64_t digits = ph_number_order(&number); /* of our times: 10, 13, 16 or 19, by the unit */
        if (number.negative || digits < 10 || digits > 19 || digits % 3 != 1)
            return false;
        has_any = true;
    }
    return has_any;
}
