/* The retry policy as a table. Each story is a new batch, and what happens to it in turn. */
#include "pipeline/sink/retry.h"
#include "suites.h"

static const ph_outcome refused = {.kind = PH_TRY_LATER};
static const ph_outcome busy = {PH_TRY_LATER, .code = 202};
static const ph_outcome denied = {PH_TRY_LATER, .code = 497, .needs_operator = true};
static const ph_outcome lost_reply = {PH_TRY_LATER, .maybe_stored = true};
static const ph_outcome adjusted = {.kind = PH_TRY_AGAIN};
static const ph_outcome timeout = {PH_TIMED_OUT, .maybe_stored = true};
static const ph_outcome header = {.kind = PH_TABLE_CHANGED};
static const ph_outcome constraint = {.kind = PH_ROWS_REJECTED};
static const ph_outcome searchable = {PH_ROWS_REJECTED, .constraint = 1};
static const ph_outcome shard = {PH_ROWS_REJECTED, .maybe_stored = true, .in_shard = true};
static const ph_outcome unlisted = {PH_ROWS_REJECTED, .unlisted = true, .code = 1};
static const ph_outcome other_unlisted = {PH_ROWS_REJECTED, .unlisted = true, .code = 2};
static const ph_outcome unlisted_in_shard = {PH_ROWS_REJECTED, .unlisted = true, .in_shard = true};
static const ph_outcome memory = {PH_TOO_BIG, .maybe_stored = true};
static const ph_outcome dictionary = {PH_ROWS_REJECTED, .in_dictionary = true};
static const ph_outcome view = {PH_VIEW_REJECTED, .maybe_stored = true, .in_view = true};
static const ph_outcome unlisted_in_view = {PH_VIEW_REJECTED, .maybe_stored = true, .in_view = true,
                                            .unlisted = true};
static const ph_outcome dictionary_in_view = {PH_VIEW_REJECTED, .maybe_stored = true,
                                              .in_view = true, .in_dictionary = true};
static const ph_outcome moving = {PH_TRY_LATER, .fails_over = true};
static const ph_outcome reset = {PH_TRY_LATER, .maybe_stored = true, .fails_over = true};
static const ph_outcome gateway_timeout = {PH_TIMED_OUT, .maybe_stored = true, .fails_over = true};
static const ph_outcome read_only = {PH_TRY_LATER, .code = 242, .needs_operator = true,
                                     .fails_over = true};

typedef struct {
    size_t rows; /* 0 ends the story. When it changes, this is a sub-batch */
    enum retry_event event;
    const ph_outcome *failure; /* of a write, a lookup or a trial */
    enum retry_action expected;
    enum other_inserts other_inserts;
} step;

typedef struct {
    const char *name;
    struct retry_situation situation;
    step steps[10];
    unsigned stored; /* in the end */
} story;

#define WRITE(rows, failure, action)                                                               \
    {                                                                                              \
        rows, WRITE_FAILED, &(failure), RETRY_##action, OTHER_INSERTS_UNKNOWN                      \
    }
#define WRITE_AFTER_INSERTS(rows, failure, action, since)                                          \
    {                                                                                              \
        rows, WRITE_FAILED, &(failure), RETRY_##action, OTHER_INSERTS_PASSED_SINCE_##since         \
    }
#define QUERY(rows, event, failure, action)                                                        \
    {                                                                                              \
        rows, event, &(failure), RETRY_##action, OTHER_INSERTS_UNKNOWN                             \
    }
#define THEN(rows, event, action)                                                                  \
    {                                                                                              \
        rows, event, NULL, RETRY_##action, OTHER_INSERTS_UNKNOWN                                   \
    }

/* clang-format off */
static const story stories[] = {
    {"an outage uses up the retries, and ends with a probe", {.max_retries = 2},
     {WRITE(9, refused, BACK_OFF), WRITE(9, refused, BACK_OFF), WRITE(9, refused, PROBE),
      THEN(9, PROBE_FAILED, PROBE), THEN(9, PROBE_PASSED, RESEND), WRITE(9, refused, BACK_OFF)},
     STORED_NOTHING},
    {"a missing grant is an outage too", {.max_retries = 1},
     {WRITE(9, denied, BACK_OFF), WRITE(9, denied, PROBE)}, STORED_NOTHING},
    {"but not for the dead letters of a replay", {.max_retries = 5, .rejects_on_lasting_error = true},
     {WRITE(9, refused, BACK_OFF), WRITE(9, busy, BACK_OFF), WRITE(9, denied, REJECT)},
     STORED_NOTHING},
    {"they are split for a constraint, but not for a view", {.rejects_on_lasting_error = true},
     {WRITE(9, constraint, SPLIT), WRITE(4, view, REJECT)}, STORED_UNKNOWN},
    {"they outlast an outage", {.max_retries = 0, .rejects_on_lasting_error = true},
     {WRITE(9, refused, PROBE), THEN(9, PROBE_FAILED, PROBE)}, STORED_NOTHING},
    {"unless a probe finds that a grant is missing",
     {.probe_failure = &denied, .rejects_on_lasting_error = true},
     {WRITE(9, refused, PROBE), THEN(9, PROBE_FAILED, REJECT)}, STORED_NOTHING},
    {"or that the table takes none by its new schema either",
     {.probe_failure = &header, .rejects_on_lasting_error = true},
     {WRITE(9, header, PROBE), THEN(9, PROBE_FAILED, REJECT)}, STORED_NOTHING},
    {"an adjusted request spends no retry", {.max_retries = 0},
     {WRITE(9, adjusted, RESEND), WRITE(9, adjusted, RESEND)}, STORED_NOTHING},
    {"a failed lookup is an outage", {.max_retries = 1},
     {THEN(9, LOOKUP_FAILED, BACK_OFF), THEN(9, LOOKUP_FAILED, PROBE)}, STORED_NOTHING},
    {"a lost reply is not forgotten when a row is then rejected", {.max_retries = 5},
     {WRITE(9, lost_reply, BACK_OFF), WRITE(9, constraint, SPLIT)}, STORED_UNKNOWN},
    {"a row is rejected when it fails alone before and after a probe", {.max_retries = 5},
     {WRITE(2, constraint, SPLIT), WRITE(1, constraint, PROBE), THEN(1, PROBE_PASSED, RESEND),
      WRITE(1, constraint, REJECT)}, STORED_NOTHING},
    {"not if the probe fails too", {.max_retries = 5},
     {WRITE(1, constraint, PROBE), THEN(1, PROBE_FAILED, BACK_OFF), WRITE(1, constraint, PROBE)},
     STORED_NOTHING},
    {"nor if an outage comes after the probe", {.max_retries = 5},
     {WRITE(1, constraint, PROBE), THEN(1, PROBE_PASSED, RESEND), WRITE(1, refused, BACK_OFF),
      WRITE(1, constraint, PROBE)}, STORED_NOTHING},
    {"a large batch is searched for the rows that violate a constraint", {.max_retries = 5},
     {WRITE(50, searchable, SEARCH), THEN(50, SEARCH_FOUND_ROWS, REJECT_FOUND),
      WRITE(49, searchable, SPLIT)}, STORED_NOTHING},
    {"and split from then on if that fails", {.max_retries = 5},
     {WRITE(200, searchable, SEARCH), THEN(200, SEARCH_FAILED, SPLIT),
      WRITE(199, searchable, SPLIT)}, STORED_NOTHING},
    {"other shards may have stored their rows", {.max_retries = 5},
     {WRITE(9, shard, SPLIT)}, STORED_PART},
    {"an unlisted error gets the retries once, not again for each part", {.max_retries = 1},
     {WRITE(9, unlisted, BACK_OFF), WRITE(9, unlisted, PROBE), THEN(9, PROBE_PASSED, SPLIT),
      WRITE(4, unlisted, SPLIT), WRITE(1, unlisted, PROBE), THEN(1, PROBE_PASSED, RESEND),
      WRITE(1, unlisted, REJECT)}, STORED_NOTHING},
    {"if ten rows all have it, they wait for another to be stored", {.max_retries = 0},
     {WRITE(10, unlisted, PROBE), THEN(10, PROBE_PASSED, SPLIT), WRITE(1, unlisted, DEFER),
      WRITE_AFTER_INSERTS(1, unlisted, PROBE, FAILING)}, STORED_NOTHING},
    {"but not a row that fails in another way", {.max_retries = 0},
     {WRITE(10, unlisted, PROBE), THEN(10, PROBE_PASSED, SPLIT), WRITE(1, other_unlisted, PROBE)},
     STORED_NOTHING},
    {"a small row passes a memory limit only if later ones do not", {.max_retries = 5},
     {WRITE(2, memory, SPLIT), WRITE_AFTER_INSERTS(1, memory, DEFER, FAILING),
      WRITE_AFTER_INSERTS(1, memory, PROBE, DEFERRAL)}, STORED_PART},
    {"a heavy row can do so by itself", {.max_retries = 5, .first_row_size = 64 * 1024},
     {WRITE(1, memory, PROBE)}, STORED_PART},
    {"splitting ends when many rows have failed alone", {.deferred_rows = 32},
     {WRITE(1000, dictionary, DEFER)}, STORED_NOTHING},
    {"a view that throws is tried, and the other rows go again", {.max_retries = 5},
     {WRITE(9, view, PROBE), THEN(9, PROBE_PASSED, TRY_VIEWS), THEN(9, TRIAL_FOUND_ROWS, RESEND),
      WRITE(9, view, PROBE)}, STORED_UNKNOWN},
    {"an outage during that trial blames no row", {.max_retries = 5},
     {WRITE(9, view, PROBE), THEN(9, PROBE_PASSED, TRY_VIEWS), THEN(9, TRIAL_FAILED, BACK_OFF),
      WRITE(9, view, PROBE)}, STORED_UNKNOWN},
    {"a trial that finds no row costs the batch", {.max_retries = 5},
     {WRITE(9, view, PROBE), THEN(9, PROBE_PASSED, TRY_VIEWS), THEN(9, TRIAL_FOUND_NONE, REJECT)},
     STORED_UNKNOWN},
    {"unless splitting repeats nothing", {.max_retries = 5, .view_failure_is_clean = true},
     {WRITE(9, view, SPLIT), WRITE(1, view, PROBE), THEN(1, PROBE_PASSED, RESEND),
      WRITE(1, view, REJECT)}, STORED_NOTHING},
    {"a view that fails in an unknown way takes ten rows only if other INSERTs pass", {.max_retries = 0},
     {WRITE(10, unlisted_in_view, PROBE), THEN(10, PROBE_PASSED, RESEND),
      WRITE(10, unlisted_in_view, PROBE), THEN(10, PROBE_PASSED, BACK_OFF),
      WRITE_AFTER_INSERTS(10, unlisted_in_view, PROBE, FAILING), THEN(10, PROBE_PASSED, RESEND),
      WRITE_AFTER_INSERTS(10, unlisted_in_view, TRY_VIEWS, FAILING),
      THEN(10, TRIAL_FOUND_NONE, REJECT)}, STORED_UNKNOWN},
    {"a shard's unknown error is a row's fault only if other INSERTs pass", {.max_retries = 0},
     {WRITE(2, unlisted_in_shard, PROBE), THEN(2, PROBE_PASSED, SPLIT),
      WRITE(1, unlisted_in_shard, DEFER),
      WRITE_AFTER_INSERTS(1, unlisted_in_shard, PROBE, FAILING)}, STORED_NOTHING},
    {"a slow shard is not soon taken for a slow batch", {.max_retries = 1, .has_shards = true},
     {WRITE(8, timeout, BACK_OFF), WRITE(8, timeout, PROBE), THEN(8, PROBE_PASSED, RESEND),
      WRITE(8, timeout, BACK_OFF), WRITE(8, timeout, PROBE), THEN(8, PROBE_PASSED, RESEND)},
     STORED_UNKNOWN},
    {"unless the table has needed smaller batches before",
     {.max_retries = 1, .has_shards = true, .has_had_slow_batch = true},
     {WRITE(8, timeout, PROBE), THEN(8, PROBE_PASSED, BACK_OFF), WRITE(8, timeout, PROBE),
      THEN(8, PROBE_PASSED, SPLIT)}, STORED_UNKNOWN},
    {"a batch that waits for a view's dictionary keeps its token", {.max_retries = 1},
     {WRITE(9, dictionary_in_view, BACK_OFF), WRITE(9, dictionary_in_view, PROBE),
      THEN(9, PROBE_PASSED, BACK_OFF)}, STORED_UNKNOWN},
    {"a batch that times out between prompt probes is split", {.max_retries = 2},
     {WRITE(8, timeout, BACK_OFF), WRITE(8, timeout, PROBE), THEN(8, PROBE_PASSED, BACK_OFF),
      WRITE(8, timeout, PROBE), THEN(8, PROBE_PASSED, SPLIT), WRITE(4, timeout, PROBE),
      THEN(4, PROBE_PASSED, SPLIT), WRITE(1, timeout, BACK_OFF)}, STORED_UNKNOWN},
    {"not if a probe is slow or fails", {.max_retries = 1},
     {WRITE(8, timeout, PROBE), THEN(8, PROBE_PASSED_SLOWLY, BACK_OFF), WRITE(8, timeout, PROBE),
      THEN(8, PROBE_FAILED, PROBE), THEN(8, PROBE_PASSED, RESEND), WRITE(8, timeout, PROBE),
      THEN(8, PROBE_PASSED, BACK_OFF)}, STORED_UNKNOWN},
    {"a refused header waits for the new schema", {.max_retries = 5},
     {WRITE(9, header, BACK_OFF)}, STORED_NOTHING},
    {"and then the rows are converted again", {.max_retries = 5, .schema_has_changed = true},
     {WRITE(9, header, CONVERT_AGAIN)}, STORED_NOTHING},
    {"a move to another server spends no retry", {.max_retries = 1},
     {WRITE(9, moving, FAIL_OVER), WRITE(9, moving, FAIL_OVER), WRITE(9, refused, BACK_OFF),
      WRITE(9, moving, FAIL_OVER), WRITE(9, refused, PROBE)}, STORED_NOTHING},
    {"the server that is left may have the rows", {.max_retries = 0},
     {WRITE(9, reset, FAIL_OVER), WRITE(9, moving, FAIL_OVER)}, STORED_UNKNOWN},
    {"a lookup moves too", {.max_retries = 0},
     {QUERY(9, LOOKUP_FAILED, moving, FAIL_OVER), QUERY(9, LOOKUP_FAILED, refused, PROBE)},
     STORED_NOTHING},
    {"and so does a trial", {.max_retries = 0},
     {WRITE(9, view, PROBE), THEN(9, PROBE_PASSED, TRY_VIEWS),
      QUERY(9, TRIAL_FAILED, moving, FAIL_OVER)}, STORED_UNKNOWN},
    {"and a probe, but an outage lasts until one passes", {.probe_failure = &moving},
     {WRITE(1, constraint, PROBE), THEN(1, PROBE_FAILED, FAIL_OVER), WRITE(1, refused, PROBE),
      THEN(1, PROBE_FAILED, PROBE)}, STORED_NOTHING},
    {"a probe on one server is no evidence on the next", {.max_retries = 5},
     {WRITE(1, constraint, PROBE), THEN(1, PROBE_PASSED, RESEND), WRITE(1, moving, FAIL_OVER),
      WRITE(1, constraint, PROBE)}, STORED_NOTHING},
    {"a batch that times out on each server in turn is split", {.max_retries = 1},
     {WRITE(8, gateway_timeout, FAIL_OVER), WRITE(8, gateway_timeout, PROBE),
      THEN(8, PROBE_PASSED, BACK_OFF), WRITE(8, gateway_timeout, PROBE),
      THEN(8, PROBE_PASSED, SPLIT)}, STORED_UNKNOWN},
    {"a read-only replica does not end a replay", {.rejects_on_lasting_error = true},
     {WRITE(9, read_only, FAIL_OVER)}, STORED_NOTHING},
};
/* clang-format on */

START_TEST(the_policy_decides_as_the_table_says)
{
    const story *told = &stories[_i];
    struct retry_situation situation = told->situation;
    struct retry_history history = {0};
    situation.failure = &refused;
    situation.probe_failure =
        told->situation.probe_failure ? told->situation.probe_failure : &refused;
    for (const step *each = told->steps; each->rows; each++) {
        if (situation.rows && each->rows != situation.rows)
            history = retry_inherit(history);
        situation.rows = each->rows;
        situation.other_inserts = each->other_inserts;
        situation.failure = each->failure ? each->failure : situation.failure;
        struct retry_decision decision = retry_decide(history, each->event, &situation);
        ck_assert_msg(decision.action == each->expected, "%s: step %td gives %d, not %d",
                      told->name, each - told->steps + 1, decision.action, each->expected);
        history = decision.history;
    }
    ck_assert_msg(history.stored == told->stored, "%s: stored is %d", told->name, history.stored);
}

START_TEST(moves_that_never_end_become_an_outage)
{
    struct retry_situation situation = {.failure = &moving, .rows = 9};
    struct retry_decision decision = {.action = RETRY_FAIL_OVER};
    unsigned tries = 0;
    for (; decision.action == RETRY_FAIL_OVER && tries < 1000; tries++)
        decision = retry_decide(decision.history, WRITE_FAILED, &situation);
    ck_assert_uint_eq(tries, 25);
    ck_assert_int_eq(decision.history.probe, PROBE_FOR_OUTAGE);
}

TCase *retry_tests(void)
{
    TCase *tests = tcase_create("retry");
    tcase_add_loop_test(tests, the_policy_decides_as_the_table_says, 0, PH_COUNT(stories));
    tcase_add_test(tests, moves_that_never_end_become_an_outage);
    return tests;
}
