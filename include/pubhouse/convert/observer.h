/* What a converter notices about records besides their rows. It only tells its observer, as data:
 * what to keep, to log or to propose is for that to decide. */
#pragma once

#include "pubhouse/json/fields.h"
#include "pubhouse/sql/type.h"

#define PH_WATCHED_RECORDS 1000 /* in which each source in `columns` is expected to occur */

/* A member of a record that nothing reads. Its types and `column` last as long as the converter,
 * and the rest for the call. */
typedef struct {
    /* Its steps, with dots between them: none for an index, and * for a Map's key. Terminated. */
    ph_str path;
    ph_str name; /* the last of them, as far as it is in `path` */
    ph_json *json;
    ph_json_value value;
    bool is_passed_over;  /* `path` is the record's `passed_over`, and there is no name or value */
    bool matches_loosely; /* a column or a Tuple's field that lacks a value has a name like it */
    unsigned array_count; /* of arrays that a name with dots goes through to reach it */

    const ph_type *tuple;       /* that lacks it; if NULL, so are the rest */
    const char *column;         /* that has the Tuple */
    const ph_type *column_type; /* `tuple` is a node of it */
    bool column_has_default;
} ph_unknown_field;

/* What an observer makes of being told something. */
typedef enum {
    PH_OBSERVED_NEWS,    /* it sets `has_new_warnings` in the record's notes */
    PH_OBSERVED_NOTHING, /* no news, but it wants to be told again */
    PH_OBSERVED_ENOUGH,  /* it need not be told of this again, which spares the converter a pass */
} ph_observation;

typedef struct {
    void *context;
    /* Asked before each unknown field is named. */
    bool (*wants_names)(void *context);
    /* Under `unknownFields: warn` for a record that was converted, and in a survey for any. */
    ph_observation (*unknown_field)(void *context, const ph_unknown_field *field);
    /* A record has unknown fields, and none that a column reads. `wanted` is the tree of those that
     * columns read, and its value is the record. After news, this is not told again. */
    ph_observation (*nothing_used)(void *context, ph_json *json, const ph_json_field *wanted,
                                   bool is_converted);
    /* Once for each source that none of the watched records had. It is always news. `source` is
     * spelled as in `columns`. */
    void (*unseen_source)(void *context, const char *column, const char *source);
} ph_observer;
