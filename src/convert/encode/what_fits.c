#include "what_fits.h"

#include "addresses.h"
#include "containers.h"
#include "json_column.h"
#include "map.h"
#include "numbers.h"
#include "times.h"
#include "variant.h"

#include <math.h>

/* ---- The JSON values that each type takes ---- */

static const struct type_rule rules[] = {
    /* A number, bare or quoted. An integer type takes one that is exactly whole, or a boolean. */
    [PH_TYPE_INT] = {.scalar = number_encode_integer, .otherwise = "expected a whole number"},
    [PH_TYPE_UINT] = {.scalar = number_encode_integer, .otherwise = "expected a whole number"},
    [PH_TYPE_FLOAT] = {.scalar = number_encode_float64, .otherwise = "expected a number"},
    [PH_TYPE_DECIMAL] = {.scalar = number_encode_decimal, .otherwise = "expected a number"},
    /* A name, or the number that it stands for. */
    [PH_TYPE_BOOL] = {.scalar = number_encode_bool, .otherwise = "expected true or false"},
    [PH_TYPE_ENUM] = {.scalar = number_encode_enum,
                      .otherwise = "expected the name or value of a member"},
    /* Text or a count. The first two also take an object: of seconds and nanos, or of a day. */
    [PH_TYPE_DATE] = {.scalar = times_encode_date, .otherwise = "expected a date"},
    [PH_TYPE_DATETIME] = {.scalar = times_encode_datetime,
                          .otherwise = "expected a timestamp or an epoch number"},
    [PH_TYPE_TIME] = {.scalar = times_encode_time,
                      .otherwise = "expected a time or a number of seconds"},
    /* Only text. */
    [PH_TYPE_UUID] = {.scalar = address_encode_uuid, .otherwise = "expected a UUID"},
    [PH_TYPE_IPV4] = {.scalar = address_encode_ipv4, .otherwise = "expected an IPv4 address"},
    [PH_TYPE_IPV6] = {.scalar = address_encode_ipv6, .otherwise = "expected an IP address"},
    /* Any value: a string's text, and else its JSON. */
    [PH_TYPE_STRING] = {.write = container_write_string, .write_text = container_write_string_text},
    [PH_TYPE_FIXED_STRING] = {.write = container_write_fixed_string,
                              .write_text = container_write_fixed_string_text},
    /* An array, an object, or either, whose parts fit the type's. */
    [PH_TYPE_ARRAY] = {.write = container_write_array, .write_text = container_refuse_text},
    [PH_TYPE_MAP] = {.write = map_write, .write_text = container_refuse_text},
    [PH_TYPE_TUPLE] = {.write = container_write_tuple, .write_text = container_refuse_text},
    /* Null, or what one of the types inside takes. */
    [PH_TYPE_NULLABLE] = {.write = container_write_nullable,
                          .write_text = container_write_nullable_text},
    [PH_TYPE_VARIANT] = {.write = variant_write, .write_text = variant_write_text},
    /* Any value, or any object, that the server would keep as it is; see storable.h. */
    [PH_TYPE_DYNAMIC] = {.write = dynamic_write, .write_text = dynamic_write_text},
    [PH_TYPE_JSON] = {.write = json_column_write, .write_text = container_refuse_text},
    /* Nothing: it is a path that a JSON skips. */
    [PH_TYPE_OPAQUE] = {.write = NULL, .write_text = NULL},
};

/* ---- The scalar types that take each typed value ----
 * What a schema states is never guessed; a plain number means what the same JSON number would. */

#define INDEX(tag) ((tag)-PH_TYPED_TEXT)

static const char is_a_number[] = "it is a number, which the type does not take";
static const char is_a_timestamp[] = "it is a timestamp, which needs a DateTime, Date or String";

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
    [INDEX(PH_TYPED_TIMESTAMP)] = {PH_MOMENT_KINDS, is_a_timestamp},
    [INDEX(PH_TYPED_LOCAL_TIMESTAMP)] = {PH_MOMENT_KINDS, is_a_timestamp},
    [INDEX(PH_TYPED_DURATION)] = {PH_KIND(TIME) | PH_NUMBER_KINDS,
                                  "it is a duration, which needs a number, Time or String"},
};

/* ---- A typed value in a scalar type ---- */

static bool is_integer(const ph_type *type)
{
    return ph_type_is(type, PH_INTEGER_KINDS);
}

static bool encode_text(const struct encoder *self, enum scalar_kind kind, ph_str text,
                        struct scalar_out *out)
{
    return self->scalar(self->type,
                        &(struct scalar){.kind = kind, .text = text, .rules = &self->rules}, out);
}

/* By the type's rules for a JSON number. */
static bool encode_as_number(const struct encoder *self, ph_typed typed, ph_buf *scratch,
                             struct scalar_out *out)
{
    scratch->size = 0;
    ph_typed_add_text(typed, scratch);
    return encode_text(self, SCALAR_NUMBER, ph_buf_str(scratch), out);
}

static bool encode_real(const struct encoder *self, ph_typed typed, ph_buf *scratch,
                        struct scalar_out *out)
{
    const ph_type *type = self->type;
    double real = ph_typed_real(typed);
    if (type->kind == PH_TYPE_FLOAT) {
        number_put_float(type, real, out);
        return !self->rules.keeps_digits || type->size == sizeof real || isnan(real) ||
               number_stored_float(type, out->bytes) == real ||
               scalar_refuse(out, LOSES_DIGITS_REASON);
    }
    if (!isfinite(real))
        return scalar_refuse(out, "only a float type takes NaN or an infinity");
    if (!is_integer(type) || real != trunc(real))
        return encode_as_number(self, typed, scratch, out);

    /* The fewest digits that identify a large float are not all of its digits. */
    scratch->size = 0;
    ph_buf_printf(scratch, "%.0f", real);
    return encode_text(self, SCALAR_NUMBER, ph_buf_str(scratch), out);
}

static bool encode_enum(const ph_type *type, ph_typed typed, struct scalar_out *out)
{
    if (is_integer(type))
        return number_put_integer(type, ph_typed_enum_number(typed), out);
    ph_str name = ph_typed_enum_name(typed);
    return name.size ? number_put_enum_by_name(type, name, out)
                     : scalar_refuse(out, UNNAMED_ENUM_REASON);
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

/* As a scalar_encode_fn, for a typed value that is not text. It overwrites `scratch`. */
static bool encode_typed(const struct encoder *self, ph_typed typed, ph_buf *scratch,
                         struct scalar_out *out)
{
    const ph_type *type = self->type;
    int64_t count;
    if (PH_UNLIKELY(ph_typed_count_of(typed, &count)) && is_integer(type))
        return number_put_integer(type, count, out);
    if (!ph_type_is(type, types_for[INDEX(typed.tag)].kinds))
        return scalar_refuse(out, types_for[INDEX(typed.tag)].otherwise);
    switch (typed.tag) {
    case PH_TYPED_UNSIGNED:
        if (is_integer(type))
            return number_put_integer(type, ph_typed_integer(typed), out);
        return times_put_plain_count(type, &self->rules, ph_typed_integer(typed), out) ||
               encode_as_number(self, typed, scratch, out);
    case PH_TYPED_NEGATIVE:
        return is_integer(type) ? number_put_integer(type, (int64_t)ph_typed_integer(typed), out)
                                : encode_as_number(self, typed, scratch, out);
    case PH_TYPED_FLOAT32:
    case PH_TYPED_FLOAT64:
        return encode_real(self, typed, scratch, out);
    case PH_TYPED_DECIMAL:
        return encode_text(self, SCALAR_NUMBER, typed.payload, out);
    case PH_TYPED_UUID:
        return address_put_uuid(typed.payload.data, out);
    case PH_TYPED_ENUM:
        return encode_enum(type, typed, out);
    case PH_TYPED_DATE:
    case PH_TYPED_TIMESTAMP:
    case PH_TYPED_LOCAL_TIMESTAMP:
        return times_put_moment(type, &self->rules, moment_of(typed), out);
    case PH_TYPED_TIME:
    case PH_TYPED_DURATION:
        return type->kind == PH_TYPE_TIME
                   ? times_put_time(type, &self->rules, duration_of(typed), out)
                   : encode_as_number(self, typed, scratch, out);
    default: /* bytes that are not an address may be its text */
        return address_encode_bytes(type, typed.payload, out) ||
               encode_text(self, SCALAR_STRING, typed.payload, out);
    }
}

/* ---- Any value in a scalar type ---- */

/* The timestamps of Protobuf and Firestore, as programs that know nothing of them print them. */
static bool read_seconds_and_nanos(ph_json *json, ph_json_value object, ph_moment *moment)
{
    static const char *const spellings[][2] = {
        {"seconds", "nanos"}, {"_seconds", "_nanoseconds"}, {"seconds", "nanoseconds"}};
    for (size_t i = 0; i < PH_COUNT(spellings); i++) {
        ph_json_value parts[2];
        int64_t seconds;
        int64_t nanos = 0;
        if (!ph_json_pick(json, object, spellings[i], PH_COUNT(parts), parts) ||
            !number_json_int64(json, parts[0], &seconds) ||
            (parts[1].kind > PH_JSON_NULL && !number_json_int64(json, parts[1], &nanos)) ||
            nanos < 0 || nanos >= PH_NANOS_PER_SECOND)
            continue;
        *moment =
            (ph_moment){.seconds = seconds, .nanoseconds = (uint32_t)nanos, .has_offset = true};
        return true;
    }
    return false;
}

/* Returns what is wrong with the object, or NULL. A part that is 0 stands for one that is unknown,
 * as in Google's Date, and makes no day. */
static const char *read_time_object(ph_json *json, ph_json_value object, ph_moment *moment)
{
    static const char *const names[] = {"year", "month", "day"};
    if (read_seconds_and_nanos(json, object, moment))
        return NULL;
    ph_json_value parts[PH_COUNT(names)];
    int64_t numbers[PH_COUNT(names)];
    bool is_date = ph_json_pick(json, object, names, PH_COUNT(names), parts);
    for (size_t i = 0; i < PH_COUNT(names); i++) {
        if (!is_date || !number_json_int64(json, parts[i], &numbers[i]))
            return "an object must have just a whole number of seconds, and nanos from 0 to "
                   "999999999; or just a year, month and day";
        if (numbers[i] < 1 || numbers[i] > 9999)
            return ph_time_status_in_words(PH_TIME_NO_SUCH_DAY);
    }
    int days;
    if (ph_calendar_date((int)numbers[0], (int)numbers[1], (int)numbers[2], &days) != PH_TIME_OK)
        return ph_time_status_in_words(PH_TIME_NO_SUCH_DAY);
    *moment = (ph_moment){.seconds = (int64_t)days * PH_SECONDS_PER_DAY};
    return NULL;
}

__attribute__((noinline)) static const char *
write_time_object(struct writer *writer, const struct encoder *self, ph_json_value object)
{
    ph_moment moment = {0};
    struct scalar_out out = writer_add_scalar(writer, self->type);
    out.reason = read_time_object(writer->json, object, &moment);
    if (out.reason || !times_put_moment(self->type, &self->rules, moment, &out))
        return encoder_refuse(writer, self, object, out.reason);
    return ph_json_end(ph_json_whole(writer->json, object.start));
}

/* Not inlined, so that the short cuts below need no frame. */
__attribute__((noinline)) static const char *
write_scalar(struct writer *writer, const struct encoder *self, ph_json_value value)
{
    static const enum scalar_kind kinds[] = {
        [PH_JSON_FALSE] = SCALAR_FALSE,    [PH_JSON_TRUE] = SCALAR_TRUE,
        [PH_JSON_INTEGER] = SCALAR_NUMBER, [PH_JSON_REAL] = SCALAR_NUMBER,
        [PH_JSON_STRING] = SCALAR_STRING,
    };
    if (PH_UNLIKELY(value.kind > PH_JSON_TYPED)) {
        if (value.kind == PH_JSON_OBJECT && ph_type_is(self->type, PH_MOMENT_KINDS))
            return write_time_object(writer, self, value);
        return encoder_refuse(writer, self, value, rules[self->type->kind].otherwise);
    }
    struct scalar_out out = writer_add_scalar(writer, self->type);
    bool fits;
    if (PH_LIKELY(value.kind != PH_JSON_TYPED)) {
        struct scalar scalar = {.kind = kinds[value.kind],
                                .text = ph_json_text(writer->json, value),
                                .rules = &self->rules};
        fits = self->scalar(self->type, &scalar, &out);
    } else {
        fits = encode_typed(self, ph_typed_at(value.start), &writer->json->scratch, &out);
    }
    return fits ? ph_json_end(value) : encoder_refuse(writer, self, value, out.reason);
}

static bool write_scalar_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    struct scalar string = scalar_of_string(text, &self->rules);
    struct scalar_out out = writer_add_scalar(writer, self->type);
    return self->scalar(self->type, &string, &out) ||
           encoder_refuse_text(writer, self, text, out.reason);
}

/* One to eight digits at once: neighbours are joined into pairs, fours, and the whole. */
static uint64_t join_digits(uint64_t word, size_t count)
{
    word = (word & 0x0f0f0f0f0f0f0f0f) << (64 - 8 * count);
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    return (word * 10000 + (word >> 32)) & 0xffffffff;
}

/* A short cut for the commonest value of all: a count that is in range, typed or of up to sixteen
 * digits. */
static const char *write_integer(struct writer *writer, const struct encoder *self,
                                 ph_json_value value)
{
    uint64_t number;
    if (value.kind == PH_JSON_INTEGER && value.size <= 16 && *value.start != '-') {
        uint64_t first = ph_load_word(value.start);
        number = value.size <= 8 ? join_digits(first, value.size)
                                 : join_digits(first, value.size - 8) * 100000000 +
                                       join_digits(ph_load_word(ph_json_end(value) - 8), 8);
    } else if ((uint8_t)*value.start == PH_TYPED_UNSIGNED) {
        number = ph_typed_integer(ph_typed_at(value.start));
    } else {
        return write_scalar(writer, self, value);
    }
    if (number > self->largest)
        return write_scalar(writer, self, value);
    memcpy(ph_buf_reserve(&writer->out, sizeof number), &number, sizeof number);
    writer->out.size += self->type->size;
    return ph_json_end(value);
}

/* A short cut for up to seven digits around a point. They and their power of ten are exact even as
 * Float32, so the one division rounds correctly. */
static const char *write_float(struct writer *writer, const struct encoder *self,
                               ph_json_value value)
{
    static const float powers[] = {1e0F, 1e1F, 1e2F, 1e3F, 1e4F, 1e5F, 1e6F};
    bool is_negative = *value.start == '-';
    size_t size = value.size - is_negative;
    if (value.kind != PH_JSON_REAL || size > 8)
        return write_scalar(writer, self, value);

    /* Of all that a number can hold, only digits have bit 4 set, and only e and E have bit 6. */
    uint64_t word = ph_load_word(value.start + is_negative);
    if ((word & 0x4040404040404040) << (64 - 8 * size))
        return write_scalar(writer, self, value);
    size_t point = (unsigned)__builtin_ctzll(~word & 0x1010101010101010) / 8;
    uint64_t before_point = ((uint64_t)1 << 8 * point) - 1;
    word = (word & before_point) | (word >> 8 & ~before_point);

    float digits = (float)(int32_t)join_digits(word, size - 1);
    float divisor = is_negative ? -powers[size - 1 - point] : powers[size - 1 - point];
    char *out = ph_buf_reserve(&writer->out, sizeof(double));
    writer->out.size += self->type->size;
    if (self->type->size == sizeof(double))
        memcpy(out, &(double){(double)digits / divisor}, sizeof(double));
    else
        memcpy(out, &(float){digits / divisor}, sizeof(float));
    return ph_json_end(value);
}

struct type_rule what_fits(const ph_type *type)
{
    struct type_rule rule = rules[type->kind];
    if (!rule.scalar)
        return rule;
    rule.write = write_scalar;
    rule.write_text = write_scalar_text;
    if (is_integer(type) && type->size <= sizeof(uint64_t))
        rule.write = write_integer;
    if (type->kind == PH_TYPE_FLOAT && type->size >= sizeof(float))
        rule.write = write_float;
    if (type->kind == PH_TYPE_FLOAT && type->size < sizeof(double))
        rule.scalar = number_encode_float32;
    return rule;
}

bool what_fits_has_text(const ph_type *type)
{
    return what_fits(ph_type_without_null(type)).write_text != container_refuse_text;
}
