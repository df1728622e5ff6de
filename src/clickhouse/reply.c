/* The table `rules` says what each of the server's errors leads to. outcome_of_insert() adds what a
 * reply without one does.
 *
 * Errors are told apart by ClickHouse's code; the HTTP status says little. Their texts quote the
 * rows, so no phrase in one is trusted that a message could have put there. */
#include "reply.h"

#include "codes.h"
#include "error_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define BACKEND_NAME "X-ClickHouse-Server-Display-Name:"
#define READ_ROWS "\"read_rows\":\""
#define WRITTEN_ROWS "\"written_rows\":\""
#define SHARD_MARK "Exception: Received from "

/* ---- Headers ---- */

static uint64_t number_after(const char *line, const char *label)
{
    const char *at = strstr(line, label);
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

void reply_read_header(struct reply_headers *headers, const char *line)
{
    headers->is_signed |= ph_starts_with_any_case(line, "X-ClickHouse-");
    if (ph_starts_with_any_case(line, "X-ClickHouse-Exception-Code:"))
        headers->code = (int)number_after(line, ":");
    if (ph_starts_with_any_case(line, "X-ClickHouse-Summary:") && strstr(line, WRITTEN_ROWS)) {
        headers->counts_rows = true;
        headers->written_rows = number_after(line, WRITTEN_ROWS);
        headers->read_rows = number_after(line, READ_ROWS);
    }
    if (ph_starts_with_any_case(line, BACKEND_NAME))
        sscanf(line + strlen(BACKEND_NAME), " %63[^\r\n]", headers->backend_name);
    if (ph_starts_with_any_case(line, "Keep-Alive:")) {
        headers->keeps_alive = true;
        headers->keep_alive_seconds = (long)number_after(line, "timeout=");
    }
}

/* ---- Any request ---- */

int reply_code(const struct reply *reply)
{
    if (reply->headers.code || reply->http.status == 200)
        return reply->headers.code;
    /* A gateway may have dropped the header. */
    const char *number = ph_after_prefix(reply->http.body.data, "Code: ");
    return number ? (int)strtol(number, NULL, 10) : 0;
}

uint64_t reply_backend(const struct reply *reply)
{
    const char *name = reply->headers.backend_name;
    if (*name)
        return ph_hash(ph_str_of(name), reply->server);
    return reply->http.status == 200 ? reply->server : 0;
}

bool reply_has_timed_out(const struct reply *reply)
{
    if (reply->http.result == CURLE_OPERATION_TIMEDOUT)
        return reply->http.sent;
    return reply->http.status == 504 || reply->http.status == 408;
}

bool reply_lacks_signature(const struct reply *reply)
{
    return reply->should_be_signed && !reply->headers.is_signed;
}

/* The peer hung up without a word of TLS. Only the libraries' text tells that from a refusal. */
static bool is_handshake_reset(const ph_response *response)
{
    bool has_failed = response->result == CURLE_SSL_CONNECT_ERROR ||
                      response->result == CURLE_SEND_ERROR || response->result == CURLE_RECV_ERROR;
    const char *problem = response->problem;
    return has_failed && !response->sent &&
           (strstr(problem, "reset by peer") || strstr(problem, "SSL_ERROR_SYSCALL") ||
            strstr(problem, "unexpected eof"));
}

static const char *advice_on_connection(const ph_response *response)
{
    if (is_handshake_reset(response))
        return "on ClickHouse Cloud, add this host's public address to the service's IP access"
               " list; elsewhere, " CHECK_URL;
    switch (response->result) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return "check the host in clickHouseUrl; for a private CA, set clickHouseCaFile";
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_BAD_FUNCTION_ARGUMENT:
        return "check clickHouseCertFile and clickHouseKeyFile";
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_ABORTED_BY_CALLBACK:
        return CHECK_URL "; if it wants a client certificate, check clickHouseCertFile";
    default:
        return CHECK_URL "; http_proxy and https_proxy apply, unless no_proxy names the host";
    }
}

ph_outcome outcome_of_unexpected(const struct reply *reply)
{
    long status = reply->http.status;
    ph_outcome outcome = {
        .kind = PH_TRY_LATER,
        .needs_operator = status < 500 && status != 408 && status != 429,
        .advice = status == 401 || status == 403 ? CHECK_LOGIN : CHECK_URL,
    };
    error_text_of_gateway(&outcome.error, reply->http.body, reply->rows);
    ph_fail_within(&outcome.error, "%s gave an unexpected reply, with HTTP status %ld", reply->url,
                   status);
    return outcome;
}

ph_outcome outcome_of_query(const struct reply *reply)
{
    const ph_response *response = &reply->http;
    int code = reply_code(reply);
    ph_outcome outcome = {.kind = PH_TRY_LATER, .code = code};
    if (code) {
        outcome.advice = code == CODE_UNKNOWN_TABLE ? reply->table->if_missing : code_advice(code);
        outcome.needs_operator = !exception_is_transient(code, response->body);
        outcome.is_missing = code == CODE_UNKNOWN_TABLE || code == CODE_UNKNOWN_DATABASE;
        outcome.blames_table = outcome.needs_operator &&
                               (!outcome.advice || code == CODE_ACCESS_DENIED) &&
                               !outcome.is_missing;
        error_text_of_exception(&outcome.error, code, response->body, reply->rows,
                                reply->table->catalog);
    } else if (response->result != CURLE_OK) {
        outcome.advice = advice_on_connection(response);
        outcome.needs_operator = response->result != CURLE_OPERATION_TIMEDOUT;
        ph_fail(&outcome.error, "%s", response->problem);
    } else if (response->status != 200) {
        outcome = outcome_of_unexpected(reply);
    } else {
        outcome.kind = PH_DONE;
    }
    outcome.server = reply_backend(reply);
    outcome.fails_over = reply->fails_over;
    return outcome;
}

/* ---- What an exception about rows says ---- */

struct exception {
    int code;
    ph_str text;
    ph_defaults_style defaults; /* of the INSERT */
    bool in_view;
    bool in_shard;
};

static bool says(const struct exception *e, const char *phrase)
{
    return ph_str_find(e->text, phrase) != NULL;
}

/* The text from `at` on. */
static ph_str rest_from(const struct exception *e, const char *at)
{
    return ph_str_between(at, e->text.data + e->text.size);
}

static bool may_quote_value(const struct exception *e)
{
    return exception_may_quote_value(e->code, e->text);
}

/* But a function that reads a dictionary can meet the network as well. */
static bool arose_on_value(const struct exception *e)
{
    return code_kind_of(e->code) == CODE_KIND_EITHER && may_quote_value(e) &&
           !says(e, "while receiving packet");
}

/* A body that was cut short also ends "at row N". */
static bool is_about_value(const struct exception *e)
{
    return code_kind_of(e->code) == CODE_KIND_DATA || (arose_on_value(e) && !says(e, ROW_MARK));
}

/* A dictionary that cannot load fails its callers with whatever error its source gave. A key that
 * does not parse gives a bare one. */
static bool may_come_from_dictionary(const struct exception *e)
{
    bool is_bare = is_about_value(e) && !says(e, ROW_MARK) && !says(e, "While executing") &&
                   !says(e, "while converting source column");
    const char *call = ph_str_find(e->text, FUNCTION_MARK);
    return call && !is_bare &&
           (ph_str_find(rest_from(e, call), "dictGet") ||
            ph_str_find(rest_from(e, call), "dictHas"));
}

static bool misses_columns(const struct exception *e)
{
    if (e->code == CODE_THROWN_ON_PURPOSE)
        return says(e, "Exception: " TABLE_HAS_CHANGED);
    if (may_quote_value(e))
        return false;
    if (e->code == CODE_INCORRECT_DATA)
        return says(e, HEADER_MARK);
    return e->code == CODE_NO_SUCH_COLUMN ||
           (e->code == CODE_ILLEGAL_COLUMN && says(e, "Cannot insert column"));
}

/* As after an ALTER of a table that a view joins. */
static bool cannot_analyse_select(const struct exception *e)
{
    return (says(e, " in scope ") || says(e, " In scope ")) && !may_quote_value(e);
}

/* Reads "1.50 GiB" or "512 bytes". 0 if there is no such label. */
static double bytes_after(ph_str text, const char *label)
{
    const char *at = ph_str_find(text, label);
    if (!at)
        return 0;
    char *unit;
    double amount = strtod(at + strlen(label), &unit);
    static const char *const units[] = {" KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    for (size_t i = 0; i < PH_COUNT(units); i++)
        if (ph_starts_with(unit, units[i]))
            return amount * (double)(UINT64_C(1) << 10 * (i + 1));
    return amount;
}

/* Only a hint: a row is still tried alone before it is blamed. */
static size_t blamed_row(const struct exception *e)
{
    bool by_constraint = e->code == CODE_VIOLATED_CONSTRAINT;
    const char *mark = by_constraint ? "violated at row " : ROW_MARK;
    const char *at =
        by_constraint ? ph_str_find(e->text, mark) : exception_find_last(e->text, mark);
    return at ? strtoul(at + strlen(mark), NULL, 10) : 0;
}

/* ---- The causes ---- */

static bool has_too_many_partitions(const struct exception *e)
{
    return e->code == CODE_TOO_MANY_PARTS && says(e, "Too many partitions");
}

/* The next description chooses another way to send defaults. */
static bool refuses_defaults_style(const struct exception *e)
{
    if (e->defaults == PH_DEFAULTS_MARKED)
        return e->code == CODE_UNKNOWN_FORMAT;
    return e->defaults == PH_DEFAULTS_FLAGGED && e->code == CODE_ACCESS_DENIED &&
           says(e, INPUT_GRANT);
}

static bool refuses_any_request(const struct exception *e)
{
    return e->code == CODE_UNKNOWN_TABLE || code_advice(e->code);
}

/* An INSERT without rows does not get as far as a view's SELECT, so a probe would pass. */
static bool is_view_broken(const struct exception *e)
{
    return e->in_view && cannot_analyse_select(e);
}

/* The server's limit and the user's are shared with other queries, and so worth waiting for. But
 * not by one that wants most of it in one piece. */
static bool needs_too_much_memory(const struct exception *e)
{
    if (e->code != CODE_MEMORY_LIMIT)
        return false;
    double limit = bytes_after(e->text, "maximum: ");
    return says(e, "Query memory limit") || says(e, "Memory limit (for query)") ||
           (limit > 0 && bytes_after(e->text, "allocate chunk of ") > limit / 2);
}

static bool view_needs_too_much_memory(const struct exception *e)
{
    return e->in_view && needs_too_much_memory(e);
}

static bool is_transient(const struct exception *e)
{
    return exception_is_transient(e->code, e->text) && !arose_on_value(e);
}

static bool has_table_changed(const struct exception *e)
{
    return !e->in_view && misses_columns(e);
}

/* Functions refuse their arguments under many codes. But a dictionary may have caused any. */
static bool rejects_value(const struct exception *e)
{
    return is_about_value(e) || (code_kind_of(e->code) == CODE_KIND_OTHER &&
                                 says(e, FUNCTION_MARK) && !may_come_from_dictionary(e));
}

/* A probe never reaches a shard, so it would not show that the shard's table is what is wrong.
 * But a function learns the type of a Dynamic value only from the row. */
static bool is_shard_broken(const struct exception *e)
{
    return e->in_shard && ((code_kind_of(e->code) == CODE_KIND_DEFINITION && !may_quote_value(e)) ||
                           misses_columns(e) || cannot_analyse_select(e));
}

/* ---- What each leads to ---- */

#define CHECK_SHARDS "look at the table that the error names, on the shards"

/* The first rule that applies decides. In a view, PH_TOO_BIG and PH_ROWS_REJECTED become
 * PH_VIEW_REJECTED. Whatever fails in a view or a shard may be stored. */
static const struct rule {
    bool (*applies)(const struct exception *e); /* NULL: always */
    int code;                                   /* not 0: only to this */
    ph_outcome_kind kind;
    bool maybe_stored;
    bool unlisted;
    const char *advice; /* NULL: that of the code, if it has any */
} rules[] = {
    {.applies = has_too_many_partitions, .kind = PH_TOO_BIG}, /* unless insert.c lifts the limit */
    {.applies = refuses_defaults_style, .kind = PH_TABLE_CHANGED},
    {.applies = refuses_any_request, .kind = PH_TRY_LATER},
    {.applies = is_view_broken, .kind = PH_TRY_LATER},
    {.code = CODE_TIMEOUT_EXCEEDED, .kind = PH_TIMED_OUT, .maybe_stored = true},
    /* Partitions are committed one by one. */
    {.applies = view_needs_too_much_memory,
     .kind = PH_TOO_BIG,
     .maybe_stored = true,
     .unlisted = true},
    {.applies = needs_too_much_memory, .kind = PH_TOO_BIG, .maybe_stored = true},
    {.code = CODE_TOO_MANY_PARTS, .kind = PH_TRY_LATER},
    {.code = CODE_TABLE_IS_READ_ONLY,
     .kind = PH_TRY_LATER,
     .maybe_stored = true,
     .advice = CHECK_KEEPER},
    {.applies = is_transient, .kind = PH_TRY_LATER, .maybe_stored = true},
    {.applies = has_table_changed, .kind = PH_TABLE_CHANGED},
    {.applies = rejects_value, .kind = PH_ROWS_REJECTED},
    {.applies = is_shard_broken, .kind = PH_TRY_LATER, .advice = CHECK_SHARDS},
    {.kind = PH_ROWS_REJECTED, .maybe_stored = true, .unlisted = true},
};

/* `outcome` is that of a query on entry. */
static void apply_rules(const struct exception *e, ph_outcome *outcome)
{
    const struct rule *rule = rules;
    while ((rule->code && rule->code != e->code) || (rule->applies && !rule->applies(e)))
        rule++;
    bool blames_rows = rule->kind == PH_TOO_BIG || rule->kind == PH_ROWS_REJECTED;
    outcome->kind = blames_rows && e->in_view ? PH_VIEW_REJECTED : rule->kind;
    outcome->maybe_stored = rule->maybe_stored;
    outcome->unlisted = rule->unlisted;
    outcome->in_view = e->in_view;
    outcome->in_shard = e->in_shard;
    if (rule->advice)
        outcome->advice = rule->advice;
    if (rule->kind == PH_ROWS_REJECTED) {
        outcome->in_dictionary = may_come_from_dictionary(e);
        outcome->row = e->in_view || e->in_shard ? 0 : blamed_row(e);
    }
    if (rule->kind == PH_TABLE_CHANGED && e->code == CODE_THROWN_ON_PURPOSE)
        ph_summarize(&outcome->error, TABLE_HAS_CHANGED);
}

/* ---- Where it arose ---- */

static bool is_own_constraint(const struct exception *e, const struct reply_table *table)
{
    char *mark = ph_format(" for table %s.%s ", table->database, table->name);
    const char *first = ph_str_find(e->text, " for table ");
    bool is_own = first && first == ph_str_find(e->text, mark);
    free(mark);
    return is_own;
}

/* A remote shard's error says so before it quotes anything. A shard on the same server does not,
 * so all counts as a shard's that cannot be shown to have come before the rows were sent on. */
static bool is_from_shard(const struct exception *e, const struct reply_table *table)
{
    const char *mark = ph_str_find(e->text, SHARD_MARK);
    if (mark && mark == ph_str_find(e->text, "Exception: "))
        return table->may_reach_shards;
    if (!table->is_distributed || refuses_any_request(e) || misses_columns(e))
        return false;
    if (e->code == CODE_VIOLATED_CONSTRAINT)
        return !is_own_constraint(e, table);
    return !says(e, ROW_MARK) || says(e, FUNCTION_MARK);
}

/* The server's own mark comes after any value that it quotes. */
static bool has_mark_of_view(const struct exception *e, const ph_insert *insert)
{
    const char *mark = exception_find_last(e->text, VIEW_MARK);
    if (!mark)
        return false;
    ph_str tail = rest_from(e, mark);
    return !error_text_rows_hold(insert, VIEW_MARK) ||
           (!ph_str_find(tail, "'") && !ph_str_find(tail, ROW_MARK));
}

/* What a shard rejects as the INSERT ends lacks the view's mark. */
static bool is_from_shard_behind_view(const struct exception *e, const struct reply_table *table)
{
    return table->has_view_into_shards && e->in_shard && rejects_value(e);
}

/* ---- Requests with rows ---- */

static struct exception exception_in(const struct reply *reply)
{
    return (struct exception){.code = reply_code(reply), .text = reply->http.body};
}

bool reply_has_too_many_partitions(const struct reply *reply)
{
    struct exception e = exception_in(reply);
    return has_too_many_partitions(&e);
}

/* Another server would meet a remote shard's trouble, a limit of the query's own, or a view that is
 * being made anew, just the same. */
static bool is_servers_own(const struct exception *e)
{
    if (says(e, SHARD_MARK) || has_too_many_partitions(e) || needs_too_much_memory(e))
        return false;
    if (e->code == CODE_UNKNOWN_TABLE || e->code == CODE_UNKNOWN_DATABASE)
        return !says(e, VIEW_MARK);
    return code_is_of_one_server(e->code);
}

enum health reply_health(const struct reply *reply)
{
    const ph_response *http = &reply->http;
    struct exception e = exception_in(reply);
    if (e.code == CODE_UNKNOWN_TABLE && reply->expects_no_table)
        return HEALTH_WELL;
    if (e.code)
        return is_servers_own(&e) ? HEALTH_IMPAIRED : HEALTH_WELL;
    if (http->result == CURLE_OPERATION_TIMEDOUT)
        return http->sent ? HEALTH_WELL : HEALTH_DOWN;
    if (http->result != CURLE_OK) /* a reply that is too long is broken off on this side */
        return http->result == CURLE_WRITE_ERROR ? HEALTH_WELL : HEALTH_DOWN;
    if (http->status >= 502 && http->status <= 504)
        return HEALTH_DOWN;
    return http->status == 429 ? HEALTH_IMPAIRED : HEALTH_WELL;
}

/* The server takes a compressed body that was cut short. */
static void verify_success(const struct reply *reply, size_t rows, ph_outcome *outcome)
{
    if (reply->http.body.size || reply_lacks_signature(reply)) {
        *outcome = outcome_of_unexpected(reply);
    } else if (reply->headers.counts_rows && reply->headers.written_rows < rows) {
        outcome->kind = PH_TRY_LATER;
        ph_fail(&outcome->error, "the server counted %" PRIu64 " rows of the %zu that were sent",
                reply->headers.written_rows, rows);
    }
}

ph_outcome outcome_of_insert(const struct reply *reply, const ph_insert *insert)
{
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE)
        verify_success(reply, insert->count, &outcome);

    if (outcome.code) {
        struct exception e = exception_in(reply);
        e.defaults = insert->layout->defaults;
        e.in_shard = is_from_shard(&e, reply->table);
        e.in_view = has_mark_of_view(&e, insert) || is_from_shard_behind_view(&e, reply->table);
        apply_rules(&e, &outcome);
        outcome.maybe_stored |= e.in_view || e.in_shard;
    } else if (reply->http.status == 413) {
        outcome.kind = PH_TOO_BIG;
    } else {
        if (reply_has_timed_out(reply))
            outcome.kind = PH_TIMED_OUT;
        outcome.maybe_stored = reply->http.sent;
    }
    return outcome;
}

ph_outcome outcome_of_trial(const struct reply *reply)
{
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.code) {
        struct exception e = exception_in(reply);
        e.in_view = true;
        apply_rules(&e, &outcome);
    } else if (reply_has_timed_out(reply)) {
        outcome.kind = PH_TIMED_OUT;
    }
    return outcome;
}
