/* The warnings about one table's records, each with its fix: unknown fields, a record of which
 * nothing is used, and sources that never occur. Each is logged once, whichever of the table's
 * converters noticed it. The caller says when, since a fresh schema may show that there is nothing
 * to warn of. */
#pragma once

#include "pubhouse/convert.h"

typedef struct ph_warnings ph_warnings;

/* The names are borrowed, and either may be NULL. `payload` must outlive it. */
PH_ALLOCATES ph_warnings *ph_warnings_new(const char *database, const char *table,
                                          const ph_payload_settings *payload);
void ph_warnings_free(ph_warnings *warnings); /* takes NULL */

/* Becomes the observer of the table's next converter, which was compiled from `schema`, and forgets
 * what earlier ones noticed and it has not logged. Those may convert no more, and this one must
 * last while warnings are logged. `server_version` is 0 if there is no server. */
void ph_warnings_watch(ph_warnings *warnings, ph_converter *converter, const ph_schema *schema,
                       unsigned server_version);

/* Logs what is new. A record's notes say when there is something: `has_new_warnings`. */
void ph_warnings_log(ph_warnings *warnings, bool has_shards);

/* The paths of the unknown fields that are yet to be logged, in order. Returns their number. */
size_t ph_warnings_unknown_names(const ph_warnings *warnings, const ph_str **names);
