/* An Avro or Protobuf schema: what its records look like, and how to read them. */
#pragma once

#include "pubhouse/records/settings.h"
#include "pubhouse/records/shape.h"

typedef struct ph_document ph_document;

/* Each format has this as the first member of its own schema. The readers replace what `out`
 * holds, and fail rather than let it grow past `limit` bytes. Their errors name the field. */
typedef struct ph_message_schema ph_message_schema;
struct ph_message_schema {
    const ph_shape *shape; /* of a record */
    size_t memory;         /* the bytes that it takes, roughly */
    const char *summary;   /* after a reader has failed: the summary of its error */
    /* Takes one record off the front of `input`. A Protobuf message takes all of it. */
    bool (*read_binary)(ph_message_schema *self, ph_str *input, size_t limit, ph_document *out,
                        ph_error *error);
    /* Reads one record in the format's own JSON encoding. */
    bool (*read_json)(ph_message_schema *self, ph_str input, size_t limit, ph_document *out,
                      ph_error *error);
    void (*free)(ph_message_schema *self);
};

/* For a reader that has failed. Returns false. */
static inline bool ph_note_summary(ph_message_schema *schema, const ph_error *error)
{
    schema->summary = ph_error_summary(error);
    return false;
}

ph_message_schema *ph_avro_schema_new(ph_str text, ph_error *error);
/* `definition` is .proto text or a FileDescriptorSet. `message` is the full name of the type, or
 * NULL for the first. */
ph_message_schema *ph_protobuf_schema_new(ph_str definition, const char *message, ph_error *error);

/* ---- All above is to be deleted, but for the members `shape` and `memory`. ---- */

/* `format` is Avro or Protobuf. For Protobuf, `definition` is .proto text or a FileDescriptorSet,
 * and `message` is the full name of the type, or NULL for the first. */
ph_message_schema *ph_message_schema_new(ph_payload_format format, ph_str definition,
                                         const char *message, ph_error *error);
void ph_message_schema_free(ph_message_schema *schema); /* takes NULL */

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
