/* The pass through a message's records. */
#include "conversion.h"
#include "one_config.h"
#include "pubhouse/convert/pass.h"

static ph_config config;
static ph_reader *reader;
static ph_converter *converters[2]; /* of the table `other`, and of the default one */
static ph_pass *pass;
static ph_message message;
static ph_buf rows;
static ph_record_counts counts;

static ph_converter *converter_of(void *owner, size_t target, const ph_record *record)
{
    (void)owner, (void)record;
    return converters[!ph_texts_equal(config.targets[target].table, "other")];
}

static void set_up(void)
{
    ph_buf problems = {0};
    ph_config_source source = {
        .path = "f",
        .text = PH_STR("{clickHouseTable: t, splitMessages: true, routes:"
                       " [{when: {/id: 0}, drop: true}, {when: {/id: 9}, table: other}]}"),
    };
    ck_assert_msg(load_one_config(&config, &source, &problems), "%s", ph_buf_text(&problems));
    ph_record_rules rules = ph_record_rules_of(&config);
    reader = ph_reader_new(&rules, PH_MIB, &(ph_error){0});
    converters[0] = NULL;
    converters[1] = compile(&(conversion){.structure = "id UInt8"});
    pass = ph_pass_new(reader, converter_of, NULL);
    counts = (ph_record_counts){0};
}

static void tear_down(void)
{
    ph_pass_free(pass);
    ph_converter_free(converters[0]);
    ph_converter_free(converters[1]);
    ph_reader_free(reader);
    ph_config_done(&config);
    ph_buf_done(&rows);
}

static void open_text(const char *payload)
{
    message = (ph_message){.data = ph_str_of(payload)};
    ck_assert_int_eq(ph_reader_open(reader, &message, SIZE_MAX), PH_READER_OPEN);
}

static void take_all(const char *payload)
{
    open_text(payload);
    while (ph_pass_has_record(pass)) {
        ph_pass_convert(pass, PH_MIB, &rows);
        ph_pass_count(pass, &counts);
    }
    ph_pass_end(pass);
}

START_TEST(each_record_is_counted_by_its_fate)
{
    take_all("[{\"id\":1}, {\"id\":0}, {\"id\":9}, {\"id\":300}, {\"id\":2}]");
    take_all("[{");
    take_all("[]");
    ph_record_counts want = {
        .rows = 2, .only_routed = 1, .dropped = 1, .failed = 2, .unreadable = 1};
    ck_assert_mem_eq(&counts, &want, sizeof want);
    ck_assert(ph_str_equal(ph_buf_str(&rows), PH_STR("\1\2")));
}

START_TEST(a_record_stays_in_hand_and_counts_by_its_latest_result)
{
    open_text("[{\"id\":300}, {\"id\":2}]");
    ck_assert_int_eq(ph_pass_convert(pass, 0, &rows)->fate, PH_RECORD_ROUTED);
    ck_assert_int_eq(ph_pass_convert(pass, PH_MIB, &rows)->conversion, PH_MISMATCH);
    ph_converter_free(converters[1]);
    converters[1] = compile(&(conversion){.structure = "id UInt16"});
    ck_assert(ph_str_equal(ph_pass_convert(pass, PH_MIB, &rows)->row, PH_STR("\x2c\x01")));
    ph_pass_count(pass, &counts);
    ph_pass_end(pass);
    ck_assert_mem_eq(&counts, &(ph_record_counts){.rows = 1}, sizeof counts);
}

START_TEST(a_record_can_be_skipped_before_or_after_it_is_read)
{
    open_text("[{\"id\":1}, {\"id\":2}, {\"id\":3}]");
    ph_pass_skip(pass);
    ck_assert_int_eq(ph_pass_convert(pass, 0, &rows)->record.number, 1);
    ph_pass_skip(pass);
    ck_assert(ph_str_equal(ph_pass_convert(pass, PH_MIB, &rows)->row, PH_STR("\3")));
    ck_assert_int_eq(ph_pass_number(pass), 2);
    ph_pass_end(pass);
}

TEST_CASE(passes)
{
    TCase *tests = tcase_create("pass");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, each_record_is_counted_by_its_fate);
    tcase_add_test(tests, a_record_stays_in_hand_and_counts_by_its_latest_result);
    tcase_add_test(tests, a_record_can_be_skipped_before_or_after_it_is_read);
    return tests;
}
