/* An Avro or Protobuf schema: what its records look like, and how to read them. */
#pragma once

#include "pubhouse/records/settings.h"
#include "pubhouse/records/shape.h"

#define PH_AVRO_CONTAINER_MAGIC PH_STR("Obj\x01")

typedef struct ph_document ph_document;

/* Only ph_message_schema_new() makes one: there is more to it than this. */
typedef struct ph_message_schema {
    ph_payload_format format;
    const ph_shape *shape; /* of a record */
    size_t memory;         /* the bytes that it takes, roughly */
} ph_message_schema;

/* `format` is Avro or Protobuf. For Protobuf, `definition` is .proto text or a FileDescriptorSet,
 * and `message` is the full name of the type, or NULL for the first. It reads no file. */
ph_message_schema *ph_message_schema_new(ph_payload_format format, ph_str definition,
                                         const char *message, ph_error *error);
/* The same from a file, which may import others. */
ph_message_schema *ph_message_schema_open(ph_payload_format format, const char *path,
                                          const char *message, ph_error *error);
void ph_message_schema_free(ph_message_schema *schema); /* takes NULL */

/* A hash of what the file and its imports hold now. A pipe is left unread. */
uint64_t ph_schema_file_digest(ph_payload_format format, const char *path, uint64_t seed);

/* The readers replace what `out` holds, and fail rather than let it grow past `limit` bytes. Their
 * errors name the field, and have a summary. */

/* Takes one record off the front of `input`. A Protobuf message takes all of it. */
PH_MUST_CHECK bool ph_message_schema_read_binary(ph_message_schema *schema, ph_str *input,
                                                 size_t limit, ph_document *out, ph_error *error);

typedef enum {
    PH_JSON_RECORD_READ,
    PH_JSON_RECORD_INVALID,
    PH_JSON_RECORD_NOT_ALONE, /* it failed since more text follows the first value */
} ph_json_record_result;

/* Reads one record in the format's own JSON encoding. */
PH_MUST_CHECK ph_json_record_result ph_message_schema_read_json(ph_message_schema *schema,
                                                                ph_str input, size_t limit,
                                                                ph_document *out, ph_error *error);
