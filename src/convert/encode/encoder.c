/* Writes text that is not from the JSON, and what stands in for an absent value. */
#include "encoder.h"

#include "cures.h"
#include "dynamic.h"
#include "fixed_width.h"
#include "keys.h"
#include "text.h"
#include "variant.h"

bool ph_write_text(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    return (self->write == ph_write_by_keys ? ph_write_text_by_keys
                                            : ph_write_text_plainly)(writer, self, text);
}

bool ph_write_text_plainly(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    if (self->scalar)
        return ph_write_scalar_text(writer, self, text);
    switch (self->type->kind) {
    case PH_TYPE_STRING:
        return ph_write_sized(writer, text);
    case PH_TYPE_FIXED_STRING:
        return ph_write_fixed_string_text(writer, self, text);
    case PH_TYPE_NULLABLE:
        ph_buf_add_byte(&writer->out, 0);
        return ph_write_text(writer, self->children, text);
    case PH_TYPE_VARIANT:
        return ph_write_variant_text(writer, self, text);
    case PH_TYPE_DYNAMIC:
        return ph_write_dynamic_text(writer, text);
    default:
        return ph_refuse_text_with_cure(writer, self, text, "the type takes no string");
    }
}

/* ---- Absent values ---- */

static bool write_zero_parts(ph_writer *writer, const ph_type *type)
{
    bool is_array = type->kind == PH_TYPE_ARRAY;
    if (is_array)
        ph_buf_add_varint(&writer->out, type->dimension);
    for (size_t i = 0; i < (is_array ? type->dimension : type->child_count); i++)
        if (!ph_write_zero(writer, type->children[is_array ? 0 : i]))
            return false;
    return true;
}

bool ph_write_zero(ph_writer *writer, const ph_type *type)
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
        return ph_write_sized(writer, PH_STR("{}"));
    case PH_TYPE_ARRAY:
    case PH_TYPE_TUPLE:
        return write_zero_parts(writer, type) && ph_has_room(writer, 0);
    case PH_TYPE_FIXED_STRING:
        return ph_write_padding(writer, type->size);
    default:
        ph_scalar_zero(type, ph_buf_reserve(out, PH_MAX_SCALAR_SIZE));
        out->size += type->size;
    }
    return ph_has_room(writer, 0);
}

static const char blank[] = "it counts as missing, and the type is not Nullable";

static bool takes_absence(const ph_writer *writer, const ph_encoder *self)
{
    return self->takes_absence && !(writer->is_strict && self->takes_absence_by_fields);
}

const char *ph_write_null(ph_writer *writer, const ph_encoder *self, ph_json_value null)
{
    if (!takes_absence(writer, self))
        return ph_refuse(writer, self->type, null.start,
                         null.kind == PH_JSON_NULL ? "the type is not Nullable" : blank);
    return ph_write_zero(writer, self->type) ? ph_json_end(null) : NULL;
}

bool ph_write_blank_text(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    return takes_absence(writer, self) ? ph_write_zero(writer, self->type)
                                       : ph_refuse_text(writer, self->type, text, blank);
}

bool ph_write_absent(ph_writer *writer, const ph_encoder *self, const ph_json_field *field)
{
    if (takes_absence(writer, self))
        return ph_write_zero(writer, self->type);
    if (field && field->value.kind == PH_JSON_NULL)
        return ph_write_null(writer, self, field->value) != NULL;
    writer->fault = (ph_fault){.kind = PH_FAULT_MISSING, .type = self->type, .field = field};
    return false;
}
