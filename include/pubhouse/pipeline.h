/* The decisions between receiving a message and acknowledging it: converting, batching, retrying,
 * leasing and dead-lettering. It does no I/O and reads no clock but through its ports, so a test
 * can run hours of failures in milliseconds. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/stats.h"
#include "pubhouse/storage.h"

typedef struct ph_pipeline ph_pipeline;

/* The world. Every request is answered once, then or later; an answer is only noted, and acted on
 * by the next ph_pipeline_step(). */
typedef struct {
    void *context;
    ph_ms (*now)(void *context);
    ph_ms (*wall_now)(void *context);

    void (*describe)(void *context, ph_destination table, ph_described_fn *done, void *asker);
    void (*insert)(void *context, ph_destination table, const ph_insert *insert,
                   ph_outcome_fn *done, void *asker);
    void (*look_up)(void *context, ph_destination table, const ph_lookup *lookup,
                    ph_outcome_fn *done, void *asker);
    void (*publish)(void *context, const ph_dead_letter *letters, size_t count, ph_outcome_fn *done,
                    void *asker);

    void (*ack)(void *context, ph_str ack_id);
    /* The rest is NULL where the source is not a subscription. */
    void (*lease)(void *context, const ph_str *ack_ids, size_t count, unsigned seconds,
                  ph_leased_fn *done, void *asker);
    void (*set_pulling)(void *context, bool pulling);
    void (*reopen)(void *context, unsigned stream);
} ph_pipeline_ports;

/* `tables` has the facts of the target table and, if there is one, the dead-letter table. `config`
 * and `budget` must outlive the pipeline. `seed` must differ between instances and runs. */
ph_pipeline *ph_pipeline_new(const ph_config *config, const ph_pipeline_ports *ports,
                             ph_budget *budget, const ph_table_info *const tables[PH_TABLE_COUNT],
                             uint64_t seed, ph_error *error);
/* No answer may come after this. */
void ph_pipeline_free(ph_pipeline *pipeline);

/* Copies the message. */
void ph_pipeline_receive(ph_pipeline *pipeline, const ph_delivery *delivery);
void ph_pipeline_set_ordered(ph_pipeline *pipeline, bool ordered);
void ph_pipeline_refresh_schemas(ph_pipeline *pipeline);

/* Does all that is due. Call it after any event or answer, and at the time that it returns. */
ph_ms ph_pipeline_step(ph_pipeline *pipeline);

/* Stops pulling, and writes everything without waiting for batches to fill. */
void ph_pipeline_drain(ph_pipeline *pipeline);
/* Nothing is held that could still be written. */
bool ph_pipeline_is_drained(const ph_pipeline *pipeline);
/* Writes no more, and gives what is held back to the subscription. */
void ph_pipeline_hand_back(ph_pipeline *pipeline);
bool ph_pipeline_has_handed_back(const ph_pipeline *pipeline);

void ph_pipeline_stats(ph_pipeline *pipeline, ph_stats *stats);

/* ---- What follows from the settings ---- */

/* When a batch closes. */
typedef struct {
    size_t rows;   /* at this many; 0: never */
    ph_ms window;  /* this long after its first row; 0: never */
    bool on_clock; /* at the next multiple of `window`, instead */
    bool merges;   /* closed batches that had to wait go as one */
} ph_batching;

ph_batching ph_batching_of(const ph_config *config);
/* Each stream's share of the budget. */
ph_window ph_window_of(const ph_config *config);
/* The converter that the pipeline uses for a table, or why the table is of no use. */
ph_converter *ph_converter_for(const ph_config *config, ph_destination table,
                               const ph_table_info *facts, ph_error *error);
/* The same for a target with these columns, but with no server or Pub/Sub to fill any cell. */
ph_converter *ph_dry_run_converter(const ph_config *config, const ph_schema *schema,
                                   ph_error *error);
