#include "decoding.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define MAX_PATH_SHOWN 300
#define MAX_FIELDS_SHOWN 100
#define MAX_PARTS 20000 /* shapes and symbols in a tree */

/* ---- Reading a record ---- */

static void prepend_step(ph_buf *path, ph_str step)
{
    ph_buf longer = {0};
    ph_buf_add_str(&longer, step);
    ph_buf_add_str(&longer, ph_str_cut(ph_buf_str(path), 2 * MAX_PATH_SHOWN));
    ph_buf_done(path);
    *path = longer;
}

bool decoding_fail_in(struct decoding *self, ph_buf step, const char *wildcard)
{
    prepend_step(&self->path, ph_buf_str(&step));
    prepend_step(&self->fields, wildcard ? ph_str_of(wildcard) : ph_buf_str(&step));
    ph_buf_done(&step);
    return false;
}

bool decoding_fail_in_item(struct decoding *self, size_t index)
{
    ph_buf step = {0};
    ph_buf_printf(&step, "[%zu]", index);
    return decoding_fail_in(self, step, "[*]");
}

static const char *shorten(ph_buf *path, size_t limit)
{
    if (path->size > limit) {
        path->size = ph_str_cut(ph_buf_str(path), limit).size;
        ph_buf_add_text(path, "...");
    }
    return ph_buf_text(path);
}

bool decoding_refuse(struct decoding *self, decoding_place_fn *add_place)
{
    ph_error summary;
    ph_fail(&summary, "%s", ph_error_summary(self->error));
    add_place(self->error, shorten(&self->path, MAX_PATH_SHOWN));
    add_place(&summary, shorten(&self->fields, MAX_FIELDS_SHOWN));
    decoding_abandon(self);
    return ph_summarize(self->error, "%s", summary.text);
}

void decoding_abandon(struct decoding *self)
{
    ph_buf_done(&self->path);
    ph_buf_done(&self->fields);
}

bool decoding_is_not_finite(ph_str text)
{
    return ph_str_is(text, "NaN") || ph_str_is(text, "Infinity") || ph_str_is(text, "-Infinity");
}

bool decoding_parse_real(ph_str text, bool is_float32, ph_buf *scratch, double *real)
{
    scratch->size = 0;
    ph_buf_add_str(scratch, text);
    const char *terminated = ph_buf_text(scratch);
    errno = 0;
    *real = is_float32 ? strtof(terminated, NULL) : strtod(terminated, NULL);
    return errno != ERANGE || !isinf(*real);
}

/* ---- Shapes ---- */

struct deferred {
    ph_shape *shape;
    const void *type;
    const struct deferred *parent;
    struct deferred *next;
};

struct shape_tree {
    unsigned max_depth;
    size_t parts;
    struct deferred *first;
    struct deferred **end;
    const struct deferred *current;
};

struct shape_tree *shape_tree_new(unsigned max_depth)
{
    struct shape_tree *tree = PH_NEW(struct shape_tree);
    *tree = (struct shape_tree){.max_depth = max_depth, .end = &tree->first};
    return tree;
}

void shape_tree_defer(struct shape_tree *tree, ph_shape *shape, const void *type)
{
    struct deferred *added = PH_NEW(struct deferred);
    *added = (struct deferred){.shape = shape, .type = type, .parent = tree->current};
    *tree->end = added;
    tree->end = &added->next;
}

void shape_tree_finish(struct shape_tree *tree, shape_fill_fn *fill, void *context)
{
    for (tree->current = tree->first; tree->current; tree->current = tree->current->next)
        fill(tree, tree->current->shape, tree->current->type, context);
    for (struct deferred *each = tree->first, *next; each; each = next) {
        next = each->next;
        free(each);
    }
    free(tree);
}

bool shape_tree_has_room(const struct shape_tree *tree, size_t parts)
{
    const struct deferred *current = tree->current;
    unsigned depth = 0;
    for (const struct deferred *outer = current->parent; outer; outer = outer->parent)
        if (outer->type == current->type || ++depth == tree->max_depth)
            return false;
    return !current->parent || tree->parts + parts <= MAX_PARTS;
}

ph_shape *shape_tree_add_children(struct shape_tree *tree, ph_shape *shape, size_t count)
{
    ph_shape *children = ph_alloc_zero(PH_MAX(count, 1), sizeof *children);
    shape->children = children;
    shape->child_count = count;
    tree->parts += count;
    return children;
}

void shape_tree_add_symbols(struct shape_tree *tree, ph_shape *shape, const char *const *symbols,
                            size_t count)
{
    shape->symbols = symbols;
    shape->symbol_count = count;
    tree->parts += count;
}

size_t shape_tree_memory(const ph_shape *root)
{
    size_t size = root->child_count * sizeof *root->children;
    for (size_t i = 0; i < root->child_count; i++)
        size += shape_tree_memory(&root->children[i]);
    return size;
}

void shape_tree_free_children(const ph_shape *root)
{
    for (size_t i = 0; i < root->child_count; i++)
        shape_tree_free_children(&root->children[i]);
    free((void *)root->children);
}
