#include "conversion.h"

void test_suites(SRunner *runner)
{
    Suite *suite = suite_create("convert");
    suite_add_tcase(suite, case_file_tests());
    suite_add_tcase(suite, column_tests());
    suite_add_tcase(suite, document_tests());
    suite_add_tcase(suite, refusal_tests());
    suite_add_tcase(suite, scanner_tests());
    suite_add_tcase(suite, typed_tests());
    suite_add_tcase(suite, value_tests());
    srunner_add_suite(runner, suite);
}
