/* How a column is filled: in words, and as YAML for the settings file. */
#pragma once

#include "pubhouse/convert/layout.h"

/* `field "id"`, `attribute "kind"`, `the message id`. `source` is one of those that fill the
 * column, or NULL if it is not filled by sources. */
void layout_add_source(ph_buf *out, const ph_written_column *column, const ph_source *source);
/* Adds a key that is set: `epochUnit: us`. */
void layout_add_key(ph_buf *out, const ph_column_settings *settings, ph_column_key key);
/* Adds an entry that has some key: `columns: {born: {from: /a, epochUnit: us}}`. */
void layout_add_entry(ph_buf *out, const char *column, const ph_column_settings *settings);
