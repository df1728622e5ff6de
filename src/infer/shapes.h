/* The different schemas of some messages, as copies that outlast those, and what they declare. */
#pragma once

#include "pubhouse/convert/mapping.h"
#include "values.h"

/* Set the first member, and leave the rest zero. */
struct shapes {
    const ph_payload_settings *payload;
    ph_shape *list;
    size_t count;
};

/* `shape` is a message's. Returns whether it is new. What was declared before is then void. */
bool shapes_add(struct shapes *shapes, const ph_shape *shape);
void shapes_done(struct shapes *shapes);

/* These add to `values` what is declared of the records, and of what fills a column. */
void shapes_declare_records(const struct shapes *shapes, struct values *values);
void shapes_declare_column(const struct shapes *shapes, const ph_column_settings *column,
                           ph_field_names matching, struct values *values);

/* Whether the field of its name says what type it should have: it has no source, or has `none`. */
bool column_goes_by_name(const ph_column_settings *column);
