/* Every decision between receiving a message and acknowledging it: converting, batching, retrying,
 * leasing and dead-lettering. It does no I/O and reads no clock but through its ports, so a test
 * can run hours of failures in milliseconds. */
#pragma once

#include "pubhouse/pipeline/batching.h"
#include "pubhouse/pipeline/stats.h"
#include "pubhouse/ports.h"
#include "pubhouse/records/settings.h"

/* ---- Settings ----
 * The pipeline copies the structs and the array of targets. All else must outlive it. */

typedef struct {
    const char *database;
    const char *name;
    ph_table_port port;
    const ph_table_info *info; /* as it is at the start */
} ph_pipeline_table;

/* A table that records go to. */
typedef struct {
    ph_pipeline_table table;
    const ph_mapping *mapping;
    ph_batching batching;
} ph_pipeline_target;

/* For every table and topic. */
typedef struct {
    unsigned max_rows; /* of one INSERT */
    unsigned max_retries;
    unsigned concurrency;
    unsigned timeout_seconds;
    unsigned schema_refresh_seconds;
    bool deduplicate_messages;
} ph_write_settings;

/* Where failed messages go: to a table, a topic or both. Neither, if the source keeps them. */
typedef struct {
    ph_pipeline_table table; /* its name is NULL if there is none */
    const char *topic;       /* likewise */
    ph_topic_port topic_port;
} ph_dead_letter_settings;

typedef struct {
    const char *subscription; /* for logs and dead letters */
    ph_source_port source;
    ph_record_rules rules;
    const ph_pipeline_target *targets;
    size_t target_count;
    ph_dead_letter_settings dead_letters;
    ph_write_settings writes;
    ph_clock_port clock;
    ph_schema_port schemas;
    ph_budget *budget;
    uint64_t seed; /* must differ between instances and runs */
} ph_pipeline_settings;

/* The subscription, and where its bad messages go: to a table, a topic or both. */
typedef struct {
    ph_subscription_port port;
    unsigned streams;
    unsigned ack_deadline_seconds;
    ph_pipeline_table dead_letter_table; /* its name is NULL if there is none */
    const char *dead_letter_topic;       /* likewise */
    ph_topic_port topic_port;
} ph_subscription_settings;

/* ---- The pipeline ---- */

typedef struct ph_pipeline ph_pipeline;

ph_pipeline *ph_pipeline_new(const ph_pipeline_settings *settings, ph_error *error);

ph_pipeline *ph_pipeline_for_subscription(const ph_pipeline_settings *settings,
                                          const ph_subscription_settings *subscription,
                                          ph_error *error);
/* For messages from the dead-letter table. They have no leases, and make no new dead letters. */
ph_pipeline *ph_pipeline_for_replay(const ph_pipeline_settings *settings,
                                    const ph_replay_port *port, ph_error *error);
/* No answer may come after this. Takes NULL. */
void ph_pipeline_free(ph_pipeline *pipeline);

/* Returns the flow-control window to open a stream with, or zero if it has to stay closed for now.
 * The subscriber needs `buffer_room` bytes of the budget to stay free. */
ph_window ph_pipeline_open_stream(ph_pipeline *pipeline, unsigned stream, size_t buffer_room);
/* It has ended, and will deliver nothing more. */
void ph_pipeline_close_stream(ph_pipeline *pipeline, unsigned stream);

/* Copies the message. */
void ph_pipeline_receive(ph_pipeline *pipeline, const ph_delivery *delivery);

void ph_pipeline_receive_part(ph_pipeline *pipeline, const ph_delivery *delivery,
                              const ph_replay_part *part);
void ph_pipeline_set_properties(ph_pipeline *pipeline, ph_properties properties);
/* What an exactly-once subscription has made of an ack. Each of its acks needs this call. */
void ph_pipeline_ack_answered(ph_pipeline *pipeline, ph_str ack_id, bool accepted);
void ph_pipeline_refresh_schemas(ph_pipeline *pipeline);

/* Does what is due. Call it after any event or answer, and at the time that it returns. */
ph_ms ph_pipeline_step(ph_pipeline *pipeline);

/* A stop goes through these stages. The caller decides how long each may take, and may end after
 * any of them. */
typedef enum {
    /* Stops pulling, and writes everything without waiting for batches to fill. */
    PH_STOP_DRAIN = 1,
    /* Writes no more rows. A message whose row a table may have and a view may lack becomes a dead
     * letter, if deduplicateMessages would skip that row the next time. */
    PH_STOP_GIVE_UP,
    /* Writes nothing more, and nacks what is held. */
    PH_STOP_NACK,
} ph_stop_stage;

/* It never goes back to an earlier stage. */
void ph_pipeline_stop(ph_pipeline *pipeline, ph_stop_stage stage);
/* Whether the stage that it is in has nothing left to do. */
bool ph_pipeline_has_stopped(const ph_pipeline *pipeline);

void ph_pipeline_drain(ph_pipeline *pipeline);
/* Writes no more rows. A message whose row a table may have and a view may lack becomes a dead
 * letter, if deduplicateMessages would skip that row the next time. */
void ph_pipeline_give_up(ph_pipeline *pipeline);
/* Nothing is held that could still be written. */
bool ph_pipeline_is_drained(const ph_pipeline *pipeline);
/* Writes no more, and nacks what is held. */
void ph_pipeline_nack_all(ph_pipeline *pipeline);
bool ph_pipeline_has_nacked_all(const ph_pipeline *pipeline);

void ph_pipeline_stats(ph_pipeline *pipeline, ph_stats *stats);

/* ---- The converters that it uses, for checks at start-up ---- */

typedef enum {
    PH_CONVERTER_AT_START,
    PH_CONVERTER_AFTER_ALTER, /* a setting for a dropped column ends a start-up, but not a run */
    PH_CONVERTER_FOR_DRY_RUN, /* with no server or Pub/Sub to fill any cell */
} ph_converter_use;

ph_converter *ph_table_converter(const ph_mapping *mapping, const ph_record_rules *rules,
                                 const ph_table_info *info, ph_converter_use use, ph_error *error);
ph_converter *ph_target_converter(const ph_mapping *mapping, const ph_record_rules *rules,
                                  const ph_table_info *info, ph_error *error);
/* The same, but with no server or Pub/Sub to fill any cell. */
ph_converter *ph_dry_run_converter(const ph_mapping *mapping, const ph_record_rules *rules,
                                   const ph_table_info *info, ph_error *error);
ph_converter *ph_dead_letter_converter(const ph_table_info *info, ph_error *error);
/* Whether it is an optional column of the dead-letter table whose type cannot take every value. It
 * then gets its DEFAULT or its zero, and the dead letter is stored. */
bool ph_dead_letter_column_may_refuse(const ph_column *column);
