/* Deletes the dead letters that a replay is done with, many at a time. */
#pragma once

#include "job.h"
#include "pubhouse/clickhouse.h"
#include "pubhouse/service/replay.h"

/* ---- When a DELETE, or the read of the dead letters, is tried again ---- */

/* All zero is none. Set it to that again when a request makes progress. */
struct outage {
    unsigned failures; /* in a row */
    ph_ms since;
    ph_ms retry_at;
    bool is_final;          /* there is no retry */
    ph_job_problem problem; /* the last */
};

/* `warning` is logged if there will be a retry. */
void outage_note(struct outage *outage, const ph_outcome *failure, const char *warning);

/* ---- The deleter ---- */

struct deleter;

/* It borrows `columns`, by which the dead letters are read. */
struct deleter *deleter_new(ph_table *table, const ph_schema *columns, ph_budget *budget);
/* No answer may come after this. Takes NULL. */
void deleter_free(struct deleter *deleter);

void deleter_add(struct deleter *deleter, const ph_dead_letter_id *id, uint64_t copies);
/* Returns when to call it again. With `flush`, it does not wait for more to be added. */
ph_ms deleter_step(struct deleter *deleter, bool flush);

/* Of dead letters, each copy by itself. */
struct deletions {
    uint64_t deleted;
    uint64_t not_found; /* someone has changed or removed them since they were read */
};

struct deletions deleter_counts(const struct deleter *deleter);
size_t deleter_backlog(const struct deleter *deleter); /* the ids that are not deleted yet */
/* Once that is final, it does no more. */
const struct outage *deleter_outage(const struct deleter *deleter);
