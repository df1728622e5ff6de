/* A dead letter as the dead-letter table keeps it: reading its stack_trace, and making its row. */
#pragma once

#include "pubhouse/payload.h"

/* What a stack_trace says. The texts are borrowed from it, and empty where it has no such line. */
typedef struct {
    ph_str failed_records; /* "3,7-9"; empty if the message failed whole */
    uint32_t record_count; /* of the message, if there is such a list; 0 if that is damaged */
    ph_schema_tag schema;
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
/* Adds `text` to `out`, with the message id and the subscription of `origin` in place of its own.
 */
void ph_trace_add_with_origin(ph_buf *out, ph_str text, const ph_trace *origin);

/* As ph_convert(), with a converter from ph_dead_letter_converter(). */
ph_convert_result ph_dead_letter_row(ph_converter *converter, const ph_dead_letter *letter,
                                     ph_str trace, ph_buf *row, ph_refusal *refusal);
