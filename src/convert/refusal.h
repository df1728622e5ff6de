/* Says why a record was refused. Each function fills `refusal` and returns the result. */
#pragma once

#include "converter.h"

#define PH_TOO_LARGE "is larger than 16 MiB"
#define PH_SPLIT_HINT "for several records in a message, set splitMessages: true"

/* "the SUBJECT REASON", where the subject is "message" or "record". */
ph_convert_result ph_explain_malformed(const char *subject, const char *reason,
                                       ph_refusal *refusal);
ph_convert_result ph_explain_non_object(const ph_converter *converter, ph_json_kind kind,
                                        ph_refusal *refusal);
/* The syntax error that the scanner has recorded. */
ph_convert_result ph_explain_syntax(const ph_json *json, ph_refusal *refusal);
ph_convert_result ph_explain_too_big(size_t row_limit, ph_refusal *refusal);
/* The fault that the converter's writer has recorded for `cell`. */
ph_convert_result ph_explain_mismatch(ph_converter *converter, const ph_cell *cell,
                                      ph_refusal *refusal);
/* The unknown fields of the record that the converter has read. */
ph_convert_result ph_explain_unknown_fields(ph_converter *converter, ph_refusal *refusal);

/* Adds a colon and why the value does not fit. */
void ph_add_fault_reason(ph_buf *buf, const ph_fault *fault);
