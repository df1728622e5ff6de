#include "conditions.h"

#include "columns.h"
#include "targets.h"

#include <stdlib.h>
#include <strings.h>

static bool has_value(const ph_condition *condition, const char *text)
{
    for (size_t i = 0; i < condition->value_count; i++)
        if (strcmp(condition->values[i], text) == 0)
            return true;
    return false;
}

static void add_value(ph_condition *condition, const char *text)
{
    if (has_value(condition, text))
        return;
    condition->values = ph_resize(condition->values, condition->value_count + 1, sizeof(char *));
    condition->values[condition->value_count++] = ph_strdup(text);
}

static void load_value(const place *at, const node *value, ph_condition *condition)
{
    char *text = text_of(at, &constant_kind, value);
    if (text && is_null(value)) {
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
static void load_values(const place *at, const node *value, ph_condition *condition)
{
    if (value->kind != NODE_LIST) {
        load_value(at, value, condition);
        return;
    }
    if (!value->members)
        report(at, "is an empty list, which no record matches");
    for (const node *item = value->members; item; item = item->next) {
        place here = place_within(at, NULL, item->line);
        load_value(&here, item, condition);
    }
}

void load_conditions(entry *when, const ph_payload_settings *payload, ph_route *route)
{
    const node *first = members_of(when);
    for (const node *member = first; member; member = member->next) {
        place at = place_within(&when->at, member->name, member->line);
        ph_condition condition = {0};
        if (!check_name(&at, first, member) ||
            !parse_source(&at, member->name, payload, &condition.source))
            continue;
        ph_source_kind kind = condition.source.kind;
        if (kind == PH_SOURCE_NONE || kind == PH_SOURCE_UNKNOWN_FIELDS)
            report(&at, "is a source for columns only");
        load_values(&at, member, &condition);
        route->conditions =
            ph_resize(route->conditions, route->condition_count + 1, sizeof condition);
        route->conditions[route->condition_count++] = condition;
    }
}

static bool implies(const ph_condition *narrow, const ph_condition *wide)
{
    bool holds = sources_equal(&narrow->source, &wide->source) &&
                 (wide->matches_null || !narrow->matches_null);
    for (size_t i = 0; holds && i < narrow->value_count; i++)
        holds = has_value(wide, narrow->values[i]);
    return holds;
}

bool route_covers(const ph_route *earlier, const ph_route *later)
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

void conditions_done(ph_route *route)
{
    for (size_t i = 0; i < route->condition_count; i++) {
        ph_condition *condition = &route->conditions[i];
        for (size_t j = 0; j < condition->value_count; j++)
            free(condition->values[j]);
        free(condition->values);
        free(condition->source.text);
    }
    free(route->conditions);
}
