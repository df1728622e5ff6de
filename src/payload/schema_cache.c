#include "schema_cache.h"

#include <stdlib.h>

/* A schema of Pub/Sub's has at most 20 revisions, of at most 300 KB. */
#define MAX_COUNT 64
#define MAX_SIZE (6 * PH_MIB)

static void remove_entry(ph_cached_schema **link)
{
    ph_cached_schema *entry = *link;
    *link = entry->next;
    if (entry->schema)
        entry->schema->free(entry->schema);
    free(entry->problem);
    ph_buf_done(&entry->name);
    ph_buf_done(&entry->revision);
    free(entry);
}

const ph_cached_schema *ph_schema_cache_find(ph_schema_cache *cache, ph_str name, ph_str revision)
{
    for (ph_cached_schema **link = &cache->first, *entry; (entry = *link); link = &entry->next) {
        if (!ph_str_equal(ph_buf_str(&entry->revision), revision) ||
            !ph_str_equal(ph_buf_str(&entry->name), name))
            continue;
        *link = entry->next;
        entry->next = cache->first;
        cache->in_use = cache->first = entry;
        return entry;
    }
    return NULL;
}

static void evict(ph_schema_cache *cache)
{
    size_t count = 1;
    size_t size = cache->first->size;
    for (ph_cached_schema **link = &cache->first->next; *link;) {
        size += (*link)->size;
        if ((++count > MAX_COUNT || size > MAX_SIZE) && *link != cache->in_use)
            remove_entry(link);
        else
            link = &(*link)->next;
    }
}

void ph_schema_cache_add(ph_schema_cache *cache, ph_str name, ph_str revision,
                         ph_message_schema *schema, size_t size, const char *problem)
{
    ph_cached_schema *entry = PH_NEW(ph_cached_schema);
    *entry = (ph_cached_schema){
        .schema = schema,
        .problem = schema ? NULL : ph_strdup(problem),
        .next = cache->first,
        .size = size + name.size,
    };
    ph_buf_add_str(&entry->name, name);
    ph_buf_add_str(&entry->revision, revision);
    cache->first = entry;
    evict(cache);
}

void ph_schema_cache_done(ph_schema_cache *cache)
{
    while (cache->first)
        remove_entry(&cache->first);
}
