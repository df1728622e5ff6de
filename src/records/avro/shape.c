/* A type that is used twice becomes two subtrees, so a short schema can stand for a vast tree.
 * The tree is therefore built level by level, and what lies beyond its limits has the shape ANY. */
#include "shape.h"

#include "logical.h"

#include <stdlib.h>

#define MAX_PARTS 20000 /* shapes and symbols; the outermost type always has all of its own */
#define MAX_DEPTH 64

static const ph_shape_kind plain_kinds[] = {
    [PH_AVRO_NULL] = PH_SHAPE_NULL,     [PH_AVRO_BOOLEAN] = PH_SHAPE_BOOLEAN,
    [PH_AVRO_INT] = PH_SHAPE_INT32,     [PH_AVRO_LONG] = PH_SHAPE_INT64,
    [PH_AVRO_FLOAT] = PH_SHAPE_FLOAT32, [PH_AVRO_DOUBLE] = PH_SHAPE_FLOAT64,
    [PH_AVRO_BYTES] = PH_SHAPE_BYTES,   [PH_AVRO_STRING] = PH_SHAPE_TEXT,
    [PH_AVRO_FIXED] = PH_SHAPE_BYTES,   [PH_AVRO_ENUM] = PH_SHAPE_ENUM,
    [PH_AVRO_RECORD] = PH_SHAPE_RECORD, [PH_AVRO_ARRAY] = PH_SHAPE_ARRAY,
    [PH_AVRO_MAP] = PH_SHAPE_MAP,       [PH_AVRO_UNION] = PH_SHAPE_UNION,
};

static const ph_shape_kind logical_kinds[] = {
    [PH_AVRO_DECIMAL] = PH_SHAPE_DECIMAL,
    [PH_AVRO_BIG_DECIMAL] = PH_SHAPE_DECIMAL,
    [PH_AVRO_UUID] = PH_SHAPE_UUID,
    [PH_AVRO_DATE] = PH_SHAPE_DATE,
    [PH_AVRO_TIME] = PH_SHAPE_TIME,
    [PH_AVRO_TIMESTAMP] = PH_SHAPE_TIMESTAMP,
    [PH_AVRO_LOCAL_TIMESTAMP] = PH_SHAPE_LOCAL_TIMESTAMP,
    [PH_AVRO_DURATION] = PH_SHAPE_RECORD,
    [PH_AVRO_SECONDS] = PH_SHAPE_SECONDS,
};

/* A shape that is to be filled in. */
typedef struct task task;
struct task {
    ph_shape *shape;
    const ph_avro_type *type;
    const task *parent;
    task *next;
};

typedef struct {
    task *last; /* of the queue */
    size_t parts;
} tree;

static void enqueue(tree *self, const task *parent, ph_shape *shape, const ph_avro_type *type)
{
    task *added = PH_NEW(task);
    *added = (task){.shape = shape, .type = type, .parent = parent};
    self->last->next = added;
    self->last = added;
}

/* A union of one type and perhaps null is that type. */
static const ph_avro_type *without_null(const ph_avro_type *type)
{
    if (type->kind != PH_AVRO_UNION || type->member_count == 0 ||
        type->member_count - ph_avro_is_nullable(type) > 1)
        return type;
    const ph_avro_type *first = type->members[0].type;
    return first->kind == PH_AVRO_NULL ? type->members[type->member_count - 1].type : first;
}

static size_t count_parts(const ph_avro_type *type)
{
    if (type->logical == PH_AVRO_DURATION)
        return PH_AVRO_DURATION_PARTS;
    if (type->item)
        return type->kind == PH_AVRO_MAP ? 2 : 1;
    return type->member_count;
}

static bool is_recursive_or_too_deep(const task *job)
{
    unsigned depth = 0;
    for (const task *outer = job->parent; outer; outer = outer->parent)
        if (outer->type == job->type || ++depth == MAX_DEPTH)
            return true;
    return false;
}

static void add_symbols(ph_shape *shape, const ph_avro_type *type)
{
    const char **symbols = ph_alloc_zero(type->member_count, sizeof *symbols);
    for (size_t i = 0; i < type->member_count; i++)
        symbols[i] = type->members[i].name.data;
    shape->symbols = symbols;
    shape->symbol_count = type->member_count;
}

static void add_children(tree *self, const task *job)
{
    const ph_avro_type *type = job->type;
    ph_shape *children = ph_alloc_zero(count_parts(type), sizeof *children);
    ph_shape *next = children;
    if (type->logical == PH_AVRO_DURATION)
        for (size_t i = 0; i < PH_AVRO_DURATION_PARTS; i++)
            *next++ = (ph_shape){
                .kind = PH_SHAPE_UINT32, .name = ph_avro_duration_parts[i], .type_name = "uint32"};
    if (type->kind == PH_AVRO_MAP)
        *next++ = (ph_shape){.kind = PH_SHAPE_TEXT, .type_name = "string"};
    if (type->item)
        enqueue(self, job, next++, type->item);
    for (size_t i = 0; i < type->member_count; i++) {
        const ph_avro_member *member = &type->members[i];
        if (type->kind == PH_AVRO_RECORD)
            next->name = member->name.data;
        else if (member->type->kind == PH_AVRO_NULL)
            continue;
        enqueue(self, job, next++, member->type);
    }
    job->shape->children = children;
    job->shape->child_count = (size_t)(next - children);
}

static void fill(tree *self, task *job)
{
    ph_shape *shape = job->shape;
    shape->is_optional = ph_avro_is_nullable(job->type);
    const ph_avro_type *type = without_null(job->type);
    bool is_branch = type != job->type || (job->parent && job->parent->type->kind == PH_AVRO_UNION);
    if (is_branch && type->kind != PH_AVRO_NULL)
        shape->branch_name = type->name;
    job->type = type;
    shape->keeps_count = type->keeps_count;
    shape->kind = type->logical ? logical_kinds[type->logical] : plain_kinds[type->kind];
    shape->type_name = ph_avro_label(type);
    shape->precision = type->precision;
    shape->scale = type->scale;
    shape->size = shape->kind == PH_SHAPE_BYTES ? type->size : 0;

    size_t parts = count_parts(type);
    if (parts == 0) {
        if (type->kind == PH_AVRO_UNION) /* it has no value at all */
            shape->kind = PH_SHAPE_NULL;
    } else if (job->parent && (self->parts + parts > MAX_PARTS || is_recursive_or_too_deep(job))) {
        shape->kind = type->kind == PH_AVRO_ENUM ? PH_SHAPE_TEXT : PH_SHAPE_ANY;
    } else {
        self->parts += parts;
        if (type->kind == PH_AVRO_ENUM)
            add_symbols(shape, type);
        else
            add_children(self, job);
    }
}

const ph_shape *ph_avro_shape_new(const ph_avro_type *type)
{
    task first = {.shape = PH_NEW(ph_shape), .type = type};
    tree self = {.last = &first};
    for (task *job = &first; job; job = job->next)
        fill(&self, job);
    while (first.next) {
        task *done = first.next;
        first.next = done->next;
        free(done);
    }
    return first.shape;
}

static void free_parts(const ph_shape *shape)
{
    for (size_t i = 0; i < shape->child_count; i++)
        free_parts(&shape->children[i]);
    free((void *)shape->children);
    free((void *)shape->symbols);
}

void ph_avro_shape_free(const ph_shape *shape)
{
    free_parts(shape);
    free((void *)shape);
}
