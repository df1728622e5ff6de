/* A dead letter as the dead-letter table keeps it: reading its stack_trace, and making its row. */
#pragma once

#include "pubhouse/convert.h"
#include "pubhouse/ports/delivery.h"
#include "pubhouse/records/decoder.h"

#define PH_UNKNOWN_RECORDS "..." /* ends a list of failed records that was cut */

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

/* ---- Attributes ---- */

/* Names of attributes, each once and borrowed. All zero is none; free() `names`. */
typedef struct {
    ph_str *names;
    size_t count;
} ph_attribute_names;

bool ph_attribute_names_have(const ph_attribute_names *set, ph_str name);
void ph_attribute_names_add(ph_attribute_names *set, ph_str name);
/* These two add the ones that the settings read. */
void ph_attribute_names_add_routes(ph_attribute_names *set, const ph_route *routes, size_t count);
void ph_attribute_names_add_columns(ph_attribute_names *set, const ph_mapping *mapping);

/* What a dead letter knows of its message's attributes. All zero is nothing. */
typedef struct {
    ph_attribute *present;
    size_t count;
    ph_attribute_names absent;
    bool is_complete; /* so any other is absent too */
    char *texts;      /* those that it does not borrow */
} ph_kept_attributes;

/* From a dead letter's stack_trace, and the `stored` message that its other columns make. It
 * borrows from both. */
ph_kept_attributes ph_trace_read_attributes(ph_str text, const ph_message *stored);
/* Whether it has the attribute, or knows that the message had none of that name. */
bool ph_kept_attributes_know(const ph_kept_attributes *kept, ph_str name);
/* Replaces the value, if it has one of that name. It borrows the texts. */
void ph_kept_attributes_put(ph_kept_attributes *kept, ph_attribute attribute);
void ph_kept_attributes_done(ph_kept_attributes *kept);

/* ---- Making a dead letter ---- */

/* Adds the lines about the message, which follow those about its failure. `layout` is the
 * dead-letter table's. Of `origin`, the publish time, message id and subscription count. */
void ph_trace_add_origin(ph_buf *trace, const ph_trace *origin, const ph_kept_attributes *kept,
                         const ph_row_layout *layout);

/* As ph_convert(), with a converter from ph_dead_letter_converter(). */
ph_convert_result ph_dead_letter_row(ph_converter *converter, const ph_dead_letter *letter,
                                     ph_str trace, ph_buf *row, ph_refusal *refusal);
