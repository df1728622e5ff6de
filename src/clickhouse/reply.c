/* Errors are told apart by ClickHouse's code; the HTTP status says little. Their texts quote the
 * rows, so no phrase in one is trusted that a message could have put there. */
#include "reply.h"

#include "codes.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define SHARD_MARK "Exception: Received from "
#define ROW_MARK "(at row "
#define HEADER_MARK "(while reading header)"
#define SYSTEM_MARK "system_error"

/* A longer error quotes something, and may have lost the end that says so. */
#define LONGEST_PLAIN_ERROR (16 * PH_KIB)
/* Of a gateway's notice, such as "no healthy upstream". */
#define LONGEST_NOTICE 256
#define LONGEST_WORD 20
#define MOST_DIGITS 3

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

/* ---- Text ---- */

static const char *find(ph_str text, const char *phrase)
{
    return memmem(text.data, text.size, phrase, strlen(phrase));
}

static ph_str from(ph_str text, const char *at)
{
    return (ph_str){at, text.size - (size_t)(at - text.data)};
}

const char *find_last(ph_str text, const char *phrase)
{
    const char *last = NULL;
    for (const char *at; (at = find(text, phrase)); text = from(text, at + 1))
        last = at;
    return last;
}

/* A long text loses its middle, since the end names the code and the view. */
static void quote_server(ph_error *error, ph_str text)
{
    enum {
        HEAD = 400,
        TAIL = 200
    };
    const char *version = find_last(text, " (version ");
    text.size = version ? (size_t)(version - text.data) : text.size;
    while (text.size && text.data[text.size - 1] == '\n')
        text.size--;

    ph_buf line = {0};
    if (text.size > HEAD + TAIL) {
        ph_buf_add_printable(&line, ph_str_cut(text, HEAD));
        ph_buf_add_str(&line, PH_STR(" ... "));
        text = from(text, text.data + ph_str_cut(text, text.size - TAIL).size);
    }
    ph_buf_add_printable(&line, text);
    ph_fail(error, "%s", ph_buf_text(&line));
    ph_buf_done(&line);
}

/* ---- Any request ---- */

int reply_code(const server_reply *reply)
{
    const char *text = reply->http.body.data;
    if (reply->headers.code || reply->http.status == 200 || strncmp(text, "Code: ", 6) != 0)
        return reply->headers.code;
    return (int)strtol(text + 6, NULL, 10); /* a gateway has dropped the header */
}

/* The C++ library's exceptions share one code, whether a disk or a function's argument failed. */
static bool is_transient(int code, ph_str text)
{
    return kind_of_code(code) == KIND_TRANSIENT || kind_of_code(code) == KIND_EITHER ||
           (code == CODE_STD_EXCEPTION && find(text, SYSTEM_MARK));
}

static bool rows_hold(const ph_insert *insert, const char *phrase)
{
    for (size_t i = 0; i < insert->count; i++)
        if (find(insert->rows[i], phrase))
            return true;
    return false;
}

static bool may_quote_a_value(int code, ph_str text)
{
    return code == CODE_VIOLATED_CONSTRAINT || find(text, FUNCTION_MARK) ||
           find(text, ARGUMENTS_MARK) || find(text, ROW_MARK);
}

static bool is_table_changed(int code, ph_str text)
{
    if (code == CODE_THROWN_ON_PURPOSE)
        return find(text, "Exception: " TABLE_HAS_CHANGED);
    if (may_quote_a_value(code, text))
        return false;
    if (code == CODE_INCORRECT_DATA)
        return find(text, HEADER_MARK);
    return code == CODE_NO_SUCH_COLUMN ||
           (code == CODE_ILLEGAL_COLUMN && find(text, "Cannot insert column"));
}

/* Whether the answer to rows is about the server, the user or a definition alone. The code decides;
 * a value that imitates a phrase can only turn the answer to no. */
static bool is_free_of_values(int code, ph_str text, const ph_insert *rows)
{
    if (may_quote_a_value(code, text) || text.size > LONGEST_PLAIN_ERROR)
        return false;
    switch (code) {
    case CODE_NO_SUCH_COLUMN:
    case CODE_UNKNOWN_IDENTIFIER:
    case CODE_UNKNOWN_TABLE:
        return true;
    case CODE_INCORRECT_DATA:
        return find(text, HEADER_MARK) && !rows_hold(rows, HEADER_MARK);
    case CODE_STD_EXCEPTION:
        return find(text, SYSTEM_MARK) && !rows_hold(rows, SYSTEM_MARK);
    case CODE_LOGICAL_ERROR:
    case CODE_CHILD_FAILED:
    case CODE_REMOTE_SERVER_ERROR:
    case CODE_REMOTE_SERVER_BUSY:
        return false; /* these pass on any text */
    default:
        return is_transient(code, text) || advice_on_code(code) ||
               kind_of_code(code) == KIND_DEFINITION;
    }
}

/* Too short to tell anything, or neither a long number, nor encoded bytes, nor in the rows. */
static bool is_harmless_word(ph_str word, const ph_insert *rows)
{
    size_t digits = 0;
    for (size_t i = 0; i < word.size; i++)
        digits += isdigit((uint8_t)word.data[i]) != 0;
    if (word.size > LONGEST_WORD || digits > MOST_DIGITS)
        return false;
    char phrase[LONGEST_WORD + 1] = "";
    memcpy(phrase, word.data, word.size);
    return word.size < 3 || !rows_hold(rows, phrase);
}

/* Whether a gateway's text is a few words of its own. Rows are binary, so to quote them takes other
 * characters than these. */
static bool is_notice(ph_str text, const ph_insert *rows)
{
    if (text.size > LONGEST_NOTICE)
        return false;
    for (size_t at = 0; at < text.size; at++) {
        size_t start = at;
        while (at < text.size && isalnum((uint8_t)text.data[at]))
            at++;
        if (at < text.size && (!text.data[at] || !strchr(" \r\n.,:;!-/()<>", text.data[at])))
            return false;
        if (!is_harmless_word((ph_str){text.data + start, at - start}, rows))
            return false;
    }
    return true;
}

static void describe_exception(ph_error *error, int code, const server_reply *reply)
{
    quote_server(error, reply->http.body);
    if (!reply->rows || is_free_of_values(code, reply->http.body, reply->rows))
        return;
    const char *name = name_of_code(code);
    ph_summarize(error, "Code: %d%s%s%s%s", code, name ? " (" : "", name ? name : "",
                 name ? ")" : "", reply->culprits ? reply->culprits : "");
}

ph_outcome outcome_of_unexpected(const server_reply *reply)
{
    const ph_response *response = &reply->http;
    ph_outcome outcome = {
        .kind = PH_TRY_LATER,
        .needs_operator =
            response->status < 500 && response->status != 408 && response->status != 429,
        .advice = response->status == 401 || response->status == 403 ? CHECK_LOGIN : CHECK_URL,
    };
    quote_server(&outcome.error, response->body.size ? response->body : PH_STR("no text"));
    if (reply->rows && !is_notice(response->body, reply->rows))
        ph_summarize(&outcome.error, "its text may quote the rows, so only logValues shows it");
    ph_fail_within(&outcome.error, "%s gave an unexpected reply, with HTTP status %ld", reply->url,
                   response->status);
    return outcome;
}

uint64_t reply_server(const server_reply *reply)
{
    const char *name = reply->headers.server_name;
    return *name ? ph_hash(ph_str_of(name), 0) : 0;
}

ph_outcome outcome_of_query(const server_reply *reply)
{
    const ph_response *response = &reply->http;
    ph_outcome outcome = {.kind = PH_TRY_LATER, .code = reply_code(reply)};
    if (outcome.code) {
        outcome.advice =
            outcome.code == CODE_UNKNOWN_TABLE ? reply->if_missing : advice_on_code(outcome.code);
        outcome.needs_operator = !is_transient(outcome.code, response->body);
        describe_exception(&outcome.error, outcome.code, reply);
    } else if (response->result != CURLE_OK) {
        outcome.advice = advice_on_connection(response);
        outcome.needs_operator = response->result != CURLE_OPERATION_TIMEDOUT;
        ph_fail(&outcome.error, "%s", response->problem);
    } else if (response->status != 200) {
        outcome = outcome_of_unexpected(reply);
    } else {
        outcome.kind = PH_DONE;
    }
    outcome.server = reply_server(reply);
    return outcome;
}

/* ---- INSERT ---- */

/* The server's own mark comes after any value that it quotes. */
static bool is_from_view(ph_str text, const ph_insert *insert)
{
    const char *mark = find_last(text, VIEW_MARK);
    if (!mark)
        return false;
    ph_str tail = from(text, mark);
    return !rows_hold(insert, VIEW_MARK) || (!find(tail, "'") && !find(tail, ROW_MARK));
}

/* Its SELECT cannot be analysed, as after an ALTER of a table that it joins. An INSERT without
 * rows does not get that far, so a probe would pass. */
static bool is_view_broken(int code, ph_str text)
{
    return (find(text, " in scope ") || find(text, " In scope ")) && !may_quote_a_value(code, text);
}

/* Reads "1.50 GiB" or "512 bytes". 0 if there is no such label. */
static double bytes_after(ph_str text, const char *label)
{
    const char *at = find(text, label);
    if (!at)
        return 0;
    char *unit;
    double amount = strtod(at + strlen(label), &unit);
    static const char *const units[] = {" KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    for (size_t i = 0; i < PH_COUNT(units); i++)
        if (strncmp(unit, units[i], strlen(units[i])) == 0)
            return amount * (double)(UINT64_C(1) << 10 * (i + 1));
    return amount;
}

/* The server's limit and the user's are shared with other queries, and so worth waiting for. But
 * not by one that wants most of it in one piece. */
static bool is_query_too_big(int code, ph_str text)
{
    if (code != CODE_MEMORY_LIMIT)
        return false;
    double limit = bytes_after(text, "maximum: ");
    return find(text, "Query memory limit") || find(text, "Memory limit (for query)") ||
           (limit > 0 && bytes_after(text, "allocate chunk of ") > limit / 2);
}

/* Only a hint: a row is still tried alone before it is blamed. */
static size_t blamed_row(int code, ph_str text)
{
    bool by_constraint = code == CODE_VIOLATED_CONSTRAINT;
    const char *mark = by_constraint ? "violated at row " : ROW_MARK;
    const char *at = by_constraint ? find(text, mark) : find_last(text, mark);
    return at ? strtoul(at + strlen(mark), NULL, 10) : 0;
}

/* But a function that reads a dictionary can meet the network as well. */
static bool arose_on_a_value(int code, ph_str text)
{
    return kind_of_code(code) == KIND_EITHER && may_quote_a_value(code, text) &&
           !find(text, "while receiving packet");
}

/* A body that was cut short also ends "at row N". */
static bool is_about_a_value(int code, ph_str text)
{
    return kind_of_code(code) == KIND_DATA ||
           (arose_on_a_value(code, text) && !find(text, ROW_MARK));
}

/* A dictionary that cannot load fails its callers with whatever error its source gave. A key that
 * does not parse gives a bare one. */
static bool may_come_from_a_dictionary(int code, ph_str text)
{
    bool is_bare = is_about_a_value(code, text) && !find(text, ROW_MARK) &&
                   !find(text, "While executing") && !find(text, "while converting source column");
    const char *call = find(text, FUNCTION_MARK);
    return call && !is_bare &&
           (find(from(text, call), "dictGet") || find(from(text, call), "dictHas"));
}

/* Functions refuse their arguments under many codes. But a dictionary may have caused any. */
static bool is_known_rejection(int code, ph_str text)
{
    return is_about_a_value(code, text) ||
           (kind_of_code(code) == KIND_OTHER && find(text, FUNCTION_MARK) &&
            !may_come_from_a_dictionary(code, text));
}

static bool is_own_constraint(const server_reply *reply)
{
    char *mark = ph_format(" for table %s.%s ", reply->database, reply->table);
    const char *first = find(reply->http.body, " for table ");
    bool is_own = first && first == find(reply->http.body, mark);
    free(mark);
    return is_own;
}

/* A remote shard's error says so before it quotes anything. A shard on the same server does not,
 * so all counts as a shard's that cannot be shown to have come before the rows were sent on. */
static bool is_from_shard(const server_reply *reply, const ph_outcome *outcome)
{
    ph_str text = reply->http.body;
    const char *mark = find(text, SHARD_MARK);
    if (mark && mark == find(text, "Exception: "))
        return reply->may_reach_shards;
    if (!reply->is_distributed || outcome->advice || is_table_changed(outcome->code, text))
        return false;
    if (outcome->code == CODE_VIOLATED_CONSTRAINT)
        return !is_own_constraint(reply);
    return !find(text, ROW_MARK) || find(text, FUNCTION_MARK);
}

/* What a shard rejects as the INSERT ends lacks the view's mark. */
static bool is_from_shard_behind_view(const server_reply *reply, const ph_outcome *outcome)
{
    return reply->has_view_into_shards && outcome->in_shard &&
           is_known_rejection(outcome->code, reply->http.body);
}

/* A probe never reaches a shard, so it would not show that the shard's table is what is wrong.
 * But a function learns the type of a Dynamic value only from the row. */
static bool is_shard_broken(int code, ph_str text)
{
    return (kind_of_code(code) == KIND_DEFINITION && !may_quote_a_value(code, text)) ||
           is_table_changed(code, text) || is_view_broken(code, text);
}

static void classify_rejection(ph_outcome *outcome, ph_str text)
{
    int code = outcome->code;
    bool is_known = is_known_rejection(code, text);
    if (outcome->in_shard && !is_known && is_shard_broken(code, text)) {
        outcome->advice = "look at the table that the error names, on the shards";
        return;
    }
    outcome->kind = outcome->in_view ? PH_VIEW_REJECTED : PH_ROWS_REJECTED;
    outcome->unlisted = outcome->maybe_stored = !is_known;
    outcome->in_dictionary = may_come_from_a_dictionary(code, text);
    outcome->row = outcome->in_view || outcome->in_shard ? 0 : blamed_row(code, text);
}

/* `outcome` is PH_TRY_LATER on entry. */
static void classify_exception(ph_outcome *outcome, ph_str text)
{
    int code = outcome->code;
    if (outcome->advice || (outcome->in_view && is_view_broken(code, text)))
        return;
    if (code == CODE_TIMEOUT_EXCEEDED) {
        outcome->kind = PH_TIMED_OUT;
        outcome->maybe_stored = true;
    } else if (is_query_too_big(code, text)) {
        outcome->kind = outcome->in_view ? PH_VIEW_REJECTED : PH_TOO_BIG;
        outcome->unlisted = outcome->in_view;
        outcome->maybe_stored = true; /* partitions are committed one by one */
    } else if (!outcome->needs_operator && !arose_on_a_value(code, text)) {
        outcome->maybe_stored = code != CODE_TOO_MANY_PARTS;
        if (code == CODE_TABLE_IS_READ_ONLY)
            outcome->advice = "check the replica's connection to Keeper, in system.replicas";
    } else if (!outcome->in_view && is_table_changed(code, text)) {
        outcome->kind = PH_TABLE_CHANGED;
        if (code == CODE_THROWN_ON_PURPOSE)
            ph_summarize(&outcome->error, TABLE_HAS_CHANGED);
    } else {
        classify_rejection(outcome, text);
    }
}

bool has_timed_out(const ph_response *response)
{
    if (response->result == CURLE_OPERATION_TIMEDOUT)
        return response->sent;
    return response->status == 504 || response->status == 408;
}

/* Anything on the way can say 200, and the server takes a compressed body that was cut short. */
static ph_outcome verify_success(const server_reply *reply, size_t rows)
{
    if (reply->http.body.size || (reply->should_be_signed && !reply->headers.is_signed))
        return outcome_of_unexpected(reply);
    ph_outcome outcome = outcome_of_query(reply);
    if (reply->headers.counts_rows && reply->headers.written_rows < rows) {
        outcome.kind = PH_TRY_LATER;
        ph_fail(&outcome.error, "the server counted %" PRIu64 " rows of the %zu that were sent",
                reply->headers.written_rows, rows);
    }
    return outcome;
}

ph_outcome outcome_of_insert(const server_reply *reply, const ph_insert *insert)
{
    const ph_response *response = &reply->http;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE)
        outcome = verify_success(reply, insert->count);

    if (outcome.code) {
        outcome.in_shard = is_from_shard(reply, &outcome);
        outcome.in_view =
            is_from_view(response->body, insert) || is_from_shard_behind_view(reply, &outcome);
        classify_exception(&outcome, response->body);
        outcome.maybe_stored |= outcome.in_view || outcome.in_shard;
    } else if (response->status == 413) {
        outcome.kind = PH_TOO_BIG;
    } else {
        outcome.kind = has_timed_out(response) ? PH_TIMED_OUT : outcome.kind;
        outcome.maybe_stored = response->sent;
    }
    return outcome;
}

ph_outcome outcome_of_trial(const server_reply *reply)
{
    ph_outcome outcome = outcome_of_query(reply);
    outcome.in_view = outcome.code != 0;
    if (outcome.code)
        classify_exception(&outcome, reply->http.body);
    else if (has_timed_out(&reply->http))
        outcome.kind = PH_TIMED_OUT;
    return outcome;
}

bool is_passing_trouble(const ph_outcome *outcome)
{
    return outcome->code == 0 || !outcome->needs_operator;
}

bool is_too_many_partitions(const ph_outcome *outcome)
{
    return outcome->code == CODE_TOO_MANY_PARTS &&
           strstr(outcome->error.text, "Too many partitions");
}
