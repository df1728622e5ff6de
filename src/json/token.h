/* A typed value inside a built document, where it stands in place of a JSON scalar.
 *
 * A token is a tag, the size of its payload, and the payload. The size is one byte, or
 * PH_TOKEN_LONG and four more. No JSON value starts with a tag, and the scanner takes tokens only
 * in a built document, so a message cannot forge one. */
#pragma once

#include "pubhouse/base.h"

#define PH_TOKEN_LONG 0xff
#define PH_UUID_SIZE 16
#define PH_NANOS_PER_SECOND 1000000000

typedef enum {
    PH_TOKEN_TEXT = 0x80,     /* UTF-8, without escapes */
    PH_TOKEN_BYTES,           /* any bytes */
    PH_TOKEN_UNSIGNED,        /* the low bytes of the number */
    PH_TOKEN_NEGATIVE,        /* the low bytes of its complement */
    PH_TOKEN_FLOAT32,         /* a double that a float holds exactly */
    PH_TOKEN_FLOAT64,         /* a double */
    PH_TOKEN_UUID,            /* 16 bytes, in the order of its text */
    PH_TOKEN_ENUM,            /* an int32_t, then the name, which is empty if there is none */
    PH_TOKEN_DATE,            /* these five hold a ph_token_time; a date's is its midnight */
    PH_TOKEN_TIME,            /* of day */
    PH_TOKEN_TIMESTAMP,       /* an instant */
    PH_TOKEN_LOCAL_TIMESTAMP, /* a date and time without a zone */
    PH_TOKEN_DURATION,        /* a length of time */
    PH_TOKEN_DECIMAL,         /* the text of a JSON number, which must stay exact */
} ph_token_tag;

typedef struct __attribute__((packed)) {
    int64_t seconds; /* rounded down */
    uint32_t nanoseconds;
} ph_token_time;

typedef struct {
    ph_token_tag tag;
    ph_str payload; /* eight bytes from its start may be read */
} ph_token;

static inline bool ph_is_token(const char *at)
{
    return (uint8_t)*at >= PH_TOKEN_TEXT;
}

static inline ph_token ph_token_at(const char *at)
{
    uint32_t size = (uint8_t)at[1];
    if (__builtin_expect(size != PH_TOKEN_LONG, 1))
        return (ph_token){(uint8_t)*at, {at + 2, size}};
    memcpy(&size, at + 2, sizeof size);
    return (ph_token){(uint8_t)*at, {at + 2 + sizeof size, size}};
}

/* The bits of an unsigned number as a uint64_t, or of a negative one as an int64_t. */
static inline uint64_t ph_token_integer(ph_token token)
{
    uint64_t bits;
    memcpy(&bits, token.payload.data, sizeof bits);
    bits &= UINT64_MAX >> (64 - 8 * token.payload.size);
    return token.tag == PH_TOKEN_NEGATIVE ? ~bits : bits;
}

static inline double ph_token_real(ph_token token)
{
    double real;
    memcpy(&real, token.payload.data, sizeof real);
    return real;
}

static inline ph_token_time ph_token_time_of(ph_token token)
{
    ph_token_time time;
    memcpy(&time, token.payload.data, sizeof time);
    return time;
}

/* A time may be followed by the count of units that the producer wrote, for an integer column. */
static inline bool ph_token_count_of(ph_token token, int64_t *count)
{
    if (token.tag < PH_TOKEN_DATE || token.tag > PH_TOKEN_DURATION ||
        token.payload.size != sizeof(ph_token_time) + sizeof *count)
        return false;
    memcpy(count, token.payload.data + sizeof(ph_token_time), sizeof *count);
    return true;
}

static inline int32_t ph_token_enum_number(ph_token token)
{
    int32_t number;
    memcpy(&number, token.payload.data, sizeof number);
    return number;
}

static inline ph_str ph_token_enum_name(ph_token token)
{
    return (ph_str){token.payload.data + sizeof(int32_t), token.payload.size - sizeof(int32_t)};
}

/* False for a float that is NaN or infinite, which JSON has no number for. */
bool ph_token_is_finite(ph_token token);

/* Adds the text that a String column gets: bytes as they are, numbers in the fewest digits that
 * read back the same, an enum's name, times as in RFC 3339, and a duration as seconds. */
void ph_token_add_text(ph_token token, ph_buf *out);
/* Adds the same as a JSON value. Bytes are base64, and NaN and the infinities are strings. */
void ph_token_add_json(ph_token token, ph_buf *out);
