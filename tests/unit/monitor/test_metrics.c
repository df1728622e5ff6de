#include "monitor/metrics.h"
#include "runner.h"

#include <stdio.h>

#define CAUSES "pubhouse_dead_letters_by_cause_total"

static ph_stats stats;
static ph_buf page;

static void tear_down(void)
{
    stats = (ph_stats){0};
    ph_buf_done(&page);
}

static void assert_line(const char *line)
{
    page.size = 0;
    metrics_expose(&(ph_statuses){&(ph_pipeline_status){.stats = stats}, 1}, &page);
    const char *found = strstr(ph_buf_text(&page), line);
    ck_assert_msg(found && found[-1] == '\n' && found[strlen(line)] == '\n', "no line %s", line);
}

START_TEST(a_bucket_counts_all_up_to_its_bound)
{
    static const uint64_t times[] = {0, 125, 126, 250, 251, 131072000, 131072001};
    for (size_t i = 0; i < PH_COUNT(times); i++)
        ph_histogram_add(&stats.latency_histogram, times[i]);
    assert_line("pubhouse_latency_seconds_bucket{le=\"0.125\"} 2");
    assert_line("pubhouse_latency_seconds_bucket{le=\"0.25\"} 4");
    assert_line("pubhouse_latency_seconds_bucket{le=\"65536\"} 5");
    assert_line("pubhouse_latency_seconds_bucket{le=\"131072\"} 6");
    assert_line("pubhouse_latency_seconds_bucket{le=\"+Inf\"} 7");
    assert_line("pubhouse_latency_seconds_count 7");
    assert_line("pubhouse_latency_seconds_sum 262144.753");
}

START_TEST(a_tables_name_stays_one_label_value)
{
    const ph_table_stats tables[] = {
        {"db.plain", .rows_inserted = 3, .stalled_for = 1500},
        {"db.\"}\\\n\xff", .rows_held = 2},
    };
    stats.tables = tables;
    stats.table_count = PH_COUNT(tables);
    assert_line("pubhouse_table_rows_inserted_total{table=\"db.plain\"} 3");
    assert_line("pubhouse_table_stalled_seconds{table=\"db.plain\"} 1.500");
    assert_line("pubhouse_table_rows_held{table=\"db.\\\"}\\\\\\\\n\\\\xff\"} 2");
}

START_TEST(each_stage_has_its_series_from_the_start)
{
    assert_line(CAUSES "{stage=\"unpack\",column=\"\"} 0");
    assert_line(CAUSES "{stage=\"view\",column=\"(other)\"} 0");
}

START_TEST(columns_beyond_the_limit_share_one_label)
{
    for (int i = 0; i < 2 * 1000; i++) {
        char column[16];
        snprintf(column, sizeof column, "c%d", i % 1000);
        ph_failure_counts_add(&stats.dead_letters, PH_FAILED_CONVERT, column);
    }
    ph_failure_counts_add(&stats.dead_letters, PH_FAILED_INSERT, "c0");
    ph_failure_counts_add(&stats.dead_letters, PH_FAILED_PARSE, NULL);
    assert_line(CAUSES "{stage=\"convert\",column=\"c0\"} 2");
    assert_line(CAUSES "{stage=\"convert\",column=\"c49\"} 2");
    assert_line(CAUSES "{stage=\"convert\",column=\"(other)\"} 1900");
    assert_line(CAUSES "{stage=\"insert\",column=\"(other)\"} 1");
    assert_line(CAUSES "{stage=\"parse\",column=\"\"} 1");
}

START_TEST(long_names_that_are_cut_alike_share_a_series)
{
    char text[256];
    for (int i = 0; i < 2; i++) {
        snprintf(text, sizeof text, "%0100d", i);
        ph_failure_counts_add(&stats.dead_letters, PH_FAILED_CONVERT, text);
    }
    snprintf(text, sizeof text, CAUSES "{stage=\"convert\",column=\"%063d\"} 2", 0);
    assert_line(text);
}

void test_suites(SRunner *runner)
{
    TCase *cases = tcase_create("metrics");
    tcase_add_checked_fixture(cases, NULL, tear_down);
    tcase_add_test(cases, a_bucket_counts_all_up_to_its_bound);
    tcase_add_test(cases, a_tables_name_stays_one_label_value);
    tcase_add_test(cases, each_stage_has_its_series_from_the_start);
    tcase_add_test(cases, columns_beyond_the_limit_share_one_label);
    tcase_add_test(cases, long_names_that_are_cut_alike_share_a_series);
    Suite *suite = suite_create("monitor");
    suite_add_tcase(suite, cases);
    srunner_add_suite(runner, suite);
}
