/* The Avro or Protobuf schemas that were used last. It holds a bounded number of them. */
#pragma once

#include "pubhouse/message_schema.h"

typedef struct ph_cached_schema ph_cached_schema;

struct ph_cached_schema {
    ph_message_schema *schema; /* NULL if it is missing or unusable */
    char *problem;             /* then why */

    ph_cached_schema *next; /* used less recently */
    ph_buf name;
    ph_buf revision;
    size_t size;
};

/* All zero is empty. */
typedef struct {
    ph_cached_schema *first;
    const ph_cached_schema *in_use; /* the last that was found, which is never evicted */
} ph_schema_cache;

/* NULL if it is not there. The result is valid until the next call of this function. */
const ph_cached_schema *ph_schema_cache_find(ph_schema_cache *cache, ph_str name, ph_str revision);
/* Takes over `schema`, which was made from `size` bytes. If that is NULL, it copies `problem`. */
void ph_schema_cache_add(ph_schema_cache *cache, ph_str name, ph_str revision,
                         ph_message_schema *schema, size_t size, const char *problem);
void ph_schema_cache_done(ph_schema_cache *cache);
