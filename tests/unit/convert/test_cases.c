/* The cases that are kept in files: tests/cases, and JSONTestSuite where it is at hand. */
#include "conversion.h"

#include <jansson.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

static json_t *load_lines(const char *folder, const char *name)
{
    char *path = ph_format("%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    ck_assert_msg(file, "cannot open %s", path);
    json_t *lines = json_array();
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;)
        ck_assert_int_eq(json_array_append_new(lines, json_loads(line, JSON_ALLOW_NUL, NULL)), 0);
    ck_assert_uint_gt(json_array_size(lines), 100);
    free(line);
    fclose(file);
    free(path);
    return lines;
}

static const char *text_of(const json_t *object, const char *name, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : otherwise;
}

START_TEST(conversion_cases)
{
    json_t *cases = load_lines(CASES_FOLDER, "conversion.jsonl");
    size_t i;
    json_t *each;
    json_array_foreach (cases, i, each) {
        char *settings = json_dumps(json_object_get(each, "options"), 0);
        check_conversion(&(conversion){
            .structure = text_of(each, "structure", NULL),
            .json = text_of(each, "message", NULL),
            .want = text_of(each, "rowbinary", "!"),
            .settings = settings,
            COLUMN_DEFAULT,
            .is_verbatim = true,
        });
        free(settings);
    }
    json_decref(cases);
}
END_TEST

static void add_decoded(ph_buf *buf, const char *base64)
{
    size_t size = strlen(base64);
    int decoded =
        EVP_DecodeBlock((uint8_t *)ph_buf_reserve(buf, size), (const uint8_t *)base64, (int)size);
    ck_assert_int_ge(decoded, 0);
    buf->size += (size_t)decoded - (size - strcspn(base64, "="));
}

/* Each case is the value of a field that is skipped, kept as text, or taken apart. */
START_TEST(json_test_suite)
{
    static const char *const structures[] = {"id UInt8", "v Nullable(String)", "v Dynamic"};
    ph_converter *converter = compile(&(conversion){.structure = structures[_i]});
    json_t *cases = load_lines(getenv("JSON_TEST_SUITE"), "parsing.jsonl");
    ph_buf json = {0};
    ph_buf row = {0};
    size_t i;
    json_t *each;
    json_array_foreach (cases, i, each) {
        json.size = 0;
        ph_buf_add_str(&json, PH_STR("{\"id\":1,\"v\":"));
        add_decoded(&json, text_of(each, "base64", NULL));
        ph_buf_add_byte(&json, '}');
        ph_refusal refusal;
        const char *name = text_of(each, "name", NULL);
        bool is_from_python = strcmp(name, "n_number_NaN.json") == 0 ||
                              strcmp(name, "n_number_infinity.json") == 0 ||
                              strcmp(name, "n_number_minus_infinity.json") == 0;
        bool is_valid = json_is_true(json_object_get(each, "valid")) || is_from_python;
        ph_convert_result want = is_valid ? PH_CONVERTED : PH_MALFORMED;
        ck_assert_msg(convert_bytes(converter, ph_buf_str(&json), &row, &refusal) == want, "%s",
                      name);
    }
    ph_buf_done(&json);
    ph_buf_done(&row);
    json_decref(cases);
    ph_converter_free(converter);
}
END_TEST

TEST_CASE(case_file_tests)
{
    TCase *tests = tcase_create("cases");
    tcase_add_test(tests, conversion_cases);
    const char *suite = getenv("JSON_TEST_SUITE");
    if (suite && *suite)
        tcase_add_loop_test(tests, json_test_suite, 0, 3);
    else
        puts("SKIPPED: the cases of JSONTestSuite, since JSON_TEST_SUITE is not set");
    return tests;
}
