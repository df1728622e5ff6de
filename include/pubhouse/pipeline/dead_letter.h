/* A dead letter as a row of the dead-letter table, and what a replay reads back from that. */
#pragma once

#include "pubhouse/convert.h"
#include "pubhouse/ports/delivery.h"
#include "pubhouse/ports/storage.h"
#include "pubhouse/records/schema_store.h"

/* ---- The row ---- */

/* Fails if the table lacks a column that it needs. */
ph_converter *ph_dead_letter_converter(const ph_table_info *info, ph_error *error);
/* Whether it is an optional column of the dead-letter table whose type cannot take every value. It
 * then gets its DEFAULT or its zero, and the dead letter is stored. */
bool ph_dead_letter_column_may_refuse(const ph_column *column);

/* ---- Which attributes the settings read, and what a dead letter knows of them ---- */

/* Names of attributes, each once and borrowed. All zero is none; free() `names`. */
typedef struct {
    ph_str *names;
    size_t count;
} ph_attribute_names;

void ph_attribute_names_add(ph_attribute_names *set, ph_str name);
/* These two add the ones that the settings read. */
void ph_attribute_names_add_routes(ph_attribute_names *set, const ph_route *routes, size_t count);
void ph_attribute_names_add_columns(ph_attribute_names *set, const ph_mapping *mapping);

/* What a dead letter knows of its message's attributes and ordering key. All zero is nothing. */
typedef struct {
    ph_attribute *present;
    size_t count;
    ph_attribute_names absent;
    bool is_complete; /* so any other is absent too */
    ph_str ordering_key;
    char *texts; /* those that it does not borrow */
} ph_kept_attributes;

/* Whether it has the attribute, or knows that the message had none of that name. */
bool ph_kept_attributes_know(const ph_kept_attributes *kept, ph_str name);
/* Replaces the value, if it has one of that name. It borrows the texts. */
void ph_kept_attributes_put(ph_kept_attributes *kept, ph_attribute attribute);
void ph_kept_attributes_done(ph_kept_attributes *kept);

/* ---- The stack_trace ----
 * Like a Java stack trace it has a line for each fact, innermost first. `pubhouse replay` reads
 * them back, so their form must last:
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
 *     at input FILE: line 7                 from `pubhouse load`
 *     at attribute NAME=VALUE               those that the settings read, with escapes as in a URL
 *     at no attribute NAME                  one that they read, and that the message lacks
 *     at other attributes none              or "not kept"; these three only without _attributes
 *     at publish time NANOSECONDS           if there is a _publish_time, which may cut it
 *     at message ID
 *     at subscription NAME
 *     at load into DATABASE.TABLE           from `pubhouse load`; its last target
 *
 * So must the mark that the error_message of a view failure begins with. */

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
/* The id of a message whose `_message_id` has this text. That column may hold its zero or its
 * DEFAULT in place of the id, and messages could then not be told apart. */
ph_str ph_trace_message_id(const ph_trace *trace, ph_str in_column);
/* False for another pipeline's: one that names another subscription, or tables of which none is
 * among the `count` of `tables`, which are DATABASE.TABLE or a pattern of that.
 * `subscription` may be NULL. */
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
