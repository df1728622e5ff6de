/* What --delete does to the dead-letter table. It works in rounds: each inserts the replacements
 * that have been added, and only then deletes the dead letters that have been added.
 *
 * A replacement does not go through the pipeline's dead letters, whose lookup would find the old
 * one and skip it. */
#pragma once

#include "pubhouse/clickhouse.h"
#include "pubhouse/service/replay.h"

/* ---- When a request on that table is tried again, be it the deleter's or the reader's ---- */

#define LONGEST_OUTAGE (600 * PH_SECOND)

/* All zero is none. Set it to that again when a request makes progress. */
struct outage {
    unsigned failures; /* in a row */
    ph_ms since;
    ph_ms retry_at;
    bool is_final;               /* there is no retry */
    ph_error error;              /* the last */
    char advice[PH_ADVICE_SIZE]; /* a copy, since the table that has it goes first */
};

/* `warning` is logged if there will be a retry. */
void outage_note(struct outage *outage, const ph_outcome *failure, const char *warning);

/* ---- The deleter ---- */

struct deleter;

/* The table has been described, and can take dead letters. */
struct deleter *deleter_new(ph_table *table, ph_budget *budget);
/* No answer may come after this. Takes NULL. */
void deleter_free(struct deleter *deleter);
/* Of a replacement's row. */
const ph_row_layout *deleter_layout(const struct deleter *deleter);

/* False, with an error logged, if the table cannot take it. */
PH_MUST_CHECK bool deleter_add_replacement(struct deleter *deleter,
                                           const ph_dead_letter *replacement, ph_str trace);
void deleter_add(struct deleter *deleter, const ph_dead_letter_id *id);
/* Returns when to call it again. With `flush`, it does not wait for more to be added. */
ph_ms deleter_step(struct deleter *deleter, bool flush);

/* These count dead letters without their copies. */
uint64_t deleter_deleted(const struct deleter *deleter);
size_t deleter_backlog(const struct deleter *deleter); /* added, and not deleted yet */
/* Once that is final, it does no more. */
const struct outage *deleter_outage(const struct deleter *deleter);
