/* The `columns` setting, the sources that it and routes name, and the mappings that hold it. */
#pragma once

#include "entries.h"

/* Reads a source, or reports why `text` is none for such payloads. The caller frees its text. */
bool columns_parse_source(const struct place *at, const char *text,
                          const ph_payload_settings *payload, ph_source *source);
/* The same for one that has been read. It may be given a simpler kind that means the same. */
bool columns_check_source(const struct place *at, const ph_payload_settings *payload,
                          ph_source *source);
/* Adds the entry's columns to `mapping`. */
void columns_load(struct entry *columns, const ph_payload_settings *payload, ph_mapping *mapping);

/* A copy of all but the columns. */
ph_mapping mapping_without_columns(const ph_mapping *mapping);
/* Adds a copy of each column of `parent` that `mapping` lacks. `is_shared`: other tables get them
 * too, so this one need not have them all. */
void mapping_inherit(ph_mapping *mapping, const ph_mapping *parent, bool is_shared);
bool mapping_equal(const ph_mapping *a, const ph_mapping *b);
void mapping_done(ph_mapping *mapping);
