/* Each part that can be long is cut on its own, so that the reason, which comes last, always fits.
 */
#include "refusal.h"

#include <stdio.h>
#include <strings.h>

#define MAX_NAME 64
#define MAX_TYPE 64
#define MAX_EXCERPT 64
#define MAX_PATH 160
#define MAX_SYNTAX_EXCERPT 24

/* Adds `text` as printable, in at most `limit` bytes and an ellipsis. */
static void add_cut(ph_buf *buf, ph_str text, size_t limit)
{
    size_t start = buf->size;
    ph_str taken = ph_str_cut(text, limit);
    ph_buf_add_printable(buf, taken);
    ph_str added = {ph_buf_text(buf) + start, buf->size - start};
    if (taken.size < text.size || added.size > limit) {
        buf->size = start + ph_str_cut(added, limit).size;
        ph_buf_add_str(buf, PH_STR("..."));
    }
}

static void add_quoted(ph_buf *buf, ph_str text, size_t limit)
{
    ph_buf_add_byte(buf, '"');
    add_cut(buf, text, limit);
    ph_buf_add_byte(buf, '"');
}

static void add_type(ph_buf *buf, const char *name)
{
    ph_buf_add_str(buf, PH_STR(" ("));
    add_cut(buf, ph_str_of(name), MAX_TYPE);
    ph_buf_add_byte(buf, ')');
}

/* Moves the text of `buf` into an array of `size` bytes. */
static void store(char *array, size_t size, ph_buf *buf)
{
    ph_str text = ph_str_cut((ph_str){ph_buf_text(buf), buf->size}, size - 1);
    *(char *)mempcpy(array, text.data, text.size) = '\0';
    ph_buf_done(buf);
}

/* ---- The message as a whole ---- */

ph_convert_result ph_explain_malformed(const char *subject, const char *reason, ph_refusal *refusal)
{
    *refusal = (ph_refusal){.path = "$"};
    snprintf(refusal->message, sizeof refusal->message, "the %s %s", subject, reason);
    snprintf(refusal->summary, sizeof refusal->summary, "the %s %s", subject, reason);
    return PH_MALFORMED;
}

static bool is_at(const char *at, const char *word)
{
    return strncmp(at, word, strlen(word)) == 0;
}

/* The scanner says what it expected. The commonest slips of programs have a plainer cause. */
static const char *syntax_cause(const ph_json *json)
{
    const char *at = json->error_at;
    const char *before = at;
    while (before > json->text.data && ph_json_is_space(*--before))
        continue;
    if (!is_at(json->error, "expected"))
        return json->error;
    if ((*at == '}' || *at == ']') && *before == ',')
        return "a comma comes before the closing bracket";
    if (strchr(":,[-", *before) && (is_at(at, "NaN") || is_at(at, "Infinity")))
        return "NaN and Infinity must be in quotes";
    return json->error;
}

ph_convert_result ph_explain_syntax(const ph_json *json, ph_refusal *refusal)
{
    size_t offset = (size_t)(json->error_at - json->text.data);
    const char *cause = syntax_cause(json);
    *refusal = (ph_refusal){.path = "$", .offset = offset};
    snprintf(refusal->summary, sizeof refusal->summary, "invalid JSON: %s", cause);

    ph_buf message = {0};
    ph_buf_printf(&message, "invalid JSON at byte %zu", offset);
    if (offset < json->text.size) {
        ph_buf_add_str(&message, PH_STR(", near `"));
        add_cut(&message, (ph_str){json->error_at, json->text.size - offset}, MAX_SYNTAX_EXCERPT);
        ph_buf_add_byte(&message, '`');
    }
    ph_buf_printf(&message, ": %s", cause);
    store(refusal->message, sizeof refusal->message, &message);
    return PH_MALFORMED;
}

ph_convert_result ph_explain_too_big(size_t row_limit, ph_refusal *refusal)
{
    char reason[128];
    snprintf(reason, sizeof reason,
             "makes a row of more than %zu bytes, which is half of maxBufferedBytes", row_limit);
    ph_explain_malformed("message", reason, refusal);
    return PH_ROW_TOO_BIG;
}

/* ---- One cell ---- */

/* The texts of a refusal while they are being made. */
typedef struct {
    ph_converter *converter;
    const ph_cell *cell;
    ph_buf message;
    ph_buf summary;
    ph_buf path;
    const char *at;
} draft;

static void locate(draft *self, const char *at)
{
    ph_converter *converter = self->converter;
    self->at = at;
    ph_json_add_path(converter->writer.json, converter->fields->value.start, at, &self->path);
}

static void add_reason(ph_buf *buf, const ph_fault *fault)
{
    if (fault->reason)
        ph_buf_printf(buf, ": %s", fault->reason);
    else
        ph_buf_printf(buf, ": expected %s", ph_scalar_expectation(fault->type));
}

static void add_excerpt(ph_buf *buf, ph_json *json, ph_json_value value)
{
    ph_str text = {value.start, value.size};
    if (json->has_tokens) {
        json->scratch.size = 0;
        ph_json_render(json, value, &json->scratch);
        text = ph_buf_str(&json->scratch);
    }
    add_cut(buf, text, MAX_EXCERPT);
}

static void explain_value(draft *self, const ph_fault *fault)
{
    ph_json_value value = ph_json_whole(self->converter->writer.json, fault->at);
    locate(self, value.start);
    ph_buf_add_str(&self->message, PH_STR(" cannot take "));
    add_excerpt(&self->message, self->converter->writer.json, value);

    const ph_json_field *field = self->cell->field ? self->cell->field : self->converter->fields;
    bool is_inside = field->value.kind == PH_JSON_MISSING || field->value.start != value.start;
    if (is_inside || !ph_str_equal(field->name, ph_str_of(self->cell->name)) ||
        field->parent != self->converter->fields) {
        ph_buf_add_str(&self->message, PH_STR(" at "));
        add_cut(&self->message, ph_buf_str(&self->path), MAX_PATH);
    }
    if (is_inside && fault->type != self->cell->type)
        add_type(&self->message, fault->type->name);
    add_reason(&self->message, fault);
    add_reason(&self->summary, fault);
}

static void explain_text(draft *self, const ph_fault *fault)
{
    const ph_cell *cell = self->cell;
    ph_buf_add_str(&self->message, PH_STR(" cannot take "));
    bool is_number =
        cell->source == PH_FROM_METADATA &&
        (cell->metadata == PH_METADATA_PUBLISH_TIME || cell->metadata == PH_METADATA_RECORD_INDEX);
    if (!is_number) {
        add_quoted(&self->message, fault->text, MAX_EXCERPT);
        ph_buf_add_str(&self->message, PH_STR(" from "));
    }
    const char *source = self->converter->columns[cell - self->converter->cells].source;
    add_cut(&self->message, ph_str_of(source), MAX_PATH);
    add_reason(&self->message, fault);
    add_reason(&self->summary, fault);
}

static void suggest_letter_case(draft *self, ph_json_value object, ph_str wanted)
{
    ph_json *json = self->converter->writer.json;
    for (const char *at = ph_json_first(json, object); *at != '}';) {
        ph_str name = ph_json_text(json, ph_json_name(json, &at));
        if (name.size == wanted.size && strncasecmp(name.data, wanted.data, name.size) == 0) {
            ph_buf_add_str(&self->message, PH_STR("; there is "));
            add_quoted(&self->message, name, MAX_NAME);
            ph_buf_add_str(&self->message, PH_STR(", but letter case counts"));
            return;
        }
        at = ph_json_pass(json, at);
    }
}

/* Makes the path of a missing field, and returns the outermost field on it that is missing. */
static const ph_json_field *locate_missing(draft *self, const ph_json_field *field)
{
    const ph_json_field *outermost = field;
    if (field->parent->value.kind == PH_JSON_MISSING)
        outermost = locate_missing(self, field->parent);
    else
        locate(self, field->parent->value.start);
    ph_json_add_path_name(field->name, &self->path);
    return outermost;
}

static void explain_missing_field(draft *self, const ph_fault *fault)
{
    const ph_json_field *outermost = locate_missing(self, fault->field);
    ph_buf_add_str(&self->summary, PH_STR(": the field "));
    add_quoted(&self->summary, fault->field->name, MAX_NAME);
    ph_buf_add_str(&self->summary, PH_STR(" is missing"));

    ph_buf_add_str(&self->message, PH_STR(": the field "));
    if (fault->field->parent == self->converter->fields)
        add_quoted(&self->message, fault->field->name, MAX_NAME);
    else
        add_cut(&self->message, ph_buf_str(&self->path), MAX_PATH);
    ph_buf_add_str(&self->message, PH_STR(" is missing"));
    if (fault->reason)
        ph_buf_printf(&self->message, ", and %s", fault->reason);
    if (outermost->parent->value.kind == PH_JSON_OBJECT)
        suggest_letter_case(self, outermost->parent->value, outermost->name);
}

static void explain_missing_attribute(draft *self)
{
    ph_buf *texts[] = {&self->message, &self->summary};
    for (size_t i = 0; i < PH_COUNT(texts); i++) {
        ph_buf_add_str(texts[i], PH_STR(": the attribute "));
        add_quoted(texts[i], ph_str_of(self->cell->attribute), MAX_NAME);
        ph_buf_add_str(texts[i], PH_STR(" is missing"));
    }
}

ph_convert_result ph_explain_mismatch(ph_converter *converter, const ph_cell *cell,
                                      ph_refusal *refusal)
{
    const char *text = converter->writer.json->text.data;
    draft self = {.converter = converter, .cell = cell, .at = text};
    ph_buf_add_str(&self.message, PH_STR("column "));
    add_quoted(&self.message, ph_str_of(cell->name), MAX_NAME);
    add_type(&self.message, converter->columns[cell - converter->cells].type);
    ph_buf_add_str(&self.summary, ph_buf_str(&self.message));

    const ph_fault *fault = &converter->writer.fault;
    if (fault->kind == PH_FAULT_VALUE)
        explain_value(&self, fault);
    else if (fault->kind == PH_FAULT_TEXT)
        explain_text(&self, fault);
    else if (fault->field)
        explain_missing_field(&self, fault);
    else
        explain_missing_attribute(&self);

    ph_buf_add(&self.path, "$", self.path.size == 0);
    store(refusal->message, sizeof refusal->message, &self.message);
    store(refusal->summary, sizeof refusal->summary, &self.summary);
    ph_buf column = {0};
    add_cut(&column, ph_str_of(cell->name), sizeof refusal->column - sizeof "...");
    store(refusal->column, sizeof refusal->column, &column);
    store(refusal->path, sizeof refusal->path, &self.path);
    refusal->offset = converter->writer.json->has_tokens ? 0 : (size_t)(self.at - text);
    return PH_MISMATCH;
}
