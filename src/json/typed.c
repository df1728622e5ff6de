#include "pubhouse/json/typed.h"

#include "pubhouse/base/base64.h"
#include "pubhouse/values/calendar.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* ---- Numbers ---- */

/* At least `width` digits, which is at most 20. */
static void add_digits(ph_buf *out, uint64_t number, size_t width)
{
    char digits[20];
    size_t count = 0;
    for (; number || count < width; number /= 10)
        digits[sizeof digits - ++count] = (char)('0' + number % 10);
    ph_buf_add(out, digits + sizeof digits - count, count);
}

/* Adds the sign of a negative number, and returns the magnitude. */
static uint64_t add_sign(ph_buf *out, int64_t number)
{
    if (number < 0)
        ph_buf_add_byte(out, '-');
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

/* A short cut for the likes of 12.5: so few digits that no other such number rounds the same. */
static bool add_short_real(ph_buf *out, double magnitude, bool is_float32)
{
    double limit = is_float32 ? 1e6 : 1e15;
    uint64_t power = 10;
    for (size_t places = 1; places <= 6 && magnitude * (double)power < limit; places++) {
        uint64_t digits = (uint64_t)llrint(magnitude * (double)power);
        double read_back =
            is_float32 ? (float)digits / (float)power : (double)digits / (double)power;
        if (read_back == magnitude) {
            add_digits(out, digits / power, 1);
            ph_buf_add_byte(out, '.');
            add_digits(out, digits % power, places);
            return true;
        }
        power *= 10;
    }
    return false;
}

/* It always has a point or an exponent, so that a reader of JSON takes it for a float. */
static void add_real(ph_buf *out, double real, bool is_float32)
{
    double magnitude = fabs(real);
    if (signbit(real) && !isnan(real))
        ph_buf_add_byte(out, '-');
    if (!isfinite(real)) {
        ph_buf_add_str(out, isnan(real) ? PH_STR("NaN") : PH_STR("Infinity"));
        return;
    }
    if (add_short_real(out, magnitude, is_float32))
        return;
    char text[32];
    for (int digits = is_float32 ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, magnitude);
        if ((is_float32 ? strtof(text, NULL) : strtod(text, NULL)) == magnitude)
            break;
    }
    ph_buf_printf(out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

/* ---- Times ---- */

/* None, three, six or nine digits. */
static void add_fraction(ph_buf *out, uint32_t nanoseconds)
{
    size_t width = 9;
    if (nanoseconds == 0)
        return;
    for (; nanoseconds % 1000 == 0; width -= 3)
        nanoseconds /= 1000;
    ph_buf_add_byte(out, '.');
    add_digits(out, nanoseconds, width);
}

static void add_pair(ph_buf *out, char separator, uint64_t number)
{
    ph_buf_add(out, &separator, 1);
    add_digits(out, number, 2);
}

static void add_clock(ph_buf *out, uint64_t seconds)
{
    add_digits(out, seconds / 3600, 2);
    add_pair(out, ':', seconds / 60 % 60);
    add_pair(out, ':', seconds % 60);
}

static void add_span(ph_buf *out, ph_typed_time time, bool as_clock)
{
    bool borrows = time.seconds < 0 && time.nanoseconds;
    uint64_t seconds = add_sign(out, time.seconds) - borrows;
    if (as_clock)
        add_clock(out, seconds);
    else
        add_digits(out, seconds, 1);
    add_fraction(out, borrows ? PH_NANOS_PER_SECOND - time.nanoseconds : time.nanoseconds);
}

static void add_date_and_time(ph_buf *out, ph_typed_time time, ph_typed_tag tag)
{
    struct tm civil;
    gmtime_r(&(time_t){time.seconds % PH_400_YEARS}, &civil);
    int64_t year = time.seconds / PH_400_YEARS * 400 + civil.tm_year + 1900;
    if (year > 9999)
        ph_buf_add_byte(out, '+');
    add_digits(out, add_sign(out, year), 4);
    add_pair(out, '-', (uint64_t)civil.tm_mon + 1);
    add_pair(out, '-', (uint64_t)civil.tm_mday);
    if (tag == PH_TYPED_DATE)
        return;
    add_pair(out, 'T', (uint64_t)civil.tm_hour);
    add_pair(out, ':', (uint64_t)civil.tm_min);
    add_pair(out, ':', (uint64_t)civil.tm_sec);
    add_fraction(out, time.nanoseconds);
    if (tag == PH_TYPED_TIMESTAMP)
        ph_buf_add_byte(out, 'Z');
}

/* ---- Bytes ---- */

static void add_uuid(ph_buf *out, const uint8_t *bytes)
{
    for (size_t i = 0; i < PH_UUID_SIZE; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            ph_buf_add_byte(out, '-');
        ph_buf_add(out, (char[]){ph_hex_digit(bytes[i] >> 4), ph_hex_digit(bytes[i])}, 2);
    }
}

/* ---- Any typed value ---- */

bool ph_typed_is_finite(ph_typed typed)
{
    bool is_real = typed.tag == PH_TYPED_FLOAT32 || typed.tag == PH_TYPED_FLOAT64;
    return !is_real || isfinite(ph_typed_real(typed));
}

void ph_typed_add_text(ph_typed typed, ph_buf *out)
{
    switch (typed.tag) {
    case PH_TYPED_TEXT:
    case PH_TYPED_BYTES:
    case PH_TYPED_DECIMAL:
        ph_buf_add_str(out, typed.payload);
        break;
    case PH_TYPED_UNSIGNED:
        add_digits(out, ph_typed_integer(typed), 1);
        break;
    case PH_TYPED_NEGATIVE:
        add_digits(out, add_sign(out, (int64_t)ph_typed_integer(typed)), 1);
        break;
    case PH_TYPED_FLOAT32:
    case PH_TYPED_FLOAT64:
        add_real(out, ph_typed_real(typed), typed.tag == PH_TYPED_FLOAT32);
        break;
    case PH_TYPED_UUID:
        add_uuid(out, (const uint8_t *)typed.payload.data);
        break;
    case PH_TYPED_ENUM:
        if (ph_typed_enum_name(typed).size)
            ph_buf_add_str(out, ph_typed_enum_name(typed));
        else
            add_digits(out, add_sign(out, ph_typed_enum_number(typed)), 1);
        break;
    case PH_TYPED_TIME:
    case PH_TYPED_DURATION:
        add_span(out, ph_typed_time_of(typed), typed.tag == PH_TYPED_TIME);
        break;
    case PH_TYPED_DATE:
    case PH_TYPED_TIMESTAMP:
    case PH_TYPED_LOCAL_TIMESTAMP:
        add_date_and_time(out, ph_typed_time_of(typed), typed.tag);
        break;
    }
}

static bool is_json_number(ph_typed typed)
{
    switch (typed.tag) {
    case PH_TYPED_UNSIGNED:
    case PH_TYPED_NEGATIVE:
    case PH_TYPED_FLOAT32:
    case PH_TYPED_FLOAT64:
    case PH_TYPED_DECIMAL:
    case PH_TYPED_DURATION:
    case PH_TYPED_ENUM: /* without a name */
        return ph_typed_is_finite(typed);
    default:
        return false;
    }
}

void ph_typed_add_json(ph_typed typed, ph_buf *out)
{
    if (typed.tag == PH_TYPED_ENUM && ph_typed_enum_name(typed).size)
        typed = (ph_typed){.tag = PH_TYPED_TEXT, .payload = ph_typed_enum_name(typed)};
    if (typed.tag == PH_TYPED_TEXT) {
        ph_buf_add_json_string(out, typed.payload);
        return;
    }
    bool is_quoted = !is_json_number(typed);
    if (is_quoted)
        ph_buf_add_byte(out, '"');
    if (typed.tag == PH_TYPED_BYTES)
        ph_buf_add_base64(out, typed.payload);
    else
        ph_typed_add_text(typed, out);
    if (is_quoted)
        ph_buf_add_byte(out, '"');
}
