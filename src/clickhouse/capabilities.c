#include "capabilities.h"

#include "codes.h"
#include "job.h"

#include <stdlib.h>

#define CAPABILITIES_LIFE (60 * PH_SECOND)
#define TEST_TOKEN "pubhouse"

enum {
    OLDEST_VERSION = 2408
};

typedef struct {
    job job;
    ph_ms timeout;
    server_capabilities found;
    ph_outcome_fn *done;
    void *context;
} capabilities_job;

static void finish(job *self, const ph_outcome *outcome)
{
    capabilities_job *task = (capabilities_job *)self;
    task->done(task->context, outcome);
    job_free(self);
}

static void read_version(row_reader *reader, server_capabilities *server)
{
    row_read_text(reader, server->version, sizeof server->version);
    char *dot;
    unsigned long major = strtoul(server->version, &dot, 10);
    server->version_number = *dot == '.' ? (unsigned)(major * 100 + strtoul(dot + 1, NULL, 10)) : 0;
}

/* `reader` has read all that the reply should hold. */
static ph_outcome judge(const server_reply *reply, const row_reader *reader,
                        const server_capabilities *server)
{
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind != PH_DONE)
        return outcome;
    if (!is_read_exactly(reader) || !server->version_number)
        return outcome_of_unexpected(reply);
    if (server->version_number < OLDEST_VERSION) {
        outcome = (ph_outcome){.kind = PH_TRY_LATER, .needs_operator = true, .advice = NEEDS_NEWER};
        ph_fail(&outcome.error, "ClickHouse %s is too old", server->version);
    }
    return outcome;
}

/* ---- The question, which is asked twice: without settings, and with them ---- */

static void ask(job *self, answered_fn *answered)
{
    ph_buf sql = {0};
    ph_sql_add(&sql,
               "SELECT version(), timezone(), assumeNotNull((SELECT count() FROM system.formats"
               " WHERE name = '" FORMAT_WITH_MARKERS "' AND is_input)), ");
    profile_add_query(&sql);
    /* The query cache refuses version() and system tables. */
    ph_sql_add(&sql, " SETTINGS use_query_cache = 0 FORMAT RowBinary");
    job_parameter(self, "wait_end_of_query", "1");
    job_query(self, &sql);
    job_send(self, ((capabilities_job *)self)->timeout, answered);
}

static ph_outcome read_answer(const server_reply *reply, server_capabilities *server)
{
    row_reader reader = {.rest = reply->http.body};
    read_version(&reader, server);
    row_read_text(&reader, server->time_zone, sizeof server->time_zone);
    server->has_markers = row_read_uint64(&reader);
    profile_read(&server->profile, &reader);
    server->signs_replies = reply->headers.is_signed;
    return judge(reply, &reader, server);
}

/* The value that a setting is sent with to see whether it arrives; NULL if it is not sent. */
static const char *test_value(const user_profile *profile, const forced_setting *setting)
{
    const char *value = setting->value;
    if (strcmp(setting->name, "insert_deduplication_token") == 0)
        value = TEST_TOKEN;
    if (strcmp(setting->name, "async_insert") == 0)
        value = "0";
    return value && profile_allows(profile, setting->name, value) ? value : NULL;
}

static bool have_all_arrived(const user_profile *before, const user_profile *after)
{
    for (const forced_setting *each = forced_settings; each->name; each++) {
        const char *sent = test_value(before, each);
        if (sent && strcmp(profile_result(after, each->name, NULL), sent) != 0)
            return false;
    }
    return true;
}

static void on_answer_with_settings(job *self, const server_reply *reply)
{
    server_capabilities *found = &((capabilities_job *)self)->found;
    server_capabilities seen;
    ph_outcome outcome = read_answer(reply, &seen);
    if (outcome.kind == PH_DONE) {
        found->drops_parameters = !have_all_arrived(&found->profile, &seen.profile);
        self->client->server = *found;
        self->client->capabilities_expire = ph_now() + CAPABILITIES_LIFE;
    }
    finish(self, &outcome);
}

static void on_answer(job *self, const server_reply *reply)
{
    server_capabilities *found = &((capabilities_job *)self)->found;
    ph_outcome outcome = read_answer(reply, found);
    if (outcome.kind != PH_DONE) {
        finish(self, &outcome);
        return;
    }
    for (const forced_setting *each = forced_settings; each->name; each++)
        if (test_value(&found->profile, each))
            job_parameter(self, each->name, test_value(&found->profile, each));
    ask(self, on_answer_with_settings);
}

/* ---- The first contact, in words that even a very old server understands ---- */

static void on_version(job *self, const server_reply *reply)
{
    server_capabilities *found = &((capabilities_job *)self)->found;
    row_reader reader = {.rest = reply->http.body};
    read_version(&reader, found);
    ph_outcome outcome = judge(reply, &reader, found);
    if (outcome.kind == PH_DONE || outcome.code == CODE_CANNOT_CACHE_RESULT)
        ask(self, on_answer);
    else
        finish(self, &outcome);
}

static void ask_for_version(job *self)
{
    ph_buf sql = {0};
    ph_sql_add(&sql, "SELECT version() FORMAT RowBinary");
    job_query(self, &sql);
    job_send(self, ((capabilities_job *)self)->timeout, on_version);
}

void capabilities_read(ph_table *table, ph_ms timeout, ph_outcome_fn *done, void *context)
{
    capabilities_job *task = job_new(sizeof *task, table);
    task->timeout = timeout;
    task->done = done;
    task->context = context;
    if (table->client->server.version_number)
        ask(&task->job, on_answer);
    else
        ask_for_version(&task->job);
}
