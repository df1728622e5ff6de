/* pubhouse replay: the pipeline, with the dead-letter table as its source and a tally in place of
 * its dead-letter destinations. */
#include "commands.h"
#include "schemas.h"
#include "wiring.h"

#include <inttypes.h>
#include <stdlib.h>

#define PROGRESS_PERIOD (2 * PH_SECOND)
enum {
    BATCH_ROWS = 100000,
    BATCH_SECONDS = 2,
    MOST_GROUPS = 50,
};

typedef struct {
    char *summary;
    char *example;
    uint64_t count;
} failure_group;

typedef struct {
    cli_session session;
    cli_destinations destinations;
    cli_schemas schemas;
    const cli_call *call;
    ph_budget budget;
    ph_pipeline *pipeline;

    ph_dead_letter_reader *reader;
    bool read_all;
    ph_outcome reading;
    uint64_t read, of_others, view_failures, failing;
    failure_group groups[MOST_GROUPS];
    size_t group_count;
} replay;

/* ---- Ports ---- */

static void count_failure(void *context, ph_str ack_id, const ph_dead_letter *letter, ph_str trace)
{
    (void)ack_id, (void)trace;
    replay *self = context;
    self->failing++;
    for (size_t i = 0; i < self->group_count; i++) {
        if (strcmp(self->groups[i].summary, letter->summary) == 0) {
            self->groups[i].count++;
            return;
        }
    }
    if (self->group_count < MOST_GROUPS)
        self->groups[self->group_count++] =
            (failure_group){ph_strdup(letter->summary), ph_strdup(letter->reason), 1};
}

static void skip_insert(void *table, const ph_insert *insert, ph_outcome_fn *done, void *caller)
{
    (void)table, (void)insert;
    done(caller, &(ph_outcome){.kind = PH_DONE});
}

static void leave_in_table(void *self, ph_str ack_id)
{
    (void)self, (void)ack_id;
}

static bool is_own(const replay *self, const ph_stored_dead_letter *dead_letter)
{
    const cli_destinations *own = &self->destinations;
    for (size_t i = 0; i < own->target_count; i++)
        if (ph_is_own_dead_letter(dead_letter->stack_trace, self->call->config->input_subscription,
                                  ph_table_settings_of(own->targets[i].table.handle)))
            return true;
    return false;
}

static bool on_dead_letter(void *context, const ph_stored_dead_letter *dead_letter)
{
    replay *self = context;
    const ph_message *message = &dead_letter->message;
    self->budget.starved = self->budget.used && message->data.size >= ph_budget_room(&self->budget);
    if (self->budget.starved)
        return false;
    self->read++;
    if (!self->call->all && !is_own(self, dead_letter))
        self->of_others++;
    else if (dead_letter->is_view_failure)
        self->view_failures++;
    else
        ph_pipeline_receive(self->pipeline, &(ph_delivery){.message = *message});
    return true;
}

static void on_read_all(void *context, const ph_outcome *outcome)
{
    replay *self = context;
    self->reading = *outcome;
    self->read_all = true;
}

/* ---- Start-up ---- */

static bool can_read_letters(replay *self)
{
    ph_converter *converter =
        cli_read_destination(&self->session, &self->destinations.dead_letters, cli_log_finding);
    bool good = converter != NULL;
    ph_converter_free(converter);
    return good;
}

static void warn_of_second_run(const replay *self)
{
    if (!self->call->config->deduplicate_messages ||
        !cli_has_identity(self->destinations.dead_letters.table.handle))
        ph_warn("a second replay of the same dead letters would repeat their rows",
                PH_TEXT("fix", "set deduplicateMessages, and give both tables the columns"
                               " _message_id and _publish_time; or use --since next time"));
}

/* The column of the dead-letter table that keeps what `column` is filled from, if that is not the
 * payload. */
static const char *keeper_of(const ph_mapping *mapping, const char *column)
{
    for (size_t i = 0; i < mapping->column_count; i++) {
        const ph_column_settings *each = &mapping->columns[i];
        if (strcmp(each->name, column) != 0 || (!each->source_count && !each->value))
            continue;
        for (size_t j = 0; j < each->source_count; j++)
            if (each->sources[j].kind == PH_SOURCE_ATTRIBUTE)
                return PH_ATTRIBUTES_COLUMN;
        return NULL;
    }
    const ph_metadata_column *metadata = ph_metadata_column_named(column);
    return metadata && metadata->is_of_message ? metadata->name : NULL;
}

static void warn_of_lost_metadata(const replay *self, const cli_destination *target)
{
    const ph_schema *wanted = &ph_table_info_of(target->table.handle)->schema;
    const ph_schema *kept = &ph_table_info_of(self->destinations.dead_letters.table.handle)->schema;
    for (size_t i = 0; i < wanted->count; i++) {
        const char *keeper = keeper_of(&target->target->mapping, wanted->columns[i].name);
        if (keeper && !ph_schema_find(kept, keeper))
            ph_warn("the dead-letter table has not kept what this column is filled from",
                    PH_TEXT("column", wanted->columns[i].name), PH_TEXT("lacks", keeper));
    }
}

static bool start_pipeline(replay *self)
{
    const ph_config *config = self->call->config;
    ph_pipeline_target *targets = cli_pipeline_targets(&self->destinations);
    for (size_t i = 0; i < config->target_count; i++) {
        unsigned rows = config->targets[i].batch_row_count;
        targets[i].batching = ph_batching_of(BATCH_SECONDS, rows ? rows : BATCH_ROWS);
        if (self->call->dry_run)
            targets[i].table.port.insert = skip_insert;
    }
    self->schemas = (cli_schemas){config, self->session.loop, .http = self->session.http};
    self->budget.limit = config->max_buffered_bytes;
    ph_pipeline_settings settings =
        cli_pipeline_settings(config, targets, cli_schema_port(&self->schemas), &self->budget);
    ph_replay_port port = {self, leave_in_table, count_failure};
    ph_error error;
    self->pipeline = ph_pipeline_for_replay(&settings, &port, &error);
    free(targets);
    return self->pipeline || cli_refuse(cli_log_finding, "pipeline", error.text, NULL);
}

static bool start(replay *self)
{
    cli_session *session = &self->session;
    ph_error error;
    bool opened = cli_session_open(session, self->call->config, &error);
    cli_catch_signals(session);
    if (!opened)
        return cli_refuse(cli_log_finding, "ClickHouse", error.text, NULL);
    cli_destinations_init(&self->destinations, session);
    if (!cli_prepare_targets(session, &self->destinations, cli_log_finding) ||
        !can_read_letters(self))
        return false;
    for (size_t i = 0; i < self->destinations.target_count; i++)
        warn_of_lost_metadata(self, &self->destinations.targets[i]);
    warn_of_second_run(self);
    return start_pipeline(self);
}

/* ---- Running ---- */

static void log_progress(const replay *self, const ph_stats *stats)
{
    ph_info("replaying", PH_INT("read", self->read), PH_INT("inserted", stats->rows_inserted),
            PH_INT("still-failing", self->failing));
}

/* Nobody should have to wait out an outage at a terminal, so a stall ends it. */
static void run_to_end(replay *self, ph_stats *stats)
{
    for (ph_ms next_progress = ph_now() + PROGRESS_PERIOD;;) {
        if (self->read_all || self->session.stop_asked) {
            ph_dead_letter_reader_free(self->reader);
            self->reader = NULL;
            ph_pipeline_drain(self->pipeline);
        }
        ph_ms wake_at = ph_pipeline_step(self->pipeline);
        ph_pipeline_stats(self->pipeline, stats);
        if (stats->stall || (!self->reader && ph_pipeline_is_drained(self->pipeline)))
            return;
        if (ph_now() >= next_progress) {
            log_progress(self, stats);
            next_progress = ph_now() + PROGRESS_PERIOD;
        }
        uint64_t read_before = self->read;
        if (self->reader)
            ph_dead_letter_reader_resume(self->reader);
        cli_turn(&self->session, self->read > read_before ? 0 : PH_MIN(wake_at, next_progress));
    }
}

/* ---- The report ---- */

static int commonest_first(const void *left, const void *right)
{
    uint64_t a = ((const failure_group *)left)->count;
    uint64_t b = ((const failure_group *)right)->count;
    return (a < b) - (a > b);
}

static void print_count(uint64_t count, const char *what)
{
    printf("%10" PRIu64 "  %s\n", count, what);
}

static void print_failures(replay *self)
{
    uint64_t ungrouped = self->failing;
    qsort(self->groups, self->group_count, sizeof *self->groups, commonest_first);
    puts("\nStill failing, by error:");
    for (const failure_group *each = self->groups; each < self->groups + self->group_count;
         each++) {
        print_count(each->count, each->summary);
        if (strcmp(each->summary, each->example) != 0)
            printf("%12sfor example: %s\n", "", each->example);
        ungrouped -= each->count;
    }
    if (ungrouped)
        print_count(ungrouped, "other errors");
}

static int report(replay *self, const ph_stats *stats)
{
    print_count(self->read, "dead letters read");
    print_count(stats->rows_inserted, self->call->dry_run ? "would be inserted" : "inserted");
    print_count(stats->duplicates_skipped, "skipped as duplicates");
    print_count(self->of_others, "left for other pipelines, unless --all is given");
    print_count(self->view_failures, "skipped as view failures, whose rows may be stored already");
    print_count(self->failing, "still failing");
    if (self->failing)
        print_failures(self);
    fflush(stdout);

    const char *failure = self->reading.kind == PH_DONE ? stats->stall : self->reading.error.text;
    if (failure)
        ph_alert("the replay is incomplete", PH_TEXT("error", failure),
                 self->reading.advice ? PH_TEXT("fix", self->reading.advice) : PH_NO_FIELD);
    else if (!self->read_all)
        ph_warn("the replay is incomplete", PH_TEXT("reason", "it was stopped"));
    return failure || self->failing ? CLI_FAILURE : CLI_SUCCESS;
}

static bool read_bound(const char *option, const char *text, ph_ms *time)
{
    ph_error error;
    if (!text || ph_parse_time(text, time, &error))
        return true;
    fprintf(stderr, "%s: %s\n", option, error.text);
    return false;
}

static bool read_arguments(const cli_call *call, ph_ms *since, ph_ms *until)
{
    if (!read_bound("--since", call->since, since) || !read_bound("--until", call->until, until))
        return false;
    const char *problem = NULL;
    if (*since >= *until)
        problem = "--since: must be earlier than --until";
    if (!call->config->clickhouse_dead_letter_table)
        problem = "clickHouseDeadLetterTable: is required, since replay reads that table";
    if (problem)
        fprintf(stderr, "%s\n", problem);
    return !problem;
}

int cli_replay(const cli_call *call)
{
    ph_ms since = INT64_MIN;
    ph_ms until = PH_NEVER;
    if (!read_arguments(call, &since, &until))
        return CLI_MISUSE;

    replay self = {.call = call};
    int status;
    if (start(&self)) {
        ph_dead_letter_events events = {&self, on_dead_letter, on_read_all};
        self.reader = ph_dead_letter_reader_new(self.destinations.dead_letters.table.handle, since,
                                                until, &events);
        ph_stats stats;
        run_to_end(&self, &stats);
        status = report(&self, &stats);
    } else {
        status = self.session.stop_asked ? CLI_SUCCESS : CLI_FAILURE;
    }
    ph_dead_letter_reader_free(self.reader);
    cli_schemas_done(&self.schemas);
    cli_session_close(&self.session);
    ph_pipeline_free(self.pipeline);
    cli_destinations_done(&self.destinations);
    for (size_t i = 0; i < self.group_count; i++) {
        free(self.groups[i].summary);
        free(self.groups[i].example);
    }
    return status;
}
