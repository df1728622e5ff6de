/* The memory that records are read from: JSON text, or a record that a binary decoder has built
 * (builder.h). Its owner reuses it for one payload after another, and any number of
 * converters may read it in between. */
#pragma once

#include "pubhouse/json/text.h"

#define PH_MAX_DOCUMENT_SIZE (64 * PH_MIB)
/* A buffer with so much spare capacity is taken over without being reallocated. */
#define PH_DOCUMENT_PADDING ((size_t)129)

typedef struct ph_document {
    ph_json json;
    bool is_borrowed; /* `json.text` belongs to the caller */
} ph_document;

PH_ALLOCATES ph_document *ph_document_new(void);
void ph_document_free(ph_document *document); /* takes NULL */

/* Both replace the contents with JSON text of at most PH_MAX_DOCUMENT_SIZE bytes, which is checked
 * only when it is read. The first copies it; the second takes the bytes and leaves `json` empty. */
void ph_document_load(ph_document *document, ph_str json);
void ph_document_take(ph_document *document, ph_buf *json);
/* The same without a copy. PH_DOCUMENT_PADDING zeros must follow `json`, which has to last until
 * the document is trimmed or its contents are replaced. */
void ph_document_borrow(ph_document *document, ph_str json);

/* For whoever replaces the contents, which must not be written to while they are borrowed. */
void ph_document_end_borrowing(ph_document *document);

/* The JSON text that was loaded or taken. It is valid until the contents are replaced. */
ph_str ph_document_text(const ph_document *document);

size_t ph_document_memory(const ph_document *document); /* bytes allocated */
/* Ends the use of the contents. Small buffers are kept for the next payload; large ones are freed.
 */
void ph_document_trim(ph_document *document);
