#include "retry.h"

#include "pipeline/common/context.h"

enum {
    /* A row of this size can plausibly pass a query's memory limit all by itself. */
    HEAVY_ROW = 64 * 1024,
    /* When this many rows all fail with one unlisted error, the table is the likelier cause. */
    SUSPICIOUS_BATCH = 10,
    /* Once this many rows have failed alone, splitting more batches shows nothing new. */
    ENOUGH_FAILED_ALONE = 32,
    /* Fewer rows are split, which is quick enough and gives each an error with its values. */
    WORTH_A_SEARCH = 50,
    ROUNDS_FOR_SLOW_SHARD = 3, /* of maxRetries + 1 tries each */
};

typedef struct retry_history history;
typedef struct retry_situation situation;
typedef struct retry_decision decision;

/* ---- What a failure can mean ---- */

/* After a view has failed the table may have the rows, and each sub-batch would repeat them. */
static bool view_forbids_split(const situation *s)
{
    return s->failure->in_view && !s->view_failure_is_clean;
}

static bool can_split(const situation *s)
{
    return s->rows > 1 && !view_forbids_split(s);
}

bool retry_is_rejection(const ph_outcome *failure)
{
    return failure->kind == PH_TOO_BIG || failure->kind == PH_ROWS_REJECTED ||
           failure->kind == PH_VIEW_REJECTED;
}

/* A memory limit that is too low for any row is an outage, and so is a dictionary that cannot load.
 * But a probe passes in both, so only other rows can tell. */
static bool may_be_outage_that_probes_miss(const situation *s)
{
    if (s->other_inserts == OTHER_INSERTS_PASSED_SINCE_DEFERRAL || !retry_is_rejection(s->failure))
        return false;
    if (s->failure->kind == PH_TOO_BIG)
        return s->first_row_size < HEAVY_ROW;
    return s->failure->in_dictionary;
}

/* So is an expression or a view that throws on every row, with an error that we do not know.
 * And so is any such error of a shard, which no probe reaches. */
static bool may_fail_every_row(history h, const situation *s)
{
    return s->other_inserts == OTHER_INSERTS_UNKNOWN && s->failure->unlisted &&
           (s->failure->in_shard ||
            (h.unlisted.rows >= SUSPICIOUS_BATCH && h.unlisted.code == s->failure->code));
}

/* It may be a slow row or a slow partition or shard, so it is never rejected. */
static bool keeps_timing_out_alone(history h, const ph_outcome *failure, size_t rows)
{
    return rows == 1 && failure->kind == PH_TIMED_OUT && h.timeouts > 1;
}

/* A probe never reaches the shards, so only time tells a slow batch from a slow shard. A table
 * that has needed smaller batches before does not wait that long again. */
static unsigned timeouts_before_probing(const situation *s)
{
    if (s->has_shards && !s->has_had_slow_batch)
        return ROUNDS_FOR_SLOW_SHARD * (s->max_retries + 1);
    return PH_MAX(s->max_retries, 1);
}

/* Each further try of rows that a view has failed on can add a copy of them. But a table that has
 * changed may take the rows once its schema has been read. */
static bool write_needs_operator(const ph_outcome *failure)
{
    if (retry_is_rejection(failure))
        return failure->in_view || failure->unlisted;
    return failure->kind != PH_TABLE_CHANGED && ph_outcome_is_lasting(failure);
}

/* But a probe has followed such a reading. */
static bool probe_needs_operator(const ph_outcome *failure)
{
    return failure->kind == PH_TABLE_CHANGED || ph_outcome_is_lasting(failure);
}

/* ---- Decisions ---- */

static decision then(enum retry_action action, history h)
{
    return (decision){.action = action, .history = h};
}

static decision probe(history h, unsigned reason)
{
    h.probe = reason;
    return then(RETRY_PROBE, h);
}

/* A batch that is too slow for a gateway times out on each server in turn. */
static bool fails_over(history h, const ph_outcome *failure)
{
    return failure->fails_over &&
           h.failovers < (failure->kind == PH_TIMED_OUT ? 1 : MOST_FAILOVERS);
}

static decision fail_over(history h)
{
    h.evidence = PH_MIN(h.evidence, EVIDENCE_RETRIES_FAILED);
    h.failovers++;
    return then(RETRY_FAIL_OVER, h);
}

static decision back_off(history h, const situation *s)
{
    h.evidence = PH_MIN(h.evidence, EVIDENCE_RETRIES_FAILED);
    if (++h.failures > s->max_retries)
        return probe(h, PROBE_FOR_OUTAGE);
    return then(RETRY_BACK_OFF, h);
}

/* For a lookup, a trial or a probe, whose failure says nothing about the rows. */
static decision on_failed_query(history h, const ph_outcome *failure, const situation *s)
{
    return fails_over(h, failure) ? fail_over(h) : back_off(h, s);
}

/* Several rows get this far only if a view keeps them from being split. */
static decision reject(history h, const situation *s)
{
    return then(s->rows > 1 ? RETRY_TRY_VIEWS : RETRY_REJECT, h);
}

/* Rows that are deferred lose their token, without which a view could not get them just once. */
static decision defer(history h, const situation *s)
{
    return view_forbids_split(s) ? back_off(h, s) : then(RETRY_DEFER, h);
}

/* An error that we do not know may well be transient, so it gets all the retries first. */
static decision on_unlisted_error(history h, const situation *s)
{
    if (h.failures < s->max_retries)
        return back_off(h, s);
    h.evidence = EVIDENCE_RETRIES_FAILED;
    return probe(h, PROBE_FOR_REJECTION);
}

static decision on_rejection(history h, const situation *s)
{
    bool is_split_enough = !can_split(s) || s->deferred_rows >= ENOUGH_FAILED_ALONE;
    if (is_split_enough && may_be_outage_that_probes_miss(s))
        return defer(h, s);
    if (s->failure->unlisted && h.evidence == EVIDENCE_NONE)
        return on_unlisted_error(h, s);
    if (is_split_enough && may_fail_every_row(h, s))
        return defer(h, s);
    if (s->failure->constraint && s->rows >= WORTH_A_SEARCH && !h.search_has_failed)
        return then(RETRY_SEARCH, h);
    if (can_split(s))
        return then(RETRY_SPLIT, h);
    if (h.evidence == EVIDENCE_PROBE_PASSED)
        return reject(h, s);
    return probe(h, PROBE_FOR_REJECTION);
}

static decision on_timeout(history h, const situation *s)
{
    if (++h.timeouts >= timeouts_before_probing(s) && s->rows > 1)
        return probe(h, PROBE_FOR_TIMEOUT);
    return back_off(h, s);
}

static history note_failure(history h, const situation *s)
{
    const ph_outcome *failure = s->failure;
    bool is_definite = retry_is_rejection(failure) && !failure->unlisted;
    if (failure->unlisted && !h.unlisted.rows) {
        h.unlisted.code = failure->code;
        h.unlisted.rows = s->rows;
    }
    if (!failure->maybe_stored || (is_definite && failure->in_view && s->view_failure_is_clean))
        return h;
    h.stored = PH_MAX(h.stored, is_definite && !failure->in_view ? STORED_PART : STORED_UNKNOWN);
    return h;
}

static decision after_write(history h, const situation *s)
{
    if (fails_over(h, s->failure))
        return fail_over(h);
    if (s->rejects_on_lasting_error && write_needs_operator(s->failure))
        return then(RETRY_REJECT, h);
    if (retry_is_rejection(s->failure))
        return on_rejection(h, s);
    if (s->failure->kind == PH_TRY_AGAIN)
        return then(RETRY_RESEND, h);
    if (s->failure->kind == PH_TIMED_OUT)
        return on_timeout(h, s);
    if (s->failure->kind == PH_TABLE_CHANGED && s->schema_has_changed &&
        !retry_keeps_old_rows(h, s->failure))
        return then(RETRY_CONVERT_AGAIN, h);
    return back_off(h, s);
}

/* Where only other batches can show that the outage is over, they get to go first. */
static decision after_outage(history h, const situation *s)
{
    h.failures = 0;
    h.evidence = EVIDENCE_NONE;
    bool yields = may_be_outage_that_probes_miss(s) || may_fail_every_row(h, s) ||
                  keeps_timing_out_alone(h, s->failure, s->rows);
    return then(yields ? RETRY_BACK_OFF : RETRY_RESEND, h);
}

/* An outage may have ended just before the probe, so a row gets one more try. But each try that a
 * view fails can add a copy of the rows. */
static decision after_rejection_probe(history h, const situation *s)
{
    if (can_split(s))
        return then(RETRY_SPLIT, h);
    h.evidence = EVIDENCE_PROBE_PASSED;
    return view_forbids_split(s) && !s->failure->unlisted ? reject(h, s) : then(RETRY_RESEND, h);
}

/* If no row is to blame for a view's failure, all are. */
static decision after_trial(history h, enum retry_event event, const situation *s)
{
    if (event == TRIAL_FAILED)
        return on_failed_query(h, s->failure, s);
    if (event == TRIAL_FOUND_NONE && s->failure->kind == PH_VIEW_REJECTED)
        return then(RETRY_REJECT, h);
    h.evidence = PH_MIN(h.evidence, EVIDENCE_RETRIES_FAILED);
    return then(RETRY_RESEND, h);
}

/* Likewise, a batch is too slow only if it times out between two prompt probes. */
static decision after_timeout_probe(history h, const situation *s)
{
    return h.timeouts > timeouts_before_probing(s) ? then(RETRY_SPLIT, h) : back_off(h, s);
}

static decision after_probe(history h, enum retry_event event, const situation *s)
{
    unsigned reason = h.probe;
    h.probe = PROBE_NONE;
    if (event != PROBE_PASSED)
        h.timeouts = 0;
    if (event == PROBE_FAILED && s->rejects_on_lasting_error &&
        probe_needs_operator(s->probe_failure))
        return then(RETRY_REJECT, h);
    if (event == PROBE_FAILED)
        return reason == PROBE_FOR_OUTAGE ? probe(h, reason)
                                          : on_failed_query(h, s->probe_failure, s);
    if (reason == PROBE_FOR_OUTAGE)
        return after_outage(h, s);
    return reason == PROBE_FOR_REJECTION ? after_rejection_probe(h, s) : after_timeout_probe(h, s);
}

decision retry_decide(history h, enum retry_event event, const situation *s)
{
    if (event == WRITE_FAILED)
        return after_write(note_failure(h, s), s);
    if (event == TRIAL_THREW_ON_ALL)
        return on_rejection(h, s);
    if (event == TRIAL_PASSED)
        return then(RETRY_RESEND, h);
    if (event == LOOKUP_FAILED) /* which never means "not found" */
        return on_failed_query(h, s->failure, s);
    if (event == SEARCH_FOUND_ROWS)
        return then(RETRY_REJECT_FOUND, h);
    if (event == SEARCH_FAILED) {
        h.search_has_failed = true;
        return then(RETRY_SPLIT, h);
    }
    if (event == TRIAL_FAILED || event == TRIAL_FOUND_NONE || event == TRIAL_FOUND_ROWS)
        return after_trial(h, event, s);
    return after_probe(h, event, s);
}

history retry_inherit(history h)
{
    return (history){
        .timeouts = h.timeouts,
        .evidence = PH_MIN(h.evidence, EVIDENCE_RETRIES_FAILED),
        .unlisted = h.unlisted,
        .search_has_failed = h.search_has_failed,
    };
}

/* Rows that may be stored keep their bytes, until the server will not have them. */
bool retry_keeps_old_rows(history h, const ph_outcome *failure)
{
    return h.stored != STORED_NOTHING && h.probe != PROBE_FOR_REJECTION &&
           (failure->kind != PH_TABLE_CHANGED || failure->is_withheld);
}

bool retry_suspects_rows(history h, const ph_outcome *failure, size_t rows)
{
    return retry_is_rejection(failure) || keeps_timing_out_alone(h, failure, rows);
}
