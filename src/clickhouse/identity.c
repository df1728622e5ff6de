#include "identity.h"

#include "pubhouse/sql/lexer.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define MAKE_SHARED                                                                                \
    "make it a Replicated, Shared or Distributed table, or name only one server in clickHouseUrl"
#define MAKE_ALIKE "define it alike on both, or take one out of clickHouseUrl"
#define MAKE_VISIBLE "create it, or grant SHOW TABLES on its database"

enum {
    DEEPEST_MACRO = 10 /* as the server has it */
};

/* SUBJECT is VALUE. */
struct fact {
    char *subject;
    char *value;
    char *replica;      /* its name, in a Replicated table; else NULL */
    uint64_t wording;   /* the hash of the SQL that the value has without its layout; or 0 */
    uint64_t view_uuid; /* its hash; 0 if it is no view, or has none */
};

struct walk {
    struct identity *identity;
    const struct catalog *catalog;
    struct server_values *values;
};

void server_values_done(struct server_values *values)
{
    for (size_t i = 0; i < values->count; i++) {
        free(values->items[i].name);
        free(values->items[i].text);
    }
    free(values->items);
    *values = (struct server_values){0};
}

void identity_done(struct identity *identity)
{
    for (size_t i = 0; i < identity->count; i++) {
        free(identity->facts[i].subject);
        free(identity->facts[i].value);
        free(identity->facts[i].replica);
    }
    free(identity->facts);
    free(identity->server);
    *identity = (struct identity){0};
}

static const struct fact *find_fact(const struct identity *identity, const char *subject)
{
    for (size_t i = 0; i < identity->count; i++)
        if (strcmp(identity->facts[i].subject, subject) == 0)
            return &identity->facts[i];
    return NULL;
}

/* Takes over `value`. */
static struct fact *add_fact(struct identity *identity, const char *subject, char *value)
{
    PH_APPEND(identity->facts, identity->count,
              (struct fact){.subject = ph_strdup(subject), .value = value});
    return &identity->facts[identity->count - 1];
}

static void note_unshared(struct identity *identity, const char *subject, const char *what,
                          const char *fix)
{
    if (*identity->unshared.text)
        return;
    ph_fail(&identity->unshared, "%s %s", subject, what);
    identity->fix = fix;
}

/* ---- Values and macros ---- */

/* NULL if it has yet to be asked for. */
static const char *value_of(struct server_values *values, enum value_kind kind, ph_str name)
{
    for (size_t i = 0; i < values->count; i++)
        if (values->items[i].kind == kind && ph_str_is(name, values->items[i].name))
            return values->items[i].text;
    PH_APPEND(values->items, values->count,
              (struct server_value){.kind = kind, .name = ph_str_copy(name)});
    return NULL;
}

/* The contents of an engine's argument, which is a string. */
static char *string_argument(ph_str engine, unsigned index)
{
    ph_sql_text text = ph_sql_text_of(ph_ddl_engine_argument(engine, index), NULL);
    ph_buf contents = {0};
    ph_sql_next(&text);
    return ph_sql_add_contents(&contents, text.token);
}

/* A Replicated database gives its tables these two, where the server's settings do not. */
static char *macro_of_database(struct walk *walk, const struct instance *table, ph_str name)
{
    unsigned index = ph_str_is(name, "shard") ? 1 : ph_str_is(name, "replica") ? 2 : 0;
    const char *engine =
        index ? value_of(walk->values, VALUE_DATABASE, table->definition->text.database) : NULL;
    return engine && ph_starts_with(engine, "Replicated(")
               ? string_argument(ph_str_of(engine), index)
               : NULL;
}

/* NULL if that is not known. */
static char *meaning_of_macro(struct walk *walk, const struct instance *table, ph_str name)
{
    const struct definition_text *text = &table->definition->text;
    if (ph_str_is(name, "uuid"))
        return ph_format("<uuid with the hash %" PRIx64 ">", table->uuid);
    const char *value = value_of(walk->values, VALUE_MACRO, name);
    if (!value || *value)
        return ph_strdup_or_null(value);
    if (ph_str_is(name, "server_uuid"))
        return ph_strdup_or_null(walk->identity->server);
    if (ph_str_is(name, "database") || ph_str_is(name, "table"))
        return ph_str_copy(ph_str_is(name, "table") ? text->name : text->database);
    return macro_of_database(walk, table, name);
}

/* Takes over `text`. A macro that is not known stays as it is. */
static char *expand_macros(struct walk *walk, const struct instance *table, char *text)
{
    for (unsigned depth = 0; depth < DEEPEST_MACRO && strchr(text, '{'); depth++) {
        ph_buf out = {0};
        const char *at = text;
        for (const char *open, *close; (open = strchr(at, '{')) && (close = strchr(open, '}'));
             at = close + 1) {
            char *meaning = meaning_of_macro(walk, table, ph_str_between(open + 1, close));
            ph_buf_add_str(&out, ph_str_between(at, meaning ? open : close + 1));
            ph_buf_add_text(&out, meaning ? meaning : "");
            free(meaning);
        }
        ph_buf_add_text(&out, at);
        free(text);
        text = ph_buf_text(&out);
    }
    return text;
}

/* ---- The facts of a table ---- */

/* Versions differ in the brackets, the spaces and the quotes that they print. */
static char *without_layout(ph_str sql)
{
    ph_buf out = {0};
    for (ph_sql_text text = ph_sql_text_of(sql, NULL); ph_sql_next(&text);) {
        if (text.token.kind == '(' || text.token.kind == ')')
            continue;
        ph_buf_separate(&out, " ");
        ph_sql_add_contents(&out, text.token);
    }
    return ph_buf_text(&out);
}

/* The servers need not agree on these by themselves, and one that lacks a column drops its values.
 */
static void add_columns(struct walk *walk, const char *subject, const struct definition *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        char *column = ph_format("the column %s of %s", table->columns.columns[i].name, subject);
        add_fact(walk->identity, column, ph_strdup("there"));
        free(column);
    }
}

static void add_replicated(struct walk *walk, const char *subject, const struct instance *table)
{
    ph_str engine = table->definition->text.engine_full;
    char *path = expand_macros(walk, table, string_argument(engine, 0));
    size_t size = strlen(path);
    if (size && path[size - 1] == '/')
        path[size - 1] = '\0';
    if (strchr(path, '{'))
        note_unshared(walk->identity, subject, "has a macro in its Keeper path that is not defined",
                      "define the macro");
    if (*path == '/') /* else it names an auxiliary Keeper */
        walk->identity->lacks_keeper =
            ph_texts_equal(value_of(walk->values, VALUE_SESSION, PH_STR("")), "");
    add_fact(walk->identity, subject, ph_format("replicated under %s", path))->replica =
        expand_macros(walk, table, string_argument(engine, 1));
    free(path);
}

static void add_distributed(struct walk *walk, const char *subject, const struct instance *table)
{
    const struct table_id *target = table->definition->target;
    char *cluster = expand_macros(walk, table, ph_strdup(target->cluster));
    const char *shards =
        strchr(cluster, '{') ? "" : value_of(walk->values, VALUE_CLUSTER, ph_str_of(cluster));
    if (shards && !*shards)
        note_unshared(walk->identity, subject, "is over a cluster that is not defined",
                      "define the cluster");
    ph_str wording = ph_ddl_engine_argument(table->definition->text.engine_full, 3);
    char *key = without_layout(wording);
    char *value = ph_format("distributed by (%s) over %s%s%s on %s", key, target->database,
                            *target->database ? "." : "", target->name, shards ? shards : "");
    add_fact(walk->identity, subject, value)->wording = ph_hash(wording, 0);
    free(key);
    free(cluster);
    add_columns(walk, subject, table->definition);
}

static void add_entry(struct walk *walk, const char *subject, const struct table_id *id);

static void add_named(struct walk *walk, const char *kind, const struct table_id *id)
{
    char *subject = ph_format("the %s %s.%s", kind, id->database, id->name);
    add_entry(walk, subject, id);
    free(subject);
}

/* A view's own table can have another name on each server. */
static void add_view(struct walk *walk, const char *subject, const struct instance *table)
{
    const struct definition *view = table->definition;
    const struct table_id *target = view->target;
    char *into = ph_str_is(view->text.inner_table, target->name)
                     ? ph_format("the table of %s", subject)
                     : ph_format("the table %s.%s", target->database, target->name);
    char *query = without_layout(view->text.query);
    for (char *at = query; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    char *value = ph_format("a view into %s, whose query has the hash %" PRIx64, into,
                            ph_hash(ph_str_of(query), 0));
    struct fact *fact = add_fact(walk->identity, subject, value);
    fact->wording = ph_hash(view->text.query, 0);
    if (ph_str_starts_with(view->text.inner_table, PH_STR(".inner_id.")))
        fact->view_uuid = table->uuid;
    add_entry(walk, into, target);
    free(query);
    free(into);
}

static void add_engine(struct walk *walk, const char *subject, const struct instance *table)
{
    const struct definition *definition = table->definition;
    const struct engine *engine = &definition->engine;
    if (engine->kind == ENGINE_VIEW && definition->target) {
        add_view(walk, subject, table);
    } else if (engine->kind == ENGINE_DISTRIBUTED && definition->target) {
        add_distributed(walk, subject, table);
    } else if (engine->kind == ENGINE_NULL) {
        add_fact(walk->identity, subject, ph_strdup("a Null table"));
        add_columns(walk, subject, definition);
    } else if (engine->replication == REPLICATION_BY_LOG) {
        add_replicated(walk, subject, table);
    } else if (engine->replication == REPLICATION_SHARED_STORAGE) {
        add_fact(walk->identity, subject,
                 ph_format("shared, and its uuid has the hash %" PRIx64, table->uuid));
    } else {
        char *what = ph_format("is a %s table, which each server has for itself", engine->name);
        add_fact(walk->identity, subject, ph_strdup(engine->name));
        note_unshared(walk->identity, subject, what, MAKE_SHARED);
        free(what);
    }
}

/* What is on the shards is the same for all who have the same shards. */
static void add_entry(struct walk *walk, const char *subject, const struct table_id *id)
{
    const struct catalog_entry *entry = catalog_find(walk->catalog, id);
    if (find_fact(walk->identity, subject))
        return;
    if (!entry || !entry->instance_count) {
        note_unshared(walk->identity, subject, "is missing, or hidden from the user", MAKE_VISIBLE);
        return;
    }
    const struct definition *definition = entry->instances->definition;
    add_engine(walk, subject, entry->instances);
    for (size_t i = 0; i < definition->view_count; i++)
        add_named(walk, "view", &definition->views[i]);
}

void identity_add_table(struct identity *identity, const struct catalog *catalog,
                        const struct table_id *table, struct server_values *values)
{
    if (!identity->server)
        identity->server = ph_strdup_or_null(value_of(values, VALUE_SERVER, PH_STR("")));
    add_named(&(struct walk){.identity = identity, .catalog = catalog, .values = values}, "table",
              table);
}

void identity_update_table(struct identity *identity, const struct catalog *catalog,
                           const struct table_id *table, struct server_values *values)
{
    struct identity updated = {
        .version = identity->version, .unshared = identity->unshared, .fix = identity->fix};
    identity_add_table(&updated, catalog, table, values);
    for (struct fact *each = identity->facts; each < identity->facts + identity->count; each++) {
        if (find_fact(&updated, each->subject))
            continue;
        PH_APPEND(updated.facts, updated.count, *each);
        *each = (struct fact){0};
    }
    identity_done(identity);
    *identity = updated;
}

/* ---- Comparing ---- */

static const char *explain_unshared(struct party party, ph_error *why)
{
    ph_fail(why, "on %s, %s", party.url, party.identity->unshared.text);
    return party.identity->fix;
}

static const char *compare_fact(const struct fact *fact, struct party model, struct party other,
                                ph_error *why)
{
    const struct fact *there = find_fact(other.identity, fact->subject);
    if (!there || strcmp(there->value, fact->value) != 0) {
        ph_fail(why, "%s is %s on %s, but %s on %s", fact->subject, fact->value, model.url,
                there ? there->value : "missing", other.url);
        return MAKE_ALIKE;
    }
    if (fact->wording != there->wording && model.identity->version == other.identity->version) {
        ph_fail(why, "%s is %s both on %s and on %s, but with other brackets, quotes or capitals",
                fact->subject, fact->value, model.url, other.url);
        return MAKE_ALIKE;
    }
    if (fact->view_uuid != there->view_uuid &&
        PH_MAX(model.identity->version, other.identity->version) < VIEW_TOKEN_BY_NAME_VERSION) {
        ph_fail(why,
                "%s has another uuid on %s than on %s, so before ClickHouse 25.8 it would store a "
                "retry again",
                fact->subject, model.url, other.url);
        return "create the view ON CLUSTER, or with the same UUID on both";
    }
    /* Keeper would not let two servers be the same replica. */
    if (fact->replica && ph_texts_equal(fact->replica, there->replica) && !model.is_balanced &&
        !other.is_balanced) {
        ph_fail(why, "%s is the replica %s both on %s and on %s, so they use different Keepers",
                fact->subject, fact->replica, model.url, other.url);
        return "name only replicas of one table in clickHouseUrl";
    }
    return NULL;
}

const char *identity_find_difference(struct party model, struct party other, ph_error *why)
{
    const char *server = model.identity->server;
    if (server && *server && ph_texts_equal(server, other.identity->server) && !model.is_balanced &&
        !other.is_balanced)
        return NULL; /* they are two ways to one server */
    if (*model.identity->unshared.text)
        return explain_unshared(model, why);
    if (*other.identity->unshared.text)
        return explain_unshared(other, why);
    const char *fix = NULL;
    for (size_t i = 0; !fix && i < model.identity->count; i++)
        fix = compare_fact(&model.identity->facts[i], model, other, why);
    return fix;
}
