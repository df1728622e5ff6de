#include "metrics.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FIELD(name) offsetof(ph_stats, name)

typedef enum {
    COUNTER,
    GAUGE,
    DISTRIBUTION,
} metric_kind;

typedef enum {
    AS_COUNTED,
    IN_SECONDS, /* kept in milliseconds */
} metric_scale;

typedef struct {
    const char *name; /* in the log; Prometheus's follows from it */
    metric_kind kind;
    metric_scale scale;
    size_t offset; /* in ph_stats, of a ph_distribution or else of a 64-bit number */
    const char *help;
} metric;

/* The first four are the Dataflow template's. */
static const metric metrics[] = {
    {"messages-received", COUNTER, AS_COUNTED, FIELD(messages_received),
     "Deliveries from the subscription, repeated ones included"},
    {"rows-parsed-ok", COUNTER, AS_COUNTED, FIELD(rows_parsed_ok), "Messages that became a row"},
    {"rows-parse-failed", COUNTER, AS_COUNTED, FIELD(rows_parse_failed),
     "Messages that could not be converted"},
    {"message-payload-bytes", DISTRIBUTION, AS_COUNTED, FIELD(payload_bytes),
     "Size of the payloads"},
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
};

static uint64_t number_of(const metric *self, const ph_stats *stats)
{
    uint64_t value;
    memcpy(&value, (const char *)stats + self->offset, sizeof value);
    return value;
}

static const ph_distribution *distribution_of(const metric *self, const ph_stats *stats)
{
    return (const void *)((const char *)stats + self->offset);
}

static double scaled(const metric *self, double value)
{
    return self->scale == IN_SECONDS ? value / PH_SECOND : value;
}

/* ---- The log line ---- */

enum {
    DISTRIBUTION_FIELDS = 5
};

typedef struct {
    ph_field fields[PH_COUNT(metrics) * DISTRIBUTION_FIELDS];
    char names[PH_COUNT(metrics) * DISTRIBUTION_FIELDS][48];
    size_t count;
} log_line;

static ph_field field_of(const metric *self, const char *name, uint64_t value)
{
    return self->scale == IN_SECONDS ? PH_REAL(name, scaled(self, (double)value))
                                     : PH_INT(name, value);
}

static void log_distribution(log_line *line, const metric *self, const ph_distribution *values)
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
    log_line line = {.fields = {PH_TEXT("namespace", "PubSubToClickHouse")}, .count = 1};
    for (const metric *each = metrics; each < metrics + PH_COUNT(metrics); each++) {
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

typedef struct {
    ph_buf *out;
    const metric *metric;
    char *name;
} family;

static void add_heading(const family *self, const char *suffix, const char *type, const char *note)
{
    ph_buf_printf(self->out, "# HELP %s%s %s%s.\n# TYPE %s%s %s\n", self->name, suffix,
                  self->metric->help, note, self->name, suffix, type);
}

static void add_sample(const family *self, const char *suffix, uint64_t value)
{
    if (self->metric->scale == IN_SECONDS)
        ph_buf_printf(self->out, "%s%s %.3f\n", self->name, suffix,
                      scaled(self->metric, (double)value));
    else
        ph_buf_printf(self->out, "%s%s %" PRIu64 "\n", self->name, suffix, value);
}

static void expose_distribution(const family *self, const ph_distribution *values)
{
    add_heading(self, "", "summary", "");
    add_sample(self, "_sum", values->sum);
    ph_buf_printf(self->out, "%s_count %" PRIu64 "\n", self->name, values->count);
    add_heading(self, "_min", "gauge", ": the least since the start");
    add_sample(self, "_min", values->min);
    add_heading(self, "_max", "gauge", ": the most since the start");
    add_sample(self, "_max", values->max);
}

static void expose(const metric *which, const ph_stats *stats, ph_buf *out)
{
    family self = {out, which, ph_format("pubhouse_%s", which->name)};
    for (char *dash = self.name; (dash = strchr(dash, '-'));)
        *dash = '_';
    if (which->kind == DISTRIBUTION) {
        expose_distribution(&self, distribution_of(which, stats));
    } else {
        const char *suffix = which->kind == COUNTER ? "_total" : "";
        add_heading(&self, suffix, which->kind == COUNTER ? "counter" : "gauge", "");
        add_sample(&self, suffix, number_of(which, stats));
    }
    free(self.name);
}

void metrics_expose(const ph_stats *stats, ph_buf *out)
{
    for (size_t i = 0; i < PH_COUNT(metrics); i++)
        expose(&metrics[i], stats, out);
    ph_buf_add_str(out, PH_STR("# HELP pubhouse_build_info The running version.\n"
                               "# TYPE pubhouse_build_info gauge\n"
                               "pubhouse_build_info{version=\"" PH_VERSION "\"} 1\n"));
}
