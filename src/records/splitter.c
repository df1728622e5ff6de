#include "pubhouse/records/splitter.h"

#include "pubhouse/records/compression.h"
#include "walk.h"

#include <stdlib.h>

#define RECORD_SEPARATOR '\x1e' /* precedes each value in RFC 7464 */
#define MAX_NOTES 16384

/* Where a record is in the outermost text. */
struct span {
    uint32_t offset;
    uint32_t size;
    const char *array;
    uint16_t first_parent;
    uint16_t parent_count;
    uint32_t kept_levels; /* see walk_next() */
};

struct ph_splitter {
    struct walk *walk;
    ph_document *document;
    ph_split split;
    uint32_t left;

    const char *at;   /* the next value, or what separates it from the last */
    bool is_in_array; /* `at` is an element of a top-level array */
    bool has_value;   /* one has been passed, or an empty array */
    bool is_walking;  /* through the last one */

    bool has_notes; /* of all the records; else they are found again */
    ph_buf spans;
    ph_buf parents;
};

enum progress {
    FOUND,
    FAILED, /* that one record; see walk_refuse() */
    ENDED,
    INVALID,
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

ph_splitter *ph_splitter_new(char *const *records_at, size_t count)
{
    ph_splitter *self = PH_NEW(ph_splitter);
    self->walk = walk_new(records_at, count);
    return self;
}

void ph_splitter_free(ph_splitter *splitter)
{
    if (!splitter)
        return;
    walk_free(splitter->walk);
    ph_buf_done(&splitter->spans);
    ph_buf_done(&splitter->parents);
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
static enum progress find_value(ph_splitter *self)
{
    ph_json *json = &self->document->json;
    const char *end = json->text.data + json->text.size;
    while (!self->is_in_array) {
        self->at = skip_separators(self->at, end);
        if (self->at == end)
            return ENDED;
        if (self->has_value && self->split == PH_SPLIT_NOTHING) {
            ph_json_reject(json, self->at, PH_SYNTAX_TRAILING_TEXT);
            return INVALID;
        }
        self->has_value = true;
        if (*self->at != '[' || self->split != PH_SPLIT_ARRAYS)
            break;
        self->at = ph_json_skip_space(json, self->at + 1);
        self->is_in_array = *self->at != ']';
        self->at += !self->is_in_array;
    }
    return FOUND;
}

/* Checks the value, and begins the walk through it. */
static enum progress read_value(ph_splitter *self)
{
    ph_json *json = &self->document->json;
    const char *at =
        walk_begin(self->walk, self->document, self->at, self->split == PH_SPLIT_ARRAYS);
    if (at && self->is_in_array) {
        at = ph_json_skip_space(json, at);
        self->is_in_array = *at == ',';
        at = *at == ',' || *at == ']' ? ph_json_skip_space(json, at + 1)
                                      : ph_json_reject(json, at, PH_SYNTAX_NO_COMMA_OR_BRACKET);
    }
    self->at = at;
    self->is_walking = true;
    return at ? FOUND : INVALID;
}

/* ---- Records ---- */

static void go_to_start(ph_splitter *self)
{
    self->at = self->document->json.text.data;
    self->is_in_array = self->has_value = self->is_walking = false;
}

static enum progress find_record(ph_splitter *self, ph_record *record, uint32_t *kept_levels)
{
    enum walk_result result =
        self->is_walking ? walk_next(self->walk, record, kept_levels) : WALK_ENDED;
    while (result == WALK_ENDED) {
        enum progress progress = find_value(self);
        if (progress == FOUND)
            progress = read_value(self);
        if (progress != FOUND)
            return progress;
        result = walk_next(self->walk, record, kept_levels);
    }
    return result == WALK_RECORD ? FOUND : FAILED;
}

/* False if there is no room, or more to the record than a span holds. */
static bool note_record(ph_splitter *self, const ph_record *record, uint32_t kept_levels)
{
    size_t added = kept_levels < record->parent_count ? record->parent_count : 0;
    size_t parent_count = self->parents.size / sizeof(ph_parent) + added;
    if (self->spans.size == MAX_NOTES * sizeof(struct span) || parent_count > MAX_NOTES ||
        record->document != self->document || record->passed_over)
        return false;
    ph_buf_add(&self->parents, record->parents, added * sizeof(ph_parent));
    struct span span = {
        .offset = record->offset,
        .size = (uint32_t)record->bytes.size,
        .array = record->array,
        .first_parent = (uint16_t)(parent_count - record->parent_count),
        .parent_count = (uint16_t)record->parent_count,
        .kept_levels = kept_levels,
    };
    ph_buf_add(&self->spans, &span, sizeof span);
    return true;
}

static void recall_record(ph_splitter *self, ph_record *record)
{
    const struct span *end = (const void *)(self->spans.data + self->spans.size);
    const struct span *span = end - self->left;
    const ph_parent *parents = (const void *)self->parents.data;
    if (self->document->open_texts)
        ph_close_inner_texts(self->document, span->kept_levels);
    *record = (ph_record){
        .document = self->document,
        .offset = span->offset,
        .parents = span->parent_count ? &parents[span->first_parent] : NULL,
        .parent_count = span->parent_count,
        .array = span->array,
        .bytes = {self->document->json.text.data + span->offset, span->size},
    };
}

bool ph_splitter_open(ph_splitter *splitter, ph_document *document, ph_split split,
                      ph_refusal *refusal)
{
    splitter->document = document;
    splitter->split = split;
    splitter->left = 0;
    splitter->has_notes = true;
    splitter->spans.size = splitter->parents.size = 0;
    go_to_start(splitter);

    ph_record record;
    uint32_t kept_levels;
    enum progress result;
    for (; (result = find_record(splitter, &record, &kept_levels)) < ENDED; splitter->left++)
        splitter->has_notes =
            splitter->has_notes && result == FOUND && note_record(splitter, &record, kept_levels);
    if (result == INVALID)
        return ph_refuse_syntax(refusal, &document->json);
    if (!splitter->has_value)
        return ph_refuse_payload(refusal, "the message is empty", NULL);
    go_to_start(splitter);
    return true;
}

uint32_t ph_splitter_left(const ph_splitter *splitter)
{
    return splitter->left;
}

bool ph_splitter_next(ph_splitter *splitter, ph_record *record, ph_refusal *refusal)
{
    enum progress result = FOUND;
    if (splitter->has_notes)
        recall_record(splitter, record);
    else
        result = find_record(splitter, record, &(uint32_t){0});
    splitter->left--;
    if (PH_UNLIKELY(result == FAILED))
        return walk_refuse(splitter->walk, refusal);
    if (PH_LIKELY(record->bytes.size <= PH_MAX_MESSAGE_SIZE))
        return true;
    ph_refuse_too_large(refusal, "record");
    refusal->offset = record->document->json.has_typed_values ? 0 : record->offset;
    return false;
}
