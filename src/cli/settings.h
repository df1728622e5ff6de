/* What each part takes of the settings. The results borrow their texts from `config`. */
#pragma once

#include "pubhouse/clickhouse.h"
#include "pubhouse/config.h"
#include "pubhouse/monitor.h"
#include "pubhouse/pipeline.h"
#include "pubhouse/pubsub.h"

ph_clickhouse_settings cli_clickhouse_settings(const ph_config *config);
ph_monitor_settings cli_monitor_settings(const ph_config *config);
ph_pubsub_settings cli_pubsub_settings(const ph_config *config);
ph_record_rules cli_record_rules(const ph_config *config);
