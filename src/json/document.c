#include "pubhouse/json/document.h"

#include <stdlib.h>

#define MAX_KEPT_MEMORY (512 * PH_KIB)
#define MAX_KEPT_INNER_MEMORY (32 * PH_KIB)

_Static_assert(PH_DOCUMENT_PADDING > PH_JSON_PADDING, "a ph_buf keeps one byte spare");

ph_document *ph_document_new(void)
{
    ph_document *document = PH_NEW(ph_document);
    document->json.outermost = document;
    return document;
}

void ph_document_release(ph_document *document)
{
    if (document->is_borrowed)
        document->json.text = (ph_buf){0};
    document->is_borrowed = false;
    if (document->open_texts)
        ph_close_inner_texts(document, 0);
}

void ph_document_free(ph_document *document)
{
    if (!document)
        return;
    ph_document_release(document);
    for (ph_inner_text *text; (text = document->spare_texts);) {
        document->spare_texts = text->next;
        ph_json_done(&text->document.json);
        free(text);
    }
    ph_json_done(&document->json);
    free(document);
}

void ph_document_load(ph_document *document, ph_str json)
{
    ph_document_release(document);
    ph_json_load(&document->json, json);
}

void ph_document_take(ph_document *document, ph_buf *json)
{
    ph_document_release(document);
    ph_buf *text = &document->json.text;
    ph_buf_done(text);
    *text = *json;
    *json = (ph_buf){0};
    if (text->capacity < text->size + PH_DOCUMENT_PADDING) { /* growing would double it */
        text->capacity = text->size + PH_DOCUMENT_PADDING;
        text->data = ph_resize(text->data, text->capacity, 1);
    }
    ph_json_index(&document->json, false);
}

void ph_document_borrow(ph_document *document, ph_str json)
{
    ph_document_release(document);
    ph_buf_done(&document->json.text);
    document->json.text = (ph_buf){.data = (char *)json.data, .size = json.size};
    document->is_borrowed = true;
    ph_json_index_padded(&document->json, false);
}

ph_str ph_document_text(const ph_document *document)
{
    return ph_buf_str(&document->json.text);
}

size_t ph_document_memory(const ph_document *document)
{
    const ph_json *json = &document->json;
    return json->text.capacity + json->special.capacity + json->scratch.capacity +
           json->ends.capacity + json->branches.capacity + json->notes.entries.capacity;
}

void ph_document_trim(ph_document *document)
{
    ph_document_release(document);
    if (ph_document_memory(document) > MAX_KEPT_MEMORY)
        ph_json_done(&document->json);
}

/* ---- JSON inside strings ---- */

static bool begins_container(ph_json_value string)
{
    char first = ph_json_first_in_string(string);
    return first == '{' || first == '[';
}

static ph_inner_text *take_spare_text(ph_document *document)
{
    ph_inner_text *text = document->spare_texts;
    if (text) {
        document->spare_texts = text->next;
        return text;
    }
    text = PH_NEW(ph_inner_text);
    text->document.json.outermost = document;
    return text;
}

static void read_inner_text(ph_inner_text *text)
{
    ph_json *json = &text->document.json;
    json->text.size = 0;
    ph_buf_reserve(&json->text, text->string.size + PH_JSON_PADDING);
    ph_json_add_string_text(text->string, &json->text);
    ph_json_index(json, false);
    ph_json_value value;
    const char *start = ph_json_skip_space(json, json->text.data);
    bool is_valid = ph_json_expect_end(json, ph_json_read(json, start, 0, &value));
    text->state = is_valid ? PH_INNER_VALID : PH_INNER_INVALID;
    if (is_valid)
        text->value = value;
}

ph_inner_text *ph_open_inner_text(ph_json *json, ph_json_value string)
{
    ph_document *document = json->outermost;
    if (!document)
        return NULL;
    size_t size = string.size;
    for (ph_inner_text *text = document->open_texts; text; text = text->next) {
        if (text->string.start == string.start) {
            text->level = PH_MIN(text->level, document->level);
            return text;
        }
        size += text->state == PH_INNER_TOO_LARGE ? 0 : text->string.size;
    }
    if (!begins_container(string))
        return NULL;

    ph_inner_text *text = take_spare_text(document);
    text->state = PH_INNER_TOO_LARGE;
    text->value = (ph_json_value){.kind = PH_JSON_MISSING};
    text->string = string;
    text->level = document->level;
    text->next = document->open_texts;
    document->open_texts = text;
    if (size <= PH_MAX_INNER_SIZE)
        read_inner_text(text);
    return text;
}

void ph_close_inner_texts(ph_document *document, unsigned level)
{
    for (ph_inner_text **link = &document->open_texts, *text; (text = *link);) {
        if (text->level < level) {
            link = &text->next;
            continue;
        }
        *link = text->next;
        text->next = document->spare_texts;
        document->spare_texts = text;
        if (ph_document_memory(&text->document) > MAX_KEPT_INNER_MEMORY)
            ph_json_done(&text->document.json);
    }
}

bool ph_has_oversized_inner_text(const ph_document *document)
{
    const ph_inner_text *text = document->open_texts;
    while (text && text->state != PH_INNER_TOO_LARGE)
        text = text->next;
    return text != NULL;
}
