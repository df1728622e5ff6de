/* Records to RowBinary rows, by a converter compiled from a table's schema. No I/O. */
#pragma once

#include "pubhouse/convert/layout.h"
#include "pubhouse/convert/observer.h"
#include "pubhouse/convert/single_values.h"
#include "pubhouse/records/message_schema.h"
#include "pubhouse/records/record.h"
#include "pubhouse/records/settings.h"
#include "pubhouse/sql/schema.h"

/* All zero is the default settings, without a server. */
typedef struct {
    const ph_mapping *mapping;
    const ph_record_rules *rules; /* a field that routes or recordsAt read is not unknown */
    const ph_payload_settings *payload;
    const ph_route *routes;
    size_t route_count;
    const char *server_zone; /* NULL or empty if there is no server */
    unsigned server_version; /* as 2607 for 26.7; 0 if there is no server */
    ph_defaults_style defaults;
    const char *payload_column; /* if set, filled like `_raw_message` */
    /* An entry of `columns` whose column is gone is skipped, as an inherited one always is. */
    bool after_change;
    /* A record whose message has no id comes from a file. The cells that Pub/Sub would fill get
     * their type's zero, but for the attributes that the message does have. */
    bool dry_run;
} ph_convert_options;

typedef struct ph_converter ph_converter;

/* Keeps no pointer into its arguments. An error names the column. */
ph_converter *ph_converter_new(const ph_schema *schema, const ph_convert_options *options,
                               ph_error *error);
void ph_converter_free(ph_converter *converter);

const ph_row_layout *ph_converter_layout(const ph_converter *converter);

typedef enum {
    PH_CONVERTED,
    PH_MALFORMED,   /* no table could take it: not one JSON object within the limits */
    PH_MISMATCH,    /* it does not fit this schema */
    PH_ROW_TOO_BIG, /* the row would pass `row_limit` */
} ph_convert_result;

/* Appends the record's row to `row`, or leaves `row` as it was and fills `refusal`. The row never
 * grows by much more than `row_limit`. */
ph_convert_result ph_convert(ph_converter *converter, const ph_record *record, size_t row_limit,
                             ph_buf *row, ph_refusal *refusal);

/* Converts a record again that has been refused, and goes on after a column fails. Returns how many
 * reasons there are. They last until the converter is next used. */
size_t ph_converter_find_failures(ph_converter *converter, const ph_record *record,
                                  size_t row_limit, const ph_refusal **failures);

/* A value that did not fit, and counts as missing under `onError: missing`. */
typedef struct {
    size_t column;  /* in the layout */
    uint64_t cause; /* the same for this column's other values that have the same fault */
} ph_dropped_value;

/* What else there is to know of the record that ph_convert() had last. */
typedef struct {
    bool has_unknown_fields; /* under `unknownFields: warn` */
    bool leaves_out_values;  /* it has a value that a new or changed column might take */
    bool has_new_warnings;   /* for ph_converter_log_warnings(); also if it was refused */
    const ph_dropped_value *dropped;
    size_t dropped_count;
} ph_row_notes;

/* It lasts as long as the converter, and changes with each record. */
const ph_row_notes *ph_converter_notes(const ph_converter *converter);
/* Why one of those values was dropped. That costs many times what the row did, so it is only for
 * words that will be shown. The record must still be there, and the result lasts as the notes do.
 */
const ph_refusal *ph_converter_explain_drop(ph_converter *converter, ph_dropped_value value);
/* Logs those values, but for repeats of a cause. The two fields say where the record is from and
 * which table it is for; the second may be PH_NO_FIELD. */
void ph_converter_log_drops(ph_converter *converter, ph_field origin, ph_field table);

/* Copies `observer`. A converter has at most one, from before its first record. */
void ph_converter_observe(ph_converter *converter, const ph_convert_observer *observer);
void *ph_converter_observer(const ph_converter *converter); /* its `context`, or NULL */

#define PH_MAX_UNKNOWN_NAMES 100 /* that are logged at once; later ones are logged slowly */

/* The warnings that have been logged for a table, by all the converters that it has had. Set the
 * names, which are borrowed and may be NULL, and leave the rest zero. */
typedef struct {
    const char *database;
    const char *table;
    bool has_shards; /* may be set at any time */
    ph_buf hashes;
    size_t name_count;
    ph_ms next_name_at; /* once there have been many */
} ph_warning_log;

/* Logs the converter's warnings about fields and sources, but for those that `log` has had. */
void ph_converter_log_warnings(ph_converter *converter, ph_warning_log *log);
void ph_warning_log_done(ph_warning_log *log);

/* From now on it sets each column's `was_filled`, and notes the unknown fields of every record,
 * whether that fits or not and whatever `unknownFields` says. */
void ph_converter_begin_survey(ph_converter *converter);
/* Whether some record of the survey had a value for that column of the layout. */
bool ph_converter_has_filled(const ph_converter *converter, size_t column);
/* The paths of unknown fields that it has noted, in order. Returns their number. */
size_t ph_converter_unknown_names(const ph_converter *converter, const ph_str **names);

/* Reads a time in any form that a DateTime64 column takes, for a command's arguments. */
PH_MUST_CHECK bool ph_parse_time(const char *text, ph_ms *wall, ph_error *error);
