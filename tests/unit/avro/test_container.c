#include "suites.h"

#include "records/avro/container.h"

#define MARKER "0123456789abcdef"
#define SCHEMA                                                                                     \
    "\x16"                                                                                         \
    "avro.schema"                                                                                  \
    "\x0a"                                                                                         \
    "\"int\""
#define HEADER "Obj\x01\x02" SCHEMA "\x00" MARKER
#define HEADER_WITH(size, codec)                                                                   \
    "Obj\x01\x04" SCHEMA "\x14"                                                                    \
    "avro.codec" size codec "\x00" MARKER
#define TWICE(block) block MARKER block MARKER
#define BYTES(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

/* Each has the records 1, 2, 3, 1, 2, 3. */
static const ph_str files[] = {
    BYTES(HEADER TWICE("\x06\x06\x02\x04\x06")),
    BYTES(HEADER_WITH("\x08", "null") "\x00\x00" MARKER TWICE("\x06\x06\x02\x04\x06")),
    BYTES("Obj\x01\x01\x24" SCHEMA "\x02\x02k\x20" MARKER
          "\x00" MARKER TWICE("\x06\x06\x02\x04\x06")),
    BYTES(HEADER_WITH("\x0e", "deflate") TWICE("\x06\x0a\x63\x62\x61\x03\x00")),
    BYTES(HEADER_WITH("\x0c", "snappy") TWICE("\x06\x12\x03\x08\x02\x04\x06\x71\xca\x6d\x4d")),
    BYTES(HEADER_WITH("\x12", "zstandard")
              TWICE("\x06\x18\x28\xb5\x2f\xfd\x20\x03\x19\x00\x00\x02\x04\x06")),
};

static const struct {
    ph_str file;
    const char *cause;
} broken[] = {
    {BYTES(""), "not an Avro container"},
    {BYTES("Obj\x01\x00" MARKER), "header: there is no schema"},
    {BYTES("Obj\x01\xfe\xff\xff\xff\x0f" SCHEMA), "header: the data ends too early"},
    {BYTES(HEADER_WITH("\x0a", "bzip2")), "the codec \"bzip2\" is not supported"},
    {BYTES(HEADER "\x02\x02\x02" MARKER "\x02\x02\x02"
                  "0123456789ABCDEF"),
     "block 2 of the Avro container: the sync marker"},
    {BYTES(HEADER "\x02\x01"), "a length is negative"},
    {BYTES(HEADER "\x01\x00" MARKER), "0 bytes cannot be -1 records"},
    {BYTES(HEADER "\x00\x02\x02" MARKER), "1 bytes cannot be 0 records"},
    {BYTES(HEADER "\x04\x02\x02" MARKER), "1 bytes cannot be 2 records"},
    {BYTES(HEADER TWICE("\x80\x80\x08\x00")), "more than 65536 records take no bytes"},
    {BYTES(HEADER_WITH("\x0e", "deflate") "\x02\x02\xff" MARKER), "block 1"},
    {BYTES(HEADER_WITH("\x0c", "snappy") "\x02\x02\x00" MARKER), "there is no checksum"},
    {BYTES(HEADER_WITH("\x0c", "snappy") "\x06\x12\x03\x08\x02\x04\x06\x4d\x6d\xca\x71" MARKER),
     "the checksum is wrong"},
};

static ph_unpacker *unpacker;
static struct avro_container container;
static ph_buf records;
static ph_error error;

static void set_up(void)
{
    unpacker = ph_unpacker_new();
}

static void tear_down(void)
{
    ph_unpacker_free(unpacker);
    ph_buf_done(&records);
}

static bool read_file(ph_str file, size_t limit)
{
    return avro_container_read(unpacker, file, limit, &container, &records, &error);
}

START_TEST(the_blocks_are_joined_within_the_limit)
{
    ck_assert(!read_file(files[_i], 5));
    assert_contains(error.text, "more than 5 bytes");
    ck_assert_msg(read_file(files[_i], 6), "%s", error.text);
    ck_assert(ph_str_equal(container.schema, PH_STR("\"int\"")));
    ck_assert_uint_eq(container.count, 6);
    ck_assert_str_eq(ph_buf_text(&records), "\x02\x04\x06\x02\x04\x06");
}

START_TEST(a_file_can_end_only_after_a_marker)
{
    for (ph_str cut = files[_i]; cut.size > strlen(MARKER); cut.size--)
        if (read_file(cut, PH_MIB))
            ck_assert_mem_eq(cut.data + cut.size - strlen(MARKER), MARKER, strlen(MARKER));
    ck_assert(read_file(PH_STR(HEADER), PH_MIB));
    ck_assert_uint_eq(container.count, 0);
}

START_TEST(a_broken_file_is_refused)
{
    ck_assert(!read_file(broken[_i].file, PH_MIB));
    assert_contains(error.text, broken[_i].cause);
}

START_TEST(framings_are_recognised)
{
    assert_contains(avro_framing_hint(files[0]), "payloadEncoding: container");
    assert_contains(avro_framing_hint(PH_STR("\xc3\x01"
                                             "12345678")),
                    "single-object");
    assert_contains(avro_framing_hint(PH_STR("\0\0\x01\x86\xa1\x02")), "Confluent");
    ck_assert_ptr_null(avro_framing_hint(PH_STR("\xc3\x01")));
    ck_assert_ptr_null(avro_framing_hint(PH_STR("\0\0\0\0\0\0")));
    ck_assert_ptr_null(avro_framing_hint((ph_str){0}));
}

TCase *container_tests(void)
{
    TCase *tcase = tcase_create("container");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    ADD_EXAMPLES(tcase, the_blocks_are_joined_within_the_limit, files);
    ADD_EXAMPLES(tcase, a_file_can_end_only_after_a_marker, files);
    ADD_EXAMPLES(tcase, a_broken_file_is_refused, broken);
    tcase_add_test(tcase, framings_are_recognised);
    return tcase;
}
