/* Loads the settings: merges flags, a YAML file and the defaults, and gathers all that is wrong
 * with them. */
#pragma once

#include "pubhouse/config/loaded.h"

#include <stdio.h>

#define PH_DEFAULT_CONFIG_PATH "/etc/pubhouse/pubhouse.yaml"

typedef struct {
    const char *path; /* NULL: flags alone */
    ph_str text;      /* what that file holds */
    ph_pairs flags;   /* they win over the file, and a later one over an earlier one */
    ph_config_needs needs;
} ph_config_source;

/* Fills `config`, or adds a line for each thing that is wrong to `problems`. No line holds a
 * secret. Call ph_config_done() in either case. */
PH_MUST_CHECK bool ph_config_load(ph_config *config, const ph_config_source *source,
                                  ph_buf *problems);
void ph_config_done(ph_config *config);

typedef enum {
    PH_FLAG_UNKNOWN,
    PH_FLAG_SWITCH, /* true or false; its name alone means true */
    PH_FLAG_VALUE,
} ph_flag_kind;

ph_flag_kind ph_config_flag_kind(ph_str name);
/* The setting, or the one of the NULL-terminated `others`, that `name` may be a slip for; NULL if
 * none is near. */
const char *ph_config_nearest(ph_str name, const char *const *others);
/* Lists every setting with its meaning and default. */
void ph_config_print_help(FILE *out);
