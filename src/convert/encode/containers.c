#include "containers.h"

#include "cures.h"

const char *ph_write_nullable(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    ph_buf_add_byte(&writer->out, 0);
    return self->children->write(writer, self->children, value);
}

const char *ph_write_array(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    if (value.kind != PH_JSON_ARRAY)
        return ph_refuse_with_cure(writer, self, value, "it is not an array");
    size_t offset = writer->out.size;
    size_t count = 0;
    ph_buf_add_byte(&writer->out, 0);

    const char *at = ph_json_first(writer->json, value);
    for (; *at != ']'; at = ph_json_next(writer->json, at), count++) {
        at = ph_write_at(writer, self->children, at);
        if (!at)
            return NULL;
    }
    if (self->type->dimension && count != self->type->dimension)
        return ph_refuse(writer, self->type, value.start, "its length is not the type's dimension");
    ph_write_count_at(writer, offset, count);
    return at + 1;
}

static const char *write_tuple_by_position(ph_writer *writer, const ph_encoder *self,
                                           ph_json_value array)
{
    const char *at = ph_json_first(writer->json, array);
    for (size_t i = 0; i < self->type->child_count; i++, at = ph_json_next(writer->json, at)) {
        if (*at == ']')
            return ph_refuse(writer, self->type, array.start, "it has too few elements");
        at = ph_write_at(writer, &self->children[i], at);
        if (!at)
            return NULL;
    }
    if (*at != ']')
        return ph_refuse(writer, self->type, array.start, "it has too many elements");
    return at + 1;
}

static const char *write_tuple_by_name(ph_writer *writer, const ph_encoder *self,
                                       ph_json_value object)
{
    const char *end = ph_fields_read(self->fields, writer->json, object.start);
    writer->left_over |= ph_fields_left_over(self->fields);
    for (size_t i = 0; i < self->type->child_count; i++) {
        const ph_json_field *field = self->fields->children[i];
        if (PH_UNLIKELY(ph_field_is_ambiguous(field)))
            return ph_refuse(writer, self->type, field->rival_name,
                             "another name differs from it only in letter case, _, - or spaces, "
                             "and both match one field of the Tuple");
        if (!ph_write_field(writer, &self->children[i], field))
            return NULL;
    }
    return end;
}

const char *ph_write_tuple(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    if (value.kind == PH_JSON_ARRAY)
        return write_tuple_by_position(writer, self, value);
    if (value.kind == PH_JSON_OBJECT && self->fields)
        return write_tuple_by_name(writer, self, value);
    return ph_refuse_with_cure(writer, self, value,
                               self->fields ? "it is not an object or an array"
                                            : "it is not an array");
}
