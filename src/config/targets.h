/* Making, comparing and freeing targets and their mappings. */
#pragma once

#include "pubhouse/config.h"

static inline bool sources_equal(const ph_source *a, const ph_source *b)
{
    return a->kind == b->kind && strcmp(a->text, b->text) == 0;
}

void mapping_add(ph_mapping *mapping, ph_column_settings column); /* takes `column` over */
/* Adds a copy of each column of `parent` that `mapping` lacks. `is_shared`: other tables get them
 * too, so this one need not have them all. */
void mapping_inherit(ph_mapping *mapping, const ph_mapping *parent, bool is_shared);
void mapping_done(ph_mapping *mapping);

/* A target with the top-level settings, but no table and no columns. */
ph_target target_of(const ph_config *config);
bool targets_equal(const ph_target *a, const ph_target *b);
void target_settings_done(ph_target *target);
