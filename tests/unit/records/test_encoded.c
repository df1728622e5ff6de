/* Avro and Protobuf: encodings, framings, and the schemas that are kept. */
#include "suites.h"

#include <stdio.h>

#define SPLIT "splitMessages: true\n"
#define AVRO "payloadFormat: avro\n"
#define PROTOBUF "payloadFormat: protobuf\n"
#define JSON "payloadEncoding: json\n"
#define DELIMITED PROTOBUF SPLIT "payloadEncoding: delimited\n"
#define CONTAINER AVRO SPLIT "payloadEncoding: container\n"

#define LONGS "{\"type\":\"array\",\"items\":\"long\"}"
#define RECORD(type)                                                                               \
    "{\"type\":\"record\",\"name\":\"r\",\"fields\":[{\"name\":\"a\",\"type\":" type "}]}"
#define PROTO "syntax = \"proto3\"; message M { int32 a = 1; } message N { repeated int32 b = 1; }"
#define MARKER "0123456789abcdef"
#define HEADER(type)                                                                               \
    "Obj\x01\x02\x16"                                                                              \
    "avro.schema\x0c\"" type "\"\0" MARKER

static const struct {
    const char *schema;
    example example;
} examples[] = {
    {RECORD("\"long\""), {AVRO, BYTES("\x02"), "{\"a\":1}"}},
    {RECORD("\"long\""),
     {AVRO SPLIT, BYTES("\x02\x04"),
      "refused: bytes are left over after the Avro record: 1 of 2; another schema may have written "
      "them"}},
    {RECORD(LONGS), {AVRO SPLIT "recordsAt: /a", BYTES("\x04\x02\x04\0"), "1 | 2"}},
    {RECORD(LONGS), {AVRO SPLIT "recordsAt: /a", BYTES("\0"), ""}},
    {LONGS, {AVRO SPLIT, BYTES("\x04\x02\x04\0"), "1 | 2"}},
    {LONGS, {AVRO SPLIT JSON, BYTES("[1,2] [] [3]"), "1 | 2 | 3"}},
    {RECORD("[\"null\",\"long\"]"), {AVRO JSON, BYTES("{\"a\":{\"long\":1}}"), "{\"a\":1}"}},
    {RECORD("\"long\""), {AVRO JSON "emptyMessage: drop", BYTES("null"), "dropped"}},
    {RECORD("\"long\""),
     {AVRO "routes: [{when: {/a: -1}, table: t}]", BYTES("\x01"), "t {\"a\":-1}"}},

    {NULL, {CONTAINER, BYTES(HEADER("long") "\x04\x04\x02\x04" MARKER), "1 | 2"}},
    {NULL, {CONTAINER, BYTES(HEADER("long")), ""}},
    {NULL,
     {CONTAINER, BYTES(HEADER("long") "\x02\x04\x02\x04" MARKER),
      "refused: bytes are left over after the Avro record: 1 of 2; another schema may have written "
      "them"}},

    {PROTO, {PROTOBUF "emptyMessage: drop", BYTES(""), "{\"a\":0}"}},
    {PROTO,
     {PROTOBUF SPLIT "protobufMessage: N\nrecordsAt: /b", BYTES("\x08\x01\x08\x02"), "1 | 2"}},
    {PROTO, {DELIMITED, BYTES("\x02\x08\x01\0\x02\x08\x02"), "{\"a\":1} | {\"a\":0} | {\"a\":2}"}},
    {PROTO, {DELIMITED, BYTES(""), ""}},
    {PROTO,
     {DELIMITED "protobufMessage: N\nrecordsAt: /b",
      BYTES("\0\x04\x08\x01\x08\x02\0\x02\x08\x03\0"), "1 | 2 | 3"}},
    {PROTO,
     {DELIMITED, BYTES("\x02\x08\x01\x03\x08"),
      "refused: cannot read delimited Protobuf: a message's length goes past the end of the "
      "payload; it is value 1 of the payload, counting from 0"}},
    {PROTO, {PROTOBUF SPLIT JSON, BYTES("{}\n[{\"a\":\"2\"}]\n"), "{\"a\":0} | {\"a\":2}"}},
    {PROTO,
     {PROTOBUF SPLIT JSON, BYTES("{}\n{"), "refused: invalid JSON at byte 4: it ends too early"}},
};

static void name_revision(const char *revision)
{
    set_attribute(PH_SCHEMA_NAME_ATTRIBUTE, "s");
    set_attribute(PH_SCHEMA_REVISION_ATTRIBUTE, revision);
}

static void add_revision(const char *revision, const char *definition)
{
    name_revision(revision);
    ph_schema_tag tag = ph_schema_tag_of(&message);
    ph_schema_store_add(ph_reader_schemas(reader), &tag, config.payload.format,
                        ph_str_of(definition), NULL);
}

START_TEST(a_payload_gives_its_records)
{
    configure(examples[_i].example.settings);
    if (examples[_i].schema)
        add_revision("1", examples[_i].schema);
    for (int pass = 0; pass < 2; pass++)
        ck_assert_str_eq(outcome_of(examples[_i].example.payload), examples[_i].example.outcome);
}

START_TEST(a_json_value_that_does_not_fit_the_schema_fails_alone)
{
    configure(PROTOBUF SPLIT JSON);
    add_revision("1", PROTO);
    const char *outcome = outcome_of(PH_STR("{\"a\":1} {\"a\":\"x\"} {\"a\":3}"));
    ck_assert_ptr_eq(strstr(outcome, "{\"a\":1} | failed: "), outcome);
    ck_assert_str_eq(strrchr(outcome, '|'), "| {\"a\":3}");
}

#define SET_SPLIT "; for several records in a message, set splitMessages: true"

/* Here the outcome is how the error ends. */
static const struct {
    const char *schema;
    example example;
} hints[] = {
    {PROTO, {PROTOBUF, BYTES("{}"), "; if it is JSON, set payloadEncoding: json"}},
    {RECORD("\"long\""), {AVRO, BYTES("{}"), "; if it is JSON, set payloadEncoding: json"}},
    {PROTO, {PROTOBUF, BYTES("\0\0\0\0\7"), "Confluent's schema id, which is not supported"}},
    {PROTO, {PROTOBUF, BYTES("\x1f\x8b\x08"), "set payloadCompression: gzip"}},
    {PROTO, {DELIMITED, BYTES("\x1f\x8b\x08"), "set payloadCompression: gzip"}},
    {PROTO, {PROTOBUF JSON, BYTES("\x04\x22\x4d\x18"), "set payloadCompression: lz4"}},
    {RECORD("\"long\""), {AVRO, BYTES("\x28\xb5\x2f\xfd"), "set payloadCompression: zstd"}},
    {NULL, {CONTAINER, BYTES("\x78\x9c"), "set payloadCompression: zlib"}},
    {PROTO, {PROTOBUF JSON, BYTES("{}\n{}"), SET_SPLIT}},
    {PROTO, {PROTOBUF JSON, BYTES(" [{}]"), SET_SPLIT}},
    {RECORD("\"long\""), {AVRO JSON, BYTES("{\"a\":1}{\"a\":2}"), SET_SPLIT}},
    {RECORD("\"long\""), {AVRO JSON, BYTES("[{\"a\":1}]"), SET_SPLIT}},
};

START_TEST(an_error_names_the_setting_that_may_fix_it)
{
    const example *given = &hints[_i].example;
    configure(given->settings);
    if (hints[_i].schema)
        add_revision("1", hints[_i].schema);
    const char *end = strstr(outcome_of(given->payload), given->outcome);
    ck_assert_pstr_eq(end, given->outcome);
}

START_TEST(the_summary_of_a_wrong_wire_type_names_the_field_and_no_key)
{
    configure(PROTOBUF);
    add_revision("1", "syntax = 'proto3'; message M { map<string, M> a = 1; bool b = 2; }");
    ck_assert_ptr_nonnull(strstr(outcome_of(PH_STR("\x0a\x07\x0a\x01k\x12\x02\x12\0")), "$.a.k.b"));
    ck_assert_str_eq(
        refusal.summary,
        "invalid Protobuf: field $.a.*.b: it has wire type 2 (length-delimited), but the"
        " schema's bool has wire type 0 (varint)");
    outcome_of(PH_STR("\x10"));
    ck_assert_ptr_nonnull(strstr(refusal.summary, "invalid Protobuf: field $.b: "));
}

START_TEST(a_record_has_its_own_bytes_unless_it_is_a_part)
{
    configure(_i ? DELIMITED "protobufMessage: N\nrecordsAt: /b" : DELIMITED);
    add_revision("1", PROTO);
    ph_record record;
    ck_assert_int_eq(open_payload(PH_STR("\x02\x08\x01\x02\x08\x02"), 1), PH_READER_OPEN);
    ph_reader_skip(reader);
    ck_assert(ph_reader_next(reader, &record, &(size_t){0}, &refusal) == PH_READ_ROUTED &&
              record.number == 1);
    ck_assert(_i ? !record.bytes.data : ph_str_equal(record.bytes, PH_STR("\x08\x02")));
}

START_TEST(old_revisions_make_way_but_not_the_one_in_use)
{
    configure(DELIMITED);
    add_revision("in use", PROTO);
    ck_assert_int_eq(open_payload(PH_STR("\0\0"), 1), PH_READER_OPEN);
    char revision[16];
    for (int i = 0; i < 2000; i++) {
        snprintf(revision, sizeof revision, "%d", i);
        add_revision(revision, PROTO);
    }
    ph_record record;
    ck_assert(ph_reader_next(reader, &record, &(size_t){0}, &refusal) == PH_READ_ROUTED);
    ph_reader_close(reader);
    name_revision("1800");
    ck_assert_str_eq(outcome_of(PH_STR("\0")), "{\"a\":0}");
    name_revision("0");
    ck_assert_str_eq(outcome_of(PH_STR("\0")), "needs a schema");
}

/* Each record is four bytes, and an array of 65,535 nulls. */
START_TEST(a_container_that_decodes_without_end_is_refused)
{
    configure(CONTAINER);
    ph_buf file = {0};
    ph_buf_add_str(&file,
                   PH_STR("Obj\x01\x02\x16"
                          "avro.schema\x3e{\"type\":\"array\",\"items\":\"null\"}\0" MARKER));
    for (int i = 0; i < 100000; i++)
        ph_buf_add_str(&file, PH_STR("\x02\x08\xfe\xff\x07\0" MARKER));
    config.payload.split = false; /* counting the elements would take long under sanitizers */
    ck_assert_str_eq(outcome_of(ph_buf_str(&file)),
                     "refused: the payload is over 512 MiB once decoded");
    ph_buf_done(&file);
}

/* The first are saved when they are checked, and the others are decoded again. */
START_TEST(a_payload_of_many_values_gives_each_once)
{
    configure(DELIMITED);
    add_revision("1", PROTO);
    ph_buf payload = {0}, want = {0};
    for (unsigned i = 0; i < 20000; i++) {
        ph_buf_add_varint(&payload, 1 + ph_varint_size(i));
        ph_buf_add_byte(&payload, 0x08);
        ph_buf_add_varint(&payload, i);
        ph_buf_separate(&want, " | ");
        ph_buf_printf(&want, "{\"a\":%u}", i);
    }
    ck_assert(ph_str_is(ph_buf_str(&want), outcome_of(ph_buf_str(&payload))));
    ph_buf_add_byte(&payload, 1);
    ck_assert(ph_starts_with(outcome_of(ph_buf_str(&payload)), "refused"));
    ck_assert_str_eq(outcome_of(PH_STR("\x02\x08\x07")), "{\"a\":7}");
    ph_buf_done(&payload);
    ph_buf_done(&want);
}

TCase *encoded_cases(void)
{
    TCase *cases = new_cases("encoded");
    tcase_add_loop_test(cases, a_payload_gives_its_records, 0, PH_COUNT(examples));
    tcase_add_test(cases, a_json_value_that_does_not_fit_the_schema_fails_alone);
    tcase_add_test(cases, the_summary_of_a_wrong_wire_type_names_the_field_and_no_key);
    tcase_add_loop_test(cases, a_record_has_its_own_bytes_unless_it_is_a_part, 0, 2);
    tcase_add_test(cases, old_revisions_make_way_but_not_the_one_in_use);
    tcase_add_test(cases, a_container_that_decodes_without_end_is_refused);
    tcase_add_loop_test(cases, an_error_names_the_setting_that_may_fix_it, 0, PH_COUNT(hints));
    tcase_add_test(cases, a_payload_of_many_values_gives_each_once);
    return cases;
}
