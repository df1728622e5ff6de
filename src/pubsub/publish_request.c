#include "publish_request.h"

#include "fields.h"
#include "pubhouse/base/protobuf.h"

#include <stdio.h>

enum {
    MAX_MESSAGES = 1000,
    MAX_ATTRIBUTES = 100,
    MAX_NAME_SIZE = 256,
    MAX_VALUE_SIZE = 1024,
    /* Google documents "10 MB". Its clients keep to the first reading; its errors quote the
     * second, which is tried for a payload that leaves no choice. */
    SAFE_REQUEST_SIZE = 10000000,
    MAX_REQUEST_SIZE = 10 << 20,
    MESSAGE_HEAD_SIZE = 5, /* the tag and length of a message of such a size */
    MIN_ERROR_SIZE = 88,   /* encoded, for the start of errorMessage */
};

/* Attributes that Pub/Sub will take, within `room` encoded bytes. */
struct attribute_set {
    ph_attribute chosen[MAX_ATTRIBUTES];
    size_t count;
    size_t size; /* encoded */
    size_t room;
};

/* The attributes that are needed to read a dead letter again, and the texts that they borrow. */
struct essentials {
    struct attribute_set set;
    ph_timestamp failed_at;
    char failed_count[24];
    char failed_records[MAX_VALUE_SIZE + 1];
};

static bool is_legal(ph_attribute attribute)
{
    ph_str name = attribute.name;
    bool reserved =
        ph_str_is_any_case((ph_str){name.data, PH_MIN(name.size, strlen("goog"))}, "goog");
    return name.size > 0 && name.size <= MAX_NAME_SIZE && !reserved &&
           attribute.value.size <= MAX_VALUE_SIZE && ph_is_utf8(name) &&
           ph_is_utf8(attribute.value);
}

static size_t encoded_size(ph_attribute attribute)
{
    return ph_proto_entry_size(attribute.name.size, attribute.value.size);
}

static bool has_attribute(const ph_attribute *attributes, size_t count, ph_str name)
{
    for (size_t i = 0; i < count; i++)
        if (ph_str_equal(attributes[i].name, name))
            return true;
    return false;
}

/* Adds the attribute if it is legal, new, and fits. */
static void offer(struct attribute_set *set, ph_str name, ph_str value)
{
    ph_attribute attribute = {.name = name, .value = value};
    size_t size = set->size + encoded_size(attribute);
    if (set->count == MAX_ATTRIBUTES || size > set->room || !is_legal(attribute) ||
        has_attribute(set->chosen, set->count, name))
        return;
    set->chosen[set->count++] = attribute;
    set->size = size;
}

/* The list, or as many of its items as fit an attribute, followed by ",...". */
static ph_str fit_records(const char *list, char cut[MAX_VALUE_SIZE + 1])
{
    if (strlen(list) <= MAX_VALUE_SIZE)
        return ph_str_of(list);
    const char *comma = memrchr(list, ',', MAX_VALUE_SIZE - strlen("..."));
    snprintf(cut, MAX_VALUE_SIZE + 1, "%.*s,...", comma ? (int)(comma - list) : 0, list);
    return ph_str_of(cut);
}

/* Adds the schema's attributes under names that a publisher may use. */
static void offer_schema(struct attribute_set *set, const ph_message *message)
{
    static const struct {
        const char *reserved;
        const char *name;
    } renamed[] = {
        {PH_SCHEMA_NAME_ATTRIBUTE, "schemaName"},
        {PH_SCHEMA_REVISION_ATTRIBUTE, "schemaRevision"},
        {PH_SCHEMA_ENCODING_ATTRIBUTE, "schemaEncoding"},
    };
    for (size_t i = 0; i < PH_COUNT(renamed); i++)
        for (size_t j = 0; j < message->attribute_count; j++)
            if (ph_str_is(message->attributes[j].name, renamed[i].reserved))
                offer(set, ph_str_of(renamed[i].name), message->attributes[j].value);
}

static void gather_essentials(struct essentials *out, const ph_dead_letter *dead_letter)
{
    out->set = (struct attribute_set){.room = SIZE_MAX};
    out->failed_at = ph_format_time(dead_letter->failed_at);
    offer(&out->set, PH_STR("failedAt"), ph_str_of(out->failed_at.text));
    if (dead_letter->failed_records) {
        snprintf(out->failed_count, sizeof out->failed_count, "%zu", dead_letter->failed_count);
        offer(&out->set, PH_STR("failedCount"), ph_str_of(out->failed_count));
        offer(&out->set, PH_STR("failedRecords"),
              fit_records(dead_letter->failed_records, out->failed_records));
    }
    offer_schema(&out->set, dead_letter->message);
}

/* Adds the message's own attributes. If it was a dead letter before, the records that failed then
 * are left out, since they would be taken for those that failed now. */
static void offer_originals(struct attribute_set *set, const ph_message *message)
{
    bool failed_before =
        has_attribute(message->attributes, message->attribute_count, PH_STR("sourceMessageId"));
    for (size_t i = 0; i < message->attribute_count; i++) {
        ph_attribute each = message->attributes[i];
        bool lists_records =
            ph_str_is(each.name, "failedCount") || ph_str_is(each.name, "failedRecords");
        if (!(failed_before && lists_records))
            offer(set, each.name, each.value);
    }
}

/* Fills the set by priority. The reason is cut to leave room for the essentials. */
static void choose(struct attribute_set *set, const ph_message *message, ph_str reason,
                   const struct attribute_set *essential)
{
    ph_attribute error = {.name = PH_STR("errorMessage"),
                          .value = ph_str_cut(reason, MAX_VALUE_SIZE)};
    while (error.value.size > 0 && encoded_size(error) + essential->size > set->room)
        error.value = ph_str_cut(error.value, error.value.size - 1);
    offer(set, error.name, error.value);
    for (size_t i = 0; i < essential->count; i++)
        offer(set, essential->chosen[i].name, essential->chosen[i].value);
    offer(set, PH_STR("sourceMessageId"), message->id);
    offer_originals(set, message);
}

static void add_message(ph_buf *out, ph_str data, const struct attribute_set *set)
{
    size_t size = ph_proto_bytes_size(data.size) + set->size;
    ph_buf_reserve(out, ph_proto_bytes_size(size));
    ph_proto_add_head(out, PUBLISH_MESSAGE, size);
    ph_proto_add_bytes(out, MESSAGE_DATA, data);
    for (size_t i = 0; i < set->count; i++)
        ph_proto_add_entry(out, MESSAGE_ATTRIBUTE, set->chosen[i].name, set->chosen[i].value);
}

/* The size of the request if the dead letter were added without attributes. */
static size_t size_with_payload(const ph_buf *request, const ph_dead_letter *dead_letter)
{
    return request->size + MESSAGE_HEAD_SIZE + ph_proto_bytes_size(dead_letter->message->data.size);
}

/* The room for the attributes of a dead letter that has a request of `size` bytes to itself. */
static size_t room_when_alone(size_t size, const struct attribute_set *essential)
{
    bool safe = size + essential->size + MIN_ERROR_SIZE <= SAFE_REQUEST_SIZE;
    return (safe ? SAFE_REQUEST_SIZE : MAX_REQUEST_SIZE) - size;
}

/* Only a dead letter that goes `alone` gives up attributes to fit. */
static void add_dead_letter(ph_buf *out, const ph_dead_letter *dead_letter, bool alone)
{
    ph_buf escaped = {0};
    ph_str reason = ph_str_of(dead_letter->reason);
    if (!ph_is_utf8(reason)) {
        ph_buf_add_printable(&escaped, reason);
        reason = ph_buf_str(&escaped);
    }
    struct essentials essential;
    gather_essentials(&essential, dead_letter);
    struct attribute_set set = {
        .room =
            alone ? room_when_alone(size_with_payload(out, dead_letter), &essential.set) : SIZE_MAX,
    };
    choose(&set, dead_letter->message, reason, &essential.set);
    add_message(out, dead_letter->message->data, &set);
    ph_buf_done(&escaped);
}

bool publish_request_encode(ph_buf *out, const char *topic, const ph_dead_letter *dead_letters,
                            size_t count)
{
    size_t limit = count == 1 ? MAX_REQUEST_SIZE : SAFE_REQUEST_SIZE;
    ph_proto_add_bytes(out, REQUEST_RESOURCE, ph_str_of(topic));
    for (size_t i = 0; i < count; i++) {
        if (i == MAX_MESSAGES || size_with_payload(out, &dead_letters[i]) > limit)
            return false;
        add_dead_letter(out, &dead_letters[i], count == 1);
    }
    return out->size <= limit;
}
