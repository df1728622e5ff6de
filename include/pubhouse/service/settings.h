/* What each part takes of the settings. The results borrow their texts from `config`. */
#pragma once

#include "pubhouse/clickhouse.h"
#include "pubhouse/config.h"
#include "pubhouse/monitor.h"
#include "pubhouse/pipeline.h"
#include "pubhouse/pubsub.h"

ph_clickhouse_settings ph_clickhouse_settings_of(const ph_config *config);
ph_monitor_settings ph_monitor_settings_of(const ph_config *config);
ph_pubsub_settings ph_pubsub_settings_of(const ph_config *config);
ph_record_rules ph_record_rules_of(const ph_config *config);

/* When a target's batches close. The caller frees it. */
char *ph_batching_in_words(const ph_target *target);
