/* pubhouse replay: the pipeline, with the dead-letter table as its source.
 *
 *     reader --> letters --> pipeline --> letters --> deleter */
#include "replay_letters.h"
#include "replay_report.h"
#include "replay_start.h"
#include "schemas.h"
#include "wiring.h"

#include <stdlib.h>

#define PROGRESS_PERIOD (2 * PH_SECOND)
/* Reading waits for the deleter, since a crash repeats the rows of what is not deleted yet. */
#define LONGEST_BACKLOG ((size_t)300000)
enum {
    BATCH_ROWS = 100000,
    BATCH_SECONDS = 2,
};

typedef struct {
    const cli_call *call;
    cli_session session;
    cli_destinations destinations;
    char **tables; /* of each target, as DATABASE.TABLE */
    cli_schemas schemas;
    ph_budget budget;
    ph_pipeline *pipeline;
    ph_stats stats;
    replay_letters letters;
    replay_deleter deleter;

    ph_dead_letter_reader *reader;
    enum {
        READING,
        READ_AWAITS_RETRY,
        READ_ALL,
        READ_ABANDONED,
    } reading;
    replay_outage read_outage;
    ph_ms stop_by; /* PH_NEVER until a stop is asked for */
} replay;

/* ---- Reading ---- */

/* A message of any size is taken while next to nothing is held. */
static bool has_room_for(replay *self, const ph_message *message)
{
    self->budget.starved =
        self->budget.used > PH_MIB && message->data.size >= ph_budget_room(&self->budget);
    return !self->budget.starved && replay_deleter_backlog(&self->deleter) < LONGEST_BACKLOG;
}

/* After a stop it still takes the copies of the last dead letter, which are deleted with it. */
static bool on_dead_letter(void *context, const ph_stored_dead_letter *row)
{
    replay *self = context;
    self->read_outage.failures = 0;
    if (self->reading != READING)
        return false;
    if (self->session.stop_asked && !replay_letters_is_copy(&self->letters, row)) {
        replay_letters_leave(&self->letters, row);
        self->reading = READ_ABANDONED;
        return false;
    }
    if (!has_room_for(self, &row->message))
        return false;
    replay_letters_take(&self->letters, row);
    return true;
}

static void on_read_ended(void *context, const ph_outcome *outcome)
{
    replay *self = context;
    if (outcome->kind == PH_DONE) {
        replay_letters_end_copies(&self->letters);
        self->reading = READ_ALL;
        return;
    }
    replay_outage_note(&self->read_outage, outcome, "cannot read the dead letters; trying again");
    self->reading = self->read_outage.is_final ? READ_ABANDONED : READ_AWAITS_RETRY;
}

/* Returns when to call it again. */
static ph_ms step_reading(replay *self)
{
    bool is_needless =
        self->session.stop_asked && (self->reading == READ_AWAITS_RETRY || !self->letters.current);
    if (self->reading != READ_ALL && (is_needless || self->deleter.outage.is_final))
        self->reading = READ_ABANDONED;
    if (self->reading == READ_AWAITS_RETRY) {
        if (ph_now() < self->read_outage.retry_at)
            return self->read_outage.retry_at;
        self->reading = READING;
        ph_dead_letter_reader_retry(self->reader);
    }
    if (self->reading == READING) {
        uint64_t read_before = self->letters.counts.read;
        ph_dead_letter_reader_resume(self->reader);
        return self->letters.counts.read > read_before || self->reading != READING ? 0 : PH_NEVER;
    }
    if (!self->reader)
        return PH_NEVER;
    ph_dead_letter_reader_free(self->reader);
    self->reader = NULL;
    ph_pipeline_drain(self->pipeline);
    return 0;
}

/* ---- Start-up ---- */

static void skip_insert(void *table, const ph_insert *insert, ph_outcome_fn *done, void *caller)
{
    (void)table, (void)insert;
    done(caller, &(ph_outcome){.kind = PH_DONE});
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
    ph_replay_port port = replay_letters_port(&self->letters);
    ph_error error;
    self->pipeline = ph_pipeline_for_replay(&settings, &port, &error);
    free(targets);
    return self->pipeline || cli_refuse(cli_log_finding, "pipeline", error.text, NULL);
}

static void init_letters(replay *self)
{
    const cli_call *call = self->call;
    const ph_target *targets = call->config->targets;
    self->tables = ph_alloc_zero(call->config->target_count + 1, sizeof *self->tables);
    for (size_t i = 0; i < call->config->target_count; i++)
        self->tables[i] = ph_format("%s.%s", targets[i].database, targets[i].table);
    self->letters = (replay_letters){
        .call = call,
        .tables = (const char *const *)self->tables,
        .budget = &self->budget,
        .deleter = call->deletes && !call->dry_run ? &self->deleter : NULL,
        .pipeline = self->pipeline,
        .looks_up = replay_looks_up(call, &self->destinations),
    };
    replay_letters_init(&self->letters);
}

static bool start(replay *self)
{
    cli_session *session = &self->session;
    ph_error error;
    bool opened = cli_session_open(session, self->call->config, &error);
    cli_catch_signals(session);
    session->status_at_second_signal = CLI_FAILURE;
    if (!opened)
        return cli_refuse(cli_log_finding, "ClickHouse", error.text, NULL);
    cli_destinations_init(&self->destinations, session);
    self->deleter = (replay_deleter){
        .table = self->destinations.dead_letters.table.handle,
        .converter = replay_prepare(self->call, session, &self->destinations),
        .budget = &self->budget,
    };
    if (!self->deleter.converter || !start_pipeline(self))
        return false;
    init_letters(self);
    return true;
}

static void finish(replay *self)
{
    ph_dead_letter_reader_free(self->reader);
    cli_schemas_done(&self->schemas);
    cli_session_close(&self->session);
    ph_pipeline_free(self->pipeline);
    replay_letters_done(&self->letters);
    replay_deleter_done(&self->deleter);
    cli_destinations_done(&self->destinations);
    for (char **table = self->tables; table && *table; table++)
        free(*table);
    free((void *)self->tables);
}

/* ---- Running ---- */

static void log_progress(const replay *self)
{
    const replay_counts *counts = &self->letters.counts;
    ph_info("replaying", PH_INT("read", counts->read),
            PH_INT("inserted", self->stats.rows_inserted),
            PH_INT("still-failing", counts->failing.total),
            self->letters.deleter ? PH_INT("deleted", self->deleter.deleted) : PH_NO_FIELD);
}

static bool has_stalled_too_long(const replay *self)
{
    return self->stats.stall && self->stats.stalled_for >= REPLAY_LONGEST_OUTAGE;
}

/* After a stop, what was read gets shutdownSeconds to be stored, unless a table is down. */
static bool is_inserting(replay *self)
{
    if (self->session.stop_asked && self->stop_by == PH_NEVER) {
        self->stop_by = ph_now() + self->call->config->shutdown_seconds * PH_SECOND;
        ph_info("stopping", PH_INT("within-seconds", self->call->config->shutdown_seconds));
        ph_pipeline_drain(self->pipeline);
    }
    if (has_stalled_too_long(self) || ph_now() >= self->stop_by ||
        (self->session.stop_asked && self->stats.stall))
        return false;
    return self->reader || !ph_pipeline_is_drained(self->pipeline);
}

/* The dead letters of stored rows are worth waiting for even after a stop, but not in an outage. */
static bool is_deleting(const replay *self)
{
    const replay_outage *outage = &self->deleter.outage;
    return replay_deleter_backlog(&self->deleter) && !outage->is_final &&
           !(outage->failures && self->session.stop_asked);
}

static void run_to_end(replay *self)
{
    for (ph_ms next_progress = ph_now() + PROGRESS_PERIOD;;) {
        ph_ms wake_at = ph_pipeline_step(self->pipeline);
        ph_pipeline_stats(self->pipeline, &self->stats);
        bool inserting = is_inserting(self);
        if (!inserting)
            ph_pipeline_give_up(self->pipeline);
        if (!inserting && !is_deleting(self))
            return;
        ph_ms deleter_at = replay_deleter_step(&self->deleter, !inserting || self->budget.starved);
        ph_ms reader_at = inserting ? step_reading(self) : PH_NEVER;
        if (ph_now() >= next_progress) {
            log_progress(self);
            next_progress = ph_now() + PROGRESS_PERIOD;
        }
        wake_at = PH_MIN(PH_MIN(wake_at, next_progress), PH_MIN(deleter_at, reader_at));
        cli_turn(&self->session, wake_at);
    }
}

static int report(replay *self)
{
    replay_result result = {
        .call = self->call,
        .counts = &self->letters.counts,
        .stats = &self->stats,
        .undeleted = replay_deleter_backlog(&self->deleter),
        .was_stopped = self->session.stop_asked,
        .done_until = replay_letters_done_until(&self->letters),
    };
    const replay_outage *outage =
        self->deleter.outage.failures ? &self->deleter.outage : &self->read_outage;
    if (outage->is_final) {
        result.error = outage->last.error.text;
        result.advice = outage->last.advice;
    } else if (has_stalled_too_long(self)) {
        result.error = self->stats.stall;
    }
    return replay_report(&result);
}

/* ---- The command ---- */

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

    replay self = {.call = call, .stop_by = PH_NEVER};
    int status = CLI_FAILURE;
    if (start(&self)) {
        ph_dead_letter_events events = {&self, on_dead_letter, on_read_ended};
        self.reader = ph_dead_letter_reader_new(self.deleter.table, since, until, &events);
        run_to_end(&self);
        status = report(&self);
    } else if (self.session.stop_asked) {
        ph_warn("the replay is incomplete", PH_TEXT("reason", "it was stopped before it began"),
                PH_TEXT("next", "run the same command again"));
    }
    finish(&self);
    return status;
}
