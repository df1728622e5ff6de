/* A dead letter as a row of the dead-letter table. */
#pragma once

#include "pubhouse/pipeline/trace.h"
#include "pubhouse/ports/delivery.h"
#include "pubhouse/ports/storage.h"

/* Fails if the table lacks a column that it needs. */
ph_converter *ph_dead_letter_converter(const ph_table_info *info, ph_error *error);
/* Whether it is an optional column of the dead-letter table whose type cannot take every value. It
 * then gets its DEFAULT or its zero, and the dead letter is stored. */
bool ph_dead_letter_column_may_refuse(const ph_column *column);

/* As ph_convert(), with such a converter. */
ph_convert_result ph_dead_letter_convert(ph_converter *converter, const ph_dead_letter *dead_letter,
                                         ph_str trace, size_t row_limit, ph_buf *row,
                                         ph_refusal *refusal);
