#include "typed.h"

#include "address.h"
#include "datetime.h"
#include "enum.h"
#include "floats.h"
#include "integer.h"

#include <float.h>
#include <math.h>

#define TAG(name) (PH_TYPED_##name - PH_TYPED_TEXT)

const char ph_unnamed_enum_reason[] =
    "the schema has no name for this number of an enum, so only an integer type takes it";

static const char is_a_number[] = "it is a number, which the type does not take";

static const struct {
    unsigned kinds; /* of the scalar types that can take it */
    const char *otherwise;
} takers[] = {
    [TAG(TEXT)] = {~0U, NULL},
    [TAG(BYTES)] = {PH_ADDRESS_KINDS,
                    "it is bytes, which need a String, FixedString, UUID or IP address"},
    [TAG(UNSIGNED)] = {~PH_ADDRESS_KINDS, is_a_number},
    [TAG(NEGATIVE)] = {~PH_ADDRESS_KINDS, is_a_number},
    [TAG(FLOAT32)] = {~PH_ADDRESS_KINDS, is_a_number},
    [TAG(FLOAT64)] = {~PH_ADDRESS_KINDS, is_a_number},
    [TAG(DECIMAL)] = {~PH_ADDRESS_KINDS, is_a_number},
    [TAG(UUID)] = {PH_KIND(UUID), "it is a UUID, which needs a UUID or String"},
    [TAG(ENUM)] = {PH_KIND(ENUM) | PH_INTEGER_KINDS,
                   "it is an enum, which needs an Enum, String or integer"},
    [TAG(DATE)] = {PH_MOMENT_KINDS, "it is a date, which needs a Date, DateTime or String"},
    [TAG(TIME)] = {PH_KIND(TIME), "it is a time of day, which needs a Time or String"},
    [TAG(TIMESTAMP)] = {PH_MOMENT_KINDS,
                        "it is a timestamp, which needs a DateTime, Date or String"},
    [TAG(LOCAL_TIMESTAMP)] = {PH_MOMENT_KINDS,
                              "it is a timestamp, which needs a DateTime, Date or String"},
    [TAG(DURATION)] = {PH_KIND(TIME) | PH_NUMBER_KINDS,
                       "it is a duration, which needs a number, Time or String"},
};

bool ph_typed_can_fit(ph_typed_tag tag, const ph_type *type)
{
    return takers[tag - PH_TYPED_TEXT].kinds >> type->kind & 1;
}

static bool is_integer(const ph_type *type)
{
    return type->kind == PH_TYPE_INT || type->kind == PH_TYPE_UINT;
}

static const char *encode_text(const ph_type *type, const ph_scalar_rules *rules,
                               ph_scalar_kind kind, ph_str text, char *out)
{
    return ph_scalar_encoder_of(type)(type, &(ph_scalar){kind, text, rules}, out);
}

/* By the type's rules for a JSON number. */
static const char *encode_as_number(const ph_type *type, const ph_scalar_rules *rules,
                                    ph_typed token, ph_buf *scratch, char *out)
{
    scratch->size = 0;
    ph_typed_add_text(token, scratch);
    return encode_text(type, rules, PH_SCALAR_NUMBER, ph_buf_str(scratch), out);
}

static const char *encode_real(const ph_type *type, const ph_scalar_rules *rules, ph_typed token,
                               ph_buf *scratch, char *out)
{
    double real = ph_typed_real(token);
    if (type->kind == PH_TYPE_FLOAT)
        return ph_put_float(type, real, out);
    if (!isfinite(real))
        return "only a float type takes NaN or an infinity";
    if (!is_integer(type) || real != trunc(real))
        return encode_as_number(type, rules, token, scratch, out);

    /* The fewest digits that identify a large float are not all of its digits. */
    scratch->size = 0;
    ph_buf_printf(scratch, "%.0f", real);
    return encode_text(type, rules, PH_SCALAR_NUMBER, ph_buf_str(scratch), out);
}

const char *ph_encode_bytes(const ph_type *type, ph_str bytes, char *out)
{
    /* The text of an address can have 16 bytes too, as "2001:db8::1:2:34" has. Read as binary, it
     * would lie in a range that is not assigned. */
    if (type->kind == PH_TYPE_IPV6 && bytes.size == PH_IPV6_SIZE &&
        !encode_text(type, &(ph_scalar_rules){0}, PH_SCALAR_STRING, bytes, out))
        return NULL;
    if (bytes.size != type->size && !(type->kind == PH_TYPE_IPV6 && bytes.size == PH_IPV4_SIZE))
        return "it does not have as many bytes as the type";
    if (type->kind == PH_TYPE_UUID)
        return ph_put_uuid(bytes.data, out);
    return type->kind == PH_TYPE_IPV4 ? ph_put_ipv4(bytes.data, out) : ph_put_ipv6(bytes, out);
}

static const char *encode_enum(const ph_type *type, ph_typed token, char *out)
{
    if (is_integer(type))
        return ph_put_integer(type, ph_typed_enum_number(token), out);
    ph_str name = ph_typed_enum_name(token);
    return name.size ? ph_put_enum_by_name(type, name, out) : ph_unnamed_enum_reason;
}

static ph_moment moment_of(ph_typed token)
{
    ph_typed_time time = ph_typed_time_of(token);
    return (ph_moment){time.seconds, time.nanoseconds,
                       .has_offset = token.tag == PH_TYPED_TIMESTAMP};
}

/* So many seconds as 32 bits cannot hold become the most that they can, which no Time takes. */
static ph_duration duration_of(ph_typed token)
{
    ph_typed_time time = ph_typed_time_of(token);
    ph_int128 total = (ph_int128)time.seconds * PH_NANOS_PER_SECOND + time.nanoseconds;
    ph_int128 magnitude = total < 0 ? -total : total;
    return (ph_duration){total < 0, (uint32_t)PH_MIN(magnitude / PH_NANOS_PER_SECOND, UINT32_MAX),
                         (uint32_t)(magnitude % PH_NANOS_PER_SECOND)};
}

const char *ph_encode_typed(const ph_type *type, const ph_scalar_rules *rules, ph_typed token,
                            ph_buf *scratch, char *out)
{
    int64_t count;
    if (PH_UNLIKELY(ph_typed_count_of(token, &count)) && is_integer(type))
        return ph_put_integer(type, count, out);
    if (!ph_typed_can_fit(token.tag, type))
        return takers[token.tag - PH_TYPED_TEXT].otherwise;
    switch (token.tag) {
    case PH_TYPED_UNSIGNED:
        if (is_integer(type))
            return ph_put_integer(type, ph_typed_integer(token), out);
        return ph_put_plain_count(type, rules, ph_typed_integer(token), out)
                   ? NULL
                   : encode_as_number(type, rules, token, scratch, out);
    case PH_TYPED_NEGATIVE:
        return is_integer(type) ? ph_put_integer(type, (int64_t)ph_typed_integer(token), out)
                                : encode_as_number(type, rules, token, scratch, out);
    case PH_TYPED_FLOAT32:
    case PH_TYPED_FLOAT64:
        return encode_real(type, rules, token, scratch, out);
    case PH_TYPED_DECIMAL:
        return encode_text(type, rules, PH_SCALAR_NUMBER, token.payload, out);
    case PH_TYPED_UUID:
        return ph_put_uuid(token.payload.data, out);
    case PH_TYPED_ENUM:
        return encode_enum(type, token, out);
    case PH_TYPED_DATE:
    case PH_TYPED_TIMESTAMP:
    case PH_TYPED_LOCAL_TIMESTAMP:
        return ph_put_moment(type, rules, moment_of(token), out);
    case PH_TYPED_TIME:
    case PH_TYPED_DURATION:
        return type->kind == PH_TYPE_TIME ? ph_put_time(type, duration_of(token), out)
                                          : encode_as_number(type, rules, token, scratch, out);
    default: /* bytes that are not an address may be its text */
        return ph_encode_bytes(type, token.payload, out)
                   ? encode_text(type, rules, PH_SCALAR_STRING, token.payload, out)
                   : NULL;
    }
}

/* ---- Decimals ---- */

ph_decimal_size ph_size_of_decimal(ph_typed decimal)
{
    ph_number number;
    if (!ph_number_parse(decimal.payload, &number) || ph_number_length(&number) == 0)
        return (ph_decimal_size){0};
    int64_t length = (int64_t)ph_number_length(&number);
    int64_t zeros = 0;
    for (const char *last = (number.fraction.size ? number.fraction.data + number.fraction.size
                                                  : number.whole.data + number.whole.size) -
                            1;
         *last == '0' || *last == '.'; last--)
        zeros += *last == '0';
    return (ph_decimal_size){
        .before_point = PH_MAX(ph_number_order(&number), 0),
        .after_point = PH_MAX(-number.exponent - zeros, 0),
        .significant = length - zeros,
    };
}

bool ph_decimal_fits_float(ph_typed decimal, size_t float_size)
{
    bool is_double = float_size == sizeof(double);
    ph_decimal_size size = ph_size_of_decimal(decimal);
    return float_size >= sizeof(float) && size.significant <= (is_double ? DBL_DIG : FLT_DIG) &&
           PH_MAX(size.before_point, size.after_point) <
               (is_double ? -DBL_MIN_10_EXP : -FLT_MIN_10_EXP);
}
