/* A dead letter's stack_trace. Like a Java stack trace it has a line for each fact, innermost
 * first. `pubhouse replay` reads them back, so their form must last:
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
 *
 * So must the mark that the error_message of a view failure begins with. */
#pragma once

#include "pubhouse/pipeline/attributes.h"
#include "pubhouse/records/schema_store.h"

/* The error_message of a view failure is marked: the target table may have the row all the same. */
bool ph_is_view_failure(ph_str error_message);
/* Returns `reason` with that mark; free() it. */
char *ph_mark_view_failure(const char *reason);

/* What a stack_trace says. The texts are borrowed from it, and empty where it has no such line. */
typedef struct {
    ph_str failed_records; /* "3,7-9"; empty if the message failed whole */
    uint32_t record_count; /* of the message, if there is such a list; 0 if that is damaged */
    ph_schema_tag schema;
    int64_t publish_time_ns; /* 0 if it does not say */
    ph_str message_id;
    ph_str subscription;
} ph_trace;

ph_trace ph_trace_read(ph_str text);
/* False for another pipeline's: one that names another subscription, or tables of which none is
 * among the `count` of `tables`, which are DATABASE.TABLE. `subscription` may be NULL. */
bool ph_trace_is_own(ph_str text, const char *subscription, const char *const *tables,
                     size_t count);
/* Whether its list of records was made under the recordsAt of `settings`. */
bool ph_trace_has_records_at(ph_str text, const ph_payload_settings *settings);
/* From a dead letter's stack_trace, and the `stored` message that its other columns make. It
 * borrows from both. */
ph_kept_attributes ph_trace_read_attributes(ph_str text, const ph_message *stored);

/* Adds the lines about the message, which follow those about its failure. `layout` is the
 * dead-letter table's. Of `origin`, the publish time, message id and subscription count. */
void ph_trace_add_origin(ph_buf *trace, const ph_trace *origin, const ph_kept_attributes *kept,
                         const ph_row_layout *layout);
/* Whether the rows of this layout keep all of a message's attributes. */
bool ph_layout_keeps_attributes(const ph_row_layout *layout);
