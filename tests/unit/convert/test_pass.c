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

enum {
    WIDTH = 300, /* more members than are noted of an object */
    RECORDS = 1500,
};

/* A record with some of the columns and other members, in any order and some twice; and its row. */
static void add_random_record(ph_buf *lines, ph_buf *want, bool is_marked, uint64_t *random)
{
    static const size_t lengths[] = {0, 1, 3, 15, 15, 15, 15, 40, 400};
    int values[WIDTH] = {0};
    ph_buf_add_text(lines, "{\"id\":1");
    size_t column = ph_random(random) % WIDTH;
    for (size_t left = lengths[ph_random(random) % PH_COUNT(lengths)]; left > 0; left--) {
        column = (column + (ph_random(random) % 4 ? 1 : ph_random(random) % WIDTH)) % WIDTH;
        values[column] = (int)(ph_random(random) % 8);
        if (values[column] == 0)
            ph_buf_printf(lines, ",\"c%zu\":null", column);
        else if (values[column] == 1)
            ph_buf_printf(lines, ", \"\\u0063%zu\" : 1, \"other\": {\"c0\": [2]}", column);
        else
            ph_buf_printf(lines, ",\"c%zu\":%d", column, values[column]);
    }
    ph_buf_add_text(lines, "}\n");
    for (size_t i = 0; i < WIDTH; i++) {
        ph_buf_add(want, "", is_marked);
        ph_buf_add_byte(want, values[i] == 0);
        ph_buf_add(want, &values[i], values[i] != 0);
    }
    if (is_marked)
        ph_buf_add_byte(want, 1); /* the DEFAULT */
}

/* The splitter, the router and the converter share one reading, as far as there is room to note it.
 * What one record has must not show in the next. */
START_TEST(each_of_many_sparse_records_gets_its_own_row)
{
    ph_buf structure = {0}, lines = {0}, want = {0};
    for (size_t i = 0; i < WIDTH; i++)
        ph_buf_printf(&structure, "%sc%zu Nullable(UInt8)", i ? ", " : "", i);
    if (_i)
        ph_buf_add_text(&structure, ", last UInt8 DEFAULT 1");
    ph_converter_free(converters[1]);
    converters[1] = compile(&(conversion){.structure = ph_buf_text(&structure),
                                          .options.defaults = PH_DEFAULTS_MARKED,
                                          COLUMN_DEFAULT});
    uint64_t random = 1;
    for (size_t i = 0; i < RECORDS; i++)
        add_random_record(&lines, &want, _i, &random);
    take_all(ph_buf_text(&lines));
    ck_assert_uint_eq(counts.rows, RECORDS);
    ck_assert(ph_str_equal(ph_buf_str(&rows), ph_buf_str(&want)));
    ph_buf_done(&structure);
    ph_buf_done(&lines);
    ph_buf_done(&want);
}

TEST_CASE(passes)
{
    TCase *tests = tcase_create("pass");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, each_record_is_counted_by_its_fate);
    tcase_add_test(tests, a_record_stays_in_hand_and_counts_by_its_latest_result);
    tcase_add_test(tests, a_record_can_be_skipped_before_or_after_it_is_read);
    tcase_add_loop_test(tests, each_of_many_sparse_records_gets_its_own_row, 0, 2);
    return tests;
}
