#include "explain.h"

#include "hints.h"
#include "layout.h"
#include "unknown_fields.h"

#include <stdlib.h>

/* Each part that can be long is cut on its own, so that the reason, which comes last, always fits.
 */
#define MAX_NAME 64
#define MAX_TYPE 64
#define MAX_EXCERPT 64
#define MAX_INNER_EXCERPT 48
#define MAX_PATH 160
#define MAX_LISTED_PATH 96
#define MAX_LISTED_NAMES 384 /* bytes of the message */
#define HAS_UNKNOWN_FIELDS "the record has unknown fields"

static void add_quoted(ph_buf *buf, ph_str text, size_t limit)
{
    ph_buf_add_byte(buf, '"');
    ph_buf_add_excerpt(buf, text, limit);
    ph_buf_add_byte(buf, '"');
}

static void add_type(ph_buf *buf, const char *name)
{
    ph_buf_add_text(buf, " (");
    ph_buf_add_excerpt(buf, ph_str_of(name), MAX_TYPE);
    ph_buf_add_byte(buf, ')');
}

/* ---- One cell ---- */

/* The texts of a refusal while they are being made. */
struct draft {
    struct row_scratch *row;
    const struct cell *cell; /* these two are NULL if none is to blame */
    const struct column *column;
    ph_buf message;
    ph_buf summary;
    ph_buf detail;
    ph_buf path;
    size_t offset;
};

/* For a field in a parent, which can be far larger than a record, or in a string. */
static void add_path_of_steps(struct draft *self, const ph_json_field *field)
{
    if (field->parent) {
        add_path_of_steps(self, field->parent);
        if (ph_is_star(field) && ph_field_content(field->parent).kind != PH_JSON_OBJECT)
            ph_buf_add_text(&self->path, "[*]");
        else
            ph_json_add_path_name(field->name, &self->path);
        return;
    }
    if (field == self->row->plan->parent_fields)
        ph_buf_add_text(&self->path, ph_source_prefix(PH_SOURCE_MESSAGE_POINTER));
    ph_buf_add_byte(&self->path, '$');
}

static void locate(struct draft *self, const char *at)
{
    struct row_scratch *row = self->row;
    ph_json *json = row->writer.json;
    if (json == &row->made) {
        ph_json_add_path(json, json->text.data, at, &self->path);
        return;
    }
    if (json->outermost && json == &json->outermost->json && !json->has_typed_values)
        self->offset = (size_t)(at - json->text.data);
    if (row_record_holds(row, at)) {
        ph_json_add_path(json, row->plan->fields->value.start, at, &self->path);
    } else if (self->cell->field && self->cell->field->parent) {
        ph_buf inner = {0};
        ph_json_add_path(json, self->cell->field->value.start, at, &inner);
        add_path_of_steps(self, self->cell->field);
        ph_buf_add(&self->path, inner.data + 1, inner.size - 1);
        ph_buf_done(&inner);
    }
}

/* At least as much as an excerpt shows. */
static ph_str text_to_show(ph_json *json, ph_json_value value)
{
    if (!json->has_typed_values)
        return (ph_str){value.start, value.size};
    json->scratch.size = 0;
    ph_json_render_within(json, value, MAX_EXCERPT, &json->scratch);
    return ph_buf_str(&json->scratch);
}

void explain_inner_fault(struct writer *writer, ph_buf *out)
{
    const struct fault *fault = &writer->fault;
    ph_json *json = &writer->embedded;
    if (fault->inner == INNER_NONE)
        return;
    const char *root = ph_json_skip_space(json, json->text.data);
    if (fault->inner == INNER_SYNTAX) {
        ph_buf_printf(out, "byte %zu: %s", (size_t)(json->error_at - json->text.data),
                      ph_syntax_error_in_words(json->syntax_error));
    } else if (fault->inner == INNER_MISSING) {
        ph_json_add_path(json, root, fault->field->parent->value.start, out);
        ph_json_add_path_name(fault->field->name, out);
    } else if (fault->inner_at != root) {
        ph_json_add_path(json, root, fault->inner_at, out);
        ph_str text = text_to_show(json, ph_json_whole(json, fault->inner_at));
        ph_str shown = ph_str_cut(text, MAX_INNER_EXCERPT);
        ph_buf_add_text(out, " is ");
        ph_buf_add_printable(out, shown);
        if (shown.size < text.size)
            ph_buf_add_text(out, "...");
    }
}

static void add_reason(struct draft *self, const struct fault *fault)
{
    ph_buf inside = {0};
    explain_inner_fault(&self->row->writer, &inside);
    if (inside.size) {
        ph_buf_add_text(&self->message, " (inside it, ");
        ph_buf_add_excerpt(&self->message, ph_buf_str(&inside), MAX_PATH);
        ph_buf_add_byte(&self->message, ')');
    }
    ph_buf_done(&inside);
    ph_buf_printf(&self->message, ": %s", fault->reason);
    ph_buf_printf(&self->summary, ": %s", fault->reason);
}

static void explain_value(struct draft *self, const struct fault *fault)
{
    ph_json_value value = ph_json_whole(self->row->writer.json, fault->at);
    locate(self, value.start);
    ph_buf_add_text(&self->message, " cannot take ");
    ph_buf_add_excerpt(&self->message, text_to_show(self->row->writer.json, value), MAX_EXCERPT);

    const ph_json_field *field = self->cell->field;
    bool is_inside = field->value.kind == PH_JSON_MISSING || field->value.start != value.start;
    if (is_inside || !ph_str_equal(field->name, ph_str_of(self->column->shown->name)) ||
        field->parent != self->row->plan->fields) {
        ph_buf_add_text(&self->message, " at ");
        ph_buf_add_excerpt(&self->message, ph_buf_str(&self->path), MAX_PATH);
    }
    if (is_inside && fault->type != self->column->type)
        add_type(&self->message, fault->type->name);
    add_reason(self, fault);
}

static void explain_text(struct draft *self, const struct fault *fault)
{
    const ph_written_column *shown = self->column->shown;
    ph_buf_add_text(&self->message, " cannot take ");
    bool is_number =
        shown->filling == PH_FILLED_BY_METADATA && (shown->metadata == PH_METADATA_PUBLISH_TIME ||
                                                    shown->metadata == PH_METADATA_RECORD_INDEX);
    if (!is_number) {
        add_quoted(&self->message, fault->text, MAX_EXCERPT);
        ph_buf_add_text(&self->message, " from ");
    }
    ph_buf words = {0};
    column_add_source_words(&words, self->column, self->cell->chosen);
    ph_buf_add_excerpt(&self->message, ph_buf_str(&words), MAX_PATH);
    ph_buf_done(&words);
    add_reason(self, fault);
}

static void explain_ambiguity(struct draft *self, const ph_json_field *field)
{
    ph_json *json = self->row->writer.json;
    locate(self, field->rival_name);
    ph_buf_add_text(&self->message, ": the fields ");
    add_quoted(&self->message, ph_json_text(json, ph_json_whole(json, field->loose_name)),
               MAX_NAME);
    ph_buf_add_text(&self->message, " and ");
    add_quoted(&self->message, ph_json_text(json, ph_json_whole(json, field->rival_name)),
               MAX_NAME);
    ph_buf_add_text(&self->message, " both match ");
    add_quoted(&self->message, field->name, MAX_NAME);
    ph_buf_add_text(&self->message, " under fieldNames: loose");
    ph_buf_add_text(&self->summary, ": two fields match one name under fieldNames: loose");
}

static void add_advice(ph_buf *out, const char *lead, ph_buf *yaml, const char *caveat)
{
    ph_buf_add_text(out, lead);
    ph_buf_add_printable(out, ph_buf_str(yaml));
    if (caveat)
        ph_buf_printf(out, ", %s", caveat);
    ph_buf_done(yaml);
}

/* Adds the hint's entry, or if there is no room for all of it, its key. Takes `hint` over. */
static void add_hint(struct draft *self, struct hint hint)
{
    ph_buf key = {0};
    size_t key_start = self->detail.size;
    layout_add_key(&key, &hint.settings, hint.key);
    add_advice(&self->detail, "; try the column's key ", &key, hint.caveat);

    ph_buf entry = {0};
    size_t start = self->message.size;
    layout_add_entry(&entry, self->column->shown->name, &hint.settings);
    add_advice(&self->message, "; try ", &entry, hint.caveat);
    if (self->message.size >= sizeof((ph_refusal *)NULL)->message) {
        self->message.size = start;
        ph_buf_add_str(&self->message, ph_str_after(ph_buf_str(&self->detail), key_start));
    }
    ph_column_settings_done(&hint.settings);
}

/* ---- Missing values ---- */

/* Names a member that is not null, and is spelled nearly as a missing field of its object is. */
static bool mention_similar_name(struct draft *self, const ph_json_field *wanted, ph_str *name)
{
    if (wanted->value.kind != PH_JSON_MISSING || wanted->parent->value.kind != PH_JSON_OBJECT)
        return false;
    ph_json *json = wanted->parent->json;
    for (const char *at = ph_json_first(json, wanted->parent->value); *at != '}';
         at = ph_json_pass(json, at)) {
        *name = ph_json_text(json, ph_json_name(json, &at));
        if (!ph_names_match_loosely(*name, wanted->name) ||
            ph_json_peek(json, at).kind == PH_JSON_NULL)
            continue;
        bool differs_in_case = ph_str_is_any_case(*name, wanted->name.data);
        ph_buf_add_text(&self->message, "; there is ");
        add_quoted(&self->message, *name, MAX_NAME);
        ph_buf_printf(&self->message, ", but %s counts",
                      differs_in_case ? "letter case" : "the spelling");
        return true;
    }
    return false;
}

/* If no source has a value, and the record has the last step of one in another spelling. */
static bool suggest_source(struct draft *self)
{
    const struct column *column = self->column;
    const struct column_source *chosen = self->cell->chosen;
    if (column->nested || (chosen && chosen->field != self->row->writer.fault.field))
        return false; /* what is missing is a part of the value */
    for (size_t i = 0; column->sources && i < column->source_count; i++) {
        const ph_json_field *field = column->sources[i].field;
        ph_str name;
        if (!field || !field->parent || plan_field_is_in_parent(self->row->plan, field) ||
            !mention_similar_name(self, field, &name))
            continue;
        if (name.size <= MAX_NAME)
            add_hint(self, hint_of_field(column, field->parent, name));
        return true;
    }
    return false;
}

/* Makes the path of a missing field, and returns the outermost field on it that is missing. */
static const ph_json_field *locate_missing(struct draft *self, const ph_json_field *field)
{
    const ph_json_field *outermost = field;
    if (field->parent->value.kind == PH_JSON_MISSING && field->parent->parent)
        outermost = locate_missing(self, field->parent);
    else if (field->parent->value.kind != PH_JSON_MISSING)
        locate(self, field->parent->value.start);
    ph_json_add_path_name(field->name, &self->path);
    return outermost;
}

static bool is_behind_string(const ph_json_field *field)
{
    while (field->parent && field->parent->value.kind != PH_JSON_STRING)
        field = field->parent;
    return field->parent != NULL;
}

static void explain_missing_field(struct draft *self, const ph_json_field *field,
                                  const char *reason)
{
    const ph_json_field *outermost = NULL;
    if (plan_field_is_in_parent(self->row->plan, field) || is_behind_string(field))
        add_path_of_steps(self, field);
    else
        outermost = locate_missing(self, field);
    const char *fault = !field_is_given(field) || field->loose_name ? " is missing"
                        : field->value.kind == PH_JSON_STRING
                            ? " has a string that counts as missing"
                            : " has a value that counts as missing";
    ph_buf_add_text(&self->summary, ": the field ");
    add_quoted(&self->summary, field->name, MAX_NAME);
    ph_buf_add_text(&self->summary, " is missing");

    ph_buf_add_text(&self->message, ": the field ");
    if (field->parent == self->row->plan->fields)
        add_quoted(&self->message, field->name, MAX_NAME);
    else
        ph_buf_add_excerpt(&self->message, ph_buf_str(&self->path), MAX_PATH);
    ph_buf_add_text(&self->message, fault);
    if (reason)
        ph_buf_printf(&self->message, ", and %s", reason);
    if (!suggest_source(self) && outermost)
        mention_similar_name(self, outermost, &(ph_str){0});
}

/* None of the cell's sources has a value. */
static void explain_absence(struct draft *self, const char *reason)
{
    const struct column_source *first = self->column->sources;
    bool is_single = self->column->source_count == 1 || (first && first->origin == FROM_NAME);
    if (is_single && first->field && first->field->parent) {
        explain_missing_field(self, first->field, reason);
        return;
    }
    ph_buf text = {0};
    if (is_single && first->origin == FROM_ATTRIBUTE) {
        ph_buf_add_text(&text, ": the attribute ");
        add_quoted(&text, ph_str_of(first->bound->source.text), MAX_NAME);
        ph_buf_add_text(&text, " is missing");
    } else {
        char *sources = ph_filling_in_words(self->column->shown);
        ph_buf_add_text(&text, ": none of its sources has a value: ");
        ph_buf_add_excerpt(&text, ph_str_of(sources), MAX_PATH);
        free(sources);
    }
    ph_buf_add_str(&self->message, ph_buf_str(&text));
    ph_buf_add_str(&self->summary, ph_buf_str(&text));
    ph_buf_done(&text);
    suggest_source(self);
}

/* ---- The refusal ---- */

/* Adds the steps from a type to a part of it: a Tuple's field, or * for any element or key. */
static bool add_steps_to(ph_buf *steps, const ph_type *outer, const ph_type *part)
{
    size_t start = steps->size;
    for (size_t i = 0; outer != part && i < type_part_count(outer); i++) {
        const ph_type *inner = type_part(outer, i);
        if (inner->field)
            ph_buf_printf(steps, ".%s", inner->field);
        else if (outer->kind == PH_TYPE_TUPLE)
            ph_buf_printf(steps, ".%zu", i + 1);
        else if (outer->kind == PH_TYPE_ARRAY || outer->kind == PH_TYPE_MAP)
            ph_buf_add_text(steps, ".*");
        if (add_steps_to(steps, inner, part))
            return true;
        steps->size = start;
    }
    return outer == part;
}

/* By the column's type, since the path of the value may hold a Map's key. */
static void name_part(struct draft *self, const ph_type *part)
{
    ph_buf steps = {0};
    if (add_steps_to(&steps, self->column->type, part) && steps.size) {
        ph_buf_add_text(&self->detail, "; it is in ");
        ph_buf_add_excerpt(&self->detail, ph_str_of(self->column->shown->name), MAX_NAME);
        ph_buf_add_excerpt(&self->detail, ph_buf_str(&steps), MAX_PATH);
    }
    ph_buf_done(&steps);
}

static void finish(struct draft *self, ph_refusal *refusal)
{
    if (self->path.size == 0)
        ph_buf_add_byte(&self->path, '$');
    refusal->stage = PH_FAILED_CONVERT;
    ph_buf_move_to_array(&self->message, refusal->message, sizeof refusal->message);
    ph_buf_move_to_array(&self->summary, refusal->summary, sizeof refusal->summary);
    ph_buf_move_to_array(&self->detail, refusal->detail, sizeof refusal->detail);
    ph_buf_move_to_array(&self->path, refusal->path, sizeof refusal->path);
    refusal->offset = self->offset;

    ph_buf column = {0};
    if (self->cell)
        ph_buf_add_excerpt(&column, ph_str_of(self->column->shown->name),
                           sizeof refusal->column - sizeof "...");
    ph_buf_move_to_array(&column, refusal->column, sizeof refusal->column);
}

static void suggest_wider_type(struct row_scratch *row, const struct cell *cell,
                               ph_refusal *refusal)
{
    const ph_written_column *column = cell->column->shown;
    if (!column->is_guessed || !row->adder.widen || !field_is_given(cell->field))
        return;
    char *hint = row->adder.widen(row->adder.context, column, row_json_of(row, cell->field),
                                  cell->field->value);
    ph_refusal_add_hint(refusal, hint);
    free(hint);
}

void explain_fault(struct row_scratch *row, const struct cell *cell, ph_refusal *refusal)
{
    struct draft self = {.row = row, .cell = cell, .column = cell->column};
    ph_buf_add_text(&self.message, "column ");
    add_quoted(&self.message, ph_str_of(cell->column->shown->name), MAX_NAME);
    add_type(&self.message, cell->column->shown->type);
    ph_buf_add_str(&self.summary, ph_buf_str(&self.message));

    const struct fault *fault = &row->writer.fault;
    name_part(&self, fault->type);
    if (fault->kind == FAULT_VALUE)
        explain_value(&self, fault);
    else if (fault->kind == FAULT_TEXT)
        explain_text(&self, fault);
    else if (fault->kind == FAULT_AMBIGUOUS)
        explain_ambiguity(&self, fault->field);
    else if (fault->field && fault->field->parent)
        explain_missing_field(&self, fault->field, fault->reason);
    else
        explain_absence(&self, fault->reason);
    struct hint hint;
    if (hint_find(&row->writer, cell->column->type, &cell->column->settings, &hint))
        add_hint(&self, hint);
    finish(&self, refusal);
    suggest_wider_type(row, cell, refusal);
}

/* ---- Unknown fields ---- */

struct listing {
    ph_buf names;
    uint64_t listed[MAX_LISTED_NAMES / 4]; /* hashes; a name takes at least so many bytes */
    size_t listed_count;
    size_t unlisted_count;
    const char *first;
};

static bool add_to_listing(void *context, const struct found_field *found)
{
    struct listing *self = context;
    const ph_unknown_field *field = &found->field;
    uint64_t hash = ph_hash(field->path, 0);
    for (size_t i = 0; i < self->listed_count; i++)
        if (self->listed[i] == hash) /* as in each element of an array */
            return true;
    if (strlen(HAS_UNKNOWN_FIELDS) + self->names.size > MAX_LISTED_NAMES ||
        self->listed_count == PH_COUNT(self->listed)) {
        self->unlisted_count++;
        return true;
    }
    ph_buf_add_text(&self->names, self->listed_count ? ", " : ": ");
    self->listed[self->listed_count++] = hash;
    add_quoted(&self->names, field->path, MAX_LISTED_PATH);
    if (field->loose_match.data) {
        ph_buf_printf(&self->names, " (the %s is spelled ",
                      field->tuple ? "Tuple's field" : "column");
        add_quoted(&self->names, field->loose_match, MAX_LISTED_PATH);
        ph_buf_add_byte(&self->names, ')');
    }
    if (!self->first)
        self->first = found->at;
    return true;
}

void explain_unknown_fields(struct row_scratch *row, ph_refusal *refusal)
{
    struct listing list = {0};
    const char *passed_over = row->record->passed_over;
    if (passed_over)
        add_to_listing(&list, &(struct found_field){.field.path = ph_str_of(passed_over)});
    bool adds_columns = row->plan->unknown_fields == PH_UNKNOWN_FIELDS_ADD_COLUMN;
    if (!row->keeps_record || adds_columns)
        unknown_fields_visit(row, add_to_listing, &list);

    struct draft self = {.row = row, .detail = list.names};
    if (list.unlisted_count)
        ph_buf_printf(&self.detail, " and %zu more", list.unlisted_count);
    ph_buf_printf(&self.detail, "; no column takes them, and %s",
                  adds_columns ? "addColumn adds only top-level fields"
                               : "unknownFields is deadLetter");
    if (passed_over)
        ph_buf_add_text(&self.detail, "; " PH_PASSED_OVER_HINT);
    ph_buf_add_text(&self.summary, HAS_UNKNOWN_FIELDS);
    ph_buf_printf(&self.message, HAS_UNKNOWN_FIELDS "%s", ph_buf_text(&self.detail));
    if (list.first)
        locate(&self, list.first);
    finish(&self, refusal);
}

bool explain_loss(struct row_scratch *row, const char *words, const char *name, ph_refusal *refusal)
{
    struct draft self = {.row = row};
    ph_buf_printf(&self.message, "%s ", words);
    add_quoted(&self.message, ph_str_of(name), MAX_NAME);
    ph_buf_add_str(&self.summary, ph_buf_str(&self.message));
    finish(&self, refusal);
    return false;
}
