/* The part of a stack_trace that only the pipeline can write. */
#pragma once

#include "inflight/message.h"
#include "pubhouse/pipeline/trace.h"

/* Adds the lines up to the schema's, for a message whose failures have been concluded. `tables` are
 * all the targets, as DATABASE.TABLE. */
void trace_add_failure(ph_buf *trace, const struct message *message,
                       const ph_payload_settings *payload, const char *const *tables,
                       size_t table_count);
