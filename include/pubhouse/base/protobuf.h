/* Protobuf's wire format, a field at a time, with no copy and no allocation. */
#pragma once

#include "pubhouse/base.h"

#define PH_PROTO_MAX_HEAD 20 /* a tag and a value or length, of ten bytes each at most */

enum { /* wire types */
    PH_PROTO_VARINT = 0,
    PH_PROTO_64_BITS = 1,
    PH_PROTO_BYTES = 2,
    PH_PROTO_32_BITS = 5,
};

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
static inline size_t ph_proto_read_head(ph_str input, ph_proto_field *field)
{
    *field = (ph_proto_field){0};
    size_t head = 0;
    uint64_t tag;
    if (!ph_read_varint(input, &head, &tag) || tag >> 3 == 0 || tag > UINT32_MAX)
        return 0;

    uint64_t type = tag & 7;
    uint64_t value = 0;
    if (type == PH_PROTO_32_BITS || type == PH_PROTO_64_BITS)
        value = type == PH_PROTO_32_BITS ? sizeof(uint32_t) : sizeof(uint64_t);
    else if ((type != PH_PROTO_VARINT && type != PH_PROTO_BYTES) ||
             !ph_read_varint(input, &head, &value))
        return 0;

    uint64_t size = type == PH_PROTO_VARINT ? 0 : value;
    *field = (ph_proto_field){
        .number = (uint32_t)(tag >> 3),
        .integer = type == PH_PROTO_VARINT ? value : 0,
        .bytes = {input.data + head, (size_t)size},
    };
    return size <= INT32_MAX ? head : 0;
}

/* False at the end of the message, and where it is `broken`. */
static inline bool ph_proto_next(ph_proto_reader *reader, ph_proto_field *field)
{
    if (reader->rest.size == 0)
        return false;
    size_t head = ph_proto_read_head(reader->rest, field);
    size_t size = head + field->bytes.size;
    if (head == 0 || size > reader->rest.size) {
        reader->broken = true;
        return false;
    }
    reader->rest = (ph_str){reader->rest.data + size, reader->rest.size - size};
    return true;
}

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
