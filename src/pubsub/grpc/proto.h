/* Protobuf's wire format, a field at a time, with no copy and no allocation. */
#pragma once

#include "pubhouse/base.h"

#define PH_PROTO_MAX_HEAD 20 /* a tag and a value or length, of ten bytes each at most */

typedef struct {
    uint32_t number;
    uint64_t integer; /* of a varint; else 0 */
    ph_str bytes;     /* of any other field; else empty */
} ph_proto_field;

typedef struct {
    ph_str rest;
    bool broken;
} ph_proto_reader;

/* Reads all of a field but its bytes, which may reach beyond `input`. Returns the size of what it
 * read: 0 if that is cut short or malformed. */
size_t ph_proto_read_head(ph_str input, ph_proto_field *field);
/* False at the end of the message, and where it is `broken`. */
bool ph_proto_next(ph_proto_reader *reader, ph_proto_field *field);
/* The last field of this number; all zero if there is none. */
ph_proto_field ph_proto_find(ph_str message, uint32_t number);
/* An entry of a map<string, string>. */
PH_MUST_CHECK bool ph_proto_read_entry(ph_str entry, ph_str *key, ph_str *value);

void ph_proto_add_integer(ph_buf *out, uint32_t number, uint64_t value);
void ph_proto_add_bytes(ph_buf *out, uint32_t number, ph_str bytes);
/* Starts a field whose `size` bytes the caller adds. */
void ph_proto_add_head(ph_buf *out, uint32_t number, size_t size);
void ph_proto_add_entry(ph_buf *out, uint32_t number, ph_str key, ph_str value);

/* What ph_proto_add_bytes() and ph_proto_add_entry() add, for field numbers below 16. */
size_t ph_proto_bytes_size(size_t size);
size_t ph_proto_entry_size(size_t key_size, size_t value_size);
