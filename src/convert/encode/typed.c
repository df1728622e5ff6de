#include "typed.h"

#include "address.h"
#include "datetime.h"
#include "enum.h"
#include "floats.h"
#include "integer.h"

#include <math.h>

#define KIND(name) (1U << PH_TYPE_##name)
#define INTEGERS (KIND(INT) | KIND(UINT))
#define NUMBERS (INTEGERS | KIND(FLOAT) | KIND(DECIMAL))
#define MOMENTS (KIND(DATE) | KIND(DATETIME))
#define ADDRESSES (KIND(UUID) | KIND(IPV4) | KIND(IPV6))
#define TAG(name) (PH_TOKEN_##name - PH_TOKEN_TEXT)

const char ph_unnamed_enum_reason[] =
    "the schema has no name for this number of an enum, so only an integer type takes it";

static const char is_a_number[] = "it is a number, which the type does not take";

static const struct {
    unsigned kinds; /* of the scalar types that can take it */
    const char *otherwise;
} rules[] = {
    [TAG(TEXT)] = {~0U, NULL},
    [TAG(BYTES)] = {ADDRESSES, "it is bytes, which need a String, FixedString, UUID or IP address"},
    [TAG(UNSIGNED)] = {~ADDRESSES, is_a_number},
    [TAG(NEGATIVE)] = {~ADDRESSES, is_a_number},
    [TAG(FLOAT32)] = {~ADDRESSES, is_a_number},
    [TAG(FLOAT64)] = {~ADDRESSES, is_a_number},
    [TAG(UUID)] = {KIND(UUID), "it is a UUID, which needs a UUID or String"},
    [TAG(ENUM)] = {KIND(ENUM) | INTEGERS, "it is an enum, which needs an Enum, String or integer"},
    [TAG(DATE)] = {MOMENTS, "it is a date, which needs a Date, DateTime or String"},
    [TAG(TIME)] = {KIND(TIME), "it is a time of day, which needs a Time or String"},
    [TAG(TIMESTAMP)] = {MOMENTS, "it is a timestamp, which needs a DateTime, Date or String"},
    [TAG(LOCAL_TIMESTAMP)] = {MOMENTS, "it is a timestamp, which needs a DateTime, Date or String"},
    [TAG(DURATION)] = {KIND(TIME) | NUMBERS,
                       "it is a duration, which needs a number, Time or String"},
};

bool ph_token_can_fit(ph_token_tag tag, const ph_type *type)
{
    return rules[tag - PH_TOKEN_TEXT].kinds >> type->kind & 1;
}

static bool is_integer(const ph_type *type)
{
    return type->kind == PH_TYPE_INT || type->kind == PH_TYPE_UINT;
}

static const char *encode_text(const ph_encoder *encoder, ph_scalar_kind kind, ph_str text,
                               char *out)
{
    return encoder->scalar(encoder->type, &(ph_scalar){kind, encoder->epoch_unit, text}, out);
}

/* By the type's rules for a JSON number. */
static const char *encode_as_number(const ph_encoder *encoder, ph_token token, ph_buf *scratch,
                                    char *out)
{
    scratch->size = 0;
    ph_token_add_text(token, scratch);
    return encode_text(encoder, PH_SCALAR_NUMBER, ph_buf_str(scratch), out);
}

static const char *encode_real(const ph_encoder *encoder, ph_token token, ph_buf *scratch,
                               char *out)
{
    double real = ph_token_real(token);
    if (encoder->type->kind == PH_TYPE_FLOAT)
        return ph_put_float(encoder->type, real, out);
    if (!isfinite(real))
        return "only a float type takes NaN or an infinity";
    if (!is_integer(encoder->type) || real != trunc(real))
        return encode_as_number(encoder, token, scratch, out);

    /* The fewest digits that identify a large float are not all of its digits. */
    scratch->size = 0;
    ph_buf_printf(scratch, "%.0f", real);
    return encode_text(encoder, PH_SCALAR_NUMBER, ph_buf_str(scratch), out);
}

/* Bytes of an address's own size are that address, and any others may be its text. */
static const char *encode_bytes(const ph_encoder *encoder, ph_str bytes, char *out)
{
    ph_type_kind kind = encoder->type->kind;
    if (kind == PH_TYPE_UUID && bytes.size == PH_UUID_SIZE)
        return ph_put_uuid(bytes.data, out);
    if (kind == PH_TYPE_IPV4 && bytes.size == PH_IPV4_SIZE)
        return ph_put_ipv4(bytes.data, out);
    if (kind == PH_TYPE_IPV6 && (bytes.size == PH_IPV6_SIZE || bytes.size == PH_IPV4_SIZE))
        return ph_put_ipv6(bytes, out);
    return encode_text(encoder, PH_SCALAR_STRING, bytes, out);
}

static const char *encode_enum(const ph_type *type, ph_token token, char *out)
{
    if (is_integer(type))
        return ph_put_integer(type, ph_token_enum_number(token), out);
    ph_str name = ph_token_enum_name(token);
    return name.size ? ph_put_enum_by_name(type, name, out) : ph_unnamed_enum_reason;
}

static ph_moment moment_of(ph_token token)
{
    ph_token_time time = ph_token_time_of(token);
    return (ph_moment){time.seconds, time.nanoseconds, token.tag == PH_TOKEN_TIMESTAMP};
}

/* So many seconds as 32 bits cannot hold become the most that they can, which no Time takes. */
static ph_duration duration_of(ph_token token)
{
    ph_token_time time = ph_token_time_of(token);
    ph_int128 total = (ph_int128)time.seconds * PH_NANOS_PER_SECOND + time.nanoseconds;
    ph_int128 magnitude = total < 0 ? -total : total;
    return (ph_duration){total < 0, (uint32_t)PH_MIN(magnitude / PH_NANOS_PER_SECOND, UINT32_MAX),
                         (uint32_t)(magnitude % PH_NANOS_PER_SECOND)};
}

const char *ph_encode_typed(const ph_encoder *encoder, ph_token token, ph_buf *scratch, char *out)
{
    const ph_type *type = encoder->type;
    if (!ph_token_can_fit(token.tag, type))
        return rules[token.tag - PH_TOKEN_TEXT].otherwise;
    switch (token.tag) {
    case PH_TOKEN_UNSIGNED:
        return is_integer(type) ? ph_put_integer(type, ph_token_integer(token), out)
                                : encode_as_number(encoder, token, scratch, out);
    case PH_TOKEN_NEGATIVE:
        return is_integer(type) ? ph_put_integer(type, (int64_t)ph_token_integer(token), out)
                                : encode_as_number(encoder, token, scratch, out);
    case PH_TOKEN_FLOAT32:
    case PH_TOKEN_FLOAT64:
        return encode_real(encoder, token, scratch, out);
    case PH_TOKEN_UUID:
        return ph_put_uuid(token.payload.data, out);
    case PH_TOKEN_ENUM:
        return encode_enum(type, token, out);
    case PH_TOKEN_DATE:
    case PH_TOKEN_TIMESTAMP:
    case PH_TOKEN_LOCAL_TIMESTAMP:
        return ph_put_moment(type, moment_of(token), out);
    case PH_TOKEN_TIME:
    case PH_TOKEN_DURATION:
        return type->kind == PH_TYPE_TIME ? ph_put_time(type, duration_of(token), out)
                                          : encode_as_number(encoder, token, scratch, out);
    default:
        return encode_bytes(encoder, token.payload, out);
    }
}
