/* Map: from an object, or from a list of entries, which are objects of `key` and `value`. */
#pragma once

#include "encoder.h"

/* The tree that a Map's encoder reads an entry by, as its `entry`. */
ph_json_field *map_new_entry_fields(void);
encoder_write_fn map_write;

/* Whether an entry's other members are unknown fields. */
static inline bool map_watches_entries(const struct encoder *map)
{
    return map->entry && map->children[1].as != PH_AS_UNWRAP;
}

static inline const ph_json_field *map_entry_value(const struct encoder *map)
{
    return map->entry->children[1];
}
