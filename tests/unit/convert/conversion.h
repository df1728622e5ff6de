/* Converts one message, for the tests of this folder. */
#pragma once

#include "pubhouse/convert.h"
#include "runner.h"

typedef struct {
    const char *structure;
    const char *json; /* with ' for ", unless `is_verbatim` */
    /* The row: hexadecimal, spaces, and 'text' for its bytes. Or ! and a part of the refusal. */
    const char *want;
    ph_convert_options options;
    ph_mapping mapping;
    const char
        *settings; /* YAML, in place of `mapping` but for its missing_field, unless it has one */
    const char *added_late; /* a column */
    const ph_message *message;
    size_t row_limit;
    bool is_verbatim;
    bool is_guessed; /* each column */
} conversion;

#define STRICT .mapping.missing_field = PH_MISSING_STRICT
#define COLUMN_DEFAULT .mapping.missing_field = PH_MISSING_COLUMN_DEFAULT
#define TYPE_DEFAULT .mapping.missing_field = PH_MISSING_TYPE_DEFAULT
#define SOURCE(column, source) .settings = "columns: {'" column "': ['" source "']}"

/* Defines a function that returns a TCase, which the program then runs. */
#define TEST_CASE(name)                                                                            \
    static TCase *name(void);                                                                      \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        register_test_case(name);                                                                  \
    }                                                                                              \
    static TCase *name(void)

void register_test_case(TCase *(*make)(void));

ph_converter *try_to_compile(const conversion *given, ph_error *error);
ph_converter *compile(const conversion *given);
ph_convert_result convert_text(ph_converter *converter, ph_str json, const ph_message *message,
                               size_t row_limit, ph_buf *row, ph_refusal *refusal);
/* The JSON is in a block of exactly its size, so that reading past it is noticed. */
ph_convert_result convert_bytes(ph_converter *converter, ph_str json, ph_buf *row,
                                ph_refusal *refusal);
/* Fails the test unless the outcome is `want`. */
ph_convert_result check_with(ph_converter *converter, const conversion *given, ph_refusal *refusal);
void check_conversion(const conversion *given);
