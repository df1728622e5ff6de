/* The inside of a converter: compile.c builds it, and row.c runs it. */
#pragma once

#include "encoder.h"

typedef enum {
    PH_FROM_FIELD,
    PH_FROM_NESTED, /* a field, as one of the arrays of a Nested */
    PH_FROM_ATTRIBUTE,
    PH_FROM_MESSAGE_ID,
    PH_FROM_PUBLISH_TIME,
    PH_FROM_ORDERING_KEY,
    PH_FROM_ATTRIBUTES,
    PH_FROM_PAYLOAD,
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
    char *attribute;

    ph_nested *nested;
    size_t nested_index;
    ph_json_field *element_field; /* `a` in each object of "n": [{"a": ..}] */
    ph_buf gathered;              /* its elements from those objects; empty between messages */
} ph_cell;

/* The Array columns `n.a`, `n.b` and so on, which the server wants to be of one length. */
struct ph_nested {
    ph_nested *next;
    ph_str name; /* borrowed from the first cell */
    ph_cell **cells;
    size_t count;
    ph_json_field *objects; /* the field `n`; NULL if a column of that name has it */
    ph_json_field *element_fields;
    bool takes_null; /* in place of an object */

    /* In this message: */
    size_t length;
    bool is_gathered;
    size_t gathered_until; /* the first cell that no pass over the objects has covered */
    size_t gathered_size;
};

struct ph_converter {
    ph_writer writer;
    ph_json_field *fields;
    ph_cell *cells;
    ph_written_column *columns; /* one for each cell */
    ph_nested *nested;
    ph_row_layout layout;
    bool dry_run;
};

/* ---- row.c ---- */

/* Frees the working memory, which is otherwise kept for the next message. */
void ph_converter_release_scratch(ph_converter *converter);

/* ---- nested.c ---- */

void ph_nested_find(ph_converter *converter, const ph_schema *schema, ph_missing_field missing);
void ph_nested_free(ph_nested *list);
/* Before any of its cells is written. Returns NULL, or the cell that the recorded fault is of. */
const ph_cell *ph_nested_prepare(ph_writer *writer, ph_nested *nested);
bool ph_nested_is_gathered(const ph_cell *cell);
/* Returns the same, which may be a later cell. */
PH_MUST_CHECK const ph_cell *ph_nested_write(ph_writer *writer, ph_cell *cell);

/* ---- metadata.c ---- */

/* What fills a column of that name: PH_FROM_FIELD unless it is a metadata column. */
ph_cell_source ph_metadata_source(const char *column);
const char *ph_metadata_phrase(ph_cell_source source);
PH_MUST_CHECK bool ph_metadata_check(const ph_cell *cell, ph_error *error);
const ph_str *ph_find_attribute(const ph_message *message, const char *name);
PH_MUST_CHECK bool ph_metadata_write(ph_writer *writer, const ph_cell *cell,
                                     const ph_message *message);

/* ---- refusal.c ---- */

ph_convert_result ph_explain_malformed(const char *reason, ph_refusal *refusal);
ph_convert_result ph_explain_syntax(const ph_json *json, ph_refusal *refusal);
ph_convert_result ph_explain_too_big(size_t row_limit, ph_refusal *refusal);
ph_convert_result ph_explain_misfit(ph_converter *converter, const ph_cell *cell,
                                    ph_refusal *refusal);
