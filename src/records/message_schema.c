#include "pubhouse/records/message_schema.h"

#include "pubhouse/json/scanner.h"

ph_message_schema *ph_message_schema_new(ph_payload_format format, ph_str definition,
                                         const char *message, ph_error *error)
{
    return format == PH_FORMAT_AVRO ? ph_avro_schema_new(definition, error)
                                    : ph_protobuf_schema_new(definition, message, error);
}

void ph_message_schema_free(ph_message_schema *schema)
{
    if (schema)
        schema->free(schema);
}

bool ph_message_schema_read_binary(ph_message_schema *schema, ph_str *input, size_t limit,
                                   ph_document *out, ph_error *error)
{
    return schema->read_binary(schema, input, limit, out, error);
}

ph_json_record_result ph_message_schema_read_json(ph_message_schema *schema, ph_str input,
                                                  size_t limit, ph_document *out, ph_error *error)
{
    if (schema->read_json(schema, input, limit, out, error))
        return PH_JSON_RECORD_READ;
    return strstr(error->text, PH_JSON_TRAILING_TEXT) ? PH_JSON_RECORD_NOT_ALONE
                                                      : PH_JSON_RECORD_INVALID;
}
