/* The converter that a target table gets under the settings. pipeline.h declares the rest. */
#pragma once

#include "pubhouse/pipeline.h"

/* As ph_target_converter(), for a table that was altered while running. A setting for a column
 * that has been dropped ends a start-up, but must not end a run. */
ph_converter *converter_after_change(const ph_mapping *mapping, const ph_record_rules *rules,
                                     const ph_table_info *info, ph_error *error);
