/* The statistics under their public names. */
#pragma once

#include "pubhouse/pipeline/stats.h"

void metrics_log(const ph_stats *stats);
/* Adds Prometheus's text format. */
void metrics_expose(const ph_stats *stats, ph_buf *out);
