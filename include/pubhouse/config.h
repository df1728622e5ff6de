/* Loads the settings: merges flags, a YAML file and the defaults, and gathers all that is wrong
 * with them. */
#pragma once

#include "pubhouse/config/source.h"

#include <stdio.h>

#define PH_DEFAULT_CONFIG_PATH "/etc/pubhouse/pubhouse.yaml"

/* The pipelines, in the order of the file. Whoever takes one over leaves NULL in its place. */
typedef struct {
    ph_config **items;
    size_t count;
} ph_configs;

/* Fills `configs` with at least one, or adds a line for each thing that is wrong to `problems`. No
 * line holds a secret. Call ph_configs_done() in either case. */
PH_MUST_CHECK bool ph_configs_load(ph_configs *configs, const ph_config_source *source,
                                   ph_buf *problems);
void ph_configs_done(ph_configs *configs);
void ph_config_free(ph_config *config); /* one of those; takes NULL */
void ph_config_done(ph_config *config);

/* Whether a setting that is not the process's has another value. Their names are added to `names`,
 * unless that is NULL. */
bool ph_config_differs(const ph_config *a, const ph_config *b, ph_buf *names);

typedef enum {
    PH_FLAG_UNKNOWN,
    PH_FLAG_SWITCH, /* true or false; its name alone means true */
    PH_FLAG_SWITCH_OR_VALUE,
    PH_FLAG_VALUE,
} ph_flag_kind;

ph_flag_kind ph_config_flag_kind(ph_str name);
/* The setting, or the one of the NULL-terminated `others`, that `name` may be a slip for; NULL if
 * none is near. */
const char *ph_config_nearest(ph_str name, const char *const *others);
/* Lists the names of the settings, but for those groups. */
void ph_config_print_names(FILE *out, ph_groups unread);
/* Lists every setting with its meaning and default. */
void ph_config_print_help(FILE *out);
