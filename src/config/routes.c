#include "routes.h"

#include "columns.h"
#include "conditions.h"
#include "targets.h"

#define TARGET(name) offsetof(route_settings, target.name)

/* Stands for the target of clickHouseTable, whose index is known only at the end. */
#define LAST_TARGET SIZE_MAX

typedef struct {
    ph_route route;
    ph_target target;
} route_settings;

enum {
    WHEN,
    DROP,
    TABLE, /* this and the rest describe the target */
    DATABASE,
    COLUMNS,
    MISSING_FIELD,
    FIELD_NAMES,
    UNKNOWN_FIELDS,
    WINDOW_SECONDS,
    BATCH_ROW_COUNT,
    KEY_COUNT,
};

static const setting keys[KEY_COUNT] = {
    [WHEN] = {"when", .kind = &mapping_kind},
    [DROP] = {"drop", &switch_kind, .offset = offsetof(route_settings, route.drop)},
    [TABLE] = {"table", &name_kind, .offset = TARGET(table)},
    [DATABASE] = {"database", &name_kind, .offset = TARGET(database)},
    [COLUMNS] = {"columns", .kind = &mapping_kind},
    [MISSING_FIELD] = {"missingField", &choice_kind, TARGET(mapping.missing_field),
                       .choices = missing_fields},
    [FIELD_NAMES] = {"fieldNames", &choice_kind, TARGET(mapping.field_names),
                     .choices = field_names},
    [UNKNOWN_FIELDS] = {"unknownFields", &choice_kind, TARGET(mapping.unknown_fields),
                        .choices = unknown_fields},
    [WINDOW_SECONDS] = {"windowSeconds", &number_kind, TARGET(window_seconds), .min = 1,
                        .max = INT32_MAX},
    [BATCH_ROW_COUNT] = {"batchRowCount", &number_kind, TARGET(batch_row_count), .min = 1,
                         .max = INT32_MAX},
};

/* ---- Checks ---- */

static bool is_dead_letter_table(const ph_config *config, const ph_target *target)
{
    const char *table = config->clickhouse_dead_letter_table;
    const char *database = config->clickhouse_database;
    return table && target->table && strcmp(target->table, table) == 0 &&
           (database ? strcmp(target->database, database) == 0 : !target->database);
}

static void check_destination(const place *at, entry *entries, const route_settings *self,
                              const ph_config *config)
{
    for (size_t i = TABLE; self->route.drop && i < KEY_COUNT; i++)
        if (entries[i].given)
            reject(&entries[i], "has no effect with `drop: true`; keep only one");
    if (!self->route.drop && !entries[DROP].bad && !entries[TABLE].given)
        report(at, "a route needs `table: NAME` or `drop: true`");
    if (is_dead_letter_table(config, &self->target))
        reject(&entries[TABLE], "must be another table than clickHouseDeadLetterTable");
}

/* The first route that leaves no record for `route`; NULL if there is none. */
static const ph_route *covering_route(const ph_config *config, const ph_route *route)
{
    for (size_t i = 0; i < config->route_count; i++)
        if (route_covers(&config->routes[i], route))
            return &config->routes[i];
    return NULL;
}

static bool reaches_last_target(const ph_config *config)
{
    for (size_t i = 0; i < config->route_count; i++)
        if (config->routes[i].target == LAST_TARGET)
            return true;
    return !covering_route(config, &(ph_route){0});
}

/* ---- Loading ---- */

static void add_route(ph_config *config, ph_route route)
{
    config->routes = ph_resize(config->routes, config->route_count + 1, sizeof route);
    config->routes[config->route_count++] = route;
}

/* Takes `target` over, and returns its index or that of an equal one. */
static size_t add_target(ph_config *config, ph_target target)
{
    for (size_t i = 0; i < config->target_count; i++) {
        if (targets_equal(&config->targets[i], &target)) {
            target_settings_done(&target);
            return i;
        }
    }
    config->targets = ph_resize(config->targets, config->target_count + 1, sizeof target);
    config->targets[config->target_count] = target;
    return config->target_count++;
}

/* A route with a problem is left out, so that no further problem follows from it. */
static void load_route(const place *at, const node *mapping, const ph_target *last,
                       ph_config *config)
{
    size_t problems_before = at->problems->size;
    route_settings self = {.target = target_of(config)};
    entry entries[KEY_COUNT];
    read_keys(at, mapping, keys, KEY_COUNT, entries, &self);
    load_conditions(&entries[WHEN], &config->payload, &self.route);
    load_columns(&entries[COLUMNS], &config->payload, &self.target.mapping);
    mapping_inherit(&self.target.mapping, &config->mapping, true);
    check_destination(at, entries, &self, config);

    if (at->problems->size > problems_before) {
        conditions_done(&self.route);
        target_settings_done(&self.target);
        return;
    }
    if (covering_route(config, &self.route))
        report(at, "no record can reach this route: each takes only the first route that matches "
                   "it, and an earlier one matches all of these");
    if (self.route.drop || targets_equal(&self.target, last)) {
        self.route.target = self.route.drop ? 0 : LAST_TARGET;
        target_settings_done(&self.target);
    } else {
        self.route.target = add_target(config, self.target);
    }
    add_route(config, self.route);
}

static void load_list(entry *routes, const ph_target *last, ph_config *config)
{
    if (routes->value->kind != NODE_LIST) {
        reject(routes, "takes a list: begin each route with `- `, as in `- when: {/type: click}`");
        return;
    }
    for (const node *item = routes->value->members; item; item = item->next) {
        place at = place_within(&routes->at, NULL, item->line);
        if (item->kind == NODE_MAPPING)
            load_route(&at, item, last, config);
        else
            report(&at, "a route is a mapping, such as {when: {/type: click}, table: clicks}");
    }
}

static void add_last_target(ph_config *config, ph_target last)
{
    size_t index = add_target(config, last);
    if (config->route_count)
        add_route(config, (ph_route){.target = index});
    for (size_t i = 0; i < config->route_count; i++)
        if (config->routes[i].target == LAST_TARGET)
            config->routes[i].target = index;
}

void load_routes(entry *routes, const entry *clickhouse_table, ph_config_needs needs,
                 ph_config *config)
{
    const node *list = is_unset(routes) ? NULL : routes->value;
    routes->given = list && (list->kind != NODE_LIST || list->members);

    ph_target last = target_of(config);
    last.table = config->clickhouse_table ? ph_strdup(config->clickhouse_table) : NULL;
    mapping_inherit(&last.mapping, &config->mapping, routes->given);
    size_t problems_before = routes->at.problems->size;
    if (routes->given)
        load_list(routes, &last, config);

    bool only_drops = routes->given && !clickhouse_table->given && config->target_count == 0;
    if (only_drops && needs >= PH_NEEDS_TABLE && routes->at.problems->size == problems_before)
        reject(routes, "no route has a table; add one, or set clickHouseTable");
    if (last.table && !reaches_last_target(config))
        add_warning(&clickhouse_table->at, "no record is left for it, since a route without `when` "
                                           "takes them all; it can be left out");
    if (last.table || config->target_count == 0)
        add_last_target(config, last);
    else
        target_settings_done(&last);
}
