/* What the commands and the service both take of the settings. The structs borrow from `config`. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/monitor.h"
#include "pubhouse/pipeline.h"

ph_monitor_settings ph_monitor_settings_of(const ph_config *config);
ph_record_rules ph_record_rules_of(const ph_config *config);

/* When a target's batches close. The caller frees it. */
char *ph_batching_in_words(const ph_target *target);
