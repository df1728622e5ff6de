/* The reader of Protobuf's binary encoding. */
#pragma once

#include "occurrences.h"

struct proto_binary_reader {
    struct decoding out;
    struct proto_stack stack;
    ph_buf entries;           /* of the maps that are being read */
    size_t most_entries_size; /* so far in this record */
    ph_buf slots;             /* a hash table of one map's keys */
    uint64_t seed;
    bool assumes_order; /* in the first attempt at a record */
};

struct proto_binary_reader proto_binary_reader_of(struct proto_model *model);
/* Frees its buffers. It can still be used. */
void proto_binary_reader_done(struct proto_binary_reader *reader);

PH_MUST_CHECK bool proto_read_binary(struct proto_binary_reader *reader,
                                     const struct proto_type *type, ph_str input, size_t limit,
                                     ph_document *document, ph_error *error);
