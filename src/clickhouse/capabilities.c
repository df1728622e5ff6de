#include "capabilities.h"

#include "codes.h"
#include "pubhouse/sql/quoting.h"

#include <stdlib.h>

#define TEST_TOKEN "pubhouse"

enum {
    OLDEST_VERSION = 2408
};

struct capabilities_request {
    struct request request;
    ph_ms timeout;
    struct capabilities found;
};

static void read_version(struct row_reader *reader, struct capabilities *found)
{
    row_read_text(reader, found->version, sizeof found->version);
    char *dot;
    unsigned long major = strtoul(found->version, &dot, 10);
    found->version_number = *dot == '.' ? (unsigned)(major * 100 + strtoul(dot + 1, NULL, 10)) : 0;
}

/* `reader` has read all that the reply should hold. */
static ph_outcome judge(const struct reply *reply, const struct row_reader *reader,
                        const struct capabilities *found)
{
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind != PH_DONE)
        return outcome;
    if (!row_reader_is_at_end(reader) || !found->version_number)
        return outcome_of_unexpected(reply);
    if (found->version_number < OLDEST_VERSION) {
        outcome = (ph_outcome){.kind = PH_TRY_LATER, .needs_operator = true, .advice = NEEDS_NEWER};
        ph_fail(&outcome.error, "ClickHouse %s is too old", found->version);
    }
    return outcome;
}

/* ---- The query, which is sent twice: without settings, and with them ---- */

static void ask(struct capabilities_request *self, request_answered_fn *answered)
{
    ph_buf sql = {0};
    ph_sql_add(&sql,
               "SELECT version(), timezone(), assumeNotNull((SELECT count() FROM system.formats"
               " WHERE name = '" FORMAT_WITH_MARKERS "' AND is_input)), ");
    profile_add_query(&sql);
    /* The query cache refuses version() and system tables. */
    ph_sql_add(&sql, " SETTINGS use_query_cache = 0 FORMAT RowBinary");
    request_wait_for_end(&self->request);
    request_open_query(&self->request, &sql);
    request_send(&self->request, self->timeout, answered);
}

static ph_outcome read_answer(const struct reply *reply, struct capabilities *found)
{
    struct row_reader reader = {.rest = reply->http.body};
    read_version(&reader, found);
    row_read_text(&reader, found->time_zone, sizeof found->time_zone);
    found->has_markers = row_read_uint64(&reader);
    profile_read(&found->profile, &reader);
    found->signs_replies = reply->headers.is_signed;
    return judge(reply, &reader, found);
}

/* The value that a setting is sent with to see whether it arrives; NULL if it is not sent. */
static const char *test_value(const struct profile *profile, const struct forced_setting *setting)
{
    const char *value = setting->value;
    if (strcmp(setting->name, "insert_deduplication_token") == 0)
        value = TEST_TOKEN;
    if (strcmp(setting->name, "async_insert") == 0)
        value = "0";
    return value && profile_allows(profile, setting->name, value) ? value : NULL;
}

static bool have_all_arrived(const struct profile *before, const struct profile *after)
{
    for (const struct forced_setting *each = forced_settings; each->name; each++) {
        const char *sent = test_value(before, each);
        if (sent && strcmp(profile_result(after, each->name, NULL), sent) != 0)
            return false;
    }
    return true;
}

static void on_answer_with_settings(void *context, const struct reply *reply)
{
    struct capabilities_request *self = context;
    struct capabilities seen;
    ph_outcome outcome = read_answer(reply, &seen);
    if (outcome.kind == PH_DONE) {
        self->found.drops_parameters = !have_all_arrived(&self->found.profile, &seen.profile);
        server_set_capabilities(request_server(&self->request), &self->found);
    }
    request_finish(&self->request, &outcome);
}

static void on_answer(void *context, const struct reply *reply)
{
    struct capabilities_request *self = context;
    ph_outcome outcome = read_answer(reply, &self->found);
    if (outcome.kind != PH_DONE) {
        request_finish(&self->request, &outcome);
        return;
    }
    for (const struct forced_setting *each = forced_settings; each->name; each++) {
        const char *value = test_value(&self->found.profile, each);
        if (value)
            request_parameter(&self->request, each->name, value);
    }
    ask(self, on_answer_with_settings);
}

/* ---- The first contact, in words that even a very old server understands ---- */

static void on_version(void *context, const struct reply *reply)
{
    struct capabilities_request *self = context;
    struct row_reader reader = {.rest = reply->http.body};
    read_version(&reader, &self->found);
    ph_outcome outcome = judge(reply, &reader, &self->found);
    if (outcome.kind == PH_DONE || outcome.code == CODE_CANNOT_CACHE_RESULT)
        ask(self, on_answer);
    else
        request_finish(&self->request, &outcome);
}

static void ask_for_version(struct capabilities_request *self)
{
    ph_buf sql = {0};
    ph_sql_add(&sql, "SELECT version() FORMAT RowBinary");
    request_open_query(&self->request, &sql);
    request_send(&self->request, self->timeout, on_version);
}

void capabilities_read(struct table *table, ph_ms timeout, ph_outcome_fn *done, void *context)
{
    struct capabilities_request *self = table_request(table, sizeof *self, NULL, done, context);
    self->timeout = timeout;
    if (server_capabilities(table_server(table))->version_number)
        ask(self, on_answer);
    else
        ask_for_version(self);
}
