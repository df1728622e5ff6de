#include "numbers.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#define EXACT_POWERS 22 /* the last power of ten that a double holds exactly */

static const char not_a_number[] = "it is not a number";
static const char not_a_member_name[] = "it is not the name of a member";

/* ---- Integers ---- */

static const char *out_of_range(const ph_type *type)
{
    static const char *const reasons[][2] = {
        {"it is outside the range 0 to 255", "it is outside the range -128 to 127"},
        {"it is outside the range 0 to 65535", "it is outside the range -32768 to 32767"},
        {"it is outside the range 0 to 4294967295",
         "it is outside the range -2147483648 to 2147483647"},
        {"it is outside the range 0 to 2^64-1", "it is outside the range -2^63 to 2^63-1"},
        {"it is outside the range 0 to 2^128-1", "it is outside the range -2^127 to 2^127-1"},
        {"it is outside the range 0 to 2^256-1", "it is outside the range -2^255 to 2^255-1"},
    };
    return reasons[__builtin_ctzl(type->size)][type->kind == PH_TYPE_INT];
}

/* The usual integer: digits that fit 64 bits, and perhaps a minus sign. */
static bool read_plain(ph_str text, ph_int128 *integer)
{
    bool negative = text.size > 0 && text.data[0] == '-';
    uint64_t sum = 0;
    for (size_t i = negative; i < text.size; i++)
        if (!ph_is_digit(text.data[i]) || __builtin_mul_overflow(sum, 10U, &sum) ||
            __builtin_add_overflow(sum, (unsigned)(text.data[i] - '0'), &sum))
            return false;
    *integer = negative ? -(ph_int128)sum : sum;
    return text.size > negative;
}

static bool holds_plain(const ph_type *type, ph_int128 integer)
{
    ph_int128 span = (ph_int128)1 << 8 * type->size;
    ph_int128 least = type->kind == PH_TYPE_INT ? -span / 2 : 0;
    return integer >= least && integer < least + span;
}

static bool is_zero(const ph_uint256 *value)
{
    return (value->limbs[0] | value->limbs[1] | value->limbs[2] | value->limbs[3]) == 0;
}

static void put_signed(ph_uint256 magnitude, bool negative, char *out)
{
    if (negative) {
        for (size_t i = 0; i < PH_COUNT(magnitude.limbs); i++)
            magnitude.limbs[i] = ~magnitude.limbs[i];
        ph_uint256_multiply_add(&magnitude, 1, 1);
    }
    memcpy(out, &magnitude, sizeof magnitude);
}

/* Whether the type's bytes alone mean the same as all of `bytes`. */
static bool holds_wide(const ph_type *type, bool negative, const char *bytes)
{
    for (size_t i = type->size; i < sizeof(ph_uint256); i++)
        if ((uint8_t)bytes[i] != (negative ? 0xFF : 0))
            return false;
    bool reads_negative = type->kind == PH_TYPE_INT && (uint8_t)bytes[type->size - 1] >= 0x80;
    return reads_negative == negative;
}

static bool put_whole_number(const ph_type *type, const ph_number *number, struct scalar_out *out)
{
    ph_uint256 magnitude;
    ph_rest rest;
    if (!ph_number_scale(number, 0, &magnitude, &rest))
        return scalar_refuse(out, out_of_range(type));
    if (rest != PH_REST_NONE)
        return scalar_refuse(out, "it is not a whole number");

    bool negative = number->negative && !is_zero(&magnitude);
    put_signed(magnitude, negative, out->bytes);
    return holds_wide(type, negative, out->bytes) || scalar_refuse(out, out_of_range(type));
}

/* A boolean, bare or as a word in quotes. */
static bool read_boolean(const struct scalar *value, bool *is_true)
{
    if (!scalar_has_text(value)) {
        *is_true = value->kind == SCALAR_TRUE;
        return true;
    }
    *is_true = ph_str_is_any_case(value->text, "true");
    return *is_true || ph_str_is_any_case(value->text, "false");
}

static bool encode_any_integer(const ph_type *type, const struct scalar *value,
                               struct scalar_out *out)
{
    ph_number number;
    if (scalar_number(value, &number))
        return put_whole_number(type, &number, out);
    bool is_true;
    return read_boolean(value, &is_true) ? number_put_integer(type, is_true, out)
                                         : scalar_refuse(out, not_a_number);
}

bool number_put_integer(const ph_type *type, ph_int128 integer, struct scalar_out *out)
{
    if (type->size <= sizeof(int64_t))
        return holds_plain(type, integer) ? scalar_put((int64_t)integer, out)
                                          : scalar_refuse(out, out_of_range(type));
    memset(mempcpy(out->bytes, &integer, sizeof integer), integer < 0 ? 0xFF : 0, sizeof integer);
    return integer >= 0 || type->kind == PH_TYPE_INT || scalar_refuse(out, out_of_range(type));
}

bool number_encode_integer(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    ph_int128 plain;
    if (scalar_has_text(value) && read_plain(value->text, &plain))
        return number_put_integer(type, plain, out);
    return encode_any_integer(type, value, out);
}

bool number_read_int64(const struct scalar *value, int64_t *integer)
{
    static const ph_type int64 = {.kind = PH_TYPE_INT, .size = sizeof *integer};
    char bytes[MAX_SCALAR_SIZE];
    ph_number number;
    ph_int128 plain;
    struct scalar_out out = {.bytes = bytes};
    bool fits = scalar_has_text(value) && read_plain(value->text, &plain)
                    ? number_put_integer(&int64, plain, &out)
                    : scalar_number(value, &number) && put_whole_number(&int64, &number, &out);
    if (!fits)
        return false;
    memcpy(integer, bytes, sizeof *integer);
    return true;
}

bool number_json_int64(ph_json *json, ph_json_value value, int64_t *integer)
{
    return value.kind >= PH_JSON_INTEGER && value.kind <= PH_JSON_TYPED &&
           number_read_int64(
               &(struct scalar){.kind = SCALAR_STRING, .text = ph_json_text(json, value)}, integer);
}

/* ---- Decimals ---- */

static bool is_below_power_of_ten(const ph_uint256 *value, unsigned exponent)
{
    ph_uint256 power = {.limbs = {ph_powers_of_ten[exponent % PH_UINT64_DIGITS]}};
    for (unsigned i = 0; i < exponent / PH_UINT64_DIGITS; i++)
        ph_uint256_multiply_add(&power, ph_powers_of_ten[PH_UINT64_DIGITS], 0);

    size_t top = PH_COUNT(power.limbs) - 1;
    while (top > 0 && value->limbs[top] == power.limbs[top])
        top--;
    return value->limbs[top] < power.limbs[top];
}

bool number_put_decimal(const ph_type *type, const ph_number *number, struct scalar_out *out)
{
    static const char too_large[] = "it has more digits before the point than the type holds";
    ph_uint256 magnitude;
    ph_rest rest;
    if (!ph_number_scale(number, (int)type->scale, &magnitude, &rest))
        return scalar_refuse(out, too_large);
    if (rest == PH_REST_HALF_OR_MORE && !ph_uint256_multiply_add(&magnitude, 1, 1))
        return scalar_refuse(out, too_large);
    if (!is_below_power_of_ten(&magnitude, type->precision))
        return scalar_refuse(out, too_large);
    put_signed(magnitude, number->negative, out->bytes);
    return true;
}

bool number_encode_decimal(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    ph_number number;
    return scalar_number(value, &number) ? number_put_decimal(type, &number, out)
                                         : scalar_refuse(out, not_a_number);
}

struct decimal_size number_size_of_decimal(ph_typed decimal)
{
    ph_number number;
    if (!ph_number_parse(decimal.payload, &number) || ph_number_length(&number) == 0)
        return (struct decimal_size){0};
    int64_t length = (int64_t)ph_number_length(&number);
    int64_t zeros = 0;
    for (const char *last = (number.fraction.size ? number.fraction.data + number.fraction.size
                                                  : number.whole.data + number.whole.size) -
                            1;
         *last == '0' || *last == '.'; last--)
        zeros += *last == '0';
    return (struct decimal_size){
        .before_point = PH_MAX(ph_number_order(&number), 0),
        .after_point = PH_MAX(-number.exponent - zeros, 0),
        .significant = length - zeros,
    };
}

bool number_decimal_fits_float(ph_typed decimal, size_t float_size)
{
    bool is_double = float_size == sizeof(double);
    struct decimal_size size = number_size_of_decimal(decimal);
    return float_size >= sizeof(float) && size.significant <= (is_double ? DBL_DIG : FLT_DIG) &&
           PH_MAX(size.before_point, size.after_point) <
               (is_double ? -DBL_MIN_10_EXP : -FLT_MIN_10_EXP);
}

/* ---- Floats ---- */

/* The quotient has more bits than a double. The last one notes whether anything follows them. */
static double divide_exactly(uint64_t dividend, uint64_t divisor)
{
    int spare_bits = __builtin_clzll(dividend);
    ph_uint128 scaled = (ph_uint128)(dividend << spare_bits) << 64;
    ph_uint128 quotient = scaled / divisor;
    quotient |= quotient * divisor != scaled;
    return (double)quotient * 0x1p-64 / (double)((uint64_t)1 << spare_bits);
}

bool number_quick_float64(const ph_number *number, double *result)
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
    return ph_number_parse(text, &number) && number_quick_float64(&number, result);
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
static bool read_slowly(ph_str text, bool as_float, double *result)
{
    text = ph_str_trim(text);
    if (text.size == 0)
        return false;
    bool negative = text.data[0] == '-';
    if (negative || text.data[0] == '+')
        text = ph_str_after(text, 1);

    if (ph_str_is_any_case(text, "nan")) {
        *result = NAN;
        return true;
    }
    if (ph_str_is_any_case(text, "inf") || ph_str_is_any_case(text, "infinity"))
        *result = INFINITY;
    else if (!read_magnitude(text, as_float, result))
        return false;
    if (negative)
        *result = -*result;
    return true;
}

double number_nearest_float64(ph_str number)
{
    double real = NAN;
    if (!read_quickly(number, &real))
        read_slowly(number, false, &real);
    return real;
}

bool number_put_float(const ph_type *type, double real, struct scalar_out *out)
{
    if (type->size == sizeof(double))
        memcpy(out->bytes, &real, sizeof real);
    else
        memcpy(out->bytes, &(float){(float)real}, sizeof(float));
    /* A BFloat16 is the upper half of a Float32: the server's own cast does not round either. */
    if (type->size < sizeof(float))
        memcpy(out->bytes, out->bytes + 2, 2);
    return true;
}

double number_stored_float(const ph_type *type, const char *bytes)
{
    float real = 0;
    memcpy((char *)&real + sizeof real - type->size, bytes, type->size);
    return real;
}

/* Unlike an integer, a float takes no boolean: in a measurement, that is likely the wrong field. */
bool number_encode_float64(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    double real;
    if (!scalar_has_text(value))
        return scalar_refuse(out, not_a_number);
    if (!read_quickly(value->text, &real) && !read_slowly(value->text, false, &real))
        return scalar_refuse(out, not_a_number);
    return number_put_float(type, real, out);
}

bool number_encode_float32(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    double real;
    if (!scalar_has_text(value))
        return scalar_refuse(out, not_a_number);
    bool is_read = read_quickly(value->text, &real) && !is_halfway_between_floats(real);
    if (!is_read && !read_slowly(value->text, true, &real))
        return scalar_refuse(out, not_a_number);
    return number_put_float(type, real, out);
}

/* ---- Bool and Enum ---- */

bool number_encode_bool(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    (void)type;
    bool is_true;
    if (read_boolean(value, &is_true))
        return scalar_put(is_true, out);
    int64_t number;
    if (number_read_int64(value, &number) && (number == 0 || number == 1))
        return scalar_put(number, out);
    return scalar_refuse(out, "it is not true, false, 0 or 1");
}

bool number_put_enum_by_name(const ph_type *type, ph_str name, struct scalar_out *out)
{
    ph_enum_member wanted = {.name = name};
    const ph_enum_member *member = bsearch(&wanted, type->members_by_name, type->member_count,
                                           sizeof wanted, ph_enum_compare_names);
    return member ? scalar_put(member->value, out) : scalar_refuse(out, not_a_member_name);
}

static bool is_member(const ph_type *type, int64_t number)
{
    ph_enum_member wanted = {.value = (int16_t)number};
    return wanted.value == number && bsearch(&wanted, type->members, type->member_count,
                                             sizeof wanted, ph_enum_compare_values);
}

bool number_encode_enum(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    if (scalar_is_string(value) && number_put_enum_by_name(type, value->text, out))
        return true;
    int64_t number;
    if (number_read_int64(value, &number) && is_member(type, number))
        return scalar_put(number, out);
    return scalar_refuse(out, scalar_is_string(value) ? not_a_member_name
                                                      : "it is not the value of a member");
}
