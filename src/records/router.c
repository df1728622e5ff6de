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

/* A condition with patterns. */
struct pattern_use {
    const ph_condition *condition;
    size_t route;
};

/* Which routes allow each value of one source. */
struct value_table {
    const ph_bound_source *bound;
    struct slot *slots; /* with linear probing */
    size_t slot_count;
    size_t longest; /* value */
    uint64_t *if_null;
    uint64_t *otherwise;
    /* The sets above allow a route whatever its patterns are, so those are tried afterwards. */
    struct pattern_use *pattern_uses;
    size_t pattern_use_count;
    uint64_t *matched; /* what is left of a set then */

    /* A parent's value may be large, and is looked up once for all its records. */
    ph_json_identity parent_value; /* all zero if it is missing */
    const uint64_t *parent_routes; /* NULL for a source that is not in a parent */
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
    const ph_bound_source ***placeholders; /* for each route, as its table's */

    /* For the record at hand. */
    uint64_t *allowed;
    ph_buf table;
};

/* ---- Building ---- */

static bool has_value(const ph_condition *condition, ph_str value)
{
    return ph_str_is_one_of(value, (const char *const *)condition->values, condition->value_count);
}

/* `value` is NULL for one that no condition names. */
static bool may_hold(const ph_condition *condition, const char *value, bool is_null)
{
    if (is_null)
        return condition->matches_null;
    return condition->pattern_count || (value && has_value(condition, ph_str_of(value)));
}

static uint64_t *routes_allowing(const struct router *self, const ph_source *source,
                                 const char *value, bool is_null)
{
    uint64_t *set = ph_alloc_zero(self->word_count, sizeof *set);
    for (size_t i = 0; i < self->count; i++) {
        bool allows = true;
        for (size_t j = 0; j < self->routes[i].condition_count; j++) {
            const ph_condition *each = &self->routes[i].conditions[j];
            allows &= !ph_source_equal(&each->source, source) || may_hold(each, value, is_null);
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

static const ph_bound_source *bind_source(struct router *self, const ph_source *source)
{
    self->reads_record |= source->kind == PH_SOURCE_POINTER || source->kind == PH_SOURCE_RECORD;
    return ph_resolver_add(self->resolver, source);
}

/* Adds one if there is none. */
static struct value_table *table_of(struct router *self, const ph_source *source)
{
    const ph_bound_source *bound = bind_source(self, source);
    for (size_t i = 0; i < self->table_count; i++)
        if (self->tables[i].bound == bound)
            return &self->tables[i];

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
        .matched = ph_alloc_zero(self->word_count, sizeof(uint64_t)),
    };
    if (source->kind == PH_SOURCE_MESSAGE_POINTER)
        table.parent_routes = table.if_null;
    PH_APPEND(self->tables, self->table_count, table);
    return &self->tables[self->table_count - 1];
}

static void add_condition(struct router *self, size_t route, const ph_condition *condition)
{
    struct value_table *table = table_of(self, &condition->source);
    if (condition->pattern_count) {
        PH_APPEND(table->pattern_uses, table->pattern_use_count,
                  (struct pattern_use){.condition = condition, .route = route});
        table->longest = PH_MAX_DOCUMENT_SIZE;
    }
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

static void add_route(struct router *self, size_t index)
{
    const ph_route *route = &self->routes[index];
    for (size_t i = 0; i < route->condition_count; i++)
        add_condition(self, index, &route->conditions[i]);
    for (size_t count = 0; route->table && count < route->table->placeholder_count;)
        PH_APPEND(self->placeholders[index], count,
                  bind_source(self, &route->table->placeholders[count]));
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
    self->placeholders = ph_alloc_zero(count, sizeof *self->placeholders);
    for (size_t i = 0; i < count; i++)
        add_route(self, i);
    ph_resolver_read_ahead(self->resolver);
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
        free(table->pattern_uses);
        free(table->matched);
        ph_buf_done(&table->parent_text);
    }
    free(self->tables);
    for (size_t i = 0; i < self->count; i++)
        free((void *)self->placeholders[i]);
    free((void *)self->placeholders);
    free(self->allowed);
    ph_buf_done(&self->table);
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
        *text = ph_json_text_start(found.in, found.json, needed);
        text->size = PH_MIN(text->size, needed);
    }
    return found.kind == PH_RESOLVED_TEXT || found.kind == PH_RESOLVED_JSON;
}

static bool holds(const ph_condition *condition, ph_str text)
{
    for (size_t i = 0; i < condition->pattern_count; i++)
        if (ph_str_matches(text, condition->patterns[i]))
            return true;
    return has_value(condition, text);
}

static const uint64_t *try_patterns(const struct router *self, struct value_table *table,
                                    const uint64_t *routes, ph_str text)
{
    memcpy(table->matched, routes, self->word_count * sizeof *routes);
    for (size_t i = 0; i < table->pattern_use_count; i++) {
        struct pattern_use use = table->pattern_uses[i];
        if (!holds(use.condition, text))
            table->matched[use.route / WORD_BITS] &= ~((uint64_t)1 << use.route % WORD_BITS);
    }
    return table->matched;
}

static bool has_new_parent_value(struct value_table *table, const ph_record *record)
{
    ph_resolved found = ph_resolve(table->bound, record);
    ph_json_identity last = table->parent_value;
    table->parent_value =
        found.in ? ph_json_identify(found.in, found.json.start) : (ph_json_identity){0};
    return !ph_json_is_same(last, table->parent_value);
}

static const uint64_t *look_up(const struct router *self, struct value_table *table,
                               const ph_record *record)
{
    if (table->parent_routes && !has_new_parent_value(table, record))
        return table->parent_routes;
    ph_str text = {0};
    const uint64_t *routes = table->if_null;
    if (text_of(table, record, &text)) {
        routes = text.size <= table->longest ? slot_of(table, text)->routes : NULL;
        routes = routes ? routes : table->otherwise;
        if (table->pattern_use_count)
            routes = try_patterns(self, table, routes, text);
    }
    if (table->parent_routes) {
        table->parent_routes = routes;
        table->parent_text.size = 0;
        ph_buf_add_str(&table->parent_text, ph_str_cut(text, MAX_EXCERPT + 4));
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

/* ---- A table's name ---- */

/* Adds the value as a String column would get it, or enough to show that it is too long. Returns
 * what is wrong with it, or NULL. */
static const char *add_placeholder(ph_buf *name, const ph_bound_source *bound,
                                   const ph_record *record)
{
    ph_resolved found = ph_resolve(bound, record);
    if (found.kind <= PH_RESOLVED_NULL)
        return "is missing or null";
    if (found.kind == PH_RESOLVED_JSON && found.json.kind >= PH_JSON_ARRAY)
        return "is an array or an object";
    ph_str text = found.kind == PH_RESOLVED_TEXT
                      ? found.text
                      : ph_json_text_start(found.in, found.json, PH_MAX_TABLE_NAME + 1);
    ph_buf_add(name, text.data, PH_MIN(text.size, PH_MAX_TABLE_NAME + 1));
    if (text.size == 0)
        return "is empty";
    if (text.size > PH_MAX_TABLE_NAME)
        return NULL;
    if (ph_has_controls(text))
        return "has a control character";
    return ph_is_utf8(text) ? NULL : "is not valid UTF-8";
}

__attribute__((cold, noinline)) static bool refuse_name(const struct router *self,
                                                        const ph_source *source, const char *fault,
                                                        ph_refusal *refusal)
{
    char *spelling = ph_source_spelling(source);
    char *summary = ph_format("the record names no table: %s %s", spelling, fault);
    ph_buf so_far = {0};
    ph_buf_add_text(&so_far, "the name begins with ");
    ph_buf_add_json_string(&so_far, ph_str_cut(ph_buf_str(&self->table), MAX_EXCERPT));
    ph_refuse_payload(refusal, summary, ph_buf_text(&so_far));
    refusal->stage = PH_FAILED_ROUTE;
    ph_buf_done(&so_far);
    free(summary);
    free(spelling);
    return false;
}

static bool name_table(struct router *self, const ph_route *route, ph_record *record,
                       ph_refusal *refusal)
{
    const ph_table_name *name = route->table;
    const ph_bound_source **placeholders = self->placeholders[route - self->routes];
    self->table.size = 0;
    ph_buf_add_text(&self->table, name->texts[0]);
    for (size_t i = 0; i < name->placeholder_count; i++) {
        const char *fault = add_placeholder(&self->table, placeholders[i], record);
        if (!fault)
            ph_buf_add_text(&self->table, name->texts[i + 1]);
        if (!fault && self->table.size > PH_MAX_TABLE_NAME)
            fault = "makes a name of more than 100 bytes";
        if (fault)
            return refuse_name(self, &name->placeholders[i], fault, refusal);
    }
    record->table = (ph_str){ph_buf_text(&self->table), self->table.size};
    return true;
}

/* ---- A message ---- */

bool router_drops_unread(const struct router *self, const ph_message *message)
{
    for (size_t i = 0; i < self->count && self->routes[i].drop; i++) {
        bool takes = true;
        for (size_t j = 0; j < self->routes[i].condition_count; j++) {
            const ph_condition *condition = &self->routes[i].conditions[j];
            if (condition->source.kind != PH_SOURCE_ATTRIBUTE)
                return false;
            const ph_str *value = ph_find_attribute(message, condition->source.text);
            takes = takes && (value ? holds(condition, *value) : condition->matches_null);
        }
        if (takes)
            return true;
    }
    return false;
}

/* ---- A record ---- */

const ph_route *router_choose(struct router *self, ph_record *record, ph_refusal *refusal)
{
    bool is_read = self->reads_record ? ph_resolver_read(self->resolver, record, refusal)
                                      : ph_resolver_read_parents(self->resolver, record, refusal);
    if (!is_read)
        return NULL;
    const ph_route *route = first_route(self, record);
    bool has_table = route && !route->drop;
    if (has_table && (!route->table || name_table(self, route, record, refusal)))
        return route;

    /* No converter will see this record, so nothing else would find it broken. */
    bool is_unchecked = record->is_whole && !self->reads_record;
    if (is_unchecked && !ph_resolver_read(self->resolver, record, refusal))
        return NULL;
    if (!route)
        refuse_unmatched(self, record, refusal);
    return has_table ? NULL : route;
}
