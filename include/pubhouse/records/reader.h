/* From a message to its records and their targets: unpacking, decoding, splitting and routes. Every
 * command opens messages with this, and goes through their records with convert/pass.h. No I/O.
 *
 * The same message always gives the same records, under the same numbers. A message that is dropped
 * or fails as a whole reads as one record with that fate. */
#pragma once

#include "pubhouse/records/record.h"
#include "pubhouse/records/schema_store.h"
#include "pubhouse/records/settings.h"

typedef struct ph_reader ph_reader;

/* A payload may unpack to `max_unpacked` bytes. What `rules` point to must outlive the reader. It
 * fails if schemaFile is unusable. */
ph_reader *ph_reader_new(const ph_record_rules *rules, size_t max_unpacked, ph_error *error);
void ph_reader_free(ph_reader *reader);

ph_schema_store *ph_reader_schemas(const ph_reader *reader);

typedef enum {
    PH_READER_OPEN,
    PH_READER_NEEDS_ROOM,   /* it unpacks to more than `room`, which is below the maximum */
    PH_READER_NEEDS_SCHEMA, /* add or recall the revision that it names, and open it again */
} ph_reader_state;

/* Checks the whole payload, so that nothing of a broken one is stored. Only a payload that is one
 * JSON record may be left to be checked as it is routed or converted. `message` is borrowed until
 * ph_reader_close(), which is needed only after PH_READER_OPEN. */
PH_MUST_CHECK ph_reader_state ph_reader_open(ph_reader *reader, const ph_message *message,
                                             size_t room);
void ph_reader_close(ph_reader *reader);

uint32_t ph_reader_count(const ph_reader *reader); /* of the open message's records */
/* Whether the message is dropped or has failed as a whole. Its count is then 1, but
 * ph_reader_next() may be called any number of times, and gives the same fate each time. */
bool ph_reader_is_settled(const ph_reader *reader);
/* The bytes that the open message has been unpacked or decoded to; 0 for most that are plain. */
size_t ph_reader_unpacked_size(const ph_reader *reader);
/* What the schema of the open message, or else that of schemaFile, says of a value before recordsAt
 * is applied; NULL without one. A message's is valid until another is opened. */
const ph_shape *ph_reader_shape(const ph_reader *reader);
/* If the message that was last opened names a schema but is read as plain JSON, how to have it read
 * by that schema; else NULL. */
const char *ph_reader_schema_advice(const ph_reader *reader);

typedef enum {
    PH_READ_ROUTED,  /* sets `target`; without routes, that is 0 */
    PH_READ_DROPPED, /* by a route, or by emptyMessage */
    PH_READ_FAILED,  /* fills `refusal` */
} ph_read_result;

/* Sets `record`, which is valid until the next is asked for. Under payloadFormat: raw, it has no
 * document. One that cannot be decoded has only its message, its number and the payload's bytes. */
PH_MUST_CHECK ph_read_result ph_reader_next(ph_reader *reader, ph_record *record, size_t *target,
                                            ph_refusal *refusal);
void ph_reader_skip(ph_reader *reader); /* the next record */
