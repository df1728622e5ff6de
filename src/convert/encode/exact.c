#include "exact.h"

#include "numbers.h"
#include "storable.h"

static bool has_leading_zero(ph_str text)
{
    size_t sign = text.size && (*text.data == '-' || *text.data == '+');
    return text.size > sign + 1 && text.data[sign] == '0' && ph_is_digit(text.data[sign + 1]);
}

/* Text that is no number is NaN or an infinity, unless it has digits in some rare form. */
static bool float_keeps(const ph_type *type, ph_str text)
{
    if (!ph_number_parse(text, &(ph_number){0})) {
        for (size_t i = 0; i < text.size; i++)
            if (ph_is_digit(text.data[i]))
                return false;
        return true;
    }
    if (!storable_float_keeps(text))
        return false;
    if (type->size == sizeof(double))
        return true;
    double real = number_nearest_float64(text);
    return (float)real == real;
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
        if (!number_encode_float64(type, value, out))
            return false;
        keeps = float_keeps(type, value->text);
    } else if (type->kind == PH_TYPE_DECIMAL) {
        if (!number_encode_decimal(type, value, out))
            return false;
        keeps = decimal_keeps(type, value->text);
    } else if (!number_encode_integer(type, value, out)) {
        return false;
    }
    return (keeps && !(scalar_is_string(value) && has_leading_zero(value->text))) ||
           scalar_refuse(out, LOSES_DIGITS_REASON);
}
