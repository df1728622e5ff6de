#include "pubhouse/service/sources/dead_letter_table.h"

#include "ledger.h"
#include "pubhouse/pipeline/dead_letter.h"
#include "service/checks/table_steps.h"

#include <stdlib.h>

/* Reading waits for the deleter, since a crash repeats the rows of what is not deleted yet. */
#define LONGEST_BACKLOG ((size_t)300000)

struct replay {
    struct job job;
    const ph_replay_options *options;
    ph_replay_report *report;

    /* The table as it was at the start. The pipeline follows its changes. */
    ph_schema columns;
    ph_converter *converter; /* with a deleter */

    struct ledger *ledger;
    struct deleter *deleter; /* NULL: the table stays as it is */

    ph_dead_letter_reader *reader; /* until the step after reading has ended */
    enum {
        READING,
        READ_AWAITS_RETRY,
        READ_ENDED,
    } reading;
    struct outage read_outage;
};

static bool changes_table(const ph_replay_options *options)
{
    return options->deletes && !options->is_dry_run;
}

static ph_table *table_of(const struct replay *self)
{
    return ph_clients_dead_letters(self->job.source.clients)->table;
}

static size_t backlog_of(const struct replay *self)
{
    return self->deleter ? deleter_backlog(self->deleter) : 0;
}

static const struct outage *delete_outage_of(const struct replay *self)
{
    static const struct outage none = {0};
    return self->deleter ? deleter_outage(self->deleter) : &none;
}

/* ---- Reading ---- */

/* When it ends early, it still takes the copies of the last dead letter, which are deleted with it.
 */
static bool on_dead_letter(void *context, const ph_stored_dead_letter *row)
{
    struct replay *self = context;
    if (self->read_outage.failures)
        self->read_outage = (struct outage){0};
    if (self->reading != READING)
        return false;
    if (job_ends_early(&self->job) && !ledger_is_copy(self->ledger, row)) {
        ledger_end(self->ledger, row);
        self->reading = READ_ENDED;
        return false;
    }
    if (!job_has_room_for(&self->job, &row->message) || backlog_of(self) >= LONGEST_BACKLOG)
        return false;
    ledger_take(self->ledger, row, self->job.source.pipeline);
    return true;
}

static void on_read_ended(void *context, const ph_outcome *outcome)
{
    struct replay *self = context;
    self->reading = READ_ENDED;
    if (outcome->kind == PH_DONE) {
        ledger_end(self->ledger, NULL);
        return;
    }
    outage_note(&self->read_outage, outcome, "cannot read the dead letters; trying again");
    if (!self->read_outage.is_final)
        self->reading = READ_AWAITS_RETRY;
}

static bool is_reading_needless(const struct replay *self)
{
    if (self->job.source.stage >= PH_STOP_GIVE_UP || delete_outage_of(self)->is_final)
        return true;
    return job_ends_early(&self->job) &&
           (self->reading == READ_AWAITS_RETRY || !ledger_awaits_copies(self->ledger));
}

static ph_ms step_reading(struct replay *self)
{
    if (self->reading == READ_ENDED || is_reading_needless(self)) {
        ph_dead_letter_reader_free(self->reader);
        self->reader = NULL;
        self->reading = READ_ENDED;
        return PH_NEVER;
    }
    if (self->reading == READ_AWAITS_RETRY) {
        if (ph_now() < self->read_outage.retry_at)
            return self->read_outage.retry_at;
        self->reading = READING;
        ph_dead_letter_reader_retry(self->reader);
    }
    const ph_replay_counts *counts = &self->report->counts;
    uint64_t read_before = counts->read;
    ph_dead_letter_reader_resume(self->reader);
    return counts->read > read_before || self->reading != READING ? 0 : PH_NEVER;
}

/* ---- Starting ---- */

static ph_preflight *plan_checks(ph_message_source *source)
{
    const struct replay *self = (const struct replay *)source;
    if (self->options->is_dry_run)
        ph_clickhouse_begin_dry_run(ph_clients_clickhouse(source->clients),
                                    self->options->show_statement, NULL);
    return ph_preflight_replay(source->clients, source->reporter, changes_table(self->options));
}

/* Whether deduplicateMessages covers the replay. */
static bool looks_up(const struct replay *self)
{
    return ph_clients_config(self->job.source.clients)->deduplicate_messages &&
           table_has_identity(table_of(self));
}

/* The column of the dead-letter table that keeps what `column` is filled from, if that is not the
 * payload. */
static const char *keeper_of(const ph_mapping *mapping, const char *column)
{
    const ph_column_settings *settings = ph_mapping_find(mapping, ph_str_of(column));
    if (settings && (settings->source_count || settings->value)) {
        for (size_t i = 0; i < settings->source_count; i++)
            if (settings->sources[i].kind == PH_SOURCE_ATTRIBUTE)
                return PH_ATTRIBUTES_COLUMN;
        return NULL;
    }
    const ph_metadata_column *metadata = ph_metadata_column_named(column);
    return metadata && metadata->is_of_message ? metadata->name : NULL;
}

static void warn_of_lost_metadata(const ph_schema *target, const ph_mapping *mapping,
                                  const ph_schema *dead_letters)
{
    for (size_t i = 0; i < target->count; i++) {
        const char *keeper = keeper_of(mapping, target->columns[i].name);
        if (!keeper || ph_schema_find(dead_letters, keeper))
            continue;
        const char *unless = strcmp(keeper, PH_ATTRIBUTES_COLUMN) == 0
                                 ? "stack_trace or --attribute gives it"
                             : strcmp(keeper, PH_ORDERING_KEY_COLUMN) == 0 ? "stack_trace gives it"
                                                                           : NULL;
        ph_warn("the dead-letter table has not kept what this column is filled from",
                PH_TEXT("column", target->columns[i].name), PH_TEXT("lacks", keeper),
                PH_TEXT_IF_ANY("unless", unless));
    }
}

static void warn_of_losses_and_repeats(const struct replay *self)
{
    const ph_destination *targets = ph_clients_targets(self->job.source.clients);
    for (size_t i = 0; i < ph_clients_config(self->job.source.clients)->target_count; i++)
        warn_of_lost_metadata(&ph_table_info_of(targets[i].table)->schema,
                              &targets[i].target->mapping,
                              &ph_table_info_of(table_of(self))->schema);
    if (!looks_up(self) && !self->options->deletes && !self->options->is_dry_run)
        ph_warn("a second replay of the same dead letters would repeat their rows",
                PH_TEXT("fix", "give --delete; or set deduplicateMessages, and give both tables"
                               " the columns _message_id and _publish_time"));
    if (self->options->takes_view_failures)
        ph_warn("the rows of view failures are inserted even if the table has them",
                PH_TEXT("reason", "only an INSERT takes them to the view that lacks them"));
}

/* If that has failed, the progress goes without a total. */
static void on_counted(void *context, const ph_outcome *outcome)
{
    (void)context, (void)outcome;
}

static ph_source_port connect_port(ph_message_source *source, ph_pipeline_target *targets)
{
    struct replay *self = (struct replay *)source;
    const ph_config *config = ph_clients_config(source->clients);
    warn_of_losses_and_repeats(self);
    job_begin(&self->job, targets);
    const ph_table_info *info = ph_table_info_of(table_of(self));
    self->columns = ph_schema_copy(&info->schema);
    source->replaces_dead_letters = changes_table(self->options);
    if (changes_table(self->options)) {
        ph_error checked_at_start;
        self->converter = ph_must(ph_dead_letter_converter(info, &checked_at_start));
        self->deleter = deleter_new(table_of(self), &self->columns, source->budget);
    }
    self->ledger = ledger_new(&(struct ledger_settings){
        .config = config,
        .options = self->options,
        .deleter = self->deleter,
        .layout = self->converter ? ph_converter_layout(self->converter) : NULL,
        .budget = source->budget,
        .counts = &self->report->counts,
        .has_id_column = ph_schema_find(&self->columns, PH_MESSAGE_ID_COLUMN) != NULL,
        .looks_up = looks_up(self),
    });
    ph_dead_letter_events events = {
        .context = self, .read = on_dead_letter, .ended = on_read_ended};
    self->reader = ph_dead_letter_reader_new(table_of(self), &self->columns, self->options->since,
                                             self->options->until, &events);
    if (self->report->job.is_watched)
        ph_table_count_dead_letters(table_of(self), self->options->since, self->options->until,
                                    &self->report->job.progress.total, on_counted, NULL);
    return ledger_port(self->ledger);
}

/* ---- Running ---- */

static void note_progress(struct replay *self)
{
    const ph_replay_counts *counts = &self->report->counts;
    ph_progress *progress = &self->report->job.progress;
    progress->done = counts->read;
    progress->failed = counts->failing.total;
    if (job_is_to_log(&self->job))
        ph_info("replaying", PH_INT("read", counts->read), PH_INT("inserted", progress->inserted),
                PH_INT("still-failing", progress->failed),
                self->deleter ? PH_INT("deleted", deleter_counts(self->deleter).deleted)
                              : PH_NO_FIELD);
}

/* The dead letters of stored rows are worth waiting for even after a stop, but not in an outage. */
static bool is_deleting(const struct replay *self)
{
    const struct outage *outage = delete_outage_of(self);
    return backlog_of(self) && !outage->is_final &&
           !(outage->failures && self->job.source.is_asked_to_stop);
}

static ph_ms step_deleting(struct replay *self)
{
    if (!self->deleter || self->job.source.stage == PH_STOP_NACK)
        return PH_NEVER;
    if (self->job.source.stage == PH_STOP_GIVE_UP)
        return is_deleting(self) ? deleter_step(self->deleter, true) : PH_NEVER;
    return deleter_step(self->deleter, self->job.source.budget->starved);
}

static ph_ms step(ph_message_source *source)
{
    struct replay *self = (struct replay *)source;
    ph_ms deleter_at = step_deleting(self);
    ph_ms reader_at = step_reading(self);
    if (!self->reader && source->state == PH_SOURCE_IS_OPEN)
        source->state = PH_SOURCE_IS_EXHAUSTED;
    bool is_changing = is_deleting(self) || ph_pipeline_is_writing_dead_letters(source->pipeline);
    source->is_busy = self->reader || (source->stage == PH_STOP_GIVE_UP && is_changing);

    ph_stats stats;
    job_follow(&self->job, &stats);
    note_progress(self);
    return PH_MIN(PH_MIN(deleter_at, reader_at), self->job.next_log);
}

/* ---- Stopping ---- */

static void finish(ph_message_source *source)
{
    struct replay *self = (struct replay *)source;
    ph_replay_report *report = self->report;
    job_finish(&self->job);
    uint64_t due = report->counts.done_with;
    struct deletions done =
        self->deleter ? deleter_counts(self->deleter) : (struct deletions){.deleted = due};
    report->deleted = done.deleted;
    report->not_found = done.not_found;
    report->undeleted = due - done.deleted - done.not_found + ledger_unreplaced(self->ledger);
    report->done_until = ledger_done_until(self->ledger);
    const struct outage *outage =
        delete_outage_of(self)->failures ? delete_outage_of(self) : &self->read_outage;
    if (outage->is_final)
        report->job.problem = outage->problem;
}

static void free_source(ph_message_source *source)
{
    struct replay *self = (struct replay *)source;
    ph_dead_letter_reader_free(self->reader);
    if (self->deleter && ph_clients_dead_letters(self->job.source.clients)) {
        ph_table_port port = ph_table_port_of(table_of(self));
        port.cancel(port.context);
    }
    ledger_free(self->ledger);
    deleter_free(self->deleter);
    ph_converter_free(self->converter);
    ph_schema_done(&self->columns);
    free(self);
}

ph_message_source *ph_dead_letter_source_new(const ph_replay_options *options,
                                             ph_replay_report *report)
{
    struct replay *self = PH_NEW(struct replay);
    self->job.source = (ph_message_source){
        .plan_checks = plan_checks,
        .connect = connect_port,
        .step = step,
        .finish = finish,
        .free = free_source,
    };
    self->options = options;
    self->report = report;
    self->job.report = &report->job;
    return &self->job.source;
}
