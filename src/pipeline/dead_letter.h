/* What only the pipeline writes: a dead letter's row, and most lines of its stack_trace. */
#pragma once

#include "inflight/message.h"
#include "pubhouse/pipeline/dead_letter.h"

/* As ph_convert(), with a ph_dead_letter_converter(). */
ph_convert_result dead_letter_convert(ph_converter *converter, const ph_dead_letter *dead_letter,
                                      ph_str trace, size_t row_limit, ph_buf *row,
                                      ph_refusal *refusal);

/* Adds the lines up to the schema's, for a message whose failures have been concluded. `tables` are
 * those of all the targets. */
void dead_letter_add_failure(ph_buf *trace, const struct message *message,
                             const ph_payload_settings *payload, const char *const *tables,
                             size_t table_count);
/* Adds the rest, for the dead-letter table of this `layout`. `read` are the attributes that the
 * settings read, or NULL if a column takes them all. */
void dead_letter_add_origin(ph_buf *trace, const ph_message *message,
                            const ph_pipeline_settings *settings, const ph_attribute_names *read,
                            const ph_row_layout *layout);
