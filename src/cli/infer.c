/* pubhouse infer: prints a CREATE TABLE for the messages of a file or of the subscription. */
#include "pubhouse/infer.h"

#include "commands.h"
#include "print.h"
#include "process.h"

#include <errno.h>
#include <unistd.h>

/* The functions that fail fill `error`. Those that return an int return the exit status. */
struct inference {
    const struct call *call;
    struct process process;
    ph_clients *clients;
    ph_dry_run *run;
    ph_reader *reader;
    ph_changes *changes;
    ph_sample sample;
    ph_buf sql;
    ph_error error;
};

/* ---- The sample ---- */

static int read_input(struct inference *self)
{
    const struct call *call = self->call;
    ph_input_settings settings = input_settings_of(call);
    ph_input *input = ph_input_new(&settings, &self->error);
    if (!input)
        return CLI_MISUSE;
    ph_sample_init(&self->sample, call->sample ? call->sample : SIZE_MAX, call->config);
    bool is_read = ph_sample_read(&self->sample, input, &self->error);
    ph_input_free(input);
    if (!is_read)
        return CLI_FAILURE;
    if (self->sample.unread_line)
        ph_buf_printf(&self->sql,
                      "-- The input was not read from %s %zu on. A sample holds at most 64"
                      " MiB, and half of maxBufferedBytes.\n",
                      ph_input_unit(&settings), self->sample.unread_line);
    if (self->sample.count || call->config->payload.schema_file)
        return CLI_SUCCESS;
    ph_fail(&self->error, "the input has no messages; name a file of them, or set"
                          " inputSubscription to sample that");
    return CLI_FAILURE;
}

static bool pull_sample(struct inference *self)
{
    const struct call *call = self->call;
    if (!ph_clients_open_pubsub(self->clients, 1, &self->error))
        return false;
    ph_sample_init(&self->sample, call->sample ? call->sample : PH_DEFAULT_SAMPLE_COUNT,
                   call->config);
    ph_signals_catch(&self->process.signals, self->process.loop, CLI_SUCCESS);
    print_note("Sampling up to %zu messages of %s. They are nacked, which spends one delivery"
               " attempt of each.",
               self->sample.wanted, call->config->input_subscription);
    bool is_pulled = process_sample(&self->process, self->clients, &self->sample, &self->error);
    ph_signals_release(&self->process.signals); /* from here on, there is nothing to nack */
    if (is_pulled && !self->sample.count && !call->config->payload.schema_file)
        return ph_fail(&self->error, "no message came; " PH_EMPTY_SAMPLE_HINT
                                     ". Or name a file of messages: pubhouse infer FILE");
    return is_pulled;
}

/* With schemaFile, the sample may be empty. */
static int take_sample(struct inference *self)
{
    const struct call *call = self->call;
    bool names_stdin = ph_texts_equal(first_input(call), "-");
    if (call->input_count && !names_stdin)
        return read_input(self);
    if (!names_stdin && call->config->input_subscription && !call->whole)
        return pull_sample(self) ? CLI_SUCCESS : CLI_FAILURE;
    bool has_stdin = names_stdin || !isatty(STDIN_FILENO);
    if (call->config->payload.schema_file && (!has_stdin || ph_stdin_is_empty()))
        return CLI_SUCCESS;
    if (has_stdin)
        return read_input(self);
    ph_fail(&self->error, "name a file of messages, or set inputSubscription to sample that");
    return CLI_MISUSE;
}

/* ---- The command ---- */

static bool open_message(void *context, const ph_message *message, ph_error *error)
{
    struct inference *self = context;
    return process_open(&self->process, self->run, message, error);
}

static bool start(struct inference *self, const ph_config *config)
{
    self->clients = ph_clients_new(self->process.loop, NULL, config);
    self->run = ph_dry_run_new(self->clients, false);
    self->reader = ph_dry_run_start(self->run, &self->error);
    return self->reader != NULL;
}

static void stop(struct inference *self)
{
    ph_dry_run_free(self->run);
    ph_clients_free(self->clients);
}

static int print_tables(struct inference *self)
{
    bool has_lines =
        !self->call->whole && self->call->config->payload.encoding != PH_PAYLOAD_ENCODING_CONTAINER;
    ph_infer_input input = {
        .messages = self->sample.messages,
        .count = self->sample.count,
        .lines = has_lines ? self->sample.lines : NULL,
        .reader = self->reader,
        .open = open_message,
        .context = self,
    };
    ph_config *config = self->call->configs->items[0];
    self->changes = ph_changes_set_up(config, &input);
    if (self->changes) {
        stop(self);
        if (!start(self, config))
            return CLI_MISUSE;
        input.reader = self->reader;
    }
    ph_infer_result result = ph_infer(config, &input, self->changes, &self->sql, &self->error);
    if (result != PH_INFERRED)
        return result == PH_INFER_BAD_SETTINGS ? CLI_MISUSE : CLI_FAILURE;
    if (fputs(ph_buf_text(&self->sql), stdout) != EOF && fflush(stdout) != EOF)
        return CLI_SUCCESS;
    ph_fail(&self->error, "cannot write the statement: %s", strerror(errno));
    return CLI_FAILURE;
}

int infer_command(const struct call *call)
{
    struct inference self = {.call = call};
    process_init(&self.process);
    int status = start(&self, call->config) ? take_sample(&self) : CLI_MISUSE;
    if (status == CLI_SUCCESS)
        status = print_tables(&self);
    if (status != CLI_SUCCESS)
        print_note("%s", self.error.text);

    stop(&self);
    ph_changes_free(self.changes);
    process_done(&self.process);
    ph_sample_done(&self.sample);
    ph_buf_done(&self.sql);
    return status;
}
