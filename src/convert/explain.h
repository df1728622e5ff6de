/* Puts into words why a record does not fit the table. That costs many times what a row does, so it
 * is done only for words that are shown. */
#pragma once

#include "row.h"

/* The fault that the row's writer has just recorded for `cell`. */
void explain_fault(struct row_scratch *row, const struct cell *cell, ph_refusal *refusal);
/* The unknown fields of the record, under `unknownFields: deadLetter`. */
void explain_unknown_fields(struct row_scratch *row, ph_refusal *refusal);
/* Another way in which `addColumn` would drop a value. `name` is of a schema. Returns false. */
bool explain_loss(struct row_scratch *row, const char *words, const char *name,
                  ph_refusal *refusal);

/* Under `as: json`, adds where in the string the writer's fault is: `$.a[2] is 300`. Adds nothing
 * for any other fault, or one of the whole string. */
void explain_inner_fault(struct writer *writer, ph_buf *out);
