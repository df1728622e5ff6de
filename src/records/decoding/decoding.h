/* What the formats with a schema share: what each provides, the document or the error that reading
 * a record leads to, and the shape of the records. */
#pragma once

#include "pubhouse/json/builder.h"
#include "pubhouse/records/shape.h"

#define DECODING_KEPT_MEMORY (64 * PH_KIB) /* a reader frees larger buffers after the record */

struct schema_source {
    ph_str definition;
    const char *path;    /* that it was read from; NULL if it may not import files */
    const char *message; /* of Protobuf; NULL for the first */
};

/* The functions behind those of message_schema.h. `schema` is what `compile` has returned. */
struct schema_format {
    /* Also fills in the root of a shape tree, which may borrow from the schema, and the bytes that
     * the schema takes without that tree. */
    void *(*compile)(const struct schema_source *source, ph_shape *root, size_t *memory,
                     ph_error *error);
    uint64_t (*digest_imports)(const struct schema_source *source, uint64_t seed); /* or NULL */
    void (*free)(void *schema);
    bool (*read_binary)(void *schema, ph_str *input, size_t limit, ph_document *out,
                        ph_error *error);
    /* The syntax of `json` has been checked, and its value starts `at`. */
    bool (*read_json)(void *schema, ph_json *json, const char *at, size_t limit, ph_document *out,
                      ph_error *error);
};

/* ---- A record that is being read ---- */

struct decoding {
    ph_builder builder;
    ph_error *error;
    ph_buf path;   /* to the value that failed; each caller on the way up adds its step in front */
    ph_buf fields; /* the same with * for each key and index, for the summary */
};

/* `self` is all zero, or has ended. */
static inline void decoding_start(struct decoding *self, ph_document *document, size_t limit,
                                  ph_error *error)
{
    self->builder = ph_build_start(document, limit);
    self->error = error;
}

/* These add a step to the front of the path, and return false. The first frees `step`; in the
 * summary, `wildcard` stands for it unless that is NULL. */
__attribute__((cold)) bool decoding_fail_in(struct decoding *self, ph_buf step,
                                            const char *wildcard);
__attribute__((cold)) bool decoding_fail_in_item(struct decoding *self, size_t index);

/* Puts the format's words for a place before the error. `path` follows a $, and may be empty. */
typedef void decoding_place_fn(ph_error *error, const char *path);

/* A decoding that has failed ends with one of these. The first completes its error, and returns
 * false. */
__attribute__((cold)) bool decoding_refuse(struct decoding *self, decoding_place_fn *add_place);
void decoding_abandon(struct decoding *self);

/* Whether it is one of the strings that JSON encodings have for NaN and the infinities. */
bool decoding_is_not_finite(ph_str text);
/* Reads such a string or a number, rounding it only once. False if the number is too large. */
PH_MUST_CHECK bool decoding_parse_real(ph_str text, bool is_float32, ph_buf *scratch, double *real);

/* ---- The shape of a schema's records ----
 * A type that is used twice becomes two subtrees, so a short schema can stand for a vast tree. The
 * tree is therefore built level by level, and a format gives what lies beyond its limits the shape
 * ANY. */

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
