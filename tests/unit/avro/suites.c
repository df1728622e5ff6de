#include "suites.h"

#include "pubhouse/json/document.h"
#include "rendering.h"
#include "runner.h"

#include <stdlib.h>

char *with_double_quotes(const char *text)
{
    char *copy = ph_strdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

ph_buf from_hex(const char *hex)
{
    ph_buf bytes = {0};
    for (; *(hex += strspn(hex, " ")); hex += 2)
        ph_buf_add_byte(&bytes, (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16));
    return bytes;
}

ph_message_schema *parse_schema(const char *text)
{
    char *json = with_double_quotes(text);
    ph_error error;
    ph_message_schema *schema =
        ph_message_schema_new(PH_FORMAT_AVRO, ph_str_of(json), NULL, &error);
    ck_assert_msg(schema, "%.200s: %s", json, error.text);
    free(json);
    return schema;
}

char *doubling_schema(const char *leaf, int levels)
{
    char *text = ph_format(RECORD("R0", FIELD("a", "%s") "," FIELD("b", "%s")), leaf, leaf);
    for (int level = 1; level < levels; level++) {
        char *inner = text;
        text = ph_format(RECORD("R%d", FIELD("a", "%s") "," FIELD("b", "'R%d'")), level, inner,
                         level - 1);
        free(inner);
    }
    return text;
}

char *decode(ph_message_schema *schema, encoding how, ph_str input, size_t limit)
{
    /* With nothing after the input, the sanitizer sees a read past its end. */
    char *copy = input.size ? memcpy(ph_alloc(input.size), input.data, input.size) : NULL;
    input.data = copy;
    ph_document *document = ph_document_new();
    ph_error error;
    ph_buf result = {0};
    if (how == JSON ? ph_message_schema_read_json(schema, input, limit, document, &error) !=
                          PH_JSON_RECORD_READ
                    : !ph_message_schema_read_binary(schema, &input, limit, document, &error))
        ph_buf_printf(&result, "!%s", error.text);
    else if (how == BINARY && input.size > 0)
        ph_buf_printf(&result, "!%zu left over", input.size);
    else
        render_document(document, &result);
    ph_document_free(document);
    free(copy);
    return ph_buf_text(&result);
}

void check_example(const example *given, encoding how)
{
    ph_message_schema *schema = parse_schema(given->schema);
    char *json = with_double_quotes(given->input);
    ph_buf bytes = from_hex(how == BINARY ? given->input : "");
    char *got = decode(schema, how, how == JSON ? ph_str_of(json) : ph_buf_str(&bytes), PH_MIB);
    char *wanted = with_double_quotes(given->wanted);
    bool matches =
        wanted[0] == '!' ? got[0] == '!' && strstr(got, wanted + 1) : strcmp(got, wanted) == 0;
    ck_assert_msg(matches, "%s as %s: %s, not %s", given->input, given->schema, got, wanted);
    free(wanted);
    free(got);
    ph_buf_done(&bytes);
    free(json);
    ph_message_schema_free(schema);
}

void test_suites(SRunner *runner)
{
    Suite *suite = suite_create("avro");
    suite_add_tcase(suite, binary_tests());
    suite_add_tcase(suite, container_tests());
    suite_add_tcase(suite, json_tests());
    suite_add_tcase(suite, schema_tests());
    srunner_add_suite(runner, suite);
}
