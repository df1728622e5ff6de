/* What Avro and Protobuf schemas declare: copies of it, and the types for it. */
#pragma once

#include "place.h"
#include "pubhouse/json/fields.h"

/* The different shapes of a sample's records, which outlast their schemas. All zero is none. */
typedef struct {
    ph_shape **list;
    size_t count;
} ph_shapes;

/* Copies it, unless it has an equal one or too many. */
void ph_shapes_keep(ph_shapes *shapes, const ph_shape *shape);
void ph_shapes_done(ph_shapes *shapes);

/* Adds what `roots` declare at a field of a tree of fields. */
void ph_add_shapes_at(ph_values *values, const ph_values *roots, const ph_json_field *field);

/* For declared values that are all numbers or all text. None if they have no type in common. */
ph_scalar_choice ph_choose_declared(const ph_place *place, const ph_values *values);
