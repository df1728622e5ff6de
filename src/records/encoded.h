/* The records of an Avro or Protobuf payload.
 *
 * Such a payload holds one encoded value, or several. Each is decoded into the document, where
 * splitMessages and recordsAt apply to it as to a JSON value. All are decoded to check and count
 * them. Those of a usual payload are saved then; the rest of a large one is decoded again. */
#pragma once

#include "pubhouse/records/message_schema.h"
#include "pubhouse/records/settings.h"
#include "pubhouse/records/splitter.h"

struct encoded_payload {
    ph_message_schema *schema;
    ph_payload_encoding encoding; /* not UNSET */
    ph_str bytes;                 /* of a container, its records one after another */
    size_t container_count;
    size_t limit; /* of one decoded value */
};

/* What opening a payload has found. */
struct encoded_sizes {
    uint32_t record_count;
    size_t largest_value; /* decoded, in bytes */
};

struct encoded;

/* It borrows the arguments, and uses the last two only while a payload is open. */
struct encoded *encoded_new(const ph_payload_settings *settings, ph_document *document,
                            ph_splitter *splitter);
void encoded_free(struct encoded *self);

/* For the JSON encoding under splitMessages, the caller first puts the payload in this document. */
ph_document *encoded_text(struct encoded *self);
/* Checks the whole payload. */
PH_MUST_CHECK bool encoded_open(struct encoded *self, const struct encoded_payload *payload,
                                struct encoded_sizes *sizes, ph_refusal *refusal);
/* Sets all of `record` but its message and number. False if that record fails. */
PH_MUST_CHECK bool encoded_next(struct encoded *self, ph_record *record, ph_refusal *refusal);
void encoded_close(struct encoded *self); /* also after a failure to open */
