/* For the unit tests and the fuzz targets. */
#pragma once

#include "pubhouse/config.h"

/* ph_configs_load() for a single pipeline. Call ph_config_done() in either case. */
static inline bool load_one_config(ph_config *loaded, const ph_config_source *from, ph_buf *faults)
{
    ph_config_source one = *from;
    one.needs_one_pipeline = true;
    ph_configs configs;
    bool is_good = ph_configs_load(&configs, &one, faults);
    *loaded = (ph_config){0};
    if (configs.count) {
        *loaded = *configs.items[0];
        *configs.items[0] = (ph_config){0};
    }
    ph_configs_done(&configs);
    return is_good;
}
