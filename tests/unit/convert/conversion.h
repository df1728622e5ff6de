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
    const char *added_late; /* a column */
    const ph_message *message;
    size_t row_limit;
    bool is_verbatim;
} conversion;

#define STRICT .options.missing_field = PH_MISSING_STRICT
#define COLUMN_DEFAULT .options.missing_field = PH_MISSING_COLUMN_DEFAULT
#define TYPE_DEFAULT .options.missing_field = PH_MISSING_TYPE_DEFAULT
#define SOURCE(column, source)                                                                     \
    .options.sources = &(const ph_column_source){column, source}, .options.source_count = 1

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

TCase *case_file_tests(void);
TCase *column_tests(void);
TCase *document_tests(void);
TCase *refusal_tests(void);
TCase *scanner_tests(void);
TCase *typed_tests(void);
TCase *value_tests(void);
