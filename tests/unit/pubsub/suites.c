#include "suites.h"

#include "runner.h"

void test_suites(SRunner *runner)
{
    Suite *suite = suite_create("pubsub");
    suite_add_tcase(suite, endpoint_tests());
    suite_add_tcase(suite, pull_parser_tests());
    suite_add_tcase(suite, id_list_tests());
    suite_add_tcase(suite, dead_letter_tests());
    suite_add_tcase(suite, proto_tests());
    suite_add_tcase(suite, status_tests());
    suite_add_tcase(suite, universe_tests());
    srunner_add_suite(runner, suite);
}
