/* Which values fit a type. The two tables at the top of what_fits.c say so: one gives each type the
 * function that judges and writes a JSON value, and one gives each typed value of a binary format
 * the types that take it. A column's keys (keys.h) only change what a value stands for.
 *
 * A typed value is written directly if its column is of its own kind. Otherwise, as for an integer
 * in a Decimal, it is printed and follows the rules of a JSON number, so that those stand once. */
#pragma once

#include "encoder.h"

struct type_rule {
    encoder_write_fn *write;
    encoder_write_text_fn *write_text;

    /* Of a scalar type: */
    scalar_encode_fn *scalar; /* to which those two hand the value's text */
    const char *otherwise;    /* why it does not take an array or an object */
};

struct type_rule what_fits(const ph_type *type);
/* Whether any plain text fits, as an attribute has it. */
bool what_fits_has_text(const ph_type *type);
