/* Builds encoders, and writes what stands in for an absent value. */
#include "encoder.h"

#include "containers.h"
#include "dynamic.h"
#include "fixed_width.h"
#include "map.h"
#include "text.h"
#include "variant.h"

#include <stdlib.h>

static ph_write_function *write_function_of(const ph_type *type)
{
    switch (type->kind) {
    case PH_TYPE_INT:
    case PH_TYPE_UINT:
        return type->size <= sizeof(uint64_t) ? ph_write_integer : ph_write_scalar;
    case PH_TYPE_FLOAT:
        return type->size >= sizeof(float) ? ph_write_float : ph_write_scalar;
    case PH_TYPE_STRING:
        return ph_write_string;
    case PH_TYPE_FIXED_STRING:
        return ph_write_fixed_string;
    case PH_TYPE_NULLABLE:
        return ph_write_nullable;
    case PH_TYPE_ARRAY:
        return ph_write_array;
    case PH_TYPE_MAP:
        return ph_write_map;
    case PH_TYPE_TUPLE:
        return ph_write_tuple;
    case PH_TYPE_VARIANT:
        return ph_write_variant;
    case PH_TYPE_DYNAMIC:
        return ph_write_dynamic;
    case PH_TYPE_JSON:
        return ph_write_json;
    default:
        return ph_write_scalar;
    }
}

static bool has_null_or_empty(const ph_type *type)
{
    return ph_type_has_null(type) || type->kind == PH_TYPE_MAP || type->kind == PH_TYPE_JSON ||
           (type->kind == PH_TYPE_ARRAY && !type->dimension);
}

void ph_encoder_init(ph_encoder *encoder, const ph_type *type, const ph_encoder_options *options)
{
    *encoder = (ph_encoder){
        .write = write_function_of(type),
        .type = type,
        .scalar = ph_type_is_scalar(type) ? ph_scalar_encoder_of(type) : NULL,
        .takes_absence =
            has_null_or_empty(type) || options->missing_field == PH_MISSING_TYPE_DEFAULT,
        .is_nullable = type->kind == PH_TYPE_NULLABLE,
        .epoch_unit = options->epoch_unit,
    };
    if (encoder->write == ph_write_integer) {
        size_t bits = 8 * type->size - (type->kind == PH_TYPE_INT);
        encoder->largest = ((uint64_t)1 << PH_MIN(bits, 63)) - 1;
    }
    if (type->child_count)
        encoder->children = ph_alloc_zero(type->child_count, sizeof *encoder->children);
    for (size_t i = 0; i < type->child_count; i++)
        ph_encoder_init(&encoder->children[i], type->children[i], options);

    if (type->kind == PH_TYPE_TUPLE && (!type->child_count || type->children[0]->field)) {
        encoder->fields = ph_fields_new();
        for (size_t i = 0; i < type->child_count; i++)
            ph_fields_add(encoder->fields, ph_str_of(type->children[i]->field));
    }
}

bool ph_encoder_compile(ph_encoder *encoder, const ph_type *type, const ph_encoder_options *options,
                        ph_error *error)
{
    (void)error;
    const ph_column_settings *column = options->column;
    ph_encoder_options resolved = {
        .missing_field = options->mapping->missing_field,
        .epoch_unit =
            column && column->has_epoch_unit ? column->epoch_unit : options->mapping->epoch_unit,
    };
    ph_encoder_init(encoder, type, &resolved);
    ph_empty_string empty =
        column && column->has_empty_string ? column->empty_string : options->mapping->empty_string;
    const ph_type *inner = type->kind == PH_TYPE_NULLABLE ? type->children[0] : type;
    encoder->has_blanks = empty == PH_EMPTY_STRING_MISSING && inner->kind != PH_TYPE_STRING &&
                          inner->kind != PH_TYPE_FIXED_STRING;
    return true;
}

bool ph_text_counts_as_missing(const ph_encoder *self, ph_str text)
{
    return self->has_blanks && text.size == 0;
}

void ph_encoder_done(ph_encoder *encoder)
{
    for (size_t i = 0; encoder->children && i < encoder->type->child_count; i++)
        ph_encoder_done(&encoder->children[i]);
    free(encoder->children);
    ph_fields_free(encoder->fields);
}

bool ph_write_text(ph_writer *writer, const ph_encoder *self, ph_str text)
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
        return ph_refuse_text(writer, self->type, text, "the type takes no string");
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
        if (!ph_has_room(writer, type->size))
            return false;
        memset(ph_buf_reserve(out, type->size), 0, type->size);
        out->size += type->size;
        break;
    default:
        ph_scalar_zero(type, ph_buf_reserve(out, PH_MAX_SCALAR_SIZE));
        out->size += type->size;
    }
    return ph_has_room(writer, 0);
}

const char *ph_write_null(ph_writer *writer, const ph_encoder *self, ph_json_value null)
{
    if (!self->takes_absence)
        return ph_refuse(writer, self->type, null.start, "the type is not Nullable");
    return ph_write_zero(writer, self->type) ? ph_json_end(null) : NULL;
}

bool ph_write_absent(ph_writer *writer, const ph_encoder *self, const ph_json_field *field)
{
    if (self->takes_absence)
        return ph_write_zero(writer, self->type);
    if (field && field->value.kind == PH_JSON_NULL)
        return ph_write_null(writer, self, field->value) != NULL;
    writer->fault = (ph_fault){.kind = PH_FAULT_MISSING, .type = self->type, .field = field};
    return false;
}
