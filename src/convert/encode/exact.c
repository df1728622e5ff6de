#include "exact.h"

#include "numbers.h"
#include "storable.h"
#include "times.h"

#include <ctype.h>

/* ---- Numbers ---- */

/* Whether text says more than the number that it reads as: 007, +15551234567, or the hash 12e3. */
static bool is_like_code(ph_str text)
{
    bool has_plus = ph_str_take_prefix(&text, PH_STR("+"));
    ph_str_take_prefix(&text, PH_STR("-"));
    size_t digits = ph_count_leading_digits(text);
    bool has_bare_exponent = digits + 1 < text.size && (text.data[digits] | ' ') == 'e' &&
                             ph_is_digit(text.data[digits + 1]);
    return digits && (has_plus || has_bare_exponent || (digits > 1 && *text.data == '0'));
}

/* Text that is no number is NaN or an infinity, unless it has digits in some rare form. */
static bool float_keeps(const ph_type *type, ph_str text, const char *stored)
{
    if (!ph_number_parse(text, &(ph_number){0})) {
        for (size_t i = 0; i < text.size; i++)
            if (ph_is_digit(text.data[i]))
                return false;
        return true;
    }
    return type->size == sizeof(double)
               ? storable_float_keeps(text)
               : storable_has_digits(number_stored_float(type, stored), text);
}

static bool decimal_keeps(const ph_type *type, ph_str text)
{
    ph_number number;
    ph_uint256 magnitude;
    ph_rest rest;
    return ph_number_parse(text, &number) &&
           ph_number_scale(&number, (int)type->scale, &magnitude, &rest) && rest == PH_REST_NONE;
}

bool exact_encode_number(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    bool keeps = true;
    if (type->kind == PH_TYPE_FLOAT) {
        if (!(type->size == sizeof(double) ? number_encode_float64
                                           : number_encode_float32)(type, value, out))
            return false;
        keeps = float_keeps(type, value->text, out->bytes);
    } else if (type->kind == PH_TYPE_DECIMAL) {
        if (!number_encode_decimal(type, value, out))
            return false;
        keeps = decimal_keeps(type, value->text);
    } else if (!number_encode_integer(type, value, out)) {
        return false;
    }
    return (keeps && !(scalar_is_string(value) && is_like_code(value->text))) ||
           scalar_refuse(out, LOSES_DIGITS_REASON);
}

/* ---- Times ---- */

/* `text` follows a point. With an exponent it is a part of a number, which is read whole. */
static bool is_long_fraction(ph_str text)
{
    bool is_long = false;
    size_t i = 0;
    for (; i < text.size && ph_is_digit(text.data[i]); i++)
        is_long |= i >= PH_NANOSECOND_DIGITS && text.data[i] != '0';
    return is_long && !(i + 1 < text.size && (text.data[i] | ' ') == 'e' &&
                        !isalpha((uint8_t)text.data[i + 1]));
}

static bool has_long_fraction(ph_str text, char point)
{
    for (const char *at; text.size > PH_NANOSECOND_DIGITS &&
                         (at = memchr(text.data, point, text.size - PH_NANOSECOND_DIGITS));) {
        text = ph_str_after(text, (size_t)(at - text.data) + 1);
        if (is_long_fraction(text))
            return true;
    }
    return false;
}

bool exact_is_finer_than_nanoseconds(ph_str text)
{
    return has_long_fraction(text, '.') || has_long_fraction(text, ',');
}

/* Most texts are too short for a date, a time and ten digits. */
bool exact_encode_time(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    bool is_usual_moment = !value->rules->time_formats && type->kind != PH_TYPE_TIME;
    if (is_usual_moment && value->text.size < strlen("20260115120000.1234567891"))
        return (type->kind == PH_TYPE_DATE ? times_encode_date : times_encode_datetime)(type, value,
                                                                                        out);
    return times_encode_any(type, value, out) &&
           (!scalar_is_string(value) || !exact_is_finer_than_nanoseconds(value->text) ||
            scalar_refuse(out, LOSES_DIGITS_REASON));
}
