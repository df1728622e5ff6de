#include "suites.h"

void test_suites(SRunner *runner)
{
    srunner_add_suite(runner, ddl_suite());
    srunner_add_suite(runner, replies_suite());
    srunner_add_suite(runner, write_path_suite());
}
