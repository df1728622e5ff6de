/* The key of a column that would mend a fault. A key is named only if the value fits under it, so
 * the search is slow, and is made only for an error that is shown.
 *
 * A hint adds to the column's entry, so that what fits now is read as before. Where a key cannot
 * promise that, the hint has a caveat. */
#pragma once

#include "plan.h"

struct hint {
    ph_column_settings settings; /* the whole entry, which the caller frees */
    ph_column_key key;           /* the one that is new, or has one more item */
    const char *caveat;          /* a static clause, or NULL */
};

/* For the fault that the writer has just recorded in a column of that type and entry. False if no
 * key would help. */
bool hint_find(struct writer *writer, const ph_type *type, const ph_column_settings *entry,
               struct hint *hint);
/* Adds a source after the column's own: the member `name` of `parent`, a field of the record. */
struct hint hint_of_field(const struct column *column, const ph_json_field *parent, ph_str name);
