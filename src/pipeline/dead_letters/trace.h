/* A dead letter's stack_trace. Like a Java stack trace it has a line for each fact, innermost
 * first. `pubhouse replay` reads them back (pubhouse/dead_letter.h), so their form must last:
 *
 *     at $.items[3].price                   the first failure
 *     at byte 212
 *     at stage convert
 *     at record 3: REASON                   with several records, the first 20 failures
 *     at failed records 3,7-9 of 12         unless all have failed
 *     at recordsAt /batch                   with that line, one for each pointer of the setting
 *     at table DATABASE.TABLE               one or more
 *     at schema NAME                        this and the next two if the message names a schema
 *     at schema revision ID
 *     at schema encoding BINARY
 *     at attribute NAME=VALUE               those that the settings read, with escapes as in a URL
 *     at no attribute NAME                  one that they read, and that the message lacks
 *     at other attributes none              or "not kept"; these three only without _attributes
 *     at publish time NANOSECONDS           if there is a _publish_time, which may cut it
 *     at message ID
 *     at subscription NAME
 */
#pragma once

#include "pipeline/inflight/message.h"
#include "pubhouse/pipeline.h"

struct targets;

struct trace_settings {
    const char *subscription;
    ph_record_rules rules;
    const struct targets *targets;
};

/* The lines up to the schema's. */
void trace_write_failure(const struct trace_settings *settings, const struct message *message,
                         ph_buf *trace);
/* All of it, for a dead-letter table with this layout. */
void trace_write(const struct trace_settings *settings, const struct message *message,
                 const ph_row_layout *layout, ph_buf *trace);
