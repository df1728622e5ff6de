/* What a converter has noticed about records and has yet to log. Its caller says when to log, since
 * a fresh schema may show that there is nothing to warn of. */
#pragma once

#include "unknown_fields.h"

#define ph_warnings_new old_warnings_new
#define ph_warnings_free old_warnings_free
ph_warnings *ph_warnings_new(const ph_schema *schema, const ph_convert_options *options);
void ph_warnings_free(ph_warnings *warnings);

/* False while it has as many names of unknown fields as it keeps, or the log takes no more. */
bool ph_warnings_take_names(const ph_warnings *warnings);
/* Only while it takes names. The first returns whether the name has been logged already. */
bool ph_warn_of_name(ph_converter *converter, const ph_found_field *field);
void ph_warn_of_passed_over(ph_converter *converter, const char *pointer);

/* For a record that has unknown fields. */
void ph_warn_if_nothing_used(ph_converter *converter, bool is_converted);
/* For each of the first records: notes which sources of `columns` it has. */
void ph_watch_sources(ph_converter *converter);
