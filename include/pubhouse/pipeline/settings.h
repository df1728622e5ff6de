/* What a pipeline is made from, and what follows from its settings alone. */
#pragma once

#include "pubhouse/pipeline/finder.h"
#include "pubhouse/records/settings.h"

/* When a batch closes. */
typedef struct {
    size_t rows;   /* at this many; 0: never */
    ph_ms window;  /* this long after its first row; 0: never */
    bool on_clock; /* at the next multiple of `window`, instead */
    bool merges;   /* full batches are paced, and closed ones that had to wait go as one */
} ph_batching;

/* From windowSeconds and batchRowCount, of which 0 means unset. */
ph_batching ph_batching_of(unsigned window_seconds, unsigned row_count);
/* Each stream's share of the budget. */
ph_window ph_window_of(size_t budget, unsigned streams);

/* DATABASE.TABLE, as the log, the metrics and dead letters name it. free() it. */
char *ph_full_table_name(const char *database, const char *name);

/* What the records of a route go to: a table, or those that a name with placeholders stands for. */
typedef struct {
    ph_open_table table;       /* with placeholders, it has the settings' names and no info */
    ph_finder_settings finder; /* all zero unless tables are opened while the pipeline runs */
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

/* Where failed messages go: to a table, a topic or both. A source that keeps them needs neither,
 * and takes no topic. */
typedef struct {
    ph_open_table table; /* its name is NULL if there is none */
    const char *topic;   /* likewise */
    ph_topic_port topic_port;
} ph_dead_letter_settings;

/* A pipeline copies this and the array of targets. All else must outlive it. */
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

typedef enum {
    PH_CONVERTER_AT_START,
    PH_CONVERTER_AFTER_ALTER, /* a setting for a dropped column ends a start-up, but not a run */
    PH_CONVERTER_FOR_DRY_RUN, /* with no server or Pub/Sub to fill any cell */
} ph_converter_use;

/* The converter that a target table gets. */
ph_converter *ph_table_converter(const ph_mapping *mapping, const ph_record_rules *rules,
                                 const ph_table_info *info, ph_converter_use use, ph_error *error);
