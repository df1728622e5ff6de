/* Whether the fields on the wire have the wire types that the schema gives them. */
#pragma once

#include "output.h"

/* A repeated number may be packed or not, whatever its declaration says. */
PH_INLINE bool ph_pb_takes_wire(const ph_pb_field *field, ph_pb_wire wire)
{
    return PH_LIKELY(wire == field->wire) ||
           (field->label == PH_PB_REPEATED && wire == PH_PB_WIRE_SIZED &&
            field->wire != PH_PB_WIRE_GROUP);
}

/* Describes a wire type that the field does not take. Returns false. */
__attribute__((cold)) bool ph_pb_refuse_wire(ph_pb_output *out, const ph_pb_field *field,
                                             ph_pb_wire wire);

/* Checks every field of a message, at any depth, even those that a later one overrides. */
PH_MUST_CHECK bool ph_pb_check_wire_types(ph_pb_output *out, const ph_pb_type *type, ph_str bytes);
