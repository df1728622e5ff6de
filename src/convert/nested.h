/* A Nested that the server has flattened into the arrays `n.a`, `n.b` and so on. A record gives
 * them one by one, or together as "n": {"a": [..], "b": [..]} or "n": [{"a": .., "b": ..}]. */
#pragma once

#include "converter.h"

/* The arrays of one Nested, which the server wants to be of one length. */
struct ph_nested {
    ph_nested *next;
    ph_str name; /* borrowed from the first cell */
    ph_cell **cells;
    size_t count;
    ph_json_field *objects; /* the field `n`; NULL if a column of that name has it */
    ph_json_field *element_fields;
    bool takes_null; /* in place of an object */

    /* In this record: */
    size_t length;
    bool has_length;
    bool has_other_fields; /* an object has one that no array takes */
    bool is_gathered;
    size_t gathered_until; /* the first cell that no pass over the objects has covered */
    size_t gathered_size;
};

/* Groups the converter's cells into `converter->nested`. */
void ph_nested_find(ph_converter *converter, const ph_schema *schema, const ph_mapping *mapping);
void ph_nested_free(ph_nested *list);
/* Chooses the sources of its cells, before any is written. Returns NULL, or the cell that the
 * recorded fault is of. */
ph_cell *ph_nested_prepare(ph_converter *converter, ph_nested *nested);
/* Whether the cell's elements come from the array of objects. */
bool ph_nested_is_gathered(const ph_cell *cell);
/* Returns NULL, or the cell that the recorded fault is of, which may be a later one. */
PH_MUST_CHECK ph_cell *ph_nested_write(ph_writer *writer, ph_cell *cell);
