#include "proto.h"

enum {
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
};

enum {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_BYTES = 2,
    WIRE_32_BITS = 5,
};

size_t ph_proto_read_head(ph_str input, ph_proto_field *field)
{
    *field = (ph_proto_field){0};
    size_t head = 0;
    uint64_t tag;
    if (!ph_read_varint(input, &head, &tag) || tag >> 3 == 0 || tag > UINT32_MAX)
        return 0;

    uint64_t type = tag & 7;
    uint64_t value = 0;
    if (type == WIRE_32_BITS || type == WIRE_64_BITS)
        value = type == WIRE_32_BITS ? sizeof(uint32_t) : sizeof(uint64_t);
    else if ((type != WIRE_VARINT && type != WIRE_BYTES) || !ph_read_varint(input, &head, &value))
        return 0;

    uint64_t size = type == WIRE_VARINT ? 0 : value;
    *field = (ph_proto_field){
        .number = (uint32_t)(tag >> 3),
        .integer = type == WIRE_VARINT ? value : 0,
        .bytes = {input.data + head, (size_t)size},
    };
    return size <= INT32_MAX ? head : 0;
}

bool ph_proto_next(ph_proto_reader *reader, ph_proto_field *field)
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

ph_proto_field ph_proto_find(ph_str message, uint32_t number)
{
    ph_proto_field found = {0};
    ph_proto_reader reader = {.rest = message};
    for (ph_proto_field field; ph_proto_next(&reader, &field);)
        if (field.number == number)
            found = field;
    return found;
}

bool ph_proto_read_entry(ph_str entry, ph_str *key, ph_str *value)
{
    *key = *value = PH_STR("");
    ph_proto_reader reader = {.rest = entry};
    for (ph_proto_field field; ph_proto_next(&reader, &field);) {
        if (field.number == ENTRY_KEY)
            *key = field.bytes;
        else if (field.number == ENTRY_VALUE)
            *value = field.bytes;
    }
    return !reader.broken;
}

void ph_proto_add_integer(ph_buf *out, uint32_t number, uint64_t value)
{
    ph_buf_add_varint(out, number << 3 | WIRE_VARINT);
    ph_buf_add_varint(out, value);
}

void ph_proto_add_head(ph_buf *out, uint32_t number, size_t size)
{
    ph_buf_add_varint(out, number << 3 | WIRE_BYTES);
    ph_buf_add_varint(out, size);
}

void ph_proto_add_bytes(ph_buf *out, uint32_t number, ph_str bytes)
{
    ph_proto_add_head(out, number, bytes.size);
    ph_buf_add_str(out, bytes);
}

void ph_proto_add_entry(ph_buf *out, uint32_t number, ph_str key, ph_str value)
{
    ph_proto_add_head(out, number, ph_proto_bytes_size(key.size) + ph_proto_bytes_size(value.size));
    ph_proto_add_bytes(out, ENTRY_KEY, key);
    ph_proto_add_bytes(out, ENTRY_VALUE, value);
}

size_t ph_proto_bytes_size(size_t size)
{
    size_t head = 2;
    for (size_t rest = size; rest >= 0x80; rest >>= 7)
        head++;
    return head + size;
}

size_t ph_proto_entry_size(size_t key_size, size_t value_size)
{
    return ph_proto_bytes_size(ph_proto_bytes_size(key_size) + ph_proto_bytes_size(value_size));
}
