/* The messages of a file have only the attributes that the call gives them. */
#pragma once

#include "commands.h"
#include "pubhouse/service/dry_tables.h"

/* Prints a note for each route and column that reads an attribute and gets none. Without `tables`,
 * it knows only the columns that the settings name. */
void note_lacking_attributes(const struct call *call, const ph_dry_tables *tables);
