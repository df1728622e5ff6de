/* From a message to its records: unpacking, decoding and splitting. No I/O.
 *
 *     if (ph_decoder_open(decoder, message, room, &refusal) == PH_OPENED) {
 *         for (uint32_t left = ph_decoder_count(decoder); left; left--)
 *             if (ph_decoder_next(decoder, &record, &refusal))
 *                 ...
 *         ph_decoder_close(decoder);
 *     }
 *
 * The same message always gives the same records, under the same numbers. */
#pragma once

#include "pubhouse/records/message_schema.h"
#include "pubhouse/records/record.h"
#include "pubhouse/records/schema_store.h"

typedef struct ph_decoder ph_decoder;

/* A payload may unpack to `max_unpacked` bytes. `settings` must outlive the decoder. It fails if
 * schemaFile is unusable. */
ph_decoder *ph_decoder_new(const ph_payload_settings *settings, size_t max_unpacked,
                           ph_error *error);
void ph_decoder_free(ph_decoder *decoder); /* takes NULL */

typedef enum {
    PH_OPENED,
    PH_OPEN_DROPPED,         /* it is empty, and emptyMessage says to drop it */
    PH_OPEN_BAD_COMPRESSION, /* this and the next fill `refusal` */
    PH_OPEN_MALFORMED,
    PH_OPEN_NEEDS_ROOM,   /* it unpacks to more than `room`, which is below the maximum */
    PH_OPEN_NEEDS_SCHEMA, /* see below */
} ph_open_result;

/* Checks the whole payload, so that nothing of a broken one is stored. Only a payload that is one
 * JSON record may be left to be checked as it is routed or converted. `message` is borrowed until
 * ph_decoder_close(), which is needed only after PH_OPENED. */
ph_open_result ph_decoder_open(ph_decoder *decoder, const ph_message *message, size_t room,
                               ph_refusal *refusal);
uint32_t ph_decoder_count(const ph_decoder *decoder);
/* The bytes that the open message has been unpacked or decoded to; 0 for most that are plain. */
size_t ph_decoder_unpacked_size(const ph_decoder *decoder);
/* The next record, which is valid until the next is asked for. False if that one fails. Under
 * payloadFormat: raw, it has no document. */
PH_MUST_CHECK bool ph_decoder_next(ph_decoder *decoder, ph_record *record, ph_refusal *refusal);
void ph_decoder_skip(ph_decoder *decoder); /* the next record */
void ph_decoder_close(ph_decoder *decoder);

/* What the schema of the open message, or else that of schemaFile, says of a value before recordsAt
 * is applied; NULL without one. A message's is valid until another is opened. */
const ph_shape *ph_decoder_shape(const ph_decoder *decoder);

/* ---- Schemas from Pub/Sub ----
 * The caller fetches the revision that a message needs, adds it, and opens the message again. */

ph_schema_store *ph_decoder_schemas(const ph_decoder *decoder);
/* `root_message` may be NULL. If the definition is unusable, its messages are malformed. */
void ph_decoder_add_schema(ph_decoder *decoder, const ph_schema_tag *tag, ph_str definition,
                           const char *root_message);
/* The revision does not exist, so its messages are malformed. */
void ph_decoder_add_missing_schema(ph_decoder *decoder, const ph_schema_tag *tag,
                                   const char *reason);

/* A revision that has made way for others need not be fetched again: the caller recalls it, and the
 * next message that needs it has it compiled. That takes time, so it pays to gather its messages.
 */
bool ph_decoder_has_schema(ph_decoder *decoder, const ph_schema_tag *tag);
void ph_decoder_recall_schema(ph_decoder *decoder, const ph_schema_tag *tag);

/* Tells the decoder the time. It forgets that a revision is missing or unusable a minute after the
 * last time told before that failure; at PH_NEVER it forgets all. Returns when the next is due. */
ph_ms ph_decoder_expire_failures(ph_decoder *decoder, ph_ms now);
