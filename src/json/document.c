#include "pubhouse/json/document.h"

#include <stdlib.h>

#define MAX_KEPT_MEMORY (512 * PH_KIB)

_Static_assert(PH_DOCUMENT_PADDING > PH_JSON_PADDING, "a ph_buf keeps one byte spare");

ph_document *ph_document_new(void)
{
    return PH_NEW(ph_document);
}

void ph_document_end_borrowing(ph_document *document)
{
    if (document->is_borrowed)
        document->json.text = (ph_buf){0};
    document->is_borrowed = false;
}

void ph_document_free(ph_document *document)
{
    if (!document)
        return;
    ph_document_end_borrowing(document);
    ph_json_done(&document->json);
    free(document);
}

void ph_document_load(ph_document *document, ph_str json)
{
    ph_document_end_borrowing(document);
    ph_json_load(&document->json, json);
}

void ph_document_take(ph_document *document, ph_buf *json)
{
    ph_document_end_borrowing(document);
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
    ph_document_end_borrowing(document);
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
           json->branches.capacity;
}

void ph_document_trim(ph_document *document)
{
    ph_document_end_borrowing(document);
    if (ph_document_memory(document) > MAX_KEPT_MEMORY)
        ph_json_done(&document->json);
}
