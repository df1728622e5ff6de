/* Tells the outside how the pipeline is doing: the metrics line, the HTTP endpoints, systemd. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/loop.h"
#include "pubhouse/stats.h"

typedef struct ph_monitor ph_monitor;

/* Fills `stats`, which is all zero. It is not called before ph_monitor_started(). */
typedef void ph_stats_fn(void *context, ph_stats *stats);

/* Listens on `metricsListen`, if that is set: alive at once, but not yet ready. Keeps no pointer
 * into `config`. */
ph_monitor *ph_monitor_new(ph_loop *loop, const ph_config *config, ph_stats_fn *read, void *context,
                           ph_error *error);
void ph_monitor_free(ph_monitor *monitor); /* takes NULL */

void ph_monitor_started(ph_monitor *monitor);
/* Each reloading is followed by a reloaded, whether or not the reload worked. */
void ph_monitor_reloading(ph_monitor *monitor);
void ph_monitor_reloaded(ph_monitor *monitor);
void ph_monitor_stopping(ph_monitor *monitor);

/* Logs the metrics line, whatever the log level is. */
void ph_monitor_log_metrics(ph_monitor *monitor);
