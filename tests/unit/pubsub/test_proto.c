#include "pubhouse/base/protobuf.h"
#include "suites.h"

#define NINE_FULL_BYTES "\xff\xff\xff\xff\xff\xff\xff\xff\xff"

static const struct {
    ph_str head;
    uint32_t number;
    uint64_t integer;
    size_t size;
} good[] = {
    {BYTES("\x08\x00"), 1, 0, 0},
    {BYTES("\x08\x96\x01"), 1, 150, 0},
    {BYTES("\x08\x81\x80\x00"), 1, 1, 0},
    {BYTES("\x08" NINE_FULL_BYTES "\x01"), 1, UINT64_MAX, 0},
    {BYTES("\x12\x80\x01"), 2, 0, 128},
    {BYTES("\x12\xff\xff\xff\xff\x07"), 2, 0, INT32_MAX},
    {BYTES("\x19"), 3, 0, 8},
    {BYTES("\x1d"), 3, 0, 4},
    {BYTES("\xf8\xff\xff\xff\x0f\x01"), (1 << 29) - 1, 1, 0},
};

static const ph_str bad[] = {
    BYTES("\x00\x01"),                        /* field 0 */
    BYTES("\x88\x80\x80\x80\x10\x01"),        /* a tag of 33 bits */
    BYTES("\x0b\x01"),                        /* a group */
    BYTES("\x0f\x01"),                        /* no such wire type */
    BYTES("\x08" NINE_FULL_BYTES "\x02"),     /* 65 bits */
    BYTES("\x08" NINE_FULL_BYTES "\x81\x00"), /* eleven bytes */
    BYTES("\x12\x80\x80\x80\x80\x08"),        /* a length of 2 GiB */
};

START_TEST(a_head_is_read_only_when_it_is_whole)
{
    ph_str head = good[_i].head;
    ph_proto_field field;
    for (size_t size = 0; size < head.size; size++)
        ck_assert_uint_eq(ph_proto_read_head((ph_str){head.data, size}, &field), 0);
    ck_assert_uint_eq(ph_proto_read_head(head, &field), head.size);
    ck_assert_uint_eq(field.number, good[_i].number);
    ck_assert_uint_eq(field.integer, good[_i].integer);
    ck_assert_uint_eq(field.bytes.size, good[_i].size);
}

START_TEST(a_malformed_head_is_refused)
{
    ph_proto_field field;
    ck_assert_uint_eq(ph_proto_read_head(bad[_i], &field), 0);
}

TCase *proto_tests(void)
{
    TCase *tests = tcase_create("proto");
    tcase_add_loop_test(tests, a_head_is_read_only_when_it_is_whole, 0, PH_COUNT(good));
    tcase_add_loop_test(tests, a_malformed_head_is_refused, 0, PH_COUNT(bad));
    return tests;
}
