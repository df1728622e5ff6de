/* A record: the JSON object, or decoded value, that makes one row. All of it is borrowed. */
#pragma once

#include "pubhouse/json/document.h"
#include "pubhouse/records/message.h"
#include "pubhouse/records/refusal.h"

#define PH_MAX_MESSAGE_SIZE (16 * PH_MIB) /* also of one record among several */

typedef struct {
    const ph_message *message;
    ph_document *document;
    uint32_t offset; /* where it starts in the document, in bytes */
    /* The same for the values that recordsAt found it inside, outermost first. Each may have other
     * records too. */
    const uint32_t *parents;
    uint32_t parent_count;
    uint32_t envelope_offset; /* to be deleted: use `parents` */
    bool is_whole;            /* it is the whole payload, so only white space may follow it */
    ph_str bytes;             /* for `_raw_message` */
    uint32_t number;          /* for `_record_index` */
    /* If an index in recordsAt passed over other records of the envelope: the pointer that would
     * take them, with `*` for each index. Else NULL. */
    const char *passed_over;
} ph_record;

#define PH_PASSED_OVER_HINT                                                                        \
    "an index in recordsAt passes over other records; * stands for each element"

/* Loads a whole JSON payload as one record, whose `bytes` are `json`. It refuses one that is too
 * large, empty or in UTF-16. The syntax is checked later, in the pass that finds the fields. No
 * byte past the end of `json` is read. */
PH_MUST_CHECK bool ph_record_load(ph_record *record, ph_document *document,
                                  const ph_message *message, ph_str json, ph_refusal *refusal);
/* The same for a document that is already filled: by ph_document_take(), or by a binary decoder,
 * whose caller then sets `bytes`. */
PH_MUST_CHECK bool ph_record_of_document(ph_record *record, ph_document *document,
                                         const ph_message *message, ph_refusal *refusal);
