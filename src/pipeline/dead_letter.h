/* The lines of a stack_trace that only the pipeline can write. */
#pragma once

#include "inflight/message.h"
#include "pubhouse/pipeline/dead_letter.h"

/* Adds the lines up to the schema's, for a message whose failures have been concluded. `tables` are
 * those of all the targets. */
void dead_letter_add_failure(ph_buf *trace, const struct message *message,
                             const ph_payload_settings *payload, const ph_table_stats *tables,
                             size_t table_count);
/* Adds the rest, for the dead-letter table of this `layout`. `read` are the attributes that the
 * settings read, or NULL if a column takes them all. */
void dead_letter_add_origin(ph_buf *trace, const ph_message *message,
                            const ph_pipeline_settings *settings, const ph_attribute_names *read,
                            const ph_row_layout *layout);
