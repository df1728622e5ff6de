/* Finds the records of a document, as splitMessages and recordsAt say.
 *
 * Opening a splitter checks and counts them all. It notes where they are, if they are at most a few
 * thousand and none is unusual; otherwise they are found again as they are asked for. So a usual
 * payload is scanned once, and none needs more memory for having more records. */
#pragma once

#include "pubhouse/records/record.h"

/* ---- A document that is one record ---- */

/* Loads a whole JSON payload as one record, whose `bytes` are `json`. It refuses one that is too
 * large, empty or in UTF-16. The syntax is checked later, in the pass that finds the fields. No
 * byte past the end of `json` is read. */
PH_MUST_CHECK bool ph_record_load(ph_record *record, ph_document *document,
                                  const ph_message *message, ph_str json, ph_refusal *refusal);
/* The same for a document that is already filled: by ph_document_take(), or by a binary decoder,
 * whose caller then sets `bytes`. */
PH_MUST_CHECK bool ph_record_of_document(ph_record *record, ph_document *document,
                                         const ph_message *message, ph_refusal *refusal);

/* ---- Any document ---- */

typedef struct ph_splitter ph_splitter;

typedef enum {
    PH_SPLIT_NOTHING,
    PH_SPLIT_VALUES, /* the document is a run of values */
    PH_SPLIT_ARRAYS, /* that, and an array at the top, a `*` or recordsAt's end is its elements */
} ph_split;

/* `records_at` is as in ph_payload_settings. */
PH_ALLOCATES ph_splitter *ph_splitter_new(char *const *records_at, size_t count);
void ph_splitter_free(ph_splitter *splitter); /* takes NULL */

/* False if any of the document is not JSON, or it has no value. */
PH_MUST_CHECK bool ph_splitter_open(ph_splitter *splitter, ph_document *document, ph_split split,
                                    ph_refusal *refusal);
uint32_t ph_splitter_left(const ph_splitter *splitter); /* records */
/* Sets all of `record` but its message and number. False if that record fails. */
PH_MUST_CHECK bool ph_splitter_next(ph_splitter *splitter, ph_record *record, ph_refusal *refusal);

/* Whether JSON text has no value, or only null. */
bool ph_is_empty_or_null(ph_str text);
