/* Which type a field's type name stands for. A file sees its own types, those of its imports, and
 * those that these import publicly. */
#pragma once

#include "model.h"

/* What one file sees. It starts as all zero but for `model`, whose types must be indexed. */
struct proto_scope {
    const struct proto_model *model;
    const struct proto_file *file;
    bool sees[PROTO_MAX_FILES + 1]; /* by a file's number */
    const struct proto_import *missing[PROTO_MAX_FILES];
    size_t missing_count;
};

/* Enters the message's file, and looks for `name` in the message, then in each scope around it.
 * It fails too if a missing file may have a type that would be found first. */
const struct proto_type *proto_resolve(struct proto_scope *scope, const struct proto_type *message,
                                       ph_str name, ph_error *error);
