/* The scanner against jansson, and the vector code against the portable code. */
#include "conversion.h"
#include "pubhouse/json/scanner.h"

#include <jansson.h>
#include <stdlib.h>

#define PICK(array, random) (array)[ph_random(random) % PH_COUNT(array)]

START_TEST(every_stop_finder_agrees_with_the_portable_one)
{
    enum {
        BLOCKS = 256 + 64
    };
    static char text[BLOCKS * PH_BLOCK_SIZE];
    uint64_t random = 1;
    for (size_t i = 0; i < sizeof text; i++) /* each byte in each place, then any */
        text[i] = (char)(i < 256 * PH_BLOCK_SIZE ? i / PH_BLOCK_SIZE + i % PH_BLOCK_SIZE
                                                 : ph_random(&random));

    ph_special_finder *const *finders = ph_special_finders();
    size_t count = 0;
    while (finders[count])
        count++;
    uint64_t want[BLOCKS];
    finders[count - 1](text, BLOCKS, want);
    ck_assert_uint_eq(want[0], 0xffffffff | (uint64_t)1 << '"');
    for (size_t i = 0; i + 1 < count; i++) {
        uint64_t got[BLOCKS];
        finders[i](text, BLOCKS, got);
        ck_assert_mem_eq(got, want, sizeof want);
    }
}
END_TEST

static bool is_json(ph_json *json, ph_str text)
{
    ph_json_value value;
    const char *start = ph_json_load(json, text);
    return ph_json_read(json, start, 0, &value) == start + text.size;
}

START_TEST(utf8_is_checked_as_the_rest_of_the_program_does)
{
    static const uint8_t edges[] = {0x7f, 0x80, 0x8f, 0x90, 0xbf, 0xc0};
    ph_json json = {0};
    for (unsigned first = 0x8000; first <= 0xffff; first++) {
        for (size_t i = 0; i < PH_COUNT(edges) * PH_COUNT(edges); i++) {
            uint8_t bytes[] = {'"',          (uint8_t)(first >> 8), (uint8_t)first,
                               edges[i % 6], edges[i / 6],          '"'};
            size_t width = ph_utf8_width((ph_str){(char *)bytes + 1, 4});
            size_t size = width ? width : 4;
            bytes[1 + size] = '"';
            if (is_json(&json, (ph_str){(char *)bytes, size + 2}) != (width > 0))
                ck_abort_msg("%04x %02x %02x", first, edges[i % 6], edges[i / 6]);
        }
    }
    ph_json_done(&json);
}
END_TEST

START_TEST(a_string_ends_rightly_at_any_offset_and_size)
{
    ph_json json = {0};
    char text[300];
    for (size_t start = 0; start < 70; start++) {
        for (size_t end = start + 1; end < sizeof text; end++) {
            memset(text, ' ', sizeof text);
            text[start] = text[end] = '"';
            const char *copy = ph_json_load(&json, (ph_str){text, end + 1});
            bool escaped = false;
            bool found = ph_json_skip_string(&json, copy + start, &escaped) == copy + end + 1;
            copy = ph_json_load(&json, (ph_str){text, end});
            if (!found || escaped || ph_json_skip_string(&json, copy + start, &escaped))
                ck_abort_msg("from %zu to %zu", start, end);
        }
    }
    ph_json_done(&json);
}
END_TEST

/* ---- Random documents ---- */

static void add_token(ph_buf *text, const char *token, uint64_t *random)
{
    static const char *const spaces[] = {"", "", "", "", " ", "\r\n", "\t  "};
    ph_buf_printf(text, "%s%s", token, PICK(spaces, random));
}

static void add_random_string(ph_buf *text, uint64_t *random)
{
    static const char *const pieces[] = {
        "a",
        "v",
        " ",
        "\\\"",
        "\\\\",
        "\\/",
        "\\b\\f\\n\\r\\t",
        "é",
        "\\u00E9",
        "\\u20ac",
        "\\ud83d\\ude00",
        "東京😀",
        "\x7f",
        "\\u0076",
        "]},",
        "a run of plain text that is longer than one block of the scanner's bitmap",
    };
    ph_buf_add_byte(text, '"');
    for (uint64_t count = ph_random(random) % 5; count; count--)
        ph_buf_add_str(text, ph_str_of(PICK(pieces, random)));
    add_token(text, "\"", random);
}

static void add_random_value(ph_buf *text, unsigned depth, uint64_t *random)
{
    static const char *const atoms[] = {
        "null", "true",   "false", "0",       "-0",       "7",
        "1.5",  "-12.50", "1e3",   "0.1E-07", "12345678", "1234567890123456789.0123456789e+1",
    };
    uint64_t kind = ph_random(random) % (depth < 4 ? 4 : 2);
    if (kind < 2) {
        kind ? add_random_string(text, random) : add_token(text, PICK(atoms, random), random);
        return;
    }
    add_token(text, kind == 2 ? "[" : "{", random);
    for (uint64_t count = ph_random(random) % 4; count; count--) {
        if (kind == 3) {
            add_random_string(text, random);
            add_token(text, ":", random);
        }
        add_random_value(text, depth + 1, random);
        add_token(text, count > 1 ? "," : "", random);
    }
    add_token(text, kind == 2 ? "]" : "}", random);
}

static void damage(ph_buf *text, uint64_t *random)
{
    static const char bytes[] = "\"\\,:[]{}0-+.eEu tn\n\x01\x80\xc3\xff";
    size_t at = ph_random(random) % text->size;
    if (ph_random(random) % 4)
        text->data[at] = bytes[ph_random(random) % (sizeof bytes - 1)];
    else
        memmove(text->data + at, text->data + at + 1, --text->size - at);
}

/* What jansson refuses although it is JSON: a huge number, half a surrogate pair, \u0000 in a name.
 */
static bool is_beyond_jansson(const json_error_t *error)
{
    return json_error_code(error) == json_error_numeric_overflow ||
           json_error_code(error) == json_error_null_byte_in_key ||
           strstr(error->text, "invalid Unicode");
}

#define ORACLE_FLAGS (JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL)

/* The row is one Nullable(String): a string's text, or else JSON that means the same. */
static bool holds(ph_str row, const json_t *want)
{
    if (!want || json_is_null(want))
        return ph_str_equal(row, PH_STR("\1"));
    size_t header = 2;
    while (row.data[header - 1] & 0x80)
        header++;
    ph_str text = {row.data + header, row.size - header};
    json_t *got = json_is_string(want) ? json_stringn(text.data, text.size)
                                       : json_loadb(text.data, text.size, ORACLE_FLAGS, NULL);
    bool is_compact = json_is_string(want) || !memchr(text.data, '\n', text.size);
    bool is_equal = json_equal(got, want);
    json_decref(got);
    return is_equal && is_compact;
}

START_TEST(random_and_damaged_documents_are_read_as_jansson_reads_them)
{
    ph_converter *converter = compile(&(conversion){.structure = "v Nullable(String)"});
    uint64_t random = 2;
    size_t counts[2] = {0};
    ph_buf text = {0};
    ph_buf row = {0};
    for (size_t round = 0; round < 30000; round++) {
        text.size = 0;
        add_token(&text, "{", &random);
        add_random_string(&text, &random);
        add_token(&text, ":", &random);
        add_random_value(&text, 0, &random);
        add_token(&text, ",\"v\":", &random);
        add_random_value(&text, 0, &random);
        add_token(&text, "}", &random);
        if (round % 3)
            damage(&text, &random);

        json_error_t error;
        json_t *want = json_loadb(text.data, text.size, ORACLE_FLAGS, &error);
        ph_refusal refusal;
        bool converted = !convert_bytes(converter, ph_buf_str(&text), &row, &refusal);
        if (!want && is_beyond_jansson(&error))
            continue;
        if (converted != json_is_object(want) ||
            (converted && !holds(ph_buf_str(&row), json_object_get(want, "v"))))
            ck_abort_msg("%s", ph_buf_text(&text));
        counts[converted]++;
        json_decref(want);
    }
    ck_assert_uint_gt(PH_MIN(counts[0], counts[1]), 10000);
    ph_buf_done(&text);
    ph_buf_done(&row);
    ph_converter_free(converter);
}
END_TEST

START_TEST(a_message_cut_anywhere_is_malformed)
{
    ph_str whole = PH_STR("{\"a_name_longer_than_its_spelling\":-1.5e+3,\"b\": [true,false,null],"
                          "\"c\":\"é😀\\u00e9\\ud83d\\ude00\\\\\"}");
    ph_converter *converter =
        compile(&(conversion){.structure = "a_name_longer_than_its_spelling Float64, b String"});
    ph_buf row = {0};
    ph_refusal refusal;
    for (size_t size = whole.size + 1; size--;)
        ck_assert_int_eq(convert_bytes(converter, (ph_str){whole.data, size}, &row, &refusal),
                         size == whole.size ? PH_CONVERTED : PH_MALFORMED);
    ph_buf_done(&row);
    ph_converter_free(converter);
}
END_TEST

START_TEST(nesting_ends_at_512_levels)
{
    static const char *const structures[] = {"w Dynamic", "v String", "v Dynamic",
                                             "v Array(String)"};
    ph_converter *converter = compile(&(conversion){.structure = structures[_i]});
    ph_buf row = {0};
    for (size_t depth = 512; depth <= 513; depth++) {
        ph_buf text = {0};
        ph_buf_add_str(&text, PH_STR("{\"v\":"));
        for (size_t i = 0; i < 2 * (depth - 1); i++)
            ph_buf_add_byte(&text, i < depth - 1 ? '[' : ']');
        ph_buf_add_byte(&text, '}');
        ph_refusal refusal;
        ck_assert_int_eq(convert_bytes(converter, ph_buf_str(&text), &row, &refusal),
                         depth == 512 ? PH_CONVERTED : PH_MALFORMED);
        ph_buf_done(&text);
    }
    ph_buf_done(&row);
    ph_converter_free(converter);
}
END_TEST

TEST_CASE(scanner_tests)
{
    TCase *tests = tcase_create("scanner");
    tcase_add_test(tests, every_stop_finder_agrees_with_the_portable_one);
    tcase_add_test(tests, utf8_is_checked_as_the_rest_of_the_program_does);
    tcase_add_test(tests, a_string_ends_rightly_at_any_offset_and_size);
    tcase_add_test(tests, random_and_damaged_documents_are_read_as_jansson_reads_them);
    tcase_add_test(tests, a_message_cut_anywhere_is_malformed);
    tcase_add_loop_test(tests, nesting_ends_at_512_levels, 0, 4);
    return tests;
}
