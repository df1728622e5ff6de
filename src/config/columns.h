/* The `columns` setting, and the sources that it and routes name. */
#pragma once

#include "entries.h"

/* Reads a source, or reports why `text` is none for such payloads. The caller frees its text. */
bool parse_source(const place *at, const char *text, const ph_payload_settings *payload,
                  ph_source *source);
/* Adds the entry's columns to `mapping`. */
void load_columns(entry *columns, const ph_payload_settings *payload, ph_mapping *mapping);
