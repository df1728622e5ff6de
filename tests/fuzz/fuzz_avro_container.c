/* The input is an Avro container file, whose records are read by the schema that it brings. */
#include "pubhouse/json/document.h"
#include "pubhouse/records/message_schema.h"
#include "records/avro/container.h"

#include <stdlib.h>

#define LIMIT (16 * PH_KIB)
#define MAX_RECORDS 100

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_records(ph_avro_container container, ph_str records)
{
    ph_error error;
    ph_message_schema *schema = ph_avro_schema_new(container.schema, &error);
    if (!schema)
        return;
    ph_document *document = ph_document_new();
    for (size_t i = 0; i < PH_MIN(container.count, MAX_RECORDS); i++)
        if (!schema->read_binary(schema, &records, LIMIT, document, &error))
            break;
    ph_document_free(document);
    schema->free(schema);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ph_unpacker *unpacker;
    if (!unpacker)
        unpacker = ph_unpacker_new();

    ph_str file = {(const char *)data, size};
    ph_avro_container container;
    ph_buf records = {0};
    ph_error error;
    bool is_read = ph_avro_container_read(unpacker, file, LIMIT, &container, &records, &error);
    if (records.size > LIMIT || (is_read && !ph_avro_framing_hint(file)))
        abort();
    if (is_read)
        read_records(container, ph_buf_str(&records));
    ph_buf_done(&records);
    return 0;
}
