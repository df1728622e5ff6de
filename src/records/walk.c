#include "walk.h"

#include "pubhouse/records/source.h"

#include <stdlib.h>

/* A pointer of recordsAt. Its first step is the root of the tree. */
struct pointer {
    char *text;
    ph_json_field **steps;
    size_t step_count;
    char *with_stars; /* once an index of it has passed over records */
};

/* How far the pointers have come in a value. The best of its elements stands for an array. */
struct reach {
    enum {
        REACHED_GAP,         /* `step` is missing or null */
        REACHED_EMPTY_ARRAY, /* in which `step` has no element */
        REACHED_END,
    } kind;
    const struct pointer *pointer;
    size_t step;
};

/* The value, or the elements of an array on the way, one at a time. */
struct level {
    ph_json_field *field; /* that has the one in hand */
    size_t step;          /* which that is, of the pointers through it */
    size_t element_count; /* so far */
    const char *rest;     /* the next element, or the closing bracket */
    struct reach reach;

    /* For the one in hand: */
    size_t next_pointer;
    const ph_json_field *plain_text; /* a string without JSON, which a pointer has stopped at */
};

struct walk {
    ph_json_field *root;
    struct pointer *pointers;
    size_t pointer_count;
    /* If a pointer has an index: a walk that takes each element for it, as for a `*`. */
    struct walk *twin;
    bool is_twin;
    bool has_stars;

    ph_document *document;
    bool splits;
    const char *passed_over; /* see ph_record */
    bool has_given;          /* a record or a failure, of this value */
    struct level *levels;
    ph_parent *parents; /* as the levels */
    uint32_t level_count;
    uint32_t kept_levels;

    /* What the last pointer to lead somewhere has ended at. */
    const struct pointer *pointer;
    ph_json *json;
    ph_json_value end;
    const char *rest; /* if that stands for its elements: the next, or the bracket; else NULL */

    const ph_json_field *bad_string; /* that the last failure is about; or NULL */
};

/* ---- Setting up ---- */

static bool is_index(const ph_json_field *step)
{
    return step->name.size && ph_count_leading_digits(step->name) == step->name.size;
}

static void add_steps(struct pointer *pointer, ph_json_field *last)
{
    if (last->parent)
        add_steps(pointer, last->parent);
    PH_APPEND(pointer->steps, pointer->step_count, last);
}

static struct walk *new_walk(char *const *pointers, size_t count, bool is_twin)
{
    struct walk *self = PH_NEW(struct walk);
    *self = (struct walk){
        .root = ph_fields_new(),
        .pointers = ph_alloc_zero(count, sizeof *self->pointers),
        .pointer_count = count,
        .is_twin = is_twin,
    };
    self->root->reads_ahead = count == 0; /* what it reads is then a record */
    size_t most_levels = 1;
    bool has_index = false;
    for (size_t i = 0; i < count; i++) {
        struct pointer *pointer = &self->pointers[i];
        pointer->text = ph_strdup(pointers[i]);
        add_steps(pointer, ph_fields_add_pointer(self->root, pointers[i]));
        most_levels = PH_MAX(most_levels, pointer->step_count);
        for (size_t step = 1; step < pointer->step_count; step++) {
            has_index |= is_index(pointer->steps[step]);
            self->has_stars |= ph_is_star(pointer->steps[step]);
        }
    }
    self->levels = ph_alloc_zero(most_levels, sizeof *self->levels);
    self->parents = ph_alloc_zero(most_levels, sizeof *self->parents);
    if (has_index && !is_twin)
        self->twin = new_walk(pointers, count, true);
    return self;
}

struct walk *walk_new(char *const *pointers, size_t count)
{
    return new_walk(pointers, count, false);
}

void walk_free(struct walk *self)
{
    if (!self)
        return;
    walk_free(self->twin);
    for (size_t i = 0; i < self->pointer_count; i++) {
        free(self->pointers[i].text);
        free((void *)self->pointers[i].steps);
        free(self->pointers[i].with_stars);
    }
    ph_fields_free(self->root);
    free(self->pointers);
    free(self->levels);
    free(self->parents);
    free(self);
}

/* ---- Levels ---- */

static struct level *innermost(const struct walk *self)
{
    return &self->levels[self->level_count - 1];
}

/* What is at that level is another value from now on. */
static void move_on(struct walk *self, uint32_t level)
{
    self->kept_levels = PH_MIN(self->kept_levels, level);
    self->document->level = level;
    if (self->document->open_texts)
        ph_close_inner_texts(self->document, level);
}

/* Returns the position after it, or NULL. */
static const char *take_value(struct walk *self, const char *at)
{
    struct level *level = innermost(self);
    ph_parent *parent = &self->parents[self->level_count - 1];
    move_on(self, self->level_count - 1);
    parent->start = at;
    level->element_count++;
    level->next_pointer = 0;
    return ph_pointers_read(level->field, parent->json, at);
}

static void take_element(struct walk *self)
{
    struct level *level = innermost(self);
    ph_json *json = self->parents[self->level_count - 1].json;
    level->rest = ph_json_next(json, take_value(self, level->rest));
}

/* No further pointer is tried on the value in hand. */
static void settle(const struct walk *self, struct level *level)
{
    level->next_pointer = self->pointer_count;
    level->plain_text = NULL;
}

static void note_reach(struct level *level, struct reach reach)
{
    struct reach best = level->reach;
    if (!best.pointer || reach.step > best.step ||
        (reach.step == best.step && reach.kind > best.kind))
        level->reach = reach;
}

static void reach_end(struct walk *self)
{
    struct level *level = innermost(self);
    level->reach = (struct reach){.kind = REACHED_END, .pointer = self->pointers, .step = SIZE_MAX};
    settle(self, level);
}

static void enter_array(struct walk *self, const struct pointer *pointer, size_t step)
{
    ph_json_field *field = pointer->steps[step];
    ph_json *json = field->parent->json;
    ph_json_value array = ph_field_content(field->parent);
    self->parents[self->level_count] = (ph_parent){.json = json, .array = array.start};
    struct level *level = &self->levels[self->level_count++];
    *level = (struct level){.field = field, .step = step, .rest = ph_json_first(json, array)};
    settle(self, level);
    if (*level->rest == ']')
        level->reach =
            (struct reach){.kind = REACHED_EMPTY_ARRAY, .pointer = pointer, .step = step};
}

static void leave_array(struct walk *self)
{
    struct reach reach = innermost(self)->reach;
    self->level_count--;
    note_reach(innermost(self), reach);
    if (reach.kind != REACHED_GAP)
        settle(self, innermost(self));
}

/* ---- One pointer ---- */

static bool takes_each_element(const struct walk *self, const ph_json_field *step)
{
    return ph_field_content(step->parent).kind == PH_JSON_ARRAY &&
           (ph_is_star(step) ? self->splits : self->is_twin && is_index(step));
}

static bool goes_through(const struct pointer *pointer, size_t step, const ph_json_field *field)
{
    return step < pointer->step_count && pointer->steps[step] == field;
}

static bool is_first_through(const struct walk *self, const struct pointer *pointer, size_t step)
{
    const struct pointer *first = self->pointers;
    while (!goes_through(first, step, pointer->steps[step]))
        first++;
    return first == pointer;
}

static bool fail_at_string(struct walk *self, const ph_json_field *field)
{
    self->bad_string = field;
    reach_end(self);
    return false;
}

/* Text that is not even meant for JSON leaves the later pointers their turn. */
static bool stop_before(struct walk *self, const struct pointer *pointer, size_t step)
{
    struct level *level = innermost(self);
    const ph_json_field *last = step ? pointer->steps[step - 1] : self->root;
    ph_json_kind kind = ph_field_content(last).kind;
    if (step > level->step && kind == PH_JSON_MISSING)
        return fail_at_string(self, last);
    if (step > level->step && kind == PH_JSON_STRING && !level->plain_text)
        level->plain_text = last;
    note_reach(level, (struct reach){.kind = REACHED_GAP, .pointer = pointer, .step = step});
    return true;
}

static void end_at(struct walk *self, ph_json *json, ph_json_value value)
{
    self->json = json;
    self->end = value;
    self->rest = value.kind == PH_JSON_ARRAY && self->splits ? ph_json_first(json, value) : NULL;
}

static bool end_at_field(struct walk *self, const ph_json_field *field)
{
    bool is_of_level = field == innermost(self)->field;
    ph_json *json = is_of_level ? self->parents[self->level_count - 1].json : ph_field_json(field);
    reach_end(self);
    if (field->value.kind != PH_JSON_STRING) {
        end_at(self, json, field->value);
        return true;
    }
    self->document->level = self->level_count - 1;
    ph_inner_text *text = ph_open_inner_text(json, field->value);
    if (!text || text->state != PH_INNER_VALID)
        return fail_at_string(self, field);
    end_at(self, &text->document.json, text->value);
    return true;
}

/* On the value in hand. It may enter an array, or set `end`. False if it makes a failure. */
static bool try_pointer(struct walk *self, const struct pointer *pointer)
{
    const struct level *level = innermost(self);
    if (!goes_through(pointer, level->step, level->field))
        return true;
    for (size_t step = level->step + 1; step < pointer->step_count; step++) {
        if (takes_each_element(self, pointer->steps[step])) {
            if (is_first_through(self, pointer, step))
                enter_array(self, pointer, step);
            return true;
        }
        if (pointer->steps[step]->value.kind <= PH_JSON_NULL)
            return stop_before(self, pointer, step);
    }
    const ph_json_field *last = pointer->steps[pointer->step_count - 1];
    if (last->value.kind == PH_JSON_NULL)
        return stop_before(self, pointer, level->step);
    self->pointer = pointer;
    return end_at_field(self, last);
}

/* ---- Records ---- */

/* False if `end` has no more. */
static bool take_record(struct walk *self, ph_record *record)
{
    ph_json_value value = self->end;
    if (value.kind == PH_JSON_MISSING || (self->rest && *self->rest == ']')) {
        self->end.kind = PH_JSON_MISSING;
        return false;
    }
    uint32_t parent_count = self->pointer_count ? self->level_count : 0;
    if (self->rest) {
        move_on(self, parent_count);
        value = ph_json_whole(self->json, self->rest);
        self->rest = ph_json_next(self->json, ph_json_end(value));
    } else {
        self->end.kind = PH_JSON_MISSING;
    }
    *record = (ph_record){
        .document = ph_document_of(self->json),
        .offset = (uint32_t)(value.start - self->json->text.data),
        .parents = self->parents,
        .parent_count = value.start == self->parents->start ? 0 : parent_count,
        .array = self->rest ? self->end.start : NULL,
        .bytes = {value.start, value.size},
        .passed_over = self->passed_over,
    };
    return true;
}

/* A value that gives nothing fails, unless its arrays are just empty. So does one whose records are
 * all passed over, or may be in fields that its schema lacks, since no row could tell of those. */
static bool fails_as_whole(const struct walk *self)
{
    return self->pointer_count && !self->has_given &&
           (self->levels->reach.kind == REACHED_GAP || self->passed_over ||
            self->document->json.doubts.has_unknown_fields);
}

static enum walk_result find_next(struct walk *self, ph_record *record)
{
    self->bad_string = NULL;
    while (!take_record(self, record)) {
        struct level *level = innermost(self);
        if (level->next_pointer < self->pointer_count) {
            if (!try_pointer(self, &self->pointers[level->next_pointer++]))
                return WALK_FAILED;
        } else if (level->plain_text) {
            fail_at_string(self, level->plain_text);
            return WALK_FAILED;
        } else if (self->level_count == 1) {
            return fails_as_whole(self) ? WALK_FAILED : WALK_ENDED;
        } else if (*level->rest == ']') {
            leave_array(self);
        } else {
            take_element(self);
        }
    }
    return WALK_RECORD;
}

enum walk_result walk_next(struct walk *self, ph_record *record, uint32_t *kept_levels)
{
    enum walk_result result = find_next(self, record);
    *kept_levels = self->kept_levels;
    self->kept_levels = UINT32_MAX;
    self->has_given = true;
    return result;
}

/* Adds the way to a field, with `*` or else the index of the element in hand at each level. */
static void add_way(const struct walk *self, const ph_json_field *field, bool has_stars,
                    ph_buf *out)
{
    if (!field->parent)
        return;
    add_way(self, field->parent, has_stars, out);
    const struct level *level = innermost(self);
    while (level > self->levels && level->field != field)
        level--;
    if (level->field != field)
        ph_add_pointer_step(out, field->name);
    else if (has_stars)
        ph_buf_add_text(out, "/*");
    else
        ph_buf_printf(out, "/%zu", level->element_count - 1);
}

/* ---- Records that an index passes over ---- */

static bool is_beside_index(const struct walk *twin)
{
    for (const struct level *level = twin->levels + 1; level <= innermost(twin); level++)
        if (is_index(level->field) &&
            strtoull(level->field->name.data, NULL, 10) != level->element_count - 1)
            return true;
    return false;
}

static const char *find_passed_over(struct walk *twin)
{
    ph_record record;
    enum walk_result result;
    do
        result = walk_next(twin, &record, &(uint32_t){0});
    while (result == WALK_FAILED ||
           (result == WALK_RECORD && (*record.bytes.data != '{' || !is_beside_index(twin))));
    if (result == WALK_ENDED)
        return NULL;
    struct pointer *pointer = &twin->pointers[twin->pointer - twin->pointers];
    if (!pointer->with_stars) {
        ph_buf text = {0};
        add_way(twin, pointer->steps[pointer->step_count - 1], true, &text);
        pointer->with_stars = ph_buf_text(&text);
    }
    return pointer->with_stars;
}

const char *walk_begin(struct walk *self, ph_document *document, const char *at, bool splits)
{
    if (self->has_stars) { /* each level passes over all that is inside it, for each reader */
        ph_str text = ph_document_text(document);
        ph_json_remember_ends(&document->json,
                              (ph_json_value){.start = text.data, .size = (uint32_t)text.size});
    }
    bool has_twin = PH_UNLIKELY(self->twin) && walk_begin(self->twin, document, at, splits);
    self->passed_over = has_twin ? find_passed_over(self->twin) : NULL;
    self->document = document;
    self->splits = splits;
    self->has_given = false;
    self->levels[0] = (struct level){.field = self->root};
    self->parents[0] = (ph_parent){.json = &document->json};
    self->level_count = 1;
    const char *end = take_value(self, at);
    bool is_record = end && self->pointer_count == 0;
    end_at(self, &document->json, is_record ? self->root->value : (ph_json_value){0});
    return end;
}

/* ---- Failures ---- */

static void refuse_with_detail(ph_refusal *refusal, const char *summary, const char *detail)
{
    ph_refuse_payload(refusal, summary, detail);
    ph_refusal_add_detail(refusal, ": ", detail);
}

static void refuse_string(const struct walk *self, ph_refusal *refusal)
{
    const ph_json_field *field = self->bad_string;
    const ph_inner_text *text = ph_open_inner_text(&self->document->json, field->value);
    ph_buf words = {0};
    ph_buf_add_text(&words, "at \"");
    add_way(self, field, false, &words);
    ph_buf_add_byte(&words, '"');
    if (text && text->state == PH_INNER_INVALID) {
        ph_buf_printf(&words, ", %s", ph_syntax_error_of(&text->document.json).text);
    }
    ph_refuse_payload(refusal,
                      text && text->state == PH_INNER_TOO_LARGE
                          ? PH_OVERSIZED_INNER_TEXT
                          : "recordsAt meets a string that holds no JSON object or array",
                      ph_buf_text(&words));
    ph_buf_done(&words);
}

static bool has_star_before(struct reach gap)
{
    for (size_t step = 1; step < gap.step; step++)
        if (ph_is_star(gap.pointer->steps[step]))
            return true;
    return false;
}

static void refuse_gap(const struct walk *self, ph_refusal *refusal)
{
    struct reach gap = self->levels->reach;
    const ph_json_field *step = gap.pointer->steps[gap.step];
    ph_buf words = {0};
    if (self->splits && has_star_before(gap)) {
        ph_buf_printf(&words, "no element has the step \"%s\" of \"%s\"", step->name.data,
                      gap.pointer->text);
    } else {
        for (size_t i = 0; i < self->pointer_count; i++)
            ph_buf_printf(&words, "%s \"%s\"", i ? " or" : "no value is at",
                          self->pointers[i].text);
    }
    refuse_with_detail(refusal, "recordsAt finds no record", ph_buf_text(&words));
    if (!self->splits && ph_is_star(step))
        ph_refusal_add_hint(refusal, PH_SPLIT_HINT);
    ph_buf_done(&words);
}

bool walk_refuse(const struct walk *self, ph_refusal *refusal)
{
    if (self->bad_string)
        refuse_string(self, refusal);
    else if (self->passed_over)
        refuse_with_detail(refusal, "recordsAt finds no record: " PH_PASSED_OVER_HINT,
                           self->passed_over);
    else if (self->levels->reach.kind == REACHED_GAP)
        refuse_gap(self, refusal);
    else
        ph_refuse_payload(
            refusal, "recordsAt finds no record, and the message has fields that its schema lacks",
            NULL);
    const ph_json *json = &self->document->json;
    refusal->offset = json->has_typed_values ? 0 : (size_t)(self->parents->start - json->text.data);
    return false;
}
