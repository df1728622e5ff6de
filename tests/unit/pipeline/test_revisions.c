/* Messages that wait for their schema revisions, with the real store and a clock of our own. */
#include "suites.h"

#include "pipeline/revisions.h"

#include <stdio.h>
#include <stdlib.h>

#define MINUTE (60 * PH_SECOND)
#define SCHEMA "\"long\""

enum {
    MOST_MESSAGES = 5000
};

typedef struct {
    struct message message;
    ph_attribute attributes[2];
    char revision[16];
    ph_schema_search result;
    ph_ms ended_at;
} probe;

static const ph_payload_settings settings = {.format = PH_FORMAT_AVRO};
static const ph_revision_answer found = {
    .kind = PH_REVISION_FOUND, .format = PH_FORMAT_AVRO, .definition = {SCHEMA, sizeof SCHEMA - 1}};
static const ph_revision_answer unusable = {
    .kind = PH_REVISION_FOUND, .format = PH_FORMAT_AVRO, .definition = {"{", 1}};
static const ph_revision_answer not_found = {.kind = PH_REVISION_NOT_FOUND, .error = "not found"};
static const ph_revision_answer misnamed = {.kind = PH_REVISION_MISNAMED, .error = "bad name"};
static const ph_revision_answer unavailable = {.kind = PH_REVISION_UNAVAILABLE, .error = "down"};

static struct context context;
static ph_schema_store *store;
static struct revisions *revisions;
static const ph_revision_answer *answer; /* for all but revision 0, which is always found */
static unsigned fetches;
static probe *probes;
static size_t probe_count;

static void fetch(void *self, ph_str name, ph_str revision, ph_revision_fn *done, void *caller)
{
    (void)self;
    (void)name;
    fetches++;
    done(caller, ph_str_equal(revision, PH_STR("0")) ? &found : answer);
}

static void ignore_line(ph_log_level level, ph_str line)
{
    (void)level;
    (void)line;
}

static void set_up(void)
{
    ph_error error;
    ph_log_divert(ignore_line);
    context = (struct context){.random = 1};
    store = ph_schema_store_new(&settings, &error);
    context.settings = (ph_pipeline_settings){.schemas.fetch = fetch, .writes.max_retries = 3};
    revisions = revisions_new(&context, store);
    answer = &not_found;
    fetches = 0;
    probes = ph_alloc_zero(MOST_MESSAGES, sizeof *probes);
    probe_count = 0;
}

static void tear_down(void)
{
    revisions_free(revisions);
    ph_schema_store_free(store);
    free(probes);
    ph_log_flush_counts(PH_NEVER);
}

static void open_probe(probe *p)
{
    ph_refusal refusal;
    ph_schema_tag tag = ph_schema_tag_of(&p->message.content);
    ph_message_schema *schema;
    p->result = ph_schema_store_find(store, &tag, &schema, &refusal);
    p->ended_at = p->result == PH_SCHEMA_WANTED ? PH_NEVER : context.clock.now;
    if (p->result == PH_SCHEMA_WANTED)
        revisions_await(revisions, &p->message);
}

static probe *deliver(unsigned revision)
{
    probe *p = &probes[probe_count++];
    snprintf(p->revision, sizeof p->revision, "%u", revision);
    p->attributes[0] = (ph_attribute){PH_STR(PH_SCHEMA_NAME_ATTRIBUTE), PH_STR("s")};
    p->attributes[1] = (ph_attribute){PH_STR(PH_SCHEMA_REVISION_ATTRIBUTE), ph_str_of(p->revision)};
    p->message.content = (ph_message){.attributes = p->attributes, .attribute_count = 2};
    open_probe(p);
    return p;
}

/* Steps now, and then only when it is asked to. */
static void run_until(ph_ms end)
{
    struct queue ready = {0};
    for (ph_ms wake_at = context.clock.now; wake_at <= end;) {
        context.clock.now = wake_at;
        wake_at = revisions_step(revisions, &ready);
        while (ready.count)
            open_probe(queue_pop(&ready));
    }
    queue_done(&ready);
    context.clock.now = end;
}

static bool is_stalled(void)
{
    struct stall stall = {.since = PH_NEVER};
    revisions_find_stall(revisions, &stall);
    return stall.since != PH_NEVER;
}

START_TEST(a_revision_that_appears_within_two_minutes_reads_its_messages)
{
    static const ph_ms times[] = {1, 10 * PH_SECOND, MINUTE, 2 * MINUTE - 1};
    const probe *waiting = deliver(1);
    run_until(times[_i]);
    const probe *other = deliver(0);
    run_until(context.clock.now);
    ck_assert(other->result == PH_SCHEMA_FOUND && waiting->ended_at == PH_NEVER);
    answer = &found;
    run_until(times[_i] + 20 * PH_SECOND);
    ck_assert_int_eq(waiting->result, PH_SCHEMA_FOUND);
}

START_TEST(a_revision_is_given_up_after_two_minutes)
{
    const probe *first = deliver(1);
    run_until(MINUTE);
    const probe *second = deliver(1);
    ck_assert(revisions_are_idle(revisions) && !is_stalled());
    run_until(10 * MINUTE);
    ck_assert(first->result == PH_SCHEMA_UNUSABLE && second->result == PH_SCHEMA_UNUSABLE);
    ck_assert(first->ended_at == 2 * MINUTE && second->ended_at == 2 * MINUTE);
    ck_assert_uint_le(fetches, 25);
}

START_TEST(an_outage_neither_starts_nor_ends_the_two_minutes)
{
    answer = &unavailable;
    const probe *waiting = deliver(1);
    run_until(10 * MINUTE);
    ck_assert(!revisions_are_idle(revisions) && is_stalled());
    answer = &not_found;
    run_until(12 * MINUTE - 1);
    answer = &unavailable;
    run_until(20 * MINUTE);
    answer = &found;
    run_until(21 * MINUTE);
    ck_assert_int_eq(waiting->result, PH_SCHEMA_FOUND);
}

/* Returns when the failure was noted. */
static ph_ms fail_revision(int kind)
{
    const ph_revision_answer *failures[] = {&not_found, &unusable, &misnamed};
    answer = failures[kind];
    const probe *failed = deliver(1);
    run_until(answer == &not_found ? 2 * MINUTE : 0);
    ck_assert_int_eq(failed->result, PH_SCHEMA_UNUSABLE);
    answer = &found;
    return failed->ended_at;
}

START_TEST(a_failure_is_remembered_for_a_minute)
{
    ph_ms failed_at = fail_revision(_i);
    run_until(failed_at + MINUTE - 1);
    ck_assert_int_eq(deliver(1)->result, PH_SCHEMA_UNUSABLE);
    run_until(failed_at + MINUTE);
    const probe *later = deliver(1);
    run_until(context.clock.now);
    ck_assert_int_eq(later->result, PH_SCHEMA_FOUND);
}

START_TEST(a_refresh_forgets_failures_and_keeps_schemas)
{
    deliver(0);
    fail_revision(_i);
    revisions_refresh(revisions);
    ck_assert_int_eq(deliver(0)->result, PH_SCHEMA_FOUND);
    const probe *later = deliver(1);
    run_until(context.clock.now);
    ck_assert_int_eq(later->result, PH_SCHEMA_FOUND);
}

START_TEST(a_refresh_asks_again_at_once)
{
    const probe *waiting = deliver(1);
    run_until(MINUTE);
    answer = &found;
    revisions_refresh(revisions);
    run_until(context.clock.now);
    ck_assert_int_eq(waiting->result, PH_SCHEMA_FOUND);
}

START_TEST(a_flood_of_missing_revisions_costs_few_fetches_and_delays_no_other)
{
    for (unsigned revision = 1; revision < MOST_MESSAGES; revision++)
        deliver(revision);
    const probe *good = deliver(0);
    run_until(2 * MINUTE);
    ck_assert(good->result == PH_SCHEMA_FOUND && good->ended_at == 0);
    ck_assert_int_eq(probes[0].ended_at, 2 * MINUTE);
    for (const probe *p = probes; p < good; p++)
        ck_assert_int_eq(p->result, PH_SCHEMA_UNUSABLE);
    ck_assert_uint_le(fetches, 3 * MOST_MESSAGES);
}

START_TEST(more_revisions_than_stay_compiled_are_fetched_once)
{
    const unsigned count = 200;
    answer = &found;
    for (int round = 0; round < 3; round++) {
        for (unsigned i = 0; i < 2 * count; i++)
            deliver(i % count);
        run_until(context.clock.now + PH_SECOND);
    }
    for (size_t i = 0; i < probe_count; i++)
        ck_assert_int_eq(probes[i].result, PH_SCHEMA_FOUND);
    ck_assert_uint_eq(fetches, count);
}

TCase *revision_tests(void)
{
    TCase *tests = tcase_create("revisions");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_revision_that_appears_within_two_minutes_reads_its_messages, 0, 4);
    tcase_add_test(tests, a_revision_is_given_up_after_two_minutes);
    tcase_add_test(tests, an_outage_neither_starts_nor_ends_the_two_minutes);
    tcase_add_loop_test(tests, a_failure_is_remembered_for_a_minute, 0, 3);
    tcase_add_loop_test(tests, a_refresh_forgets_failures_and_keeps_schemas, 0, 3);
    tcase_add_test(tests, a_refresh_asks_again_at_once);
    tcase_add_test(tests, a_flood_of_missing_revisions_costs_few_fetches_and_delays_no_other);
    tcase_add_test(tests, more_revisions_than_stay_compiled_are_fetched_once);
    return tests;
}
