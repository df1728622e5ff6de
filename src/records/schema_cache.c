#include "schema_cache.h"

#include <stdlib.h>
#include <zstd.h>

/* A schema of Pub/Sub's has at most 20 revisions, of at most 300 KB. */
#define MAX_COUNT 1024
#define MAX_SIZE (6 * PH_MIB) /* of the entries, without their compiled schemas */
#define MAX_COMPILED_SIZE (8 * PH_MIB)
#define KEPT_SCRATCH (128 * PH_KIB) /* what a schema's readers keep between records */
#define PROBLEM_LIFETIME (60 * PH_SECOND)

static void drop_schema(ph_cached_schema *entry)
{
    if (entry->schema)
        entry->schema->free(entry->schema);
    entry->schema = NULL;
}

static void remove_entry(ph_cached_schema **link)
{
    ph_cached_schema *entry = *link;
    *link = entry->next;
    drop_schema(entry);
    free(entry->problem);
    free(entry->root_message);
    ph_buf_done(&entry->name);
    ph_buf_done(&entry->revision);
    ph_buf_done(&entry->packed);
    free(entry);
}

void ph_schema_cache_done(ph_schema_cache *cache)
{
    while (cache->first)
        remove_entry(&cache->first);
}

/* ---- Entries ---- */

ph_cached_schema *ph_schema_cache_find(ph_schema_cache *cache, ph_str name, ph_str revision)
{
    for (ph_cached_schema **link = &cache->first, *entry; (entry = *link); link = &entry->next) {
        if (!ph_str_equal(ph_buf_str(&entry->revision), revision) ||
            !ph_str_equal(ph_buf_str(&entry->name), name))
            continue;
        *link = entry->next;
        entry->next = cache->first;
        cache->first = entry;
        return entry;
    }
    return NULL;
}

static size_t size_of(const ph_cached_schema *entry)
{
    return sizeof *entry + entry->name.size + entry->revision.size + entry->packed.size +
           (entry->problem ? strlen(entry->problem) : 0);
}

static void evict(ph_schema_cache *cache)
{
    size_t count = 1;
    size_t size = size_of(cache->first);
    for (ph_cached_schema **link = &cache->first->next; *link;) {
        size += size_of(*link);
        if ((++count > MAX_COUNT || size > MAX_SIZE) && *link != cache->in_use)
            remove_entry(link);
        else
            link = &(*link)->next;
    }
}

/* With so much room, Zstandard fails only for lack of memory. */
static void pack(ph_str definition, ph_buf *packed)
{
    size_t room = ZSTD_compressBound(definition.size);
    char *bytes = ph_alloc(room);
    size_t size = ZSTD_compress(bytes, room, definition.data, definition.size, 1);
    if (ZSTD_isError(size))
        abort();
    ph_buf_add(packed, bytes, size);
    free(bytes);
}

void ph_cached_definition(const ph_cached_schema *entry, ph_buf *out)
{
    size_t size = entry->definition_size;
    char *text = ph_buf_reserve(out, size);
    if (size && ZSTD_decompress(text, size, entry->packed.data, entry->packed.size) != size)
        abort();
    out->size += size;
}

ph_cached_schema *ph_schema_cache_add(ph_schema_cache *cache, ph_str name, ph_str revision,
                                      ph_str definition, const char *root_message)
{
    ph_cached_schema *entry = PH_NEW(ph_cached_schema);
    *entry = (ph_cached_schema){
        .root_message = root_message ? ph_strdup(root_message) : NULL,
        .next = cache->first,
        .definition_size = definition.size,
    };
    ph_buf_add_str(&entry->name, name);
    ph_buf_add_str(&entry->revision, revision);
    if (definition.size)
        pack(definition, &entry->packed);
    cache->first = entry;
    evict(cache);
    return entry;
}

/* ---- Compiled schemas ---- */

void ph_schema_cache_set_schema(ph_schema_cache *cache, ph_cached_schema *entry,
                                ph_message_schema *schema)
{
    size_t size = schema->memory + KEPT_SCRATCH;
    for (ph_cached_schema *other = cache->first; other; other = other->next) {
        size += other->schema ? other->schema->memory + KEPT_SCRATCH : 0;
        if (size > MAX_COMPILED_SIZE)
            drop_schema(other);
    }
    entry->schema = schema;
}

/* ---- Problems ---- */

void ph_schema_cache_set_problem(ph_schema_cache *cache, ph_cached_schema *entry,
                                 const char *problem)
{
    entry->problem = ph_strdup(problem);
    entry->expires_at = cache->now + PROBLEM_LIFETIME;
    cache->next_expiry = PH_MIN(cache->next_expiry, entry->expires_at);
}

ph_ms ph_schema_cache_expire(ph_schema_cache *cache, ph_ms now)
{
    if (now != PH_NEVER)
        cache->now = now;
    if (now < cache->next_expiry)
        return cache->next_expiry;
    cache->next_expiry = PH_NEVER;
    for (ph_cached_schema **link = &cache->first, *entry; (entry = *link);) {
        if (entry->problem && entry->expires_at <= now) {
            remove_entry(link);
            continue;
        }
        if (entry->problem)
            cache->next_expiry = PH_MIN(cache->next_expiry, entry->expires_at);
        link = &entry->next;
    }
    return cache->next_expiry;
}
