/* Where the settings come from, so that they can be read again. */
#pragma once

#include "pubhouse/config.h"

typedef struct {
    ph_config_source source; /* but for its text */
    ph_buf text;             /* as it was last read; the owner frees it */
    bool is_from_pipe;       /* which is read only once */
    ph_error hint;           /* follows the error if the file cannot be read */
} ph_config_origin;

/* As ph_configs_load(). */
PH_MUST_CHECK bool ph_configs_read(ph_config_origin *origin, ph_configs *configs, ph_buf *problems);
/* Adds a line to such `problems`. */
void ph_add_problem(ph_buf *problems, const ph_error *error);
