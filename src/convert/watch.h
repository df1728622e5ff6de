/* What a converter notices of its records, and tells its observer: unknown fields, sources that
 * never occur, and in a survey the columns that are filled.
 *
 * Writing a row only notes that an object had other members; a second pass finds them. A name that
 * the observer has had enough of joins the tree that its object is read by, so that the next record
 * with it needs no second pass. */
#pragma once

#include "pubhouse/convert/observer.h"
#include "row.h"

struct unseen_source {
    const struct column *column;
    const struct column_source *source;
};

struct watch {
    ph_convert_observer observer; /* all zero if there is none */
    size_t learned_count;         /* of names that have joined a tree as unwanted */
    struct unseen_source *unseen; /* the pointers and attributes that no record has had yet */
    size_t unseen_count;
    size_t record_count; /* that have been looked at for those */
    bool *is_filled;     /* for each column; NULL unless there is a survey */
};

void watch_init(struct watch *watch, const struct plan *plan);
void watch_done(struct watch *watch);
void watch_begin_survey(struct watch *watch, const struct plan *plan);

/* False for the usual record, of which there is nothing to notice. */
PH_INLINE bool watch_has_interest(const struct watch *watch, const struct row_scratch *row)
{
    return (row->plan->fields->other_count | row->plan->untaken_count | row->writer.left_over |
            (uintptr_t)row->record->passed_over | watch->learned_count | watch->unseen_count |
            row->plan->missing_count | (uintptr_t)watch->is_filled) != 0;
}

/* Has the name join the children of `parent` as unwanted, unless too many have. */
void watch_learn_name(struct watch *watch, ph_json_field *parent, ph_str name);

/* Tells the observer of the record's unknown fields, if it wants their names. */
void watch_tell_names(struct watch *watch, struct row_scratch *row);

struct noticed {
    bool has_unknown_fields;
    bool leaves_out_values; /* unknown or not */
};

/* After the row has been written or has failed, while its cells have their states. */
struct noticed watch_record(struct watch *watch, struct row_scratch *row, ph_convert_result result);
