#include "watch.h"

#include "unknown_fields.h"

#include <stdlib.h>

#define MAX_LEARNED_NAMES 256
#define MAX_LEARNED_SIZE 200

static bool may_be_misspelt(const struct column_source *source)
{
    return source->origin == FROM_ATTRIBUTE ||
           (source->origin == FROM_FIELD && source->field->parent);
}

void watch_init(struct watch *watch, const struct plan *plan)
{
    *watch = (struct watch){0};
    if (plan->unknown_fields == PH_UNKNOWN_FIELDS_IGNORE)
        return;
    for (const struct column *column = plan->columns; column->type; column++)
        for (size_t i = 0; i < column->source_count; i++)
            if (may_be_misspelt(&column->sources[i]))
                PH_APPEND(watch->unseen, watch->unseen_count,
                          (struct unseen_source){.column = column, .source = &column->sources[i]});
}

void watch_done(struct watch *watch)
{
    if (watch->observer.free)
        watch->observer.free(watch->observer.context);
    free(watch->unseen);
    free(watch->is_filled);
}

/* ---- Sources that never occur ---- */

static bool occurs(const struct row_scratch *row, const struct column_source *source)
{
    if (source->origin == FROM_ATTRIBUTE && row_lacks_message(row))
        return true;
    return ph_resolve(source->bound, row->record).kind != PH_RESOLVED_MISSING;
}

static void look_for_sources(struct watch *watch, const struct row_scratch *row)
{
    size_t count = 0;
    for (size_t i = 0; i < watch->unseen_count; i++)
        if (!occurs(row, watch->unseen[i].source))
            watch->unseen[count++] = watch->unseen[i];
    watch->unseen_count = count;
    watch->record_count++;
    if (watch->record_count < PH_WATCHED_RECORDS)
        return;

    const ph_convert_observer *observer = &watch->observer;
    for (size_t i = 0; observer->on_unseen_source && i < count; i++)
        observer->on_unseen_source(observer->context, watch->unseen[i].column->shown,
                                   &watch->unseen[i].source->bound->source);
    watch->unseen_count = 0;
}

/* ---- A survey ---- */

void watch_begin_survey(struct watch *watch, const struct plan *plan)
{
    if (!watch->is_filled)
        watch->is_filled = ph_alloc_zero(plan->layout.count, sizeof *watch->is_filled);
}

static void survey_columns(struct watch *watch, struct row_scratch *row)
{
    for (size_t i = 0; i < row->plan->layout.count; i++) {
        struct cell *cell = &row->cells[i];
        watch->is_filled[i] |=
            cell->state != CELL_WANTED || !row_choose_source(row, cell) || cell_has_value(cell);
    }
}

/* ---- Unknown fields ---- */

/* What the record may have that is unknown. */
static ph_left_over left_by_record(const struct row_scratch *row, bool *leaves_out_values)
{
    const struct plan *plan = row->plan;
    const unsigned by_name = MARK_NAMED | MARK_TAKEN;
    ph_left_over left = row->writer.left_over | names_left_beside(row->json, plan->fields, by_name);
    bool is_beside_pointer = false;
    for (size_t i = 0; i < plan->untaken_count; i++) {
        const ph_json_field *field = plan->untaken[i];
        if (field->marks & MARK_NAMED)
            left |= names_left_beside(row_json_of(row, field), field, by_name);
        else if (!is_beside_pointer)
            is_beside_pointer = names_left_beside(row_json_of(row, field), field, MARK_POINTED);
    }
    *leaves_out_values = is_beside_pointer || left;
    return left;
}

static bool observer_wants_names(const struct watch *watch)
{
    return watch->observer.wants_names && watch->observer.wants_names(watch->observer.context);
}

void watch_learn_name(struct watch *watch, ph_json_field *parent, ph_str name)
{
    if (watch->learned_count == MAX_LEARNED_NAMES || name.size > MAX_LEARNED_SIZE ||
        ph_fields_find(parent, name))
        return;
    ph_fields_add(parent, name)->is_unwanted = true;
    watch->learned_count++;
}

static bool tell_of_field(void *context, const struct found_field *found)
{
    struct watch *watch = context;
    if (found->field.value.kind == PH_JSON_MISSING)
        return true;
    if (watch->observer.on_unknown_field(watch->observer.context, &found->field) &&
        found->is_always_unknown)
        watch_learn_name(watch, found->siblings, found->field.name);
    return observer_wants_names(watch);
}

void watch_tell_names(struct watch *watch, struct row_scratch *row)
{
    if (observer_wants_names(watch))
        unknown_fields_visit(row, tell_of_field, watch);
}

static bool has_unknown_members(struct watch *watch, struct row_scratch *row, ph_left_over left,
                                bool gives_names)
{
    if (watch->is_filled) /* a row that failed has not come to all of its Tuples */
        left |= PH_LEFT_OTHERS;
    if (!left || row->keeps_record)
        return false;
    if (left & PH_LEFT_OTHERS && gives_names && observer_wants_names(watch))
        return unknown_fields_visit(row, tell_of_field, watch);
    if (left & PH_LEFT_UNWANTED && !unknown_fields_place_in_parent(row))
        return true;
    return unknown_fields_visit(row, NULL, NULL);
}

static bool uses_a_field(const struct row_scratch *row)
{
    for (size_t i = 0; i < row->plan->layout.count; i++) {
        const struct column *column = &row->plan->columns[i];
        for (size_t k = 0; k < column->source_count; k++) {
            const ph_json_field *field = column->sources[k].field;
            if (field && field->value.kind != PH_JSON_MISSING &&
                (!plan_field_is_in_parent(row->plan, field) ||
                 row_record_holds(row, field->value.start)))
                return true;
        }
        if (row->cells[i].array)
            return true;
    }
    return false;
}

static struct noticed review_fields(struct watch *watch, struct row_scratch *row, bool is_converted)
{
    const struct plan *plan = row->plan;
    const ph_convert_observer *observer = &watch->observer;
    bool gives_names =
        watch->is_filled || (is_converted && plan->unknown_fields == PH_UNKNOWN_FIELDS_WARN);
    const char *passed_over = row->record->passed_over;
    if (passed_over && gives_names && observer_wants_names(watch))
        observer->on_passed_over(observer->context, passed_over);

    struct noticed noticed;
    ph_left_over left = left_by_record(row, &noticed.leaves_out_values);
    bool has_members = has_unknown_members(watch, row, left, gives_names);
    if (has_members && plan->unknown_fields != PH_UNKNOWN_FIELDS_IGNORE &&
        !plan->keeps_unknown_fields && observer->on_nothing_used && !uses_a_field(row))
        observer->on_nothing_used(observer->context, row->json, plan->fields, is_converted);
    noticed.has_unknown_fields = has_members || passed_over;
    return noticed;
}

struct noticed watch_record(struct watch *watch, struct row_scratch *row, ph_convert_result result)
{
    if (watch->unseen_count)
        look_for_sources(watch, row);
    if (watch->is_filled)
        survey_columns(watch, row);
    ph_unknown_fields mode = row->plan->unknown_fields;
    bool minds_fields = watch->is_filled || mode != PH_UNKNOWN_FIELDS_IGNORE;
    if (!minds_fields || mode == PH_UNKNOWN_FIELDS_ADD_COLUMN || result == PH_ROW_TOO_BIG)
        return (struct noticed){0};
    return review_fields(watch, row, result == PH_CONVERTED);
}
