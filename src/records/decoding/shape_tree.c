#include "shape_tree.h"

#include <stdlib.h>

#define MAX_PARTS 20000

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
