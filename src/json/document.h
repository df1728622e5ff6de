/* The inside of a document, for the parts that scan it. */
#pragma once

#include "pubhouse/document.h"
#include "scanner.h"

struct ph_document {
    ph_json json;
    bool is_borrowed; /* `json.text` belongs to the caller */
    /* Differs for each new contents, of any document, so that what was found in them can be kept.
     */
    uint64_t serial;
};

void ph_document_next_serial(ph_document *document); /* for whoever replaces the contents */
