/* What a converter notices about records, besides their rows. It gives only data: what to say of
 * that, and when, is for the observer. */
#pragma once

#include "pubhouse/convert/layout.h"
#include "pubhouse/json/fields.h"
#include "pubhouse/records/record.h"

#define PH_WATCHED_RECORDS 1000 /* in which each source of `columns` is expected to occur */

/* A member of an object that is matched by name, which nothing takes. */
typedef struct {
    /* Its steps, with dots between them: none for an index, and * for a Map's key. A NUL follows.
     */
    ph_str path;
    ph_str name; /* the last of them, as far as it is in `path` */
    const ph_record *record;
    ph_json *json;
    ph_json_value value;
    unsigned array_count; /* that a name with dots goes through to reach it */
    /* The step of a column's name, or the Tuple's field, that would take it under
     * `fieldNames: loose`; else `data` is NULL. */
    ph_str loose_match;
    const ph_type *tuple;            /* that lacks it; else NULL */
    const ph_written_column *column; /* whose `type_tree` has that Tuple */
} ph_unknown_field;

/* The calls come from within ph_convert(). Columns and types last as long as the converter, and
 * all else only during the call. No function may be NULL. */
typedef struct {
    void *context;

    /* Whether to name unknown fields at present, which takes a second pass over the record. They
     * are named for records that fit under `unknownFields: warn`, and for all in a survey. */
    bool (*wants_names)(void *context);
    /* These two come only while it wants names. The first returns true if it needs to hear of that
     * path no more, which spares later records the second pass. */
    bool (*on_unknown_field)(void *context, const ph_unknown_field *field);
    void (*on_passed_over)(void *context, const char *pointer); /* see ph_record */

    /* A record has unknown fields, and none that a column uses. `record` is the tree of the fields
     * that are wanted, and its value is the record. */
    void (*on_nothing_used)(void *context, ph_json *json, const ph_json_field *record,
                            bool is_converted);
    /* None of the first PH_WATCHED_RECORDS had this source, which is of the column's `settings`. */
    void (*on_unseen_source)(void *context, const ph_written_column *column,
                             const ph_source *source);

    void (*free)(void *context); /* when the converter is freed */
} ph_convert_observer;
