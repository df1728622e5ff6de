#include "pubhouse/records/splitter.h"

#include "pubhouse/records/compression.h"
#include "pubhouse/records/source.h"

#include <stdlib.h>

#define RECORD_SEPARATOR '\x1e' /* precedes each value in RFC 7464 */
#define MAX_SPANS 4096

/* Where a record is in the document. */
struct span {
    uint32_t offset;
    uint32_t size;           /* 0: recordsAt matches nothing in the value */
    uint32_t parent_offset;  /* its own, if it has no parent */
    const char *passed_over; /* see ph_record */
};

/* A pointer of recordsAt. */
struct candidate {
    ph_json_field *field;
    /* Only if it may have an index: */
    ph_json_field *trial; /* its last step in a tree of its own, to try on other elements */
    char *with_stars;     /* once it has passed over records */
};

struct cursor {
    const char *at;          /* the next value, or what separates it from the last */
    bool is_in_array;        /* `at` is an element of a top-level array */
    bool has_value;          /* one has been passed */
    const char *envelope;    /* the last value */
    const char *element;     /* the next of the array that recordsAt found in that; or NULL */
    const char *passed_over; /* in the last value */
};

enum progress {
    FOUND,
    ENDED,
    INVALID,
};

struct ph_splitter {
    ph_json_field *value;         /* the tree of recordsAt */
    struct candidate *candidates; /* its pointers, in order */
    size_t candidate_count;
    char *pointers; /* the same, for people */

    ph_document *document;
    ph_split split;
    uint32_t left;
    struct cursor rest; /* after the last of `spans` */
    size_t span_count;
    size_t next_span;
    struct span spans[MAX_SPANS];
};

/* ---- A document that is one record ---- */

/* Moves the record past a byte order mark and white space. */
static bool find_start(ph_record *record, ph_refusal *refusal)
{
    ph_json *json = &record->document->json;
    ph_str text = ph_buf_str(&json->text);
    if (ph_is_utf16(text))
        return ph_refuse_malformed(refusal, "message", "is in UTF-16, not UTF-8");
    if (ph_codec_of(text) == PH_CODEC_GZIP)
        return ph_refuse_malformed(refusal, "message", "is compressed with gzip");
    const char *start = ph_json_skip_space(json, ph_str_without_bom(text).data);
    record->offset = (uint32_t)(start - text.data);
    return record->offset < text.size || ph_refuse_malformed(refusal, "message", "is empty");
}

bool ph_record_of_document(ph_record *record, ph_document *document, const ph_message *message,
                           ph_refusal *refusal)
{
    ph_str text = ph_document_text(document);
    *record =
        (ph_record){.message = message, .document = document, .is_whole = true, .bytes = text};
    if (PH_UNLIKELY(text.size > PH_MAX_MESSAGE_SIZE) && !document->json.has_typed_values)
        return ph_refuse_too_large(refusal, "message");
    return PH_LIKELY(*text.data == '{') || find_start(record, refusal);
}

bool ph_record_load(ph_record *record, ph_document *document, const ph_message *message,
                    ph_str json, ph_refusal *refusal)
{
    if (json.size > PH_MAX_MESSAGE_SIZE)
        return ph_refuse_too_large(refusal, "message");
    ph_document_load(document, json);
    bool is_record = ph_record_of_document(record, document, message, refusal);
    record->bytes = json;
    return is_record;
}

/* ---- A splitter ---- */

static struct candidate candidate_of(ph_json_field *root, const char *pointer)
{
    struct candidate added = {.field = ph_fields_add_pointer(root, pointer)};
    for (const ph_json_field *step = added.field; step->parent && !added.trial; step = step->parent)
        if (step->parent->has_indexes)
            added.trial = ph_fields_add_pointer(ph_fields_new(), pointer);
    return added;
}

static void candidate_done(struct candidate *self)
{
    ph_json_field *root = self->trial;
    while (root && root->parent)
        root = root->parent;
    ph_fields_free(root);
    free(self->with_stars);
}

ph_splitter *ph_splitter_new(char *const *records_at, size_t count)
{
    ph_splitter *self = PH_NEW(ph_splitter);
    self->value = ph_fields_new();
    self->candidates = ph_alloc_zero(count, sizeof *self->candidates);
    self->candidate_count = count;
    ph_buf words = {0};
    for (size_t i = 0; i < count; i++) {
        self->candidates[i] = candidate_of(self->value, records_at[i]);
        ph_buf_add_text(&words, i ? " or " : "no value is at ");
        ph_buf_printf(&words, "\"%s\"", records_at[i]);
    }
    self->pointers = ph_buf_text(&words);
    return self;
}

void ph_splitter_free(ph_splitter *splitter)
{
    if (!splitter)
        return;
    ph_fields_free(splitter->value);
    for (size_t i = 0; i < splitter->candidate_count; i++)
        candidate_done(&splitter->candidates[i]);
    free(splitter->candidates);
    free(splitter->pointers);
    free(splitter);
}

/* ---- Values ---- */

/* Files that were joined leave a byte order mark before any value. */
static const char *skip_separators(const char *at, const char *end)
{
    for (;;) {
        if (at < end && (ph_json_is_space(*at) || *at == RECORD_SEPARATOR))
            at++;
        else if (ph_str_starts_with(ph_str_between(at, end), PH_BYTE_ORDER_MARK))
            at += PH_BYTE_ORDER_MARK.size;
        else
            return at;
    }
}

bool ph_is_empty_or_null(ph_str text)
{
    if (text.size == 0)
        return true;
    const char *end = text.data + text.size;
    const char *at = skip_separators(text.data, end);
    if (ph_str_starts_with(ph_str_between(at, end), PH_STR("null")))
        at = skip_separators(at + strlen("null"), end);
    return at == end;
}

/* Moves to the start of the next value, going into a top-level array. */
static enum progress find_value(const ph_splitter *self, struct cursor *walk)
{
    ph_json *json = &self->document->json;
    const char *end = json->text.data + json->text.size;
    while (!walk->is_in_array) {
        walk->at = skip_separators(walk->at, end);
        if (walk->at == end)
            return ENDED;
        if (walk->has_value && self->split == PH_SPLIT_NOTHING) {
            ph_json_reject(json, walk->at, PH_SYNTAX_TRAILING_TEXT);
            return INVALID;
        }
        walk->has_value = true;
        if (*walk->at != '[' || self->split != PH_SPLIT_ARRAYS)
            break;
        walk->at = ph_json_skip_space(json, walk->at + 1);
        walk->is_in_array = *walk->at != ']';
        walk->at += !walk->is_in_array;
    }
    return FOUND;
}

/* Checks the value, and looks up the pointers of recordsAt in it. */
static enum progress read_value(const ph_splitter *self, struct cursor *walk)
{
    ph_json *json = &self->document->json;
    walk->envelope = walk->at;
    const char *at = ph_pointers_read(self->value, json, walk->at);
    if (at && walk->is_in_array) {
        at = ph_json_skip_space(json, at);
        walk->is_in_array = *at == ',';
        at = *at == ',' || *at == ']' ? ph_json_skip_space(json, at + 1)
                                      : ph_json_reject(json, at, PH_SYNTAX_NO_COMMA_OR_BRACKET);
    }
    walk->at = at;
    return at ? FOUND : INVALID;
}

/* ---- Records that an index passes over ---- */

static bool are_records(const ph_splitter *self, ph_json_value value)
{
    ph_json *json = &self->document->json;
    if (value.kind != PH_JSON_ARRAY || self->split != PH_SPLIT_ARRAYS)
        return value.kind == PH_JSON_OBJECT;
    const char *at = ph_json_first(json, value);
    while (*at != ']' && *at != '{')
        at = ph_json_pass(json, at);
    return *at == '{';
}

static bool is_index(const ph_json_field *step)
{
    return step->name.size && strspn(step->name.data, "0123456789") == step->name.size &&
           step->parent->value.kind != PH_JSON_OBJECT;
}

static bool leads_to_records(const ph_splitter *self, ph_json_field *trial);

/* Whether the steps after `index` find records in an element other than the one at `except`. */
static bool any_has_records(const ph_splitter *self, ph_json_value array, ph_json_field *index,
                            const char *except)
{
    ph_json *json = &self->document->json;
    if (array.kind != PH_JSON_ARRAY)
        return false;
    for (const char *at = ph_json_first(json, array); *at != ']';) {
        ph_json_value element = ph_json_whole(json, at);
        if (at != except) {
            ph_fields_set(index, json, element);
            if (leads_to_records(self, index))
                return true;
        }
        at = ph_json_next(json, ph_json_end(element));
    }
    return false;
}

/* Whether the steps after it find records in its value, with any element for each index. */
static bool leads_to_records(const ph_splitter *self, ph_json_field *trial)
{
    if (!trial->child_count)
        return are_records(self, trial->value);
    ph_json_field *next = trial->children[0];
    return is_index(next) ? any_has_records(self, trial->value, next, NULL)
                          : leads_to_records(self, next);
}

static void add_with_stars(ph_buf *pointer, const ph_json_field *step)
{
    if (!step->parent)
        return;
    add_with_stars(pointer, step->parent);
    ph_add_pointer_step(pointer, is_index(step) ? PH_STR("*") : step->name);
}

/* For the value that was read last; see ph_record. */
static const char *find_passed_over(const ph_splitter *self, struct candidate *pointer)
{
    ph_json_field *trial = pointer->trial;
    for (const ph_json_field *step = pointer->field; step->parent; step = step->parent) {
        const char *taken = step->value.kind == PH_JSON_MISSING ? NULL : step->value.start;
        trial->parent->value = (ph_json_value){0};
        if (is_index(step) && any_has_records(self, step->parent->value, trial, taken)) {
            ph_buf text = {0};
            if (!pointer->with_stars) {
                add_with_stars(&text, pointer->field);
                pointer->with_stars = ph_buf_text(&text);
            }
            return pointer->with_stars;
        }
        trial = trial->parent;
    }
    return NULL;
}

/* ---- Records ---- */

/* What recordsAt finds in the value that was read last; of size 0 if nothing. */
static ph_json_value apply_records_at(const ph_splitter *self, struct cursor *walk)
{
    walk->passed_over = NULL;
    for (struct candidate *each = self->candidates; each < self->candidates + self->candidate_count;
         each++) {
        if (PH_UNLIKELY(each->trial) && !walk->passed_over)
            walk->passed_over = find_passed_over(self, each);
        if (each->field->value.kind != PH_JSON_MISSING && each->field->value.kind != PH_JSON_NULL)
            return each->field->value;
    }
    return self->candidate_count ? (ph_json_value){.start = self->value->value.start}
                                 : self->value->value;
}

static enum progress find_record(const ph_splitter *self, struct cursor *walk,
                                 ph_json_value *record)
{
    ph_json *json = &self->document->json;
    while (!walk->element || *walk->element == ']') {
        enum progress result = find_value(self, walk);
        if (result == FOUND)
            result = read_value(self, walk);
        if (result != FOUND)
            return result;
        *record = apply_records_at(self, walk);
        if (record->kind != PH_JSON_ARRAY || self->split != PH_SPLIT_ARRAYS)
            return FOUND;
        walk->element = ph_json_first(json, *record);
        if (walk->passed_over && *walk->element == ']') { /* no row could tell of those records */
            *record = (ph_json_value){.start = walk->envelope};
            return FOUND;
        }
    }
    *record = ph_json_whole(json, walk->element);
    walk->element = ph_json_next(json, ph_json_end(*record));
    return FOUND;
}

/* FOUND if there may be more records than `spans` holds. */
static enum progress fill_spans(ph_splitter *self)
{
    const char *text = self->document->json.text.data;
    self->next_span = 0;
    for (self->span_count = 0; self->span_count < MAX_SPANS; self->span_count++) {
        ph_json_value record;
        enum progress result = find_record(self, &self->rest, &record);
        if (result != FOUND)
            return result;
        const char *parent = self->candidate_count ? self->rest.envelope : record.start;
        self->spans[self->span_count] = (struct span){
            .offset = (uint32_t)(record.start - text),
            .size = record.size,
            .parent_offset = (uint32_t)(parent - text),
            .passed_over = self->rest.passed_over,
        };
    }
    return FOUND;
}

bool ph_splitter_open(ph_splitter *splitter, ph_document *document, ph_split split,
                      ph_refusal *refusal)
{
    splitter->document = document;
    splitter->split = split;
    splitter->rest = (struct cursor){.at = document->json.text.data};
    enum progress result = fill_spans(splitter);
    splitter->left = (uint32_t)splitter->span_count;

    struct cursor walk = splitter->rest;
    ph_json_value record;
    while (result == FOUND) {
        result = find_record(splitter, &walk, &record);
        splitter->left += result == FOUND;
    }
    if (result == INVALID)
        return ph_refuse_syntax(refusal, &document->json);
    return walk.has_value || ph_refuse_payload(refusal, "the message is empty", NULL);
}

uint32_t ph_splitter_left(const ph_splitter *splitter)
{
    return splitter->left;
}

static bool refuse_span(const ph_splitter *self, const struct span *found, ph_refusal *refusal)
{
    if (found->size > 0) {
        ph_refuse_too_large(refusal, "record");
    } else if (found->passed_over) {
        ph_refuse_payload(refusal, "recordsAt finds no record: " PH_PASSED_OVER_HINT,
                          found->passed_over);
        ph_refusal_add_detail(refusal, ": ", found->passed_over);
    } else {
        ph_refuse_payload(refusal, "recordsAt finds no record", self->pointers);
        ph_refusal_add_detail(refusal, ": ", self->pointers);
    }
    refusal->offset = self->document->json.has_typed_values ? 0 : found->offset;
    return false;
}

bool ph_splitter_next(ph_splitter *splitter, ph_record *record, ph_refusal *refusal)
{
    if (splitter->next_span == splitter->span_count)
        fill_spans(splitter);
    const struct span *found = &splitter->spans[splitter->next_span++];
    splitter->left--;
    *record = (ph_record){
        .document = splitter->document,
        .offset = found->offset,
        .parents = &found->parent_offset,
        .parent_count = found->parent_offset != found->offset,
        .bytes = {splitter->document->json.text.data + found->offset, found->size},
        .passed_over = found->passed_over,
    };
    return PH_LIKELY(found->size > 0 && found->size <= PH_MAX_MESSAGE_SIZE) ||
           refuse_span(splitter, found, refusal);
}
