/* A fallible function returns false or NULL and describes the cause for a person. Callers add
 * context on the way up, and the last one logs it. */
#pragma once

#include "pubhouse/base/bytes.h"

typedef struct {
    char text[1024];
    char summary[384]; /* the same without values from messages; empty if `text` can hold none */
} ph_error;

/* These return false, so that `return ph_fail(...)` ends a function. */
PH_PRINTF(2, 3) bool ph_fail(ph_error *error, const char *format, ...);
PH_PRINTF(2, 3) bool ph_fail_within(ph_error *error, const char *format, ...); /* "CONTEXT: ..." */
/* Must follow either of those if it may have quoted a value. */
PH_PRINTF(2, 3) bool ph_summarize(ph_error *error, const char *format, ...);
/* The summary, or the text if it needs none. */
const char *ph_error_summary(const ph_error *error);

/* As opposed to a pipe, which can be read only once. */
bool ph_is_regular_file(const char *path);
/* Adds the contents of a file of at most `limit` bytes to `out`. */
PH_MUST_CHECK bool ph_read_file(const char *path, size_t limit, ph_buf *out, ph_error *error);
