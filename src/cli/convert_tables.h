/* The tables that `pubhouse convert` makes rows for: those of the settings, or the one that --table
 * chooses. Their columns come from --structure or from the server. */
#pragma once

#include "commands.h"
#include "preview.h"

typedef struct {
    const ph_target *target;
    ph_converter *converter; /* NULL if the table is not chosen */
    ph_table *live;          /* NULL with --structure */
    cli_preview preview;     /* with --show */
    ph_warning_log warnings;
} convert_table;

typedef struct {
    convert_table *items; /* one for each target of the settings */
    size_t count;
    bool are_several; /* are chosen; targets that share a table count as one */
    cli_session session;
} convert_tables;

/* Returns the exit status. Call convert_tables_done() in either case. */
int convert_tables_open(convert_tables *tables, const cli_call *call, bool writes_binary,
                        ph_error *error);
void convert_tables_done(convert_tables *tables);

/* Prints a note for each column and route that reads an attribute which --attribute has not given.
 */
void convert_tables_point_out_attributes(const convert_tables *tables, const cli_call *call);
