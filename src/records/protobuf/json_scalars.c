#include "json_scalars.h"

#include "pubhouse/values/calendar.h"
#include "pubhouse/values/number.h"

#include <math.h>
#include <stdlib.h>

/* 1e3 and 1000.0 are integers too. */
static bool parse_integer(ph_pb_kind kind, ph_str text, ph_pb_value *value)
{
    ph_number number;
    uint64_t magnitude;
    ph_rest rest;
    return ph_number_parse(text, &number) && ph_number_scale_64(&number, 0, &magnitude, &rest) &&
           rest == PH_REST_NONE && ph_pb_encode_integer(kind, number.negative, magnitude, value);
}

static bool parse_real(ph_pb_kind kind, ph_str text, ph_buf *scratch, ph_pb_value *value)
{
    ph_number number;
    bool is_word = ph_str_equal(text, PH_STR("NaN")) || ph_str_equal(text, PH_STR("Infinity")) ||
                   ph_str_equal(text, PH_STR("-Infinity"));
    if (!is_word && !ph_number_parse(text, &number))
        return false;
    ph_buf_add_str(scratch, text);
    const char *terminated = ph_buf_text(scratch);
    double real = kind == PH_PB_FLOAT ? strtof(terminated, NULL) : strtod(terminated, NULL);
    *value = ph_pb_encode_real(kind, real);
    return is_word || isfinite(real);
}

/* Either alphabet, with or without padding. */
static bool parse_base64(ph_str text, ph_buf *bytes)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (int padding = 0; padding < 2 && text.size && text.data[text.size - 1] == '='; padding++)
        text.size--;
    uint32_t bits = 0;
    for (size_t i = 0; i < text.size; i++) {
        int letter = text.data[i] == '-' ? '+' : text.data[i] == '_' ? '/' : text.data[i];
        const char *found = memchr(alphabet, letter, sizeof alphabet - 1);
        if (!found)
            return false;
        bits = bits << 6 | (uint32_t)(found - alphabet);
        if (i % 4)
            ph_buf_add_byte(bytes, (uint8_t)(bits >> (6 - 2 * (i % 4))));
    }
    return text.size % 4 != 1;
}

static bool parse_enum(const ph_pb_type *type, ph_str text, ph_pb_value *value)
{
    const ph_pb_symbol *symbol = ph_pb_find_name(type->names, type->name_count, text);
    if (symbol)
        value->bits = (uint64_t)symbol->number;
    return symbol || parse_integer(PH_PB_INT32, text, value);
}

bool ph_pb_parse_scalar(const ph_pb_field *field, ph_str text, ph_buf *scratch, ph_pb_value *value)
{
    scratch->size = 0;
    switch (field->kind) {
    case PH_PB_STRING:
        value->bytes = text;
        return true;
    case PH_PB_BYTES: {
        bool ok = parse_base64(text, scratch);
        value->bytes = ph_buf_str(scratch);
        return ok;
    }
    case PH_PB_BOOL:
        value->bits = ph_str_equal(text, PH_STR("true"));
        return value->bits || ph_str_equal(text, PH_STR("false"));
    case PH_PB_ENUM:
        return parse_enum(field->type, text, value);
    case PH_PB_DOUBLE:
    case PH_PB_FLOAT:
        return parse_real(field->kind, text, scratch, value);
    default:
        return parse_integer(field->kind, text, value);
    }
}

bool ph_pb_parse_timestamp(ph_str text, int64_t *seconds, int32_t *nanos)
{
    ph_moment moment;
    if (ph_read_moment(text, &moment) || !moment.has_offset)
        return false;
    *seconds = moment.seconds;
    *nanos = (int32_t)moment.nanoseconds;
    return true;
}

bool ph_pb_parse_duration(ph_str text, int64_t *seconds, int32_t *nanos)
{
    ph_number number;
    ph_uint256 total;
    ph_rest rest;
    if (text.size == 0 || text.data[--text.size] != 's' || !ph_number_parse(text, &number) ||
        !ph_number_scale(&number, PH_NANOSECOND_DIGITS, &total, &rest) || rest != PH_REST_NONE ||
        total.limbs[3] || total.limbs[2] || total.limbs[1] >= PH_NANOS_PER_SECOND / 2)
        return false;
    ph_int128 signed_total = (ph_int128)total.limbs[1] << 64 | total.limbs[0];
    if (number.negative)
        signed_total = -signed_total;
    *seconds = (int64_t)(signed_total / PH_NANOS_PER_SECOND);
    *nanos = (int32_t)(signed_total % PH_NANOS_PER_SECOND);
    return true;
}
