/* The table that describes every setting once, and finding a name in such a table. */
#pragma once

#include "values.h"

extern const struct setting settings_table[];

/* The choices that the keys of routes share with the settings. */
extern const char *const settings_missing_fields[];
extern const char *const settings_field_names[];
extern const char *const settings_unknown_fields[];

const struct setting *setting_named(ph_str name);
const struct setting *setting_among(ph_str name, const struct setting *keys, size_t count);
/* The name of the key, or the one of the NULL-terminated `others`, that `name` may be a slip for;
 * NULL if none is near. `others` may be NULL. */
const char *setting_nearest(ph_str name, const struct setting *keys, size_t count,
                            const char *const *others);

static inline bool setting_is_of_process(const struct setting *self)
{
    return self->group >= PH_GROUP_PROCESS;
}
