#include "pubhouse/values/number.h"

#include <inttypes.h>

/* An exponent beyond the length of any text acts like a still larger one. */
#define EXPONENT_CEILING ((int64_t)1 << 48)
#define UINT256_DIGITS 78

const uint64_t ph_powers_of_ten[PH_UINT64_DIGITS + 1] = {
    1U,
    10U,
    100U,
    1000U,
    10000U,
    100000U,
    1000000U,
    10000000U,
    100000000U,
    1000000000U,
    10000000000U,
    100000000000U,
    1000000000000U,
    10000000000000U,
    100000000000000U,
    1000000000000000U,
    10000000000000000U,
    100000000000000000U,
    1000000000000000000U,
    10000000000000000000U,
};

static const char *skip_zeros(const char *at, const char *end)
{
    while (at < end && *at == '0')
        at++;
    return at;
}

/* Appends the digits at `at` to `value`, which wraps around, and returns them. */
static ph_str read_digits(const char *at, const char *end, uint64_t *value)
{
    const char *start = at;
    uint64_t sum = *value;
    for (; at < end && ph_is_digit(*at); at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *value = sum;
    return ph_str_between(start, at);
}

/* Adds the exponent that the rest of the text must be. */
static bool read_exponent(const char *at, const char *end, int64_t *exponent)
{
    if ((*at != 'e' && *at != 'E') || ++at == end)
        return false;
    bool negative = *at == '-';
    if ((negative || *at == '+') && ++at == end)
        return false;

    int64_t value = 0;
    for (; at < end && ph_is_digit(*at); at++)
        value = PH_MIN(value * 10 + (*at - '0'), EXPONENT_CEILING);
    *exponent += negative ? -value : value;
    return at == end;
}

bool ph_number_parse(ph_str text, ph_number *number)
{
    if (text.size == 0)
        return false;
    const char *at = text.data;
    const char *end = at + text.size;
    *number = (ph_number){.negative = *at == '-'};
    if (*at == '-' || *at == '+')
        at++;

    bool has_digits = at < end && ph_is_digit(*at);
    number->whole = read_digits(skip_zeros(at, end), end, &number->digits);
    at = number->whole.data + number->whole.size;

    if (at < end && *at == '.') {
        const char *first = at + 1;
        at = number->whole.size == 0 ? skip_zeros(first, end) : first;
        number->fraction = read_digits(at, end, &number->digits);
        at += number->fraction.size;
        number->exponent = first - at;
        has_digits |= at > first;
    }
    return has_digits && (at == end || read_exponent(at, end, &number->exponent));
}

bool ph_uint256_multiply_add(ph_uint256 *value, uint64_t factor, uint64_t addend)
{
    uint64_t carry = addend;
    for (size_t i = 0; i < PH_COUNT(value->limbs); i++) {
        ph_uint128 product = (ph_uint128)value->limbs[i] * factor + carry;
        value->limbs[i] = (uint64_t)product;
        carry = (uint64_t)(product >> 64);
    }
    return carry == 0;
}

/* Zeros follow the last digit. */
static unsigned digit_at(const ph_number *number, size_t index)
{
    if (index < number->whole.size)
        return (unsigned)(number->whole.data[index] - '0');
    index -= number->whole.size;
    return index < number->fraction.size ? (unsigned)(number->fraction.data[index] - '0') : 0;
}

static ph_rest rest_from(const ph_number *number, size_t index)
{
    if (digit_at(number, index) >= 5)
        return PH_REST_HALF_OR_MORE;
    for (; index < ph_number_length(number); index++)
        if (digit_at(number, index) != 0)
            return PH_REST_UNDER_HALF;
    return PH_REST_NONE;
}

/* The quick way, for a number that fits 64 bits before scaling and after. */
static bool scale_short(const ph_number *number, int shift, uint64_t *magnitude, ph_rest *rest)
{
    int64_t exponent = number->exponent + shift;
    if (!ph_number_is_short(number) || exponent > PH_UINT64_DIGITS || exponent < -PH_UINT64_DIGITS)
        return false;
    *rest = PH_REST_NONE;
    if (exponent >= 0)
        return !__builtin_mul_overflow(number->digits, ph_powers_of_ten[exponent], magnitude);

    uint64_t divisor = ph_powers_of_ten[-exponent];
    uint64_t remainder = number->digits % divisor;
    *magnitude = number->digits / divisor;
    if (remainder != 0)
        *rest = remainder < divisor / 2 ? PH_REST_UNDER_HALF : PH_REST_HALF_OR_MORE;
    return true;
}

static bool scale_long(const ph_number *number, int shift, ph_uint256 *magnitude, ph_rest *rest)
{
    *magnitude = (ph_uint256){0};
    *rest = PH_REST_NONE;
    if (ph_number_length(number) == 0)
        return true;

    int64_t whole_digits = ph_number_order(number) + shift;
    if (whole_digits > UINT256_DIGITS)
        return false;
    for (int64_t i = 0; i < whole_digits; i++)
        if (!ph_uint256_multiply_add(magnitude, 10, digit_at(number, (size_t)i)))
            return false;
    *rest = whole_digits < 0 ? PH_REST_UNDER_HALF : rest_from(number, (size_t)whole_digits);
    return true;
}

bool ph_number_scale(const ph_number *number, int shift, ph_uint256 *magnitude, ph_rest *rest)
{
    *magnitude = (ph_uint256){0};
    return scale_short(number, shift, &magnitude->limbs[0], rest) ||
           scale_long(number, shift, magnitude, rest);
}

bool ph_number_scale_64(const ph_number *number, int shift, uint64_t *magnitude, ph_rest *rest)
{
    if (scale_short(number, shift, magnitude, rest))
        return true;
    ph_uint256 wide;
    if (!scale_long(number, shift, &wide, rest))
        return false;
    *magnitude = wide.limbs[0];
    return (wide.limbs[1] | wide.limbs[2] | wide.limbs[3]) == 0;
}

/* ---- Writing ---- */

bool ph_magnitude_of(const void *bytes, size_t size, bool is_signed, ph_uint256 *magnitude)
{
    bool negative = is_signed && ((const uint8_t *)bytes)[size - 1] >= 0x80;
    memset(magnitude, negative ? 0xff : 0, sizeof *magnitude);
    memcpy(magnitude, bytes, size);
    for (size_t i = 0; negative && i < PH_COUNT(magnitude->limbs); i++)
        magnitude->limbs[i] = ~magnitude->limbs[i];
    ph_uint256_multiply_add(magnitude, 1, negative);
    return negative;
}

/* Divides by 10^19, and returns the remainder. */
static uint64_t take_last_digits(ph_uint256 *value)
{
    const uint64_t divisor = ph_powers_of_ten[PH_UINT64_DIGITS];
    ph_uint128 rest = 0;
    for (size_t i = PH_COUNT(value->limbs); i-- > 0; rest %= divisor) {
        rest = rest << 64 | value->limbs[i];
        value->limbs[i] = (uint64_t)(rest / divisor);
    }
    return (uint64_t)rest;
}

void ph_add_scaled(ph_buf *out, bool negative, ph_uint256 magnitude, int32_t scale)
{
    char digits[5 * PH_UINT64_DIGITS];
    char *end = digits + sizeof digits;
    memset(digits, '0', sizeof digits);
    for (char *group = end; memcmp(&magnitude, &(ph_uint256){0}, sizeof magnitude) != 0;
         group -= PH_UINT64_DIGITS) {
        char *digit = group;
        for (uint64_t rest = take_last_digits(&magnitude); rest; rest /= 10)
            *--digit = (char)('0' + rest % 10);
    }

    bool needs_exponent = scale < 0 || (size_t)scale >= sizeof digits;
    const char *point = needs_exponent ? end : end - scale;
    const char *first = digits;
    while (first + 1 < point && *first == '0')
        first++;
    while (end > point && end[-1] == '0')
        end--;
    if (negative)
        ph_buf_add_byte(out, '-');
    ph_buf_add_str(out, ph_str_between(first, point));
    if (end > point)
        ph_buf_add_byte(out, '.');
    ph_buf_add_str(out, ph_str_between(point, end));
    if (needs_exponent)
        ph_buf_printf(out, "e%" PRId64, -(int64_t)scale);
}

bool ph_add_big_endian_decimal(ph_str bytes, int32_t scale, ph_buf *number)
{
    if (bytes.size == 0)
        return false;
    bool negative = (uint8_t)bytes.data[0] >= 0x80;
    uint8_t sign = negative ? 0xff : 0;
    uint8_t reversed[sizeof(ph_uint256)];
    while (bytes.size > sizeof reversed && (uint8_t)bytes.data[0] == sign)
        bytes = ph_str_after(bytes, 1);
    if (bytes.size > sizeof reversed || (negative && (uint8_t)bytes.data[0] < 0x80))
        return false;
    for (size_t i = 0; i < bytes.size; i++)
        reversed[i] = (uint8_t)bytes.data[bytes.size - 1 - i];

    ph_uint256 magnitude;
    ph_magnitude_of(reversed, bytes.size, negative, &magnitude);
    ph_add_scaled(number, negative, magnitude, scale);
    return true;
}
