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
 *     at message ID
 *     at subscription NAME */
#pragma once

#include "inflight/message.h"
#include "pubhouse/payload_settings.h"

struct trace_settings {
    const char *subscription;
    const ph_payload_settings *payload;
    const char *const *tables; /* all targets, for a failure that is of none in particular */
    size_t table_count;
};

void trace_write(const struct trace_settings *settings, const struct message *message,
                 ph_buf *trace);
