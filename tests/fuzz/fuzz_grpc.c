/* What a Pub/Sub server sends. The first byte gives the size of the pieces in which the rest
 * arrives. That is read as a stream of responses, as trailers, and as a status's details. */
#include "pubhouse/base/protobuf.h"
#include "pubsub/id_list.h"
#include "pubsub/publish_request.h"
#include "pubsub/pull_parser.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* Whatever can be received can be dead-lettered, with its exact bytes. */
static void republish(const ph_message *message, ph_buf *trace)
{
    ph_buf request = {0};
    ph_dead_letter dead_letter = {.message = message, .reason = "reason"};
    require(publish_request_encode(&request, "topic", &dead_letter, 1));
    ph_str published = ph_proto_find(ph_buf_str(&request), 2).bytes;
    require(ph_str_equal(ph_proto_find(published, 1).bytes, message->data));
    ph_buf_add_sized(trace, published);
    ph_buf_done(&request);
}

/* Adds all that the parser has whole to `trace`. False if it is broken. */
static bool parse_all(struct pull_parser *parser, ph_buf *trace)
{
    for (enum pull_state state; (state = pull_parser_next(parser)) != PULL_INCOMPLETE;) {
        ph_delivery delivery;
        if (state == PULL_RESPONSE_END) {
            ph_buf_add_varint(trace, parser->response.messages);
            ph_buf_add_byte(trace, parser->response.properties.exactly_once);
            ph_buf_add_byte(trace, parser->response.properties.ordered);
        } else if (state == PULL_MESSAGE && pull_parser_take(parser, &delivery)) {
            ph_buf_add_sized(trace, delivery.ack_id);
            ph_buf_add_sized(trace, delivery.message.ordering_key);
            ph_buf_add_varint(trace, (uint64_t)delivery.message.publish_time_ns);
            republish(&delivery.message, trace);
        } else {
            ph_buf_add_str(trace, PH_STR("broken"));
            return false;
        }
    }
    require(parser->wanted <= MAX_RECEIVED_SIZE);
    return true;
}

static ph_buf read_stream(ph_str bytes, size_t piece)
{
    struct pull_parser parser = {0};
    ph_buf trace = {0};
    bool valid = true;
    for (size_t at = 0; valid && at < bytes.size; at += piece) {
        pull_parser_add(&parser, (ph_str){bytes.data + at, PH_MIN(piece, bytes.size - at)});
        pull_parser_resize(&parser, 0); /* so that the sanitizer sees a read beyond the bytes */
        valid = parse_all(&parser, &trace);
    }
    pull_parser_done(&parser);
    return trace;
}

static void check_stream(ph_str bytes, size_t piece)
{
    ph_buf whole = read_stream(bytes, bytes.size);
    ph_buf in_pieces = read_stream(bytes, piece);
    require(ph_str_equal(ph_buf_str(&whole), ph_buf_str(&in_pieces)));
    ph_buf_done(&whole);
    ph_buf_done(&in_pieces);
}

static void check_trailers(ph_str value)
{
    static const char *const names[] = {":status", "grpc-status", "grpc-message",
                                        "grpc-status-details-bin"};
    struct grpc_headers headers = {0};
    for (size_t i = 0; i < PH_COUNT(names); i++)
        grpc_headers_add(&headers, ph_str_of(names[i]), value);
    struct grpc_status status;
    grpc_headers_to_status(&headers, &status);
    require(status.code != GRPC_OK || (value.size > 0 && value.data[0] == '0'));
    require(!strpbrk(status.cause.text, "\r\n\x1b"));
    require(status.details.size <= value.size);
    ph_buf_done(&status.details);
}

static void check_id_results(ph_str details)
{
    struct grpc_status status = {.code = GRPC_UNAVAILABLE};
    ph_buf_add_str(&status.details, details);
    struct id_list list = id_list_for_acks("subscription");
    id_list_add(&list, PH_STR("a"), 0);
    id_list_add(&list, PH_STR("b"), 1);
    struct id_list accepted = {0};
    struct id_list refused = {0};
    if (id_list_apply_results(&list, &status, &accepted, &refused))
        require(accepted.count == 0 && list.count + refused.count == 2); /* the call failed */
    else
        require(list.count == 2);
    id_list_done(&list);
    id_list_done(&accepted);
    id_list_done(&refused);
    ph_buf_done(&status.details);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    ph_str bytes = {(const char *)data + 1, size - 1};
    check_stream(bytes, (size_t)data[0] + 1);
    check_trailers(bytes);
    check_id_results(bytes);
    return 0;
}
