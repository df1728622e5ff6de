/* Each distinct source of the conditions is read once. A hash table gives, for its value, the set
 * of routes that allow that value, and the record takes the first route that is in all those sets.
 * So the cost grows with the number of sources, and hardly with that of routes. */
#include "pubhouse/records/router.h"

#include "pointers.h"
#include "pubhouse/json/document.h"
#include "pubhouse/records/refusal.h"

#include <stdlib.h>

#define WORD_BITS 64
#define MAX_EXCERPT 48

typedef uint64_t *route_set; /* a bit for each route */

typedef struct {
    ph_str value;
    route_set routes; /* NULL in an empty slot */
} slot;

typedef struct {
    const ph_source *source;
    const ph_json_field *field; /* unless it is an attribute */
    slot *slots;                /* with linear probing */
    size_t slot_count;
    size_t longest; /* value */
    route_set if_null;
    route_set otherwise;
    ph_buf envelope_text; /* of a pointer into the envelope: as much as is compared or shown */
} lookup;

struct ph_router {
    const ph_route *routes;
    size_t count;
    size_t word_count; /* of a route_set */
    lookup *lookups;
    size_t lookup_count;
    route_set allowed; /* for the record at hand */

    ph_json_field *in_record;
    bool reads_record;
    ph_json_field *in_envelope;
    /* Which envelope those fields are of. Reading it for each of its records would be quadratic. */
    uint64_t envelope_serial;
    uint32_t envelope_offset;
};

/* ---- Building ---- */

static bool is_same_source(const ph_source *a, const ph_source *b)
{
    return a->kind == b->kind && strcmp(a->text, b->text) == 0;
}

/* `value` is NULL for one that no condition names. */
static bool holds(const ph_condition *condition, const char *value, bool is_null)
{
    for (size_t i = 0; value && i < condition->value_count; i++)
        if (strcmp(condition->values[i], value) == 0)
            return true;
    return is_null && condition->matches_null;
}

static route_set routes_allowing(const ph_router *self, const ph_source *source, const char *value,
                                 bool is_null)
{
    route_set set = ph_alloc_zero(self->word_count, sizeof *set);
    for (size_t i = 0; i < self->count; i++) {
        bool allows = true;
        for (size_t j = 0; j < self->routes[i].condition_count; j++) {
            const ph_condition *each = &self->routes[i].conditions[j];
            allows &= !is_same_source(&each->source, source) || holds(each, value, is_null);
        }
        set[i / WORD_BITS] |= (uint64_t)allows << i % WORD_BITS;
    }
    return set;
}

/* The value's slot, or the empty one where it would be. */
static slot *slot_of(const lookup *table, ph_str value)
{
    for (uint64_t hash = ph_hash(value, 0);; hash++) {
        slot *place = &table->slots[hash & (table->slot_count - 1)];
        if (!place->routes || ph_str_equal(place->value, value))
            return place;
    }
}

static size_t count_values(const ph_router *self, const ph_source *source)
{
    size_t count = 0;
    for (const ph_route *route = self->routes; route < self->routes + self->count; route++)
        for (size_t i = 0; i < route->condition_count; i++)
            if (is_same_source(&route->conditions[i].source, source))
                count += route->conditions[i].value_count;
    return count;
}

static const ph_json_field *add_field(ph_router *self, const ph_source *source)
{
    if (source->kind == PH_SOURCE_ATTRIBUTE)
        return NULL;
    if (source->kind == PH_SOURCE_MESSAGE_POINTER)
        return ph_fields_add_pointer(self->in_envelope, source->text);
    self->reads_record = true;
    return ph_fields_add_pointer(self->in_record, source->text);
}

/* Adds one if there is none. */
static lookup *lookup_of(ph_router *self, const ph_source *source)
{
    for (size_t i = 0; i < self->lookup_count; i++)
        if (is_same_source(self->lookups[i].source, source))
            return &self->lookups[i];
    size_t slot_count = 1;
    for (size_t values = count_values(self, source); slot_count < 4 * values;)
        slot_count *= 2;
    self->lookups = ph_resize(self->lookups, self->lookup_count + 1, sizeof *self->lookups);
    self->lookups[self->lookup_count] = (lookup){
        .source = source,
        .field = add_field(self, source),
        .slots = ph_alloc_zero(slot_count, sizeof(slot)),
        .slot_count = slot_count,
        .if_null = routes_allowing(self, source, NULL, true),
        .otherwise = routes_allowing(self, source, NULL, false),
    };
    return &self->lookups[self->lookup_count++];
}

static void add_condition(ph_router *self, const ph_condition *condition)
{
    lookup *table = lookup_of(self, &condition->source);
    for (size_t i = 0; i < condition->value_count; i++) {
        ph_str value = ph_str_of(condition->values[i]);
        slot *place = slot_of(table, value);
        if (!place->routes)
            *place = (slot){value, routes_allowing(self, table->source, value.data, false)};
        table->longest = PH_MAX(table->longest, value.size);
    }
}

ph_router *ph_router_new(const ph_route *routes, size_t count)
{
    ph_router *self = PH_NEW(ph_router);
    *self = (ph_router){routes, count, .word_count = count / WORD_BITS + 1,
                        .in_record = ph_fields_new(), .in_envelope = ph_fields_new()};
    self->allowed = ph_alloc_zero(self->word_count, sizeof *self->allowed);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < routes[i].condition_count; j++)
            add_condition(self, &routes[i].conditions[j]);
    return self;
}

void ph_router_free(ph_router *router)
{
    if (!router)
        return;
    for (size_t i = 0; i < router->lookup_count; i++) {
        lookup *table = &router->lookups[i];
        for (size_t j = 0; j < table->slot_count; j++)
            free(table->slots[j].routes);
        free(table->slots);
        free(table->if_null);
        free(table->otherwise);
        ph_buf_done(&table->envelope_text);
    }
    free(router->lookups);
    free(router->allowed);
    ph_fields_free(router->in_record);
    ph_fields_free(router->in_envelope);
    free(router);
}

/* ---- Reading a record ---- */

/* Checks the record, and finds its fields. */
static bool read_record(const ph_router *self, const ph_record *record, ph_refusal *refusal)
{
    ph_json *json = &record->document->json;
    const char *at = ph_pointers_read(self->in_record, json, json->text.data + record->offset);
    if (at && record->is_whole &&
        (at = ph_json_skip_space(json, at)) != json->text.data + json->text.size)
        at = ph_json_fail(json, at, PH_JSON_TRAILING_TEXT);
    return at || ph_refuse_syntax(refusal, &record->document->json);
}

/* Enough of it to tell it from every value that is looked for, and to show it. */
static ph_str text_of_field(const lookup *table, ph_json *json)
{
    size_t needed = PH_MAX(table->longest, MAX_EXCERPT) + 1;
    ph_str text = ph_json_text_start(json, table->field->value, needed);
    return (ph_str){text.data, PH_MIN(text.size, needed)};
}

static void keep_envelope_text(lookup *table, ph_json *json)
{
    table->envelope_text.size = 0;
    ph_buf_add_str(&table->envelope_text, text_of_field(table, json));
}

static void read_envelope(ph_router *self, const ph_record *record)
{
    ph_json *json = &record->document->json;
    if (self->envelope_serial == record->document->serial &&
        self->envelope_offset == record->envelope_offset)
        return;
    self->envelope_serial = record->document->serial;
    self->envelope_offset = record->envelope_offset;
    ph_pointers_read(self->in_envelope, json, json->text.data + record->envelope_offset);
    for (lookup *table = self->lookups; table < self->lookups + self->lookup_count; table++)
        if (table->source->kind == PH_SOURCE_MESSAGE_POINTER &&
            !ph_is_missing_or_null(table->field->value))
            keep_envelope_text(table, json);
}

/* The text that a String column would get. False if the source is missing or null. */
static bool text_of(const lookup *table, const ph_record *record, ph_str *text)
{
    if (!table->field) {
        const ph_str *value = ph_find_attribute(record->message, table->source->text);
        *text = value ? *value : (ph_str){0};
        return value != NULL;
    }
    if (!record->document) {
        *text = record->bytes;
        return table->source->kind == PH_SOURCE_RECORD;
    }
    if (ph_is_missing_or_null(table->field->value))
        return false;
    *text = table->source->kind == PH_SOURCE_MESSAGE_POINTER
                ? ph_buf_str(&table->envelope_text)
                : text_of_field(table, &record->document->json);
    return true;
}

/* ---- Choosing ---- */

static const uint64_t *look_up(const lookup *table, const ph_record *record)
{
    ph_str text;
    if (!text_of(table, record, &text))
        return table->if_null;
    const uint64_t *routes = text.size <= table->longest ? slot_of(table, text)->routes : NULL;
    return routes ? routes : table->otherwise;
}

/* NULL if no route takes the record. */
static const ph_route *choose(const ph_router *self, const ph_record *record)
{
    if (self->lookup_count == 0)
        return self->routes;
    for (size_t i = 0; i < self->lookup_count; i++) {
        const uint64_t *routes = look_up(&self->lookups[i], record);
        for (size_t word = 0; word < self->word_count; word++)
            self->allowed[word] = routes[word] & (i ? self->allowed[word] : UINT64_MAX);
    }
    for (size_t word = 0; word < self->word_count; word++)
        if (self->allowed[word])
            return &self->routes[word * WORD_BITS + (size_t)__builtin_ctzll(self->allowed[word])];
    return NULL;
}

static void refuse_unmatched(const ph_router *self, const ph_record *record, ph_refusal *refusal)
{
    static const char *const prefixes[] = {[PH_SOURCE_POINTER] = "",
                                           [PH_SOURCE_RECORD] = "record",
                                           [PH_SOURCE_MESSAGE_POINTER] = "message:",
                                           [PH_SOURCE_ATTRIBUTE] = "attribute:"};
    ph_buf values = {0};
    ph_buf sources = {0};
    for (size_t i = 0; i < self->lookup_count; i++) {
        const ph_source *source = self->lookups[i].source;
        ph_buf_printf(&values, "%s%s%s is ", i ? ", " : "", prefixes[source->kind], source->text);
        ph_str text;
        bool has_value = text_of(&self->lookups[i], record, &text);
        ph_buf_printf(&sources, "%s%s%s %s", i ? ", " : "", prefixes[source->kind], source->text,
                      has_value ? "has a value" : "is missing or null");
        if (has_value) {
            ph_buf_add_json_string(&values, ph_str_cut(text, MAX_EXCERPT));
            ph_buf_add(&values, "...", text.size > MAX_EXCERPT ? 3 : 0);
        } else {
            ph_buf_add_str(&values, PH_STR("missing or null"));
        }
    }
    ph_refuse_payload(refusal, "no route takes the record", ph_buf_text(&values));
    refusal->stage = PH_FAILED_ROUTE;
    ph_refusal_add_detail(refusal, ": ", ph_buf_text(&sources));
    ph_buf_done(&values);
    ph_buf_done(&sources);
}

ph_route_result ph_route_record(ph_router *router, const ph_record *record, size_t *target,
                                ph_refusal *refusal)
{
    *target = 0;
    if (router->count == 0)
        return PH_ROUTED;
    if (record->document && router->reads_record && !read_record(router, record, refusal))
        return PH_ROUTE_MALFORMED;
    if (record->document && router->in_envelope->child_count)
        read_envelope(router, record);

    const ph_route *route = choose(router, record);
    if (route && !route->drop) {
        *target = route->target;
        return PH_ROUTED;
    }
    /* No converter will see this record, so nothing else would find it broken. */
    bool is_unchecked = record->document && record->is_whole && !router->reads_record;
    if (is_unchecked && !read_record(router, record, refusal))
        return PH_ROUTE_MALFORMED;
    if (route)
        return PH_ROUTE_DROPPED;
    refuse_unmatched(router, record, refusal);
    return PH_ROUTE_UNMATCHED;
}

ph_route_result ph_route_next(ph_router *router, ph_decoder *decoder, ph_record *record,
                              size_t *target, ph_refusal *refusal)
{
    if (!ph_decoder_next(decoder, record, refusal))
        return PH_ROUTE_MALFORMED;
    return ph_route_record(router, record, target, refusal);
}
