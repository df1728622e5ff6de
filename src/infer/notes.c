#include "notes.h"

#include "names.h"

#include <stdio.h>

#define MAX_LISTED 8
#define MAX_LISTED_SIZE 40
#define ENVELOPE_WORDS "data payload body event record"
#define BATCH_WORDS "batch records events items entries data logs messages rows results"
#define MAX_ENVELOPE_FIELDS 5

void ph_add_note(ph_buf *notes, const char *format, ...)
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

void ph_add_to_list(ph_buf *list, size_t index, ph_str name)
{
    if (index > MAX_LISTED)
        return;
    ph_buf_printf(list, "%s%s", index ? ", " : "", index == MAX_LISTED ? "..." : "");
    if (index < MAX_LISTED)
        ph_buf_add_json_string(list, ph_str_cut(name, MAX_LISTED_SIZE));
}

/* ---- Formats ---- */

static const char *suggest_for_json(ph_json *json, const char *start, bool splits, bool is_line)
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

const char *ph_suggest_format(const ph_payload_settings *settings, const ph_message *message,
                              ph_str payload, bool is_line)
{
    if (settings->format != PH_FORMAT_JSON)
        return NULL;
    if (ph_schema_tag_of(message).name.size)
        return "The topic has a schema. To read by it, set `payloadFormat` to avro or protobuf.";
    if (ph_str_equal(ph_str_cut(payload, 4), PH_STR("Obj\x01")))
        return "This is an Avro container. Set `payloadFormat: avro`, `payloadEncoding: container`"
               " and `splitMessages: true`, and read a file with --whole.";
    if (!payload.size)
        return "To acknowledge empty messages, set `emptyMessage: drop`.";

    ph_json json = {0};
    const char *start = ph_json_skip_space(&json, ph_json_load(&json, payload));
    const char *suggestion = *start == '{' || *start == '['
                                 ? suggest_for_json(&json, start, settings->split, is_line)
                                 : NULL;
    ph_json_done(&json);
    return suggestion;
}

/* ---- Envelopes ---- */

static bool has_objects(const ph_members *fields, const char *name, ph_json *json)
{
    const ph_member *field = ph_members_find(fields, ph_str_of(name));
    return field && ph_values_kinds(&field->values, json) == PH_KIND_OBJECT;
}

static bool has_arrays_of_objects(const ph_member *field, ph_json *json)
{
    if (ph_values_kinds(&field->values, json) != PH_KIND_ARRAY)
        return false;
    ph_values elements = ph_values_inside(&field->values, json);
    bool has = ph_values_kinds(&elements, json) == PH_KIND_OBJECT;
    ph_values_done(&elements);
    return has;
}

static void suggest_field(ph_buf *notes, const ph_members *fields, const ph_member *field,
                          ph_json *json)
{
    const char *name = field->name.data;
    bool is_alone = fields->count == 1;
    if (!ph_is_identifier(field->name) || strpbrk(name, "~#`") || field->values.is_optional)
        return;
    if ((is_alone || ph_name_ends_with(field->name, BATCH_WORDS)) &&
        has_arrays_of_objects(field, json))
        ph_add_note(notes,
                    "For a row for each element, set `recordsAt: /%s` and"
                    " `splitMessages: true`, and infer again.",
                    name);
    else if ((is_alone || ph_name_ends_with(field->name, ENVELOPE_WORDS)) &&
             has_objects(fields, name, json))
        ph_add_note(notes, "If the rest is an envelope, set `recordsAt: /%s`, and infer again.",
                    name);
}

void ph_suggest_records_at(ph_buf *notes, const ph_members *fields, ph_json *json)
{
    if (ph_members_find(fields, PH_STR("op")) &&
        (has_objects(fields, "after", json) || has_objects(fields, "before", json))) {
        ph_add_note(notes, "These look like change events. For the changed rows, set"
                           " `recordsAt: [/after, /before]`, and infer again.");
        return;
    }
    for (size_t i = 0; fields->count <= MAX_ENVELOPE_FIELDS && i < fields->count; i++)
        suggest_field(notes, fields, fields->list[i], json);
}

void ph_suggest_loose_names(ph_buf *notes, const ph_values *records, const ph_members *fields,
                            ph_json *json)
{
    ph_members loose = ph_members_of(records, json, true);
    ph_buf list = {0};
    for (size_t i = 0, listed = 0; loose.is_loose && i < fields->count; i++) {
        const ph_member *match = ph_members_find(&loose, fields->list[i]->name);
        if (match && !ph_str_equal(match->name, fields->list[i]->name))
            ph_add_to_list(&list, listed++, fields->list[i]->name);
    }
    if (list.size)
        ph_add_note(notes, "`fieldNames: loose` would join these with a column of like name: %s",
                    ph_buf_text(&list));
    ph_buf_done(&list);
    ph_members_done(&loose);
}
