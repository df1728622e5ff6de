/* The reader of Protobuf's binary encoding. */
#pragma once

#include "output.h"

struct proto_binary_reader {
    struct decoding out;
    bool assumes_order;  /* in the first attempt at a record */
    bool has_overridden; /* a value was passed over unread, since a later one took its place */
    size_t limit;        /* of the document, and of the working memory */
    size_t scratch;      /* the working memory that the record has taken */

    /* The occurrences of a message's fields, above those of the messages around it. */
    struct {
        struct occurrence *items;
        size_t count;
        size_t capacity;
    } stack;
    /* Room for each oneof of any message; all NULL between uses. */
    const struct proto_field **oneofs;

    ph_buf entries;           /* of the maps that are being read */
    size_t most_entries_size; /* so far in this record */
    ph_buf slots;             /* a hash table of one map's keys */
    uint64_t seed;
};

struct proto_binary_reader proto_binary_reader_of(struct proto_model *model);
/* Frees its buffers. It can still be used. */
void proto_binary_reader_done(struct proto_binary_reader *reader);

PH_MUST_CHECK bool proto_read_binary(struct proto_binary_reader *reader,
                                     const struct proto_type *type, ph_str input, size_t limit,
                                     ph_document *document, ph_error *error);
