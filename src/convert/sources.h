/* Where a cell's value may come from, and which of those places a record gives it. */
#pragma once

#include "converter.h"

/* Gives the cell its sources, and adds their fields to the converter's trees. */
PH_MUST_CHECK bool ph_sources_compile(ph_converter *converter, ph_cell *cell,
                                      const ph_column_settings *settings,
                                      const ph_convert_options *options, ph_error *error);
/* Adds the fields that routes and recordsAt read, which are therefore not unknown. */
void ph_sources_add_routing(ph_converter *converter, const ph_convert_options *options);
void ph_sources_done(ph_cell *cell);

bool ph_cell_has_source(const ph_cell *cell, ph_cell_source_kind kind);

/* The text of an attribute, a constant or the record's bytes. False if the record has none. */
bool ph_source_text(const ph_cell_source *source, const ph_record *record, ph_str *text);
/* Sets the cell's `chosen` and `field`. It records a fault if two fields match a name loosely. */
PH_MUST_CHECK bool ph_sources_choose(ph_converter *converter, ph_cell *cell);
/* Records that fault, and returns false. */
bool ph_refuse_ambiguous(ph_writer *writer, const ph_type *type, const ph_json_field *field);
