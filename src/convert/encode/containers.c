#include "containers.h"

/* ---- String ---- */

#define SHORT_STRING ((size_t)96) /* copied whole, whatever its size: no call, and no branch */

_Static_assert(SHORT_STRING <= PH_JSON_PADDING && SHORT_STRING < 0x80, "one byte of length");

/* An enum's number that the schema has no name for. Only an integer type takes it. */
PH_INLINE bool is_unnamed_enum(ph_json_value value)
{
    return (uint8_t)*value.start == PH_TYPED_ENUM &&
           ph_typed_enum_name(ph_typed_at(value.start)).size == 0;
}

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
    if (is_unnamed_enum(value))
        return writer_refuse(writer, self->type, value.start, UNNAMED_ENUM_REASON);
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
const char *container_write_string(struct writer *writer, const struct encoder *self,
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

bool container_write_string_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    (void)self;
    return writer_add_sized(writer, text);
}

/* ---- FixedString ---- */

static const char too_long[] = "it has more bytes than the type holds";

static bool write_padded(struct writer *writer, const ph_type *type, ph_str text)
{
    ph_buf_add_str(&writer->out, text);
    return writer_add_padding(writer, type->size - text.size);
}

const char *container_write_fixed_string(struct writer *writer, const struct encoder *self,
                                         ph_json_value value)
{
    if (!value.size)
        value = ph_json_whole(writer->json, value.start);
    if (is_unnamed_enum(value))
        return writer_refuse(writer, self->type, value.start, UNNAMED_ENUM_REASON);
    bool is_raw_uuid = (uint8_t)*value.start == PH_TYPED_UUID && self->type->size == PH_UUID_SIZE;
    ph_str text = is_raw_uuid ? ph_typed_at(value.start).payload
                              : ph_json_text_start(writer->json, value, self->type->size);
    if (text.size > self->type->size)
        return encoder_refuse(writer, self, value, too_long);
    return write_padded(writer, self->type, text) ? ph_json_end(value) : NULL;
}

bool container_write_fixed_string_text(struct writer *writer, const struct encoder *self,
                                       ph_str text)
{
    return text.size <= self->type->size ? write_padded(writer, self->type, text)
                                         : encoder_refuse_text(writer, self, text, too_long);
}

/* ---- Nullable, Array and Tuple ---- */

const char *container_write_nullable(struct writer *writer, const struct encoder *self,
                                     ph_json_value value)
{
    ph_buf_add_byte(&writer->out, 0);
    return self->children->write(writer, self->children, value);
}

bool container_write_nullable_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    ph_buf_add_byte(&writer->out, 0);
    return encoder_write_text(writer, self->children, text);
}

bool container_refuse_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    return encoder_refuse_text(writer, self, text, "the type takes no string");
}

const char *container_write_array(struct writer *writer, const struct encoder *self,
                                  ph_json_value value)
{
    if (value.kind != PH_JSON_ARRAY)
        return encoder_refuse(writer, self, value, "it is not an array");
    size_t offset = writer->out.size;
    size_t count = 0;
    ph_buf_add_byte(&writer->out, 0);

    const char *at = ph_json_first(writer->json, value);
    for (; *at != ']'; at = ph_json_next(writer->json, at), count++) {
        at = encoder_write_at(writer, self->children, at);
        if (!at)
            return NULL;
    }
    if (self->type->dimension && count != self->type->dimension)
        return writer_refuse(writer, self->type, value.start,
                             "its length is not the type's dimension");
    writer_put_count(writer, offset, count);
    return at + 1;
}

static const char *write_tuple_by_position(struct writer *writer, const struct encoder *self,
                                           ph_json_value array)
{
    const char *at = ph_json_first(writer->json, array);
    for (size_t i = 0; i < self->type->child_count; i++, at = ph_json_next(writer->json, at)) {
        if (*at == ']')
            return writer_refuse(writer, self->type, array.start, "it has too few elements");
        at = encoder_write_at(writer, &self->children[i], at);
        if (!at)
            return NULL;
    }
    if (*at != ']')
        return writer_refuse(writer, self->type, array.start, "it has too many elements");
    return at + 1;
}

static const char *write_tuple_by_name(struct writer *writer, const struct encoder *self,
                                       ph_json_value object)
{
    const char *end = ph_fields_read(self->fields, writer->json, object.start);
    writer->left_over |= ph_fields_left_over(self->fields);
    for (size_t i = 0; i < self->type->child_count; i++) {
        const ph_json_field *field = self->fields->children[i];
        if (PH_UNLIKELY(ph_field_is_ambiguous(field)))
            return writer_refuse(
                writer, self->type, field->rival_name,
                "another name differs from it only in letter case, _, - or spaces, "
                "and both match one field of the Tuple");
        if (!encoder_write_field(writer, &self->children[i], field))
            return NULL;
    }
    return end;
}

const char *container_write_tuple(struct writer *writer, const struct encoder *self,
                                  ph_json_value value)
{
    if (value.kind == PH_JSON_ARRAY)
        return write_tuple_by_position(writer, self, value);
    if (value.kind == PH_JSON_OBJECT && self->fields)
        return write_tuple_by_name(writer, self, value);
    return encoder_refuse(writer, self, value,
                          self->fields ? "it is not an object or an array" : "it is not an array");
}

/* ---- Large values ---- */

#define MAX_REREADING 3 /* levels that each read through the value */
#define WIDE_PADDING 256

static bool rereads(const struct encoder *self, unsigned levels)
{
    levels -= self->fields || ph_type_is(self->type, PH_KIND(MAP) | PH_KIND(VARIANT));
    for (size_t i = 0; levels && i < self->type->child_count; i++)
        if (self->children[i].is_deep || rereads(&self->children[i], levels))
            return true;
    return levels == 0;
}

bool container_prepare_for_large_values(struct encoder *self)
{
    const ph_type *type = self->type;
    self->is_deep = rereads(self, MAX_REREADING + 1);
    self->has_wide_padding = type->kind == PH_TYPE_FIXED_STRING && type->size > WIDE_PADDING;
    for (size_t i = 0; i < type->child_count; i++)
        self->has_wide_padding |= self->children[i].has_wide_padding;
    return self->is_deep ||
           (self->has_wide_padding && ph_type_is(type, PH_KIND(ARRAY) | PH_KIND(MAP)));
}

/* Writes the value twice: first with its padding only counted, to see whether it fits. */
static const char *write_after_counting(struct writer *writer, const struct encoder *self,
                                        ph_json_value value)
{
    size_t size = writer->out.size;
    size_t limit = writer->limit;
    writer->padding = PADDING_COUNTED;
    const char *end = self->write_once(writer, self, value);
    writer->limit = limit;
    if (end) {
        writer->out.size = size;
        writer->padding = PADDING_FITS;
        end = self->write_once(writer, self, value);
    }
    writer->padding = PADDING_WRITTEN;
    return end;
}

const char *container_write_large(struct writer *writer, const struct encoder *self,
                                  ph_json_value value)
{
    if (self->is_deep && value.kind >= PH_JSON_ARRAY)
        ph_json_remember_ends(writer->json, value);
    if (self->has_wide_padding && writer->padding == PADDING_WRITTEN)
        return write_after_counting(writer, self, value);
    return self->write_once(writer, self, value);
}
