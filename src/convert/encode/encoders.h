/* The encoders behind scalar.h, and what they share. */
#pragma once

#include "convert/types/number.h"
#include "scalar.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied to rows as they are");

ph_scalar_encoder ph_encode_integer, ph_encode_decimal;                     /* integer.c */
ph_scalar_encoder ph_encode_float64, ph_encode_float32, ph_encode_bfloat16; /* float.c */
ph_scalar_encoder ph_encode_bool, ph_encode_enum;                           /* enum.c */
ph_scalar_encoder ph_encode_date, ph_encode_datetime, ph_encode_time;       /* time.c */
ph_scalar_encoder ph_encode_uuid, ph_encode_ipv4, ph_encode_ipv6;           /* address.c */

static inline bool ph_scalar_has_text(const ph_scalar *value)
{
    return value->kind != PH_SCALAR_TRUE && value->kind != PH_SCALAR_FALSE;
}

static inline bool ph_scalar_is_string(const ph_scalar *value)
{
    return value->kind == PH_SCALAR_STRING;
}

/* Reads a number, bare or quoted. */
static inline bool ph_scalar_number(const ph_scalar *value, ph_number *number)
{
    return ph_scalar_has_text(value) && ph_number_parse(value->text, number);
}

/* Reads a number that is exactly whole and fits. */
PH_MUST_CHECK bool ph_scalar_int64(const ph_scalar *value, int64_t *integer);

/* Ends an encoder for a type of up to eight bytes, which are the first of those written. */
static inline const char *ph_put(int64_t value, char *out)
{
    memcpy(out, &value, sizeof value);
    return NULL;
}
