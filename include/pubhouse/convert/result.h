/* What has come of converting a record. */
#pragma once

#include "pubhouse/base.h"

typedef enum {
    PH_CONVERTED,
    PH_MALFORMED,   /* no table could take it: not one JSON object within the limits */
    PH_MISMATCH,    /* it does not fit this schema */
    PH_ROW_TOO_BIG, /* the row would pass `row_limit` */
} ph_convert_result;

/* A value that did not fit, and counts as missing under `onError: missing`. */
typedef struct {
    size_t column;  /* in the layout */
    uint64_t cause; /* the same for this column's other values that have the same fault */
} ph_dropped_value;

/* What else there is to know of a record. */
typedef struct {
    bool has_unknown_fields; /* under `unknownFields: warn` */
    bool leaves_out_values;  /* it has a value that a new or changed column might take */
    /* Under addColumn: it has one for a column that is yet to be added. Its row must not be stored,
     * but made again when the table has changed. */
    bool lacks_columns;
    const char *zeroed_default; /* a column that has a zero in place of its DEFAULT, or NULL */
    const ph_dropped_value *dropped;
    size_t dropped_count;
} ph_row_notes;
