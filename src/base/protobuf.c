#include "pubhouse/base/protobuf.h"

#define MAX_GROUP_DEPTH 100

enum {
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
};

bool ph_proto_take_group(ph_proto_reader *reader, uint32_t number, ph_str *content)
{
    uint32_t open[MAX_GROUP_DEPTH] = {number};
    size_t depth = 1;
    *content = (ph_str){reader->rest.data, 0};
    while (depth > 0) {
        if (reader->rest.size == 0)
            return ph_proto_refuse(reader, "the message ends inside a group");
        content->size = (size_t)(reader->rest.data - content->data);
        ph_proto_item item;
        if (!ph_proto_take_tag(reader, &item))
            return false;
        if (item.wire == PH_PROTO_GROUP) {
            if (depth == PH_COUNT(open))
                return ph_proto_refuse(reader, "groups are nested too deeply");
            open[depth++] = item.number;
        } else if (item.wire == PH_PROTO_GROUP_END) {
            if (open[--depth] != item.number)
                return ph_proto_refuse(reader,
                                       "a group ends with another number than it began with");
        } else if (!ph_proto_take_value(reader, item.wire, &item.value)) {
            return false;
        }
    }
    return true;
}

ph_str ph_proto_after_run(ph_str rest, uint32_t number, ph_proto_wire wire)
{
    for (ph_proto_reader reader = {.rest = rest}; rest.size; rest = reader.rest) {
        ph_proto_item item;
        if (!ph_proto_take_item(&reader, &item) || item.number != number || item.wire != wire)
            break;
    }
    return rest;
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
    return !reader.problem;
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
    return 1 + ph_varint_size(size) + size;
}

size_t ph_proto_entry_size(size_t key_size, size_t value_size)
{
    return ph_proto_bytes_size(ph_proto_bytes_size(key_size) + ph_proto_bytes_size(value_size));
}
