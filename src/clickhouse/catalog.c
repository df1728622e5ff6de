#include "catalog.h"

#include <stdio.h>
#include <stdlib.h>

/* ---- Names ---- */

static struct table_id id_new(const char *cluster, ph_str database, ph_str name)
{
    return (struct table_id){
        .cluster = ph_strdup(cluster),
        .database = ph_str_copy(database),
        .name = ph_str_copy(name),
    };
}

static void id_done(const struct table_id *id)
{
    free((void *)id->cluster);
    free((void *)id->database);
    free((void *)id->name);
}

static bool id_equal(const struct table_id *a, const struct table_id *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->database, b->database) == 0 &&
           strcmp(a->cluster, b->cluster) == 0;
}

/* ---- Engines ---- */

static enum engine_kind kind_of_engine(const char *name)
{
    static const struct {
        const char *prefix;
        enum engine_kind kind;
    } kinds[] = {
        {"Memory", ENGINE_MEMORY},
        {"Null", ENGINE_NULL},
        {"Buffer", ENGINE_BUFFER},
        {"MaterializedView", ENGINE_VIEW},
        {"Distributed", ENGINE_DISTRIBUTED},
        {"Remote", ENGINE_PROXY},
        {"Proxy", ENGINE_PROXY},
        {"Alias", ENGINE_PROXY},
    };
    for (size_t i = 0; i < PH_COUNT(kinds); i++)
        if (ph_starts_with(name, kinds[i].prefix))
            return kinds[i].kind;
    return strstr(name, "MergeTree") ? ENGINE_MERGE_TREE : ENGINE_OTHER;
}

struct engine engine_named(ph_str name)
{
    struct engine engine = {0};
    snprintf(engine.name, sizeof engine.name, "%.*s", (int)name.size, name.data);
    engine.kind = kind_of_engine(engine.name);
    if (ph_str_take_prefix(&name, PH_STR("Replicated")))
        engine.replication = REPLICATION_BY_LOG;
    else if (ph_str_take_prefix(&name, PH_STR("Shared")))
        engine.replication = REPLICATION_SHARED_STORAGE;
    engine.merges_rows = engine.kind == ENGINE_MERGE_TREE && !ph_str_is(name, "MergeTree");
    return engine;
}

/* ---- Definitions ---- */

struct definition_text catalog_read_text(struct row_reader *reader)
{
    struct definition_text text = {.bytes = reader->rest};
    text.database = row_read_string(reader);
    text.name = row_read_string(reader);
    text.engine = row_read_string(reader);
    text.engine_full = row_read_string(reader);
    text.create = row_read_string(reader);
    text.query = row_read_string(reader);
    text.inner_table = row_read_string(reader);
    uint64_t view_count = row_read_length(reader);
    text.views = reader->rest;
    row_skip_strings(reader, 2 * view_count);
    text.views.size -= reader->rest.size;
    text.bytes.size -= reader->rest.size;
    return text;
}

static struct table_id *target_new(const char *cluster, ph_str database, ph_str name)
{
    struct table_id *target = PH_NEW(struct table_id);
    *target = id_new(cluster, database, name);
    return target;
}

static struct table_id *read_target(const struct definition *table, const char *cluster)
{
    const struct definition_text *text = &table->text;
    struct table_id *target = NULL;
    ph_ddl_target to = {0};
    if (table->engine.kind == ENGINE_DISTRIBUTED) {
        if (ph_ddl_distributed_target(text->engine_full, &to))
            target = target_new(ph_buf_text(&to.cluster), ph_buf_str(&to.database),
                                ph_buf_str(&to.name));
    } else if (table->engine.kind == ENGINE_VIEW) {
        target = ph_ddl_view_target(text->create, &to)
                     ? target_new(cluster, ph_buf_str(&to.database), ph_buf_str(&to.name))
                     : target_new(cluster, text->database, text->inner_table);
    }
    ph_ddl_target_done(&to);
    return target;
}

static void read_constraints(struct definition *table)
{
    for (;;) {
        ph_ddl_constraint next =
            ph_ddl_check_constraint(table->text.create, table->constraint_count);
        if (!next.condition.size)
            return;
        PH_APPEND(table->constraints, table->constraint_count, next);
    }
}

static struct definition *definition_new(const struct definition_text *text, const char *cluster)
{
    struct definition *table = PH_NEW(struct definition);
    struct row_reader copy = {.rest = {ph_str_copy(text->bytes), text->bytes.size}};
    table->text = catalog_read_text(&copy);
    table->engine = engine_named(text->engine);
    if (text->create.size)
        table->columns = ph_ddl_columns(text->create);
    read_constraints(table);
    table->target = read_target(table, cluster);
    for (struct row_reader views = {.rest = text->views}; row_reader_has_more(&views);) {
        ph_str database = row_read_string(&views);
        ph_str name = row_read_string(&views);
        PH_APPEND(table->views, table->view_count, id_new(cluster, database, name));
    }
    return table;
}

static void definition_free(struct definition *table)
{
    free((void *)table->text.bytes.data);
    ph_schema_done(&table->columns);
    free(table->constraints);
    if (table->target)
        id_done(table->target);
    free(table->target);
    for (size_t i = 0; i < table->view_count; i++)
        id_done(&table->views[i]);
    free(table->views);
    free(table);
}

/* ---- An entry ---- */

static const struct definition *add_definition(struct catalog_entry *entry,
                                               const struct definition_text *text)
{
    struct definition **link = &entry->definitions;
    while (*link && !ph_str_equal((*link)->text.bytes, text->bytes))
        link = &(*link)->next;
    if (!*link)
        *link = definition_new(text, entry->id.cluster);
    return *link;
}

void catalog_entry_add(struct catalog_entry *entry, struct instance instance,
                       const struct definition_text *text)
{
    instance.definition = add_definition(entry, text);
    PH_APPEND(entry->instances, entry->instance_count, instance);
}

static void forget_answer(struct catalog_entry *entry)
{
    while (entry->definitions) {
        struct definition *first = entry->definitions;
        entry->definitions = first->next;
        definition_free(first);
    }
    free(entry->instances);
    entry->instances = NULL;
    entry->instance_count = 0;
    entry->is_missing_somewhere = false;
    entry->state = ENTRY_WANTED;
}

bool catalog_entry_is_wanted(const struct catalog_entry *entry, const char *cluster)
{
    return entry->state == ENTRY_WANTED && strcmp(entry->id.cluster, cluster) == 0;
}

/* ---- The catalog ---- */

const struct catalog_entry *catalog_find(const struct catalog *catalog, const struct table_id *id)
{
    const struct catalog_entry *each = id ? catalog->entries : NULL;
    while (each && !id_equal(&each->id, id))
        each = each->next;
    return each;
}

const struct definition *catalog_find_definitions(const struct catalog *catalog,
                                                  const struct table_id *id)
{
    const struct catalog_entry *entry = catalog_find(catalog, id);
    return entry ? entry->definitions : NULL;
}

struct catalog_entry *catalog_want(struct catalog *catalog, const struct table_id *id)
{
    struct catalog_entry **link = &catalog->entries;
    while (*link && !id_equal(&(*link)->id, id))
        link = &(*link)->next;
    if (!*link) {
        *link = PH_NEW(struct catalog_entry);
        (*link)->id = id_new(id->cluster, ph_str_of(id->database), ph_str_of(id->name));
    }
    (*link)->is_used = true;
    return *link;
}

void catalog_mark_unused(struct catalog *catalog)
{
    for (struct catalog_entry *each = catalog->entries; each; each = each->next)
        each->is_used = false;
}

void catalog_drop_unused(struct catalog *catalog)
{
    for (struct catalog_entry **link = &catalog->entries; *link;) {
        struct catalog_entry *entry = *link;
        if (entry->is_used) {
            link = &entry->next;
            continue;
        }
        *link = entry->next;
        forget_answer(entry);
        id_done(&entry->id);
        free(entry);
    }
}

void catalog_done(struct catalog *catalog)
{
    catalog_mark_unused(catalog);
    catalog_drop_unused(catalog);
    *catalog = (struct catalog){0};
}

const char *catalog_wanted_cluster(const struct catalog *catalog)
{
    for (const struct catalog_entry *each = catalog->entries; each; each = each->next)
        if (each->state == ENTRY_WANTED)
            return each->id.cluster;
    return NULL;
}

void catalog_set_state(struct catalog *catalog, const char *cluster, enum entry_state state)
{
    for (struct catalog_entry *each = catalog->entries; each; each = each->next)
        if (catalog_entry_is_wanted(each, cluster))
            each->state = state;
}

void catalog_ask_again(struct catalog *catalog, const char *cluster)
{
    for (struct catalog_entry *each = catalog->entries; each; each = each->next)
        if (strcmp(each->id.cluster, cluster) == 0)
            forget_answer(each);
}

static void reuse_entry(struct catalog_entry *entry, const struct catalog_entry *old)
{
    if (entry->state != ENTRY_WANTED)
        return;
    entry->state = old->state;
    entry->is_missing_somewhere |= old->is_missing_somewhere;
    entry->shard_count = old->shard_count;
    for (const struct definition *each = old->definitions; each; each = each->next)
        add_definition(entry, &each->text);
}

void catalog_reuse(struct catalog *catalog, const char *cluster, const struct catalog *former)
{
    catalog->lacks_shards = true;
    for (const struct catalog_entry *old = former->entries; old; old = old->next)
        if (strcmp(old->id.cluster, cluster) == 0)
            reuse_entry(catalog_want(catalog, &old->id), old);
}
