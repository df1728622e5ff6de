#include "unknown_fields.h"

#include "advice.h"
#include "nested.h"
#include "warnings.h"

#define MAX_NAME 64
#define MAX_LISTED_NAMES 384

/* ---- Compiling ---- */

static void add_untaken(ph_unknown *self, ph_json_field *field)
{
    self->untaken = ph_resize(self->untaken, self->untaken_count + 1, sizeof *self->untaken);
    self->untaken[self->untaken_count++] = field;
}

static void find_untaken(ph_unknown *self, const ph_json_field *parent)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        if (parent->children[i]->marks & PH_MARK_TAKEN)
            continue;
        add_untaken(self, parent->children[i]);
        find_untaken(self, parent->children[i]);
    }
}

void ph_unknown_compile(ph_converter *converter, ph_unknown_fields mode)
{
    converter->unknown.mode = mode;
    find_untaken(&converter->unknown, converter->fields);
}

/* ---- Finding them ---- */

static bool is_nested_array(const ph_converter *converter, const ph_json_field *field)
{
    for (const ph_nested *nested = converter->nested; nested; nested = nested->next)
        if (nested->objects == field)
            return nested->is_gathered;
    return false;
}

/* The first step of a dotted name, with a value that the next step cannot be in. */
static bool has_no_next_step(const ph_converter *converter, const ph_json_field *field)
{
    return !(field->marks & (PH_MARK_TAKEN | PH_MARK_POINTED)) && ph_is_given(field) &&
           field->value.kind != PH_JSON_OBJECT && !is_nested_array(converter, field);
}

static const ph_json_field *field_with_value(const ph_json_field *field, const char *start)
{
    if (field->value.kind == PH_JSON_MISSING)
        return NULL;
    const ph_json_field *found = field->value.start == start ? field : NULL;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = field_with_value(field->children[i], start);
    return found;
}

/* The record's place in the envelope's tree, if pointers into the envelope lead to it. */
static const ph_json_field *place_in_envelope(const ph_converter *converter)
{
    const ph_envelope *envelope = &converter->envelope;
    if (converter->record->offset == converter->record->envelope_offset)
        return envelope->fields->child_count ? envelope->fields : NULL;
    return envelope->is_wanted ? field_with_value(envelope->fields, converter->fields->value.start)
                               : NULL;
}

static bool is_unknown(ph_converter *converter, ph_json_value name)
{
    ph_json *json = converter->writer.json;
    ph_str text = ph_json_text(json, name);
    const ph_json_field *taker = ph_fields_taker(converter->fields, text);
    if (taker && !has_no_next_step(converter, taker))
        return false;
    const ph_json_field *place = place_in_envelope(converter);
    return !place || !ph_fields_find(place, text);
}

bool ph_unknown_next(ph_converter *converter, ph_unknown_field *field)
{
    ph_json *json = converter->writer.json;
    if (!field->next)
        field->next = ph_json_first(json, converter->fields->value);
    while (*field->next != '}') {
        field->name = ph_json_name(json, &field->next);
        field->value = ph_json_whole(json, field->next);
        field->next = ph_json_next(json, ph_json_end(field->value));
        if (is_unknown(converter, field->name))
            return true;
    }
    return false;
}

const char *ph_unknown_add_words(ph_converter *converter, ph_buf *out, ph_quote_function *quote)
{
    const char *first = NULL;
    size_t unlisted = 0;
    for (ph_unknown_field field = {0}; ph_unknown_next(converter, &field);) {
        if (out->size > MAX_LISTED_NAMES) {
            unlisted++;
            continue;
        }
        ph_str name = ph_json_text(converter->writer.json, field.name);
        ph_buf_printf(out, "%s", first ? ", " : ": ");
        quote(out, name, MAX_NAME);
        const ph_json_field *similar = ph_loose_match_of(converter->fields, name);
        if (similar) {
            ph_buf_add_str(out, PH_STR(" (the column is spelled "));
            quote(out, similar->name, MAX_NAME);
            ph_buf_add_byte(out, ')');
        }
        if (!first)
            first = field.value.start;
    }
    if (unlisted)
        ph_buf_printf(out, " and %zu more", unlisted);
    ph_buf_add_str(out, PH_STR("; no column takes them, and unknownFields is deadLetter"));
    return first;
}

bool ph_unknown_collect(ph_converter *converter)
{
    ph_buf *object = &converter->made.text;
    object->size = 0;
    ph_buf_add_byte(object, '{');
    for (ph_unknown_field field = {0}; ph_unknown_next(converter, &field);) {
        if (!ph_has_room(&converter->writer, object->size + field.name.size + field.value.size))
            return false;
        ph_buf_add(object, ",", object->size > 1);
        ph_buf_add(object, field.name.start, field.name.size);
        ph_buf_add_byte(object, ':');
        ph_buf_add(object, field.value.start, field.value.size);
    }
    ph_buf_add_byte(object, '}');
    ph_json_index(&converter->made, converter->writer.json->has_tokens);
    return true;
}

/* ---- After a record ---- */

/* Whether some of the value of an untaken field is outside its children. */
static bool has_more_than_children(const ph_converter *converter, const ph_json_field *field)
{
    if (field->value.kind == PH_JSON_OBJECT)
        return field->other_count || !field->child_count;
    return ph_is_given(field) && !is_nested_array(converter, field);
}

static void warn_of_names(ph_converter *converter)
{
    for (ph_unknown_field field = {0};
         ph_warnings_take_names(converter->warnings) && ph_unknown_next(converter, &field);) {
        ph_str name = ph_warn_of_name(converter, &field);
        if (name.data && !ph_fields_find(converter->fields, name)) {
            ph_json_field *expected = ph_fields_add(converter->fields, name);
            expected->is_unwanted = true;
            add_untaken(&converter->unknown, expected);
        }
    }
}

bool ph_unknown_review(ph_converter *converter, bool is_converted)
{
    const ph_unknown *self = &converter->unknown;
    bool has_old_name = false;
    bool may_have_new_name = converter->fields->other_count > 0;
    bool leaves_out = false;
    for (size_t i = 0; i < self->untaken_count; i++) {
        const ph_json_field *field = self->untaken[i];
        if (field->is_unwanted) {
            has_old_name |= field->value.kind != PH_JSON_MISSING;
        } else if (has_more_than_children(converter, field)) {
            leaves_out = true;
            may_have_new_name |=
                field->parent == converter->fields && has_no_next_step(converter, field);
        }
    }
    for (const ph_nested *nested = converter->nested; nested; nested = nested->next)
        leaves_out |= nested->has_other_fields;
    bool has_unknown = has_old_name || may_have_new_name;
    converter->notes.leaves_out_values |= leaves_out || has_unknown;
    if (!has_unknown || converter->keeps_record)
        return false;
    if (place_in_envelope(converter) && !ph_unknown_next(converter, &(ph_unknown_field){0}))
        return false;

    if (self->mode != PH_UNKNOWN_FIELDS_IGNORE && !self->are_kept)
        ph_warn_if_nothing_used(converter, is_converted);
    bool warns = is_converted && self->mode == PH_UNKNOWN_FIELDS_WARN;
    if (may_have_new_name && (warns || converter->is_surveying))
        warn_of_names(converter);
    return true;
}
