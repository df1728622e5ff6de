/* Builds the shape of a schema's records. A type that is used twice becomes two subtrees, so a
 * short schema can stand for a vast tree. The tree is therefore built level by level, and a format
 * gives what lies beyond its limits the shape ANY. */
#pragma once

#include "pubhouse/records/shape.h"

struct shape_tree;

/* Fills in a shape that was deferred, from the format's own `type`. */
typedef void shape_fill_fn(struct shape_tree *tree, ph_shape *shape, const void *type,
                           void *context);

/* At most `max_depth` deferred shapes lie within each other. */
struct shape_tree *shape_tree_new(unsigned max_depth);
/* Leaves a shape to be filled in after all that were deferred earlier. */
void shape_tree_defer(struct shape_tree *tree, ph_shape *shape, const void *type);
/* Fills in all that is deferred, or comes to be, and frees `tree`. The shapes stay. */
void shape_tree_finish(struct shape_tree *tree, shape_fill_fn *fill, void *context);

/* Whether the shape that is being filled in may have so many children or symbols. It may not if its
 * type is within itself, or if the tree is too deep or too large. The outermost always may. */
bool shape_tree_has_room(const struct shape_tree *tree, size_t parts);
/* These count towards the tree's size. The children are cleared, and the symbols borrowed. */
ph_shape *shape_tree_add_children(struct shape_tree *tree, ph_shape *shape, size_t count);
void shape_tree_add_symbols(struct shape_tree *tree, ph_shape *shape, const char *const *symbols,
                            size_t count);

/* These are about all that was added below `root`. */
size_t shape_tree_memory(const ph_shape *root);
void shape_tree_free_children(const ph_shape *root);
