/* To be deleted: use reader.h. */
#pragma once

#include "pubhouse/records/reader.h"

typedef ph_reader ph_decoder;
typedef enum {
    PH_OPENED,
    PH_OPEN_DROPPED,
    PH_OPEN_BAD_COMPRESSION,
    PH_OPEN_MALFORMED,
    PH_OPEN_NEEDS_ROOM,
    PH_OPEN_NEEDS_SCHEMA,
} ph_open_result;

#define ph_decoder_new(s, max, error) ph_reader_new(&(ph_record_rules){.payload = s}, max, error)
#define ph_decoder_free ph_reader_free
#define ph_decoder_count ph_reader_count
#define ph_decoder_unpacked_size ph_reader_unpacked_size
#define ph_decoder_skip ph_reader_skip
#define ph_decoder_close ph_reader_close
#define ph_decoder_shape ph_reader_shape
#define ph_decoder_schemas ph_reader_schemas
#define ph_decoder_next(d, r, why) (ph_reader_next(d, r, &(size_t){0}, why) == PH_READ_ROUTED)
#define ph_decoder_add_schema(d, ...) ph_schema_store_add(ph_reader_schemas(d), __VA_ARGS__)
#define ph_decoder_add_missing_schema(d, ...)                                                      \
    ph_schema_store_add_missing(ph_reader_schemas(d), __VA_ARGS__)
#define ph_decoder_has_schema(d, tag) ph_schema_store_has(ph_reader_schemas(d), tag)
#define ph_decoder_recall_schema(d, tag) ph_schema_store_recall(ph_reader_schemas(d), tag)
#define ph_decoder_expire_failures(d, now) ph_schema_store_expire(ph_reader_schemas(d), now)

static inline ph_open_result ph_decoder_open(ph_decoder *decoder, const ph_message *message,
                                             size_t room, ph_refusal *refusal)
{
    ph_reader_state state = ph_reader_open(decoder, message, room);
    if (state != PH_READER_OPEN)
        return state == PH_READER_NEEDS_ROOM ? PH_OPEN_NEEDS_ROOM : PH_OPEN_NEEDS_SCHEMA;
    if (!ph_reader_is_settled(decoder))
        return PH_OPENED;
    if (ph_reader_next(decoder, &(ph_record){0}, &(size_t){0}, refusal) == PH_READ_DROPPED)
        return PH_OPEN_DROPPED;
    return refusal->stage == PH_FAILED_UNPACK ? PH_OPEN_BAD_COMPRESSION : PH_OPEN_MALFORMED;
}
