#pragma once

#include "runner.h"
#include "world.h"

/* The world of the test that is running. The test fails if a promise was broken in it. */
extern world *w;

TCase *case_with_world(const char *name);
/* Starts the first instance, once the test has chosen its settings. */
instance *start(void);
/* Each try at writing to `destination` as "ROWS@MILLISECONDS", with spaces between. */
const char *writes_to(place destination);
unsigned copies_in(place destination);

TCase *arena_tests(void);
TCase *batching_tests(void);
TCase *connection_tests(void);
TCase *dead_letter_tests(void);
TCase *failover_tests(void);
TCase *failure_tests(void);
TCase *finder_tests(void);
TCase *lease_tests(void);
TCase *pacing_tests(void);
TCase *race_tests(void);
TCase *retry_tests(void);
TCase *revision_tests(void);
TCase *view_tests(void);
TCase *simulation_tests(void);
