/* pubhouse check: tries all that `run` needs, and prints every finding. */
#include "check_fields.h"
#include "check_sample.h"
#include "commands.h"
#include "print.h"
#include "process.h"
#include "pubhouse/monitor.h"
#include "pubhouse/service/settings.h"

#include <stdlib.h>

struct check {
    const ph_config *config;
    struct process process;
    ph_clients *clients;
    ph_decoder *decoder;  /* NULL if schemaFile is unusable */
    unsigned sample_size; /* 0: no sample is taken */
    cli_sample sample;

    /* BRIDGE, for sample.h, check_sample.h and check_fields.h: goes with session.h. */
    cli_session session;
    cli_destinations destinations;
    cli_schemas schemas;
};

/* BRIDGE */
static void bridge(struct check *self)
{
    const struct process *process = &self->process;
    self->session = (cli_session){self->config, process->loop, process->http,
                                  ph_clients_clickhouse(self->clients), .alarm = process->alarm};
    self->schemas = (cli_schemas){self->config, process->loop, process->http,
                                  .pubsub = ph_clients_pubsub(self->clients)};
    const ph_destination *targets = ph_clients_targets(self->clients);
    size_t count = targets ? self->config->target_count : 0;
    self->destinations =
        (cli_destinations){ph_alloc_zero(count, sizeof(cli_destination)), .target_count = count};
    for (size_t i = 0; i < count; i++)
        self->destinations.targets[i] =
            (cli_destination){{targets[i].table, .subject = targets[i].subject}, targets[i].target};
}

/* ---- Routes ---- */

static void add_condition(ph_buf *words, const ph_condition *condition)
{
    ph_buf_printf(words, "%s%s is ", ph_source_prefix(condition->source.kind),
                  condition->source.text);
    for (size_t i = 0; i < condition->value_count; i++)
        ph_buf_printf(words, "%s\"%s\"", i ? " or " : "", condition->values[i]);
    if (condition->matches_null)
        ph_buf_printf(words, "%smissing or null", condition->value_count ? " or " : "");
}

static void print_route(const ph_config *config, size_t index)
{
    const ph_route *route = &config->routes[index];
    ph_buf words = {0};
    if (!route->condition_count)
        ph_buf_add_text(&words, index ? "every other record" : "every record");
    for (size_t i = 0; i < route->condition_count; i++) {
        ph_buf_add_text(&words, i ? ", and " : "a record whose ");
        add_condition(&words, &route->conditions[i]);
    }
    if (route->drop)
        ph_buf_add_text(&words, " is dropped");
    else
        ph_buf_printf(&words, " goes to %s.%s", config->targets[route->target].database,
                      config->targets[route->target].table);
    char *subject = ph_format("route %zu", index + 1);
    print_line("using", subject, ph_buf_text(&words));
    free(subject);
    ph_buf_done(&words);
}

static void print_routes(const ph_config *config)
{
    for (size_t i = 0; i < config->route_count; i++)
        print_route(config, i);
    if (config->route_count && config->routes[config->route_count - 1].condition_count)
        print_line("using", "no route", "every other record is a dead letter");
}

/* ---- Tables ---- */

static void add_column(struct grid *grid, const ph_column *column, const ph_row_layout *layout)
{
    for (const ph_written_column *each = layout->columns; each < layout->columns + layout->count;
         each++) {
        if (strcmp(each->name, column->name) != 0)
            continue;
        char *filling = ph_filling_in_words(each);
        grid_add(grid, (const char *[]){column->name, column->type, filling,
                                        ph_absence_in_words(each->absence)});
        free(filling);
        return;
    }
    grid_add(grid, (const char *[]){column->name, column->type, "the server", "-"});
}

static void print_columns(void *context, const ph_schema *schema, const ph_row_layout *layout)
{
    (void)context;
    struct grid grid = {0};
    grid_add(&grid, (const char *[]){"COLUMN", "TYPE", "FILLED FROM", "IF MISSING"});
    for (size_t i = 0; i < schema->count; i++)
        add_column(&grid, &schema->columns[i], layout);
    grid_print(&grid);
}

static bool check_tables(struct check *self)
{
    ph_error error;
    if (!ph_clients_open_clickhouse(self->clients, &error))
        return print_error("ClickHouse", error.text, NULL);
    return process_pass(&self->process,
                        ph_preflight_tables(self->clients, print_reporter(), print_columns));
}

/* ---- Schemas and messages ---- */

static bool check_decoder(struct check *self)
{
    const ph_config *config = self->config;
    ph_error error;
    self->decoder =
        ph_decoder_new(&config->payload, ph_max_unpacked(config->max_buffered_bytes), &error);
    if (!self->decoder)
        return print_error("schema", error.text, NULL);
    if (ph_decoder_shape(self->decoder))
        print_line("ok", "schema", config->payload.schema_file);
    return true;
}

static bool pull_sample(struct check *self)
{
    ph_error text;
    ph_fail(&text, "up to %u messages are nacked, which spends one delivery attempt of each",
            self->sample_size);
    print_line("using", "sample", text.text);
    cli_catch_signals(&self->session);
    bool is_pulled = cli_sample_pull(&self->sample, self->sample_size, &self->session,
                                     ph_clients_pubsub(self->clients), &text);
    self->process.stop_asked = self->session.stop_asked; /* BRIDGE */
    if (!is_pulled)
        return print_error("subscription", text.text, NULL);
    print_line("ok", "subscription", self->config->input_subscription);
    if (!self->sample.count)
        print_warning("sample", "no message came", CLI_EMPTY_SAMPLE_ADVICE);
    return true;
}

/* That of schemaFile, or else that of the first sampled message that can be read; or NULL. */
static const ph_shape *shape_of_messages(struct check *self)
{
    const ph_shape *shape = ph_decoder_shape(self->decoder);
    for (size_t i = 0; !shape && i < self->sample.count; i++) {
        ph_refusal refusal;
        ph_open_result result =
            cli_open_message(&self->schemas, self->decoder, &self->sample.messages[i], &refusal);
        if (result == PH_OPEN_NEEDS_SCHEMA)
            return NULL;
        if (result == PH_OPENED) {
            shape = ph_decoder_shape(self->decoder);
            ph_decoder_close(self->decoder);
        }
    }
    return shape;
}

static void warn_of_named_schema(const cli_sample *sample)
{
    for (size_t i = 0; i < sample->count; i++) {
        if (ph_schema_tag_of(&sample->messages[i]).name.size) {
            print_warning("sample", "its messages name a schema, but payloadFormat is json",
                          "set payloadFormat to avro or protobuf");
            return;
        }
    }
}

static bool check_schema(struct check *self, bool reaches_pubsub)
{
    const ph_config *config = self->config;
    ph_message_schema *of_topic = NULL;
    bool good = !reaches_pubsub ||
                process_pass(&self->process,
                             ph_preflight_topic_schema(self->clients, print_reporter(), &of_topic));
    if (config->payload.format == PH_FORMAT_JSON)
        warn_of_named_schema(&self->sample);
    if (config->payload.format == PH_FORMAT_JSON || config->payload.format == PH_FORMAT_RAW)
        return good;
    const ph_shape *shape = of_topic ? of_topic->shape : shape_of_messages(self);
    if (shape)
        good &= check_fields(config, &self->destinations, shape);
    ph_message_schema_free(of_topic);
    return good;
}

static bool check_subscription(struct check *self)
{
    ph_error error;
    bool is_open = ph_clients_open_pubsub(self->clients, 1, &error);
    bridge(self);
    if (!is_open)
        return print_error("Pub/Sub", error.text, NULL);
    print_line("using", "Pub/Sub", ph_pubsub_description(ph_clients_pubsub(self->clients)));
    if (self->sample_size)
        return pull_sample(self);
    return process_pass(&self->process, ph_preflight_subscription(self->clients, print_reporter()));
}

static bool check_messages(struct check *self)
{
    struct process *process = &self->process;
    bool can_pull = check_subscription(self);
    bool good = can_pull;
    if (ph_clients_publisher(self->clients))
        good &= process_pass(process, ph_preflight_topic(self->clients, print_reporter()));
    if (self->decoder && !process->stop_asked)
        good &= check_schema(self, can_pull);
    if (self->sample.count && !process->stop_asked)
        good &= check_sample(&self->sample, &self->session, &self->destinations, self->decoder,
                             &self->schemas);
    return good && !process->stop_asked;
}

/* ---- The rest ---- */

static void check_batching(const ph_config *config, const ph_target *target)
{
    char *subject = config->route_count ? ph_format("batches of %s close", target->table)
                                        : ph_strdup("batches close");
    char *words = ph_batching_in_words(target);
    print_line("ok", subject, words);
    free(subject);
    free(words);
    if (!ph_batching_of(target->window_seconds, target->batch_row_count).window)
        print_warning("batches", "on a quiet subscription, rows wait until the batch is full",
                      "set windowSeconds too");
}

/* Only a warning, since the service itself may be what is listening. */
static void check_listening(const struct check *self)
{
    ph_error error;
    ph_monitor_settings settings = ph_monitor_settings_of(self->config);
    ph_monitor *monitor = ph_monitor_new(self->process.loop, &settings, NULL, NULL, &error);
    if (monitor)
        print_line("ok", "metrics", self->config->metrics_listen);
    else
        print_warning("metrics", error.text,
                      "unless this pipeline is running, change metricsListen");
    ph_monitor_free(monitor);
}

static bool check_all(struct check *self, unsigned sample_size)
{
    const ph_config *config = self->config;
    ph_review_settings(config, print_reporter());
    print_routes(config);
    bool good = check_tables(self);
    good &= check_decoder(self);
    if (good)
        self->sample_size = sample_size;
    else if (sample_size)
        print_warning("sample", "none is taken until the errors above are fixed", NULL);
    good &= check_messages(self);
    for (size_t i = 0; i < config->target_count; i++)
        check_batching(config, &config->targets[i]);
    if (config->metrics_listen)
        check_listening(self);
    return good;
}

int cli_check(const cli_call *call)
{
    struct check self = {.config = call->config};
    process_init(&self.process);
    self.clients = ph_clients_new(self.process.loop, self.process.http, self.config);
    bool good = check_all(&self, call->sample);
    cli_schemas_done(&self.schemas);          /* BRIDGE */
    ph_watch_free(self.session.signal_watch); /* BRIDGE */
    free(self.destinations.targets);          /* BRIDGE */
    ph_decoder_free(self.decoder);
    cli_sample_done(&self.sample);
    ph_clients_free(self.clients);
    process_done(&self.process);
    puts(good ? "\nReady to run." : "\nNot ready: fix the errors above.");
    return good ? CLI_SUCCESS : CLI_FAILURE;
}
