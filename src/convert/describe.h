/* How a column is filled, in words for `check` and as YAML for the settings file. */
#pragma once

#include "converter.h"

/* `field "id"`, `attribute "kind"`, `the message id` */
void ph_source_add_words(const ph_cell_source *source, ph_buf *out);

/* Sets the cell's `keys`, and all of `column` but `required_at_restart`. */
void ph_describe_cell(ph_cell *cell, const ph_column_settings *settings, const char *type,
                      ph_written_column *column);
void ph_description_done(ph_cell *cell, ph_written_column *column);

bool ph_cell_may_be_absent(const ph_cell *cell);

/* Adds the cell's entry with `key` in it: `columns: {born: {from: /a, epochUnit: us}}`. */
void ph_add_entry_with(ph_buf *out, const ph_cell *cell, const char *key);
