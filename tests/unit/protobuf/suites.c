#include "suites.h"

#include "pubhouse/json/document.h"
#include "rendering.h"
#include "runner.h"

#include <stdlib.h>

ph_message_schema *schema_of(const char *definition)
{
    ph_error error;
    ph_message_schema *schema =
        ph_message_schema_new(PH_FORMAT_PROTOBUF, ph_str_of(definition), NULL, &error);
    ck_assert_msg(schema, "%s", error.text);
    return schema;
}

const char *decoded(ph_message_schema *schema, bool is_json, ph_str input, size_t limit)
{
    static ph_buf text;
    text.size = 0;
    /* A copy of the exact size lets the sanitizer see a read past the end. */
    char *copy = memcpy(ph_alloc(PH_MAX(input.size, 1)), input.data, input.size);
    input.data = copy;
    ph_document *document = ph_document_new();
    ph_error error;
    if (is_json ? ph_message_schema_read_json(schema, input, limit, document, &error) ==
                      PH_JSON_RECORD_READ
                : ph_message_schema_read_binary(schema, &input, limit, document, &error))
        render_document(document, &text);
    else
        ph_buf_add_str(&text, ph_str_of(error.text));
    ck_assert(is_json || input.size == 0);
    ph_document_free(document);
    free(copy);
    return ph_buf_text(&text);
}

void assert_contains(const char *text, const char *part)
{
    ck_assert_msg(strstr(text, part), "\"%.1000s\" lacks \"%s\"", text, part);
}

void test_suites(SRunner *runner)
{
    Suite *suite = suite_create("protobuf");
    suite_add_tcase(suite, schema_tests());
    suite_add_tcase(suite, protoc_tests());
    suite_add_tcase(suite, binary_tests());
    suite_add_tcase(suite, edition_tests());
    suite_add_tcase(suite, json_tests());
    suite_add_tcase(suite, limit_tests());
    srunner_add_suite(runner, suite);
}
