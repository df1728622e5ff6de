#include "integer.h"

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

static const char *encode_any_integer(const ph_type *type, const ph_scalar *value, char *out)
{
    if (!ph_scalar_has_text(value))
        return ph_put_integer(type, value->kind == PH_SCALAR_TRUE, out);
    ph_number number;
    ph_uint256 magnitude;
    ph_rest rest;
    if (!ph_number_parse(value->text, &number)) {
        bool is_true = ph_is_word(value->text, "true");
        if ((is_true || ph_is_word(value->text, "false")) && !value->rules->is_strict)
            return ph_put_integer(type, is_true, out);
        return "it is not a number";
    }
    if (!ph_number_scale(&number, 0, &magnitude, &rest))
        return out_of_range(type);
    if (rest != PH_REST_NONE)
        return "it is not a whole number";

    bool negative = number.negative && !is_zero(&magnitude);
    put_signed(magnitude, negative, out);
    return holds_wide(type, negative, out) ? NULL : out_of_range(type);
}

const char *ph_put_integer(const ph_type *type, ph_int128 integer, char *out)
{
    if (type->size <= sizeof(int64_t))
        return holds_plain(type, integer) ? ph_put((int64_t)integer, out) : out_of_range(type);
    memset(mempcpy(out, &integer, sizeof integer), integer < 0 ? 0xFF : 0, sizeof integer);
    return integer >= 0 || type->kind == PH_TYPE_INT ? NULL : out_of_range(type);
}

const char *ph_encode_integer(const ph_type *type, const ph_scalar *value, char *out)
{
    ph_int128 plain;
    if (ph_scalar_has_text(value) && read_plain(value->text, &plain))
        return ph_put_integer(type, plain, out);
    return encode_any_integer(type, value, out);
}

bool ph_scalar_int64(const ph_scalar *value, int64_t *integer)
{
    static const ph_type int64 = {.kind = PH_TYPE_INT, .size = sizeof *integer};
    static const ph_scalar_rules only_numbers = {.is_strict = true};
    ph_scalar number = {value->kind, value->text, &only_numbers};
    char bytes[PH_MAX_SCALAR_SIZE];
    if (!ph_scalar_has_text(value) || ph_encode_integer(&int64, &number, bytes) != NULL)
        return false;
    memcpy(integer, bytes, sizeof *integer);
    return true;
}

static bool is_below_power_of_ten(const ph_uint256 *value, unsigned exponent)
{
    ph_uint256 power = {{ph_powers_of_ten[exponent % PH_UINT64_DIGITS]}};
    for (unsigned i = 0; i < exponent / PH_UINT64_DIGITS; i++)
        ph_uint256_multiply_add(&power, ph_powers_of_ten[PH_UINT64_DIGITS], 0);

    size_t top = PH_COUNT(power.limbs) - 1;
    while (top > 0 && value->limbs[top] == power.limbs[top])
        top--;
    return value->limbs[top] < power.limbs[top];
}

const char *ph_put_decimal(const ph_type *type, const ph_number *number, char *out)
{
    static const char too_large[] = "it has more digits before the point than the type holds";
    ph_uint256 magnitude;
    ph_rest rest;
    if (!ph_number_scale(number, (int)type->scale, &magnitude, &rest))
        return too_large;
    if (rest == PH_REST_HALF_OR_MORE && !ph_uint256_multiply_add(&magnitude, 1, 1))
        return too_large;
    if (!is_below_power_of_ten(&magnitude, type->precision))
        return too_large;
    put_signed(magnitude, number->negative, out);
    return NULL;
}

const char *ph_encode_decimal(const ph_type *type, const ph_scalar *value, char *out)
{
    ph_number number;
    return ph_scalar_number(value, &number) ? ph_put_decimal(type, &number, out)
                                            : "it is not a number";
}
