/* Who gets a connection, when there are more sinks than connections. */
#include "pipeline/sink/connections.h"
#include "suites.h"

enum {
    SINKS = 300,
    CONCURRENCY = 2,
};

#define TIMEOUT (120 * PH_SECOND)

/* It always has more to write, and each of its requests takes `duration`. */
typedef struct {
    struct connection_user user;
    struct connection connections[CONCURRENCY];
    ph_ms duration;
    unsigned answers;
} busy_sink;

static struct clock now;
static ph_budget budget;
static struct connections all;
static busy_sink sinks[SINKS];
static size_t most_held;

static void set_up(void)
{
    now = (struct clock){0};
    budget = (ph_budget){.limit = 128 * PH_MIB};
    most_held = 0;
    connections_init(&all, CONCURRENCY, &now, &budget);
    for (size_t i = 0; i < SINKS; i++)
        sinks[i] = (busy_sink){.user.all = &all, .duration = PH_SECOND};
}

static void tear_down(void)
{
    for (size_t i = 0; i < SINKS; i++)
        connection_user_done(&sinks[i].user);
    ck_assert_uint_eq(budget.used, 0);
    ck_assert_ptr_null(all.waiting);
}

static void step(busy_sink *sink)
{
    bool is_slow = false;
    for (struct connection *c = sink->connections; c < sink->connections + CONCURRENCY; c++) {
        bool is_answered = c->is_held && c->taken_at + sink->duration <= now.now;
        sink->answers += is_answered;
        connection_update(&sink->user, c, !is_answered);
        is_slow |= c->was_slow;
    }
    for (size_t i = 0; i < CONCURRENCY; i++)
        connection_take(&sink->user, &sink->connections[i]);
    connection_user_end_step(&sink->user, is_slow);
}

static void run(size_t count, ph_ms duration)
{
    for (ph_ms end = now.now + duration; now.now < end; now.now += PH_SECOND) {
        do {
            for (size_t i = 0; i < count; i++)
                step(&sinks[i]);
        } while (connections_step(&all) <= now.now);
        most_held = PH_MAX(most_held, all.held);
    }
}

static void hang(size_t count)
{
    for (size_t i = 0; i < count; i++)
        sinks[i].duration = TIMEOUT;
}

START_TEST(busy_sinks_share_32_evenly)
{
    run(SINKS, 5 * MINUTE);
    ck_assert_uint_eq(most_held, 32);
    for (size_t i = 0; i < SINKS; i++)
        ck_assert_double_eq_tol(sinks[i].answers, 32, 3);
}

START_TEST(a_hundred_that_hang_delay_another_by_seconds)
{
    hang(100);
    run(101, 20 * PH_SECOND);
    ck_assert_uint_gt(sinks[100].answers, 0);
}

START_TEST(any_number_that_are_known_to_hang_delay_no_other)
{
    busy_sink *healthy = &sinks[SINKS - 1];
    hang(SINKS - 1);
    run(SINKS, 3 * TIMEOUT);
    healthy->answers = 0;
    run(SINKS, 2 * TIMEOUT);
    ck_assert_uint_ge(healthy->answers, 2 * TIMEOUT / PH_SECOND);
    ck_assert_uint_eq(most_held, 128);
}

START_TEST(those_that_hang_are_all_tried_again)
{
    hang(60);
    run(61, 8 * TIMEOUT);
    for (size_t i = 0; i < 60; i++)
        ck_assert_uint_ge(sinks[i].answers, 2);
}

START_TEST(beyond_32_they_are_charged_to_a_quarter_of_the_budget)
{
    budget.limit = 32 * PH_MIB;
    connections_init(&all, CONCURRENCY, &now, &budget);
    hang(SINKS);
    run(SINKS, PH_SECOND);
    ck_assert_uint_eq(budget.used, 0);
    run(SINKS, MINUTE);
    ck_assert_uint_eq(budget.used, 8 * PH_MIB);
}

TCase *connection_tests(void)
{
    TCase *tests = tcase_create("connections");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, busy_sinks_share_32_evenly);
    tcase_add_test(tests, a_hundred_that_hang_delay_another_by_seconds);
    tcase_add_test(tests, any_number_that_are_known_to_hang_delay_no_other);
    tcase_add_test(tests, those_that_hang_are_all_tried_again);
    tcase_add_test(tests, beyond_32_they_are_charged_to_a_quarter_of_the_budget);
    return tests;
}
