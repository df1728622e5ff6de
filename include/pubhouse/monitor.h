/* Tells the outside how the pipelines are doing: the metrics line, the HTTP endpoints, systemd. */
#pragma once

#include "pubhouse/base/loop.h"
#include "pubhouse/pipeline/status.h"

typedef struct ph_monitor ph_monitor;

typedef struct {
    const char *listen;            /* HOST:PORT for the HTTP endpoints, or NULL; borrowed */
    unsigned log_interval_seconds; /* of the metrics line; 0: only when asked */
} ph_monitor_settings;

typedef ph_statuses ph_statuses_fn(void *context);

/* The endpoints answer at once: alive, but not yet ready. Keeps no pointer into `settings`. */
ph_monitor *ph_monitor_new(ph_loop *loop, const ph_monitor_settings *settings, ph_statuses_fn *read,
                           void *context, ph_error *error);
/* Whether one could listen at that address now. */
PH_MUST_CHECK bool ph_monitor_can_listen(const char *address, ph_error *error);
void ph_monitor_free(ph_monitor *monitor); /* takes NULL */

void ph_monitor_started(ph_monitor *monitor);
/* Each reloading is followed by a reloaded, whether or not the reload worked. */
void ph_monitor_reloading(ph_monitor *monitor);
void ph_monitor_reloaded(ph_monitor *monitor);
void ph_monitor_stopping(ph_monitor *monitor, unsigned shutdown_seconds);

/* These log the metrics line, whatever the log level is: of each pipeline, and of one. */
void ph_monitor_log_metrics(ph_monitor *monitor);
void ph_log_metrics(const ph_pipeline_status *status);
