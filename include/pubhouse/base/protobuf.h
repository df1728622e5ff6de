/* Protobuf's wire format, a field at a time, with no copy and no allocation. */
#pragma once

#include "pubhouse/base.h"

#define PH_PROTO_MAX_NUMBER 536870911 /* of a field */
#define PH_PROTO_MAX_HEAD 20          /* a tag and a value or length, of ten bytes each at most */

typedef enum {
    PH_PROTO_VARINT,
    PH_PROTO_64_BITS,
    PH_PROTO_BYTES,
    PH_PROTO_GROUP,
    PH_PROTO_GROUP_END,
    PH_PROTO_32_BITS,
} ph_proto_wire;

typedef struct {
    ph_str rest;
    const char *problem; /* once the bytes have turned out to be broken: how, in words */
} ph_proto_reader;

/* ---- Any message ----
 * Each function takes something off the front of the reader's `rest`, or sets its `problem`. */

typedef union {
    ph_str bytes;  /* of PH_PROTO_BYTES, or between the ends of a group */
    uint64_t bits; /* of any other */
    double float64;
    float float32;
} ph_proto_value;

typedef struct {
    uint32_t number; /* 0 if the tag could not be read */
    ph_proto_wire wire;
    ph_proto_value value;
} ph_proto_item;

#define PH_PROTO_CUT_NUMBER "the message ends inside a number"

static inline bool ph_proto_refuse(ph_proto_reader *reader, const char *problem)
{
    reader->problem = problem;
    return false;
}

static inline bool ph_proto_take_varint(ph_proto_reader *reader, uint64_t *value)
{
    size_t size = 0;
    if (__builtin_expect(!ph_read_varint(reader->rest, &size, value), 0))
        return ph_proto_refuse(reader, reader->rest.size < 10 ? PH_PROTO_CUT_NUMBER
                                                              : "a varint is over 64 bits");
    reader->rest = ph_str_after(reader->rest, size);
    return true;
}

static inline bool ph_proto_take_tag(ph_proto_reader *reader, ph_proto_item *item)
{
    uint64_t tag;
    item->number = 0;
    if (!ph_proto_take_varint(reader, &tag))
        return false;
    if ((tag >> 3) - 1 >= PH_PROTO_MAX_NUMBER)
        return ph_proto_refuse(reader, "a field's number is 0 or too large");
    item->number = (uint32_t)(tag >> 3);
    item->wire = (ph_proto_wire)(tag & 7);
    return true;
}

/* The size of a value that is neither a varint nor a group. */
static inline bool ph_proto_take_size(ph_proto_reader *reader, ph_proto_wire wire, uint64_t *size)
{
    if (wire == PH_PROTO_BYTES)
        return ph_proto_take_varint(reader, size);
    *size = wire == PH_PROTO_32_BITS ? sizeof(uint32_t) : sizeof(uint64_t);
    if (wire == PH_PROTO_32_BITS || wire == PH_PROTO_64_BITS)
        return true;
    return ph_proto_refuse(reader, wire == PH_PROTO_GROUP_END
                                       ? "a group ends that has not begun"
                                       : "its wire type is not one of Protobuf's");
}

/* Not of a group. */
static inline __attribute__((always_inline)) bool
ph_proto_take_value(ph_proto_reader *reader, ph_proto_wire wire, ph_proto_value *value)
{
    if (wire == PH_PROTO_VARINT)
        return ph_proto_take_varint(reader, &value->bits);
    uint64_t size;
    if (!ph_proto_take_size(reader, wire, &size))
        return false;
    if (size > reader->rest.size)
        return ph_proto_refuse(reader, wire == PH_PROTO_BYTES
                                           ? "its length reaches past the end of the message"
                                           : PH_PROTO_CUT_NUMBER);
    if (wire == PH_PROTO_BYTES) {
        value->bytes = (ph_str){reader->rest.data, size};
    } else if (wire == PH_PROTO_64_BITS) {
        memcpy(&value->bits, reader->rest.data, sizeof(uint64_t));
    } else {
        value->bits = 0;
        memcpy(&value->bits, reader->rest.data, sizeof(uint32_t));
    }
    reader->rest = ph_str_after(reader->rest, size);
    return true;
}

bool ph_proto_take_group(ph_proto_reader *reader, uint32_t number, ph_str *content);

static inline __attribute__((always_inline)) bool ph_proto_take_item(ph_proto_reader *reader,
                                                                     ph_proto_item *item)
{
    if (!ph_proto_take_tag(reader, item))
        return false;
    if (__builtin_expect(item->wire != PH_PROTO_GROUP, 1))
        return ph_proto_take_value(reader, item->wire, &item->value);
    ph_proto_reader copy = *reader; /* so that the caller's can stay in registers */
    bool is_taken = ph_proto_take_group(&copy, item->number, &item->value.bytes);
    *reader = copy;
    return is_taken;
}

/* What is left of `rest` after the items at its start that have this tag. */
ph_str ph_proto_after_run(ph_str rest, uint32_t number, ph_proto_wire wire);

/* ---- The messages of an API ----
 * They have no groups. A field of another wire type than was expected reads as zero or empty, so
 * the caller need not check. */

typedef struct {
    uint32_t number;
    uint64_t integer; /* of a varint; else 0 */
    ph_str bytes;     /* of any other field; else empty */
} ph_proto_field;

/* Reads all of a field but its bytes, which may reach beyond `input`. Returns the size of what it
 * read: 0 if that is cut short or malformed. */
static inline size_t ph_proto_read_head(ph_str input, ph_proto_field *field)
{
    *field = (ph_proto_field){0};
    ph_proto_reader reader = {.rest = input};
    ph_proto_item tag;
    if (!ph_proto_take_tag(&reader, &tag))
        return 0;
    uint64_t size = 0;
    bool is_taken = tag.wire == PH_PROTO_VARINT ? ph_proto_take_varint(&reader, &field->integer)
                                                : ph_proto_take_size(&reader, tag.wire, &size);
    if (!is_taken || size > INT32_MAX)
        return 0;
    field->number = tag.number;
    field->bytes = (ph_str){reader.rest.data, size};
    return input.size - reader.rest.size;
}

/* False at the end of the message, and where it is broken, which sets `problem`. */
static inline bool ph_proto_next(ph_proto_reader *reader, ph_proto_field *field)
{
    if (reader->rest.size == 0)
        return false;
    size_t head = ph_proto_read_head(reader->rest, field);
    size_t size = head + field->bytes.size;
    if (head == 0 || size > reader->rest.size)
        return ph_proto_refuse(reader, "a field is malformed or cut short");
    reader->rest = ph_str_after(reader->rest, size);
    return true;
}

/* The last field of this number; all zero if there is none. */
ph_proto_field ph_proto_find(ph_str message, uint32_t number);
/* An entry of a map<string, string>. */
PH_MUST_CHECK bool ph_proto_read_entry(ph_str entry, ph_str *key, ph_str *value);

/* ---- Writing ---- */

void ph_proto_add_integer(ph_buf *out, uint32_t number, uint64_t value);
void ph_proto_add_bytes(ph_buf *out, uint32_t number, ph_str bytes);
/* Starts a field whose `size` bytes the caller adds. */
void ph_proto_add_head(ph_buf *out, uint32_t number, size_t size);
void ph_proto_add_entry(ph_buf *out, uint32_t number, ph_str key, ph_str value);

/* What ph_proto_add_bytes() and ph_proto_add_entry() add, for field numbers below 16. */
size_t ph_proto_bytes_size(size_t size);
size_t ph_proto_entry_size(size_t key_size, size_t value_size);
