/* The memory that records are read from: JSON text, or a record that a binary decoder has built
 * (builder.h). Its owner reuses it for one payload after another, and any number of
 * converters may read it in between. */
#pragma once

#include "pubhouse/json/text.h"

#define PH_MAX_DOCUMENT_SIZE (64 * PH_MIB)
/* A buffer with so much spare capacity is taken over without being reallocated. */
#define PH_DOCUMENT_PADDING ((size_t)129)

typedef struct ph_inner_text ph_inner_text;

typedef struct ph_document {
    ph_json json;
    bool is_borrowed; /* `json.text` belongs to the caller */

    ph_inner_text *open_texts; /* lists; see below */
    ph_inner_text *spare_texts;
    unsigned level; /* of the value that is being read, for the strings that are opened */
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

/* For whoever replaces the contents. It ends any borrowing, and closes all inner texts. */
void ph_document_release(ph_document *document);

/* The JSON text that was loaded or taken. It is valid until the contents are replaced. */
ph_str ph_document_text(const ph_document *document);

size_t ph_document_memory(const ph_document *document); /* bytes allocated */
/* Ends the use of the contents. Small buffers are kept for the next payload; large ones are freed.
 */
void ph_document_trim(ph_document *document);

/* ---- JSON inside strings ----
 * A string is opened once for all who read the document. Its text stays for as long as the value
 * that was being read: a record's until the next record, and a parent's for all its records. So
 * each of those values has a level, which is the number of the others that it lies in. */

#define PH_MAX_INNER_SIZE (16 * PH_MIB) /* of all the strings that are open */
#define PH_OVERSIZED_INNER_TEXT "the strings that pointers go into are larger than 16 MiB"

struct ph_inner_text {
    ph_document document;
    enum {
        PH_INNER_VALID,
        PH_INNER_INVALID, /* the document has the syntax error */
        PH_INNER_TOO_LARGE,
    } state;
    ph_json_value value; /* an object or an array if it is valid, and else missing */

    ph_json_value string;
    unsigned level;
    ph_inner_text *next;
};

/* The JSON text that a string of `json` holds. NULL if it does not begin as an object or an array
 * does, or if `json` belongs to no document. */
ph_inner_text *ph_open_inner_text(ph_json *json, ph_json_value string);
/* Closes those that were opened for that level or a deeper one. */
void ph_close_inner_texts(ph_document *document, unsigned level);
bool ph_has_oversized_inner_text(const ph_document *document);

/* For a text that has an `outermost`. */
static inline ph_document *ph_document_of(ph_json *json)
{
    return (ph_document *)json;
}

static inline bool ph_document_is_inner(const ph_document *document)
{
    return document->json.outermost != document;
}
