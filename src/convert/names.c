#include "names.h"

#include "encode/encoder.h"

/* The ways to divide a name double with each dot. So beyond the first number of dots only one step
 * before the last may hold dots, as a branch's full name does, and beyond the second none. */
#define MAX_FREE_DOTS 3
#define MAX_DOTS_WITH_NAMESPACE 8

static ph_json_field *add_step(ph_json_field *parent, ph_str name, ph_field_names matching)
{
    ph_json_field *field = ph_fields_add(parent, name);
    field->marks |= MARK_NAMED;
    parent->marks |= MARK_WATCHED;
    if (matching == PH_FIELD_NAMES_LOOSE)
        ph_field_match_loosely(field);
    return field;
}

/* `a.b` is the field of that name, or else `b` inside `a`. So many steps before the last as
 * `long_steps` may hold dots. */
static void add_ways(struct name_ways *ways, ph_json_field *parent, const char *name,
                     ph_field_names matching, size_t long_steps)
{
    ph_json_field *whole = add_step(parent, ph_str_of(name), matching);
    if (parent->parent || strchr(name, '.'))
        ph_field_allow_branch(whole);
    PH_APPEND(ways->ends, ways->count, whole);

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

struct name_ways names_add(ph_json_field *root, const char *name, ph_field_names matching)
{
    size_t dots = 0;
    for (const char *at = name; *at; at++)
        dots += *at == '.';
    struct name_ways ways = {0};
    add_ways(&ways, root, name, matching,
             dots <= MAX_FREE_DOTS ? dots : dots <= MAX_DOTS_WITH_NAMESPACE);
    return ways;
}

ph_json_field *names_follow(const ph_json_field *top, ph_json_field *end)
{
    ph_json_field *last = end;
    for (ph_json_field *step = end; step != top; step = step->parent) {
        if (!step->parent)
            return NULL;
        if (!names_step_is_taken(step))
            last = step->parent;
    }
    return last;
}

bool names_can_go_through(ph_json *json, ph_json_value value)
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

ph_json_field *names_choose_array(ph_json *json, ph_json_field *so_far, ph_json_field *last)
{
    bool comes_first = !so_far || (last->parent == so_far && ph_field_is_branch(last));
    return comes_first && names_can_go_through(json, last->value) ? last : so_far;
}

static ph_json_field *same_step(ph_json_field *root, const ph_json_field *step)
{
    return step->parent ? ph_fields_find(same_step(root, step->parent), step->name) : root;
}

ph_json_field *names_step_for_elements(ph_json_field *root, const ph_json_field *step)
{
    ph_json_field *field = same_step(root, step);
    field->parent->value = (ph_json_value){0}; /* so that no element is taken for its branch */
    return field;
}

ph_json_value names_find_first(ph_json *json, struct name_ways ways, const ph_json_field *top)
{
    ph_json_field *array = NULL;
    for (size_t i = 0; i < ways.count; i++) {
        ph_json_field *last = names_follow(top, ways.ends[i]);
        if (last == ways.ends[i] && field_is_given(last))
            return last->value;
        if (last)
            array = names_choose_array(json, array, last);
    }
    const char *first = array ? ph_json_first(json, array->value) : NULL;
    if (!first || *first == ']')
        return (ph_json_value){.kind = PH_JSON_MISSING};
    array->parent->value = (ph_json_value){0}; /* so that no element is taken for its branch */
    ph_fields_read_value(array, json, first);
    return names_find_first(json, ways, array);
}

/* ---- What is left over ---- */

static bool has_branch_step(const ph_json *json, const ph_json_field *field, unsigned marks)
{
    for (size_t i = 0; json->branches.size && field->has_branch_steps && i < field->child_count;
         i++)
        if (field->children[i]->marks & marks && ph_field_is_branch(field->children[i]))
            return true;
    return false;
}

ph_left_over names_left_beside(ph_json *json, const ph_json_field *field, unsigned marks)
{
    if (!field_is_given(field) || has_branch_step(json, field, marks))
        return PH_LEFT_NOTHING;
    if (field->value.kind == PH_JSON_OBJECT)
        return field->child_count || !field->parent ? ph_fields_left_over(field) : PH_LEFT_OTHERS;
    bool is_gone_through = field->marks & MARK_THROUGH && names_can_go_through(json, field->value);
    return is_gone_through ? PH_LEFT_NOTHING : PH_LEFT_OTHERS;
}

ph_left_over names_left_below(ph_json *json, const ph_json_field *step)
{
    ph_left_over left = names_left_beside(json, step, MARK_NAMED);
    for (size_t i = 0; step->has_grandchildren && i < step->child_count; i++)
        if (step->children[i]->child_count && !(step->children[i]->marks & MARK_TAKEN))
            left |= names_left_below(json, step->children[i]);
    return left;
}

const ph_json_field *names_loose_match(const ph_json_field *siblings, ph_str name)
{
    for (size_t i = 0; siblings && i < siblings->child_count; i++) {
        const ph_json_field *field = siblings->children[i];
        bool is_of_tuple = !field->marks && !field->is_unwanted;
        if ((field->marks & MARK_NAMED || is_of_tuple) && field->value.kind == PH_JSON_MISSING &&
            ph_names_match_loosely(field->name, name))
            return field;
    }
    return NULL;
}
