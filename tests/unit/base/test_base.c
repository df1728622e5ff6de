#include "pubhouse/base/base64.h"
#include "pubhouse/base/heap.h"
#include "pubhouse/base/loop.h"
#include "runner.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static ph_buf out;

static void capture(ph_log_level level, ph_str line)
{
    (void)level;
    ph_buf_add_str(&out, line);
}

static void set_up(void)
{
    ph_log_configure(PH_LOG_INFO, PH_LOG_TEXT);
    ph_log_divert(capture);
}

static void tear_down(void)
{
    ph_log_flush_counts(PH_NEVER);
    ph_buf_done(&out);
}

static size_t line_count(void)
{
    size_t count = 0;
    for (size_t i = 0; i < out.size; i++)
        count += out.data[i] == '\n';
    return count;
}

static const struct {
    const char *text, *printable, *json;
} escapes[] = {
    {"a\"b\\ \xc3\xa9", "a\"b\\ \xc3\xa9", "\"a\\\"b\\\\ \xc3\xa9\""},
    {"\n\x1b\x7f", "\\n\\x1b\\x7f", "\"\\n\\u001b\\u007f\""},
    {"\xc2\x9b\xe2\x80\xa8", "\\u009b\\u2028", "\"\\u009b\\u2028\""},
    {"\xc0\x80", "\\xc0\\x80", "\"\\ufffd\\ufffd\""},
    {"\xed\xa0\x80", "\\xed\\xa0\\x80", "\"\\ufffd\\ufffd\\ufffd\""},
    {"\xf0\x9f", "\\xf0\\x9f", "\"\\ufffd\\ufffd\""},
};

START_TEST(any_bytes_become_one_line_of_text)
{
    ph_buf_add_printable(&out, ph_str_of(escapes[_i].text));
    ck_assert_str_eq(ph_buf_text(&out), escapes[_i].printable);
    out.size = 0;
    ph_buf_add_json_string(&out, ph_str_of(escapes[_i].text));
    ck_assert_str_eq(ph_buf_text(&out), escapes[_i].json);
}

START_TEST(a_cut_keeps_characters_whole)
{
    static const size_t kept[] = {0, 1, 1, 1, 1, 5, 6, 6};
    ck_assert_uint_eq(ph_str_cut(PH_STR("a\xf0\x9f\x94\x91z"), (size_t)_i).size, kept[_i]);
}

START_TEST(a_stray_byte_is_found_at_any_offset)
{
    char text[] = "plain text, \xc3\xa9, and more plain text";
    ck_assert(ph_is_utf8(ph_str_of(text)) && ph_is_utf8((ph_str){0}));
    for (size_t i = 0; text[i]; i++) {
        char kept = text[i];
        text[i] = '\xff';
        ck_assert(!ph_is_utf8(ph_str_of(text)));
        text[i] = kept;
    }
}

START_TEST(a_copy_is_whole_and_shows_a_byte_beyond_ascii_at_any_offset)
{
    for (size_t size = 0; size < 70; size++) {
        char *from = ph_alloc(size), *to = ph_alloc(size);
        for (size_t odd = 0; odd <= size; odd++) {
            for (size_t i = 0; i < size; i++)
                from[i] = (char)(i == odd ? 0x80 : (i + odd) % 128);
            ck_assert(ph_is_ascii((ph_str){from, size}, to) == (odd == size));
            ck_assert_mem_eq(to, from, size);
        }
        free(from);
        free(to);
    }
}

START_TEST(a_recycled_block_serves_the_next_of_its_size)
{
    ph_heap_tune(PH_MIB << 10);
    for (size_t size = 16; size < 4000; size++) {
        void *block = memset(ph_heap_reuse(size), 1, size);
        ph_heap_recycle(block, size);
        ck_assert_ptr_eq(ph_heap_reuse(size), block);
        ph_heap_recycle(block, size);
    }
    ph_heap_trim();
}

START_TEST(a_varint_is_read_whole_or_not_at_all)
{
    uint64_t written = UINT64_MAX >> _i;
    ph_buf_add_varint(&out, written);
    size_t at = 0;
    uint64_t value;
    ck_assert(!ph_read_varint((ph_str){out.data, out.size - 1}, &at, &value) && at == 0);
    ck_assert(ph_read_varint(ph_buf_str(&out), &at, &value));
    ck_assert(value == written && at == out.size);
}

START_TEST(a_varint_beyond_64_bits_is_refused)
{
    size_t at = 0;
    uint64_t value;
    ck_assert(!ph_read_varint(PH_STR("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x02"), &at, &value));
    ck_assert(!ph_read_varint(PH_STR("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\0"), &at, &value));
}

START_TEST(keys_that_share_a_slot_under_one_seed_spread_under_another)
{
    bool taken[256] = {0};
    size_t slots = 0;
    for (uint64_t n = 0; n < 256 * 256; n++) {
        ph_str key = {(const char *)&n, sizeof n};
        if (ph_hash(key, 1) % 256 == 0) {
            slots += !taken[ph_hash(key, 2) % 256];
            taken[ph_hash(key, 2) % 256] = true;
        }
    }
    ck_assert_uint_gt(slots, 128);
}

START_TEST(backoff_doubles_to_its_cap_with_jitter)
{
    uint64_t random = 1;
    for (unsigned failures = 1; failures < 100; failures++) {
        ph_ms plain = failures > 5 ? 30000 : 1000 << (failures - 1);
        ph_ms wait = ph_backoff(1000, 30000, failures, &random);
        ck_assert_int_ge(wait, plain - plain / 5);
        ck_assert_int_le(wait, PH_MIN(plain + plain / 5, 30000));
    }
    ck_assert_int_ne(ph_backoff(1000, 30000, 9, &random), ph_backoff(1000, 30000, 9, &random));
}

START_TEST(times_are_rfc_3339)
{
    ph_timestamp after = ph_format_time(1768480496789);
    ph_timestamp before = ph_format_time(-1);
    ck_assert_str_eq(after.text, "2026-01-15T12:34:56.789Z");
    ck_assert_str_eq(before.text, "1969-12-31T23:59:59.999Z");
}

START_TEST(a_field_cannot_forge_a_line_or_another_field)
{
    ph_info("event", PH_TEXT("a", "x\nlevel=error"), PH_TEXT("b", ""), PH_INT("c", -1));
    ck_assert_str_eq(strstr(ph_buf_text(&out), " level="),
                     " level=info msg=event a=\"x\\nlevel=error\" b=\"\" c=-1\n");
}

START_TEST(a_long_field_is_cut)
{
    static char text[5000];
    memset(text, 'x', sizeof text - 1);
    ph_info("event", PH_TEXT("a", text));
    ck_assert_uint_lt(out.size, 1200);
    ck_assert_ptr_nonnull(strstr(ph_buf_text(&out), "x...\"\n"));
}

START_TEST(repeats_are_counted)
{
    for (int i = 0; i < 100; i++)
        ph_warn_counted("failure", PH_TEXT("where", i < 99 ? "here" : "there"), PH_INT("i", i));
    ck_assert_uint_eq(line_count(), 2);
    ph_log_flush_counts(ph_now() + 61 * PH_SECOND);
    ck_assert_uint_eq(line_count(), 3);
    ck_assert_ptr_nonnull(strstr(ph_buf_text(&out), "where=here i=98 repeated=98\n"));
}

START_TEST(a_cause_is_more_than_its_values_ids_and_quantities)
{
    const char *const summaries[] = {"c1 took 3 ms",       "c1 took 12.5 ms",
                                     "c2 took 3 ms",       "Code: 7. It failed",
                                     "Code: 8. It failed", "Code: 8. It failed"};
    for (size_t i = 0; i < PH_COUNT(summaries); i++) {
        char varying[] = {'x', (char)('a' + i), 0};
        ph_warn_counted("failure", PH_MESSAGE_ID(ph_str_of(varying)),
                        PH_CAUSE(varying, summaries[i]));
    }
    ck_assert_uint_eq(line_count(), 4);
    ck_assert_ptr_null(strstr(ph_buf_text(&out), "error=x"));
}

START_TEST(a_flood_of_causes_is_bounded_and_hides_no_other_message)
{
    for (int i = 0; i < 10 * PH_MAX_LOG_KINDS; i++) {
        char name[16];
        snprintf(name, sizeof name, "c%d", i);
        ph_warn_counted("flood", PH_TEXT("column", name));
    }
    ck_assert_uint_eq(line_count(), PH_MAX_LOG_KINDS + 1);
    ck_assert(ph_warning_repeats("flood", 7) && !ph_warning_repeats("other", 7));
    ph_warn_counted("other", PH_OF_KIND(7));
    ck_assert(ph_warning_repeats("other", 7) && !ph_warning_repeats("other", 8));
    ph_log_flush_counts(PH_NEVER);
    ck_assert_uint_eq(line_count(), PH_MAX_LOG_KINDS + 4);
    ck_assert_ptr_nonnull(strstr(ph_buf_text(&out), "column=c1999 repeated=1800\n"));
}

typedef struct {
    ph_watch *watches[2];
    int calls;
} watch_pair;

static void free_both(void *context, int fd, short ready)
{
    (void)fd, (void)ready;
    watch_pair *both = context;
    both->calls++;
    ph_watch_free(both->watches[0]);
    ph_watch_free(both->watches[1]);
}

START_TEST(a_watch_that_is_freed_within_a_turn_is_not_called)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    ph_loop *loop = ph_loop_new();
    watch_pair both = {0};
    for (size_t i = 0; i < 2; i++)
        both.watches[i] = ph_watch_new(loop, ends[i], POLLOUT, free_both, &both);
    ph_loop_turn(loop);
    ck_assert_int_eq(both.calls, 1);
    ph_loop_free(loop);
    close(ends[0]);
    close(ends[1]);
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

START_TEST(a_timer_fires_from_the_loop_and_not_early)
{
    bool soon = false;
    bool never = false;
    ph_loop *loop = ph_loop_new();
    ph_timer *timers[] = {ph_timer_new(loop, set_flag, &soon),
                          ph_timer_new(loop, set_flag, &never)};
    ph_ms due = ph_now() + 20;
    ph_timer_set(timers[0], due);
    ph_timer_set(timers[1], 0);
    ph_timer_set(timers[1], PH_NEVER);
    while (!soon)
        ph_loop_turn(loop);
    ck_assert(ph_now() >= due && !never);
    ph_timer_free(timers[0]);
    ph_timer_free(timers[1]);
    ph_loop_free(loop);
}

static const struct {
    const char *text;
    const char *bytes; /* NULL if the text is refused */
} base64_texts[] = {
    {"", ""},
    {"QQ==", "A"},
    {"QQ", "A"},
    {"QUI=", "AB"},
    {"QU\r\nJD\n", "ABC"},
    {"+/8=", "\xfb\xff"},
    {"-_8", "\xfb\xff"},
    {"Q", NULL},
    {"QQ=", NULL},
    {"QUJD==", NULL},
    {"QQ==QQ==", NULL},
    {"QU JD", NULL},
};

START_TEST(base64_has_either_alphabet_and_right_padding_or_none)
{
    bool is_read = ph_base64_decode(ph_str_of(base64_texts[_i].text), &out);
    ck_assert_pstr_eq(is_read ? ph_buf_text(&out) : NULL, base64_texts[_i].bytes);
}
END_TEST

START_TEST(only_plain_base64_is_written_with_padding)
{
    ph_buf_add_base64(&out, PH_STR("\xfb\xff"));
    ph_buf_add_base64url(&out, PH_STR("\xfb\xff"));
    ck_assert_str_eq(ph_buf_text(&out), "+/8=-_8");
}
END_TEST

START_TEST(a_line_may_be_empty_or_lack_its_end)
{
    ph_str text = ph_str_without_bom(PH_STR("\xef\xbb\xbfx\r\n\n y"));
    while (text.size > 0) {
        ph_buf_add_str(&out, ph_str_take_line(&text));
        ph_buf_add_byte(&out, '|');
    }
    ck_assert_str_eq(ph_buf_text(&out), "x|| y|");
}
END_TEST

static const struct {
    const char *pattern;
    const char *matching;
    const char *other;
} patterns[] = {
    {"", "", "a"},
    {"a", "a", "A"},
    {"a**", "a", ""},
    {"*ab", "aabab", "aba"},
    {"a*b*c", "acbbc", "acb"},
    {"?", "\u20ac", "ab"},
    {"*??", "\u20ac\xff", "\u20ac"},
    {"\\*\\?\\\\", "*?\\", "ab\\"},
    {"a\\", "a\\", "a"},
    {"[ab]", "[ab]", "a"},
};

START_TEST(a_pattern_matches_the_whole_text)
{
    ph_str matching = ph_str_of(patterns[_i].matching);
    ph_str other = ph_str_of(patterns[_i].other);
    ck_assert(ph_str_matches(matching, patterns[_i].pattern));
    ck_assert(!ph_str_matches(other, patterns[_i].pattern));

    ph_buf_add_as_pattern(&out, matching.data);
    ck_assert(ph_str_matches(matching, ph_buf_text(&out)) && !ph_str_matches(other, out.data));
}
END_TEST

START_TEST(many_stars_take_no_long_search)
{
    for (int i = 0; i < 10000; i++)
        ph_buf_add_byte(&out, 'a');
    ck_assert(!ph_str_matches(ph_buf_str(&out), "*a*a*a*a*a*a*a*a*b"));
}
END_TEST

START_TEST(controls_are_those_of_ascii_and_latin_1)
{
    for (unsigned code = 0; code <= 0xff; code++) {
        out.size = 0;
        if (code >= 0x80)
            ph_buf_add_byte(&out, (uint8_t)(0xc0 | code >> 6));
        ph_buf_add_byte(&out, (uint8_t)(code & (code >= 0x80 ? 0xbf : 0x7f)));
        ck_assert(ph_has_controls(ph_buf_str(&out)) ==
                  (code < ' ' || (code >= 0x7f && code < 0xa0)));
    }
    ck_assert(!ph_has_controls(PH_STR("\u20ac")));
}
END_TEST

void test_suites(SRunner *runner)
{
    TCase *cases = tcase_create("base");
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_loop_test(cases, any_bytes_become_one_line_of_text, 0, PH_COUNT(escapes));
    tcase_add_loop_test(cases, a_cut_keeps_characters_whole, 0, 8);
    tcase_add_test(cases, a_stray_byte_is_found_at_any_offset);
    tcase_add_test(cases, a_copy_is_whole_and_shows_a_byte_beyond_ascii_at_any_offset);
    tcase_add_test(cases, a_recycled_block_serves_the_next_of_its_size);
    tcase_add_loop_test(cases, a_varint_is_read_whole_or_not_at_all, 0, 64);
    tcase_add_test(cases, a_varint_beyond_64_bits_is_refused);
    tcase_add_test(cases, keys_that_share_a_slot_under_one_seed_spread_under_another);
    tcase_add_test(cases, backoff_doubles_to_its_cap_with_jitter);
    tcase_add_loop_test(cases, base64_has_either_alphabet_and_right_padding_or_none, 0,
                        PH_COUNT(base64_texts));
    tcase_add_test(cases, only_plain_base64_is_written_with_padding);
    tcase_add_test(cases, a_line_may_be_empty_or_lack_its_end);
    tcase_add_loop_test(cases, a_pattern_matches_the_whole_text, 0, PH_COUNT(patterns));
    tcase_add_test(cases, many_stars_take_no_long_search);
    tcase_add_test(cases, controls_are_those_of_ascii_and_latin_1);
    tcase_add_test(cases, times_are_rfc_3339);
    tcase_add_test(cases, a_field_cannot_forge_a_line_or_another_field);
    tcase_add_test(cases, a_long_field_is_cut);
    tcase_add_test(cases, repeats_are_counted);
    tcase_add_test(cases, a_cause_is_more_than_its_values_ids_and_quantities);
    tcase_add_test(cases, a_flood_of_causes_is_bounded_and_hides_no_other_message);
    tcase_add_test(cases, a_watch_that_is_freed_within_a_turn_is_not_called);
    tcase_add_test(cases, a_timer_fires_from_the_loop_and_not_early);
    Suite *suite = suite_create("base");
    suite_add_tcase(suite, cases);
    srunner_add_suite(runner, suite);
}
