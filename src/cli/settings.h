/* Where the settings come from, so that they can be read again. */
#pragma once

#include "pubhouse/config.h"

struct settings {
    ph_config_source source; /* but for its text */
    ph_buf text;             /* as it was last read */
    bool is_from_pipe;       /* which is read only once */
    ph_error hint;           /* follows the error if the file cannot be read */
};

/* As ph_configs_load(). */
PH_MUST_CHECK bool settings_load(struct settings *settings, ph_configs *configs, ph_buf *problems);
void settings_add_problem(ph_buf *problems, const ph_error *error);
