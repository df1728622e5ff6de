/* Tells the outside how the pipeline is doing: the metrics line, the HTTP endpoints, systemd. */
#pragma once

#include "pubhouse/base/loop.h"
#include "pubhouse/pipeline/stats.h"

typedef struct ph_monitor ph_monitor;

typedef struct {
    const char *listen;            /* HOST:PORT for the HTTP endpoints, or NULL; borrowed */
    unsigned log_interval_seconds; /* of the metrics line; 0: only when asked */
    unsigned shutdown_seconds;     /* how long systemd is told that stopping may take */
} ph_monitor_settings;

/* Fills `stats`, which is all zero. It is not called before ph_monitor_started(). */
typedef void ph_stats_fn(void *context, ph_stats *stats);

/* The endpoints answer at once: alive, but not yet ready. Keeps no pointer into `settings`. */
ph_monitor *ph_monitor_new(ph_loop *loop, const ph_monitor_settings *settings, ph_stats_fn *read,
                           void *context, ph_error *error);
void ph_monitor_free(ph_monitor *monitor); /* takes NULL */

void ph_monitor_started(ph_monitor *monitor);
/* Each reloading is followed by a reloaded, whether or not the reload worked. */
void ph_monitor_reloading(ph_monitor *monitor);
void ph_monitor_reloaded(ph_monitor *monitor);
void ph_monitor_stopping(ph_monitor *monitor);

/* Logs the metrics line, whatever the log level is. */
void ph_monitor_log_metrics(ph_monitor *monitor);
