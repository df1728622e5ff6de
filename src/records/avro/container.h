/* The framings that can surround Avro records: the object container file, which is read, and two
 * prefixes, which are only recognised. */
#pragma once

#include "pubhouse/records/compression.h"

struct avro_container {
    ph_str schema;   /* its text, inside the file */
    size_t count;    /* of records */
    bool is_too_big; /* after a failure: the limit was the cause */
};

/* Checks every block of `file`, and replaces what `records` holds by the binary encoding of all
 * the records, one after another, in at most `limit` bytes. The records are not decoded: whoever
 * reads them must find no byte left after the last. */
PH_MUST_CHECK bool avro_container_read(ph_unpacker *unpacker, ph_str file, size_t limit,
                                       struct avro_container *container, ph_buf *records,
                                       ph_error *error);

/* A sentence on the framing that `payload` seems to have, or NULL. A bare record can begin with
 * any bytes, so this is only for the error of a payload that could not be read. */
const char *avro_framing_hint(ph_str payload);
