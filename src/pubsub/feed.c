#include "feed.h"

#include "fields.h"
#include "proto.h"
#include "status.h"

#define NANOS_PER_SECOND 1000000000U

void ph_feed_done(ph_feed *feed)
{
    ph_buf_done(&feed->bytes);
    ph_buf_done(&feed->attributes);
    *feed = (ph_feed){0};
}

static void drop_taken(ph_feed *feed)
{
    if (feed->taken == 0)
        return;
    feed->bytes.size -= feed->taken;
    memmove(feed->bytes.data, feed->bytes.data + feed->taken, feed->bytes.size);
    feed->taken = 0;
}

void ph_feed_add(ph_feed *feed, ph_str bytes)
{
    /* What waits is moved to the front if that is cheap, or the only way to avoid growing. */
    if (ph_feed_size(feed) <= feed->taken || feed->bytes.capacity - feed->bytes.size <= bytes.size)
        drop_taken(feed);
    ph_buf_add_str(&feed->bytes, bytes);
}

void ph_feed_resize(ph_feed *feed, size_t capacity)
{
    drop_taken(feed);
    feed->bytes.capacity = PH_MAX(capacity, feed->bytes.size) + 1;
    feed->bytes.data = ph_resize(feed->bytes.data, feed->bytes.capacity, 1);
}

static void pass_field(ph_feed *feed)
{
    feed->taken += feed->wanted;
    feed->response_left -= feed->wanted;
    feed->wanted = 0;
}

static void note_properties(ph_response_summary *response, ph_str properties)
{
    response->has_properties = true;
    response->properties = (ph_properties){
        .exactly_once = ph_proto_find(properties, PROPERTIES_EXACTLY_ONCE).integer != 0,
        .ordered = ph_proto_find(properties, PROPERTIES_ORDERED).integer != 0,
    };
}

static ph_feed_state next_in_response(ph_feed *feed)
{
    while (feed->response_left > 0) {
        ph_str input = {feed->bytes.data + feed->taken,
                        PH_MIN(ph_feed_size(feed), feed->response_left)};
        ph_proto_field field;
        size_t head = ph_proto_read_head(input, &field);
        if (head == 0)
            return input.size < PH_MIN(feed->response_left, PH_PROTO_MAX_HEAD) ? PH_FEED_HUNGRY
                                                                               : PH_FEED_BROKEN;
        size_t size = head + field.bytes.size;
        if (size > PH_MIN(feed->response_left, PH_MAX_RECEIVED_SIZE))
            return PH_FEED_BROKEN;
        feed->wanted = size;
        if (size > input.size)
            return PH_FEED_HUNGRY;
        if (field.number == PULLED_MESSAGE) {
            feed->message = field.bytes;
            return PH_FEED_MESSAGE;
        }
        if (field.number == PULLED_PROPERTIES)
            note_properties(&feed->response, field.bytes);
        pass_field(feed);
    }
    feed->in_response = false;
    return PH_FEED_RESPONSE_END;
}

ph_feed_state ph_feed_next(ph_feed *feed)
{
    if (!feed->in_response) {
        if (ph_feed_size(feed) < PH_GRPC_PREFIX_SIZE)
            return PH_FEED_HUNGRY;
        if (!ph_grpc_read_prefix(feed->bytes.data + feed->taken, &feed->response_left))
            return PH_FEED_BROKEN;
        feed->taken += PH_GRPC_PREFIX_SIZE;
        feed->in_response = true;
        feed->response = (ph_response_summary){0};
    }
    return next_in_response(feed);
}

static bool read_time(ph_str encoded, int64_t *nanoseconds)
{
    uint64_t seconds = 0;
    uint64_t nanos = 0;
    ph_proto_reader reader = {.rest = encoded};
    for (ph_proto_field field; ph_proto_next(&reader, &field);) {
        if (field.number == TIMESTAMP_SECONDS)
            seconds = field.integer;
        else if (field.number == TIMESTAMP_NANOS)
            nanos = field.integer;
    }
    *nanoseconds = (int64_t)(seconds * NANOS_PER_SECOND + nanos);
    return !reader.broken;
}

static bool read_attribute(ph_str encoded, ph_buf *attributes)
{
    ph_attribute attribute;
    if (!ph_proto_read_entry(encoded, &attribute.name, &attribute.value))
        return false;
    ph_buf_add(attributes, &attribute, sizeof attribute);
    return true;
}

static bool read_message(ph_str encoded, ph_buf *attributes, ph_message *message)
{
    attributes->size = 0;
    bool sound = true;
    ph_proto_reader reader = {.rest = encoded};
    for (ph_proto_field field; sound && ph_proto_next(&reader, &field);) {
        if (field.number == MESSAGE_DATA)
            message->data = field.bytes;
        else if (field.number == MESSAGE_ATTRIBUTE)
            sound = read_attribute(field.bytes, attributes);
        else if (field.number == MESSAGE_ID)
            message->id = field.bytes;
        else if (field.number == MESSAGE_PUBLISH_TIME)
            sound = read_time(field.bytes, &message->publish_time_ns);
        else if (field.number == MESSAGE_ORDERING_KEY)
            message->ordering_key = field.bytes;
    }
    message->attributes = (const void *)attributes->data;
    message->attribute_count = attributes->size / sizeof(ph_attribute);
    return sound && !reader.broken;
}

bool ph_feed_take(ph_feed *feed, ph_delivery *delivery)
{
    *delivery = (ph_delivery){0};
    ph_str message = {0};
    ph_proto_reader reader = {.rest = feed->message};
    for (ph_proto_field field; ph_proto_next(&reader, &field);) {
        if (field.number == RECEIVED_ACK_ID)
            delivery->ack_id = field.bytes;
        else if (field.number == RECEIVED_MESSAGE)
            message = field.bytes;
    }
    pass_field(feed);
    feed->response.messages++;
    return !reader.broken && read_message(message, &feed->attributes, &delivery->message);
}
