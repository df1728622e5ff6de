/* Which of a message's records still have to be converted, and which have failed. Most messages
 * never need this: each of their records becomes a row at once, and is stored. */
#pragma once

#include "failure.h"

enum {
    MOST_REASONS = 20
};

enum record_state {
    RECORD_DONE, /* it is a row, or is stored or dropped */
    RECORD_NEW,  /* it has not been a row yet */
    /* These two had a row, which was given up: as a rule because the schema has changed. */
    RECORD_OUTDATED,
    RECORD_OUTDATED_TO_RESEND, /* and it has to be sent even if a lookup finds it */
    RECORD_FAILED,
};

struct failed_record {
    uint32_t number;
    struct failure *failure;
};

struct records {
    ph_buf states; /* a byte for each record; any beyond its end are done */
    size_t failed_count;
    struct failed_record *reasons; /* of the failed records with the lowest numbers, in order */
    size_t reason_count;
    struct failed_record *causes; /* for the log: the first record to fail for each */
    size_t cause_count;
    bool has_view_failure;
    /* For the dead letter. */
    struct failure *overall;
    char *failed_list; /* as "3,7-9"; NULL if all have failed */

    /* In a replay: the list of records that the dead letter has, and how many there were in all. */
    char *selection;
    uint32_t expected_count;
    /* If that list was cut, nobody knows which of the records from this one on are stored. They are
     * left, and this one counts as failed, unless the replay takes them. 0 if there are none. */
    uint32_t unknown_from;
    bool takes_unknown;
};

struct records *records_new(ph_budget *budget);
void records_free(struct records *records, ph_budget *budget); /* takes NULL */

enum record_state records_state(const struct records *records, uint32_t number); /* takes NULL */
void records_set_state(struct records *records, uint32_t number, enum record_state state,
                       ph_budget *budget);
/* Takes a reference to `failure` if it keeps it. */
void records_fail(struct records *records, uint32_t number, struct failure *failure,
                  ph_budget *budget);

/* A list of records is like "3,7-9". Its last item may also be:
 *
 *     12:a01f   a bit for each record from 12 on, the highest of each digit first, where ranges
 *               would take megabytes
 *     12-...    the records from 12 on are unknown
 *     ...       so are those after the item before it; earlier releases cut a long list like this
 */

/* Sums up the failures among `count` records for the dead letter. */
void records_conclude(struct records *records, uint32_t count, ph_budget *budget);
/* Marks the records of a list as new. False if it is damaged, or not within `count`. */
PH_MUST_CHECK bool records_select(struct records *records, const char *list, uint32_t count,
                                  ph_budget *budget);
