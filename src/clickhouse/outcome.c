/* Errors are told apart by ClickHouse's code; the HTTP status says little. Their texts quote the
 * rows, so no phrase in one is trusted that a message could have put there. */
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

#define VIEW_MARK "while pushing to view"
#define FUNCTION_MARK "while executing 'FUNCTION"
#define ROW_MARK "(at row "

static const char *advice_on_connection(const ph_response *response)
{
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

static const char *find_last(ph_str text, const char *phrase)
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

static int code_of(const job *self, const ph_response *response)
{
    const char *text = response->body.data;
    if (self->headers.code || response->status == 200 || strncmp(text, "Code: ", 6) != 0)
        return self->headers.code;
    return (int)strtol(text + 6, NULL, 10); /* a gateway has dropped the header */
}

/* The C++ library's exceptions share one code, whether a disk or a function's argument failed. */
static bool is_passing(int code, ph_str text)
{
    return kind_of_code(code) == KIND_PASSING || kind_of_code(code) == KIND_EITHER ||
           (code == CODE_STD_EXCEPTION && find(text, "system_error"));
}

ph_outcome outcome_of_nonsense(const job *self, const ph_response *response)
{
    ph_outcome outcome = {
        .kind = PH_TRY_LATER,
        .needs_operator =
            response->status < 500 && response->status != 408 && response->status != 429,
        .advice = response->status == 401 || response->status == 403 ? CHECK_LOGIN : CHECK_URL,
    };
    quote_server(&outcome.error, response->body.size ? response->body : PH_STR("no text"));
    ph_fail_within(&outcome.error, "%s gave an unexpected reply, with HTTP status %ld",
                   self->clickhouse->settings.url, response->status);
    return outcome;
}

ph_outcome outcome_of_query(const job *self, const ph_response *response)
{
    ph_outcome outcome = {.kind = PH_TRY_LATER, .code = code_of(self, response)};
    if (outcome.code) {
        outcome.advice =
            outcome.code == CODE_UNKNOWN_TABLE ? self->table->advice : advice_on_code(outcome.code);
        outcome.needs_operator = !is_passing(outcome.code, response->body);
        quote_server(&outcome.error, response->body);
    } else if (response->result != CURLE_OK) {
        outcome.advice = advice_on_connection(response);
        outcome.needs_operator = response->result != CURLE_OPERATION_TIMEDOUT;
        ph_fail(&outcome.error, "%s", response->problem);
    } else if (response->status != 200) {
        outcome = outcome_of_nonsense(self, response);
    } else {
        outcome.kind = PH_DONE;
    }
    return outcome;
}

/* ---- INSERT ---- */

static bool rows_hold(const ph_insert *insert, const char *phrase)
{
    for (size_t i = 0; i < insert->count; i++)
        if (find(insert->rows[i], phrase))
            return true;
    return false;
}

/* The server's own mark comes after any value that it quotes. */
static bool is_from_view(ph_str text, const ph_insert *insert)
{
    const char *mark = find_last(text, VIEW_MARK);
    if (!mark)
        return false;
    ph_str tail = from(text, mark);
    return !rows_hold(insert, VIEW_MARK) || (!find(tail, "'") && !find(tail, ROW_MARK));
}

static bool may_quote_a_value(int code, ph_str text)
{
    return code == CODE_VIOLATED_CONSTRAINT || find(text, FUNCTION_MARK) || find(text, ROW_MARK);
}

static bool is_table_changed(int code, ph_str text)
{
    if (may_quote_a_value(code, text))
        return false;
    if (code == CODE_INCORRECT_DATA)
        return find(text, "(while reading header)");
    return code == CODE_NO_SUCH_COLUMN ||
           (code == CODE_ILLEGAL_COLUMN && find(text, "Cannot insert column"));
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
static bool is_explained(int code, ph_str text)
{
    return kind_of_code(code) == KIND_DATA ||
           (arose_on_a_value(code, text) && !find(text, ROW_MARK));
}

/* A dictionary that cannot load fails its callers with whatever error its source gave. A key that
 * does not parse gives a bare one. */
static bool may_come_from_a_dictionary(int code, ph_str text)
{
    bool is_bare = is_explained(code, text) && !find(text, ROW_MARK) &&
                   !find(text, "While executing") && !find(text, "while converting source column");
    const char *call = find(text, FUNCTION_MARK);
    return call && !is_bare &&
           (find(from(text, call), "dictGet") || find(from(text, call), "dictHas"));
}

static void judge_exception(ph_outcome *outcome, ph_str text)
{
    int code = outcome->code;
    if (outcome->advice || (outcome->in_view && is_view_broken(code, text)))
        return;
    if (is_query_too_big(code, text)) {
        outcome->kind = outcome->in_view ? PH_VIEW_REJECTED : PH_TOO_BIG;
        outcome->unlisted = outcome->in_view;
        outcome->maybe_stored = true; /* partitions are committed one by one */
    } else if (!outcome->needs_operator && !arose_on_a_value(code, text)) {
        outcome->maybe_stored = code != CODE_TOO_MANY_PARTS;
    } else if (!outcome->in_view && is_table_changed(code, text)) {
        outcome->kind = PH_TABLE_CHANGED;
    } else {
        outcome->kind = outcome->in_view ? PH_VIEW_REJECTED : PH_ROWS_REJECTED;
        outcome->unlisted = !is_explained(code, text);
        outcome->maybe_stored = outcome->unlisted;
        outcome->in_dictionary = may_come_from_a_dictionary(code, text);
        outcome->row = outcome->in_view ? 0 : blamed_row(code, text);
    }
}

/* Anything on the way can say 200, and the server takes a compressed body that was cut short. */
static ph_outcome doubt_success(const job *self, const ph_response *response, size_t rows)
{
    if (response->body.size || (self->clickhouse->signs_replies && !self->headers.is_signed))
        return outcome_of_nonsense(self, response);
    ph_outcome outcome = {.kind = PH_DONE};
    if (self->headers.counts_rows && self->headers.written_rows < rows) {
        outcome.kind = PH_TRY_LATER;
        ph_fail(&outcome.error, "the server counted %" PRIu64 " rows of the %zu that were sent",
                self->headers.written_rows, rows);
    }
    return outcome;
}

ph_outcome outcome_of_insert(const job *self, const ph_response *response, const ph_insert *insert)
{
    ph_outcome outcome = outcome_of_query(self, response);
    if (outcome.kind == PH_DONE)
        outcome = doubt_success(self, response, insert->count);

    if (outcome.code) {
        outcome.in_view = is_from_view(response->body, insert);
        judge_exception(&outcome, response->body);
        bool reached_shards = engine_is(self->table, "Distributed") && !outcome.advice &&
                              outcome.kind != PH_TABLE_CHANGED;
        outcome.maybe_stored |= outcome.in_view || reached_shards;
    } else if (response->status == 413) {
        outcome.kind = PH_TOO_BIG;
    } else {
        outcome.maybe_stored = response->sent;
    }
    return outcome;
}

bool is_too_many_partitions(const ph_outcome *outcome)
{
    return outcome->code == CODE_TOO_MANY_PARTS &&
           strstr(outcome->error.text, "Too many partitions");
}
