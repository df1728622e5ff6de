#include "pubhouse/base/protobuf.h"

enum {
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
};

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
    ph_buf_add_varint(out, number << 3 | PH_PROTO_VARINT);
    ph_buf_add_varint(out, value);
}

void ph_proto_add_head(ph_buf *out, uint32_t number, size_t size)
{
    ph_buf_add_varint(out, number << 3 | PH_PROTO_BYTES);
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
