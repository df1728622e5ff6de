/* The settings and a column's keys, checked against its type and resolved for the encoders. */
#pragma once

#include "pubhouse/convert/mapping.h"
#include "scalar.h"

/* What decides how one column reads its values. An encoder keeps none of these pointers. */
typedef struct {
    const ph_mapping *mapping;
    const ph_column_settings *column; /* NULL if it has no entry in `columns` */
    const char *server_time_zone;     /* NULL without a server */
    unsigned server_version;          /* 2607 for 26.7; 0 without a server */
} ph_encoder_options;

/* Fails if one of the column's keys cannot apply to the type. */
PH_MUST_CHECK bool ph_check_keys(const ph_type *type, const ph_column_settings *column,
                                 ph_error *error);

/* Fails if a zone is unknown. The result borrows the column's timeFormat. */
PH_MUST_CHECK bool ph_resolve_rules(const ph_type *type, const ph_encoder_options *options,
                                    ph_scalar_rules *rules, ph_error *error);

/* Whether the type is or holds a Date, a DateTime or a Time. */
bool ph_holds_times(const ph_type *type);
/* Whether the type stores a string as it is, so that "" is a value. */
bool ph_keeps_strings(const ph_type *type);
/* Whether `as` can make a value of this type itself. */
bool ph_can_read_as(const ph_type *type, ph_read_as as);
