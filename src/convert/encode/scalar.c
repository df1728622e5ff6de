#include "scalar.h"

#include "addresses.h"
#include "numbers.h"
#include "times.h"

#include <math.h>

/* ---- JSON ---- */

static const struct {
    scalar_encode_fn *encode;
    const char *expectation;
} families[PH_TYPE_STRING] = {
    [PH_TYPE_INT] = {number_encode_integer, "expected a whole number"},
    [PH_TYPE_UINT] = {number_encode_integer, "expected a whole number"},
    [PH_TYPE_FLOAT] = {number_encode_float64, "expected a number"},
    [PH_TYPE_DECIMAL] = {number_encode_decimal, "expected a number"},
    [PH_TYPE_BOOL] = {number_encode_bool, "expected true or false"},
    [PH_TYPE_ENUM] = {number_encode_enum, "expected the name or value of a member"},
    [PH_TYPE_DATE] = {times_encode_date, "expected a date"},
    [PH_TYPE_DATETIME] = {times_encode_datetime, "expected a timestamp or an epoch number"},
    [PH_TYPE_TIME] = {times_encode_time, "expected a time or a number of seconds"},
    [PH_TYPE_UUID] = {address_encode_uuid, "expected a UUID"},
    [PH_TYPE_IPV4] = {address_encode_ipv4, "expected an IPv4 address"},
    [PH_TYPE_IPV6] = {address_encode_ipv6, "expected an IP address"},
};

scalar_encode_fn *scalar_encoder_of(const ph_type *type)
{
    if (type->kind == PH_TYPE_FLOAT && type->size < sizeof(double))
        return number_encode_float32;
    return families[type->kind].encode;
}

void scalar_zero(const ph_type *type, char *out)
{
    if (type->kind == PH_TYPE_ENUM)
        memcpy(out, &type->members[0].value, type->size);
    else
        memset(out, 0, type->size);
}

const char *scalar_expectation(const ph_type *type)
{
    return families[type->kind].expectation;
}

/* ---- Typed values ---- */

#define INDEX(tag) ((tag)-PH_TYPED_TEXT)

const char scalar_unnamed_enum_reason[] =
    "the schema has no name for this number of an enum, so only an integer type takes it";

static const char is_a_number[] = "it is a number, which the type does not take";

static const struct {
    unsigned kinds; /* of the scalar types that can take it */
    const char *otherwise;
} types_for[] = {
    [INDEX(PH_TYPED_TEXT)] = {~0U, NULL},
    [INDEX(PH_TYPED_BYTES)] = {PH_ADDRESS_KINDS,
                               "it is bytes, which need a String, FixedString, UUID or IP address"},
    [INDEX(PH_TYPED_UNSIGNED)] = {~PH_ADDRESS_KINDS, is_a_number},
    [INDEX(PH_TYPED_NEGATIVE)] = {~PH_ADDRESS_KINDS, is_a_number},
    [INDEX(PH_TYPED_FLOAT32)] = {~PH_ADDRESS_KINDS, is_a_number},
    [INDEX(PH_TYPED_FLOAT64)] = {~PH_ADDRESS_KINDS, is_a_number},
    [INDEX(PH_TYPED_DECIMAL)] = {~PH_ADDRESS_KINDS, is_a_number},
    [INDEX(PH_TYPED_UUID)] = {PH_KIND(UUID), "it is a UUID, which needs a UUID or String"},
    [INDEX(PH_TYPED_ENUM)] = {PH_KIND(ENUM) | PH_INTEGER_KINDS,
                              "it is an enum, which needs an Enum, String or integer"},
    [INDEX(PH_TYPED_DATE)] = {PH_MOMENT_KINDS,
                              "it is a date, which needs a Date, DateTime or String"},
    [INDEX(PH_TYPED_TIME)] = {PH_KIND(TIME), "it is a time of day, which needs a Time or String"},
    [INDEX(PH_TYPED_TIMESTAMP)] = {PH_MOMENT_KINDS,
                                   "it is a timestamp, which needs a DateTime, Date or String"},
    [INDEX(
        PH_TYPED_LOCAL_TIMESTAMP)] = {PH_MOMENT_KINDS,
                                      "it is a timestamp, which needs a DateTime, Date or String"},
    [INDEX(PH_TYPED_DURATION)] = {PH_KIND(TIME) | PH_NUMBER_KINDS,
                                  "it is a duration, which needs a number, Time or String"},
};

static bool is_integer(const ph_type *type)
{
    return ph_type_is(type, PH_INTEGER_KINDS);
}

static bool encode_text(const ph_type *type, const struct scalar_rules *rules,
                        enum scalar_kind kind, ph_str text, struct scalar_out *out)
{
    return scalar_encoder_of(type)(
        type, &(struct scalar){.kind = kind, .text = text, .rules = rules}, out);
}

/* By the type's rules for a JSON number. */
static bool encode_as_number(const ph_type *type, const struct scalar_rules *rules, ph_typed typed,
                             ph_buf *scratch, struct scalar_out *out)
{
    scratch->size = 0;
    ph_typed_add_text(typed, scratch);
    return encode_text(type, rules, SCALAR_NUMBER, ph_buf_str(scratch), out);
}

static bool encode_real(const ph_type *type, const struct scalar_rules *rules, ph_typed typed,
                        ph_buf *scratch, struct scalar_out *out)
{
    double real = ph_typed_real(typed);
    if (type->kind == PH_TYPE_FLOAT)
        return number_put_float(type, real, out);
    if (!isfinite(real))
        return scalar_refuse(out, "only a float type takes NaN or an infinity");
    if (!is_integer(type) || real != trunc(real))
        return encode_as_number(type, rules, typed, scratch, out);

    /* The fewest digits that identify a large float are not all of its digits. */
    scratch->size = 0;
    ph_buf_printf(scratch, "%.0f", real);
    return encode_text(type, rules, SCALAR_NUMBER, ph_buf_str(scratch), out);
}

static bool encode_enum(const ph_type *type, ph_typed typed, struct scalar_out *out)
{
    if (is_integer(type))
        return number_put_integer(type, ph_typed_enum_number(typed), out);
    ph_str name = ph_typed_enum_name(typed);
    return name.size ? number_put_enum_by_name(type, name, out)
                     : scalar_refuse(out, scalar_unnamed_enum_reason);
}

static ph_moment moment_of(ph_typed typed)
{
    ph_typed_time time = ph_typed_time_of(typed);
    return (ph_moment){.seconds = time.seconds,
                       .nanoseconds = time.nanoseconds,
                       .has_offset = typed.tag == PH_TYPED_TIMESTAMP};
}

/* So many seconds as 32 bits cannot hold become the most that they can, which no Time takes. */
static ph_duration duration_of(ph_typed typed)
{
    ph_typed_time time = ph_typed_time_of(typed);
    ph_int128 total = (ph_int128)time.seconds * PH_NANOS_PER_SECOND + time.nanoseconds;
    ph_int128 magnitude = total < 0 ? -total : total;
    return (ph_duration){
        .negative = total < 0,
        .seconds = (uint32_t)PH_MIN(magnitude / PH_NANOS_PER_SECOND, UINT32_MAX),
        .nanoseconds = (uint32_t)(magnitude % PH_NANOS_PER_SECOND),
    };
}

bool scalar_encode_typed(const ph_type *type, const struct scalar_rules *rules, ph_typed typed,
                         ph_buf *scratch, struct scalar_out *out)
{
    int64_t count;
    if (PH_UNLIKELY(ph_typed_count_of(typed, &count)) && is_integer(type))
        return number_put_integer(type, count, out);
    if (!ph_type_is(type, types_for[INDEX(typed.tag)].kinds))
        return scalar_refuse(out, types_for[INDEX(typed.tag)].otherwise);
    switch (typed.tag) {
    case PH_TYPED_UNSIGNED:
        if (is_integer(type))
            return number_put_integer(type, ph_typed_integer(typed), out);
        return times_put_plain_count(type, rules, ph_typed_integer(typed), out) ||
               encode_as_number(type, rules, typed, scratch, out);
    case PH_TYPED_NEGATIVE:
        return is_integer(type) ? number_put_integer(type, (int64_t)ph_typed_integer(typed), out)
                                : encode_as_number(type, rules, typed, scratch, out);
    case PH_TYPED_FLOAT32:
    case PH_TYPED_FLOAT64:
        return encode_real(type, rules, typed, scratch, out);
    case PH_TYPED_DECIMAL:
        return encode_text(type, rules, SCALAR_NUMBER, typed.payload, out);
    case PH_TYPED_UUID:
        return address_put_uuid(typed.payload.data, out);
    case PH_TYPED_ENUM:
        return encode_enum(type, typed, out);
    case PH_TYPED_DATE:
    case PH_TYPED_TIMESTAMP:
    case PH_TYPED_LOCAL_TIMESTAMP:
        return times_put_moment(type, rules, moment_of(typed), out);
    case PH_TYPED_TIME:
    case PH_TYPED_DURATION:
        return type->kind == PH_TYPE_TIME ? times_put_time(type, duration_of(typed), out)
                                          : encode_as_number(type, rules, typed, scratch, out);
    default: /* bytes that are not an address may be its text */
        return address_encode_bytes(type, typed.payload, out) ||
               encode_text(type, rules, SCALAR_STRING, typed.payload, out);
    }
}
