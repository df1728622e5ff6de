/* The arrays `n.a`, `n.b` and so on, which the server takes for a flattened Nested. A record gives
 * them one by one, or together as "n": {"a": [..], "b": [..]} or "n": [{"a": .., "b": ..}].
 *
 * Any step of such a name may meet an array of objects, for one level of Array in the type. The
 * converter's `element_fields` has the same steps as its `fields`, but only of these names. There a
 * step is given each element in turn, and the steps after it are read from that. */
#pragma once

#include "converter.h"

/* The arrays of one Nested, which the server wants to be of one length. */
struct ph_nested {
    ph_nested *next;
    ph_str name; /* borrowed from the first cell */
    ph_cell **cells;
    size_t count;
    ph_json_field *element_fields; /* the converter's */

    /* In this record: */
    size_t length;
    bool has_length;
    size_t gathered_size;
};

/* Groups the converter's cells into `converter->nested`. */
void ph_nested_find(ph_converter *converter, const ph_schema *schema, const ph_mapping *mapping);
void ph_nested_free(ph_nested *list);
/* Chooses the sources of its cells, before any is written. Returns NULL, or the cell that the
 * recorded fault is of. */
ph_cell *ph_nested_prepare(ph_converter *converter, ph_nested *nested);
/* The step that reads the elements of `step`, which may be in either tree. */
ph_json_field *ph_nested_element_field(ph_converter *converter, const ph_json_field *step);
/* Whether the cell's elements come from an array of objects. */
bool ph_nested_is_gathered(const ph_cell *cell);
/* Returns NULL, or the cell that the recorded fault is of, which may be a later one. */
PH_MUST_CHECK ph_cell *ph_nested_write(ph_writer *writer, ph_cell *cell);
