/* Collects a table's rows, and has the server print them as it would store them, DEFAULTs included.
 * Nothing is stored, and no grant is needed. */
#pragma once

#include "pubhouse/clickhouse.h"
#include "pubhouse/service/task.h"

typedef struct ph_row_preview ph_row_preview;

/* `is_pretty` is for a drawn table, in place of tab-separated values under a line of names. */
PH_ALLOCATES ph_row_preview *ph_row_preview_new(ph_table *table, const ph_row_layout *layout,
                                                bool is_pretty);
void ph_row_preview_free(ph_row_preview *preview); /* takes NULL */

void ph_row_preview_add(ph_row_preview *preview, ph_str row);
size_t ph_row_preview_count(const ph_row_preview *preview); /* of the rows that it holds */
size_t ph_row_preview_size(const ph_row_preview *preview);  /* their bytes */

/* The task adds the text of the rows to `text`, and forgets them. The line of names comes before
 * the first rows of all, and again if `repeats_names`. */
ph_task ph_row_preview_render(ph_row_preview *preview, bool repeats_names, ph_buf *text);
PH_MUST_CHECK bool ph_row_preview_has_rendered(const ph_row_preview *preview, ph_error *error);
