/* The first line is a schema, and the rest a record in either encoding. Whatever a reader takes
 * must give a document that renders as valid JSON. */
#include "pubhouse/json/document.h"
#include "pubhouse/json/scanner.h"
#include "pubhouse/records/message_schema.h"
#include "rendering.h"

#include <stdlib.h>

#define LIMIT (16 * PH_KIB)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_shape(const ph_shape *shape)
{
    require(shape->type_name[0]);
    require(shape->kind != PH_SHAPE_ARRAY || shape->child_count == 1);
    require(shape->kind != PH_SHAPE_MAP || shape->child_count == 2);
    require(shape->kind != PH_SHAPE_UNION || shape->child_count >= 2);
    for (size_t i = 0; i < shape->child_count; i++) {
        require((shape->children[i].name != NULL) == (shape->kind == PH_SHAPE_RECORD));
        check_shape(&shape->children[i]);
    }
}

static void check_outcome(bool is_read, ph_document *document, const ph_error *error)
{
    if (!is_read) {
        require(error->text[0] && ph_is_utf8(ph_str_of(error->text)));
        return;
    }
    ph_buf text = {0};
    render_document(document, &text);
    ph_json json = {0};
    const char *start = ph_json_load(&json, ph_buf_str(&text));
    require(ph_json_read(&json, start, 0, &(ph_json_value){0}) == start + text.size);
    ph_json_done(&json);
    ph_buf_done(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *input = (const char *)data;
    const char *line_end = memchr(input, '\n', size);
    size_t line_size = line_end ? (size_t)(line_end - input) : size;
    ph_str record = line_end ? (ph_str){line_end + 1, size - line_size - 1} : (ph_str){0};

    ph_error error = {0};
    ph_message_schema *schema =
        ph_message_schema_new(PH_FORMAT_AVRO, (ph_str){input, line_size}, NULL, &error);
    if (!schema) {
        check_outcome(false, NULL, &error);
        return 0;
    }
    check_shape(schema->shape);
    ph_document *document = ph_document_new();
    check_outcome(ph_message_schema_read_json(schema, record, LIMIT, document, &error) ==
                      PH_JSON_RECORD_READ,
                  document, &error);
    check_outcome(ph_message_schema_read_binary(schema, &record, LIMIT, document, &error), document,
                  &error);
    ph_document_free(document);
    ph_message_schema_free(schema);
    return 0;
}
