#pragma once

#include "pubhouse/base.h"

#include <check.h>

#define BYTES(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    } /* PH_STR, for a static table */

#define assert_bytes_equal(got, wanted)                                                            \
    ck_assert_msg(ph_str_equal(got, wanted), "%s is \"%.*s\"", #got, (int)PH_MIN((got).size, 200), \
                  (got).data)
#define assert_contains(text, part) ck_assert_msg(strstr(text, part), "no %s in: %s", part, text)

TCase *endpoint_tests(void);
TCase *pull_parser_tests(void);
TCase *id_list_tests(void);
TCase *dead_letter_tests(void);
TCase *proto_tests(void);
TCase *status_tests(void);
TCase *universe_tests(void);
