#include "floats.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#define EXACT_POWERS 22 /* the last power of ten that a double holds exactly */

static const char not_a_number[] = "it is not a number";

/* The quotient has more bits than a double. The last one notes whether anything follows them. */
static double divide_exactly(uint64_t dividend, uint64_t divisor)
{
    int spare_bits = __builtin_clzll(dividend);
    ph_uint128 scaled = (ph_uint128)(dividend << spare_bits) << 64;
    ph_uint128 quotient = scaled / divisor;
    quotient |= quotient * divisor != scaled;
    return (double)quotient * 0x1p-64 / (double)((uint64_t)1 << spare_bits);
}

bool ph_quick_float64(const ph_number *number, double *result)
{
    static const double powers[EXACT_POWERS + 1] = {
        1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
        1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
    };
    if (!ph_number_is_short(number))
        return false;

    int64_t exponent = number->exponent;
    if (number->digits >> DBL_MANT_DIG == 0 && llabs(exponent) <= EXACT_POWERS) {
        double digits = (double)(int64_t)number->digits;
        *result = exponent < 0 ? digits / powers[-exponent] : digits * powers[exponent];
    } else if (exponent <= 0 && -exponent <= PH_UINT64_DIGITS) {
        *result = divide_exactly(number->digits, ph_powers_of_ten[-exponent]);
    } else {
        return false;
    }
    if (number->negative)
        *result = -*result;
    return true;
}

static bool read_quickly(ph_str text, double *result)
{
    ph_number number;
    return ph_number_parse(text, &number) && ph_quick_float64(&number, result);
}

/* Rounding a double to a float can differ from rounding the text only at such a point. */
static bool is_halfway_between_floats(double value)
{
    const uint64_t half = (uint64_t)1 << (DBL_MANT_DIG - FLT_MANT_DIG - 1);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits & (2 * half - 1)) == half;
}

/* strtod takes more than Java does: "inf", "nan(1)", and hexadecimal without an exponent. */
static bool starts_like_a_java_number(ph_str text)
{
    if (text.size > 1 && tolower((uint8_t)text.data[1]) == 'x')
        return memchr(text.data, 'p', text.size) || memchr(text.data, 'P', text.size);
    return text.size > 0 && (ph_is_digit(text.data[0]) || text.data[0] == '.');
}

static bool read_magnitude(ph_str text, bool as_float, double *result)
{
    if (!starts_like_a_java_number(text))
        return false;
    int suffix = tolower((uint8_t)text.data[text.size - 1]);
    if (suffix == 'f' || suffix == 'd')
        text.size--;

    char small[64];
    char *copy = text.size < sizeof small ? small : ph_alloc(text.size + 1);
    memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    char *end;
    *result = as_float ? strtof(copy, &end) : strtod(copy, &end);
    bool is_whole_text = end == copy + text.size;
    if (copy != small)
        free(copy);
    return is_whole_text;
}

/* With `as_float`, the result is a float exactly. */
static bool read_slowly(const ph_scalar *value, bool as_float, double *result)
{
    ph_str text = ph_trimmed(value->text);
    if (text.size == 0)
        return false;
    bool negative = text.data[0] == '-';
    if (negative || text.data[0] == '+')
        text = (ph_str){text.data + 1, text.size - 1};

    bool is_strict = value->rules->is_strict;
    if (is_strict ? ph_str_equal(text, PH_STR("NaN")) : ph_is_word(text, "nan")) {
        *result = NAN;
        return true;
    }
    if (is_strict ? ph_str_equal(text, PH_STR("Infinity"))
                  : ph_is_word(text, "inf") || ph_is_word(text, "infinity"))
        *result = INFINITY;
    else if (!read_magnitude(text, as_float, result))
        return false;
    if (negative)
        *result = -*result;
    return true;
}

double ph_nearest_float64(ph_str number)
{
    static const ph_scalar_rules rules;
    double real = NAN;
    if (!read_quickly(number, &real))
        read_slowly(&(ph_scalar){PH_SCALAR_NUMBER, number, &rules}, false, &real);
    return real;
}

const char *ph_put_float(const ph_type *type, double real, char *out)
{
    if (type->size == sizeof(double))
        memcpy(out, &real, sizeof real);
    else
        memcpy(out, &(float){(float)real}, sizeof(float));
    /* A BFloat16 is the upper half of a Float32: the server's own cast does not round either. */
    if (type->size < sizeof(float))
        memcpy(out, out + 2, 2);
    return NULL;
}

const char *ph_encode_float64(const ph_type *type, const ph_scalar *value, char *out)
{
    double real;
    if (!ph_scalar_has_text(value))
        return not_a_number;
    if (!read_quickly(value->text, &real) && !read_slowly(value, false, &real))
        return not_a_number;
    return ph_put_float(type, real, out);
}

const char *ph_encode_float32(const ph_type *type, const ph_scalar *value, char *out)
{
    double real;
    if (!ph_scalar_has_text(value))
        return not_a_number;
    bool is_read = read_quickly(value->text, &real) && !is_halfway_between_floats(real);
    if (!is_read && !read_slowly(value, true, &real))
        return not_a_number;
    return ph_put_float(type, real, out);
}
