#include "suites.h"

#include <inttypes.h>

world *w;
static ph_buf text;

static void set_up(void)
{
    w = world_new(1);
}

static void tear_down(void)
{
    ck_assert_msg(!*w->broken, "%s", w->broken);
    world_free(w);
    ph_buf_done(&text);
}

TCase *case_with_world(const char *name)
{
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    return tests;
}

instance *start(void)
{
    instance_start(&w->instances[0]);
    return &w->instances[0];
}

const char *writes_to(place destination)
{
    text.size = 0;
    for (const attempt *a = w->server.attempts; a; a = a->next)
        if (a->destination == destination)
            ph_buf_printf(&text, "%s%zu@%" PRId64, text.size ? " " : "", a->count, a->sent_at);
    return ph_buf_text(&text);
}

unsigned copies_in(place destination)
{
    unsigned copies = 0;
    for (unsigned i = 0; i < w->subscription.count; i++) {
        const model_message *m = &w->subscription.messages[i];
        copies += m->dead_letters[destination];
        for (const model_record *r = m->records; r < m->records + m->record_count; r++)
            copies += r->table == destination ? r->copies : 0;
    }
    return copies;
}

void test_suites(SRunner *runner)
{
    Suite *suite = suite_create("pipeline");
    suite_add_tcase(suite, arena_tests());
    suite_add_tcase(suite, batching_tests());
    suite_add_tcase(suite, connection_tests());
    suite_add_tcase(suite, dead_letter_tests());
    suite_add_tcase(suite, failover_tests());
    suite_add_tcase(suite, failure_tests());
    suite_add_tcase(suite, finder_tests());
    suite_add_tcase(suite, lease_tests());
    suite_add_tcase(suite, pacing_tests());
    suite_add_tcase(suite, race_tests());
    suite_add_tcase(suite, retry_tests());
    suite_add_tcase(suite, revision_tests());
    suite_add_tcase(suite, view_tests());
    suite_add_tcase(suite, simulation_tests());
    srunner_add_suite(runner, suite);
}
