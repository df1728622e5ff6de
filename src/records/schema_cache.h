/* The Avro or Protobuf schemas that were used last, and why others cannot be used.
 *
 * A compiled schema can take twenty times the size of its definition. So fewer are kept compiled,
 * and of the rest only the definitions, compressed. Both are bounded in bytes. */
#pragma once

#include "pubhouse/records/message_schema.h"

typedef struct ph_cached_schema ph_cached_schema;

/* One that has neither `schema` nor `problem` can be compiled from its definition. */
struct ph_cached_schema {
    ph_message_schema *schema;
    char *problem; /* why it is missing or unusable */
    char *root_message;
    bool is_due; /* for the user: the next message that needs it has it compiled */

    ph_cached_schema *next; /* used less recently */
    ph_buf name;
    ph_buf revision;
    ph_buf packed; /* the definition */
    size_t definition_size;
    ph_ms expires_at; /* with a problem */
};

/* All zero is empty. */
typedef struct {
    ph_cached_schema *first;
    const ph_cached_schema *in_use; /* for the user: a compiled one that is not to be evicted */
    ph_ms now;                      /* as last told */
    ph_ms next_expiry;              /* no problem expires sooner */
} ph_schema_cache;

/* NULL if it is not there. An entry is valid until another is added, or problems expire. */
ph_cached_schema *ph_schema_cache_find(ph_schema_cache *cache, ph_str name, ph_str revision);
/* `root_message` may be NULL. */
ph_cached_schema *ph_schema_cache_add(ph_schema_cache *cache, ph_str name, ph_str revision,
                                      ph_str definition, const char *root_message);
void ph_schema_cache_done(ph_schema_cache *cache);

void ph_cached_definition(const ph_cached_schema *entry, ph_buf *out);
/* Takes over `schema`. Others, even the one in use, lose theirs if there is not room for all. */
void ph_schema_cache_set_schema(ph_schema_cache *cache, ph_cached_schema *entry,
                                ph_message_schema *schema);
/* The entry then expires in a minute. */
void ph_schema_cache_set_problem(ph_schema_cache *cache, ph_cached_schema *entry,
                                 const char *problem);
/* As ph_decoder_expire_failures(). */
ph_ms ph_schema_cache_expire(ph_schema_cache *cache, ph_ms now);
