#include "job.h"

#define LOG_PERIOD (2 * PH_SECOND)

enum {
    BATCH_ROWS = 100000,
    BATCH_SECONDS = 2,
};

void job_begin(struct job *job, ph_pipeline_target *targets)
{
    const ph_config *config = ph_clients_config(job->source.clients);
    for (size_t i = 0; i < config->target_count; i++) {
        unsigned rows = config->targets[i].batch_row_count;
        targets[i].batching = ph_batching_of(BATCH_SECONDS, rows ? rows : BATCH_ROWS);
    }
    job->next_log = ph_now() + LOG_PERIOD;
    job->source.state = PH_SOURCE_IS_OPEN;
    job->report->state = PH_JOB_UNDER_WAY;
}

bool job_has_room_for(const struct job *job, const ph_message *message)
{
    ph_budget *budget = job->source.budget;
    budget->starved =
        budget->used > job->own_memory + PH_MIB && message->data.size >= ph_budget_room(budget);
    return !budget->starved;
}

bool job_ends_early(const struct job *job)
{
    return job->source.is_asked_to_stop || ph_job_has_problem(job->report);
}

void job_follow(struct job *job, ph_stats *stats)
{
    ph_job_report *report = job->report;
    ph_pipeline_stats(job->source.pipeline, stats);
    bool has_stalled_too_long = stats->stall && stats->stalled_for >= LONGEST_OUTAGE;
    if (has_stalled_too_long)
        ph_job_problem_set(&report->problem, stats->stall, NULL);
    else if (stats->refusal && !ph_job_has_problem(report))
        ph_job_problem_set(&report->problem, stats->refusal->error.text, stats->refusal->advice);
    /* After a stop, what was read gets shutdownSeconds to be stored, unless a table is down. */
    if (has_stalled_too_long || (stats->stall && job->source.is_asked_to_stop))
        job->source.state = PH_SOURCE_GIVES_UP;
    report->progress.inserted = stats->rows_inserted;
    report->records_dropped = stats->records.dropped;
    report->duplicates_skipped = stats->duplicates_skipped;
}

bool job_is_to_log(struct job *job)
{
    ph_ms now = ph_now();
    if (now < job->next_log)
        return false;
    job->next_log = now + LOG_PERIOD;
    return !job->report->is_watched;
}

void job_finish(struct job *job)
{
    job->report->state = PH_JOB_ENDED;
    job->report->was_stopped = job->source.is_asked_to_stop;
}
