/* The input is an Avro container file, whose records are read by the schema that it brings. */
#include "pubhouse/json/document.h"
#include "pubhouse/records/message_schema.h"
#include "records/avro/container.h"

#include <stdlib.h>

#define LIMIT (16 * PH_KIB)
#define MAX_RECORDS 100

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_records(struct avro_container container, ph_str records)
{
    ph_error error;
    ph_message_schema *schema =
        ph_message_schema_new(PH_FORMAT_AVRO, container.schema, NULL, &error);
    if (!schema)
        return;
    ph_document *document = ph_document_new();
    for (size_t i = 0; i < PH_MIN(container.count, MAX_RECORDS); i++)
        if (!ph_message_schema_read_binary(schema, &records, LIMIT, document, &error))
            break;
    ph_document_free(document);
    ph_message_schema_free(schema);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ph_unpacker *unpacker;
    if (!unpacker)
        unpacker = ph_unpacker_new();

    ph_str file = {(const char *)data, size};
    struct avro_container container;
    ph_buf records = {0};
    ph_error error;
    bool is_read = avro_container_read(unpacker, file, LIMIT, &container, &records, &error);
    if (records.size > LIMIT || (is_read && !avro_framing_hint(file)))
        abort();
    if (is_read)
        read_records(container, ph_buf_str(&records));
    ph_buf_done(&records);
    return 0;
}
