/* The statistics under their public names. */
#pragma once

#include "pubhouse/pipeline/status.h"

void metrics_log(const ph_pipeline_status *status);
/* Adds Prometheus's text format. */
void metrics_expose(const ph_statuses *statuses, ph_buf *out);
