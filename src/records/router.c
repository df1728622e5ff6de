/* Each distinct source of the conditions is read once. A hash table gives, for its value, the set
 * of routes that allow that value, and the record takes the first route that is in all those sets.
 * So the cost grows with the number of sources, and hardly with that of routes. */
#include "router.h"

#include <stdlib.h>

#define WORD_BITS 64
#define MAX_EXCERPT 48

/* A set of routes is an array of words, with a bit for each route. */

struct slot {
    ph_str value;
    uint64_t *routes; /* NULL in an empty slot */
};

/* Which routes allow each value of one source. */
struct value_table {
    const ph_bound_source *bound;
    struct slot *slots; /* with linear probing */
    size_t slot_count;
    size_t longest; /* value */
    uint64_t *if_null;
    uint64_t *otherwise;

    /* A parent's value may be large, and is looked up once for all its records. */
    uint64_t parent_serial;
    const uint64_t *parent_routes; /* NULL for a source that is not in the parent */
    ph_buf parent_text;            /* as much as is shown */
};

struct router {
    const ph_route *routes;
    size_t count;
    size_t word_count; /* of a set of routes */
    ph_resolver *resolver;
    bool reads_record; /* and not only its parents or attributes */
    struct value_table *tables;
    size_t table_count;
    uint64_t *allowed; /* for the record at hand */
};

/* ---- Building ---- */

/* `value` is NULL for one that no condition names. */
static bool holds(const ph_condition *condition, const char *value, bool is_null)
{
    for (size_t i = 0; value && i < condition->value_count; i++)
        if (strcmp(condition->values[i], value) == 0)
            return true;
    return is_null && condition->matches_null;
}

static uint64_t *routes_allowing(const struct router *self, const ph_source *source,
                                 const char *value, bool is_null)
{
    uint64_t *set = ph_alloc_zero(self->word_count, sizeof *set);
    for (size_t i = 0; i < self->count; i++) {
        bool allows = true;
        for (size_t j = 0; j < self->routes[i].condition_count; j++) {
            const ph_condition *each = &self->routes[i].conditions[j];
            allows &= !ph_source_equal(&each->source, source) || holds(each, value, is_null);
        }
        set[i / WORD_BITS] |= (uint64_t)allows << i % WORD_BITS;
    }
    return set;
}

/* The value's slot, or the empty one where it would be. */
static struct slot *slot_of(const struct value_table *table, ph_str value)
{
    for (uint64_t hash = ph_hash(value, 0);; hash++) {
        struct slot *slot = &table->slots[hash & (table->slot_count - 1)];
        if (!slot->routes || ph_str_equal(slot->value, value))
            return slot;
    }
}

static size_t count_values(const struct router *self, const ph_source *source)
{
    size_t count = 0;
    for (const ph_route *route = self->routes; route < self->routes + self->count; route++)
        for (size_t i = 0; i < route->condition_count; i++)
            if (ph_source_equal(&route->conditions[i].source, source))
                count += route->conditions[i].value_count;
    return count;
}

/* Adds one if there is none. */
static struct value_table *table_of(struct router *self, const ph_source *source)
{
    const ph_bound_source *bound = ph_resolver_add(self->resolver, source);
    for (size_t i = 0; i < self->table_count; i++)
        if (self->tables[i].bound == bound)
            return &self->tables[i];
    self->reads_record |= source->kind == PH_SOURCE_POINTER || source->kind == PH_SOURCE_RECORD;

    size_t value_count = count_values(self, source);
    size_t slot_count = 1;
    while (slot_count < 4 * value_count)
        slot_count *= 2;
    struct value_table table = {
        .bound = bound,
        .slots = ph_alloc_zero(slot_count, sizeof(struct slot)),
        .slot_count = slot_count,
        .if_null = routes_allowing(self, source, NULL, true),
        .otherwise = routes_allowing(self, source, NULL, false),
    };
    if (source->kind == PH_SOURCE_MESSAGE_POINTER)
        table.parent_routes = table.if_null;
    PH_APPEND(self->tables, self->table_count, table);
    return &self->tables[self->table_count - 1];
}

static void add_condition(struct router *self, const ph_condition *condition)
{
    struct value_table *table = table_of(self, &condition->source);
    for (size_t i = 0; i < condition->value_count; i++) {
        ph_str value = ph_str_of(condition->values[i]);
        struct slot *slot = slot_of(table, value);
        if (!slot->routes) {
            slot->value = value;
            slot->routes = routes_allowing(self, &condition->source, value.data, false);
        }
        table->longest = PH_MAX(table->longest, value.size);
    }
}

struct router *router_new(const ph_route *routes, size_t count)
{
    struct router *self = PH_NEW(struct router);
    *self = (struct router){
        .routes = routes,
        .count = count,
        .word_count = count / WORD_BITS + 1,
        .resolver = ph_resolver_new(),
    };
    self->allowed = ph_alloc_zero(self->word_count, sizeof *self->allowed);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < routes[i].condition_count; j++)
            add_condition(self, &routes[i].conditions[j]);
    ph_resolver_learn_names(self->resolver);
    return self;
}

void router_free(struct router *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->table_count; i++) {
        struct value_table *table = &self->tables[i];
        for (size_t j = 0; j < table->slot_count; j++)
            free(table->slots[j].routes);
        free(table->slots);
        free(table->if_null);
        free(table->otherwise);
        ph_buf_done(&table->parent_text);
    }
    free(self->tables);
    free(self->allowed);
    ph_resolver_free(self->resolver);
    free(self);
}

/* ---- Choosing ---- */

/* The text that a String column would get, or enough of it to tell it from every value that is
 * looked for, and to show it. False if the source is missing or null. */
PH_INLINE bool text_of(const struct value_table *table, const ph_record *record, ph_str *text)
{
    ph_resolved found = ph_resolve(table->bound, record);
    if (found.kind == PH_RESOLVED_TEXT) {
        *text = found.text;
    } else if (found.kind == PH_RESOLVED_JSON) {
        size_t needed = PH_MAX(table->longest, MAX_EXCERPT) + 1;
        *text = ph_json_text_start(&record->document->json, found.json, needed);
        text->size = PH_MIN(text->size, needed);
    }
    return found.kind == PH_RESOLVED_TEXT || found.kind == PH_RESOLVED_JSON;
}

static const uint64_t *look_up(const struct router *self, struct value_table *table,
                               const ph_record *record)
{
    uint64_t serial = ph_resolver_parent_serial(self->resolver);
    if (table->parent_routes && table->parent_serial == serial)
        return table->parent_routes;
    ph_str text = {0};
    const uint64_t *routes = table->if_null;
    if (text_of(table, record, &text)) {
        routes = text.size <= table->longest ? slot_of(table, text)->routes : NULL;
        routes = routes ? routes : table->otherwise;
    }
    if (table->parent_routes) {
        table->parent_serial = serial;
        table->parent_routes = routes;
        table->parent_text.size = 0;
        ph_buf_add_str(&table->parent_text, text);
    }
    return routes;
}

/* NULL if no route takes the record. */
static const ph_route *first_route(struct router *self, const ph_record *record)
{
    if (self->table_count == 0)
        return self->routes;
    for (size_t i = 0; i < self->table_count; i++) {
        const uint64_t *routes = look_up(self, &self->tables[i], record);
        for (size_t word = 0; word < self->word_count; word++)
            self->allowed[word] = routes[word] & (i ? self->allowed[word] : UINT64_MAX);
    }
    for (size_t word = 0; word < self->word_count; word++)
        if (self->allowed[word])
            return &self->routes[word * WORD_BITS + (size_t)__builtin_ctzll(self->allowed[word])];
    return NULL;
}

/* As text_of(), for a source that has been looked up. */
static bool text_to_show(const struct value_table *table, const ph_record *record, ph_str *text)
{
    if (!table->parent_routes)
        return text_of(table, record, text);
    *text = ph_buf_str(&table->parent_text);
    return table->parent_routes != table->if_null;
}

__attribute__((cold, noinline)) static void
refuse_unmatched(const struct router *self, const ph_record *record, ph_refusal *refusal)
{
    ph_buf values = {0};
    ph_buf sources = {0};
    for (size_t i = 0; i < self->table_count; i++) {
        char *source = ph_source_spelling(&self->tables[i].bound->source);
        ph_buf_separate(&values, ", ");
        ph_buf_separate(&sources, ", ");
        ph_str text;
        if (text_to_show(&self->tables[i], record, &text)) {
            ph_buf_printf(&sources, "%s has a value", source);
            ph_buf_printf(&values, "%s is ", source);
            ph_buf_add_json_string(&values, ph_str_cut(text, MAX_EXCERPT));
            if (text.size > MAX_EXCERPT)
                ph_buf_add_text(&values, "...");
        } else {
            ph_buf_printf(&sources, "%s is missing or null", source);
            ph_buf_printf(&values, "%s is missing or null", source);
        }
        free(source);
    }
    ph_refuse_payload(refusal, "no route takes the record", ph_buf_text(&values));
    refusal->stage = PH_FAILED_ROUTE;
    ph_refusal_add_detail(refusal, ": ", ph_buf_text(&sources));
    ph_buf_done(&values);
    ph_buf_done(&sources);
}

const ph_route *router_choose(struct router *self, const ph_record *record, ph_refusal *refusal)
{
    if (!self->reads_record)
        ph_resolver_read_parents(self->resolver, record);
    else if (!ph_resolver_read(self->resolver, record, refusal))
        return NULL;
    const ph_route *route = first_route(self, record);
    if (route && !route->drop)
        return route;

    /* No converter will see this record, so nothing else would find it broken. */
    bool is_unchecked = record->is_whole && !self->reads_record;
    if (is_unchecked && !ph_resolver_read(self->resolver, record, refusal))
        return NULL;
    if (!route)
        refuse_unmatched(self, record, refusal);
    return route;
}
