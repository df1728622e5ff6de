/* The reader of Protobuf's JSON encoding. It gives the document that the binary encoding would,
 * but with the fields in the order of the text, and those that were omitted after them. */
#pragma once

#include "output.h"

struct proto_json_reader {
    struct decoding out;
    ph_json *json;
    ph_buf present; /* the fields of the objects that are being read */
    ph_buf scratch; /* a value on its way into the document */
    /* Room for each oneof of any message; all NULL between uses. */
    const struct proto_field **oneofs;
};

struct proto_json_reader proto_json_reader_of(struct proto_model *model);
/* Frees its buffers. It can still be used. */
void proto_json_reader_done(struct proto_json_reader *reader);

PH_MUST_CHECK bool proto_read_json(struct proto_json_reader *reader, const struct proto_type *type,
                                   ph_json *json, const char *at, size_t limit,
                                   ph_document *document, ph_error *error);
