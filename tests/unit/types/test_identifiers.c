#include "suites.h"

#define COLOURS "Enum8('red' = 1, '' = 0, '5' = -128, 'it\\'s' = 127)"

static const example examples[] = {
    {"Bool", "true", "1"},
    {"Bool", "false", "0"},
    {"Bool", "\"TRUE\"", "1"},
    {"Bool", "\"fAlse\"", "0"},
    {"Bool", "\"1\"", "1"},
    {"Bool", "0", "0"},
    {"Bool", "2", "!true, false, 0 or 1"},
    {"Bool", "-1", "!"},
    {"Bool", "0.5", "!"},
    {"Bool", "\"\"", "!"},
    {"Bool", "\"yes\"", "!"},

    {COLOURS, "\"red\"", "1"},
    {COLOURS, "\"\"", "0"},
    {COLOURS, "\"it's\"", "127"},
    {COLOURS, "\"5\"", "-128"},
    {COLOURS, "-128", "-128"},
    {COLOURS, "1.0", "1"},
    {COLOURS, "5", "!value of a member"},
    {COLOURS, "257", "!value"},
    {COLOURS, "65537", "!value"},
    {COLOURS, "true", "!value"},
    {COLOURS, "\"1\"", "1"},
    {COLOURS, "\"2\"", "!name of a member"},
    {COLOURS, "\"true\"", "!name of a member"},
    {"IPv4", "\"::FFFF:c000:201\"", "x010200c0"},
    {"IPv4", "\"::192.0.2.1\"", "!IPv4 address"},
    {COLOURS, "\"Red\"", "!name"},
    {"Enum16('a' = -32768)", "\"a\"", "x0080"},

    {"UUID", "\"00112233-4455-6677-8899-aabbccddeeff\"", "x7766554433221100ffeeddccbbaa9988"},
    {"UUID", "\"00112233445566778899AABBCCDDEEFF\"", "x7766554433221100ffeeddccbbaa9988"},
    {"UUID", "\"00112233-4455-6677-8899-aabbccddeefg\"", "!not a UUID"},
    {"UUID", "\"0011223-34455-6677-8899-aabbccddeeff\"", "!"},
    {"UUID", "\"00112233-4455-6677-8899-aabbccddeef\"", "!"},
    {"UUID", "\"00112233-4455-6677-8899-aabbccdd\"", "!"},
    {"UUID", "11112233445566778899112233445566", "!"},
    {"UUID", "\"\"", "!"},

    {"IPv4", "\"192.0.2.1\"", "x010200c0"},
    {"IPv4", "\"192.0.2.010\"", "!IPv4"},
    {"IPv4", "\"192.0.2\"", "!"},
    {"IPv4", "\"192.0.2.1:80\"", "!"},
    {"IPv4", "\"::1\"", "!"},
    {"IPv4", "\"\"", "!"},
    {"IPv4", "1", "!"},
    {"IPv6", "\"2001:DB8::1\"", "x20010db8000000000000000000000001"},
    {"IPv6", "\"192.0.2.1\"", "x00000000000000000000ffffc0000201"},
    {"IPv6", "\"0000:0000:0000:0000:0000:ffff:192.168.100.200\"",
     "x00000000000000000000ffffc0a864c8"},
    {"IPv6", "\"fe80::1%eth0\"", "!IP address"},
    {"IPv6", "\"0000:0000:0000:0000:0000:ffff:192.168.100.2000\"", "!"},
};

START_TEST(an_example_holds)
{
    check_example(&examples[_i], PH_EPOCH_AUTO);
}

START_TEST(a_zero_byte_does_not_end_an_address)
{
    ph_type *type = parse_type("IPv4");
    struct scalar value = {SCALAR_STRING, PH_STR("192.0.2.1\0x"), &(struct scalar_rules){0}};
    char bytes[MAX_SCALAR_SIZE];
    ck_assert(!what_fits(type).scalar(type, &value, &(struct scalar_out){.bytes = bytes}));
    ph_type_free(type);
}

START_TEST(the_zero_of_an_enum_is_its_lowest_member)
{
    ph_type *type = parse_type("Enum16('a' = 7, 'b' = -300, 'c' = 0)");
    int16_t zero;
    scalar_zero(type, (char *)&zero);
    ck_assert_int_eq(zero, -300);
    ph_type_free(type);
}

TCase *identifier_tests(void)
{
    TCase *tests = tcase_create("identifiers");
    ADD_EXAMPLES(tests, an_example_holds, examples);
    tcase_add_test(tests, a_zero_byte_does_not_end_an_address);
    tcase_add_test(tests, the_zero_of_an_enum_is_its_lowest_member);
    return tests;
}
