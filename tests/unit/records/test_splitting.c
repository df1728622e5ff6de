/* JSON and plain text: unpacking, splitting, recordsAt, and the limits. */
#include "suites.h"

#define SPLIT "splitMessages: true\n"
#define BATCH SPLIT "recordsAt: [/b, '']"
#define NESTED SPLIT "recordsAt: /g/*/i"
#define DROP "emptyMessage: drop\n"
#define RAW "payloadFormat: raw\n"
#define BOM "\xef\xbb\xbf"
#define NO_MATCH "failed: recordsAt finds no record: no value is at "
#define NO_STEP "failed: recordsAt finds no record: no element has the step "
#define NO_JSON "failed: recordsAt meets a string that holds no JSON object or array: at "

static const example examples[] = {
    {"", BYTES(" {} "), " {} "},
    {"", BYTES(" \r\n"), "refused: the message is empty"},

    {SPLIT, BYTES("{\"a\":1}\n{\"a\":2}\n"), "{\"a\":1} | {\"a\":2}"},
    {SPLIT, BYTES(BOM "{}\r\n\r\n \t\r\n" BOM "{ }\r\n"), "{} | { }"},
    {SPLIT, BYTES("{\n \"a\": 1\n}{\n}"), "{\n \"a\": 1\n} | {\n}"},
    {SPLIT, BYTES("\x1e{}\n\x1e{}\n"), "{} | {}"},
    {SPLIT, BYTES("[ 1 , {} ] [ ] 2 [null]"), "1 | {} | 2 | null"},
    {SPLIT, BYTES("[[1,[2]],[],3]"), "1 | [2] | 3"},
    {SPLIT, BYTES("[]"), ""},
    {SPLIT, BYTES("\x1e\n"), "refused: the message is empty"},
    {SPLIT, BYTES("\xff\xfe{\0}\0"), "refused: the message is in UTF-16, not UTF-8"},
    {SPLIT, BYTES("{}\n{"), "refused: invalid JSON at byte 4: it ends too early"},
    {SPLIT, BYTES("[{}"), "refused: invalid JSON at byte 3: it ends too early"},
    {SPLIT, BYTES("[1 2]"), "refused: invalid JSON at byte 3, near `2]`: expected ',' or ']'"},
    {SPLIT, BYTES("[1,]"),
     "refused: invalid JSON at byte 3, near `]`: a comma comes before the closing bracket"},
    {SPLIT, BYTES("{},{}"), "refused: invalid JSON at byte 2, near `,{}`: expected a value"},
    {SPLIT, BYTES("{}\0"), "refused: invalid JSON at byte 2, near `\\x00`: expected a value"},

    {"recordsAt: /b", BYTES("{\"b\":{\"a\":1}}"), "{\"a\":1}"},
    {"recordsAt: /b", BYTES("{\"b\":[1,2]}"), "[1,2]"},
    {"recordsAt: /b", BYTES("{\"b\":1,\"b\":2}"), "2"},
    {"recordsAt: /b", BYTES("{\"b\":1} 2"),
     "refused: invalid JSON at byte 8, near `2`: more text follows the value"},
    {"recordsAt: /1/a~1b", BYTES("[0,{\"a/b\":7}]"), "7"},
    {"recordsAt: /01", BYTES("[0,1]"), NO_MATCH "\"/01\""},
    {"recordsAt: [/after, /before]", BYTES("{\"before\":1,\"after\":null}"), "1"},
    {"recordsAt: [/after, /before]", BYTES("{}"), NO_MATCH "\"/after\" or \"/before\""},
    {SPLIT "recordsAt: /a/b", BYTES("{\"a\":{\"b\":1}} 5 {\"a\":{\"b\":[]}} {\"a\":{\"b\":[2,3]}}"),
     "1 | " NO_MATCH "\"/a/b\" | 2 | 3"},
    {SPLIT "recordsAt: /0/b", BYTES("[[{\"b\":1}], {}]"), "1 | " NO_MATCH "\"/0/b\""},
    {BATCH, BYTES("[{\"b\":[1,[2]]},{\"c\":3}] {\"b\":4} null"),
     "1 | [2] | {\"c\":3} | 4 | " NO_MATCH "\"/b\" or \"\""},

    {NESTED, BYTES("{\"g\":[{\"i\":[1,2]},{},7,null,{\"i\":null},{\"i\":[]},{\"i\":3}]}"),
     "1 | 2 | 3"},
    {NESTED, BYTES("{\"g\":[]} {\"g\":[{\"i\":[]},{}]}"), ""},
    {NESTED, BYTES("{\"g\":[{\"j\":[1]},{\"i\":null}]} {\"g\":[{\"i\":[4]}]}"),
     NO_STEP "\"i\" of \"/g/*/i\" | 4"},
    {NESTED, BYTES("{\"h\":[]} {\"g\":{\"x\":{\"i\":1}}}"),
     NO_MATCH "\"/g/*/i\" | " NO_MATCH "\"/g/*/i\""},
    {NESTED, BYTES("{\"g\":{\"*\":{\"i\":[1]},\"x\":{\"i\":[2]}}}"), "1"},
    {NESTED, BYTES("{\"g\":[{\"i\":[1]}],\"g\":[{\"i\":[2],\"i\":[3]}]}"), "3"},
    {"recordsAt: /g/*/i", BYTES("{\"g\":[{\"i\":1}]}"), NO_MATCH "\"/g/*/i\"; " PH_SPLIT_HINT},
    {SPLIT "recordsAt: /a/*/b/*/c", BYTES("{\"a\":[{\"b\":[]},{}]}"), ""},
    {SPLIT "recordsAt: /a/*/b/*/c", BYTES("{\"a\":[{\"b\":[]},{\"b\":[{}]},{}]}"),
     NO_STEP "\"c\" of \"/a/*/b/*/c\""},
    {SPLIT "recordsAt: /*/*", BYTES("[[[[1,2],3],[]],[[4]]]"), "1 | 2 | 3 | 4"},
    {SPLIT "recordsAt: [/g/*/after, /g/*/before]",
     BYTES("{\"g\":[{\"before\":1},{\"before\":2,\"after\":3},{\"after\":null,\"before\":4}]}"),
     "1 | 3 | 4"},
    {SPLIT "recordsAt: [/g/*/i, /h/*/i, '']",
     BYTES("{\"g\":[{}],\"h\":[{\"i\":1}]} {\"g\":[{}]} {\"g\":[],\"h\":[{\"i\":2}]}"),
     "1 | {\"g\":[{}]}"},

    {"recordsAt: /b", BYTES("{\"b\":\"\\n {\\\"a\\\":\\\"\\u00e9\\\"} \"}"), "{\"a\":\"\u00e9\"}"},
    {SPLIT "recordsAt: /b/c", BYTES("{\"b\":\"{\\\"c\\\":\\\"[1,{}]\\\"}\"} {\"b\":{\"c\":[2]}}"),
     "1 | {} | 2"},
    {NESTED,
     BYTES("{\"g\":[{\"i\":\"[1]\"},{\"i\":\"[2,\"},\"{\\\"i\\\":3}\",\"x\",{\"i\":\"4\"}]}"),
     "1 | " NO_JSON "\"/g/1/i\", invalid JSON at byte 3: it ends too early | 3 | " NO_JSON
     "\"/g/3\" | " NO_JSON "\"/g/4/i\""},
    {"recordsAt: /b", BYTES("{\"b\":\"{} {}\"}"),
     NO_JSON "\"/b\", invalid JSON at byte 3, near `{}`: more text follows the value"},
    {"recordsAt: [/b/c, '']", BYTES("{\"b\":\"text\"}"), "{\"b\":\"text\"}"},
    {"recordsAt: [/b/c, '']", BYTES("{\"b\":\"{\"}"),
     NO_JSON "\"/b\", invalid JSON at byte 1: it ends too early"},

    {DROP, BYTES(""), "dropped"},
    {DROP, BYTES(BOM " null\r\n"), "dropped"},
    {DROP, BYTES("nulls"), "nulls"},
    {DROP SPLIT, BYTES("null\n"), "dropped"},
    {DROP SPLIT, BYTES("null\nnull"), "null | null"},

    {RAW, BYTES(""), ""},
    {RAW, BYTES(BOM "a\r\n\nb\n"), BOM "a\r\n\nb\n"},
    {RAW SPLIT, BYTES(BOM "a\r\n\r\n\n \nb\rc\r"), "a |   | b\rc"},
};

START_TEST(a_payload_gives_its_records)
{
    configure(examples[_i].settings);
    ck_assert_str_eq(outcome_of(examples[_i].payload), examples[_i].outcome);
}

START_TEST(a_compressed_payload_gives_the_same)
{
    configure(examples[_i].settings);
    if (config.payload.format == PH_FORMAT_RAW)
        config.payload.compression = PH_CODEC_ZLIB;
    ck_assert_str_eq(outcome_of(zlib_of(examples[_i].payload)), examples[_i].outcome);
}

START_TEST(only_json_is_unpacked_by_its_first_bytes)
{
    configure(RAW);
    ck_assert_str_eq(outcome_of(PH_STR("\x1f\x8b text")), "\x1f\x8b text");
}

START_TEST(a_named_codec_holds_for_all_but_an_empty_payload)
{
    configure(DROP "payloadCompression: gzip");
    ck_assert_int_eq(stage_of_failure(PH_STR("{}"), MAX_UNPACKED), PH_FAILED_UNPACK);
    ck_assert_str_eq(outcome_of(PH_STR("")), "dropped");
}

/* The splitter notes the places of up to 16384 records. */
static const unsigned counts[] = {4096, 16383, 16384, 16385, 60000};

START_TEST(any_number_of_records_comes_out_in_order)
{
    configure(BATCH);
    ph_buf payload = {0};
    ph_buf expected = {0};
    for (unsigned n = 0; n < counts[_i]; n++) {
        bool is_last = n % 1000 == 999 || n + 1 == counts[_i];
        ph_buf_printf(&payload, "%s%u%s", n % 1000 ? "," : "[{\"b\":[", n, is_last ? "]}]" : "");
        ph_buf_printf(&expected, "%s%u", n ? " | " : "", n);
    }
    ck_assert(strcmp(outcome_of(zlib_of(ph_buf_str(&payload))), ph_buf_text(&expected)) == 0);
    ph_buf_add_byte(&payload, '{');
    ck_assert_int_eq(stage_of_failure(ph_buf_str(&payload), MAX_UNPACKED), PH_FAILED_PARSE);
    ph_buf_done(&payload);
    ph_buf_done(&expected);
}

static void add_filling(ph_buf *buf, char byte, size_t size)
{
    memset(ph_buf_reserve(buf, size), byte, size);
    buf->size += size;
}

START_TEST(a_record_over_16_mib_fails_alone)
{
    configure(_i ? RAW SPLIT : SPLIT);
    ph_buf payload = {0};
    ph_buf_printf(&payload, "1\n");
    add_filling(&payload, '7', PH_MAX_MESSAGE_SIZE + 1);
    ph_buf_printf(&payload, "\n2");
    ck_assert_str_eq(outcome_of(ph_buf_str(&payload)),
                     "1 | failed: the record is larger than 16 MiB | 2");
    ph_buf_done(&payload);
}

START_TEST(a_string_of_json_over_16_mib_fails_alone)
{
    configure(NESTED);
    ph_buf payload = {0};
    ph_buf_printf(&payload, "{\"g\":[{\"i\":\"[1]\"},{\"i\":\"[");
    add_filling(&payload, ' ', PH_MAX_INNER_SIZE);
    ph_buf_printf(&payload, "]\"},{\"i\":\"[2]\"}]}");
    ck_assert_str_eq(outcome_of(ph_buf_str(&payload)),
                     "1 | failed: " PH_OVERSIZED_INNER_TEXT ": at \"/g/1/i\" | 2");
    ph_buf_done(&payload);
}

START_TEST(unpacking_waits_for_room_and_stops_at_the_maximum)
{
    configure(SPLIT);
    ph_buf payload = {0};
    add_filling(&payload, ' ', MAX_UNPACKED - 1);
    ph_buf_add_byte(&payload, '1');
    ph_str packed = zlib_of(ph_buf_str(&payload));
    ck_assert_int_eq(open_payload(packed, MAX_UNPACKED - 1), PH_READER_NEEDS_ROOM);
    ck_assert_int_eq(open_payload(packed, MAX_UNPACKED), PH_READER_OPEN);
    ck_assert_uint_eq(ph_reader_unpacked_size(reader), MAX_UNPACKED);
    ph_reader_close(reader);

    ph_buf_add_byte(&payload, ' ');
    ck_assert_int_eq(stage_of_failure(zlib_of(ph_buf_str(&payload)), SIZE_MAX), PH_FAILED_UNPACK);
    ph_buf_done(&payload);
}

TCase *splitting_cases(void)
{
    TCase *cases = new_cases("splitting");
    tcase_add_loop_test(cases, a_payload_gives_its_records, 0, PH_COUNT(examples));
    tcase_add_loop_test(cases, a_compressed_payload_gives_the_same, 0, PH_COUNT(examples));
    tcase_add_test(cases, only_json_is_unpacked_by_its_first_bytes);
    tcase_add_test(cases, a_named_codec_holds_for_all_but_an_empty_payload);
    tcase_add_loop_test(cases, any_number_of_records_comes_out_in_order, 0, PH_COUNT(counts));
    tcase_add_loop_test(cases, a_record_over_16_mib_fails_alone, 0, 2);
    tcase_add_test(cases, a_string_of_json_over_16_mib_fails_alone);
    tcase_add_test(cases, unpacking_waits_for_room_and_stops_at_the_maximum);
    return cases;
}
