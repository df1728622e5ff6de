/* The reader of Protobuf's binary encoding. */
#pragma once

#include "occurrences.h"

typedef struct {
    ph_pb_output out;
    ph_pb_stack stack;
    ph_buf entries;           /* of the maps that are being read */
    size_t most_entries_size; /* so far in this record */
    ph_buf slots;             /* a hash table of one map's keys */
    uint64_t seed;
    bool assumes_order; /* in the first attempt at a record */
} ph_pb_binary_reader;

ph_pb_binary_reader ph_pb_binary_reader_of(ph_pb_model *model);
void ph_pb_binary_reader_done(ph_pb_binary_reader *reader);

PH_MUST_CHECK bool ph_pb_read_binary(ph_pb_binary_reader *reader, const ph_pb_type *type,
                                     ph_str input, size_t limit, ph_document *document,
                                     ph_error *error);
