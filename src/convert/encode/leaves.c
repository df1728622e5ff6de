/* The types that hold no other type: scalars, strings and JSON. */
#include "encoder.h"

#define SHORT_STRING ((size_t)96) /* copied whole, whatever its size: no call, and no branch */

_Static_assert(SHORT_STRING <= PH_JSON_PADDING && SHORT_STRING < 0x80, "one byte of length");

/* ---- Scalars ---- */

/* Returns NULL, or why the value does not fit. */
static const char *encode_scalar(ph_writer *writer, const ph_encoder *self, ph_scalar_kind kind,
                                 ph_str text)
{
    ph_scalar scalar = {.kind = kind, .epoch_unit = writer->epoch_unit, .text = text};
    char *out = ph_buf_reserve(&writer->out, PH_MAX_SCALAR_SIZE);
    writer->out.size += self->type->size;
    return self->scalar(self->type, &scalar, out);
}

const char *ph_write_scalar(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    static const ph_scalar_kind kinds[] = {
        [PH_JSON_FALSE] = PH_SCALAR_FALSE,    [PH_JSON_TRUE] = PH_SCALAR_TRUE,
        [PH_JSON_INTEGER] = PH_SCALAR_NUMBER, [PH_JSON_REAL] = PH_SCALAR_NUMBER,
        [PH_JSON_STRING] = PH_SCALAR_STRING,
    };
    if (PH_UNLIKELY(value.kind > PH_JSON_STRING))
        return ph_refuse(writer, self->type, value.start, NULL);
    ph_str text = ph_json_text(writer->json, value);
    const char *reason = encode_scalar(writer, self, kinds[value.kind], text);
    return reason ? ph_refuse(writer, self->type, value.start, reason) : ph_json_end(value);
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

/* ---- Strings ---- */

bool ph_write_sized(ph_writer *writer, ph_str text)
{
    if (!ph_has_room(writer, text.size))
        return false;
    ph_buf_add_sized(&writer->out, text);
    return true;
}

__attribute__((noinline)) static const char *write_any_string(ph_writer *writer,
                                                              ph_json_value value)
{
    if (!value.size)
        value = ph_json_whole(writer->json, value.start);
    return ph_write_sized(writer, ph_json_text(writer->json, value)) ? ph_json_end(value) : NULL;
}

/* A short cut for short text that is written as it stands. */
const char *ph_write_string(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    (void)self;
    ph_buf *out = &writer->out;
    if (PH_UNLIKELY(value.needs_normalizing || !value.size || value.size > SHORT_STRING ||
                    out->capacity - out->size <= 1 + SHORT_STRING))
        return write_any_string(writer, value);
    ph_str text = ph_json_text(writer->json, value);
    char *cell = out->data + out->size;
    out->size += 1 + text.size;
    cell[0] = (char)text.size;
    memcpy(cell + 1, text.data, SHORT_STRING);
    return ph_json_end(value);
}

static const char *const too_long = "it has more bytes than the type holds";

static bool write_padded(ph_writer *writer, const ph_type *type, ph_str text)
{
    if (!ph_write_zero(writer, type))
        return false;
    if (text.size)
        memcpy(writer->out.data + writer->out.size - type->size, text.data, text.size);
    return true;
}

const char *ph_write_fixed_string(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    if (!value.size)
        value = ph_json_whole(writer->json, value.start);
    ph_str text = ph_json_text(writer->json, value);
    if (text.size > self->type->size)
        return ph_refuse(writer, self->type, value.start, too_long);
    return write_padded(writer, self->type, text) ? ph_json_end(value) : NULL;
}

const char *ph_write_json(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    if (value.kind != PH_JSON_OBJECT)
        return ph_refuse(writer, self->type, value.start, "it is not an object");
    return ph_write_string(writer, self, value);
}

bool ph_write_text(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    const ph_type *type = self->type;
    if (self->scalar) {
        const char *reason = encode_scalar(writer, self, PH_SCALAR_STRING, text);
        return !reason || ph_refuse_text(writer, type, text, reason);
    }
    switch (type->kind) {
    case PH_TYPE_STRING:
        return ph_write_sized(writer, text);
    case PH_TYPE_FIXED_STRING:
        return text.size <= type->size ? write_padded(writer, type, text)
                                       : ph_refuse_text(writer, type, text, too_long);
    case PH_TYPE_NULLABLE:
        ph_buf_add_byte(&writer->out, 0);
        return ph_write_text(writer, self->children, text);
    case PH_TYPE_VARIANT:
        return ph_write_variant_text(writer, self, text);
    case PH_TYPE_DYNAMIC:
        return ph_write_dynamic_text(writer, text);
    default:
        return ph_refuse_text(writer, type, text, "the type takes no string");
    }
}
