#include "pubhouse/records/message_schema.h"

#include "avro/format.h"
#include "protobuf/format.h"

#include <stdlib.h>

struct schema {
    ph_message_schema facts;
    const struct schema_format *format;
    void *compiled;
    ph_shape shape;
    ph_json json; /* the text of the latest record in the JSON encoding */
};

static const struct schema_format *functions_of(ph_payload_format format)
{
    assert(ph_format_has_schema(format));
    return format == PH_FORMAT_AVRO ? &avro_format : &proto_format;
}

static ph_message_schema *compile(ph_payload_format format, const struct schema_source *source,
                                  ph_error *error)
{
    const struct schema_format *functions = functions_of(format);
    ph_shape shape = {0};
    size_t memory;
    void *compiled = functions->compile(source, &shape, &memory, error);
    if (!compiled)
        return NULL;
    struct schema *self = PH_NEW(struct schema);
    *self = (struct schema){
        .facts = {.format = format,
                  .shape = &self->shape,
                  .memory = sizeof *self + memory + shape_tree_memory(&shape)},
        .format = functions,
        .compiled = compiled,
        .shape = shape,
    };
    return &self->facts;
}

ph_message_schema *ph_message_schema_new(ph_payload_format format, ph_str definition,
                                         const char *message, ph_error *error)
{
    return compile(format, &(struct schema_source){.definition = definition, .message = message},
                   error);
}

ph_message_schema *ph_message_schema_open(ph_payload_format format, const char *path,
                                          const char *message, ph_error *error)
{
    ph_message_schema *schema = NULL;
    ph_buf text = {0};
    if (ph_read_file(path, PH_MAX_SCHEMA_FILE_SIZE, &text, error)) {
        struct schema_source source = {{ph_buf_text(&text), text.size}, path, message};
        schema = compile(format, &source, error);
        if (!schema)
            ph_fail_within(error, "%s", path);
    }
    ph_buf_done(&text);
    return schema;
}

uint64_t ph_schema_file_digest(ph_payload_format format, const char *path, uint64_t seed)
{
    ph_buf text = {0};
    ph_error error;
    if (ph_is_regular_file(path) && ph_read_file(path, PH_MAX_SCHEMA_FILE_SIZE, &text, &error)) {
        const struct schema_format *functions = functions_of(format);
        struct schema_source source = {.definition = ph_buf_str(&text), .path = path};
        seed = ph_hash(source.definition, seed);
        if (functions->digest_imports)
            seed = functions->digest_imports(&source, seed);
    }
    ph_buf_done(&text);
    return seed;
}

void ph_message_schema_free(ph_message_schema *schema)
{
    struct schema *self = (struct schema *)schema;
    if (!self)
        return;
    shape_tree_free_children(&self->shape);
    self->format->free(self->compiled);
    ph_json_done(&self->json);
    free(self);
}

bool ph_message_schema_read_binary(ph_message_schema *schema, ph_str *input, size_t limit,
                                   ph_document *out, ph_error *error)
{
    const struct schema *self = (struct schema *)schema;
    return self->format->read_binary(self->compiled, input, limit, out, error);
}

static ph_json_record_result read_json(struct schema *self, ph_str input, size_t limit,
                                       ph_document *out, ph_error *error)
{
    ph_json *json = &self->json;
    const char *text = ph_json_load(json, input);
    const char *start =
        ph_json_skip_space(json, ph_str_without_bom((ph_str){text, input.size}).data);
    ph_json_value value;
    if (ph_json_expect_end(json, ph_json_read(json, start, 0, &value))) {
        bool is_read = self->format->read_json(self->compiled, json, start, limit, out, error);
        return is_read ? PH_JSON_RECORD_READ : PH_JSON_RECORD_INVALID;
    }
    const char *cause = ph_syntax_error_in_words(json->syntax_error);
    ph_fail(error, "invalid JSON at byte %td: %s", json->error_at - text, cause);
    ph_summarize(error, "invalid JSON: %s", cause);
    return json->syntax_error == PH_SYNTAX_TRAILING_TEXT ? PH_JSON_RECORD_NOT_ALONE
                                                         : PH_JSON_RECORD_INVALID;
}

ph_json_record_result ph_message_schema_read_json(ph_message_schema *schema, ph_str input,
                                                  size_t limit, ph_document *out, ph_error *error)
{
    struct schema *self = (struct schema *)schema;
    if (input.size > PH_MAX_DOCUMENT_SIZE) {
        ph_fail(error, "the record is over %zu MiB", PH_MAX_DOCUMENT_SIZE / PH_MIB);
        return PH_JSON_RECORD_INVALID;
    }
    ph_json_record_result result = read_json(self, input, limit, out, error);
    if (input.size > DECODING_KEPT_MEMORY)
        ph_json_done(&self->json);
    return result;
}
