/* Each part that can be long is cut on its own, so that the reason, which comes last, always fits.
 */
#include "explain.h"

#include "describe.h"
#include "pubhouse/json/document.h"
#include "unknown_fields.h"

#include <stdio.h>
#include <strings.h>

#define MAX_NAME 64
#define MAX_TYPE 64
#define MAX_EXCERPT 64
#define MAX_PATH 160

static void add_quoted(ph_buf *buf, ph_str text, size_t limit)
{
    ph_buf_add_byte(buf, '"');
    ph_buf_add_excerpt(buf, text, limit);
    ph_buf_add_byte(buf, '"');
}

static void add_type(ph_buf *buf, const char *name)
{
    ph_buf_add_str(buf, PH_STR(" ("));
    ph_buf_add_excerpt(buf, ph_str_of(name), MAX_TYPE);
    ph_buf_add_byte(buf, ')');
}

/* ---- The message as a whole ---- */

ph_convert_result ph_explain_non_object(const ph_converter *converter, ph_json_kind kind,
                                        ph_refusal *refusal)
{
    static const char *const phrases[] = {
        [PH_JSON_NULL] = "is null, not a JSON object",
        [PH_JSON_FALSE] = "is a boolean, not a JSON object",
        [PH_JSON_TRUE] = "is a boolean, not a JSON object",
        [PH_JSON_INTEGER] = "is a number, not a JSON object",
        [PH_JSON_REAL] = "is a number, not a JSON object",
        [PH_JSON_STRING] = "is a string, not a JSON object",
        [PH_JSON_TYPED] = "is a single value, not an object",
        [PH_JSON_ARRAY] = "is an array, not a JSON object",
    };
    ph_refuse_malformed(refusal, converter->record->is_whole ? "message" : "record", phrases[kind]);
    if (kind == PH_JSON_ARRAY && !converter->messages_are_split)
        ph_refusal_add_hint(refusal, PH_SPLIT_HINT);
    return PH_MALFORMED;
}

ph_convert_result ph_explain_too_big(size_t row_limit, ph_refusal *refusal)
{
    char reason[128];
    snprintf(reason, sizeof reason,
             "makes a row of more than %zu bytes, which is half of maxBufferedBytes", row_limit);
    ph_refuse_malformed(refusal, "message", reason);
    return PH_ROW_TOO_BIG;
}

/* ---- One cell ---- */

/* The texts of a refusal while they are being made. */
typedef struct {
    ph_converter *converter;
    const ph_cell *cell;
    ph_buf message;
    ph_buf summary;
    ph_buf detail;
    ph_buf path;
    const char *at;
} draft;

static bool is_within(const char *at, ph_json_value value)
{
    return at >= value.start && at < ph_json_end(value);
}

static bool is_in_record(const draft *self, const char *at)
{
    return is_within(at, self->converter->fields->value);
}

/* An envelope can be far larger than a record, so it is not searched. */
static void add_path_in_envelope(ph_buf *path, const ph_json_field *field)
{
    if (!field->parent) {
        ph_buf_add_str(path, PH_STR("message:$"));
        return;
    }
    add_path_in_envelope(path, field->parent);
    ph_json_add_path_name(field->name, path);
}

static void locate(draft *self, const char *at)
{
    ph_converter *converter = self->converter;
    ph_json *json = converter->writer.json;
    if (json == &converter->made) {
        ph_json_add_path(json, json->text.data, at, &self->path);
        return;
    }
    self->at = at;
    if (is_in_record(self, at)) {
        ph_json_add_path(json, converter->fields->value.start, at, &self->path);
    } else if (self->cell->chosen && self->cell->chosen->field) {
        ph_buf inner = {0};
        ph_json_add_path(json, self->cell->field->value.start, at, &inner);
        add_path_in_envelope(&self->path, self->cell->field);
        ph_buf_add(&self->path, inner.data + 1, inner.size - 1);
        ph_buf_done(&inner);
    }
}

void ph_add_fault_reason(ph_buf *buf, const ph_fault *fault)
{
    if (fault->reason)
        ph_buf_printf(buf, ": %s", fault->reason);
    else
        ph_buf_printf(buf, ": expected %s", ph_scalar_expectation(fault->type));
}

static void add_excerpt(ph_buf *buf, ph_json *json, ph_json_value value)
{
    ph_str text = {value.start, value.size};
    if (json->has_typed_values) {
        json->scratch.size = 0;
        ph_json_render_within(json, value, MAX_EXCERPT, &json->scratch);
        text = ph_buf_str(&json->scratch);
    }
    ph_buf_add_excerpt(buf, text, MAX_EXCERPT);
}

/* Under `as: json`, where in the string the fault is. */
static void add_inside(ph_buf *buf, const ph_fault *fault)
{
    if (!fault->inside)
        return;
    ph_buf_add_str(buf, PH_STR(" (inside it, "));
    ph_buf_add_excerpt(buf, ph_str_of(fault->inside), MAX_PATH);
    ph_buf_add_byte(buf, ')');
}

static void explain_value(draft *self, const ph_fault *fault)
{
    ph_json_value value = ph_json_whole(self->converter->writer.json, fault->at);
    locate(self, value.start);
    ph_buf_add_str(&self->message, PH_STR(" cannot take "));
    add_excerpt(&self->message, self->converter->writer.json, value);

    const ph_json_field *field = self->cell->field;
    bool is_inside = field->value.kind == PH_JSON_MISSING || field->value.start != value.start;
    if (is_inside || !ph_str_equal(field->name, ph_str_of(self->cell->name)) ||
        field->parent != self->converter->fields) {
        ph_buf_add_str(&self->message, PH_STR(" at "));
        ph_buf_add_excerpt(&self->message, ph_buf_str(&self->path), MAX_PATH);
    }
    if (is_inside && fault->type != self->cell->type)
        add_type(&self->message, fault->type->name);
    add_inside(&self->message, fault);
    ph_add_fault_reason(&self->message, fault);
    ph_add_fault_reason(&self->summary, fault);
}

static void explain_text(draft *self, const ph_fault *fault)
{
    const ph_cell_source *source = self->cell->chosen;
    ph_buf_add_str(&self->message, PH_STR(" cannot take "));
    bool is_number =
        source->kind == PH_FROM_METADATA && (source->metadata == PH_METADATA_PUBLISH_TIME ||
                                             source->metadata == PH_METADATA_RECORD_INDEX);
    if (!is_number) {
        add_quoted(&self->message, fault->text, MAX_EXCERPT);
        ph_buf_add_str(&self->message, PH_STR(" from "));
    }
    ph_buf words = {0};
    ph_source_add_words(source, &words);
    ph_buf_add_excerpt(&self->message, ph_buf_str(&words), MAX_PATH);
    ph_buf_done(&words);
    add_inside(&self->message, fault);
    ph_add_fault_reason(&self->message, fault);
    ph_add_fault_reason(&self->summary, fault);
}

static void explain_ambiguity(draft *self, const ph_json_field *field)
{
    ph_json *json = self->converter->writer.json;
    locate(self, field->rival_name);
    ph_buf_add_str(&self->message, PH_STR(": the fields "));
    add_quoted(&self->message, ph_json_text(json, ph_json_whole(json, field->loose_name)),
               MAX_NAME);
    ph_buf_add_str(&self->message, PH_STR(" and "));
    add_quoted(&self->message, ph_json_text(json, ph_json_whole(json, field->rival_name)),
               MAX_NAME);
    ph_buf_add_str(&self->message, PH_STR(" both match "));
    add_quoted(&self->message, field->name, MAX_NAME);
    ph_buf_add_str(&self->message, PH_STR(" under fieldNames: loose"));
    ph_buf_add_str(&self->summary, PH_STR(": two fields match one name under fieldNames: loose"));
}

/* Adds the column's entry with that key, or if there is no room for all of it, the key. */
static void add_cure(draft *self, const char *key)
{
    ph_buf entry = {0};
    ph_add_entry_with(&entry, self->cell, key);
    ph_buf advice = {0};
    ph_buf_add_str(&advice, PH_STR("; try "));
    ph_buf_add_printable(&advice, ph_buf_str(&entry));
    if (self->message.size + advice.size < sizeof((ph_refusal *)NULL)->message) {
        ph_buf_add_str(&self->message, ph_buf_str(&advice));
    } else {
        ph_buf_add_str(&self->message, PH_STR("; try the column's key "));
        ph_buf_add_printable(&self->message, ph_str_of(key));
    }
    ph_buf_add_str(&self->detail, PH_STR("; try the column's key "));
    ph_buf_add_printable(&self->detail, ph_str_of(key));
    ph_buf_done(&entry);
    ph_buf_done(&advice);
}

/* ---- Missing values ---- */

static void suggest_pointer(draft *self, ph_str name)
{
    ph_buf pointer = {0};
    ph_add_pointer_step(&pointer, name);
    ph_buf key = {0};
    ph_buf_add_str(&key, PH_STR("from: "));
    ph_add_yaml(&key, ph_buf_str(&pointer));
    add_cure(self, ph_buf_text(&key));
    ph_buf_done(&pointer);
    ph_buf_done(&key);
}

static void suggest_similar_name(draft *self, const ph_json_field *wanted)
{
    ph_json *json = self->converter->writer.json;
    for (const char *at = ph_json_first(json, wanted->parent->value); *at != '}';
         at = ph_json_pass(json, at)) {
        ph_str name = ph_json_text(json, ph_json_name(json, &at));
        if (!ph_names_match_loosely(name, wanted->name))
            continue;
        bool differs_in_case = name.size == wanted->name.size &&
                               strncasecmp(name.data, wanted->name.data, name.size) == 0;
        ph_buf_add_str(&self->message, PH_STR("; there is "));
        add_quoted(&self->message, name, MAX_NAME);
        ph_buf_printf(&self->message, ", but %s counts",
                      differs_in_case ? "letter case" : "the spelling");
        if (self->cell->source_count && wanted == self->cell->sources->field &&
            wanted->parent == self->converter->fields && name.size <= MAX_NAME)
            suggest_pointer(self, name);
        return;
    }
}

/* Makes the path of a missing field, and returns the outermost field on it that is missing. */
static const ph_json_field *locate_missing(draft *self, const ph_json_field *field)
{
    const ph_json_field *outermost = field;
    if (field->parent->value.kind == PH_JSON_MISSING && field->parent->parent)
        outermost = locate_missing(self, field->parent);
    else if (field->parent->value.kind != PH_JSON_MISSING)
        locate(self, field->parent->value.start);
    ph_json_add_path_name(field->name, &self->path);
    return outermost;
}

static bool is_in_envelope(const draft *self, const ph_json_field *field)
{
    while (field->parent)
        field = field->parent;
    return field == self->converter->envelope.fields;
}

static void explain_missing_field(draft *self, const ph_json_field *field, const char *reason)
{
    const ph_json_field *outermost = NULL;
    if (is_in_envelope(self, field))
        add_path_in_envelope(&self->path, field);
    else
        outermost = locate_missing(self, field);
    bool is_blank = field->value.kind == PH_JSON_STRING && !field->loose_name;
    ph_buf_add_str(&self->summary, PH_STR(": the field "));
    add_quoted(&self->summary, field->name, MAX_NAME);
    ph_buf_add_str(&self->summary, PH_STR(" is missing"));

    ph_buf_add_str(&self->message, PH_STR(": the field "));
    if (field->parent == self->converter->fields)
        add_quoted(&self->message, field->name, MAX_NAME);
    else
        ph_buf_add_excerpt(&self->message, ph_buf_str(&self->path), MAX_PATH);
    ph_buf_printf(&self->message,
                  is_blank ? " has a string that counts as missing" : " is missing");
    if (reason)
        ph_buf_printf(&self->message, ", and %s", reason);
    if (outermost && !ph_is_given(field) && outermost->parent->value.kind == PH_JSON_OBJECT)
        suggest_similar_name(self, outermost);
}

/* None of the cell's sources has a value. */
static void explain_absence(draft *self, const char *reason)
{
    const ph_cell *cell = self->cell;
    const ph_cell_source *first = cell->sources;
    bool is_single = cell->source_count == 1 || (first && first->kind == PH_FROM_NAME);
    if (is_single && first->field && first->field->parent) {
        explain_missing_field(self, first->field, reason);
        return;
    }
    ph_buf text = {0};
    if (is_single && first->kind == PH_FROM_ATTRIBUTE) {
        ph_buf_add_str(&text, PH_STR(": the attribute "));
        add_quoted(&text, ph_str_of(first->text), MAX_NAME);
        ph_buf_add_str(&text, PH_STR(" is missing"));
    } else {
        const char *sources = self->converter->columns[cell - self->converter->cells].source;
        ph_buf_add_str(&text, PH_STR(": none of its sources has a value: "));
        ph_buf_add_excerpt(&text, ph_str_of(sources), MAX_PATH);
    }
    ph_buf_add_str(&self->message, ph_buf_str(&text));
    ph_buf_add_str(&self->summary, ph_buf_str(&text));
    ph_buf_done(&text);
}

/* ---- The refusal ---- */

/* Adds the steps from a type to a part of it: a Tuple's field, or * for any element or key. */
static bool add_steps_to(ph_buf *steps, const ph_type *outer, const ph_type *part)
{
    size_t start = steps->size;
    for (size_t i = 0; outer != part && i < outer->child_count + outer->path_count; i++) {
        const ph_type *inner =
            i < outer->child_count ? outer->children[i] : outer->paths[i - outer->child_count];
        if (inner->field)
            ph_buf_printf(steps, ".%s", inner->field);
        else if (outer->kind == PH_TYPE_TUPLE)
            ph_buf_printf(steps, ".%zu", i + 1);
        else if (outer->kind == PH_TYPE_ARRAY || outer->kind == PH_TYPE_MAP)
            ph_buf_add_str(steps, PH_STR(".*"));
        if (add_steps_to(steps, inner, part))
            return true;
        steps->size = start;
    }
    return outer == part;
}

/* By the column's type, since the path of the value may hold a Map's key. */
static void name_part(draft *self, const ph_type *part)
{
    ph_buf steps = {0};
    if (add_steps_to(&steps, self->cell->type, part) && steps.size) {
        ph_buf_add_str(&self->detail, PH_STR("; it is in "));
        ph_buf_add_excerpt(&self->detail, ph_str_of(self->cell->name), MAX_NAME);
        ph_buf_add_excerpt(&self->detail, ph_buf_str(&steps), MAX_PATH);
    }
    ph_buf_done(&steps);
}

static void explain_fault(draft *self, const ph_fault *fault)
{
    name_part(self, fault->type);
    if (fault->kind == PH_FAULT_VALUE)
        explain_value(self, fault);
    else if (fault->kind == PH_FAULT_TEXT)
        explain_text(self, fault);
    else if (fault->kind == PH_FAULT_AMBIGUOUS)
        explain_ambiguity(self, fault->field);
    else if (fault->field && fault->field->parent)
        explain_missing_field(self, fault->field, fault->reason);
    else
        explain_absence(self, fault->reason);
    if (fault->cure)
        add_cure(self, fault->cure);
}

static ph_convert_result finish(draft *self, ph_refusal *refusal)
{
    const ph_document *document = self->converter->record->document;
    ph_buf_add(&self->path, "$", self->path.size == 0);
    ph_buf_move_to_array(&self->message, refusal->message, sizeof refusal->message);
    ph_buf_move_to_array(&self->summary, refusal->summary, sizeof refusal->summary);
    ph_buf_move_to_array(&self->detail, refusal->detail, sizeof refusal->detail);
    ph_buf_move_to_array(&self->path, refusal->path, sizeof refusal->path);
    bool is_in_text = self->at && document && !document->json.has_typed_values;
    refusal->offset = is_in_text ? (size_t)(self->at - document->json.text.data) : 0;

    ph_buf column = {0};
    if (self->cell)
        ph_buf_add_excerpt(&column, ph_str_of(self->cell->name),
                           sizeof refusal->column - sizeof "...");
    ph_buf_move_to_array(&column, refusal->column, sizeof refusal->column);
    return PH_MISMATCH;
}

ph_convert_result ph_explain_mismatch(ph_converter *converter, const ph_cell *cell,
                                      ph_refusal *refusal)
{
    draft self = {.converter = converter, .cell = cell};
    ph_buf_add_str(&self.message, PH_STR("column "));
    add_quoted(&self.message, ph_str_of(cell->name), MAX_NAME);
    add_type(&self.message, converter->columns[cell - converter->cells].type);
    ph_buf_add_str(&self.summary, ph_buf_str(&self.message));
    explain_fault(&self, &converter->writer.fault);
    return finish(&self, refusal);
}

ph_convert_result ph_explain_unknown_fields(ph_converter *converter, ph_refusal *refusal)
{
    draft self = {.converter = converter};
    ph_buf_add_str(&self.summary, PH_STR("the record has unknown fields"));
    ph_buf_add_str(&self.message, ph_buf_str(&self.summary));
    const char *first = ph_unknown_add_words(converter, &self.message, add_quoted);
    ph_buf_add_str(&self.detail, ph_str_of(ph_buf_text(&self.message) + self.summary.size));
    if (first)
        locate(&self, first);
    return finish(&self, refusal);
}
