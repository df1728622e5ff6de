/* The warnings about one table's records, each with its fix: unknown fields, a record of which
 * nothing is used, and sources that never occur. Each is logged once, whichever of the table's
 * converters noticed it. The caller says when, since a fresh schema may show that there is nothing
 * to warn of. */
#pragma once

#include "pubhouse/convert.h"

#define PH_NAMES_LOGGED_AT_ONCE 100 /* of unknown fields; later ones are logged slowly */

typedef struct ph_warnings ph_warnings;

/* The names, of which either may be NULL, and what `payload` points to are borrowed. */
PH_ALLOCATES ph_warnings *ph_warnings_new(const char *database, const char *table,
                                          const ph_payload_settings *payload);
void ph_warnings_free(ph_warnings *warnings); /* once its converters convert no more */

/* Becomes the observer of a new converter for the table, which was compiled from `schema`. What
 * that notices and is not logged goes when it is freed. `server_version` is 0 without a server. */
void ph_warnings_watch(ph_warnings *warnings, ph_converter *converter, const ph_schema *schema,
                       unsigned server_version);

/* Whether a converter has noticed something since this was last asked. */
bool ph_warnings_take_news(ph_warnings *warnings);
/* Logs what a watched converter has noticed, but for what has been logged for the table. */
void ph_warnings_log(ph_warnings *warnings, ph_converter *converter, bool has_shards);

/* The paths of unknown fields that a watched converter has noticed and that are yet to be logged,
 * in order. Returns their number. */
size_t ph_warnings_unknown_names(const ph_converter *converter, const ph_str **names);
