#include "declared.h"

#include "pubhouse/convert.h"
#include "pubhouse/json/builder.h"
#include "pubhouse/records/splitter.h"

#include <stdlib.h>

#define MAX_EXAMPLES 4096
#define MAX_EXAMPLE_SIZE PH_MIB
#define MAX_TEXT (16 * PH_KIB)
#define MAX_INDEX 100000
#define NO_PARENT SIZE_MAX

/* A value of an example. */
struct node {
    size_t offset;
    size_t parent; /* an index */
    const ph_shape *shape;
    const ph_shape *in_union;
};

/* The branch that an example has for a union. */
struct choice {
    size_t branch;
    size_t branch_count;
};

/* An example has only the members that some step may name, and so also those of a Map. Its scalars
 * are all `true`, but for text, which holds JSON for pointers to go into. There is one for each
 * choice of branches of the unions in it. */
struct examples {
    ph_str *steps; /* those of recordsAt, and then those of the source or name */
    size_t step_count;
    size_t steps_to_records;
    struct choice *choices; /* in the order in which an example comes to its unions */
    size_t choice_count;

    /* The present one: */
    ph_document *document;
    ph_builder builder;
    ph_buf branch_names;
    struct node *nodes;
    size_t node_count;
    size_t union_count;
};

/* ---- Building an example ---- */

static const ph_shape any_value = {.kind = PH_SHAPE_ANY, .type_name = "any"};

static void build(struct examples *self, const ph_shape *shape, size_t parent, size_t first_step);

/* The first of the steps from `first` on that may name it; `step_count` if none may. */
static size_t find_step(const struct examples *self, size_t first, ph_str name)
{
    while (first < self->step_count && !ph_names_match_loosely(self->steps[first], name))
        first++;
    return first;
}

static void build_fields(struct examples *self, const ph_shape *record, size_t node, size_t first)
{
    for (size_t i = 0; i < record->child_count; i++) {
        ph_str name = ph_str_of(record->children[i].name);
        size_t step = find_step(self, first, name);
        if (step == self->step_count)
            continue;
        ph_build_key(&self->builder, name);
        build(self, &record->children[i], node, step + 1);
    }
}

/* Whether the step names the node's branch, or another of the same union. */
static bool names_branch(const struct node *node, ph_str step)
{
    const ph_shape *branches = node->in_union ? node->in_union->children : node->shape;
    for (size_t i = 0; i < (node->in_union ? node->in_union->child_count : 1); i++)
        if (branches[i].branch_name &&
            ph_names_match_loosely(step, ph_branch_short_name(branches[i].branch_name)))
            return true;
    return false;
}

/* Each step is a key, but for one that is meant for a branch, which a key would hide. */
static void build_entries(struct examples *self, const ph_shape *value, size_t node, size_t first)
{
    for (size_t step = first; step < self->step_count; step++) {
        if (find_step(self, first, self->steps[step]) != step ||
            names_branch(&self->nodes[node], self->steps[step]))
            continue;
        ph_build_key(&self->builder, self->steps[step]);
        build(self, value, node, step + 1);
    }
}

/* 0 if the step is no index that an example has room for. */
static size_t index_of(ph_str step)
{
    size_t index = 0;
    for (size_t i = 0; i < step.size; i++) {
        if (!ph_is_digit(step.data[i]) || index >= MAX_INDEX / 10)
            return 0;
        index = 10 * index + (size_t)(step.data[i] - '0');
    }
    return index;
}

/* The first element, and each whose index some step may be. The others are null. */
static void build_elements(struct examples *self, const ph_shape *element, size_t node,
                           size_t first)
{
    size_t union_count = self->union_count;
    for (size_t index = 0, last = 0; index <= last; index++) {
        bool is_wanted = index == 0;
        for (size_t step = first; step < self->step_count; step++) {
            size_t named = index_of(self->steps[step]);
            is_wanted |= named == index;
            last = PH_MAX(last, named);
        }
        if (is_wanted) {
            self->union_count = union_count; /* all have the same branches */
            build(self, element, node, first);
        } else {
            ph_build_null(&self->builder);
        }
    }
}

/* It has an object for each step of recordsAt that is left, whichever of those comes next. */
static void add_way_to_records(const struct examples *self, size_t first, ph_buf *text)
{
    ph_buf_add_byte(text, '{');
    for (size_t step = first; step < self->steps_to_records && text->size < MAX_TEXT; step++) {
        if (step > first)
            ph_buf_add_byte(text, ',');
        ph_buf_add_json_string(text, self->steps[step]);
        ph_buf_add_byte(text, ':');
        add_way_to_records(self, step + 1, text);
    }
    ph_buf_add_byte(text, '}');
}

static void build_text(struct examples *self, size_t first)
{
    ph_buf text = {0};
    add_way_to_records(self, first, &text);
    ph_build_text(&self->builder, ph_buf_str(&text));
    ph_buf_done(&text);
}

static const ph_shape *choose_branch(struct examples *self, const ph_shape *of_union)
{
    if (self->union_count == self->choice_count)
        PH_APPEND(self->choices, self->choice_count,
                  (struct choice){.branch_count = of_union->child_count});
    return &of_union->children[self->choices[self->union_count++].branch];
}

static void build(struct examples *self, const ph_shape *shape, size_t parent, size_t first_step)
{
    ph_builder *builder = &self->builder;
    if (builder->failure)
        return;
    const ph_shape *in_union = shape->kind == PH_SHAPE_UNION ? shape : NULL;
    if (in_union)
        shape = choose_branch(self, in_union);
    if (shape->branch_name) {
        ph_build_branch(builder, (uint32_t)self->branch_names.size);
        ph_buf_add(&self->branch_names, shape->branch_name, strlen(shape->branch_name) + 1);
    }
    size_t node = self->node_count;
    PH_APPEND(self->nodes, self->node_count,
              (struct node){.offset = ph_build_mark(builder).size,
                            .parent = parent,
                            .shape = shape,
                            .in_union = in_union});

    if (shape->kind == PH_SHAPE_TEXT) {
        build_text(self, first_step);
    } else if (shape->kind < PH_SHAPE_ARRAY) {
        ph_build_bool(builder, true);
    } else if (shape->kind == PH_SHAPE_ARRAY) {
        ph_build_begin_array(builder);
        build_elements(self, shape->children, node, first_step);
        ph_build_end_array(builder);
    } else {
        ph_build_begin_object(builder);
        if (shape->kind == PH_SHAPE_RECORD)
            build_fields(self, shape, node, first_step);
        else
            build_entries(self, shape->kind == PH_SHAPE_MAP ? &shape->children[1] : &any_value,
                          node, first_step);
        ph_build_end_object(builder);
    }
}

/* False if it is too large. */
static bool build_example(struct examples *self, const ph_shape *message)
{
    self->node_count = self->union_count = self->branch_names.size = 0;
    self->builder = ph_build_start(self->document, MAX_EXAMPLE_SIZE);
    build(self, message, NO_PARENT, 0);
    ph_build_set_branch_names(&self->builder, self->branch_names.data);
    return ph_build_finish(&self->builder, &(ph_error){0});
}

/* False after the last. The unions after one that changes may be others, so they start anew. */
static bool choose_next_example(struct examples *self)
{
    for (; self->choice_count; self->choice_count--) {
        struct choice *last = &self->choices[self->choice_count - 1];
        if (++last->branch < last->branch_count)
            return true;
    }
    return false;
}

/* ---- Steps ---- */

static void add_steps_of_field(struct examples *self, const ph_json_field *field)
{
    if (!field->parent)
        return;
    add_steps_of_field(self, field->parent);
    PH_APPEND(self->steps, self->step_count, field->name);
}

static void add_steps_of_name(struct examples *self, const char *name)
{
    while (*name) {
        ph_str step = {name, strcspn(name, ".")};
        PH_APPEND(self->steps, self->step_count, step);
        name += step.size + (name[step.size] == '.');
    }
}

/* ---- Reading an example ---- */

static const struct node *node_at(const struct examples *self, const char *value)
{
    const struct node *node = self->nodes;
    while (self->document->json.text.data + node->offset != value)
        node++;
    return node;
}

static void add_shape(struct declared *found, struct declared_shape added)
{
    for (size_t i = 0; i < found->count; i++)
        if (found->shapes[i].shape == added.shape)
            return;
    PH_APPEND(found->shapes, found->count, added);
}

/* Adds the value at `end`, to which steps have led from that at `start`. */
static void add_found(struct declared *found, const struct examples *self, const char *start,
                      const char *end)
{
    const struct node *first = node_at(self, start);
    const struct node *last = node_at(self, end);
    unsigned array_count = 0;
    for (const struct node *node = last; node != first; node = &self->nodes[node->parent]) {
        ph_shape_kind container = self->nodes[node->parent].shape->kind;
        array_count += container == PH_SHAPE_ARRAY;
        found->is_optional |= container != PH_SHAPE_RECORD || node->shape->is_optional ||
                              (node->in_union && node->in_union->is_optional);
    }
    add_shape(found, (struct declared_shape){.shape = last->shape,
                                             .in_union = last->in_union,
                                             .array_count = array_count});
}

/* A schema says nothing of the JSON inside a string. `bound` is NULL for a name. */
static bool looks_into_string(const struct examples *self, const ph_bound_source *bound,
                              const ph_record *record)
{
    bool is_of_parent = bound && bound->source.kind == PH_SOURCE_MESSAGE_POINTER;
    if (!is_of_parent && ph_document_is_inner(record->document))
        return true;
    for (const ph_json_field *step = bound ? bound->field : NULL; step && step->parent;
         step = step->parent) {
        ph_json_value outer = step->parent->value;
        if (outer.kind == PH_JSON_STRING && !names_branch(node_at(self, outer.start), step->name))
            return true;
    }
    return false;
}

static void read_record(struct declared *found, const struct examples *self,
                        const struct declared_query *query, const ph_bound_source *bound,
                        const ph_record *record)
{
    found->has_records = true;
    if (looks_into_string(self, bound, record)) {
        found->is_optional = true;
        add_shape(found, (struct declared_shape){.shape = &any_value});
        return;
    }
    ph_json *json = &record->document->json;
    ph_json_value start = ph_json_whole(json, json->text.data + record->offset);
    ph_json_value value = {.kind = PH_JSON_MISSING};
    if (bound && ph_resolve(bound, record).kind == PH_RESOLVED_JSON) {
        value = bound->field->value;
        for (const ph_json_field *step = bound->field; step; step = step->parent)
            start = step->value;
    } else if (!bound && start.kind == PH_JSON_OBJECT) {
        value = ph_find_column_name(json, start, query->name, query->matching);
    }
    if (value.kind == PH_JSON_MISSING)
        found->is_optional = true;
    else
        add_found(found, self, start.start, value.start);
}

struct declared declared_find(const struct declared_query *query)
{
    struct examples examples = {.document = ph_document_new()};
    ph_splitter *splitter = ph_splitter_new(&query->records_at, query->records_at != NULL);
    ph_resolver *resolver = ph_resolver_new();
    const ph_bound_source *bound = query->source ? ph_resolver_add(resolver, query->source) : NULL;
    ph_json_field *way_to_records = ph_fields_new();
    if (query->records_at)
        add_steps_of_field(&examples, ph_fields_add_pointer(way_to_records, query->records_at));
    examples.steps_to_records = examples.step_count;
    if (bound)
        add_steps_of_field(&examples, bound->field);
    else
        add_steps_of_name(&examples, query->name);

    struct declared found = {0};
    ph_split split = query->splits ? PH_SPLIT_ARRAYS : PH_SPLIT_NOTHING;
    for (size_t i = 0; i < MAX_EXAMPLES; i++) {
        ph_record record;
        ph_refusal refusal;
        if (build_example(&examples, query->message) &&
            ph_splitter_open(splitter, examples.document, split, &refusal) &&
            ph_splitter_left(splitter) && ph_splitter_next(splitter, &record, &refusal) &&
            ph_resolver_read(resolver, &record, &refusal))
            read_record(&found, &examples, query, bound, &record);
        if (!choose_next_example(&examples))
            break;
    }

    ph_fields_free(way_to_records);
    ph_resolver_free(resolver);
    ph_splitter_free(splitter);
    ph_document_free(examples.document);
    ph_buf_done(&examples.branch_names);
    free(examples.steps);
    free(examples.choices);
    free(examples.nodes);
    return found;
}
