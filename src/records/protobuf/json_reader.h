/* The reader of Protobuf's JSON encoding. It gives the document that the binary encoding would,
 * but with the fields in the order of the text, and those that were omitted after them. */
#pragma once

#include "output.h"

typedef struct {
    ph_pb_output out;
    ph_json json;
    ph_buf present;             /* the fields of the objects that are being read */
    ph_buf scratch;             /* a value on its way into the document */
    const ph_pb_field **oneofs; /* room for each oneof of any message; all NULL between uses */
} ph_pb_json_reader;

ph_pb_json_reader ph_pb_json_reader_of(ph_pb_model *model);
void ph_pb_json_reader_done(ph_pb_json_reader *reader);

PH_MUST_CHECK bool ph_pb_read_json(ph_pb_json_reader *reader, const ph_pb_type *type, ph_str input,
                                   size_t limit, ph_document *document, ph_error *error);
