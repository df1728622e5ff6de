#include "routes.h"

#include "columns.h"
#include "consistency.h"

#include <stdlib.h>

#define TARGET(name) offsetof(struct route_settings, target.name)

/* Stands for the target of clickHouseTable, whose index is known only at the end. */
#define LAST_TARGET SIZE_MAX

struct route_settings {
    ph_route route;
    ph_target target;
};

enum {
    WHEN,
    DROP,
    TABLE, /* this and the rest describe the target */
    DATABASE,
    CREATE_TABLE,
    COLUMNS,
    MISSING_FIELD,
    FIELD_NAMES,
    UNKNOWN_FIELDS,
    WINDOW_SECONDS,
    BATCH_ROW_COUNT,
    KEY_COUNT,
};

static const struct setting keys[KEY_COUNT] = {
    [WHEN] = {"when", .kind = &value_mapping},
    [DROP] = {"drop", &value_switch, .offset = offsetof(struct route_settings, route.drop)},
    [TABLE] = {"table", &value_name, .offset = TARGET(table)},
    [DATABASE] = {"database", &value_name, .offset = TARGET(database)},
    [CREATE_TABLE] = {"createTable", &value_definition, .offset = TARGET(create_table)},
    [COLUMNS] = {"columns", .kind = &value_mapping},
    [MISSING_FIELD] = {"missingField", &value_choice, TARGET(mapping.missing_field),
                       .choices = settings_missing_fields},
    [FIELD_NAMES] = {"fieldNames", &value_choice, TARGET(mapping.field_names),
                     .choices = settings_field_names},
    [UNKNOWN_FIELDS] = {"unknownFields", &value_choice, TARGET(mapping.unknown_fields),
                        .choices = settings_unknown_fields},
    [WINDOW_SECONDS] = {"windowSeconds", &value_number, TARGET(window_seconds), .min = 1,
                        .max = INT32_MAX},
    [BATCH_ROW_COUNT] = {"batchRowCount", &value_number, TARGET(batch_row_count), .min = 1,
                         .max = INT32_MAX},
};

/* ---- Conditions ---- */

static bool has_value(const ph_condition *condition, const char *text)
{
    return ph_str_is_one_of(ph_str_of(text), (const char *const *)condition->values,
                            condition->value_count);
}

static void add_value(ph_condition *condition, const char *text)
{
    if (!has_value(condition, text))
        PH_APPEND(condition->values, condition->value_count, ph_strdup(text));
}

static void load_pattern(const struct place *at, const struct node *mapping,
                         ph_condition *condition)
{
    static const struct setting key = {"matches", .kind = &value_constant};
    size_t problems_before = at->problems->size;
    struct entry entry;
    char *pattern = NULL;
    entries_read(at, mapping, &key, 1, &entry, (void *)&pattern);
    if (pattern)
        PH_APPEND(condition->patterns, condition->pattern_count, pattern);
    if (at->problems->size == problems_before && (!pattern || node_is_null(entry.value)))
        place_report(at, "needs a pattern, as in {matches: 'order_*'}");
}

static void load_value(const struct place *at, const struct node *value, ph_condition *condition)
{
    if (value->kind == NODE_MAPPING) {
        load_pattern(at, value, condition);
        return;
    }
    char *text = member_text(at, &value_constant, value);
    if (text && node_is_null(value)) {
        condition->matches_null = true;
    } else if (text) {
        add_value(condition, text);
        /* To YAML, True is the boolean, which a String column would get as true. */
        if (!value->quoted && strcasecmp(text, "true") == 0)
            add_value(condition, "true");
        if (!value->quoted && strcasecmp(text, "false") == 0)
            add_value(condition, "false");
    }
    free(text);
}

/* `value` is one value or a list. */
static void load_values(const struct place *at, const struct node *value, ph_condition *condition)
{
    if (value->kind != NODE_LIST) {
        load_value(at, value, condition);
        return;
    }
    if (!value->members)
        place_report(at, "is an empty list, which no record matches");
    for (const struct node *item = value->members; item; item = item->next) {
        struct place here = place_within(at, NULL, item->line);
        load_value(&here, item, condition);
    }
}

static void load_conditions(struct entry *when, const ph_payload_settings *payload, ph_route *route)
{
    const struct node *first = entry_members(when);
    for (const struct node *member = first; member; member = member->next) {
        struct place at = place_within(&when->at, member->name, member->line);
        ph_condition condition = {0};
        if (!member_check_name(&at, first, member) ||
            !columns_parse_source(&at, member->name, payload, &condition.source))
            continue;
        ph_source_kind kind = condition.source.kind;
        if (kind == PH_SOURCE_NONE || kind == PH_SOURCE_UNKNOWN_FIELDS)
            place_report(&at, "is a source for columns only");
        load_values(&at, member, &condition);
        PH_APPEND(route->conditions, route->condition_count, condition);
    }
}

static bool allows_value(const ph_condition *condition, const char *value)
{
    for (size_t i = 0; i < condition->pattern_count; i++)
        if (ph_str_matches(ph_str_of(value), condition->patterns[i]))
            return true;
    return has_value(condition, value);
}

static bool implies(const ph_condition *narrow, const ph_condition *wide)
{
    bool holds = ph_source_equal(&narrow->source, &wide->source) &&
                 (wide->matches_null || !narrow->matches_null);
    for (size_t i = 0; holds && i < narrow->value_count; i++)
        holds = allows_value(wide, narrow->values[i]);
    for (size_t i = 0; holds && i < narrow->pattern_count; i++)
        holds = ph_str_is_one_of(ph_str_of(narrow->patterns[i]),
                                 (const char *const *)wide->patterns, wide->pattern_count);
    return holds;
}

/* Whether `earlier` takes every record that `later` would. */
static bool route_covers(const ph_route *earlier, const ph_route *later)
{
    for (size_t i = 0; i < earlier->condition_count; i++) {
        bool is_implied = false;
        for (size_t j = 0; j < later->condition_count; j++)
            is_implied |= implies(&later->conditions[j], &earlier->conditions[i]);
        if (!is_implied)
            return false;
    }
    return true;
}

static void conditions_done(ph_route *route)
{
    for (size_t i = 0; i < route->condition_count; i++) {
        ph_condition *condition = &route->conditions[i];
        for (size_t j = 0; j < condition->value_count; j++)
            free(condition->values[j]);
        for (size_t j = 0; j < condition->pattern_count; j++)
            free(condition->patterns[j]);
        free(condition->values);
        free((void *)condition->patterns);
        free(condition->source.text);
    }
    free(route->conditions);
}

/* ---- Targets ---- */

/* With the top-level settings, but no table and no columns. */
static ph_target target_of(const ph_config *config)
{
    return (ph_target){
        .database = ph_strdup_or_null(config->clickhouse_database),
        .create_table = ph_strdup_or_null(config->create_table),
        .window_seconds = config->window_seconds,
        .batch_row_count = config->batch_row_count,
        .mapping = mapping_without_columns(&config->mapping),
    };
}

/* Once the target has its own settings. `table` is the entry that has named it. */
static void complete_target(ph_target *target, struct entry *table, bool has_unknown_fields,
                            const ph_payload_settings *payload)
{
    if (target->create_table && !has_unknown_fields)
        target->mapping.unknown_fields = PH_UNKNOWN_FIELDS_ADD_COLUMN;
    if (!target->table)
        return;
    ph_error error;
    if (!ph_table_name_parse(&target->name, target->table, &error))
        entry_reject(table, error.text);
    for (size_t i = 0; i < target->name.placeholder_count; i++)
        columns_check_source(&table->at, payload, &target->name.placeholders[i]);
    if (!ph_target_has_placeholders(target)) {
        free(target->table);
        target->table = ph_strdup(target->name.texts[0]);
    }
}

static bool targets_equal(const ph_target *a, const ph_target *b)
{
    return ph_texts_equal(a->name.pattern, b->name.pattern) &&
           ph_texts_equal(a->create_table, b->create_table) && ph_texts_equal(a->table, b->table) &&
           ph_texts_equal(a->database, b->database) && a->window_seconds == b->window_seconds &&
           a->batch_row_count == b->batch_row_count && mapping_equal(&a->mapping, &b->mapping);
}

static void target_done(ph_target *target)
{
    free(target->database);
    free(target->table);
    ph_table_name_done(&target->name);
    free(target->create_table);
    mapping_done(&target->mapping);
}

/* ---- Checks ---- */

static bool is_dead_letter_table(const ph_config *config, const ph_target *target)
{
    const char *table = config->clickhouse_dead_letter_table;
    return table && ph_texts_equal(target->table, table) &&
           ph_texts_equal(target->database, config->clickhouse_database);
}

static void check_destination(const struct place *at, struct entry *entries,
                              const struct route_settings *self, const ph_config *config)
{
    for (size_t i = TABLE; self->route.drop && i < KEY_COUNT; i++)
        if (entries[i].given)
            entry_reject(&entries[i], "has no effect with `drop: true`; keep only one");
    if (!self->route.drop && !entries[DROP].bad && !entries[TABLE].given)
        place_report(at, "a route needs `table: NAME` or `drop: true`");
    if (is_dead_letter_table(config, &self->target))
        entry_reject(&entries[TABLE], "must be another table than clickHouseDeadLetterTable");
}

static void check_creation(struct entry *create_table, const ph_target *target,
                           const ph_config *config)
{
    if (create_table->given && config->clickhouse_urls.count > 1 &&
        ph_texts_equal(target->create_table, PH_STANDARD_TABLE))
        entry_reject(
            create_table,
            "true makes a table that only one server has, but clickHouseUrl names several; give"
            " the text of a replicated table, such as `ON CLUSTER main AS template`");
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

/* Takes `target` over, and returns its index or that of an equal one. */
static size_t add_target(ph_config *config, ph_target target)
{
    for (size_t i = 0; i < config->target_count; i++) {
        if (targets_equal(&config->targets[i], &target)) {
            target_done(&target);
            return i;
        }
    }
    PH_APPEND(config->targets, config->target_count, target);
    return config->target_count - 1;
}

/* A route with a problem is left out, so that no further problem follows from it. */
static void load_route(const struct place *at, const struct node *mapping, const ph_target *last,
                       bool has_unknown_fields, ph_config *config)
{
    size_t problems_before = at->problems->size;
    struct route_settings self = {.target = target_of(config)};
    struct entry entries[KEY_COUNT];
    entries_read(at, mapping, keys, KEY_COUNT, entries, &self);
    load_conditions(&entries[WHEN], &config->payload, &self.route);
    columns_load(&entries[COLUMNS], &config->payload, &self.target.mapping);
    mapping_inherit(&self.target.mapping, &config->mapping, true);
    complete_target(&self.target, &entries[TABLE],
                    has_unknown_fields || entries[UNKNOWN_FIELDS].given, &config->payload);
    check_destination(at, entries, &self, config);
    check_creation(&entries[CREATE_TABLE], &self.target, config);

    if (at->problems->size > problems_before) {
        conditions_done(&self.route);
        target_done(&self.target);
        return;
    }
    if (covering_route(config, &self.route))
        place_report(at,
                     "no record can reach this route: each takes only the first route that matches "
                     "it, and an earlier one matches all of these");
    if (self.route.drop || targets_equal(&self.target, last)) {
        self.route.target = self.route.drop ? 0 : LAST_TARGET;
        target_done(&self.target);
    } else {
        self.route.target = add_target(config, self.target);
    }
    PH_APPEND(config->routes, config->route_count, self.route);
}

static void load_list(struct entry *routes, const ph_target *last, bool has_unknown_fields,
                      ph_config *config)
{
    if (routes->value->kind != NODE_LIST) {
        entry_reject(routes,
                     "takes a list: begin each route with `- `, as in `- when: {/type: click}`");
        return;
    }
    for (const struct node *item = routes->value->members; item; item = item->next) {
        struct place at = place_within(&routes->at, NULL, item->line);
        if (item->kind == NODE_MAPPING)
            load_route(&at, item, last, has_unknown_fields, config);
        else
            place_report(&at,
                         "a route is a mapping, such as {when: {/type: click}, table: clicks}");
    }
}

static void add_last_target(ph_config *config, ph_target last)
{
    size_t index = add_target(config, last);
    if (config->route_count || ph_target_has_placeholders(&config->targets[index]))
        PH_APPEND(config->routes, config->route_count, (ph_route){.target = index});
    for (size_t i = 0; i < config->route_count; i++)
        if (config->routes[i].target == LAST_TARGET)
            config->routes[i].target = index;
}

/* Once the targets stay in place. */
static void point_at_names(ph_config *config)
{
    for (size_t i = 0; i < config->route_count; i++) {
        ph_route *route = &config->routes[i];
        if (!route->drop && ph_target_has_placeholders(&config->targets[route->target]))
            route->table = &config->targets[route->target].name;
    }
}

void routes_load(struct entry *entries, ph_config_needs needs, ph_config *config)
{
    struct entry *routes = entry_named(entries, "routes");
    struct entry *clickhouse_table = entry_named(entries, "clickHouseTable");
    bool has_unknown_fields = entry_named(entries, "unknownFields")->given;
    const struct node *list = entry_is_unset(routes) ? NULL : routes->value;
    routes->given = list && (list->kind != NODE_LIST || list->members);

    ph_target last = target_of(config);
    last.table = ph_strdup_or_null(config->clickhouse_table);
    complete_target(&last, clickhouse_table, has_unknown_fields, &config->payload);
    check_creation(entry_named(entries, "createTable"), &last, config);
    mapping_inherit(&last.mapping, &config->mapping,
                    routes->given || ph_target_has_placeholders(&last));
    size_t problems_before = routes->at.problems->size;
    if (routes->given)
        load_list(routes, &last, has_unknown_fields, config);

    bool only_drops = routes->given && !clickhouse_table->given && config->target_count == 0;
    if (only_drops && needs >= PH_NEEDS_TABLE && routes->at.problems->size == problems_before)
        entry_reject(routes, "no route has a table; add one, or set clickHouseTable");
    if (last.table && !reaches_last_target(config))
        place_warn(&clickhouse_table->at, "no record is left for it, since a route without `when` "
                                          "takes them all; it can be left out");
    if (last.table || config->target_count == 0)
        add_last_target(config, last);
    else
        target_done(&last);
    point_at_names(config);
}

void routes_done(ph_config *config)
{
    for (size_t i = 0; i < config->route_count; i++)
        conditions_done(&config->routes[i]);
    free(config->routes);
    for (size_t i = 0; i < config->target_count; i++)
        target_done(&config->targets[i]);
    free(config->targets);
}
