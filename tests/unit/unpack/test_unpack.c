#include "pubhouse/records/compression.h"
#include "runner.h"

#include <libdeflate.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <zstd.h>

#define SNAPPY_MAGIC "\xff\x06\0\0sNaPpY"
#define SKIPPABLE_FRAME "\x53\x2a\x4d\x18\x02\0\0\0hi"

static const struct {
    ph_codec codec;
    const char *name;
    bool declares_size; /* where the format leaves the choice */
} formats[] = {
    {PH_CODEC_GZIP, "gzip", true},         {PH_CODEC_ZLIB, "zlib", false},
    {PH_CODEC_ZSTD, "zstd", true},         {PH_CODEC_ZSTD, "zstd", false},
    {PH_CODEC_LZ4, "lz4", true},           {PH_CODEC_LZ4, "lz4", false},
    {PH_CODEC_SNAPPY, "snappy", true},     {PH_CODEC_RAW_DEFLATE, "deflate", false},
    {PH_CODEC_RAW_SNAPPY, "snappy", true},
};
enum {
    FRAMED_COUNT = 7 /* the formats before the raw ones */
};

static ph_unpacker *unpacker;
static ph_buf plain, packed, out;
static ph_error error;

static void set_up(void)
{
    unpacker = ph_unpacker_new();
}

static void tear_down(void)
{
    ph_unpacker_free(unpacker);
    ph_buf_done(&plain);
    ph_buf_done(&packed);
    ph_buf_done(&out);
}

static ph_str records(size_t count)
{
    plain.size = 0;
    for (size_t i = 0; i < count; i++)
        ph_buf_printf(&plain, "{\"id\":%zu,\"note\":\"%200s\"}\n", i, "x");
    ph_buf_text(&plain);
    return ph_buf_str(&plain);
}

static size_t pack_deflate(ph_codec codec, ph_str text, char *to, size_t room)
{
    struct libdeflate_compressor *packer = libdeflate_alloc_compressor(1);
    size_t size = (codec == PH_CODEC_GZIP ? libdeflate_gzip_compress
                   : codec == PH_CODEC_ZLIB
                       ? libdeflate_zlib_compress
                       : libdeflate_deflate_compress)(packer, text.data, text.size, to, room);
    libdeflate_free_compressor(packer);
    return size;
}

static size_t pack_zstd(bool declares_size, ph_str text, char *to, size_t room)
{
    ZSTD_CCtx *packer = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(packer, ZSTD_c_contentSizeFlag, declares_size);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(packer, to, room, text.data, text.size);
    ZSTD_freeCCtx(packer);
    return size;
}

static uint32_t masked_crc32c(ph_str text)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < text.size; i++) {
        crc ^= (uint8_t)text.data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc & 1 ? crc >> 1 ^ 0x82f63b78 : crc >> 1;
    }
    return (~crc >> 15 | ~crc << 17) + 0xa282ead8;
}

static size_t pack_snappy_frame(ph_str text, char *to, size_t room)
{
    size_t size = sizeof SNAPPY_MAGIC - 1;
    memcpy(to, SNAPPY_MAGIC, size);
    for (size_t at = 0; at < text.size; at += 64 * PH_KIB) {
        ph_str block = {text.data + at, PH_MIN(text.size - at, 64 * PH_KIB)};
        size_t length = room - size - 8;
        snappy_compress(block.data, block.size, to + size + 8, &length);
        uint64_t header = (uint64_t)masked_crc32c(block) << 32 | (length + 4) << 8;
        for (unsigned i = 0; i < 8; i++)
            to[size++] = (char)(header >> 8 * i);
        size += length;
    }
    return size;
}

/* Adds one stream to `packed`. */
static void pack(int format, ph_str text)
{
    size_t room = 2 * text.size + 128 * PH_KIB;
    char *to = ph_buf_reserve(&packed, room);
    bool declares_size = formats[format].declares_size;
    LZ4F_preferences_t lz4 = {.frameInfo.contentSize = declares_size,
                              .frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled};
    switch (formats[format].codec) {
    case PH_CODEC_ZSTD:
        packed.size += pack_zstd(declares_size, text, to, room);
        break;
    case PH_CODEC_LZ4:
        packed.size += LZ4F_compressFrame(to, room, text.data, text.size, &lz4);
        break;
    case PH_CODEC_SNAPPY:
        packed.size += pack_snappy_frame(text, to, room);
        break;
    case PH_CODEC_RAW_SNAPPY:
        snappy_compress(text.data, text.size, to, &room);
        packed.size += room;
        break;
    default:
        packed.size += pack_deflate(formats[format].codec, text, to, room);
    }
}

static ph_unpack_result unpack(ph_codec codec, ph_str bytes, size_t limit)
{
    ph_buf_done(&out);
    return ph_unpack(unpacker, codec, bytes, limit, &out, &error);
}

static void expect(ph_codec codec, ph_str bytes, ph_str text)
{
    ck_assert_msg(unpack(codec, bytes, SIZE_MAX) == PH_UNPACKED, "%s", error.text);
    ck_assert(ph_str_equal(ph_buf_str(&out), text));
}

static void expect_failure(int format, ph_str bytes, const char *cause)
{
    ck_assert_int_eq(unpack(formats[format].codec, bytes, PH_MIB), PH_UNPACK_FAILED);
    ck_assert_msg(strstr(error.text, formats[format].name) && strstr(error.text, cause), "%s",
                  error.text);
    ck_assert_uint_eq(out.size, 0);
}

START_TEST(a_payload_of_any_size_comes_back)
{
    static const size_t counts[] = {0, 1, 100, 3000, 1};
    for (size_t i = 0; i < PH_COUNT(counts); i++) {
        packed.size = 0;
        pack(_i, records(counts[i]));
        ck_assert(_i >= FRAMED_COUNT || ph_codec_of(ph_buf_str(&packed)) == formats[_i].codec);
        expect(formats[_i].codec, ph_buf_str(&packed), ph_buf_str(&plain));
    }
}

START_TEST(concatenated_streams_are_read_to_the_end)
{
    ph_str text = records(1000);
    pack(_i, (ph_str){text.data, text.size - 7});
    pack(_i, PH_STR(""));
    pack(_i, (ph_str){text.data + text.size - 7, 7});
    expect(formats[_i].codec, ph_buf_str(&packed), text);
}

START_TEST(skippable_frames_are_skipped)
{
    ph_buf_add_str(&packed, PH_STR(SKIPPABLE_FRAME));
    pack(_i, PH_STR("a"));
    ph_buf_add_str(&packed, PH_STR(SKIPPABLE_FRAME SKIPPABLE_FRAME));
    pack(_i, PH_STR("b"));
    ph_buf_add_str(&packed, PH_STR(SKIPPABLE_FRAME));
    ck_assert(ph_codec_of(ph_buf_str(&packed)) == formats[_i].codec);
    expect(formats[_i].codec, ph_buf_str(&packed), PH_STR("ab"));
}

START_TEST(snappy_takes_stored_and_padding_chunks)
{
    /* The CRC-32C of these digits is the well-known e3069283. */
    ck_assert_uint_eq(masked_crc32c(PH_STR("123456789")), 0xc78ab0e5);
    expect(PH_CODEC_SNAPPY,
           PH_STR(SNAPPY_MAGIC "\xfe\x01\0\0-\x01\x0d\0\0\xe5\xb0\x8a\307123456789"),
           PH_STR("123456789"));
}

START_TEST(deflate_takes_what_avro_for_python_writes)
{
    pack(1, records(3));
    expect(PH_CODEC_RAW_DEFLATE, (ph_str){packed.data + 2, packed.size - 3}, ph_buf_str(&plain));
}

START_TEST(a_truncated_stream_is_an_error)
{
    pack(_i, records(20));
    for (size_t size = 0; size < packed.size; size++)
        if (formats[_i].codec != PH_CODEC_SNAPPY || size != sizeof SNAPPY_MAGIC - 1)
            expect_failure(_i, (ph_str){packed.data, size}, size > 10 ? "truncated" : "");
    expect(formats[_i].codec, ph_buf_str(&packed), ph_buf_str(&plain));
}

START_TEST(trailing_bytes_are_an_error)
{
    pack(_i, records(20));
    ph_buf_add_str(&packed, PH_STR("\n"));
    bool is_raw_snappy = formats[_i].codec == PH_CODEC_RAW_SNAPPY;
    expect_failure(_i, ph_buf_str(&packed), is_raw_snappy ? "corrupt" : "trailing bytes");
}

START_TEST(a_changed_byte_is_noticed)
{
    pack(_i, PH_STR("The quick brown fox jumps over a lazy dog"));
    packed.data[packed.size - 20] ^= 1;
    expect_failure(_i, ph_buf_str(&packed), "corrupt");
}

START_TEST(another_format_is_named)
{
    expect_failure(_i, PH_STR("{\"a\":1}"), "does not begin as");
    pack(_i ? 0 : 1, records(1));
    expect_failure(_i, ph_buf_str(&packed), _i ? "is gzip" : "is zlib");
}

START_TEST(the_limit_is_exact_and_counts_what_is_there)
{
    pack(_i, records(1000));
    for (size_t spare = 0; spare <= 1; spare++) {
        ph_buf_done(&out);
        ph_buf_add_byte(&out, '>');
        ph_unpack_result result = ph_unpack(unpacker, formats[_i].codec, ph_buf_str(&packed),
                                            plain.size + spare, &out, &error);
        ck_assert_int_eq(result, spare ? PH_UNPACKED : PH_UNPACK_TOO_BIG);
        ck_assert_uint_eq(out.size, spare ? plain.size + 1 : 1);
        ck_assert(out.data[0] == '>' && out.capacity <= plain.size + spare + 1);
    }
    ck_assert_mem_eq(out.data + 1, plain.data, plain.size);
}

START_TEST(a_bomb_is_refused_within_the_limit)
{
    /* 8192 blocks of 128 KiB of one byte, under a window of 1 GiB and with no declared size. */
    ph_buf_add_str(&packed, PH_STR("\x28\xb5\x2f\xfd\0\xa0"));
    for (int i = 1; i <= 8192; i++)
        ph_buf_add(&packed, i < 8192 ? "\x02\0\x10x" : "\x03\0\x10x", 4);
    ck_assert_int_eq(unpack(PH_CODEC_ZSTD, ph_buf_str(&packed), PH_MIB), PH_UNPACK_TOO_BIG);
    ck_assert_uint_le(out.capacity, PH_MIB + 1);
    ck_assert_str_eq(error.text,
                     "cannot unpack zstd: it unpacks to more than the limit of 1048576 bytes");
}

START_TEST(no_json_looks_compressed)
{
    for (const char *first = " \t\r\n{[\"-0123456789tfnNI\xef"; *first; first++) {
        for (int second = 0; second < 256; second++) {
            bool ends_no_number =
                *first == '8' && second && !strchr("0123456789.eE \t\r\n,{[\"-tfnNI", second);
            ph_str start = {(const char[]){*first, (char)second}, 2};
            ck_assert(ends_no_number || ph_codec_of(start) == PH_CODEC_NONE);
        }
    }
    ck_assert(ph_codec_of((ph_str){0}) == PH_CODEC_NONE);
}

void test_suites(SRunner *runner)
{
    TCase *cases = tcase_create("unpack");
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_loop_test(cases, a_payload_of_any_size_comes_back, 0, PH_COUNT(formats));
    tcase_add_loop_test(cases, concatenated_streams_are_read_to_the_end, 0, FRAMED_COUNT);
    tcase_add_loop_test(cases, skippable_frames_are_skipped, 2, 6);
    tcase_add_test(cases, snappy_takes_stored_and_padding_chunks);
    tcase_add_test(cases, deflate_takes_what_avro_for_python_writes);
    tcase_add_loop_test(cases, a_truncated_stream_is_an_error, 0, PH_COUNT(formats));
    tcase_add_loop_test(cases, trailing_bytes_are_an_error, 0, PH_COUNT(formats));
    tcase_add_loop_test(cases, a_changed_byte_is_noticed, 0, FRAMED_COUNT);
    tcase_add_loop_test(cases, another_format_is_named, 0, FRAMED_COUNT);
    tcase_add_loop_test(cases, the_limit_is_exact_and_counts_what_is_there, 0, PH_COUNT(formats));
    tcase_add_test(cases, a_bomb_is_refused_within_the_limit);
    tcase_add_test(cases, no_json_looks_compressed);
    Suite *suite = suite_create("unpack");
    suite_add_tcase(suite, cases);
    srunner_add_suite(runner, suite);
}
