#include "proto.h"

#include <pb_decode.h>

enum {
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
};

size_t ph_proto_read_head(ph_str input, ph_proto_field *field)
{
    pb_istream_t stream = pb_istream_from_buffer((const pb_byte_t *)input.data, input.size);
    *field = (ph_proto_field){0};
    pb_wire_type_t type;
    bool ended;
    if (!pb_decode_tag(&stream, &type, &field->number, &ended) || field->number == 0)
        return 0;

    uint64_t size = 0;
    if (type == PB_WT_VARINT || type == PB_WT_STRING) {
        if (!pb_decode_varint(&stream, type == PB_WT_VARINT ? &field->integer : &size))
            return 0;
    } else if (type == PB_WT_32BIT || type == PB_WT_64BIT) {
        size = type == PB_WT_32BIT ? sizeof(uint32_t) : sizeof(uint64_t);
    } else {
        return 0;
    }
    size_t head = input.size - stream.bytes_left;
    field->bytes = (ph_str){input.data + head, (size_t)size};
    return size <= INT32_MAX && head <= PH_PROTO_MAX_HEAD ? head : 0;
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
    ph_buf_add_varint(out, number << 3 | PB_WT_VARINT);
    ph_buf_add_varint(out, value);
}

void ph_proto_add_head(ph_buf *out, uint32_t number, size_t size)
{
    ph_buf_add_varint(out, number << 3 | PB_WT_STRING);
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
