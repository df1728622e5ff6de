/* Connects a pipeline's ports to the clients and the clock, and gives it its settings. The tables
 * must have been described. */
#pragma once

#include "pubhouse/pipeline.h"
#include "pubhouse/service/clients.h"

ph_pipeline_table wiring_table(const ph_destination *destination);
/* The caller frees the array. */
ph_pipeline_target *wiring_targets(const ph_clients *clients);
/* All but the source and where dead letters go. */
ph_pipeline_settings wiring_settings(ph_clients *clients, const ph_pipeline_target *targets,
                                     ph_budget *budget);
