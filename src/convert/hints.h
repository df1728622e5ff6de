/* The key of a column that would mend a fault. A key is named only if the value fits under it, so
 * the search is slow, and is made only for an error that is shown. */
#pragma once

#include "encode/encoder.h"
#include "layout.h"

struct hint {
    ph_column_key key;
    ph_column_settings settings; /* with that key alone */
    char time_format[32];
    char *time_formats[2];
};

/* For the fault that the writer has just recorded. False if no key would help. */
bool hint_find(struct writer *writer, struct hint *hint);
