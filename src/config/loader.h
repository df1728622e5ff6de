/* Loads one pipeline: the flags, then its own settings, then the top level's, then the defaults. */
#pragma once

#include "entries.h"
#include "pubhouse/config/source.h"

/* `pipeline` is its member of `pipelines`, or NULL if the file has none. Problems with its own
 * settings go to `own_problems`, and those with what it may share with others to `problems`. */
void loader_load(ph_config *config, const ph_config_source *source, const struct document *file,
                 const struct node *pipeline, ph_buf *problems, ph_buf *own_problems);
