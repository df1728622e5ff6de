#include "unknown_fields.h"

#define MAX_STEP_SIZE 256

typedef struct {
    struct row *row;
    unknown_field_fn *visitor;
    void *context;
    bool has_found;
} search;

/* ---- What is read by way of a parent ---- */

static const ph_json_field *field_with_value(const ph_json_field *field, const char *start)
{
    if (field->value.kind == PH_JSON_MISSING)
        return NULL;
    const ph_json_field *found = field->value.start == start ? field : NULL;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = field_with_value(field->children[i], start);
    return found;
}

const ph_json_field *unknown_fields_place_in_parent(const struct row *row)
{
    const ph_json_field *root = row->plan->parent_fields;
    if (row->record->parent_count == 0)
        return root->child_count ? root : NULL;
    return field_with_value(root, row->plan->fields->value.start);
}

/* A field of the record that a `message:` source or recordsAt reads. */
static bool is_read_from_parent(const struct row *row, const struct place *here)
{
    bool is_of_record = here->at && here->outer && !here->outer->outer;
    const ph_json_field *record = is_of_record ? unknown_fields_place_in_parent(row) : NULL;
    return record && ph_fields_find(record, ph_json_text(here->json, here->name));
}

/* ---- By their paths ---- */

static void add_step(ph_buf *path, size_t start, ph_str step)
{
    if (path->size > start)
        ph_buf_add_byte(path, '.');
    ph_buf_add_str(path, ph_str_cut(step, MAX_STEP_SIZE));
}

/* Returns where its last name begins. */
static size_t add_path(ph_buf *path, size_t start, const struct place *here)
{
    size_t last = here->outer ? add_path(path, start, here->outer) : start;
    if (here->name.kind != PH_JSON_MISSING) {
        last = path->size + (path->size > start);
        add_step(path, start,
                 here->step.data ? here->step : ph_json_text(here->outer->json, here->name));
    }
    if (here->branch.size)
        add_step(path, start, here->branch);
    return last;
}

static bool name_field(void *context, const struct place *here, const struct mismatch *mismatch)
{
    search *self = context;
    struct unknown_search *memory = &self->row->unknown;
    if (is_read_from_parent(self->row, here))
        return true;
    self->has_found = true;

    ph_buf *path = &memory->path;
    path->size = 0;
    if (!here->at)
        ph_buf_add_text(path, ph_source_prefix(PH_SOURCE_MESSAGE_POINTER));
    size_t last = add_path(path, path->size, here);
    if (!here->at && !memory->path_in_parent.size)
        ph_buf_add_str(&memory->path_in_parent, ph_buf_str(path));
    if (!self->visitor)
        return false;

    ph_str whole = {ph_buf_text(path), path->size};
    const ph_json_field *similar = names_loose_match(mismatch->siblings, ph_str_after(whole, last));
    ph_unknown_field field = {
        .path = whole,
        .name = ph_str_after(whole, last),
        .json = here->json,
        .value = here->value,
        .array_count = mismatch->array_count,
        .loose_match = similar ? similar->name : (ph_str){0},
        .tuple = mismatch->tuple,
        .column = mismatch->column ? mismatch->column->shown : NULL,
    };
    struct found_field found = {.field = field, .at = here->at, .mismatch = *mismatch};
    return self->visitor(self->context, &found);
}

/* A parent may be large and have many records, so all but the first get only one path. */
static void visit_parents(search *self)
{
    const struct plan *plan = self->row->plan;
    struct unknown_search *memory = &self->row->unknown;
    uint64_t serial = ph_resolver_parent_serial(plan->resolver);
    if (memory->parent_serial != serial) {
        memory->parent_serial = serial;
        memory->path_in_parent.size = 0;
        unknown_walk(self->row, plan->parent_fields,
                     (struct walk_visitor){.context = self, .found = name_field});
    } else if (memory->path_in_parent.size) {
        struct found_field found = {.field.path = ph_buf_str(&memory->path_in_parent)};
        self->has_found = true;
        if (self->visitor)
            self->visitor(self->context, &found);
    }
}

bool unknown_fields_visit(struct row *row, unknown_field_fn *visitor, void *context)
{
    search self = {.row = row, .visitor = visitor, .context = context};
    struct walk_visitor naming = {.context = &self, .found = name_field};
    if (unknown_walk(row, row->plan->fields, naming) &&
        row->plan->parent_fields->marks & MARK_TUPLE && row->record->document)
        visit_parents(&self);
    return self.has_found;
}

/* ---- As an object ---- */

/* Adds what is still lacking before the value: brackets, names, and nulls for earlier elements. */
static bool copy_way(struct writer *writer, ph_buf *copy, const struct place *here)
{
    struct place *outer = here->outer;
    if (!outer)
        return true;
    if (outer->copied == 0 && !copy_way(writer, copy, outer))
        return false;
    if (!writer_has_room(writer, copy->size + here->name.size +
                                     (PH_MAX(here->index, outer->copied) - outer->copied) * 5))
        return false;
    ph_buf_add_byte(copy, (uint8_t)(outer->copied ? ',' : *outer->value.start));
    for (; outer->copied < here->index; outer->copied++)
        ph_buf_add_str(copy, PH_STR("null,"));
    if (here->name.kind != PH_JSON_MISSING) {
        ph_buf_add(copy, here->name.start, here->name.size);
        ph_buf_add_byte(copy, ':');
    }
    outer->copied++;
    return true;
}

static bool copy_field(void *context, const struct place *here, const struct mismatch *mismatch)
{
    (void)mismatch;
    struct row *row = context;
    ph_buf *copy = &row->made.text;
    if (is_read_from_parent(row, here))
        return true;
    if (!copy_way(&row->writer, copy, here) ||
        !writer_has_room(&row->writer, copy->size + here->value.size))
        return false;
    ph_buf_add(copy, here->value.start, here->value.size);
    return true;
}

static void close_copy(void *context, const struct place *here)
{
    struct row *row = context;
    if (here->copied)
        ph_buf_add_byte(&row->made.text, here->value.kind == PH_JSON_ARRAY ? ']' : '}');
}

bool unknown_fields_collect(struct row *row)
{
    struct walk_visitor copying = {.context = row, .found = copy_field, .left = close_copy};
    row->made.text.size = 0;
    if (!unknown_walk(row, row->plan->fields, copying))
        return false;
    if (row->made.text.size == 0)
        ph_buf_add_str(&row->made.text, PH_STR("{}"));
    ph_json_index(&row->made, row->json->has_typed_values);
    return true;
}
