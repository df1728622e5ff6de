#pragma once

#include <check.h>

/* Each test program defines this, adding its suites to the runner. */
void test_suites(SRunner *runner);
