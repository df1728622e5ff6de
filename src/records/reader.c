#include "pubhouse/records/reader.h"

#include "pubhouse/records/decoder.h"
#include "pubhouse/records/router.h"

#include <stdlib.h>

struct ph_reader {
    ph_decoder *decoder;
    ph_router *router;

    const ph_message *message;
    ph_open_result opened;
    ph_refusal refusal; /* of a message that has failed as a whole */
    uint32_t number;    /* of the next record */
};

ph_reader *ph_reader_new(const ph_record_rules *rules, size_t max_unpacked, ph_error *error)
{
    ph_decoder *decoder = ph_decoder_new(rules->payload, max_unpacked, error);
    if (!decoder)
        return NULL;
    ph_reader *reader = PH_NEW(ph_reader);
    reader->decoder = decoder;
    reader->router = ph_router_new(rules->routes, rules->route_count);
    return reader;
}

void ph_reader_free(ph_reader *reader)
{
    if (!reader)
        return;
    ph_decoder_free(reader->decoder);
    ph_router_free(reader->router);
    free(reader);
}

ph_schema_store *ph_reader_schemas(const ph_reader *reader)
{
    return ph_decoder_schemas(reader->decoder);
}

ph_reader_state ph_reader_open(ph_reader *reader, const ph_message *message, size_t room)
{
    reader->message = message;
    reader->number = 0;
    reader->opened = ph_decoder_open(reader->decoder, message, room, &reader->refusal);
    if (reader->opened == PH_OPEN_NEEDS_ROOM)
        return PH_READER_NEEDS_ROOM;
    return reader->opened == PH_OPEN_NEEDS_SCHEMA ? PH_READER_NEEDS_SCHEMA : PH_READER_OPEN;
}

void ph_reader_close(ph_reader *reader)
{
    ph_decoder_close(reader->decoder);
}

bool ph_reader_is_settled(const ph_reader *reader)
{
    return reader->opened != PH_OPENED;
}

uint32_t ph_reader_count(const ph_reader *reader)
{
    return ph_reader_is_settled(reader) ? 1 : ph_decoder_count(reader->decoder);
}

size_t ph_reader_unpacked_size(const ph_reader *reader)
{
    return ph_reader_is_settled(reader) ? 0 : ph_decoder_unpacked_size(reader->decoder);
}

const ph_shape *ph_reader_shape(const ph_reader *reader)
{
    return ph_decoder_shape(reader->decoder);
}

ph_read_result ph_reader_next(ph_reader *reader, ph_record *record, size_t *target,
                              ph_refusal *refusal)
{
    uint32_t number = reader->number++;
    if (reader->opened == PH_OPENED && ph_decoder_next(reader->decoder, record, refusal)) {
        ph_route_result result = ph_route_record(reader->router, record, target, refusal);
        if (result == PH_ROUTED)
            return PH_READ_ROUTED;
        return result == PH_ROUTE_DROPPED ? PH_READ_DROPPED : PH_READ_FAILED;
    }
    *record =
        (ph_record){.message = reader->message, .bytes = reader->message->data, .number = number};
    if (reader->opened == PH_OPEN_DROPPED)
        return PH_READ_DROPPED;
    if (reader->opened != PH_OPENED)
        *refusal = reader->refusal;
    return PH_READ_FAILED;
}

void ph_reader_skip(ph_reader *reader)
{
    reader->number++;
    if (reader->opened == PH_OPENED)
        ph_decoder_skip(reader->decoder);
}
