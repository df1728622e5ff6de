/* Collects a table's rows, and prints them as the server shows them, DEFAULTs included. Nothing is
 * stored, and no grant is needed. */
#pragma once

#include "session.h"

/* A converter whose rows can be shown. */
ph_converter *cli_preview_converter(const ph_config *config, const ph_target *target,
                                    const ph_table *table, ph_error *error);

/* Set the first three members, and leave the rest zero. */
typedef struct {
    ph_table *table;
    const ph_row_layout *layout;
    bool is_pretty; /* a drawn table, in place of tab-separated values under a line of names */

    ph_buf bytes; /* append a row here, and then call cli_preview_end_row() */
    size_t *ends;
    size_t count;
    bool has_header; /* the names have been printed */
} cli_preview;

void cli_preview_end_row(cli_preview *preview);
/* Adds the text of the rows so far to `text`, and forgets them. It waits for the server. */
PH_MUST_CHECK bool cli_preview_render(cli_preview *preview, cli_session *session, ph_buf *text,
                                      ph_error *error);
void cli_preview_done(cli_preview *preview);
