/* A typed value inside a built document, where it stands in place of a JSON scalar.
 *
 * It is a tag, the size of its payload, and the payload. The size is one byte, or
 * PH_TYPED_LONG and four more. No JSON value starts with a tag, and the scanner takes typed values
 * only in a built document, so a message cannot forge one. */
#pragma once

#include "pubhouse/base.h"

#define PH_TYPED_LONG 0xff
#define PH_UUID_SIZE 16
#define PH_NANOS_PER_SECOND 1000000000

typedef enum {
    PH_TYPED_TEXT = 0x80,     /* UTF-8, without escapes */
    PH_TYPED_BYTES,           /* any bytes */
    PH_TYPED_UNSIGNED,        /* the low bytes of the number */
    PH_TYPED_NEGATIVE,        /* the low bytes of its complement */
    PH_TYPED_FLOAT32,         /* a double that a float holds exactly */
    PH_TYPED_FLOAT64,         /* a double */
    PH_TYPED_UUID,            /* 16 bytes, in the order of its text */
    PH_TYPED_ENUM,            /* an int32_t, then the name, which is empty if there is none */
    PH_TYPED_DATE,            /* these five hold a ph_typed_time; a date's is its midnight */
    PH_TYPED_TIME,            /* of day */
    PH_TYPED_TIMESTAMP,       /* an instant */
    PH_TYPED_LOCAL_TIMESTAMP, /* a date and time without a zone */
    PH_TYPED_DURATION,        /* a length of time */
    PH_TYPED_DECIMAL,         /* the text of a JSON number, which must stay exact */
} ph_typed_tag;

typedef struct __attribute__((packed)) {
    int64_t seconds; /* rounded down */
    uint32_t nanoseconds;
} ph_typed_time;

typedef struct {
    ph_typed_tag tag;
    ph_str payload; /* eight bytes from its start may be read */
} ph_typed;

static inline bool ph_is_typed(const char *at)
{
    return (uint8_t)*at >= PH_TYPED_TEXT;
}

static inline size_t ph_typed_head_size(size_t payload_size)
{
    return PH_LIKELY(payload_size < PH_TYPED_LONG) ? 2 : 2 + sizeof(uint32_t);
}

static inline ph_typed ph_typed_at(const char *at)
{
    uint32_t size = (uint8_t)at[1];
    if (PH_LIKELY(size != PH_TYPED_LONG))
        return (ph_typed){.tag = (uint8_t)*at, .payload = {at + 2, size}};
    memcpy(&size, at + 2, sizeof size);
    return (ph_typed){.tag = (uint8_t)*at, .payload = {at + 2 + sizeof size, size}};
}

/* The bits of an unsigned number as a uint64_t, or of a negative one as an int64_t. */
static inline uint64_t ph_typed_integer(ph_typed typed)
{
    uint64_t bits;
    memcpy(&bits, typed.payload.data, sizeof bits);
    bits &= UINT64_MAX >> (64 - 8 * typed.payload.size);
    return typed.tag == PH_TYPED_NEGATIVE ? ~bits : bits;
}

static inline double ph_typed_real(ph_typed typed)
{
    double real;
    memcpy(&real, typed.payload.data, sizeof real);
    return real;
}

static inline ph_typed_time ph_typed_time_of(ph_typed typed)
{
    ph_typed_time time;
    memcpy(&time, typed.payload.data, sizeof time);
    return time;
}

/* A time may be followed by the count of units that the producer wrote, for an integer column. */
static inline bool ph_typed_count_of(ph_typed typed, int64_t *count)
{
    if (typed.tag < PH_TYPED_DATE || typed.tag > PH_TYPED_DURATION ||
        typed.payload.size != sizeof(ph_typed_time) + sizeof *count)
        return false;
    memcpy(count, typed.payload.data + sizeof(ph_typed_time), sizeof *count);
    return true;
}

static inline int32_t ph_typed_enum_number(ph_typed typed)
{
    int32_t number;
    memcpy(&number, typed.payload.data, sizeof number);
    return number;
}

static inline ph_str ph_typed_enum_name(ph_typed typed)
{
    return (ph_str){typed.payload.data + sizeof(int32_t), typed.payload.size - sizeof(int32_t)};
}

/* False for a float that is NaN or infinite, which JSON has no number for. */
bool ph_typed_is_finite(ph_typed typed);

/* Adds the text that a String column gets: bytes as they are, numbers in the fewest digits that
 * read back the same, an enum's name, times as in RFC 3339, and a duration as seconds. */
void ph_typed_add_text(ph_typed typed, ph_buf *out);
/* Adds the same as a JSON value. Bytes are base64, and NaN and the infinities are strings. */
void ph_typed_add_json(ph_typed typed, ph_buf *out);
