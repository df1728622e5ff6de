/* What the replies to an INSERT mean. */
#include "clickhouse/reply.h"
#include "suites.h"

enum {
    MAYBE_STORED = 1 << 0,
    IN_VIEW = 1 << 1,
    IN_SHARD = 1 << 2,
    UNLISTED = 1 << 3,
    ADVICE = 1 << 4,
};

/* Recorded for an INSERT into db.events: from ClickHouse 26.7, and others where they differ. */
static const struct {
    const char *cause;
    enum {
        LOCAL,
        DISTRIBUTED
    } table;
    ph_outcome_kind kind;
    unsigned flags;
    size_t row;
    long status;
    int code;
    const char *text;
} exceptions[] = {
    {"a constraint", LOCAL, PH_ROWS_REJECTED, 0, 3, 500, 469,
     "Code: 469. DB::Exception: Constraint `c` for table db.events "
     "(a0f260c7-3363-44f0-8dee-4d30f880e0fb) is violated at row 3. Expression: (id != 2). "
     "Column values: id = 2. (VIOLATED_CONSTRAINT) (version 26.7.2.1)\n"},
    {"a division by zero", LOCAL, PH_ROWS_REJECTED, 0, 0, 500, 153,
     "Code: 153. DB::Exception: Division by zero: while executing 'FUNCTION intDiv(1_UInt8"
     " :: 1, id :: 0) -> intDiv(1_UInt8, id) UInt8 : 4'. (ILLEGAL_DIVISION) (version "
     "26.7.2.1)\n"},
    {"a function, under a general code", LOCAL, PH_ROWS_REJECTED, 0, 0, 400, 36,
     "Code: 36. DB::Exception: Invalid argument of function parseTimeDelta, str: \"0\": "
     "while executing 'FUNCTION parseTimeDelta(toString(id) :: 2) -> "
     "parseTimeDelta(toString(id)) Float64 : 0'. (BAD_ARGUMENTS) (version 26.7.2.1)\n"},
    {"bad JSON", LOCAL, PH_ROWS_REJECTED, 0, 2, 400, 117,
     "Code: 117. DB::Exception: Cannot parse JSON object here: {: (at row 2)\n: While "
     "executing BinaryRowInputFormat. (INCORRECT_DATA) (version 26.7.2.1)\n"},
    {"an expression that fails for any row", LOCAL, PH_ROWS_REJECTED, UNLISTED | MAYBE_STORED, 0,
     400, 44,
     "Code: 44. DB::Exception: A value of illegal type was provided as 3rd argument "
     "'pad_string' to function 'leftPad'. Expected: String, got: String: In scope "
     "_CAST(leftPad(dummy.dummy.s, 8, if(dummy.dummy.s = '', 'a', 'b')), 'String') AS v. "
     "(ILLEGAL_COLUMN) (version 26.7.2.1)\n"},
    {"a changed type", LOCAL, PH_TABLE_CHANGED, 0, 0, 400, 117,
     "Code: 117. DB::Exception: Type of 'id' must be UInt32, not UInt64: (while reading "
     "header): While executing BinaryRowInputFormat. (INCORRECT_DATA) (version 26.7.2.1)\n"},
    {"a dropped column", LOCAL, PH_TABLE_CHANGED, 0, 0, 500, 16,
     "Code: 16. DB::Exception: No such column gone in table db.events "
     "(a4c0bb36-490b-4319-a0fc-5c80adb4be22). (NO_SUCH_COLUMN_IN_TABLE) (version 26.7.2.1)"
     "\n"},
    {"a column that became MATERIALIZED", LOCAL, PH_TABLE_CHANGED, 0, 0, 400, 44,
     "Code: 44. DB::Exception: Cannot insert column id, because it is MATERIALIZED column."
     " (ILLEGAL_COLUMN) (version 26.7.2.1)\n"},
    {"a missing table", LOCAL, PH_TRY_LATER, ADVICE, 0, 404, 60,
     "Code: 60. DB::Exception: Table db.events does not exist. Maybe you meant "
     "system.events?. (UNKNOWN_TABLE) (version 26.7.2.1)\n"},
    {"a wrong password", LOCAL, PH_TRY_LATER, ADVICE, 0, 403, 516,
     "Code: 516. DB::Exception: reader: Authentication failed: password is incorrect, or "
     "there is no user with such name. (AUTHENTICATION_FAILED)\n"},
    {"a missing grant", LOCAL, PH_TRY_LATER, ADVICE, 0, 500, 497,
     "Code: 497. DB::Exception: reader: Not enough privileges. To execute this query, it's"
     " necessary to have the grant INSERT(id) ON db.events. (ACCESS_DENIED) (version "
     "26.7.2.1)\n"},
    {"a locked setting", LOCAL, PH_TRY_LATER, ADVICE, 0, 500, 452,
     "Code: 452. DB::Exception: Setting async_insert should not be changed. "
     "(SETTING_CONSTRAINT_VIOLATION) (version 26.7.2.1)\n"},
    {"a body that was cut short", LOCAL, PH_ROWS_REJECTED, UNLISTED | MAYBE_STORED, 2, 500, 33,
     "Code: 33. DB::Exception: Cannot read all data. Bytes read: 1. Bytes expected: 8: (at"
     " row 2)\n: While executing BinaryRowInputFormat. (CANNOT_READ_ALL_DATA) (version "
     "26.7.2.1)\n"},
    {"too many parts", LOCAL, PH_TRY_LATER, 0, 0, 500, 252,
     "Code: 252. DB::Exception: Too many parts (1 with average size of 275.00 B) in table "
     "'db.events (3209e280-992a-4841-926c-ab6b957e6460)'. Merges are processing "
     "significantly slower than inserts. (TOO_MANY_PARTS) (version 26.7.2.1)\n"},
    {"the query's memory limit", LOCAL, PH_TOO_BIG, MAYBE_STORED, 0, 500, 241,
     "Code: 241. DB::Exception: Query memory limit exceeded: would use 128.01 MiB (attempt"
     " to allocate chunk of 128.01 MiB), maximum: 19.07 MiB. Untracked memory across all "
     "threads: 3.28 MiB: while executing 'FUNCTION "
     "repeat(_CAST(1331135300068820613_15764778909861716394_String, 'String'_String) :: 1,"
     " multiply(id, 20000_UInt16) :: 5) -> "
     "repeat(_CAST(1331135300068820613_15764778909861716394_String, 'String'_String), "
     "multiply(id, 20000_U... String : 4'. (MEMORY_LIMIT_EXCEEDED) (version 26.7.2.1)\n"},
    {"the time limit", LOCAL, PH_TIMED_OUT, MAYBE_STORED, 0, 408, 159,
     "Code: 159. DB::Exception: Timeout exceeded: elapsed 1017.839 ms, maximum: 200 ms. "
     "(TIMEOUT_EXCEEDED) (version 26.7.2.1)\n"},
    {"a view that throws", LOCAL, PH_VIEW_REJECTED, IN_VIEW | MAYBE_STORED, 0, 500, 395,
     "Code: 395. DB::Exception: Value passed to 'throwIf' function is non-zero: while "
     "executing 'FUNCTION throwIf(equals(__table1.id, 2_UInt8) :: 0) -> "
     "throwIf(equals(__table1.id, 2_UInt8)) UInt8 : 1': while pushing to view db.v. "
     "(FUNCTION_THROW_IF_VALUE_IS_NON_ZERO) (version 26.7.2.1)\n"},
    {"a shard's constraint", DISTRIBUTED, PH_ROWS_REJECTED, IN_SHARD | MAYBE_STORED, 0, 500, 469,
     "Code: 469. DB::Exception: Received from 127.0.0.1:13272. DB::Exception: Constraint "
     "`c` for table shard_2.events (c9d48020-5195-4732-8483-c1209fdc26e0) is violated at "
     "row 2. Expression: (id != 3). Column values: id = 3. (VIOLATED_CONSTRAINT) (version "
     "26.7.2.1)\n"},
    {"a Distributed table's own constraint", DISTRIBUTED, PH_ROWS_REJECTED, 0, 4, 500, 469,
     "Code: 469. DB::Exception: Constraint `c` for table db.events "
     "(3293db6a-a04d-4187-aa3c-6d2454df8b69) is violated at row 4. Expression: (id != 3). "
     "Column values: id = 3. (VIOLATED_CONSTRAINT) (version 26.7.2.1)\n"},
    {"a shard's function", DISTRIBUTED, PH_ROWS_REJECTED, IN_SHARD | MAYBE_STORED, 0, 400, 36,
     "Code: 36. DB::Exception: Received from 127.0.0.1:13272. DB::Exception: Invalid "
     "argument of function parseTimeDelta, str: \"1\": while executing 'FUNCTION "
     "parseTimeDelta(toString(id) :: 2) -> parseTimeDelta(toString(id)) Float64 : 0'. "
     "(BAD_ARGUMENTS) (version 26.7.2.1)\n"},
    {"a shard's unlisted error", DISTRIBUTED, PH_TRY_LATER, IN_SHARD | MAYBE_STORED | ADVICE, 0,
     501, 48,
     "Code: 48. DB::Exception: Received from 127.0.0.1:13272. DB::Exception: Method write "
     "is not supported by storage Merge. (NOT_IMPLEMENTED) (version 26.7.2.1)\n"},
    {"a shard's missing table", DISTRIBUTED, PH_TRY_LATER, IN_SHARD | MAYBE_STORED | ADVICE, 0, 404,
     60,
     "Code: 60. DB::Exception: Received from 127.0.0.1:13272. DB::Exception: Table "
     "shard_2.events does not exist. Maybe you meant db.events?. (UNKNOWN_TABLE) (version "
     "26.7.2.1)\n"},
    {"the query's memory limit, on 24.8", LOCAL, PH_TOO_BIG, MAYBE_STORED, 0, 500, 241,
     "Code: 241. DB::Exception: Memory limit (for query) exceeded: would use 457.84 MiB "
     "(attempt to allocate chunk of 480082976 bytes), maximum: 19.07 MiB.: while executing "
     "'FUNCTION range(multiply(id, 10000000) :: 4) -> range(multiply(id, 10000000)) "
     "Array(UInt64) : 3'. (MEMORY_LIMIT_EXCEEDED) (version 24.8.4.1)\n"},
    {"the query's memory limit, on 25.8", LOCAL, PH_TOO_BIG, MAYBE_STORED, 0, 500, 241,
     "Code: 241. DB::Exception: Query memory limit exceeded: would use 460.90 MiB (attempt "
     "to allocate chunk of 460.90 MiB bytes), maximum: 19.07 MiB: while executing 'FUNCTION"
     " range(multiply(id, 10000000_UInt32) :: 4) -> range(multiply(id, 10000000_UInt32)) "
     "Array(UInt64) : 3'. (MEMORY_LIMIT_EXCEEDED) (version 25.8.2.1)\n"},
    {"the time limit, on 24.8", LOCAL, PH_TIMED_OUT, MAYBE_STORED, 0, 408, 159,
     "Code: 159. DB::Exception: Timeout exceeded: elapsed 1.025275171 seconds, maximum: "
     "0.2. (TIMEOUT_EXCEEDED) (version 24.8.4.1)\n"},
    {"a body that was cut short, on 24.8", LOCAL, PH_ROWS_REJECTED, UNLISTED | MAYBE_STORED, 2, 500,
     33,
     "Code: 33. DB::Exception: Cannot read all data. Bytes read: 1. Bytes expected: 8.: (at"
     " row 2)\n: While executing BinaryRowInputFormat. (CANNOT_READ_ALL_DATA) (version "
     "24.8.4.1)\n"},
    {"a view's constraint, on 24.8", LOCAL, PH_VIEW_REJECTED, IN_VIEW | MAYBE_STORED, 0, 500, 469,
     "Code: 469. DB::Exception: Constraint `c` for table db.t "
     "(514603e1-4164-4897-ac19-278329d72f98) is violated at row 3. Expression: (id != 2). "
     "Column values: id = 2: while pushing to view db.v "
     "(082dd334-9671-418e-9698-52482648994f). (VIOLATED_CONSTRAINT) (version 24.8.4.1)\n"},
    {"a view's constraint, on 25.8", LOCAL, PH_VIEW_REJECTED, IN_VIEW | MAYBE_STORED, 0, 500, 469,
     "Code: 469. DB::Exception: Constraint `c` for table db.t is violated at row 3. "
     "Expression: (id != 2). Column values: id = 2: while pushing to view db.v. "
     "(VIOLATED_CONSTRAINT) (version 25.8.2.1)\n"},
    {"a broken view, on 25.8", LOCAL, PH_TRY_LATER, IN_VIEW | MAYBE_STORED, 0, 404, 47,
     "Code: 47. DB::Exception: Unknown expression identifier `z` in scope SELECT z AS id "
     "FROM db.events AS e INNER JOIN db.j ON e.id = j.id. Maybe you meant: ['y']: while "
     "pushing to view db.v. (UNKNOWN_IDENTIFIER) (version 25.8.2.1)\n"},
    {"a broken view, on 24.8, where a probe fails too", LOCAL, PH_ROWS_REJECTED,
     UNLISTED | MAYBE_STORED, 0, 404, 47,
     "Code: 47. DB::Exception: Unknown expression identifier 'z' in scope SELECT z AS id "
     "FROM db.events AS e INNER JOIN db.j ON e.id = j.id. Maybe you meant: ['y']. "
     "(UNKNOWN_IDENTIFIER) (version 24.8.4.1)\n"},
    {"a missing grant for input(), on 25.8", LOCAL, PH_TRY_LATER, ADVICE, 0, 500, 497,
     "Code: 497. DB::Exception: w: Not enough privileges. To execute this query, it's "
     "necessary to have the grant CREATE TEMPORARY TABLE ON *.*. (ACCESS_DENIED) (version "
     "25.8.2.1)\n"},
};

/* Replies without an exception, to an INSERT of four rows. */
static const struct {
    const char *cause;
    ph_outcome_kind kind;
    bool maybe_stored;
    CURLcode result;
    long status;
    struct reply_headers headers;
} others[] = {
    {"success",
     PH_DONE,
     true,
     CURLE_OK,
     200,
     {.is_signed = true, .counts_rows = true, .written_rows = 4}},
    {"too few rows",
     PH_TRY_LATER,
     true,
     CURLE_OK,
     200,
     {.is_signed = true, .counts_rows = true, .written_rows = 3}},
    {"a gateway's own 200", PH_TRY_LATER, true, CURLE_OK, 200, {0}},
    {"a gateway's size limit", PH_TOO_BIG, false, CURLE_OK, 413, {0}},
    {"a bad gateway", PH_TRY_LATER, true, CURLE_OK, 502, {0}},
    {"a gateway's timeout", PH_TIMED_OUT, true, CURLE_OK, 504, {0}},
    {"a request's timeout", PH_TIMED_OUT, true, CURLE_OK, 408, {0}},
    {"our timeout", PH_TIMED_OUT, true, CURLE_OPERATION_TIMEDOUT, 0, {0}},
    {"our timeout while connecting", PH_TRY_LATER, false, CURLE_OPERATION_TIMEDOUT, 0, {0}},
    {"a lost reply", PH_TRY_LATER, true, CURLE_GOT_NOTHING, 0, {0}},
    {"no connection", PH_TRY_LATER, false, CURLE_COULDNT_CONNECT, 0, {0}},
};

static ph_outcome classify(ph_response http, struct reply_headers headers, bool is_distributed)
{
    static const ph_str rows[4] = {{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}};
    struct reply_table table = {
        .database = "db",
        .name = "events",
        .if_missing = "create it",
        .is_distributed = is_distributed,
        .may_reach_shards = is_distributed,
    };
    struct reply reply = {
        .http = http,
        .headers = headers,
        .url = "http://server",
        .should_be_signed = true,
        .table = &table,
    };
    ph_insert insert = {.layout = &(ph_row_layout){0}, .rows = rows, .count = PH_COUNT(rows)};
    return outcome_of_insert(&reply, &insert);
}

static unsigned flags_of(const ph_outcome *outcome)
{
    return (outcome->maybe_stored ? MAYBE_STORED : 0) | (outcome->in_view ? IN_VIEW : 0) |
           (outcome->in_shard ? IN_SHARD : 0) | (outcome->unlisted ? UNLISTED : 0) |
           (outcome->advice ? ADVICE : 0);
}

START_TEST(an_exception_means_the_same_with_or_without_its_header)
{
    size_t i = (size_t)_i / 2;
    ph_response http = {
        .sent = true, .status = exceptions[i].status, .body = ph_str_of(exceptions[i].text)};
    struct reply_headers headers = {.code = _i % 2 ? exceptions[i].code : 0};
    ph_outcome got = classify(http, headers, exceptions[i].table == DISTRIBUTED);
    ck_assert_int_eq(got.code, exceptions[i].code);
    ck_assert_msg(got.kind == exceptions[i].kind && flags_of(&got) == exceptions[i].flags &&
                      got.row == exceptions[i].row,
                  "%s: kind %u, flags %u, row %zu", exceptions[i].cause, got.kind, flags_of(&got),
                  got.row);
}
END_TEST

START_TEST(a_reply_without_an_exception)
{
    bool sent = others[_i].status || others[_i].maybe_stored;
    ph_response http = {others[_i].result, "a problem", sent, others[_i].status, PH_STR(""), NULL};
    ph_outcome got = classify(http, others[_i].headers, false);
    ck_assert_msg(got.kind == others[_i].kind && got.maybe_stored == others[_i].maybe_stored,
                  "%s: kind %u, maybe stored %d", others[_i].cause, got.kind, got.maybe_stored);
}
END_TEST

static const int waiting_codes[] = {905, 908, 1017, 1019, 1020};

START_TEST(a_busy_server_is_waited_for)
{
    ph_response http = {.sent = true, .status = 500, .body = PH_STR("DB::Exception: Not now")};
    ph_outcome got = classify(http, (struct reply_headers){.code = waiting_codes[_i]}, false);
    ck_assert(got.kind == PH_TRY_LATER && !got.needs_operator && got.maybe_stored);
}
END_TEST

Suite *replies_suite(void)
{
    Suite *suite = suite_create("replies");
    TCase *tests = tcase_create("replies");
    tcase_add_loop_test(tests, an_exception_means_the_same_with_or_without_its_header, 0,
                        2 * PH_COUNT(exceptions));
    tcase_add_loop_test(tests, a_reply_without_an_exception, 0, PH_COUNT(others));
    tcase_add_loop_test(tests, a_busy_server_is_waited_for, 0, PH_COUNT(waiting_codes));
    suite_add_tcase(suite, tests);
    return suite;
}
