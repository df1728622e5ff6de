/* pubhouse check: tries all that `run` needs, and prints every finding. */
#include "commands.h"
#include "destinations.h"
#include "pubhouse/monitor.h"
#include "settings.h"

#include <stdlib.h>

#define NACK_TIME (5 * PH_SECOND)

/* Names and errors come from a server, and must not steer a terminal. */
static void print_cell(const char *text, int width)
{
    ph_buf line = {0};
    ph_buf_add_printable(&line, ph_str_of(text));
    printf("%-*s", width, ph_buf_text(&line));
    ph_buf_done(&line);
}

static void print_line(const char *label, const char *subject, const char *text)
{
    printf("%-9s%s: ", label, subject);
    print_cell(text, 0);
    putchar('\n');
    fflush(stdout);
}

static void print_finding(const cli_finding *finding)
{
    print_line(finding->level == PH_LOG_ERROR ? "error" : "warning", finding->subject,
               finding->problem);
    if (finding->fix)
        print_line("", "fix", finding->fix);
}

static void warn(const char *subject, const char *problem, const char *fix)
{
    print_finding(&(cli_finding){PH_LOG_WARN, subject, problem, fix});
}

/* ---- ClickHouse ---- */

enum {
    NAME,
    TYPE,
    SOURCE,
    WHEN_MISSING,
    FIELD_COUNT
};

static const char *field_of(const ph_written_column *column, size_t field)
{
    const char *fields[] = {column->name, column->type, column->source, column->when_missing};
    return fields[field];
}

static void print_column(const ph_written_column *column, const int widths[FIELD_COUNT])
{
    fputs("    ", stdout);
    for (size_t field = NAME; field < FIELD_COUNT; field++) {
        print_cell(field_of(column, field), field == WHEN_MISSING ? 0 : widths[field]);
        fputs(field == WHEN_MISSING ? "\n" : "  ", stdout);
    }
}

static ph_written_column present(const ph_column *column, const ph_row_layout *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        if (strcmp(layout->columns[i].name, column->name) == 0)
            return layout->columns[i];
    return (ph_written_column){column->name, column->type, "the server", .when_missing = "-"};
}

static void print_columns(const ph_schema *schema, const ph_row_layout *layout)
{
    enum {
        WIDEST = 40
    };
    static const ph_written_column heading = {"COLUMN", "TYPE", "FILLED FROM",
                                              .when_missing = "IF MISSING"};
    int widths[FIELD_COUNT] = {0};
    for (size_t i = 0; i <= schema->count; i++) {
        ph_written_column column = i ? present(&schema->columns[i - 1], layout) : heading;
        for (size_t field = NAME; field < FIELD_COUNT; field++)
            widths[field] = PH_MAX(widths[field], (int)strnlen(field_of(&column, field), WIDEST));
    }
    putchar('\n');
    for (size_t i = 0; i <= schema->count; i++) {
        ph_written_column column = i ? present(&schema->columns[i - 1], layout) : heading;
        print_column(&column, widths);
    }
    putchar('\n');
}

static bool check_table(cli_session *session, const cli_destination *destination)
{
    const cli_table *table = &destination->table;
    const ph_table_settings *names = ph_table_settings_of(table->handle);
    ph_converter *converter = cli_read_destination(session, destination, print_finding);
    if (!converter)
        return false;
    bool good = cli_try_table(session, table, ph_converter_layout(converter), print_finding);
    if (good) {
        char *text =
            ph_format("%s.%s, %s, on ClickHouse %s", names->database, names->name,
                      ph_table_engine(table->handle), ph_clickhouse_version(session->clickhouse));
        print_line("ok", table->subject, text);
        free(text);
        cli_warn_of_repeats(table, print_finding);
    }
    if (destination->target)
        print_columns(&ph_table_info_of(table->handle)->schema, ph_converter_layout(converter));
    ph_converter_free(converter);
    return good;
}

static bool check_tables(cli_session *session)
{
    cli_destinations destinations;
    cli_destinations_init(&destinations, session);
    bool good = check_table(session, &destinations.targets[0]);
    bool is_reached = ph_clickhouse_version(session->clickhouse) != NULL;
    for (size_t i = 1; is_reached && i < destinations.target_count; i++)
        good &= check_table(session, &destinations.targets[i]);
    good = good && cli_check_shared_columns(session, &destinations, print_finding);
    if (is_reached && destinations.dead_letters.table.handle)
        good &= check_table(session, &destinations.dead_letters);
    cli_destinations_done(&destinations);
    return good;
}

/* ---- Pub/Sub ---- */

typedef struct {
    cli_pubsub_check check;
    ph_subscriber *subscriber;
} test_pull;

static void on_started(void *context, const ph_error *error)
{
    test_pull *pull = context;
    cli_pubsub_check_ended(&pull->check, error);
    ph_subscriber_set_pulling(pull->subscriber, false);
}

static void nack(void *context, const ph_delivery *delivery)
{
    ph_subscriber_lease(((test_pull *)context)->subscriber, &delivery->ack_id, 1, 0, NULL, NULL);
}

/* The window is a single message, since each that is nacked has spent a delivery attempt. */
static bool check_subscription(cli_session *session, ph_pubsub *pubsub)
{
    test_pull pull = {0};
    ph_budget budget = {.limit = session->config->max_buffered_bytes};
    ph_subscriber_events events = {&pull, on_started, nack, NULL};
    pull.subscriber = ph_subscriber_new(pubsub, (ph_window){1, PH_MIB}, &budget, &events);
    bool good = cli_await_pubsub_check(session, &pull.check, "subscription", print_finding);
    ph_ms deadline = ph_now() + NACK_TIME;
    while (good && !ph_subscriber_is_idle(pull.subscriber) && ph_now() < deadline)
        cli_turn(session, deadline);
    ph_subscriber_free(pull.subscriber);
    if (good)
        print_line("ok", "subscription", session->config->input_subscription);
    return good;
}

static bool check_topic(cli_session *session, ph_pubsub *pubsub)
{
    cli_pubsub_check check = {0};
    ph_publisher *publisher = ph_publisher_new(pubsub);
    ph_publisher_check(publisher, cli_pubsub_check_ended, &check);
    bool good = cli_await_pubsub_check(session, &check, "dead-letter topic", print_finding);
    ph_publisher_free(publisher);
    if (good)
        print_line("ok", "dead-letter topic", session->config->dead_letter_topic);
    return good;
}

static bool check_pubsub(cli_session *session)
{
    ph_pubsub_settings one_stream = cli_pubsub_settings(session->config);
    one_stream.streams = 1;
    ph_error error;
    ph_pubsub *pubsub = ph_pubsub_new(session->loop, session->http, &one_stream, &error);
    if (!pubsub)
        return cli_refuse(print_finding, "Pub/Sub", error.text, NULL);
    print_line("using", "Pub/Sub", ph_pubsub_description(pubsub));
    bool good = check_subscription(session, pubsub);
    if (one_stream.dead_letter_topic)
        good &= check_topic(session, pubsub);
    ph_pubsub_free(pubsub);
    return good;
}

/* ---- The rest ---- */

static void check_batching(const ph_config *config, const ph_target *target)
{
    char *subject = config->route_count ? ph_format("batches of %s close", target->table)
                                        : ph_strdup("batches close");
    char *words = cli_batching_in_words(target);
    print_line("ok", subject, words);
    free(subject);
    free(words);
    if (!ph_batching_of(target->window_seconds, target->batch_row_count).window)
        warn("batches", "on a quiet subscription, rows wait until the batch is full",
             "set windowSeconds too");
}

/* Only a warning, since the service itself may be what is listening. */
static void check_listening(const cli_session *session)
{
    ph_error error;
    ph_monitor_settings settings = cli_monitor_settings(session->config);
    ph_monitor *monitor = ph_monitor_new(session->loop, &settings, NULL, NULL, &error);
    if (monitor)
        print_line("ok", "metrics", session->config->metrics_listen);
    else
        warn("metrics", error.text, "unless this pipeline is running, change metricsListen");
    ph_monitor_free(monitor);
}

int cli_check(const cli_call *call)
{
    cli_session session;
    ph_error error;
    bool good = cli_session_open(&session, call->config, &error)
                    ? check_tables(&session)
                    : cli_refuse(print_finding, "ClickHouse", error.text, NULL);
    good &= check_pubsub(&session);
    for (size_t i = 0; i < call->config->target_count; i++)
        check_batching(call->config, &call->config->targets[i]);
    if (call->config->metrics_listen)
        check_listening(&session);
    cli_session_close(&session);
    puts(good ? "\nReady to run." : "\nNot ready: fix the errors above.");
    return good ? CLI_SUCCESS : CLI_FAILURE;
}
