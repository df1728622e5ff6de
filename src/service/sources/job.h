/* The rules that the sources of a replay and a load share. */
#pragma once

#include "pubhouse/service/job.h"
#include "pubhouse/service/source.h"

#define LONGEST_OUTAGE (600 * PH_SECOND)

/* Such a source has this as its first member. */
struct job {
    ph_message_source source;
    ph_job_report *report;
    size_t own_memory; /* its part of the budget that no wait gives back */
    ph_ms next_log;
};

/* For `connect`. Batches close after seconds, whatever windowSeconds says. */
void job_begin(struct job *job, ph_pipeline_target *targets);
/* A message of any size is taken while next to nothing is held. Tells the budget, too. */
bool job_has_room_for(const struct job *job, const ph_message *message);
/* It has been stopped, or has a problem. */
bool job_ends_early(const struct job *job);
/* At the end of each step: fills `stats` and the report, and gives up after a long outage. A dead
 * letter that no destination takes is a problem. */
void job_follow(struct job *job, ph_stats *stats);
/* Whether to log the progress now. That is next due at `next_log`. */
bool job_is_to_log(struct job *job);
void job_finish(struct job *job);
