/* Keeps a service running for each pipeline of the settings, and follows changes to them. Each has
 * its own part of the loop, and shares only idle connections, so that its trouble is its own.
 *
 * A pipeline that cannot start is tried again. One whose settings have changed goes on until the
 * new ones have passed their checks, and has its old ones back if they fail later. */
#pragma once

#include "pubhouse/base/loop.h"
#include "pubhouse/config.h"
#include "pubhouse/pipeline/status.h"
#include "pubhouse/service/task.h"

typedef struct ph_supervisor ph_supervisor;

/* Hears of each service that has run and stopped. */
typedef void ph_stopped_fn(const ph_pipeline_status *status);

ph_supervisor *ph_supervisor_new(ph_loop *loop, ph_reporter reporter, ph_stopped_fn *stopped);
void ph_supervisor_free(ph_supervisor *supervisor);

/* Makes these the pipelines, and takes them over. */
void ph_supervisor_apply(ph_supervisor *supervisor, ph_configs *configs);
/* Has each read its secret files and its schemas again. */
void ph_supervisor_refresh(ph_supervisor *supervisor);
void ph_supervisor_stop(ph_supervisor *supervisor);
/* As a task's. It ends when all have stopped, or when each has failed and none has ever run. */
ph_ms ph_supervisor_step(ph_supervisor *supervisor);

typedef enum {
    PH_CHANGE_UNDER_WAY,
    PH_CHANGE_DONE,
    PH_CHANGE_FAILED, /* in part: a pipeline that is new or has changed could not start */
} ph_change_state;

ph_change_state ph_supervisor_change(const ph_supervisor *supervisor); /* the latest */
bool ph_supervisor_has_started(const ph_supervisor *supervisor);       /* any pipeline, ever */
ph_statuses ph_supervisor_statuses(ph_supervisor *supervisor);
size_t ph_supervisor_bytes_held(const ph_supervisor *supervisor);
