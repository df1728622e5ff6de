/* The reader of a FileDescriptorSet, as `protoc -o` writes it. */
#pragma once

#include "model.h"

/* Tells a descriptor set, even a damaged one, from .proto text. */
bool proto_is_descriptor_set(ph_str definition);
/* Adds the set's types to the model. Its first message is that of the last file that has one,
 * because protoc puts a file after those that it imports. */
PH_MUST_CHECK bool proto_parse_descriptor_set(struct proto_model *model, ph_str set,
                                              ph_error *error);
