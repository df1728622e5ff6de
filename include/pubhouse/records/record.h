/* A record: the JSON object, or decoded value, that makes one row. All of it is borrowed. */
#pragma once

#include "pubhouse/json/document.h"
#include "pubhouse/records/message.h"
#include "pubhouse/records/refusal.h"
#include "pubhouse/records/shape.h"

#define PH_MAX_MESSAGE_SIZE (16 * PH_MIB) /* also of one record among several */

/* A value that recordsAt has found a record in. It may have other records too. */
typedef struct {
    ph_json *json;
    const char *start;
    const char *array; /* whose element it is, at a `*`; NULL for the outermost */
} ph_parent;

typedef struct {
    const ph_message *message;
    ph_document *document;    /* an inner text's, if recordsAt has gone into a string */
    uint32_t offset;          /* where it starts in the document, in bytes */
    const ph_parent *parents; /* outermost first */
    uint32_t parent_count;
    const char *array; /* whose element it is, at the end of recordsAt; or NULL */
    bool is_whole;     /* it is the whole payload, so only white space may follow it */
    /* For `_raw_message`. `data` is NULL for a part of a decoded value, which has none. */
    ph_str bytes;
    uint32_t number; /* for `_record_index` */
    /* If an index in recordsAt passed over other records of the envelope: the pointer that would
     * take them, with `*` for each index. Else NULL. */
    const char *passed_over;
    const ph_shape *shape; /* see ph_reader_shape() */
    ph_str table; /* if its route's name has placeholders: what they make of it, terminated */
} ph_record;

#define PH_PASSED_OVER_HINT                                                                        \
    "an index in recordsAt passes over other records; * stands for each element"
