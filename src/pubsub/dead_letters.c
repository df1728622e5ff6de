#include "dead_letters.h"

#include "fields.h"
#include "grpc/proto.h"

#include <strings.h>

enum {
    MAX_LETTERS = 1000,
    MAX_ATTRIBUTES = 100,
    MAX_NAME_SIZE = 256,
    MAX_VALUE_SIZE = 1024,
    /* Google documents "10 MB". Its clients keep to the first reading; its errors quote the
     * second, which is tried for a payload that leaves no choice. */
    SAFE_REQUEST_SIZE = 10000000,
    MAX_REQUEST_SIZE = 10 << 20,
    MESSAGE_HEAD_SIZE = 5, /* the tag and length of a message of such a size */
    MIN_LABEL_SIZE = 128,  /* failedAt, and the start of errorMessage */
};

/* The attributes chosen for a letter. */
typedef struct {
    ph_attribute chosen[MAX_ATTRIBUTES];
    size_t count;
    size_t size; /* encoded */
    size_t room;
} label;

static bool is_utf8(ph_str text)
{
    for (size_t at = 0, width; at < text.size; at += width) {
        width = ph_utf8_width((ph_str){text.data + at, text.size - at});
        if (width == 0)
            return false;
    }
    return true;
}

static bool is_legal(ph_attribute attribute)
{
    ph_str name = attribute.name;
    bool reserved = name.size >= strlen("goog") && strncasecmp(name.data, "goog", 4) == 0;
    return name.size > 0 && name.size <= MAX_NAME_SIZE && !reserved &&
           attribute.value.size <= MAX_VALUE_SIZE && is_utf8(name) && is_utf8(attribute.value);
}

static size_t encoded_size(ph_attribute attribute)
{
    return ph_proto_entry_size(attribute.name.size, attribute.value.size);
}

static void offer(label *attributes, ph_attribute attribute)
{
    size_t size = attributes->size + encoded_size(attribute);
    if (attributes->count == MAX_ATTRIBUTES || size > attributes->room || !is_legal(attribute))
        return;
    for (size_t i = 0; i < attributes->count; i++)
        if (ph_str_equal(attributes->chosen[i].name, attribute.name))
            return;
    attributes->chosen[attributes->count++] = attribute;
    attributes->size = size;
}

static void choose(label *attributes, const ph_message *message, ph_str reason, ph_str failed_at)
{
    ph_attribute error = {PH_STR("errorMessage"), ph_str_cut(reason, MAX_VALUE_SIZE)};
    ph_attribute time = {PH_STR("failedAt"), failed_at};
    while (error.value.size > 0 && encoded_size(error) + encoded_size(time) > attributes->room)
        error.value = ph_str_cut(error.value, error.value.size - 1);
    offer(attributes, error);
    offer(attributes, time);
    offer(attributes, (ph_attribute){PH_STR("sourceMessageId"), message->id});
    for (size_t i = 0; i < message->attribute_count; i++)
        offer(attributes, message->attributes[i]);
}

static void add_letter(ph_buf *out, const ph_dead_letter *letter, size_t room_for_attributes)
{
    ph_buf escaped = {0};
    ph_str reason = ph_str_of(letter->reason);
    if (!is_utf8(reason)) {
        ph_buf_add_printable(&escaped, reason);
        reason = ph_buf_str(&escaped);
    }
    ph_timestamp failed_at = ph_format_time(letter->failed_at);
    label attributes = {.room = room_for_attributes};
    choose(&attributes, letter->message, reason, ph_str_of(failed_at.text));

    ph_str data = letter->message->data;
    size_t size = ph_proto_bytes_size(data.size) + attributes.size;
    ph_buf_reserve(out, ph_proto_bytes_size(size));
    ph_proto_add_head(out, PUBLISH_MESSAGE, size);
    ph_proto_add_bytes(out, MESSAGE_DATA, data);
    for (size_t i = 0; i < attributes.count; i++)
        ph_proto_add_entry(out, MESSAGE_ATTRIBUTE, attributes.chosen[i].name,
                           attributes.chosen[i].value);
    ph_buf_done(&escaped);
}

static size_t size_with_bare(const ph_buf *request, const ph_dead_letter *letter)
{
    return request->size + MESSAGE_HEAD_SIZE + ph_proto_bytes_size(letter->message->data.size);
}

bool ph_encode_dead_letters(ph_buf *out, const char *topic, const ph_dead_letter *letters,
                            size_t count)
{
    ph_proto_add_bytes(out, REQUEST_RESOURCE, ph_str_of(topic));
    if (count == 1) { /* only a letter that goes alone gives up attributes for size */
        size_t bare = size_with_bare(out, letters);
        if (bare > MAX_REQUEST_SIZE)
            return false;
        bool safe = bare + MIN_LABEL_SIZE <= SAFE_REQUEST_SIZE;
        add_letter(out, letters, (safe ? SAFE_REQUEST_SIZE : MAX_REQUEST_SIZE) - bare);
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        if (i == MAX_LETTERS || size_with_bare(out, &letters[i]) > SAFE_REQUEST_SIZE)
            return false;
        add_letter(out, &letters[i], SIZE_MAX);
    }
    return out->size <= SAFE_REQUEST_SIZE;
}
