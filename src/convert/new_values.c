#include "new_values.h"

#include "explain.h"
#include "pubhouse/json/unwrap.h"
#include "unknown_fields.h"

/* ---- Top-level fields ---- */

/* Whether nothing of a field's value is left out, or only what unknown_fields.h finds. */
static bool is_used(const struct row_scratch *row, const ph_json_field *field)
{
    if (field->marks & MARK_TAKEN || row_value_is_empty(row, row->json, field->value))
        return true;
    bool is_whole =
        field->value.kind == PH_JSON_OBJECT && field->child_count && !field->other_count;
    for (size_t i = 0; i < field->child_count; i++) {
        if (ph_field_is_branch(field->children[i]))
            return is_used(row, field->children[i]);
        is_whole = is_whole && is_used(row, field->children[i]);
    }
    if (!(field->marks & MARK_NAMED))
        return is_whole;
    return field->value.kind == PH_JSON_OBJECT ||
           (field->marks & MARK_THROUGH && names_can_go_through(row->json, field->value));
}

/* This spares the usual record a second pass. The names that were learned come last. */
static bool are_all_used(const struct row_scratch *row)
{
    const struct plan *plan = row->plan;
    const ph_json_field *root = plan->fields;
    for (size_t i = root->child_count; i-- && root->children[i]->is_unwanted;)
        if (!is_used(row, root->children[i]))
            return false;
    for (size_t i = 0; i < plan->untaken_count; i++)
        if (plan->untaken[i]->parent == root && !is_used(row, plan->untaken[i]))
            return false;
    return root->other_count == 0;
}

static void add_value(struct row_scratch *row, ph_new_value value)
{
    if (row->new_value_count <= row->plan->max_columns)
        PH_APPEND(row->new_values, row->new_value_count, value);
}

static void find_fields(struct row_scratch *row, struct watch *watch)
{
    ph_json *json = row->json;
    ph_json_field *root = row->plan->fields;
    const ph_json_field *in_parent = unknown_fields_place_in_parent(row);
    for (const char *at = ph_json_first(json, root->value); *at != '}';
         at = ph_json_pass(json, at)) {
        ph_json_value name = ph_json_name(json, &at);
        ph_json_value value = ph_json_whole(json, at);
        bool is_empty = row_value_is_empty(row, json, value);
        ph_str text = ph_json_text(json, name);
        const ph_json_field *field = ph_fields_match(root, text);
        if (is_empty)
            watch_learn_name(watch, root, text);
        else if (!(in_parent && ph_fields_find(in_parent, text)) && !(field && is_used(row, field)))
            add_value(row, (ph_new_value){
                               .name = name,
                               .value = {.kind = PH_RESOLVED_JSON, .json = value, .in = json}});
    }
}

/* ---- Entries of `columns` ---- */

static ph_resolved value_for(const struct row_scratch *row, const struct missing_column *column)
{
    if (column->settings.value)
        return (ph_resolved){.kind = PH_RESOLVED_TEXT, .text = ph_str_of(column->settings.value)};
    for (size_t i = 0; i < column->settings.source_count; i++) {
        ph_resolved value = ph_resolve(column->sources[i], row->record);
        if (value.kind == PH_RESOLVED_TEXT)
            return value;
        if (value.kind != PH_RESOLVED_JSON)
            continue;
        bool unwraps = column->settings.as == PH_AS_UNWRAP;
        if (!row_value_is_empty(row, value.in,
                                unwraps ? ph_json_without_wrappers(value.in, value.json)
                                        : value.json))
            return value;
    }
    return (ph_resolved){.kind = PH_RESOLVED_MISSING};
}

static void find_entries(struct row_scratch *row)
{
    for (size_t i = 0; i < row->plan->missing_count; i++) {
        const struct missing_column *column = &row->plan->missing[i];
        ph_resolved value = value_for(row, column);
        if (value.kind != PH_RESOLVED_MISSING)
            add_value(row, (ph_new_value){.entry = &column->settings, .value = value});
    }
}

/* ---- The whole record ---- */

/* In a Tuple, a Nested or a name with dots. */
static bool has_unknown_members(struct row_scratch *row)
{
    const struct plan *plan = row->plan;
    ph_left_over left = row->writer.left_over;
    for (size_t i = 0; i < plan->untaken_count; i++)
        if (plan->untaken[i]->marks & MARK_NAMED)
            left |= names_left_beside(row_json_of(row, plan->untaken[i]), plan->untaken[i],
                                      MARK_NAMED | MARK_TAKEN);
    return left && unknown_fields_visit(row, NULL, NULL);
}

/* A record without fields leaves no member over. Returns its name if no step names it. */
static const char *unnamed_branch_at(const struct row_scratch *row, const ph_json_field *step)
{
    if (!(step->marks & MARK_NAMED) || step->value.kind != PH_JSON_OBJECT ||
        ph_field_json(step) != row->json || *ph_json_first(row->json, step->value) != '}')
        return NULL;
    for (size_t i = 0; i < step->child_count; i++)
        if (ph_field_is_branch(step->children[i]))
            return NULL;
    const char *branch = ph_json_branch_at(row->json, step->value.start);
    return ph_texts_equal(branch, "map") ? NULL : branch;
}

/* As "a.b" and as "b" inside "a", with different values. */
static bool is_given_twice(const struct column *column)
{
    ph_str first = {0};
    for (size_t i = 0; i < column->source_count && column->sources[i].origin == FROM_NAME; i++) {
        const ph_json_field *field = column->sources[i].field;
        ph_str text = {field->value.start, field->value.size};
        if (field_is_given(field) && first.data && !ph_str_equal(first, text))
            return true;
        if (field_is_given(field))
            first = text;
    }
    return false;
}

/* What names with dots can lose, beside unknown members. */
static bool steps_keep_all(struct row_scratch *row, ph_refusal *refusal)
{
    const struct plan *plan = row->plan;
    for (size_t i = 0; i < plan->untaken_count; i++) {
        const char *branch = unnamed_branch_at(row, plan->untaken[i]);
        if (branch)
            return explain_loss(row, "the record has no column for its union's branch", branch,
                                refusal);
    }
    for (size_t i = 0; plan->untaken_count && i < plan->layout.count; i++)
        if (!plan->columns[i].only_field && is_given_twice(&plan->columns[i]))
            return explain_loss(row, "the record has two fields for the column",
                                plan->columns[i].shown->name, refusal);
    return true;
}

enum new_values new_values_offer(struct row_scratch *row, struct watch *watch, ph_refusal *refusal)
{
    if (row->record->passed_over || has_unknown_members(row)) {
        explain_unknown_fields(row, refusal);
        watch_tell_names(watch, row); /* for the ALTER in the log */
        return NEW_VALUES_REFUSED;
    }
    if (!steps_keep_all(row, refusal))
        return NEW_VALUES_REFUSED;
    row->new_value_count = 0;
    if (!are_all_used(row))
        find_fields(row, watch);
    find_entries(row);
    if (row->new_value_count == 0)
        return NEW_VALUES_NONE;
    const ph_column_adder *adder = &row->adder;
    bool is_taken = !adder->take || adder->take(adder->context, row->record, row->new_values,
                                                row->new_value_count, refusal);
    return is_taken ? NEW_VALUES_TAKEN : NEW_VALUES_REFUSED;
}
