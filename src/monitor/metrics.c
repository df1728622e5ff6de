#include "metrics.h"

#include <inttypes.h>
#include <stdio.h>

#define FIELD(name) offsetof(ph_stats, name)
#define TABLE_FIELD(name) offsetof(ph_table_stats, name)

enum metric_kind {
    COUNTER,
    GAUGE,
    DISTRIBUTION,
    HISTOGRAM,
};

enum metric_scale {
    AS_COUNTED,
    IN_SECONDS, /* kept in milliseconds */
};

struct metric {
    const char *name; /* in the log; Prometheus's follows from it */
    enum metric_kind kind;
    enum metric_scale scale;
    size_t offset; /* of a ph_distribution or else of a 64-bit number */
    const char *help;
};

/* The first four are the Dataflow template's. */
static const struct metric metrics[] = {
    {"messages-received", COUNTER, AS_COUNTED, FIELD(messages_received),
     "Deliveries from the subscription, repeated ones included"},
    {"rows-parsed-ok", COUNTER, AS_COUNTED, FIELD(records.rows), "Records that became a row"},
    {"rows-parse-failed", COUNTER, AS_COUNTED, FIELD(records.failed),
     "Records that could not be converted"},
    {"message-payload-bytes", DISTRIBUTION, AS_COUNTED, FIELD(payload_bytes),
     "Size of the payloads"},
    {"records-dropped", COUNTER, AS_COUNTED, FIELD(records.dropped),
     "Records dropped by a route or by emptyMessage"},
    {"values-dropped", COUNTER, AS_COUNTED, FIELD(values_dropped), "Values dropped by onError"},
    {"rows-with-unknown-fields", COUNTER, AS_COUNTED, FIELD(rows_with_unknown_fields),
     "Rows whose record had a field that no column takes"},
    {"rows-inserted", COUNTER, AS_COUNTED, FIELD(rows_inserted), "Rows stored in the table"},
    {"inserts", COUNTER, AS_COUNTED, FIELD(inserts), "INSERTs into the table that succeeded"},
    {"retries", COUNTER, AS_COUNTED, FIELD(retries), "Writes that were sent again"},
    {"dead-letters-written", COUNTER, AS_COUNTED, FIELD(dead_letters_written),
     "Messages stored as dead letters"},
    {"duplicates-skipped", COUNTER, AS_COUNTED, FIELD(duplicates_skipped),
     "Deliveries of a message that was held or stored already"},
    {"messages-held", GAUGE, AS_COUNTED, FIELD(messages_held),
     "Messages received and not yet acknowledged"},
    {"messages-unplaceable", GAUGE, AS_COUNTED, FIELD(messages_unplaceable),
     "Messages held because no destination takes their dead letter"},
    {"bytes-held", GAUGE, AS_COUNTED, FIELD(bytes_held), "Memory in use for held messages"},
    {"bytes-limit", GAUGE, AS_COUNTED, FIELD(bytes_limit), "The setting maxBufferedBytes"},
    {"oldest-held-seconds", GAUGE, IN_SECONDS, FIELD(oldest_held_age),
     "How long the oldest held message has been held"},
    {"since-last-insert-seconds", GAUGE, IN_SECONDS, FIELD(since_last_insert),
     "Time since the last good INSERT, or since the start"},
    {"publish-to-store-seconds", DISTRIBUTION, IN_SECONDS, FIELD(latency_ms),
     "Time from publishing a message to storing its row"},
    {"stalled-seconds", GAUGE, IN_SECONDS, FIELD(stalled_for),
     "How long the present stall has lasted, or 0"},
    {"log-lines-dropped", COUNTER, AS_COUNTED, FIELD(log_lines_dropped),
     "Log lines dropped because nothing read them"},
};

/* These have a series for each table, and are not in the log. */
static const struct metric table_metrics[] = {
    {"table-rows-inserted", COUNTER, AS_COUNTED, TABLE_FIELD(rows_inserted), "Rows stored"},
    {"table-inserts", COUNTER, AS_COUNTED, TABLE_FIELD(inserts), "INSERTs that succeeded"},
    {"table-retries", COUNTER, AS_COUNTED, TABLE_FIELD(retries), "INSERTs that were sent again"},
    {"table-rows-held", GAUGE, AS_COUNTED, TABLE_FIELD(rows_held), "Rows not yet stored"},
    {"table-stalled-seconds", GAUGE, IN_SECONDS, TABLE_FIELD(stalled_for),
     "How long the table's present stall has lasted, or 0"},
};

static uint64_t number_of(const struct metric *self, const void *stats)
{
    uint64_t value;
    memcpy(&value, (const char *)stats + self->offset, sizeof value);
    return value;
}

static const ph_distribution *distribution_of(const struct metric *self, const ph_stats *stats)
{
    return (const void *)((const char *)stats + self->offset);
}

static double scaled(const struct metric *self, double value)
{
    return self->scale == IN_SECONDS ? value / PH_SECOND : value;
}

/* ---- The log line ---- */

enum {
    DISTRIBUTION_FIELDS = 5
};

struct log_line {
    ph_field fields[PH_COUNT(metrics) * DISTRIBUTION_FIELDS];
    char names[PH_COUNT(metrics) * DISTRIBUTION_FIELDS][48];
    size_t count;
};

static ph_field field_of(const struct metric *self, const char *name, uint64_t value)
{
    return self->scale == IN_SECONDS ? PH_REAL(name, scaled(self, (double)value))
                                     : PH_INT(name, value);
}

static void log_distribution(struct log_line *line, const struct metric *self,
                             const ph_distribution *values)
{
    double mean = values->count ? (double)values->sum / (double)values->count : 0;
    const ph_field parts[DISTRIBUTION_FIELDS] = {
        PH_INT("count", values->count),      field_of(self, "sum", values->sum),
        field_of(self, "min", values->min),  field_of(self, "max", values->max),
        PH_REAL("mean", scaled(self, mean)),
    };
    for (size_t i = 0; i < DISTRIBUTION_FIELDS; i++, line->count++) {
        char *name = line->names[line->count];
        snprintf(name, sizeof line->names[0], "%s.%s", self->name, parts[i].name);
        line->fields[line->count] = parts[i];
        line->fields[line->count].name = name;
    }
}

void metrics_log(const ph_stats *stats)
{
    struct log_line line = {.fields = {PH_TEXT("namespace", "PubSubToClickHouse")}, .count = 1};
    for (const struct metric *each = metrics; each < metrics + PH_COUNT(metrics); each++) {
        if (each->kind == DISTRIBUTION)
            log_distribution(&line, each, distribution_of(each, stats));
        else
            line.fields[line.count++] = field_of(each, each->name, number_of(each, stats));
    }
    if (stats->stall)
        line.fields[line.count++] = PH_TEXT("stall", stats->stall);
    ph_log_always("metrics", line.fields, line.count);
}

/* ---- Prometheus ---- */

/* The series that share a metric's name. */
struct family {
    ph_buf *out;
    const struct metric *metric;
    char name[64];
};

static void add_heading(const struct family *self, const char *suffix, const char *type,
                        const char *note)
{
    ph_buf_printf(self->out, "# HELP %s%s %s%s.\n# TYPE %s%s %s\n", self->name, suffix,
                  self->metric->help, note, self->name, suffix, type);
}

/* Adds the metric's own heading, and returns its family. */
static struct family begin_family(const struct metric *which, ph_buf *out)
{
    static const char *const types[] = {
        [COUNTER] = "counter",
        [GAUGE] = "gauge",
        [DISTRIBUTION] = "summary",
        [HISTOGRAM] = "histogram",
    };
    struct family self = {.out = out, .metric = which};
    snprintf(self.name, sizeof self.name, "pubhouse_%s%s", which->name,
             which->kind == COUNTER ? "_total" : "");
    for (char *dash = self.name; (dash = strchr(dash, '-'));)
        *dash = '_';
    add_heading(&self, "", types[which->kind], "");
    return self;
}

/* Ends a sample's line. */
static void add_value(const struct family *self, uint64_t value)
{
    if (self->metric->scale == IN_SECONDS)
        ph_buf_printf(self->out, " %.3f\n", scaled(self->metric, (double)value));
    else
        ph_buf_printf(self->out, " %" PRIu64 "\n", value);
}

static void add_sample(const struct family *self, const char *suffix, uint64_t value)
{
    ph_buf_printf(self->out, "%s%s", self->name, suffix);
    add_value(self, value);
}

static void add_sum_and_count(const struct family *self, uint64_t sum, uint64_t count)
{
    add_sample(self, "_sum", sum);
    ph_buf_printf(self->out, "%s_count %" PRIu64 "\n", self->name, count);
}

/* Adds a label's value in quotes. One stray byte would make Prometheus refuse the whole page. */
static void add_label_value(ph_buf *out, const char *value)
{
    ph_buf printable = {0};
    ph_buf_add_printable(&printable, ph_str_of(value));
    ph_buf_add_json_string(out, ph_buf_str(&printable)); /* only \ and " are left to escape */
    ph_buf_done(&printable);
}

static void expose_metric(const struct metric *which, const ph_stats *stats, ph_buf *out)
{
    struct family self = begin_family(which, out);
    if (which->kind != DISTRIBUTION) {
        add_sample(&self, "", number_of(which, stats));
        return;
    }
    const ph_distribution *values = distribution_of(which, stats);
    add_sum_and_count(&self, values->sum, values->count);
    add_heading(&self, "_min", "gauge", ": the least since the start");
    add_sample(&self, "_min", values->min);
    add_heading(&self, "_max", "gauge", ": the most since the start");
    add_sample(&self, "_max", values->max);
}

static void expose_table_metric(const struct metric *which, const ph_stats *stats, ph_buf *out)
{
    struct family self = begin_family(which, out);
    for (size_t i = 0; i < stats->table_count; i++) {
        ph_buf_printf(out, "%s{table=", self.name);
        add_label_value(out, stats->tables[i].name);
        ph_buf_add_byte(out, '}');
        add_value(&self, number_of(which, &stats->tables[i]));
    }
}

static void expose_latency(const ph_histogram *histogram, ph_buf *out)
{
    static const struct metric latency = {
        .name = "latency-seconds",
        .kind = HISTOGRAM,
        .scale = IN_SECONDS,
        .help = "Time from publishing a message to storing its row",
    };
    struct family self = begin_family(&latency, out);
    uint64_t count = 0;
    for (size_t i = 0; i < PH_HISTOGRAM_BOUNDS; i++) {
        double bound = scaled(&latency, (double)((uint64_t)PH_HISTOGRAM_FIRST_BOUND << i));
        count += histogram->buckets[i];
        ph_buf_printf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", self.name, bound, count);
    }
    count += histogram->buckets[PH_HISTOGRAM_BOUNDS];
    ph_buf_printf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", self.name, count);
    add_sum_and_count(&self, histogram->sum, count);
}

static void add_failures(const struct family *self, ph_failure_stage stage, const char *column,
                         uint64_t count)
{
    ph_buf_printf(self->out, "%s{stage=\"%s\",column=", self->name, ph_failure_stage_name(stage));
    add_label_value(self->out, column);
    ph_buf_add_byte(self->out, '}');
    add_value(self, count);
}

static void expose_dead_letters(const ph_failure_counts *counts, ph_buf *out)
{
    static const struct metric causes = {
        .name = "dead-letters-by-cause",
        .kind = COUNTER,
        .help = "Dead letters by the stage and column that failed",
    };
    struct family self = begin_family(&causes, out);
    for (ph_failure_stage stage = 0; stage < PH_FAILURE_STAGES; stage++) {
        add_failures(&self, stage, "", counts->without_column[stage]);
        add_failures(&self, stage, "(other)", counts->other_columns[stage]);
    }
    for (size_t i = 0; i < PH_COUNTED_COLUMNS && counts->columns[i].count; i++) {
        const ph_column_failures *slot = &counts->columns[i];
        add_failures(&self, slot->stage, slot->column, slot->count);
    }
}

void metrics_expose(const ph_stats *stats, ph_buf *out)
{
    for (size_t i = 0; i < PH_COUNT(metrics); i++)
        expose_metric(&metrics[i], stats, out);
    for (size_t i = 0; i < PH_COUNT(table_metrics); i++)
        expose_table_metric(&table_metrics[i], stats, out);
    expose_latency(&stats->latency_histogram, out);
    expose_dead_letters(&stats->dead_letters, out);
    ph_buf_add_str(out, PH_STR("# HELP pubhouse_build_info The running version.\n"
                               "# TYPE pubhouse_build_info gauge\n"
                               "pubhouse_build_info{version=\"" PH_VERSION "\"} 1\n"));
}
