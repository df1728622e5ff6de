/* The records of an Avro or Protobuf payload.
 *
 * Such a payload holds one encoded value, or several. Each is decoded into the document, where
 * splitMessages and recordsAt apply to it as to a JSON value. Only one is decoded at a time, so
 * several are decoded twice: to check and count them, and to hand them out. */
#pragma once

#include "pubhouse/records/decoder.h"
#include "pubhouse/records/splitter.h"

typedef struct {
    ph_message_schema *schema;
    ph_payload_encoding encoding; /* not UNSET */
    ph_str bytes;                 /* of a container, its records one after another */
    size_t container_count;
    size_t limit; /* of one decoded value */
} ph_encoded_payload;

typedef struct {
    /* The owner sets these, and leaves the rest zero. */
    const ph_payload_settings *settings;
    ph_document *document;
    ph_splitter *splitter;

    ph_encoded_payload payload;
    uint32_t count; /* of records */
    size_t largest; /* decoded value, in bytes */

    ph_str rest;           /* after the values that have been decoded */
    size_t values_left;    /* of a delimited run, just whether there are any */
    ph_str value;          /* the one that is in the document, as it was encoded */
    uint32_t records_left; /* in that one */
    ph_buf rendered;       /* the last record, if it is only a part of its value */

    ph_document *text; /* these two find the values of the JSON encoding, with splitMessages */
    ph_splitter *text_splitter;
} ph_encoded;

/* For the JSON encoding under splitMessages, the owner first puts the payload in this document. */
ph_document *ph_encoded_text(ph_encoded *self);
/* Checks the whole payload, and counts its records. */
PH_MUST_CHECK bool ph_encoded_open(ph_encoded *self, const ph_encoded_payload *payload,
                                   ph_refusal *refusal);
/* Sets all of `record` but its message and number. False if that record fails. */
PH_MUST_CHECK bool ph_encoded_next(ph_encoded *self, ph_record *record, ph_refusal *refusal);
void ph_encoded_close(ph_encoded *self); /* also after a failure to open */
void ph_encoded_done(ph_encoded *self);
