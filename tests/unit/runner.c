#include "runner.h"

#include <stdlib.h>

int main(void)
{
    /* Check's limit of four seconds is too tight under sanitizers on a busy machine. */
    setenv("CK_DEFAULT_TIMEOUT", "240", 0);
    SRunner *runner = srunner_create(NULL);
    test_suites(runner);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
