/* Which of a message's records still have to be converted, which have failed, and why. Most
 * messages never need this: each of their records becomes a row at once, and is stored. */
#pragma once

#include "pubhouse/ports/delivery.h"
#include "pubhouse/records/refusal.h"

/* Why a record, or a whole message, could not be stored: a ph_refusal or a ph_outcome, at the size
 * of its texts, since it is kept until the ack. Records that fail together share one. A text that
 * does not apply is empty. */
struct failure {
    ph_failure_stage stage;
    bool is_view_failure; /* the table may have the row all the same; `reason` is marked so */
    const char *reason;
    const char *summary; /* the reason without what varies between messages */
    const char *cause;   /* the reason without values, for the log; by default the summary */
    const char *column;
    const char *path; /* of the value in the payload */
    size_t offset;
    const char *table; /* as DATABASE.TABLE */
    ph_ms failed_at;   /* since 1970 */

    size_t references;
    size_t charge; /* to the budget */
};

/* Copies `model` and its texts, of which NULL ones become empty. The caller has one reference. */
struct failure *failure_new(const struct failure *model, ph_budget *budget);
bool failure_has_cause_of(const struct failure *failure, const struct failure *other);
void failure_release(struct failure *failure, ph_budget *budget);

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

/* Those of one message. */
struct failures {
    size_t count;                  /* of records */
    struct failed_record *reasons; /* of those with the lowest numbers, in order */
    size_t reason_count;
    struct failed_record *causes; /* for the log: the first record to fail for each */
    size_t cause_count;
    bool has_view_failure;
    /* For the dead letter, once they are concluded. */
    struct failure *overall;
    char *list; /* as "3,7-9"; NULL if all records have failed */
};

struct records;

struct records *records_new(ph_budget *budget);
void records_free(struct records *records, ph_budget *budget); /* takes NULL */

enum record_state records_state(const struct records *records, uint32_t number); /* takes NULL */
void records_set_state(struct records *records, uint32_t number, enum record_state state,
                       ph_budget *budget);
/* Takes a reference to `failure` if it keeps it. */
void records_fail(struct records *records, uint32_t number, struct failure *failure,
                  ph_budget *budget);
const struct failures *records_failures(const struct records *records); /* takes NULL */

/* A list of records is like "3,7-9". Its last item may also be:
 *
 *     12:a01f   a bit for each record from 12 on, the highest of each digit first, where ranges
 *               would take megabytes
 *     12-...    the records from 12 on are unknown
 *     ...       so are those after the item before it; earlier releases cut a long list like this
 */

/* No more of the `count` records will fail. `overall` sums their failures up. */
void records_conclude(struct records *records, uint32_t count, struct failure *overall,
                      ph_budget *budget);

/* ---- In a replay ---- */

/* Copies `part`. */
void records_keep_part(struct records *records, const ph_replay_part *part, ph_budget *budget);
const ph_replay_part *records_part(const struct records *records); /* takes NULL */
/* Marks the records that the part lists as new, if those are some of `count` records. */
PH_MUST_CHECK bool records_select(struct records *records, uint32_t count, ph_budget *budget,
                                  ph_refusal *refusal);
/* Once they are concluded: whether a second replay of the same part could repeat a row that this
 * one has stored. */
bool records_outdate_part(const struct records *records);
