/* `pubhouse infer`: prints a CREATE TABLE for the messages of a file or of the subscription. */
#include "pubhouse/infer.h"

#include "input.h"
#include "pubhouse/service/clients.h"
#include "pubhouse/service/settings.h"
#include "sample.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

typedef struct {
    const cli_call *call;
    cli_sample sample;
    ph_buf lines; /* a size_t for each message that is a line of the input */
    ph_buf sql;
    ph_error error;
} inference;

static void say(const char *text)
{
    ph_buf line = {0};
    ph_buf_add_printable(&line, ph_str_of(text));
    fprintf(stderr, "%s\n", ph_buf_text(&line));
    ph_buf_done(&line);
}

/* These return an exit status, and fill `error` unless that is CLI_SUCCESS. */

static int read_input(inference *self)
{
    const cli_call *call = self->call;
    cli_input input;
    if (!cli_input_open(&input, call, &self->error))
        return CLI_MISUSE;
    size_t wanted = call->sample ? call->sample : SIZE_MAX;
    for (const ph_message *message;
         self->sample.count < wanted && (message = cli_input_next(&input));) {
        if (cli_sample_is_full(&self->sample, wanted, call->config)) {
            ph_buf_printf(&self->sql,
                          "-- The input was not read from line %zu on. A sample holds at most 64"
                          " MiB, and half of maxBufferedBytes.\n",
                          input.line);
            break;
        }
        cli_sample_add(&self->sample, message);
        if (!call->whole)
            ph_buf_add(&self->lines, &input.line, sizeof input.line);
    }
    bool is_read = cli_input_close(&input, &self->error);
    if (is_read && !self->sample.count)
        is_read = ph_fail(&self->error, "the input has no messages; name a file of them, or set"
                                        " inputSubscription to sample that");
    return is_read ? CLI_SUCCESS : CLI_FAILURE;
}

static bool pull(inference *self, cli_session *session)
{
    const ph_config *config = session->config;
    unsigned wanted = self->call->sample ? self->call->sample : CLI_DEFAULT_SAMPLE;
    ph_pubsub_settings one_stream = ph_pubsub_settings_of(config);
    one_stream.streams = 1;
    ph_pubsub *pubsub = ph_pubsub_new(session->loop, session->http, &one_stream, &self->error);
    if (!pubsub)
        return false;
    fprintf(stderr,
            "Sampling up to %u messages of %s. They are nacked, which spends one"
            " delivery attempt of each.\n",
            wanted, config->input_subscription);
    bool is_pulled = cli_sample_pull(&self->sample, wanted, session, pubsub, &self->error);
    ph_pubsub_free(pubsub);
    return is_pulled &&
           (self->sample.count ||
            ph_fail(&self->error, "no message came; " CLI_EMPTY_SAMPLE_ADVICE
                                  ". Or name a file of messages: pubhouse infer FILE"));
}

static int read_subscription(inference *self)
{
    ph_config without_server = *self->call->config;
    without_server.clickhouse_password_file = NULL;
    cli_session session;
    sigset_t signals;
    sigprocmask(SIG_SETMASK, NULL, &signals);
    bool is_read = cli_session_open(&session, &without_server, &self->error);
    cli_catch_signals(&session);
    is_read = is_read && pull(self, &session);
    cli_session_close(&session);
    sigprocmask(SIG_SETMASK, &signals, NULL); /* from here on, there is nothing to nack */
    return is_read ? CLI_SUCCESS : CLI_FAILURE;
}

static int read_sample(inference *self)
{
    const cli_call *call = self->call;
    if (call->input || call->input_is_stdin)
        return read_input(self);
    if (call->config->input_subscription && !call->whole)
        return read_subscription(self);
    if (!isatty(STDIN_FILENO))
        return read_input(self);
    ph_fail(&self->error, "name a file of messages, or set inputSubscription to sample that");
    return CLI_MISUSE;
}

struct fetch {
    inference *inference;
    ph_schema_store *store;
    ph_schema_tag tag;
    bool is_answered;
    bool has_failed;
};

static void add_revision(void *context, const ph_revision_answer *answer)
{
    struct fetch *fetch = context;
    fetch->is_answered = true;
    if (answer->kind == PH_REVISION_FOUND)
        ph_schema_store_add(fetch->store, &fetch->tag, answer->definition, answer->root_message);
    else if (answer->kind != PH_REVISION_UNAVAILABLE)
        ph_schema_store_add_missing(fetch->store, &fetch->tag, answer->error);
    else
        fetch->has_failed =
            !ph_fail(&fetch->inference->error, "cannot fetch the schema: %s", answer->error);
}

static bool fetch_schemas(inference *self, ph_reader *reader)
{
    ph_loop *loop = ph_loop_new();
    ph_http *http = ph_http_new(loop);
    ph_clients *clients = ph_clients_new(loop, http, self->call->config);
    ph_schema_port port = ph_clients_schema_port(clients);
    struct fetch fetch = {.inference = self, .store = ph_reader_schemas(reader)};
    for (size_t i = 0; i < self->sample.count && !fetch.has_failed; i++) {
        fetch.tag = ph_schema_tag_of(&self->sample.messages[i]);
        if (!fetch.tag.name.size || ph_schema_store_has(fetch.store, &fetch.tag))
            continue;
        if (ph_reader_open(reader, &self->sample.messages[i], SIZE_MAX) == PH_READER_OPEN) {
            ph_reader_close(reader);
            continue;
        }
        fetch.is_answered = false;
        port.fetch(port.context, fetch.tag.name, fetch.tag.revision, add_revision, &fetch);
        ph_loop_run_until(loop, &fetch.is_answered);
    }
    ph_clients_free(clients);
    ph_http_free(http);
    ph_loop_free(loop);
    return !fetch.has_failed;
}

static int print_tables(inference *self, ph_reader *reader)
{
    ph_infer_input input = {
        .messages = self->sample.messages,
        .count = self->sample.count,
        .lines = (const void *)self->lines.data,
        .reader = reader,
    };
    if (!fetch_schemas(self, reader))
        return CLI_FAILURE;
    ph_infer_result result = ph_infer(self->call->config, &input, &self->sql, &self->error);
    if (result != PH_INFERRED)
        return result == PH_INFER_BAD_SETTINGS ? CLI_MISUSE : CLI_FAILURE;
    if (fputs(ph_buf_text(&self->sql), stdout) != EOF && fflush(stdout) != EOF)
        return CLI_SUCCESS;
    ph_fail(&self->error, "cannot write the statement: %s", strerror(errno));
    return CLI_FAILURE;
}

int cli_infer(const cli_call *call)
{
    const ph_config *config = call->config;
    inference self = {.call = call};
    ph_record_rules rules = ph_record_rules_of(config);
    ph_reader *reader =
        ph_reader_new(&rules, ph_max_unpacked(config->max_buffered_bytes), &self.error);
    int status = reader ? read_sample(&self) : CLI_MISUSE;
    if (status == CLI_SUCCESS)
        status = print_tables(&self, reader);
    if (status != CLI_SUCCESS)
        say(self.error.text);
    ph_reader_free(reader);
    cli_sample_done(&self.sample);
    ph_buf_done(&self.lines);
    ph_buf_done(&self.sql);
    return status;
}
