/* Records to RowBinary rows, by a converter compiled from a table's schema. No I/O.
 * Which values fit a type is said in src/convert/encode/what_fits.c. */
#pragma once

#include "pubhouse/convert/adder.h"
#include "pubhouse/convert/layout.h"
#include "pubhouse/convert/observer.h"
#include "pubhouse/convert/options.h"
#include "pubhouse/convert/result.h"
#include "pubhouse/records/record.h"
#include "pubhouse/sql/schema.h"

typedef struct ph_converter ph_converter;

/* Keeps no pointer into its arguments. An error names the column. */
ph_converter *ph_converter_new(const ph_schema *schema, const ph_convert_options *options,
                               ph_error *error);
void ph_converter_free(ph_converter *converter);

const ph_row_layout *ph_converter_layout(const ph_converter *converter);

/* ---- A record ---- */

/* Appends the record's row to `out`, or leaves `out` as it was and fills `refusal`, with its stage.
 * The row never grows by much more than `row_limit`. */
ph_convert_result ph_convert(ph_converter *converter, const ph_record *record, size_t row_limit,
                             ph_buf *out, ph_refusal *refusal);

/* Converts a record again that has been refused, and goes on after a column fails. Returns how many
 * reasons there are. They last until the converter is next used. */
size_t ph_converter_find_failures(ph_converter *converter, const ph_record *record,
                                  size_t row_limit, const ph_refusal **failures);

/* Of the record that ph_convert() had last. It lasts as long as the converter, and changes with
 * each record. */
const ph_row_notes *ph_converter_notes(const ph_converter *converter);
/* Why one of their values was dropped. That costs many times what the row did, so it is only for
 * words that will be shown. The record must still be there, and the result lasts as the notes do.
 */
const ph_refusal *ph_converter_explain_drop(ph_converter *converter, ph_dropped_value value);
/* Logs those values, but for repeats of a cause. The two fields say where the record is from and
 * which table it is for; the second may be PH_NO_FIELD. */
void ph_converter_log_drops(ph_converter *converter, ph_field origin, ph_field table);

/* ---- Watching ---- */

/* Copies `observer`. A converter has at most one, from before its first record. */
void ph_converter_observe(ph_converter *converter, const ph_convert_observer *observer);
void *ph_converter_observer(const ph_converter *converter); /* its `context`, or NULL */

/* Likewise. Without one, a converter takes each new value to get a column. */
void ph_converter_set_adder(ph_converter *converter, const ph_column_adder *adder);
void *ph_converter_adder(const ph_converter *converter);

/* From now on it notes which columns are filled, and tells the observer of the unknown fields of
 * every record, whether that fits or not and whatever `unknownFields` says. */
void ph_converter_begin_survey(ph_converter *converter);
/* Whether some record of the survey had a value for that column of the layout. */
bool ph_converter_has_filled(const ph_converter *converter, size_t column);

/* ---- The rules for one value, for those who need them without a table ---- */

/* The value that a column of that name takes from `object`, which has been checked; missing if none
 * does. Where the name meets an array of objects, it goes on in the first element, whatever the
 * column's type. It is slow. */
ph_json_value ph_find_column_name(ph_json *json, ph_json_value object, const char *name,
                                  ph_field_names matching);

/* Whether the server's JSON type surely stores the object as it is, its numbers included. It has
 * been checked, and has no typed values. In doubt this says no. */
bool ph_json_is_storable(ph_json *json, ph_json_value object);
/* Whether the nearest Float64, rounded to as many digits as a finite JSON number has, is that. */
bool ph_float_keeps(ph_str number);

/* Reads a time in any form that a DateTime64 column takes, for a command's arguments. */
PH_MUST_CHECK bool ph_parse_time(const char *text, ph_ms *wall, ph_error *error);
