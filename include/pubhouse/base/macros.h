/* Small macros and attributes, and the standard headers that every file needs. */
#pragma once

#include <assert.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#define PH_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PH_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PH_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PH_PRINTF(spec, first) __attribute__((format(printf, spec, first)))
#define PH_MUST_CHECK __attribute__((warn_unused_result))
#define PH_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PH_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PH_INLINE static inline __attribute__((always_inline))
#define PH_KIB ((size_t)1 << 10)
#define PH_MIB ((size_t)1 << 20)
