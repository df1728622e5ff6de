/* The settings and a column's keys, checked against its type and resolved for the encoders; and
 * the two keys that change what a value stands for, `as` and emptyString. */
#pragma once

#include "encoder.h"

/* The types whose elements a column's keys apply to. */
#define ELEMENT_HOLDERS (PH_KIND(NULLABLE) | PH_KIND(ARRAY) | PH_KIND(MAP))

/* What decides how one column reads its values. Encoders borrow the column's timeFormat. */
struct encoder_options {
    const ph_mapping *mapping;
    const ph_column_settings *column; /* all zero if it has no entry in `columns` */
    const char *server_time_zone;     /* NULL without a server */
    unsigned server_version;          /* 2607 for 26.7; 0 without a server */
    bool keeps_digits;
};

/* Fails if one of the column's keys cannot apply to the type. */
PH_MUST_CHECK bool keys_check(const ph_type *type, const ph_column_settings *column,
                              ph_error *error);

/* Fails if a zone is unknown. */
PH_MUST_CHECK bool keys_resolve_rules(const ph_type *type, const struct encoder_options *options,
                                      struct scalar_rules *rules, ph_error *error);

/* Whether the type stores a string as it is, so that "" is a value. */
bool keys_type_keeps_strings(const ph_type *type);
/* Whether `as` can make a value of this type itself. */
bool keys_can_read_as(const ph_type *type, ph_read_as as);

/* Under `as` or emptyString, these stand in front of an encoder's plain functions. */
encoder_write_fn keys_write;
encoder_write_text_fn keys_write_text;
/* For a String or a FixedString. */
PH_MUST_CHECK bool keys_write_hex(struct writer *writer, const struct encoder *self, ph_str bytes);
/* What an encoder under `as: unwrap` hands to its plain function for a whole value. If that has to
 * be made, it is put in `scratch`, which `*json` then is. It is missing if it would be too large.
 */
ph_json_value keys_unwrap(const struct encoder *self, ph_json **json, ph_json_value value,
                          ph_json *scratch);
/* Whether the object is Debezium's {"scale": 2, "value": "B88="}. */
bool keys_is_scaled_decimal(ph_json *json, ph_json_value object);
