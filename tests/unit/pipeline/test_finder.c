/* The finder of the tables that records name, against a server that answers at the next tick. */
#include "pubhouse/pipeline/finder.h"
#include "pubhouse/sql/query.h"
#include "suites.h"

#include <stdio.h>
#include <stdlib.h>

#define TICK 10
#define MAX_TABLES 5

static ph_table_name spelling;
static ph_finder *finder;
static ph_ms now;
static ph_refusal refusal;

static struct {
    ph_table_list has;
    ph_outcome to_list, to_open; /* PH_DONE, unless the test says otherwise */
    unsigned lists, openings, creations, closings;
    ph_listed_fn *listed;
    void *lister;
    struct opening {
        char *name;
        bool creates;
        ph_opened_fn *done;
        void *caller;
    } pending[MAX_TABLES];
    size_t pending_count;
} opener;

static void list(void *context, ph_listed_fn *done, void *caller)
{
    (void)context;
    ck_assert_ptr_null(opener.listed);
    opener.lists++;
    opener.listed = done;
    opener.lister = caller;
}

static void open_table(void *context, const char *name, bool creates, ph_opened_fn *done,
                       void *caller)
{
    (void)context;
    ck_assert_uint_lt(opener.pending_count, MAX_TABLES);
    opener.openings++;
    opener.pending[opener.pending_count++] = (struct opening){
        .name = ph_strdup(name), .creates = creates, .done = done, .caller = caller};
}

static void close_table(void *context, const ph_table_port *table)
{
    (void)context, (void)table;
    opener.closings++;
}

static void answer_opening(const struct opening *opening)
{
    static const ph_outcome missing = {PH_TRY_LATER, .is_missing = true};
    bool exists = ph_names_have(&opener.has.tables, opening->name);
    if (opener.to_open.kind != PH_DONE || !(exists || opening->creates)) {
        opening->done(opening->caller, NULL, opener.to_open.kind ? &opener.to_open : &missing);
        return;
    }
    opener.creations += !exists;
    ph_names_add(&opener.has.tables, opening->name);
    opening->done(opening->caller, &(ph_open_table){0}, &opener.to_open);
}

static void tick(void)
{
    ph_listed_fn *listed = opener.listed;
    opener.listed = NULL;
    if (listed)
        listed(opener.lister, opener.to_list.kind ? NULL : &opener.has, &opener.to_list);
    for (; opener.pending_count; free(opener.pending[opener.pending_count].name))
        answer_opening(&opener.pending[--opener.pending_count]);
    now += TICK;
    while (ph_finder_step(finder, now) <= now)
        continue;
}

static void *accept_table(void *context, const ph_open_table *table, ph_error *error)
{
    (void)context, (void)table, (void)error;
    return &opener;
}

static void begin(bool creates)
{
    ph_error error;
    ck_assert(ph_table_name_parse(&spelling, "t_{/kind}", &error));
    ph_finder_settings settings = {
        .name = &spelling,
        .database = "default",
        .dead_letter_table = "t_dead",
        .creates = creates,
        .max_tables = MAX_TABLES,
        .port = {.list = list, .open = open_table, .close = close_table},
    };
    finder = ph_finder_new(&settings, &(ph_finder_events){.opened = accept_table}, 1);
}

static void end(void)
{
    ph_finder_free(finder);
    ph_table_name_done(&spelling);
    ph_table_list_done(&opener.has);
    while (opener.pending_count)
        free(opener.pending[--opener.pending_count].name);
    memset(&opener, 0, sizeof opener);
}

static ph_name_result ask(const char *name, ph_ms since)
{
    void *table;
    return ph_finder_find(finder, ph_str_of(name), since, &table, &refusal);
}

/* For a record that comes now, and waits that long at most. */
static ph_name_result find_within(const char *name, ph_ms patience)
{
    ph_ms since = now;
    while (ask(name, since) == PH_NAME_AWAITED && now < since + patience)
        tick();
    return ask(name, since);
}

static ph_name_result find(const char *name)
{
    return find_within(name, PH_SECOND);
}

static void assert_refused(const char *name, const char *words)
{
    ck_assert_int_eq(find(name), PH_NAME_REFUSED);
    ck_assert_msg(strstr(refusal.message, words), "%s", refusal.message);
}

START_TEST(an_open_table_costs_no_request)
{
    begin(true);
    ck_assert_int_eq(find("t_a"), PH_NAME_FOUND);
    for (int i = 0; i < 1000; i++, tick())
        ck_assert_int_eq(ask("t_a", now), PH_NAME_FOUND);
    ck_assert(opener.lists == 1 && opener.openings == 1 && opener.creations == 1);
    ck_assert(!ph_finder_is_busy(finder));
}

START_TEST(a_table_that_was_made_before_the_record_came_is_found)
{
    begin(false);
    assert_refused("t_a", "does not exist");
    ph_names_add(&opener.has.tables, "t_a");
    ck_assert_int_eq(find("t_a"), PH_NAME_FOUND);
    ck_assert_uint_eq(opener.creations, 0);
}

START_TEST(reserved_names_are_never_opened)
{
    begin(true);
    ph_names_add(&opener.has.of_views, "t_totals");
    assert_refused("t_dead", "dead-letter table");
    assert_refused("t_totals", "a view writes to");
    ck_assert_uint_eq(opener.openings, 0);
}

START_TEST(tables_that_exist_count_towards_the_limit_and_keep_their_places)
{
    begin(true);
    static const char *const existing[] = {"t_1", "t_2", "t_3", "t_4", "t_dead"};
    for (size_t i = 0; i < PH_COUNT(existing); i++)
        ph_names_add(&opener.has.tables, existing[i]);
    ck_assert_int_eq(find("t_new"), PH_NAME_FOUND);
    assert_refused("t_newer", "maxTables");
    for (size_t i = 0; i < 4; i++)
        ck_assert_int_eq(find(existing[i]), PH_NAME_FOUND);
}

START_TEST(an_outage_refuses_nothing)
{
    begin(true);
    ph_outcome *failing = _i ? &opener.to_open : &opener.to_list;
    failing->kind = PH_TRY_LATER;
    ph_ms since = now;
    ck_assert_int_eq(find_within("t_a", 600 * PH_SECOND), PH_NAME_AWAITED);
    ph_finder_failure failure = ph_finder_worst_failure(finder);
    ck_assert(failure.count > 10 && failure.count < 100 && failure.since < since + PH_SECOND);
    failing->kind = PH_DONE;
    ck_assert_int_eq(find_within("t_a", 20 * PH_SECOND), PH_NAME_FOUND);
    ck_assert_uint_eq(ph_finder_worst_failure(finder).count, 0);
}

START_TEST(a_failover_is_no_failure)
{
    begin(true);
    opener.to_open = (ph_outcome){PH_TRY_LATER, .fails_over = true};
    ck_assert_int_eq(find_within("t_a", 5 * PH_SECOND), PH_NAME_AWAITED);
    ck_assert_uint_eq(ph_finder_worst_failure(finder).count, 0);
    ck_assert_int_eq(find_within("t_a", 15 * PH_SECOND), PH_NAME_AWAITED);
    ck_assert_uint_gt(ph_finder_worst_failure(finder).count, 0);
}

START_TEST(a_refusal_holds_for_a_while)
{
    begin(true);
    opener.to_open = (ph_outcome){PH_TRY_LATER, .blames_table = true, .error.text = "no engine"};
    assert_refused("t_a", "no engine");
    opener.to_open = (ph_outcome){.kind = PH_DONE};
    assert_refused("t_a", "no engine");
    ck_assert_uint_eq(opener.openings, 1);
    if (_i)
        ph_finder_forget_refusals(finder);
    else
        now += 10 * PH_SECOND;
    ck_assert_int_eq(find("t_a"), PH_NAME_FOUND);
}

START_TEST(a_dropped_table_is_judged_anew)
{
    begin(_i);
    ph_names_add(&opener.has.tables, "t_a");
    ck_assert_int_eq(find("t_a"), PH_NAME_FOUND);
    opener.has.tables.size = 0;
    ph_finder_close(finder, "t_a", &(ph_table_port){0});
    ck_assert_int_eq(find("t_a"), _i ? PH_NAME_FOUND : PH_NAME_REFUSED);
    ck_assert(opener.closings == 1 && opener.creations == (unsigned)_i);
}

/* For a minute, each tick has a new name, and asks again for those that wait. */
START_TEST(any_number_of_names_takes_few_requests)
{
    begin(true);
    if (_i)
        opener.to_open = (ph_outcome){PH_TRY_LATER, .blames_table = true};
    ph_ms start = now;
    for (ph_ms oldest = now; now < start + 60 * PH_SECOND; tick()) {
        for (ph_ms since = oldest; since <= now; since += TICK) {
            char name[32];
            snprintf(name, sizeof name, "t_%lld", (long long)since);
            if (ask(name, since) != PH_NAME_AWAITED && since == oldest)
                oldest += TICK;
        }
        ck_assert_int_lt(now - oldest, 2 * PH_SECOND);
    }
    ck_assert_uint_le(opener.lists, 2 * 60 + 1);
    ck_assert_uint_le(opener.openings, _i ? 4 * MAX_TABLES : MAX_TABLES);
    ck_assert_uint_eq(opener.creations, _i ? 0 : MAX_TABLES);
}

TCase *finder_tests(void)
{
    TCase *tests = case_with_world("finder"); /* which takes the log */
    tcase_add_checked_fixture(tests, NULL, end);
    tcase_add_test(tests, an_open_table_costs_no_request);
    tcase_add_test(tests, a_table_that_was_made_before_the_record_came_is_found);
    tcase_add_test(tests, reserved_names_are_never_opened);
    tcase_add_test(tests, tables_that_exist_count_towards_the_limit_and_keep_their_places);
    tcase_add_loop_test(tests, an_outage_refuses_nothing, 0, 2);
    tcase_add_test(tests, a_failover_is_no_failure);
    tcase_add_loop_test(tests, a_refusal_holds_for_a_while, 0, 2);
    tcase_add_loop_test(tests, a_dropped_table_is_judged_anew, 0, 2);
    tcase_add_loop_test(tests, any_number_of_names_takes_few_requests, 0, 2);
    return tests;
}
