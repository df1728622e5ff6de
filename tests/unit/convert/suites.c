#include "conversion.h"

static TCase *(*makers[64])(void);
static size_t maker_count;

void register_test_case(TCase *(*make)(void))
{
    makers[maker_count++] = make;
}

void test_suites(SRunner *runner)
{
    Suite *suite = suite_create("convert");
    for (size_t i = 0; i < maker_count; i++)
        suite_add_tcase(suite, makers[i]());
    srunner_add_suite(runner, suite);
}
