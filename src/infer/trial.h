/* Whether values fit a type. Only the real converter is ever asked. */
#pragma once

#include "pubhouse/convert.h"

/* What `timeZone: server` stands for. No type depends on the zone, and there is no server. */
#define ASSUMED_SERVER_ZONE "UTC"

struct trial;

/* For a column of that type and with these keys, under the settings of `mapping` that all columns
 * share. NULL if there can be no such column. */
struct trial *trial_new(const char *type, const ph_column_settings *keys,
                        const ph_mapping *mapping);
void trial_free(struct trial *trial);

/* `value` is the text of one checked value, from a document that may have typed values. */
bool trial_takes(struct trial *trial, ph_str value, bool has_typed_values);
