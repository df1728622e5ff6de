/* Says why a record was refused. Each function fills `refusal` and returns the result. */
#pragma once

#include "converter.h"

ph_convert_result ph_explain_non_object(const ph_converter *converter, ph_json_kind kind,
                                        ph_refusal *refusal);
ph_convert_result ph_explain_too_big(size_t row_limit, ph_refusal *refusal);
/* The fault that the converter's writer has recorded for `cell`. */
ph_convert_result ph_explain_mismatch(ph_converter *converter, const ph_cell *cell,
                                      ph_refusal *refusal);
/* The unknown fields of the record that the converter has read. */
ph_convert_result ph_explain_unknown_fields(ph_converter *converter, ph_refusal *refusal);

/* Adds a colon and why the value does not fit. */
void ph_add_fault_reason(ph_buf *buf, const ph_fault *fault);
