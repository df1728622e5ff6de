#include "unknown_fields.h"

#include "encode/keys.h"
#include "encode/map.h"

#include <stdio.h>

#define MAX_STEP_SIZE 256
#define MAX_ARRAYS 16 /* that a name is followed through; each reads its elements again */

/* Something that reads a value: a field of a tree that has been read for it, or else a type. */
struct reader {
    ph_json_field *field;
    unsigned array_count; /* that the field's name has gone through */
    const struct encoder *encoder;
    const ph_written_column *column;
    ph_str typed_path;  /* in a JSON type: the steps so far, each with its dot */
    bool is_in_variant; /* so another value may have another reader */
    enum {
        READS_VALUE,
        READS_STAND_IN, /* which `as` has yet to turn into the value */
        READS_ENTRY,    /* of a list for a Map */
    } role;
};

/* A value, and the way to it. */
struct place {
    struct place *outer;
    ph_json *json;
    ph_json_value value;
    ph_json_value name; /* in the `json` of `outer`; missing for an element */
    size_t index;       /* of an element */
    ph_str step;        /* for a path, where that is not the name */
    ph_str branch;      /* a further step for a path, or empty */
    const char *at;     /* as a found field's */
    size_t copied;      /* how many of its members or elements are in the copy */

    size_t first_reader; /* its readers are the stack from there on */
    bool is_kept;        /* a column stores all of it */
};

struct walk {
    struct row_scratch *row;
    ph_buf *readers;          /* a stack */
    bool copies;              /* what it finds goes to the row's `made`, and not to a visitor */
    const ph_json_field *top; /* that it has begun at */
    ph_buf *first_path;       /* to fill, if that is a parent's */
    unknown_field_fn *visitor;
    void *context;
    bool has_found;
    bool has_stopped;
};

/* ---- What is read by way of a parent ---- */

static const ph_json_field *field_with_value(const ph_json_field *field, const char *start)
{
    if (field->value.kind == PH_JSON_MISSING)
        return NULL;
    const ph_json_field *found = ph_field_content(field).start == start ? field : NULL;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = field_with_value(field->children[i], start);
    return found;
}

const ph_json_field *unknown_fields_place_in_parent(const struct row_scratch *row)
{
    const ph_json_field *root = row->plan->parent_fields;
    if (row->record->parent_count == 0)
        return root->child_count ? root : NULL;
    return field_with_value(root, row->plan->fields->value.start);
}

static bool is_top_level(const struct place *here)
{
    return here->at && here->outer && !here->outer->outer;
}

/* A field of the record that a `message:` source or recordsAt reads. */
static bool is_read_from_parent(const struct row_scratch *row, const struct place *here)
{
    const ph_json_field *record = is_top_level(here) ? unknown_fields_place_in_parent(row) : NULL;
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
    if (here->outer && here->name.kind != PH_JSON_MISSING) {
        last = path->size + (path->size > start);
        add_step(path, start,
                 here->step.data ? here->step : ph_json_text(here->outer->json, here->name));
    }
    if (here->branch.size)
        add_step(path, start, here->branch);
    return last;
}

static void add_steps_to(ph_buf *path, size_t start, const ph_json_field *field)
{
    if (!field->parent)
        return;
    add_steps_to(path, start, field->parent);
    if (ph_field_content(field->parent).kind != PH_JSON_ARRAY)
        add_step(path, start, field->name);
}

static bool name_field(struct walk *self, const struct place *here, struct found_field *found)
{
    ph_buf *path = &self->row->unknown.path;
    path->size = 0;
    if (!here->at)
        ph_buf_add_text(path, ph_source_prefix(PH_SOURCE_MESSAGE_POINTER));
    size_t start = path->size;
    add_steps_to(path, start, self->top);
    size_t last = add_path(path, start, here);
    if (self->first_path && !self->first_path->size)
        ph_buf_add_str(self->first_path, ph_buf_str(path));
    if (!self->visitor)
        return false;

    ph_unknown_field *field = &found->field;
    field->path = (ph_str){ph_buf_text(path), path->size};
    field->name = ph_str_after(field->path, last);
    field->record = self->row->record;
    field->json = here->json;
    field->value = here->value;
    const ph_json_field *similar = names_loose_match(found->siblings, field->name);
    field->loose_match = similar ? similar->name : (ph_str){0};
    found->at = here->at;
    return self->visitor(self->context, found);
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

static bool copy_field(struct row_scratch *row, const struct place *here)
{
    ph_buf *copy = &row->made.text;
    if (!copy_way(&row->writer, copy, here) ||
        !writer_has_room(&row->writer, copy->size + here->value.size))
        return false;
    ph_buf_add(copy, here->value.start, here->value.size);
    return true;
}

/* `found` has what the member was compared with. */
static void report(struct walk *self, const struct place *here, struct found_field *found)
{
    bool seeks_losses =
        !self->copies && self->row->plan->unknown_fields == PH_UNKNOWN_FIELDS_ADD_COLUMN;
    if (seeks_losses ? is_top_level(here) || row_value_is_empty(self->row, here->json, here->value)
                     : is_read_from_parent(self->row, here))
        return;
    self->has_found = true;
    self->has_stopped =
        !(self->copies ? copy_field(self->row, here) : name_field(self, here, found));
}

/* ---- Readers ---- */

static size_t reader_count(const struct walk *self)
{
    return self->readers->size / sizeof(struct reader);
}

static struct reader reader_at(const struct walk *self, size_t index)
{
    return ((const struct reader *)(const void *)self->readers->data)[index];
}

static void push(struct walk *self, struct reader added)
{
    ph_buf_add(self->readers, &added, sizeof added);
}

/* The member that a Variant stores the value in, or NULL. */
static const struct encoder *member_for(struct writer *writer, const struct encoder *variant,
                                        const struct place *here)
{
    ph_json *json = writer->json;
    ph_buf row = writer->out;
    size_t limit = writer->limit;
    writer->json = here->json;
    writer->out = (ph_buf){0};
    bool fits = variant->write_plainly(writer, variant, here->value) != NULL;
    const struct encoder *member = fits ? &variant->children[(uint8_t)*writer->out.data] : NULL;
    ph_buf_done(&writer->out);
    writer->json = json;
    writer->out = row;
    writer->limit = limit;
    return member;
}

/* For a value that `as` has no more to do with. */
static void add_plain_type(struct walk *self, struct place *here, struct reader type)
{
    const struct encoder *encoder = encoder_without_nullable(type.encoder);
    bool has_parts = here->value.kind >= PH_JSON_ARRAY;
    type.role = READS_VALUE;
    if (has_parts && encoder->has_fields && encoder->type->kind == PH_TYPE_VARIANT) {
        encoder = member_for(&self->row->writer, encoder, here);
        type.is_in_variant = true;
    }
    type.encoder = encoder;
    if (has_parts && encoder && encoder->has_fields)
        push(self, type);
    else
        here->is_kept = true;
}

static void add_type(struct walk *self, struct place *here, struct reader type)
{
    ph_read_as as = type.encoder->as;
    bool stands_in = as == PH_AS_JSON ? here->value.kind == PH_JSON_STRING
                                      : as == PH_AS_UNWRAP && here->value.kind >= PH_JSON_ARRAY;
    type.role = READS_STAND_IN;
    if (stands_in && type.encoder->has_fields)
        push(self, type);
    else
        add_plain_type(self, here, type);
}

static void add_column(struct walk *self, struct place *here, const struct column *column,
                       unsigned array_count)
{
    struct reader type = {.encoder = &column->encoder, .column = column->shown};
    for (; array_count && type.encoder->type->kind == PH_TYPE_ARRAY; array_count--)
        type.encoder = type.encoder->children;
    add_type(self, here, type);
}

static void add_field(struct walk *self, struct place *here, ph_json_field *field,
                      unsigned array_count)
{
    /* Of a repeated name, the last value counts. */
    here->is_kept |= field->marks & MARK_KEPT || field->value.start != here->value.start;
    if (here->is_kept)
        return;
    push(self, (struct reader){.field = field, .array_count = array_count});

    const struct plan *plan = self->row->plan;
    for (size_t i = 0; field->marks & MARK_TAKEN && i < plan->tuple_source_count; i++)
        if (plan->tuple_sources[i].field == field)
            add_column(self, here, plan->tuple_sources[i].column, array_count);
    for (size_t i = 0; here->json->branches.size && i < field->child_count; i++) {
        ph_json_field *child = field->children[i];
        if (!ph_field_is_branch(child))
            continue;
        if (child->marks & (MARK_NAMED | MARK_TUPLE))
            here->branch = child->name;
        add_field(self, here, child, array_count);
    }
}

static bool goes_through(const struct place *here, struct reader each)
{
    return each.field && each.field->marks & MARK_THROUGH && each.array_count < MAX_ARRAYS &&
           names_can_go_through(here->json, here->value);
}

/* ---- Members and elements ---- */

static void visit(struct walk *self, struct place *here);

static struct place part_of(struct walk *self, struct place *outer, const char *at)
{
    bool is_in_record = outer->at == outer->value.start;
    return (struct place){.outer = outer,
                          .json = outer->json,
                          .value = ph_json_whole(outer->json, at),
                          .at = is_in_record ? at : outer->at,
                          .first_reader = reader_count(self)};
}

static void step_by_field(struct walk *self, struct place *member, struct reader outer)
{
    ph_json_field *parent = outer.field;
    ph_json_field *match = ph_fields_match(parent, ph_json_text(member->json, member->name));
    if (!match)
        return;
    member->step = match->name;
    add_field(self, member, match, outer.array_count);
    if (!parent->loose_table || member->is_kept)
        return;
    for (size_t i = 0; i < parent->child_count; i++) { /* several may match it loosely */
        ph_json_field *child = parent->children[i];
        if (child != match && !child->is_unwanted && child->value.kind != PH_JSON_MISSING &&
            child->value.start == member->value.start)
            add_field(self, member, child, outer.array_count);
    }
}

static void step_by_tuple(struct walk *self, struct place *member, struct reader tuple)
{
    const ph_json_field *fields = tuple.encoder->fields;
    const ph_json_field *match = ph_fields_match(fields, ph_json_text(member->json, member->name));
    if (!match)
        return;
    member->step = match->name;
    if (member->value.kind < PH_JSON_ARRAY || match->value.start != member->value.start) {
        member->is_kept = true;
        return;
    }
    size_t index = 0;
    while (fields->children[index] != match)
        index++;
    tuple.encoder = &tuple.encoder->children[index];
    add_type(self, member, tuple);
}

static void step_by_entry(struct walk *self, struct place *member, struct reader map)
{
    const ph_json_field *match =
        ph_fields_match(map.encoder->entry, ph_json_text(member->json, member->name));
    if (!match)
        return;
    if (match != map_entry_value(map.encoder) || match->value.start != member->value.start) {
        member->is_kept = true;
        return;
    }
    map.encoder = &map.encoder->children[1];
    add_type(self, member, map);
}

/* A JSON type keeps all that is outside its typed paths. */
static void step_by_typed_paths(struct walk *self, struct place *member, struct reader object)
{
    ph_str name = ph_json_text(member->json, member->name);
    size_t done = object.typed_path.size;
    for (size_t i = 0; i < object.encoder->type->path_count; i++) {
        const struct encoder *typed = &object.encoder->children[i];
        ph_str path = ph_str_of(typed->type->field);
        size_t size = done + name.size;
        if (!typed->has_fields || path.size < size ||
            !ph_str_equal((ph_str){path.data, done}, object.typed_path) ||
            !ph_str_equal((ph_str){path.data + done, name.size}, name))
            continue;
        if (path.size == size) {
            add_type(self, member,
                     (struct reader){.encoder = typed,
                                     .column = object.column,
                                     .is_in_variant = object.is_in_variant});
            return;
        }
        if (path.data[size] == '.') {
            object.typed_path = (ph_str){path.data, size + 1};
            add_type(self, member, object);
            return;
        }
    }
    member->is_kept = true;
}

static void step_to_member(struct walk *self, struct place *member, struct reader outer)
{
    if (outer.field) {
        step_by_field(self, member, outer);
    } else if (outer.role == READS_ENTRY) {
        step_by_entry(self, member, outer);
    } else if (outer.encoder->fields) {
        step_by_tuple(self, member, outer);
    } else if (outer.encoder->type->kind == PH_TYPE_MAP) {
        member->step = PH_STR("*");
        outer.encoder = &outer.encoder->children[1];
        add_type(self, member, outer);
    } else {
        step_by_typed_paths(self, member, outer);
    }
}

/* Whether none of the object's members has been taken by a step of `field`. */
static bool takes_nothing(const ph_json_field *field)
{
    for (size_t i = 0; i < field->child_count; i++)
        if (!field->children[i]->is_unwanted && field->children[i]->value.kind != PH_JSON_MISSING)
            return false;
    return true;
}

/* Where the steps find nothing in a union's value, they may be meant for another branch. */
static bool name_other_branch(struct place *here)
{
    const char *branch = ph_json_branch_at(here->json, here->value.start);
    if (!branch || here->branch.size || !here->outer)
        return false;
    here->branch = ph_branch_short_name(branch);
    return true;
}

/* Reads the object for its Tuples, and returns what there is to say of a member that nothing takes.
 * That has no `siblings` if the object is not matched by name. */
static struct found_field prepare_object(struct walk *self, struct place *here)
{
    struct found_field other = {0};
    for (size_t i = here->first_reader; i < reader_count(self); i++) {
        struct reader each = reader_at(self, i);
        if (each.role == READS_ENTRY) {
            ph_fields_read(each.encoder->entry, here->json, here->value.start);
            if (map_watches_entries(each.encoder))
                other = (struct found_field){.siblings = each.encoder->entry,
                                             .is_always_unknown = !each.is_in_variant,
                                             .field.array_count = 1};
        } else if (each.encoder && each.encoder->fields) {
            ph_fields_read(each.encoder->fields, here->json, here->value.start);
            other = (struct found_field){.siblings = each.encoder->fields,
                                         .is_always_unknown = !each.is_in_variant,
                                         .field.tuple = each.encoder->type,
                                         .field.column = each.column};
        } else if (each.field && each.field->marks & MARK_WATCHED && !other.field.tuple) {
            other = (struct found_field){.siblings = each.field,
                                         .is_always_unknown = true,
                                         .field.array_count = each.array_count};
        }
    }
    if (other.siblings && !other.field.tuple && here->json->branches.size &&
        takes_nothing(other.siblings) && name_other_branch(here))
        other.is_always_unknown = false;
    return other;
}

static void visit_members(struct walk *self, struct place *here)
{
    struct found_field other = prepare_object(self, here);
    for (const char *at = ph_json_first(here->json, here->value);
         *at != '}' && !self->has_stopped;) {
        ph_json_value name = ph_json_name(here->json, &at);
        struct place member = part_of(self, here, at);
        member.name = name;
        for (size_t i = here->first_reader; i < member.first_reader; i++)
            step_to_member(self, &member, reader_at(self, i));
        if (member.is_kept || reader_count(self) > member.first_reader)
            visit(self, &member);
        else if (other.siblings)
            report(self, &member, &other);
        at = ph_json_next(here->json, ph_json_end(member.value));
    }
}

static void step_to_element(struct walk *self, struct place *element, struct reader outer)
{
    if (outer.encoder) {
        const ph_type *type = outer.encoder->type;
        if (type->kind == PH_TYPE_MAP && element->value.kind == PH_JSON_OBJECT) {
            outer.role = READS_ENTRY;
            push(self, outer);
            return;
        }
        size_t index = type->kind == PH_TYPE_TUPLE ? element->index : 0;
        if (!ph_type_is(type, PH_KIND(ARRAY) | PH_KIND(TUPLE)) || index >= type->child_count) {
            element->is_kept = true;
            return;
        }
        outer.encoder = &outer.encoder->children[index];
        add_type(self, element, outer);
        return;
    }
    if (outer.field->has_indexes && outer.array_count == 0) {
        char name[24];
        snprintf(name, sizeof name, "%zu", element->index);
        ph_json_field *pointed = ph_fields_find(outer.field, ph_str_of(name));
        if (pointed && pointed->marks & MARK_POINTED)
            add_field(self, element, pointed, 0);
    }
}

static void visit_elements(struct walk *self, struct place *here)
{
    /* The readers are followed by those of them that go through the array. */
    size_t first_through = reader_count(self);
    for (size_t i = here->first_reader; i < first_through; i++)
        if (goes_through(here, reader_at(self, i)))
            push(self, reader_at(self, i));

    const char *at = ph_json_first(here->json, here->value);
    for (size_t index = 0; *at != ']' && !self->has_stopped; index++) {
        struct place element = part_of(self, here, at);
        element.index = index;
        for (size_t i = here->first_reader; i < first_through; i++)
            step_to_element(self, &element, reader_at(self, i));
        for (size_t i = first_through; i < element.first_reader; i++) {
            struct reader each = reader_at(self, i);
            ph_json_field *field =
                names_step_for_elements(self->row->plan->element_fields, each.field);
            ph_fields_set(field, here->json, element.value);
            add_field(self, &element, field, each.array_count + 1);
        }
        visit(self, &element);
        at = ph_json_next(here->json, ph_json_end(element.value));
    }
}

/* ---- Any value ---- */

/* Visits the value that `as` makes of this one. */
static void visit_stand_in(struct walk *self, const struct place *stand_in, struct reader type)
{
    ph_json json = {0};
    struct place here = *stand_in;
    here.first_reader = reader_count(self);
    if (type.encoder->as == PH_AS_UNWRAP) {
        here.value =
            keys_unwrap(encoder_without_nullable(type.encoder), &here.json, here.value, &json);
    } else {
        const char *start = ph_json_load(&json, ph_json_text(here.json, here.value));
        here.json = &json;
        if (!ph_json_read(&json, ph_json_skip_space(&json, start), 0, &here.value))
            here.value.kind = PH_JSON_MISSING;
    }
    add_plain_type(self, &here, type);
    visit(self, &here);
    ph_json_done(&json);
}

/* A string that pointers go into. */
static void visit_inner_text(struct walk *self, const struct place *string, ph_inner_text *text)
{
    struct place here = *string;
    here.json = &text->document.json;
    here.value = text->value;
    here.first_reader = reader_count(self);
    for (size_t i = string->first_reader; i < here.first_reader; i++)
        if (reader_at(self, i).field && reader_at(self, i).field->marks & MARK_TUPLE)
            push(self, reader_at(self, i));
    visit(self, &here);
}

/* NULL unless a pointer has gone into the value. */
static ph_inner_text *inner_text_of(const struct walk *self, const struct place *here)
{
    for (size_t i = here->first_reader; i < reader_count(self); i++) {
        const ph_json_field *field = reader_at(self, i).field;
        if (field && here->value.kind == PH_JSON_STRING &&
            ph_field_content(field).kind >= PH_JSON_ARRAY)
            return field->inner;
    }
    return NULL;
}

/* Whether it is only a step of names, with a value that their next steps cannot be in. */
static bool has_no_next_step(const struct walk *self, const struct place *here)
{
    if (here->value.kind == PH_JSON_NULL || here->value.kind == PH_JSON_OBJECT || !here->outer)
        return false;
    for (size_t i = here->first_reader; i < reader_count(self); i++) {
        struct reader each = reader_at(self, i);
        if (each.encoder || each.field->marks & MARK_POINTED || goes_through(here, each))
            return false;
    }
    return true;
}

static bool matches_by_name(const struct walk *self, const struct place *here)
{
    for (size_t i = here->first_reader; i < reader_count(self); i++) {
        struct reader each = reader_at(self, i);
        if (each.encoder || each.field->marks & (MARK_WATCHED | MARK_TUPLE))
            return true;
    }
    return false;
}

static void look_into(struct walk *self, struct place *here)
{
    struct reader last = reader_at(self, reader_count(self) - 1);
    if (last.role == READS_STAND_IN) {
        visit_stand_in(self, here, last);
    } else if (has_no_next_step(self, here)) {
        name_other_branch(here);
        report(self, here, &(struct found_field){.field.array_count = last.array_count});
    } else if (here->value.kind == PH_JSON_OBJECT) {
        visit_members(self, here);
    } else if (here->value.kind == PH_JSON_ARRAY) {
        visit_elements(self, here);
    } else if (inner_text_of(self, here)) {
        visit_inner_text(self, here, inner_text_of(self, here));
    }
    if (here->copied)
        ph_buf_add_byte(&self->row->made.text, here->value.kind == PH_JSON_ARRAY ? ']' : '}');
}

/* Takes its readers off the stack. */
static void visit(struct walk *self, struct place *here)
{
    if (!here->is_kept && matches_by_name(self, here))
        look_into(self, here);
    self->readers->size = here->first_reader * sizeof(struct reader);
}

/* `field` is the record's, or else one of a parent's. */
static void visit_from(struct walk *self, ph_json_field *field)
{
    struct place top = {
        .json = row_json_of(self->row, field),
        .value = field->value,
        .at = field->parent ? NULL : field->value.start,
    };
    self->top = field;
    self->readers = &self->row->unknown.readers;
    add_field(self, &top, field, 0);
    visit(self, &top);
}

/* A parent's value may be large and have many records, so all but the first get only one path. */
static void visit_tuple_source(struct walk *self, ph_json_field *field)
{
    size_t index = 0;
    while (self->row->plan->tuple_sources[index].field != field)
        index++;
    struct parent_search *last = &self->row->unknown.parents[index];
    ph_json_identity value = ph_json_identify(ph_field_json(field), field->value.start);
    if (!ph_json_is_same(last->value, value)) {
        last->value = value;
        last->first_path.size = 0;
        self->first_path = &last->first_path;
        visit_from(self, field);
    } else if (last->first_path.size) {
        struct found_field found = {.field.path = ph_buf_str(&last->first_path)};
        self->has_found = true;
        self->has_stopped = !self->visitor || !self->visitor(self->context, &found);
    }
}

static void visit_parents(struct walk *self, ph_json_field *field)
{
    if (self->has_stopped || !(field->marks & MARK_TUPLE) || field->marks & MARK_KEPT ||
        !field_is_given(field))
        return;
    if (field->marks & MARK_TAKEN) {
        visit_tuple_source(self, field);
        return;
    }
    for (size_t i = 0; i < field->child_count; i++)
        visit_parents(self, field->children[i]);
}

bool unknown_fields_visit(struct row_scratch *row, unknown_field_fn *visitor, void *context)
{
    struct walk self = {.row = row, .visitor = visitor, .context = context};
    visit_from(&self, row->plan->fields);
    if (row->record->document)
        visit_parents(&self, row->plan->parent_fields);
    return self.has_found;
}

bool unknown_fields_collect(struct row_scratch *row)
{
    struct walk self = {.row = row, .copies = true};
    row->made.text.size = 0;
    visit_from(&self, row->plan->fields);
    if (self.has_stopped)
        return false;
    if (!self.has_found)
        ph_buf_add_str(&row->made.text, PH_STR("{}"));
    ph_json_index(&row->made, row->json->has_typed_values);
    return true;
}
