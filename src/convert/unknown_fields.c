#include "unknown_fields.h"

#include "advice.h"
#include "warnings.h"

#include <stdlib.h>

#define MAX_LEARNED_NAMES 256
#define MAX_LEARNED_SIZE 200
#define MAX_SHOWN_PATH 96
#define MAX_LISTED_NAMES 384 /* bytes */

/* ---- Compiling ---- */

static void find_untaken(ph_unknown *self, const ph_json_field *parent)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        if (parent->children[i]->marks & PH_MARK_TAKEN)
            continue;
        self->untaken = ph_resize(self->untaken, self->untaken_count + 1, sizeof *self->untaken);
        self->untaken[self->untaken_count++] = parent->children[i];
        find_untaken(self, parent->children[i]);
    }
}

static void add_source(ph_unknown *self, ph_json_field *field, const ph_cell *cell)
{
    if (!cell->encoder.has_fields) {
        field->marks |= PH_MARK_KEPT;
        return;
    }
    self->tuple_sources =
        ph_resize(self->tuple_sources, self->tuple_source_count + 1, sizeof *self->tuple_sources);
    self->tuple_sources[self->tuple_source_count++] = (ph_tuple_source){field, cell};
    for (; field; field = field->parent)
        field->marks |= PH_MARK_TUPLE;
}

void ph_unknown_compile(ph_converter *converter, ph_unknown_fields mode)
{
    ph_unknown *self = &converter->unknown;
    self->mode = mode;
    converter->fields->marks |= PH_MARK_WATCHED;
    find_untaken(self, converter->fields);
    for (const ph_cell *cell = converter->cells; cell->type; cell++) {
        /* The whole record is a matter of `keeps_record`, since another source may come first. */
        for (size_t i = 0; i < cell->source_count; i++)
            if (cell->sources[i].field && cell->sources[i].field != converter->fields)
                add_source(self, cell->sources[i].field, cell);
        for (size_t i = 0; i < cell->element_ways.count; i++)
            add_source(self, cell->element_ways.ends[i], cell);
    }
}

void ph_unknown_done(ph_unknown *self)
{
    free(self->untaken);
    free(self->tuple_sources);
    ph_buf_done(&self->readers);
    ph_buf_done(&self->path);
}

/* ---- What a row may have left out ---- */

static bool has_branch_step(const ph_json *json, const ph_json_field *field, unsigned marks)
{
    for (size_t i = 0; json->branches.size && field->has_branch_steps && i < field->child_count;
         i++)
        if (field->children[i]->marks & marks && ph_field_is_branch(field->children[i]))
            return true;
    return false;
}

/* What the value of a field that no column takes has besides that of its children. A child with one
 * of `marks` that names its branch answers for it. */
static ph_left_over beside_children(ph_json *json, const ph_json_field *field, unsigned marks)
{
    if (!ph_is_given(field) || has_branch_step(json, field, marks))
        return PH_LEFT_NOTHING;
    if (field->value.kind == PH_JSON_OBJECT)
        return field->child_count || !field->parent ? ph_fields_left_over(field) : PH_LEFT_OTHERS;
    bool is_gone_through = field->marks & PH_MARK_THROUGH && ph_holds_objects(json, field->value);
    return is_gone_through ? PH_LEFT_NOTHING : PH_LEFT_OTHERS;
}

ph_left_over ph_unknown_below(ph_json *json, const ph_json_field *step)
{
    ph_left_over left = beside_children(json, step, PH_MARK_NAMED);
    for (size_t i = 0; step->has_grandchildren && i < step->child_count; i++)
        if (step->children[i]->child_count && !(step->children[i]->marks & PH_MARK_TAKEN))
            left |= ph_unknown_below(json, step->children[i]);
    return left;
}

/* Also notes whether the row leaves out a value, unknown or not. */
static ph_left_over left_by_record(ph_converter *converter)
{
    const ph_unknown *self = &converter->unknown;
    ph_json *json = converter->writer.json;
    const unsigned by_name = PH_MARK_NAMED | PH_MARK_TAKEN;
    ph_left_over left =
        converter->writer.left_over | beside_children(json, converter->fields, by_name);
    bool leaves_out = false;
    for (size_t i = 0; i < self->untaken_count; i++) {
        const ph_json_field *field = self->untaken[i];
        if (field->marks & PH_MARK_NAMED)
            left |= beside_children(json, field, by_name);
        else
            leaves_out = leaves_out || beside_children(json, field, PH_MARK_POINTED);
    }
    converter->notes.leaves_out_values |= leaves_out || left;
    return left;
}

/* ---- A dead letter ---- */

bool ph_unknown_has_any(ph_converter *converter)
{
    return converter->record->passed_over ||
           (!converter->keeps_record && ph_unknown_visit(converter, NULL, NULL));
}

typedef struct {
    ph_buf *out;
    ph_quote_function *quote;
    uint64_t listed[MAX_LISTED_NAMES / 4]; /* hashes; a name takes at least so many bytes */
    size_t listed_count;
    size_t unlisted_count;
    const char *first;
} listing;

static bool add_to_listing(void *context, const ph_found_field *field)
{
    listing *self = context;
    uint64_t hash = ph_hash(field->path, 0);
    for (size_t i = 0; i < self->listed_count; i++)
        if (self->listed[i] == hash) /* as in each element of an array */
            return true;
    if (self->out->size > MAX_LISTED_NAMES || self->listed_count == PH_COUNT(self->listed)) {
        self->unlisted_count++;
        return true;
    }
    ph_buf_printf(self->out, "%s", self->listed_count ? ", " : ": ");
    self->listed[self->listed_count++] = hash;
    self->quote(self->out, field->path, MAX_SHOWN_PATH);
    const ph_json_field *similar = ph_loose_match_of(field->siblings, field->name);
    if (similar) {
        ph_buf_printf(self->out, " (the %s is spelled ", field->tuple ? "Tuple's field" : "column");
        self->quote(self->out, similar->name, MAX_SHOWN_PATH);
        ph_buf_add_byte(self->out, ')');
    }
    if (!self->first)
        self->first = field->at;
    return true;
}

const char *ph_unknown_add_words(ph_converter *converter, ph_buf *out, ph_quote_function *quote)
{
    listing self = {.out = out, .quote = quote};
    const char *passed_over = converter->record->passed_over;
    if (passed_over)
        add_to_listing(&self, &(ph_found_field){.path = ph_str_of(passed_over)});
    if (!converter->keeps_record)
        ph_unknown_visit(converter, add_to_listing, &self);
    if (self.unlisted_count)
        ph_buf_printf(out, " and %zu more", self.unlisted_count);
    ph_buf_add_str(out, PH_STR("; no column takes them, and unknownFields is deadLetter"));
    if (passed_over)
        ph_buf_add_str(out, PH_STR("; " PH_PASSED_OVER_HINT));
    return self.first;
}

/* ---- After a record ---- */

static bool takes_names(ph_converter *converter)
{
    const ph_convert_observer *observer = &converter->observer;
    return observer->context ? observer->wants_names(observer->context)
                             : ph_warnings_take_names(converter->warnings);
}

static bool report_name(ph_converter *converter, const ph_found_field *found)
{
    if (!converter->observer.context)
        return ph_warn_of_name(converter, found);
    const ph_json_field *similar = ph_loose_match_of(found->siblings, found->name);
    ph_unknown_field field = {
        .path = found->path,
        .name = found->name,
        .json = found->json,
        .value = found->value,
        .array_count = found->array_count,
        .loose_match = similar ? similar->name : (ph_str){0},
        .tuple = found->tuple,
        .column = found->cell ? &converter->columns[found->cell - converter->cells] : NULL,
    };
    return converter->observer.on_unknown_field(converter->observer.context, &field);
}

static bool uses_a_field(const ph_converter *converter)
{
    ph_json_value record = converter->fields->value;
    for (const ph_cell *cell = converter->cells; cell < converter->cells + converter->layout.count;
         cell++) {
        for (size_t i = 0; i < cell->source_count; i++) {
            const ph_json_field *field = cell->sources[i].field;
            if (field && field->value.kind != PH_JSON_MISSING &&
                field->value.start >= record.start && field->value.start < ph_json_end(record))
                return true;
        }
        if (cell->array)
            return true;
    }
    return false;
}

static void report_if_nothing_used(ph_converter *converter, bool is_converted)
{
    if (!converter->observer.context)
        ph_warn_if_nothing_used(converter, is_converted);
    else if (!uses_a_field(converter))
        converter->observer.on_nothing_used(converter->observer.context, converter->writer.json,
                                            converter->fields, is_converted);
}

static bool warn_of_name(void *context, const ph_found_field *field)
{
    ph_converter *converter = context;
    ph_unknown *self = &converter->unknown;
    if (field->value.kind == PH_JSON_MISSING)
        return true;
    if (report_name(converter, field) && field->is_always_unknown &&
        self->learned_count < MAX_LEARNED_NAMES && field->name.size <= MAX_LEARNED_SIZE &&
        !ph_fields_find(field->siblings, field->name)) {
        ph_fields_add(field->siblings, field->name)->is_unwanted = true;
        self->learned_count++;
    }
    return takes_names(converter);
}

static bool review_members(ph_converter *converter, bool is_converted, bool wants_names)
{
    const ph_unknown *self = &converter->unknown;
    ph_left_over left = left_by_record(converter);
    if (converter->is_surveying) /* a row that failed has not come to all of its Tuples */
        left |= PH_LEFT_OTHERS;
    if (!left || converter->keeps_record)
        return false;

    bool has_unknown;
    if (left & PH_LEFT_OTHERS && wants_names && takes_names(converter))
        has_unknown = ph_unknown_visit(converter, warn_of_name, converter);
    else if (left & PH_LEFT_UNWANTED && !ph_place_in_envelope(converter))
        has_unknown = true;
    else
        has_unknown = ph_unknown_visit(converter, NULL, NULL);
    if (has_unknown && self->mode != PH_UNKNOWN_FIELDS_IGNORE && !self->are_kept)
        report_if_nothing_used(converter, is_converted);
    return has_unknown;
}

bool ph_unknown_review(ph_converter *converter, bool is_converted)
{
    bool wants_names = converter->is_surveying ||
                       (is_converted && converter->unknown.mode == PH_UNKNOWN_FIELDS_WARN);
    const char *passed_over = converter->record->passed_over;
    if (passed_over && wants_names && takes_names(converter)) {
        if (converter->observer.context)
            converter->observer.on_passed_over(converter->observer.context, passed_over);
        else
            ph_warn_of_passed_over(converter, passed_over);
    }
    return review_members(converter, is_converted, wants_names) || passed_over;
}
