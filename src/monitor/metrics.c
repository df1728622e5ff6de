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
    {"messages-acked", COUNTER, AS_COUNTED, FIELD(messages_acked),
     "Messages acknowledged, since they are stored or dropped"},
    {"records-dropped", COUNTER, AS_COUNTED, FIELD(records.dropped),
     "Records dropped by a route or by emptyMessage"},
    {"values-dropped", COUNTER, AS_COUNTED, FIELD(values_dropped), "Values dropped by onError"},
    {"rows-with-unknown-fields", COUNTER, AS_COUNTED, FIELD(rows_with_unknown_fields),
     "Rows whose record had a field that no column takes"},
    {"rows-inserted", COUNTER, AS_COUNTED, FIELD(rows_inserted), "Rows stored in the table"},
    {"inserts", COUNTER, AS_COUNTED, FIELD(inserts), "INSERTs into the table that succeeded"},
    {"retries", COUNTER, AS_COUNTED, FIELD(retries), "Writes that were sent again"},
    {"failovers", COUNTER, AS_COUNTED, FIELD(failovers), "Moves to another server, and back"},
    {"columns-added", COUNTER, AS_COUNTED, FIELD(columns_added), "Columns added for new fields"},
    {"tables-created", COUNTER, AS_COUNTED, FIELD(tables_created), "Missing tables created"},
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
};

/* It is the process's, so its series names no pipeline. */
static const struct metric dropped_lines = {
    .name = "log-lines-dropped",
    .kind = COUNTER,
    .help = "Log lines dropped because nothing read them",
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

void metrics_log(const ph_pipeline_status *status)
{
    const ph_stats *stats = &status->stats;
    struct log_line line = {.fields = {PH_TEXT("namespace", "PubSubToClickHouse")}, .count = 1};
    for (const struct metric *each = metrics; each < metrics + PH_COUNT(metrics); each++) {
        if (each->kind == DISTRIBUTION)
            log_distribution(&line, each, distribution_of(each, stats));
        else
            line.fields[line.count++] = field_of(each, each->name, number_of(each, stats));
    }
    line.fields[line.count++] = PH_INT(dropped_lines.name, ph_log_dropped());
    if (stats->stall)
        line.fields[line.count++] = PH_TEXT("stall", stats->stall);
    const char *before = ph_log_set_pipeline(status->name);
    ph_log_always("metrics", line.fields, line.count);
    ph_log_set_pipeline(before);
}

/* ---- Prometheus ---- */

/* The series that share a metric's name. */
struct family {
    ph_buf *out;
    const struct metric *metric;
    char name[64];
    const char *pipeline; /* whose samples are being added, or NULL */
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

/* A label's value stands in quotes. One stray byte would make Prometheus refuse the whole page. */
static void add_label(ph_buf *labels, const char *name, const char *value)
{
    ph_buf printable = {0};
    ph_buf_add_printable(&printable, ph_str_of(value));
    ph_buf_separate(labels, ",");
    ph_buf_printf(labels, "%s=", name);
    ph_buf_add_json_string(labels, ph_buf_str(&printable)); /* only \ and " are left to escape */
    ph_buf_done(&printable);
}

/* `labels` are names and values in turn, and then NULL. */
static void add_sample(const struct family *self, const char *suffix, const char *const *labels,
                       uint64_t value)
{
    ph_buf list = {0};
    if (self->pipeline)
        add_label(&list, "pipeline", self->pipeline);
    for (; labels && *labels; labels += 2)
        add_label(&list, labels[0], labels[1]);
    ph_buf_printf(self->out, "%s%s%s%s%s ", self->name, suffix, list.size ? "{" : "",
                  ph_buf_text(&list), list.size ? "}" : "");
    ph_buf_done(&list);
    bool is_count = strcmp(suffix, "_count") == 0 || strcmp(suffix, "_bucket") == 0;
    if (self->metric->scale == IN_SECONDS && !is_count)
        ph_buf_printf(self->out, "%.3f\n", scaled(self->metric, (double)value));
    else
        ph_buf_printf(self->out, "%" PRIu64 "\n", value);
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* ---- The samples of one pipeline ---- */

typedef void samples_fn(const struct family *self, const ph_stats *stats);

static void add_number(const struct family *self, const ph_stats *stats)
{
    add_sample(self, "", NULL, number_of(self->metric, stats));
}

static void add_summary(const struct family *self, const ph_stats *stats)
{
    add_sample(self, "_sum", NULL, distribution_of(self->metric, stats)->sum);
    add_sample(self, "_count", NULL, distribution_of(self->metric, stats)->count);
}

static void add_least(const struct family *self, const ph_stats *stats)
{
    add_sample(self, "_min", NULL, distribution_of(self->metric, stats)->min);
}

static void add_most(const struct family *self, const ph_stats *stats)
{
    add_sample(self, "_max", NULL, distribution_of(self->metric, stats)->max);
}

static void add_tables(const struct family *self, const ph_stats *stats)
{
    for (size_t i = 0; i < stats->table_count; i++)
        add_sample(self, "", LABELS("table", stats->tables[i].name),
                   number_of(self->metric, &stats->tables[i]));
}

static void add_buckets(const struct family *self, const ph_stats *stats)
{
    const ph_histogram *histogram = &stats->latency_histogram;
    uint64_t count = 0;
    for (size_t i = 0; i <= PH_HISTOGRAM_BOUNDS; i++) {
        char bound[16] = "+Inf";
        if (i < PH_HISTOGRAM_BOUNDS)
            snprintf(bound, sizeof bound, "%g",
                     scaled(self->metric, (double)((uint64_t)PH_HISTOGRAM_FIRST_BOUND << i)));
        count += histogram->buckets[i];
        add_sample(self, "_bucket", LABELS("le", bound), count);
    }
    add_sample(self, "_sum", NULL, histogram->sum);
    add_sample(self, "_count", NULL, count);
}

static void add_cause(const struct family *self, ph_failure_stage stage, const char *column,
                      uint64_t count)
{
    add_sample(self, "", LABELS("stage", ph_failure_stage_name(stage), "column", column), count);
}

static void add_causes(const struct family *self, const ph_stats *stats)
{
    const ph_failure_counts *counts = &stats->dead_letters;
    for (ph_failure_stage stage = 0; stage < PH_FAILURE_STAGES; stage++) {
        add_cause(self, stage, "", counts->without_column[stage]);
        add_cause(self, stage, "(other)", counts->other_columns[stage]);
    }
    for (size_t i = 0; i < PH_COUNTED_COLUMNS && counts->columns[i].count; i++) {
        const ph_column_failures *slot = &counts->columns[i];
        add_cause(self, slot->stage, slot->column, slot->count);
    }
}

/* ---- The page ---- */

static void add_pipelines(struct family self, const ph_statuses *statuses, samples_fn *add)
{
    for (size_t i = 0; i < statuses->count; i++) {
        self.pipeline = statuses->items[i].name;
        add(&self, &statuses->items[i].stats);
    }
}

static void expose_metric(const struct metric *which, const ph_statuses *statuses, ph_buf *out)
{
    struct family self = begin_family(which, out);
    add_pipelines(self, statuses, which->kind == DISTRIBUTION ? add_summary : add_number);
    if (which->kind != DISTRIBUTION)
        return;
    add_heading(&self, "_min", "gauge", ": the least since the start");
    add_pipelines(self, statuses, add_least);
    add_heading(&self, "_max", "gauge", ": the most since the start");
    add_pipelines(self, statuses, add_most);
}

void metrics_expose(const ph_statuses *statuses, ph_buf *out)
{
    static const struct metric latency = {
        .name = "latency-seconds",
        .kind = HISTOGRAM,
        .scale = IN_SECONDS,
        .help = "Time from publishing a message to storing its row",
    };
    static const struct metric causes = {
        .name = "dead-letters-by-cause",
        .kind = COUNTER,
        .help = "Dead letters by the stage and column that failed",
    };
    static const struct metric build = {
        .name = "build-info", .kind = GAUGE, .help = "The running version"};
    for (size_t i = 0; i < PH_COUNT(metrics); i++)
        expose_metric(&metrics[i], statuses, out);
    for (size_t i = 0; i < PH_COUNT(table_metrics); i++)
        add_pipelines(begin_family(&table_metrics[i], out), statuses, add_tables);
    add_pipelines(begin_family(&latency, out), statuses, add_buckets);
    add_pipelines(begin_family(&causes, out), statuses, add_causes);

    struct family family = begin_family(&dropped_lines, out);
    add_sample(&family, "", NULL, ph_log_dropped());
    family = begin_family(&build, out);
    add_sample(&family, "", LABELS("version", PH_VERSION), 1);
}
