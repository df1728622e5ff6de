/* pubhouse check: tries all that `run` needs, and prints every finding. */
#include "commands.h"
#include "print.h"
#include "process.h"
#include "pubhouse/service/outline.h"
#include "pubhouse/service/survey.h"

#include <inttypes.h>
#include <stdlib.h>

struct check {
    const ph_config *config;
    struct process *process;
    ph_clients *clients;
    ph_dry_run *run;
    ph_digest *digest;
    ph_reader *reader; /* NULL if schemaFile is unusable */
    ph_sample sample;  /* it wants no messages if none is taken */
};

/* ---- Tables ---- */

static void add_column(struct grid *grid, const ph_column *column, const ph_row_layout *layout)
{
    for (const ph_written_column *each = layout->columns; each < layout->columns + layout->count;
         each++) {
        if (strcmp(each->name, column->name) != 0)
            continue;
        char *filling = ph_filling_in_words(each);
        GRID_ADD(grid, column->name, column->type, filling, ph_absence_in_words(each->absence));
        free(filling);
        return;
    }
    GRID_ADD(grid, column->name, column->type, "the server", "-");
}

static void add_grid(ph_digest *digest, const char *subject, const char *heading, struct grid *grid)
{
    char *block = grid_to_text(grid);
    ph_digest_add(
        digest,
        &(ph_remark){.label = "using", .subject = subject, .text = heading, .block = block});
    free(block);
}

static void show_columns(void *digest, const char *subject, const ph_schema *schema,
                         const ph_row_layout *layout)
{
    struct grid grid = {0};
    GRID_ADD(&grid, "COLUMN", "TYPE", "FILLED FROM", "IF MISSING");
    for (size_t i = 0; i < schema->count; i++)
        add_column(&grid, &schema->columns[i], layout);
    add_grid(digest, subject, ph_digest_groups(digest) ? "these columns" : NULL, &grid);
}

static bool check_tables(struct check *self)
{
    ph_error error;
    if (!ph_clients_open_clickhouse(self->clients, &error))
        return print_error("ClickHouse", error.text);
    ph_clickhouse_begin_dry_run(ph_clients_clickhouse(self->clients), print_statement, NULL);
    ph_reporter reporter = ph_digest_reporter(self->digest);
    bool good =
        process_pass(self->process, ph_preflight_tables(self->clients, reporter, show_columns));
    ph_digest_flush(self->digest);
    return good;
}

/* ---- The sample ---- */

static bool pull_sample(struct check *self)
{
    ph_error text;
    ph_fail(&text, "up to %zu messages are nacked, which spends one delivery attempt of each",
            self->sample.wanted);
    print_line("using", "sample", text.text);
    ph_signals_catch(&self->process->signals, self->process->loop, CLI_SUCCESS);
    if (!process_sample(self->process, self->clients, &self->sample, &text))
        return print_error("subscription", text.text);
    print_line("ok", "subscription", self->config->input_subscription);
    if (!self->sample.count)
        print_warning("sample", "no message came", PH_EMPTY_SAMPLE_HINT);
    return true;
}

static void print_counts(const ph_config *config, ph_survey *survey)
{
    const ph_dry_counts *counts = ph_dry_run_counts(survey->run);
    const ph_record_counts *records = &counts->records;
    putchar('\n');
    print_count(counts->messages, "messages sampled");
    print_count(counts->messages - counts->failed_messages, "fit");
    print_count(counts->failed_messages, "would be dead letters");
    if (config->payload.split) {
        print_count(records->rows, "records would be rows");
        print_count(records->failed - records->unreadable, "records would fail");
    }
    print_count_if_any(records->dropped, "would be dropped, as the settings say");
    print_error_groups("Errors, by kind:", &survey->errors);
    print_error_groups("Values that onError would drop:", &survey->dropped_values);
    putchar('\n');
}

static void print_first_rows(struct check *self, const char *subject, ph_row_preview *preview)
{
    ph_buf text = {0};
    ph_error error;
    process_await(self->process, ph_row_preview_render(preview, false, &text));
    if (ph_row_preview_has_rendered(preview, &error)) {
        print_line("sample", subject, "the first rows would be");
        print_text(ph_buf_str(&text));
    } else {
        print_warning(subject, error.text, NULL);
    }
    ph_buf_done(&text);
}

static void print_surveyed_tables(struct check *self, const ph_survey *survey)
{
    const ph_dry_table *table;
    ph_survey_review_tables(survey, self->digest);
    for (size_t i = 0; (table = ph_dry_tables_at(survey->tables, i)); i++)
        if (ph_row_preview_count(table->preview) && !self->process->signals.stop_asked)
            print_first_rows(self, table->subject, table->preview);
}

static bool survey_sample(struct check *self, ph_survey *survey)
{
    ph_error error;
    if (!ph_survey_take(survey, &self->sample, &error))
        return print_error("sample", error.text);
    print_counts(self->config, survey);
    print_surveyed_tables(self, survey);

    const ph_dry_counts *counts = ph_dry_run_counts(survey->run);
    if (counts->failed_messages == 0)
        return true;
    ph_fail(&error, "%" PRIu64 " of %" PRIu64 " messages would be dead letters",
            counts->failed_messages, counts->messages);
    return print_error("sample", error.text);
}

static bool check_sample(struct check *self)
{
    ph_survey survey;
    bool good = ph_survey_init(&survey, self->clients, self->run,
                               process_dry_settings(self->process, stdout), print_reporter()) &&
                survey_sample(self, &survey);
    ph_survey_done(&survey);
    return good;
}

/* ---- Schemas and messages ---- */

static bool check_schema_file(struct check *self)
{
    ph_error error;
    self->reader = ph_dry_run_start(self->run, &error);
    if (!self->reader)
        return print_error("schema", error.text);
    if (ph_reader_shape(self->reader))
        print_line("ok", "schema", self->config->payload.schema_file);
    return true;
}

/* That of schemaFile, or else that of the first sampled message that can be read. NULL without one,
 * or if the sample also has plain JSON, which may fill other columns. */
static const ph_shape *shape_of_messages(struct check *self)
{
    if (self->config->payload.format == PH_FORMAT_UNSET && !ph_sample_names_schemas(&self->sample))
        return NULL;
    const ph_shape *shape = ph_reader_shape(self->reader);
    for (size_t i = 0; !shape && i < self->sample.count; i++) {
        ph_error error;
        if (!process_open(self->process, self->run, &self->sample.messages[i], &error))
            return NULL;
        shape = ph_reader_shape(self->reader);
        ph_reader_close(self->reader);
    }
    return shape;
}

static void warn_of_unused_schema(struct check *self)
{
    const char *advice = NULL;
    for (size_t i = 0; !advice && i < self->sample.count; i++) {
        if (!process_open(self->process, self->run, &self->sample.messages[i], &(ph_error){0}))
            return;
        advice = ph_reader_schema_advice(self->reader);
        ph_reader_close(self->reader);
    }
    if (advice)
        print_warning("sample", "its messages name a schema, but are read as plain JSON", advice);
}

static void add_pairing(struct grid *grid, const ph_pairing *pairing)
{
    const char *optional = pairing->is_optional ? ", optional" : "";
    char *type = pairing->shape ? ph_format("%s%s", pairing->shape->type_name,
                                            pairing->is_repeated ? ", repeated" : optional)
                                : ph_strdup("not in the schema");
    const ph_written_column *column = pairing->column;
    GRID_ADD(grid, column->name, column->type, pairing->field, type);
    free(type);
}

static void show_pairings(void *digest, const char *subject, const ph_pairing *pairings,
                          size_t count)
{
    struct grid grid = {0};
    GRID_ADD(&grid, "COLUMN", "TYPE", "FIELD", "FIELD'S TYPE");
    for (size_t i = 0; i < count; i++)
        add_pairing(&grid, &pairings[i]);
    add_grid(digest, subject, "these fields of the schema", &grid);
}

static bool check_schema(struct check *self, bool reaches_pubsub)
{
    const ph_config *config = self->config;
    ph_message_schema *of_topic = NULL;
    bool good = !reaches_pubsub ||
                process_pass(self->process,
                             ph_preflight_topic_schema(self->clients, print_reporter(), &of_topic));
    if (ph_format_is_json(config->payload.format))
        warn_of_unused_schema(self);
    if (config->payload.format == PH_FORMAT_JSON || config->payload.format == PH_FORMAT_RAW)
        return good;
    const ph_shape *shape = of_topic ? of_topic->shape : shape_of_messages(self);
    if (shape)
        good &=
            ph_review_fields(self->clients, shape, ph_digest_reporter(self->digest), show_pairings);
    ph_digest_flush(self->digest);
    ph_message_schema_free(of_topic);
    return good;
}

static bool check_subscription(struct check *self)
{
    ph_error error;
    if (!ph_clients_open_pubsub(self->clients, 1, &error))
        return print_error("Pub/Sub", error.text);
    print_line("using", "Pub/Sub", ph_pubsub_description(ph_clients_pubsub(self->clients)));
    if (self->sample.wanted)
        return pull_sample(self);
    return process_pass(self->process, ph_preflight_subscription(self->clients, print_reporter()));
}

static bool check_messages(struct check *self)
{
    struct process *process = self->process;
    bool can_pull = check_subscription(self);
    bool good = can_pull;
    if (ph_clients_pubsub(self->clients) && self->config->dead_letter_topic)
        good &= process_pass(process, ph_preflight_topic(self->clients, print_reporter()));
    if (self->reader && !process->signals.stop_asked)
        good &= check_schema(self, can_pull);
    if (self->sample.count && !process->signals.stop_asked)
        good &= check_sample(self);
    return good && !process->signals.stop_asked;
}

/* ---- The rest ---- */

/* Only a warning, since the service itself may be what is listening. */
static void check_listening(const ph_config *config)
{
    ph_error error;
    if (ph_monitor_can_listen(config->metrics_listen, &error))
        print_line("ok", "metrics", config->metrics_listen);
    else
        print_warning("metrics", error.text,
                      "unless this pipeline is running, change metricsListen");
}

static bool check_online(struct check *self, unsigned sample_size)
{
    bool good = check_tables(self);
    good &= check_schema_file(self);
    if (good)
        ph_sample_init(&self->sample, sample_size, self->config);
    else if (sample_size)
        print_warning("sample", "none is taken until the errors above are fixed", NULL);
    return check_messages(self) && good;
}

static bool check_pipeline(const struct call *call, struct process *process,
                           const ph_config *config)
{
    struct check self = {.config = config, .process = process};
    self.clients = ph_clients_new(process->loop, NULL, config);
    self.run = ph_dry_run_new(self.clients, true);
    self.digest = ph_digest_new(config, print_remark);
    ph_log_set_pipeline(config->name);
    ph_review_settings(config, print_reporter());
    ph_outline_routes(config, self.digest);
    bool good = call->offline ? check_schema_file(&self) : check_online(&self, call->sample);
    ph_outline_batching(config, self.digest);
    ph_digest_free(self.digest);
    ph_log_set_pipeline(NULL);
    ph_dry_run_free(self.run);
    ph_sample_done(&self.sample);
    ph_clients_free(self.clients);
    return good;
}

int check_command(const struct call *call)
{
    if (call->offline && call->sample) {
        print_note("--sample: needs the subscription, so it does not go with --offline");
        return CLI_MISUSE;
    }
    struct process process;
    process_init(&process);
    ph_buf failed = {0};
    for (size_t i = 0; i < call->configs->count; i++) {
        const ph_config *config = call->configs->items[i];
        if (config->name && !process.signals.stop_asked)
            printf("%sPipeline %s\n", i ? "\n" : "", config->name);
        if (process.signals.stop_asked || !check_pipeline(call, &process, config)) {
            ph_buf_separate(&failed, ", ");
            ph_buf_add_text(&failed, ph_pipeline_name(config->name));
        }
    }
    if (call->config->metrics_listen && !call->offline)
        check_listening(call->config);
    process_done(&process);

    bool good = failed.size == 0;
    if (good)
        puts(call->offline ? "\nThe settings are in order. No server was asked."
                           : "\nReady to run.");
    else if (call->config->name)
        printf("\nNot ready: fix the errors above, in %s.\n", ph_buf_text(&failed));
    else
        puts("\nNot ready: fix the errors above.");
    ph_buf_done(&failed);
    return good ? CLI_SUCCESS : CLI_FAILURE;
}
