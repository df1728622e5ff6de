#include "suites.h"

#include "runner.h"

#include <inttypes.h>
#include <stdlib.h>

ph_type *parse_type(const char *text)
{
    ph_error error;
    ph_type *type = ph_type_parse(text, &error);
    require(type, "%s: %s", text, error.text);
    return type;
}

static struct scalar scalar_of(const char *json)
{
    if (json[0] == '"')
        return (struct scalar){.kind = SCALAR_STRING, .text = {json + 1, strlen(json) - 2}};
    if (json[0] == 't' || json[0] == 'f')
        return (struct scalar){.kind = json[0] == 't' ? SCALAR_TRUE : SCALAR_FALSE};
    return (struct scalar){.kind = SCALAR_NUMBER, .text = ph_str_of(json)};
}

static int64_t integer_of(const ph_type *type, const char *bytes)
{
    bool is_time = type->kind == PH_TYPE_DATE || type->kind == PH_TYPE_DATETIME;
    bool is_unsigned = type->kind == PH_TYPE_UINT ||
                       (is_time && type->size == (type->kind == PH_TYPE_DATE ? 2 : 4));
    int64_t integer = !is_unsigned && (uint8_t)bytes[type->size - 1] >= 0x80 ? -1 : 0;
    memcpy(&integer, bytes, PH_MIN(type->size, sizeof integer));
    return integer;
}

outcome encode(const ph_type *type, const char *json, ph_epoch_unit unit)
{
    struct scalar value = scalar_of(json);
    value.rules = &(struct scalar_rules){.epoch_unit = unit};
    /* With nothing after the text, the sanitizer sees a read past its end. */
    char *copy = value.text.size > 0 ? ph_alloc(value.text.size) : NULL;
    if (copy)
        memcpy(copy, value.text.data, value.text.size);
    value.text.data = copy;

    outcome result = {0};
    struct scalar_out out = {.bytes = result.bytes};
    if (!what_fits(type).scalar(type, &value, &out))
        result.refusal = out.reason;
    result.integer = integer_of(type, result.bytes);
    free(copy);
    return result;
}

void check_example(const example *given, ph_epoch_unit unit)
{
    ph_type *type = parse_type(given->type);
    outcome result = encode(type, given->json, unit);
    ph_buf got = {0};
    if (result.refusal) {
        ph_buf_printf(&got, "!%s", result.refusal);
    } else if (given->wanted[0] == 'x') {
        ph_buf_add_byte(&got, 'x');
        for (size_t i = 0; i < type->size; i++)
            ph_buf_printf(&got, "%02x", (uint8_t)result.bytes[i]);
    } else {
        ph_buf_printf(&got, "%" PRId64, result.integer);
    }
    bool matches = given->wanted[0] == '!'
                       ? result.refusal && strstr(result.refusal, given->wanted + 1)
                       : strcmp(ph_buf_text(&got), given->wanted) == 0;
    ck_assert_msg(matches, "%.80s as %s: %s, not %s", given->json, given->type, ph_buf_text(&got),
                  given->wanted);
    ph_buf_done(&got);
    ph_type_free(type);
}

void test_suites(SRunner *runner)
{
    Suite *suite = suite_create("types");
    suite_add_tcase(suite, identifier_tests());
    suite_add_tcase(suite, number_tests());
    suite_add_tcase(suite, syntax_tests());
    suite_add_tcase(suite, time_tests());
    suite_add_tcase(suite, zone_tests());
    srunner_add_suite(runner, suite);
}
