/* The input is read in both encodings, by a schema with every kind of field in proto2 and in
 * proto3. A record must render as valid JSON, and an error must be valid text. */
#include "pubhouse/json/document.h"
#include "pubhouse/json/scanner.h"
#include "pubhouse/records/message_schema.h"
#include "rendering.h"

#include <stdlib.h>

#define LIMIT (64 * PH_KIB)

#define SHARED_FIELDS                                                                              \
    "optional M m = 1; repeated M list = 2; map<string, M> by_name = 3;"                           \
    "map<sint32, bytes> by_id = 4; oneof choice { M left = 5; string right = 6; E e = 7; }"        \
    "repeated sint64 numbers = 8; repeated float reals = 9; enum E { A = 0; B = -1; }"

static const char *const definitions[] = {
    "syntax = 'proto3'; message M {" SHARED_FIELDS
    "google.protobuf.Timestamp at = 10; google.protobuf.Duration took = 11;"
    "google.protobuf.Value value = 12; google.protobuf.Any any = 13;"
    "google.protobuf.FieldMask mask = 14; google.protobuf.UInt64Value count = 15;"
    "string text = 16; double real = 17; bool flag = 18; fixed64 far = 100000; }",
    "message M {" SHARED_FIELDS "repeated group G = 10 { optional group H = 1 { optional M m = 1; }"
    "required uint32 n = 2 [default = 7]; } optional string text = 11 [default = 'x'];"
    "map<bool, E> flags = 12; repeated E es = 13; optional sfixed32 n = 14; }",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void require_outcome(bool ok, ph_document *document, const ph_error *error)
{
    if (!ok) {
        require(*error->text && ph_is_utf8(ph_str_of(error->text)));
        return;
    }
    ph_buf text = {0};
    render_document(document, &text);
    ph_json json = {0};
    ph_json_value value;
    const char *start = ph_json_load(&json, ph_buf_str(&text));
    require(ph_json_read(&json, start, 0, &value) == start + text.size && *start == '{');
    ph_json_done(&json);
    ph_buf_done(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ph_message_schema *schemas[PH_COUNT(definitions)];
    ph_document *document = ph_document_new();
    for (size_t i = 0; i < PH_COUNT(definitions); i++) {
        ph_error error = {0};
        if (!schemas[i])
            schemas[i] =
                ph_message_schema_new(PH_FORMAT_PROTOBUF, ph_str_of(definitions[i]), NULL, &error);
        ph_message_schema *schema = schemas[i];
        ph_str input = {(const char *)data, size};
        require_outcome(ph_message_schema_read_json(schema, input, LIMIT, document, &error) ==
                            PH_JSON_RECORD_READ,
                        document, &error);
        *error.text = 0;
        require_outcome(ph_message_schema_read_binary(schema, &input, LIMIT, document, &error),
                        document, &error);
    }
    ph_document_free(document);
    return 0;
}
