#include "names.h"

/* The ways to divide a name double with each dot. So beyond the first number of dots only one step
 * before the last may hold dots, as a branch's full name does, and beyond the second none. */
#define MAX_FREE_DOTS 3
#define MAX_DOTS_WITH_NAMESPACE 8

static ph_json_field *add_step(ph_json_field *parent, ph_str name, ph_field_names matching)
{
    ph_json_field *field = ph_fields_add(parent, name);
    field->marks |= PH_MARK_NAMED;
    parent->marks |= PH_MARK_WATCHED;
    if (matching == PH_FIELD_NAMES_LOOSE)
        ph_field_match_loosely(field);
    return field;
}

/* `a.b` is the field of that name, or else `b` inside `a`. So many steps before the last as
 * `long_steps` may hold dots. */
static void add_ways(ph_name_ways *ways, ph_json_field *parent, const char *name,
                     ph_field_names matching, size_t long_steps)
{
    ph_json_field *whole = add_step(parent, ph_str_of(name), matching);
    if (parent->parent || strchr(name, '.'))
        ph_field_allow_branch(whole);
    ways->ends = ph_resize(ways->ends, ways->count + 1, sizeof *ways->ends);
    ways->ends[ways->count++] = whole;

    bool is_long = false;
    for (const char *dot = name; (dot = strchr(dot, '.')) && dot[1] && long_steps >= is_long;
         dot++) {
        if (dot == name)
            continue;
        ph_json_field *step = add_step(parent, (ph_str){name, (size_t)(dot - name)}, matching);
        ph_field_allow_branch(step);
        add_ways(ways, step, dot + 1, matching, long_steps - is_long);
        is_long = true;
    }
}

ph_name_ways ph_name_add(ph_json_field *root, const char *name, ph_field_names matching)
{
    size_t dots = 0;
    for (const char *at = name; *at; at++)
        dots += *at == '.';
    ph_name_ways ways = {0};
    add_ways(&ways, root, name, matching,
             dots <= MAX_FREE_DOTS ? dots : dots <= MAX_DOTS_WITH_NAMESPACE);
    return ways;
}

ph_json_field *ph_name_follow(const ph_json_field *top, ph_json_field *end)
{
    ph_json_field *last = end;
    for (ph_json_field *step = end; step != top; step = step->parent) {
        if (!step->parent)
            return NULL;
        if (!ph_name_takes_step(step))
            last = step->parent;
    }
    return last;
}

bool ph_holds_objects(ph_json *json, ph_json_value value)
{
    if (value.kind != PH_JSON_ARRAY)
        return false;
    const char *at = ph_json_first(json, value);
    for (size_t depth = 1; *at != '{'; at = ph_json_next(json, at)) {
        if (*at == 'n') {
            at += strlen("null");
        } else if (*at == '[' || *at == ']') {
            depth = *at++ == '[' ? depth + 1 : depth - 1;
            if (depth == 0)
                break;
        } else {
            return ph_json_branch_at(json, at) != NULL;
        }
    }
    return true;
}
