#include "fixed_width.h"

#include "cures.h"
#include "datetime.h"
#include "integer.h"
#include "typed.h"

bool ph_json_int64(ph_json *json, ph_json_value value, int64_t *integer)
{
    return value.kind >= PH_JSON_INTEGER && value.kind <= PH_JSON_TYPED &&
           ph_scalar_int64(
               &(ph_scalar){.kind = PH_SCALAR_STRING, .text = ph_json_text(json, value)}, integer);
}

/* Returns NULL, or why the value does not fit. */
static const char *encode(ph_writer *writer, const ph_encoder *self, ph_scalar_kind kind,
                          ph_str text)
{
    ph_scalar scalar = {kind, text, &self->rules[writer->is_strict]};
    return self->scalar(self->type, &scalar, ph_add_scalar(writer, self->type));
}

/* The timestamps of Protobuf and Firestore, as programs that know nothing of them print them. */
__attribute__((noinline)) static const char *
write_seconds_and_nanos(ph_writer *writer, const ph_encoder *self, ph_json_value object)
{
    static const char *const spellings[][2] = {
        {"seconds", "nanos"}, {"_seconds", "_nanoseconds"}, {"seconds", "nanoseconds"}};
    ph_json *json = writer->json;
    for (size_t i = 0; i < PH_COUNT(spellings); i++) {
        ph_json_value parts[2];
        int64_t seconds;
        int64_t nanos = 0;
        if (!ph_json_pick(json, object, spellings[i], PH_COUNT(parts), parts) ||
            !ph_json_int64(json, parts[0], &seconds) ||
            (parts[1].kind > PH_JSON_NULL && !ph_json_int64(json, parts[1], &nanos)) || nanos < 0 ||
            nanos >= PH_NANOS_PER_SECOND)
            continue;
        ph_moment moment = {seconds, (uint32_t)nanos, .has_offset = true};
        const char *reason =
            ph_put_moment(self->type, self->rules, moment, ph_add_scalar(writer, self->type));
        return reason ? ph_refuse(writer, self->type, object.start, reason)
                      : ph_json_end(ph_json_whole(json, object.start));
    }
    return ph_refuse(
        writer, self->type, object.start,
        "an object must have just a whole number of seconds, and nanos from 0 to 999999999");
}

const char *ph_write_scalar(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    static const ph_scalar_kind kinds[] = {
        [PH_JSON_FALSE] = PH_SCALAR_FALSE,    [PH_JSON_TRUE] = PH_SCALAR_TRUE,
        [PH_JSON_INTEGER] = PH_SCALAR_NUMBER, [PH_JSON_REAL] = PH_SCALAR_NUMBER,
        [PH_JSON_STRING] = PH_SCALAR_STRING,
    };
    const char *reason;
    if (PH_LIKELY(value.kind <= PH_JSON_STRING))
        reason = encode(writer, self, kinds[value.kind], ph_json_text(writer->json, value));
    else if (value.kind == PH_JSON_TYPED)
        reason =
            ph_encode_typed(self->type, &self->rules[writer->is_strict], ph_typed_at(value.start),
                            &writer->json->scratch, ph_add_scalar(writer, self->type));
    else if (value.kind == PH_JSON_OBJECT && !writer->is_strict &&
             ph_type_is(self->type, PH_MOMENT_KINDS))
        return write_seconds_and_nanos(writer, self, value);
    else
        return ph_refuse_with_cure(writer, self, value, NULL);
    return reason ? ph_refuse_with_cure(writer, self, value, reason) : ph_json_end(value);
}

bool ph_write_scalar_text(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    const char *reason = encode(writer, self, PH_SCALAR_STRING, text);
    return !reason || ph_refuse_text_with_cure(writer, self, text, reason);
}

/* ---- Short cuts ---- */

/* One to eight digits at once: neighbours are joined into pairs, fours, and the whole. */
static uint64_t join_digits(uint64_t word, size_t count)
{
    word = (word & 0x0f0f0f0f0f0f0f0f) << (64 - 8 * count);
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    return (word * 10000 + (word >> 32)) & 0xffffffff;
}

/* A short cut for the commonest value of all: up to sixteen digits that are in range. */
const char *ph_write_integer(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    if (value.kind != PH_JSON_INTEGER || value.size > 16 || *value.start == '-')
        return ph_write_scalar(writer, self, value);
    uint64_t first = ph_load_word(value.start);
    uint64_t number = value.size <= 8 ? join_digits(first, value.size)
                                      : join_digits(first, value.size - 8) * 100000000 +
                                            join_digits(ph_load_word(ph_json_end(value) - 8), 8);
    if (number > self->largest)
        return ph_write_scalar(writer, self, value);
    memcpy(ph_buf_reserve(&writer->out, sizeof number), &number, sizeof number);
    writer->out.size += self->type->size;
    return ph_json_end(value);
}

/* A short cut for up to seven digits around a point. They and their power of ten are exact even as
 * Float32, so the one division rounds correctly. */
const char *ph_write_float(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    static const float powers[] = {1e0F, 1e1F, 1e2F, 1e3F, 1e4F, 1e5F, 1e6F};
    bool is_negative = *value.start == '-';
    size_t size = value.size - is_negative;
    if (value.kind != PH_JSON_REAL || size > 8)
        return ph_write_scalar(writer, self, value);

    /* Of all that a number can hold, only digits have bit 4 set, and only e and E have bit 6. */
    uint64_t word = ph_load_word(value.start + is_negative);
    if ((word & 0x4040404040404040) << (64 - 8 * size))
        return ph_write_scalar(writer, self, value);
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
