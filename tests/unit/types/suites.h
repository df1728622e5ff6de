#pragma once

#include "convert/encode/what_fits.h"
#include "pubhouse/sql/schema.h"
#include "pubhouse/sql/type_parser.h"

#include <check.h>

#define assert_contains(text, part) ck_assert_msg(strstr(text, part), "no %s in: %s", part, text)
#define ADD_EXAMPLES(tcase, test, table) tcase_add_loop_test(tcase, test, 0, (int)PH_COUNT(table))
/* As ck_assert_msg, but it records nothing when it holds, which makes a long loop slow. */
#define require(condition, ...) ((condition) ? (void)0 : (void)ck_abort_msg(__VA_ARGS__))

typedef struct {
    const char *refusal;
    char bytes[MAX_SCALAR_SIZE];
    int64_t integer; /* the bytes as a number, for a type of up to eight */
} outcome;

typedef struct {
    const char *type;
    const char *json; /* a string's contents are not unescaped */
    /* A decimal integer; "x" and the bytes in hexadecimal; or "!" and part of the refusal. */
    const char *wanted;
} example;

ph_type *parse_type(const char *text);
outcome encode(const ph_type *type, const char *json, ph_epoch_unit unit);
void check_example(const example *given, ph_epoch_unit unit);

TCase *identifier_tests(void);
TCase *number_tests(void);
TCase *syntax_tests(void);
TCase *time_tests(void);
TCase *zone_tests(void);
