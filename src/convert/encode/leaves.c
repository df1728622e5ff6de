#include "leaves.h"

#include "numbers.h"
#include "scalar.h"
#include "times.h"

#define SHORT_STRING ((size_t)96) /* copied whole, whatever its size: no call, and no branch */

_Static_assert(SHORT_STRING <= PH_JSON_PADDING && SHORT_STRING < 0x80, "one byte of length");

static const char too_long[] = "it has more bytes than the type holds";

/* ---- Fixed-width types ---- */

/* The timestamps of Protobuf and Firestore, as programs that know nothing of them print them. */
__attribute__((noinline)) static const char *
write_seconds_and_nanos(struct writer *writer, const struct encoder *self, ph_json_value object)
{
    static const char *const spellings[][2] = {
        {"seconds", "nanos"}, {"_seconds", "_nanoseconds"}, {"seconds", "nanoseconds"}};
    ph_json *json = writer->json;
    for (size_t i = 0; i < PH_COUNT(spellings); i++) {
        ph_json_value parts[2];
        int64_t seconds;
        int64_t nanos = 0;
        if (!ph_json_pick(json, object, spellings[i], PH_COUNT(parts), parts) ||
            !number_json_int64(json, parts[0], &seconds) ||
            (parts[1].kind > PH_JSON_NULL && !number_json_int64(json, parts[1], &nanos)) ||
            nanos < 0 || nanos >= PH_NANOS_PER_SECOND)
            continue;
        ph_moment moment = {.seconds = seconds, .nanoseconds = (uint32_t)nanos, .has_offset = true};
        struct scalar_out out = writer_add_scalar(writer, self->type);
        if (!times_put_moment(self->type, &self->rules, moment, &out))
            return writer_refuse(writer, self->type, object.start, out.reason);
        return ph_json_end(ph_json_whole(json, object.start));
    }
    return writer_refuse(
        writer, self->type, object.start,
        "an object must have just a whole number of seconds, and nanos from 0 to 999999999");
}

/* Not inlined, so that the short cuts below need no frame. */
__attribute__((noinline)) const char *
leaf_write_scalar(struct writer *writer, const struct encoder *self, ph_json_value value)
{
    static const enum scalar_kind kinds[] = {
        [PH_JSON_FALSE] = SCALAR_FALSE,    [PH_JSON_TRUE] = SCALAR_TRUE,
        [PH_JSON_INTEGER] = SCALAR_NUMBER, [PH_JSON_REAL] = SCALAR_NUMBER,
        [PH_JSON_STRING] = SCALAR_STRING,
    };
    if (PH_UNLIKELY(value.kind > PH_JSON_TYPED)) {
        if (value.kind == PH_JSON_OBJECT && ph_type_is(self->type, PH_MOMENT_KINDS))
            return write_seconds_and_nanos(writer, self, value);
        return encoder_refuse(writer, self, value, scalar_expectation(self->type));
    }
    struct scalar_out out = writer_add_scalar(writer, self->type);
    bool fits;
    if (PH_LIKELY(value.kind != PH_JSON_TYPED)) {
        struct scalar scalar = {.kind = kinds[value.kind],
                                .text = ph_json_text(writer->json, value),
                                .rules = &self->rules};
        fits = self->scalar(self->type, &scalar, &out);
    } else {
        fits = scalar_encode_typed(self->type, &self->rules, ph_typed_at(value.start),
                                   &writer->json->scratch, &out);
    }
    return fits ? ph_json_end(value) : encoder_refuse(writer, self, value, out.reason);
}

bool leaf_write_scalar_text(struct writer *writer, const struct encoder *self, ph_str text)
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

/* A short cut for the commonest value of all: up to sixteen digits that are in range. */
const char *leaf_write_integer(struct writer *writer, const struct encoder *self,
                               ph_json_value value)
{
    if (value.kind != PH_JSON_INTEGER || value.size > 16 || *value.start == '-')
        return leaf_write_scalar(writer, self, value);
    uint64_t first = ph_load_word(value.start);
    uint64_t number = value.size <= 8 ? join_digits(first, value.size)
                                      : join_digits(first, value.size - 8) * 100000000 +
                                            join_digits(ph_load_word(ph_json_end(value) - 8), 8);
    if (number > self->largest)
        return leaf_write_scalar(writer, self, value);
    memcpy(ph_buf_reserve(&writer->out, sizeof number), &number, sizeof number);
    writer->out.size += self->type->size;
    return ph_json_end(value);
}

/* A short cut for up to seven digits around a point. They and their power of ten are exact even as
 * Float32, so the one division rounds correctly. */
const char *leaf_write_float(struct writer *writer, const struct encoder *self, ph_json_value value)
{
    static const float powers[] = {1e0F, 1e1F, 1e2F, 1e3F, 1e4F, 1e5F, 1e6F};
    bool is_negative = *value.start == '-';
    size_t size = value.size - is_negative;
    if (value.kind != PH_JSON_REAL || size > 8)
        return leaf_write_scalar(writer, self, value);

    /* Of all that a number can hold, only digits have bit 4 set, and only e and E have bit 6. */
    uint64_t word = ph_load_word(value.start + is_negative);
    if ((word & 0x4040404040404040) << (64 - 8 * size))
        return leaf_write_scalar(writer, self, value);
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

/* ---- String ---- */

/* Its text can be far larger than the message, so it is made in the row and not copied there. */
static const char *write_rendered(struct writer *writer, ph_json_value container)
{
    size_t offset = writer->out.size;
    ph_buf_add_byte(&writer->out, 0);
    ph_json_render_within(writer->json, container, writer->limit, &writer->out);
    if (!writer_has_room(writer, 0))
        return NULL;
    writer_put_count(writer, offset, writer->out.size - offset - 1);
    return ph_json_end(container);
}

__attribute__((noinline)) static const char *
write_any_string(struct writer *writer, const struct encoder *self, ph_json_value value)
{
    if (!value.size)
        value = ph_json_whole(writer->json, value.start);
    if (scalar_is_unnamed_enum(value))
        return writer_refuse(writer, self->type, value.start, scalar_unnamed_enum_reason);
    if (value.kind >= PH_JSON_ARRAY && value.needs_normalizing)
        return write_rendered(writer, value);
    return writer_add_sized(writer, ph_json_text(writer->json, value)) ? ph_json_end(value) : NULL;
}

/* `text` is in the document, so that the bytes after it may be read. */
PH_INLINE void write_short(ph_buf *out, ph_str text)
{
    char *cell = out->data + out->size;
    out->size += 1 + text.size;
    cell[0] = (char)text.size;
    memcpy(cell + 1, text.data, SHORT_STRING);
}

/* A short cut for short text that is written as it stands. */
const char *leaf_write_string(struct writer *writer, const struct encoder *self,
                              ph_json_value value)
{
    ph_buf *out = &writer->out;
    if (PH_UNLIKELY(!value.size || value.size > SHORT_STRING ||
                    out->capacity - out->size <= 1 + SHORT_STRING))
        return write_any_string(writer, self, value);
    if (PH_LIKELY(!value.needs_normalizing))
        write_short(out, ph_json_text(writer->json, value));
    else if ((uint8_t)*value.start == PH_TYPED_TEXT)
        write_short(out, ph_typed_at(value.start).payload);
    else
        return write_any_string(writer, self, value);
    return ph_json_end(value);
}

bool leaf_write_string_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    (void)self;
    return writer_add_sized(writer, text);
}

/* ---- FixedString ---- */

static bool write_padded(struct writer *writer, const ph_type *type, ph_str text)
{
    ph_buf_add_str(&writer->out, text);
    return writer_add_padding(writer, type->size - text.size);
}

const char *leaf_write_fixed_string(struct writer *writer, const struct encoder *self,
                                    ph_json_value value)
{
    if (!value.size)
        value = ph_json_whole(writer->json, value.start);
    if (scalar_is_unnamed_enum(value))
        return writer_refuse(writer, self->type, value.start, scalar_unnamed_enum_reason);
    bool is_raw_uuid = (uint8_t)*value.start == PH_TYPED_UUID && self->type->size == PH_UUID_SIZE;
    ph_str text = is_raw_uuid ? ph_typed_at(value.start).payload
                              : ph_json_text_start(writer->json, value, self->type->size);
    if (text.size > self->type->size)
        return encoder_refuse(writer, self, value, too_long);
    return write_padded(writer, self->type, text) ? ph_json_end(value) : NULL;
}

bool leaf_write_fixed_string_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    return text.size <= self->type->size ? write_padded(writer, self->type, text)
                                         : encoder_refuse_text(writer, self, text, too_long);
}
