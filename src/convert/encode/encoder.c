#include "encoder.h"

#include "pubhouse/json/unwrap.h"

bool type_holds(const ph_type *type, unsigned kinds)
{
    for (size_t i = 0; i < type_part_count(type); i++)
        if (type_holds(type_part(type, i), kinds))
            return true;
    return ph_type_is(type, kinds);
}

/* ---- The writer ---- */

void writer_release(struct writer *writer)
{
    ph_buf_done(&writer->name_tables);
    ph_json_done(&writer->embedded);
    ph_buf_done(&writer->decoded);
}

const char *writer_refuse(struct writer *writer, const ph_type *type, const char *at,
                          const char *reason)
{
    writer->fault = (struct fault){.kind = FAULT_VALUE, .type = type, .reason = reason, .at = at};
    return NULL;
}

const char *writer_refuse_change(struct writer *writer, const ph_type *type, const char *at,
                                 const char *reason)
{
    writer_refuse(writer, type, at, reason);
    writer->fault.is_change = true;
    return NULL;
}

bool writer_refuse_text(struct writer *writer, const ph_type *type, ph_str text, const char *reason)
{
    writer->fault =
        (struct fault){.kind = FAULT_TEXT, .type = type, .reason = reason, .text = text};
    return false;
}

bool writer_add_sized(struct writer *writer, ph_str text)
{
    if (!writer_has_room(writer, text.size))
        return false;
    ph_buf_add_sized(&writer->out, text);
    return true;
}

bool writer_add_padding(struct writer *writer, size_t size)
{
    if (!writer_has_room(writer, size))
        return false;
    if (writer->padding == PADDING_COUNTED) {
        writer->limit -= size;
    } else if (size) {
        memset(ph_buf_reserve(&writer->out, size), 0, size);
        writer->out.size += size;
    }
    return true;
}

void writer_put_count(struct writer *writer, size_t offset, size_t count)
{
    size_t extra = ph_varint_size(count) - 1;
    ph_buf *out = &writer->out;
    if (extra) {
        ph_buf_reserve(out, extra);
        memmove(out->data + offset + extra, out->data + offset, out->size - offset);
        out->size += extra;
    }
    for (; count >= 0x80; count >>= 7)
        out->data[offset++] = (char)(count | 0x80);
    out->data[offset] = (char)count;
}

static bool write_zero_parts(struct writer *writer, const ph_type *type)
{
    bool is_array = type->kind == PH_TYPE_ARRAY;
    if (is_array)
        ph_buf_add_varint(&writer->out, type->dimension);
    for (size_t i = 0; i < (is_array ? type->dimension : type->child_count); i++)
        if (!writer_add_zero(writer, type->children[is_array ? 0 : i]))
            return false;
    return true;
}

bool writer_add_zero(struct writer *writer, const ph_type *type)
{
    ph_buf *out = &writer->out;
    switch (type->kind) {
    case PH_TYPE_NULLABLE:
        ph_buf_add_byte(out, 1);
        break;
    case PH_TYPE_VARIANT:
        ph_buf_add_byte(out, 0xff);
        break;
    case PH_TYPE_STRING:
    case PH_TYPE_MAP:
    case PH_TYPE_DYNAMIC:
        ph_buf_add_byte(out, 0);
        break;
    case PH_TYPE_JSON:
        return writer_add_sized(writer, PH_STR("{}"));
    case PH_TYPE_ARRAY:
    case PH_TYPE_TUPLE:
        return write_zero_parts(writer, type) && writer_has_room(writer, 0);
    case PH_TYPE_FIXED_STRING:
        return writer_add_padding(writer, type->size);
    default:
        scalar_zero(type, ph_buf_reserve(out, MAX_SCALAR_SIZE));
        out->size += type->size;
    }
    return writer_has_room(writer, 0);
}

/* ---- An encoder ---- */

static const char blank[] = "it counts as missing, and the type is not Nullable";

const char *encoder_refuse(struct writer *writer, const struct encoder *self, ph_json_value value,
                           const char *reason)
{
    writer_refuse(writer, self->type, value.start, reason);
    writer->fault.encoder = self;
    return NULL;
}

bool encoder_refuse_text(struct writer *writer, const struct encoder *self, ph_str text,
                         const char *reason)
{
    writer_refuse_text(writer, self->type, text, reason);
    writer->fault.encoder = self;
    return false;
}

bool encoder_takes(const struct encoder *self, struct scalar value)
{
    char bytes[MAX_SCALAR_SIZE];
    return self->scalar(self->type, &value, &(struct scalar_out){.bytes = bytes});
}

bool encoder_text_is_missing(const struct encoder *self, ph_str text)
{
    if (text.size == 0)
        return self->empty_is_missing;
    return self->as == PH_AS_JSON && ph_str_equal(ph_str_trim(text), PH_STR("null"));
}

bool encoder_value_is_blank(ph_json *json, const struct encoder *self, ph_json_value value)
{
    if (self->as == PH_AS_UNWRAP)
        value = ph_json_without_wrappers(json, value);
    if (value.kind != PH_JSON_STRING)
        return value.kind == PH_JSON_NULL;
    return (self->empty_is_missing || self->as == PH_AS_JSON) &&
           encoder_text_is_missing(self, ph_json_text(json, value));
}

const char *encoder_write_null(struct writer *writer, const struct encoder *self,
                               ph_json_value null)
{
    /* In JSON text, nothing says that a null element may become an empty one. */
    bool is_lost = self->rules.keeps_digits && null.kind == PH_JSON_NULL &&
                   ph_type_is(self->type, PH_KIND(ARRAY) | PH_KIND(MAP) | PH_KIND(JSON)) &&
                   !writer->json->has_typed_values;
    if (!self->takes_absence || is_lost)
        return writer_refuse(writer, self->type, null.start,
                             null.kind == PH_JSON_NULL ? "the type is not Nullable" : blank);
    return writer_add_zero(writer, self->type) ? ph_json_end(null) : NULL;
}

bool encoder_write_blank_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    return self->takes_absence ? writer_add_zero(writer, self->type)
                               : writer_refuse_text(writer, self->type, text, blank);
}

bool encoder_write_absent(struct writer *writer, const struct encoder *self,
                          const ph_json_field *field)
{
    if (self->takes_absence)
        return writer_add_zero(writer, self->type);
    if (field && field->value.kind == PH_JSON_NULL)
        return encoder_write_null(writer, self, field->value) != NULL;
    writer->fault = (struct fault){.kind = FAULT_MISSING, .type = self->type, .field = field};
    return false;
}
