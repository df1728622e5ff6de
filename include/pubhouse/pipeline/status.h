/* How the pipelines of a process are doing, for the monitor. Data only. */
#pragma once

#include "pubhouse/pipeline/stats.h"

typedef enum {
    PH_PIPELINE_STARTING, /* its stats have a stall if a try has failed */
    PH_PIPELINE_RUNNING,
    PH_PIPELINE_STALLED,
    PH_PIPELINE_STOPPING,
} ph_pipeline_state;

/* What it points to is valid until the loop turns. */
typedef struct {
    const char *name; /* NULL if the settings have no `pipelines` */
    const char *subscription;
    const char *server; /* the URL in use */
    ph_pipeline_state state;
    double rate; /* messages a second, over the last few */
    ph_stats stats;
} ph_pipeline_status;

typedef struct {
    ph_pipeline_status *items; /* whoever has asked for them frees this */
    size_t count;
} ph_statuses;
