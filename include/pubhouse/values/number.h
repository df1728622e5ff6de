/* Decimal numbers, read exactly and in linear time, however long they are. */
#pragma once

#include "pubhouse/base.h"

#define PH_UINT64_DIGITS 19 /* any number of this many digits fits */

typedef __int128 ph_int128;
typedef unsigned __int128 ph_uint128;

typedef struct {
    uint64_t limbs[4]; /* least significant first */
} ph_uint256;

/* The digits of `whole`, then those of `fraction`, times ten to the power of `exponent`. */
typedef struct {
    bool negative;
    ph_str whole;    /* without leading zeros */
    ph_str fraction; /* the same, if `whole` is empty */
    int64_t exponent;
    uint64_t digits; /* as one integer, if ph_number_is_short() */
} ph_number;

/* What scaling leaves behind the point. */
typedef enum {
    PH_REST_NONE,
    PH_REST_UNDER_HALF,
    PH_REST_HALF_OR_MORE,
} ph_rest;

extern const uint64_t ph_powers_of_ten[PH_UINT64_DIGITS + 1];

static inline size_t ph_number_length(const ph_number *number)
{
    return number->whole.size + number->fraction.size;
}

static inline bool ph_number_is_short(const ph_number *number)
{
    return ph_number_length(number) <= PH_UINT64_DIGITS;
}

/* The least N for which the magnitude is below 10^N. Zero has none. */
static inline int64_t ph_number_order(const ph_number *number)
{
    return (int64_t)ph_number_length(number) + number->exponent;
}

/* Takes JSON's numbers, and also "+7", "007", ".5" and "5.". */
PH_MUST_CHECK bool ph_number_parse(ph_str text, ph_number *number);

/* The whole part of the magnitude times 10^`shift`. False if that does not fit. */
PH_MUST_CHECK bool ph_number_scale(const ph_number *number, int shift, ph_uint256 *magnitude,
                                   ph_rest *rest);
PH_MUST_CHECK bool ph_number_scale_64(const ph_number *number, int shift, uint64_t *magnitude,
                                      ph_rest *rest);

/* False on overflow. */
bool ph_uint256_multiply_add(ph_uint256 *value, uint64_t factor, uint64_t addend);

/* The little-endian integer of `size` bytes, at most 32, widened. Returns whether it is negative.
 */
bool ph_magnitude_of(const void *bytes, size_t size, bool is_signed, ph_uint256 *magnitude);
/* Adds `magnitude` times 10^-`scale` as a JSON number, without needless zeros after the point. */
void ph_add_scaled(ph_buf *out, bool negative, ph_uint256 magnitude, int32_t scale);
/* Adds the big-endian two's complement `bytes`, times 10^-`scale`, as a JSON number. `bytes` may be
 * inside `number`. False if there are none, or more than any column holds. */
PH_MUST_CHECK bool ph_add_big_endian_decimal(ph_str bytes, int32_t scale, ph_buf *number);
