/* What the pipeline has done since it started, and how it is now. */
#pragma once

#include "pubhouse/convert/pass.h"
#include "pubhouse/ports/storage.h"

/* ---- Distributions ---- */

typedef struct {
    uint64_t count;
    uint64_t sum;
    uint64_t min; /* 0 while `count` is */
    uint64_t max;
} ph_distribution;

static inline void ph_distribution_add(ph_distribution *distribution, uint64_t value)
{
    distribution->min = distribution->count ? PH_MIN(distribution->min, value) : value;
    distribution->max = PH_MAX(distribution->max, value);
    distribution->sum += value;
    distribution->count++;
}

enum {
    PH_HISTOGRAM_FIRST_BOUND = 125, /* ms */
    PH_HISTOGRAM_BOUNDS = 21,       /* each twice the one before, so the last is 36 hours */
};

/* Durations by size. A bucket counts those up to its bound and above the bound before. */
typedef struct {
    uint64_t buckets[PH_HISTOGRAM_BOUNDS + 1]; /* the last has no bound */
    uint64_t sum;
} ph_histogram;

static inline void ph_histogram_add(ph_histogram *histogram, uint64_t ms)
{
    uint64_t steps = ms ? (ms - 1) / PH_HISTOGRAM_FIRST_BOUND : 0;
    int bucket = steps ? 64 - __builtin_clzll(steps) : 0;
    histogram->buckets[PH_MIN(bucket, PH_HISTOGRAM_BOUNDS)]++;
    histogram->sum += ms;
}

/* ---- Dead letters by cause ---- */

static inline const char *ph_failure_stage_name(ph_failure_stage stage)
{
    static const char *const names[PH_FAILURE_STAGES] = {
        [PH_FAILED_UNPACK] = "unpack",   [PH_FAILED_PARSE] = "parse",   [PH_FAILED_ROUTE] = "route",
        [PH_FAILED_CONVERT] = "convert", [PH_FAILED_INSERT] = "insert", [PH_FAILED_VIEW] = "view",
    };
    return names[stage];
}

enum {
    PH_COUNTED_COLUMNS = 50,
    PH_COLUMN_LABEL_SIZE = 64, /* a longer name is cut */
};

typedef struct {
    ph_failure_stage stage;
    char column[PH_COLUMN_LABEL_SIZE];
    uint64_t count; /* 0: the slot is free */
} ph_column_failures;

/* Counts by stage and column. Its size is fixed, since each pair becomes a series. */
typedef struct {
    uint64_t without_column[PH_FAILURE_STAGES];
    ph_column_failures columns[PH_COUNTED_COLUMNS];
    uint64_t other_columns[PH_FAILURE_STAGES]; /* those that came when `columns` was full */
} ph_failure_counts;

/* `column` is NULL or empty where no single column is to blame. */
static inline void ph_failure_counts_add(ph_failure_counts *counts, ph_failure_stage stage,
                                         const char *column)
{
    if (!column || !*column) {
        counts->without_column[stage]++;
        return;
    }
    ph_str label = ph_str_cut(ph_str_of(column), PH_COLUMN_LABEL_SIZE - 1);
    for (size_t i = 0; i < PH_COUNTED_COLUMNS; i++) {
        ph_column_failures *slot = &counts->columns[i];
        if (slot->count == 0) {
            slot->stage = stage;
            memcpy(slot->column, label.data, label.size);
        }
        if (slot->stage == stage && ph_str_equal(ph_str_of(slot->column), label)) {
            slot->count++;
            return;
        }
    }
    counts->other_columns[stage]++;
}

/* ---- The whole ---- */

/* One target table. */
typedef struct {
    const char *name; /* DATABASE.TABLE; no two are the same */
    uint64_t rows_inserted;
    uint64_t inserts;
    uint64_t retries;
    uint64_t rows_held;
    ph_ms stalled_for; /* 0 if it is not stalled */
} ph_table_stats;

typedef struct {
    uint64_t messages_received;        /* deliveries, repeated ones included */
    uint64_t messages_acked;           /* once all of each was stored or dropped */
    ph_record_counts records;          /* a row that is rejected later stays counted as one */
    uint64_t values_dropped;           /* by `onError` */
    uint64_t rows_with_unknown_fields; /* that have a field which no column takes */
    ph_distribution payload_bytes;

    uint64_t rows_inserted;         /* into the target tables, like the next three */
    uint64_t inserts;               /* that succeeded */
    ph_distribution latency_ms;     /* from publishing to storing */
    ph_histogram latency_histogram; /* of the same values */
    uint64_t retries;               /* writes that were sent again, to any destination */
    uint64_t dead_letters_written;  /* messages, however many destinations took each */
    ph_failure_counts dead_letters; /* the same messages, each by its first reason */
    uint64_t duplicates_skipped;    /* deliveries of a message that is held or stored already */

    uint64_t messages_held;
    uint64_t messages_unplaceable; /* held because no destination takes their dead letter */
    const ph_outcome *refusal;     /* the latest of those, or NULL; valid as its table is */
    uint64_t bytes_held;           /* of the budget */
    uint64_t bytes_limit;
    ph_ms oldest_held_age;   /* 0 if none is held */
    ph_ms lag;               /* since that one was published; likewise */
    ph_ms since_last_insert; /* since the start, if there was none */

    const char *stall;         /* NULL, or what is wrong; valid until the loop turns */
    const char *stall_summary; /* the same without values from messages; NULL if it can hold none */
    ph_ms stalled_for;

    const ph_table_stats *tables; /* valid until the loop turns */
    size_t table_count;

    uint64_t columns_added;

    /* Filled by the service. */
    uint64_t failovers;
    uint64_t tables_created;
} ph_stats;
