/* The dead letters that a replay has read: it chooses among them, gives their messages to the
 * pipeline, and decides what becomes of each once that has finished with all its copies. */
#pragma once

#include "deleter.h"
#include "pubhouse/pipeline.h"
#include "pubhouse/service/replay.h"

struct ledger;

/* All of it must outlive the ledger. */
struct ledger_settings {
    const ph_config *config;
    const ph_replay_options *options;
    struct deleter *deleter;     /* NULL: the table stays as it is */
    const ph_row_layout *layout; /* with that: of a dead letter's row */
    ph_budget *budget;
    ph_replay_counts *counts;
    bool has_id_column;
    bool looks_up; /* the rows that are stored already are found, and not repeated */
};

struct ledger *ledger_new(const struct ledger_settings *settings);
void ledger_free(struct ledger *ledger); /* takes NULL */
ph_source_port ledger_port(struct ledger *ledger);

/* Counts the row, and gives it to the pipeline unless it is to be left. */
void ledger_take(struct ledger *ledger, const ph_stored_dead_letter *row, ph_pipeline *pipeline);
/* Whether the row is a copy of the one before it. */
bool ledger_is_copy(const struct ledger *ledger, const ph_stored_dead_letter *row);
/* Whether the last row went to the pipeline, and more copies of it may be read. Until then it is
 * not deleted. */
bool ledger_awaits_copies(const struct ledger *ledger);
/* Says that reading ends before `next`, which is no copy; NULL at the end of the table. */
void ledger_end(struct ledger *ledger, const ph_stored_dead_letter *next);
/* The failed_at before which every dead letter has been dealt with. */
ph_ms ledger_done_until(const struct ledger *ledger);
/* The dead letters, with their copies, whose replacements the pipeline has not stored yet. */
uint64_t ledger_unreplaced(const struct ledger *ledger);
