#include "pull_parser.h"

#include "fields.h"
#include "grpc/status.h"
#include "pubhouse/base/protobuf.h"

#define NANOS_PER_SECOND 1000000000U

void pull_parser_done(struct pull_parser *parser)
{
    ph_buf_done(&parser->bytes);
    ph_buf_done(&parser->attributes);
    *parser = (struct pull_parser){0};
}

static void drop_taken(struct pull_parser *parser)
{
    if (parser->taken == 0)
        return;
    parser->bytes.size -= parser->taken;
    memmove(parser->bytes.data, parser->bytes.data + parser->taken, parser->bytes.size);
    parser->taken = 0;
}

void pull_parser_add(struct pull_parser *parser, ph_str bytes)
{
    /* What waits is moved to the front if that is cheap, or the only way to avoid growing. */
    if (pull_parser_size(parser) <= parser->taken ||
        parser->bytes.capacity - parser->bytes.size <= bytes.size)
        drop_taken(parser);
    ph_buf_add_str(&parser->bytes, bytes);
}

void pull_parser_resize(struct pull_parser *parser, size_t capacity)
{
    drop_taken(parser);
    parser->bytes.capacity = PH_MAX(capacity, parser->bytes.size) + 1;
    parser->bytes.data = ph_resize(parser->bytes.data, parser->bytes.capacity, 1);
}

ph_buf pull_parser_detach(struct pull_parser *parser)
{
    ph_buf detached = parser->bytes;
    parser->bytes = (ph_buf){0};
    ph_buf_add(&parser->bytes, detached.data + parser->taken, detached.size - parser->taken);
    parser->taken = 0;
    return detached;
}

static void pass_field(struct pull_parser *parser)
{
    parser->taken += parser->wanted;
    parser->response_left -= parser->wanted;
    parser->wanted = 0;
}

static void note_properties(struct pull_response *response, ph_str properties)
{
    response->has_properties = true;
    response->properties = (ph_properties){
        .exactly_once = ph_proto_find(properties, PROPERTIES_EXACTLY_ONCE).integer != 0,
        .ordered = ph_proto_find(properties, PROPERTIES_ORDERED).integer != 0,
    };
}

static enum pull_state next_in_response(struct pull_parser *parser)
{
    while (parser->response_left > 0) {
        ph_str input = {parser->bytes.data + parser->taken,
                        PH_MIN(pull_parser_size(parser), parser->response_left)};
        ph_proto_field field;
        size_t head = ph_proto_read_head(input, &field);
        if (head == 0)
            return input.size < PH_MIN(parser->response_left, PH_PROTO_MAX_HEAD) ? PULL_INCOMPLETE
                                                                                 : PULL_MALFORMED;
        size_t size = head + field.bytes.size;
        if (size > PH_MIN(parser->response_left, MAX_RECEIVED_SIZE))
            return PULL_MALFORMED;
        parser->wanted = size;
        if (size > input.size)
            return PULL_INCOMPLETE;
        if (field.number == PULLED_MESSAGE) {
            parser->message = field.bytes;
            return PULL_MESSAGE;
        }
        if (field.number == PULLED_PROPERTIES)
            note_properties(&parser->response, field.bytes);
        pass_field(parser);
    }
    parser->in_response = false;
    return PULL_RESPONSE_END;
}

enum pull_state pull_parser_next(struct pull_parser *parser)
{
    if (!parser->in_response) {
        if (pull_parser_size(parser) < GRPC_PREFIX_SIZE)
            return PULL_INCOMPLETE;
        if (!grpc_read_prefix(parser->bytes.data + parser->taken, &parser->response_left))
            return PULL_MALFORMED;
        parser->taken += GRPC_PREFIX_SIZE;
        parser->in_response = true;
        parser->response = (struct pull_response){0};
    }
    return next_in_response(parser);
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
    return !reader.problem;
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
    bool valid = true;
    ph_proto_reader reader = {.rest = encoded};
    for (ph_proto_field field; valid && ph_proto_next(&reader, &field);) {
        if (field.number == MESSAGE_DATA)
            message->data = field.bytes;
        else if (field.number == MESSAGE_ATTRIBUTE)
            valid = read_attribute(field.bytes, attributes);
        else if (field.number == MESSAGE_ID)
            message->id = field.bytes;
        else if (field.number == MESSAGE_PUBLISH_TIME)
            valid = read_time(field.bytes, &message->publish_time_ns);
        else if (field.number == MESSAGE_ORDERING_KEY)
            message->ordering_key = field.bytes;
    }
    message->attributes = (const void *)attributes->data;
    message->attribute_count = attributes->size / sizeof(ph_attribute);
    return valid && !reader.problem;
}

bool pull_parser_take(struct pull_parser *parser, ph_delivery *delivery)
{
    *delivery = (ph_delivery){0};
    ph_str message = {0};
    ph_proto_reader reader = {.rest = parser->message};
    for (ph_proto_field field; ph_proto_next(&reader, &field);) {
        if (field.number == RECEIVED_ACK_ID)
            delivery->ack_id = field.bytes;
        else if (field.number == RECEIVED_MESSAGE)
            message = field.bytes;
    }
    pass_field(parser);
    parser->response.messages++;
    return !reader.problem && read_message(message, &parser->attributes, &delivery->message);
}
