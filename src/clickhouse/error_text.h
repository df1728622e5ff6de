/* Puts a server's error into a ph_error. One that may quote a value of the rows gets a summary for
 * the log, which copies nothing from it. */
#pragma once

#include "catalog.h"
#include "pubhouse/ports/storage.h"

/* Whether a message could have put `phrase` into an error. */
bool error_text_rows_hold(const ph_insert *rows, const char *phrase);

/* `rows` are those that the request has carried, or NULL. */

/* The summary has the code, and names from `catalog`: "Code: 469 (VIOLATED_CONSTRAINT), view
 * totals, constraint positive". */
void error_text_of_exception(ph_error *error, int code, ph_str text, const ph_insert *rows,
                             const struct catalog *catalog);
/* For a reply that is not ClickHouse's. */
void error_text_of_gateway(ph_error *error, ph_str text, const ph_insert *rows);
