/* The inside of a converter: compile.c builds it, and row.c runs it. */
#pragma once

#include "encode/encoder.h"

typedef enum {
    PH_FROM_FIELD,
    PH_FROM_NESTED, /* a field, as one of the arrays of a Nested */
    PH_FROM_ATTRIBUTE,
    PH_FROM_METADATA,
} ph_cell_source;

typedef struct ph_nested ph_nested;

/* How a written column is filled. */
typedef struct {
    ph_cell_source source;
    bool server_default;  /* if the value is absent, the server computes the cell */
    ph_json_field *field; /* if it comes from the JSON */
    ph_encoder encoder;
    ph_type *type;
    char *name;
    char *attribute;      /* of PH_FROM_ATTRIBUTE */
    ph_metadata metadata; /* of PH_FROM_METADATA */

    ph_nested *nested;
    size_t nested_index;
    ph_json_field *element_field; /* `a` in each object of "n": [{"a": ..}] */
    ph_buf gathered;              /* its elements from those objects; empty between messages */
} ph_cell;

struct ph_converter {
    ph_writer writer;
    ph_json_field *fields;
    ph_cell *cells;
    ph_written_column *columns; /* one for each cell */
    ph_nested *nested;
    ph_row_layout layout;
    bool dry_run;
};

/* Frees the working memory, which is otherwise kept for the next record. */
void ph_converter_release_scratch(ph_converter *converter);
