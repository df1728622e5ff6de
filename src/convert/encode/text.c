#include "text.h"

#include "cures.h"
#include "typed.h"

#define SHORT_STRING ((size_t)96) /* copied whole, whatever its size: no call, and no branch */

_Static_assert(SHORT_STRING <= PH_JSON_PADDING && SHORT_STRING < 0x80, "one byte of length");

static const char too_long[] = "it has more bytes than the type holds";

/* ---- String ---- */

/* Its text can be far larger than the message, so it is made in the row and not copied there. */
static const char *write_rendered(ph_writer *writer, ph_json_value container)
{
    size_t offset = writer->out.size;
    ph_buf_add_byte(&writer->out, 0);
    ph_json_render_within(writer->json, container, writer->limit, &writer->out);
    if (!ph_has_room(writer, 0))
        return NULL;
    ph_write_count_at(writer, offset, writer->out.size - offset - 1);
    return ph_json_end(container);
}

__attribute__((noinline)) static const char *
write_any_string(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    if (!value.size)
        value = ph_json_whole(writer->json, value.start);
    if (ph_is_unnamed_enum(value))
        return ph_refuse(writer, self->type, value.start, ph_unnamed_enum_reason);
    if (value.kind >= PH_JSON_ARRAY && value.needs_normalizing)
        return write_rendered(writer, value);
    return ph_write_sized(writer, ph_json_text(writer->json, value)) ? ph_json_end(value) : NULL;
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
const char *ph_write_string(ph_writer *writer, const ph_encoder *self, ph_json_value value)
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

/* ---- FixedString ---- */

static bool write_padded(ph_writer *writer, const ph_type *type, ph_str text)
{
    ph_buf_add_str(&writer->out, text);
    return ph_write_padding(writer, type->size - text.size);
}

const char *ph_write_fixed_string(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    if (!value.size)
        value = ph_json_whole(writer->json, value.start);
    if (ph_is_unnamed_enum(value))
        return ph_refuse(writer, self->type, value.start, ph_unnamed_enum_reason);
    bool is_raw_uuid = (uint8_t)*value.start == PH_TYPED_UUID && self->type->size == PH_UUID_SIZE;
    ph_str text = is_raw_uuid ? ph_typed_at(value.start).payload
                              : ph_json_text_start(writer->json, value, self->type->size);
    if (text.size > self->type->size)
        return ph_refuse_with_cure(writer, self, value, too_long);
    return write_padded(writer, self->type, text) ? ph_json_end(value) : NULL;
}

bool ph_write_fixed_string_text(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    return text.size <= self->type->size ? write_padded(writer, self->type, text)
                                         : ph_refuse_text_with_cure(writer, self, text, too_long);
}
