/* Writes the cell of a type of scalar.h, with short cuts for the commonest numbers. */
#pragma once

#include "encoder.h"

ph_write_function ph_write_scalar;  /* any of those types */
ph_write_function ph_write_integer; /* up to 64 bits */
ph_write_function ph_write_float;   /* Float32 and Float64 */

bool ph_write_scalar_text(ph_writer *writer, const ph_encoder *self, ph_str text);

/* Reads a value that is exactly a whole number, however it is written. */
PH_MUST_CHECK bool ph_json_int64(ph_json *json, ph_json_value value, int64_t *integer);

/* Adds a cell for a ph_put function or an encoder to fill. */
PH_INLINE char *ph_add_scalar(ph_writer *writer, const ph_type *type)
{
    char *out = ph_buf_reserve(&writer->out, PH_MAX_SCALAR_SIZE);
    writer->out.size += type->size;
    return out;
}
