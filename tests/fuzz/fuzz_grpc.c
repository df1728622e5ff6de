/* What a Pub/Sub server sends. The first byte gives the size of the pieces in which the rest
 * arrives. That is read as a stream of responses, as trailers, and as a status's details. */
#include "pubsub/feed.h"
#include "pubsub/id_list.h"
#include "pubsub/letters.h"
#include "pubsub/proto.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* Whatever can be received can be dead-lettered, with its exact bytes. */
static void republish(const ph_message *message, ph_buf *story)
{
    ph_buf request = {0};
    ph_dead_letter letter = {.message = message, .reason = "reason"};
    require(ph_letters_encode(&request, "topic", &letter, 1));
    ph_str published = ph_proto_find(ph_buf_str(&request), 2).bytes;
    require(ph_str_equal(ph_proto_find(published, 1).bytes, message->data));
    ph_buf_add_sized(story, published);
    ph_buf_done(&request);
}

/* Adds all that the feed has whole to `story`. False if it is broken. */
static bool tell(ph_feed *feed, ph_buf *story)
{
    for (ph_feed_state state; (state = ph_feed_next(feed)) != PH_FEED_HUNGRY;) {
        ph_delivery delivery;
        if (state == PH_FEED_RESPONSE_END) {
            ph_buf_add_varint(story, feed->response.messages);
            ph_buf_add_byte(story, feed->response.properties.exactly_once);
            ph_buf_add_byte(story, feed->response.properties.ordered);
        } else if (state == PH_FEED_MESSAGE && ph_feed_take(feed, &delivery)) {
            ph_buf_add_sized(story, delivery.ack_id);
            ph_buf_add_sized(story, delivery.message.ordering_key);
            ph_buf_add_varint(story, (uint64_t)delivery.message.publish_time_ns);
            republish(&delivery.message, story);
        } else {
            ph_buf_add_str(story, PH_STR("broken"));
            return false;
        }
    }
    require(feed->wanted <= PH_MAX_RECEIVED_SIZE);
    return true;
}

static ph_buf read_stream(ph_str bytes, size_t piece)
{
    ph_feed feed = {0};
    ph_buf story = {0};
    bool sound = true;
    for (size_t at = 0; sound && at < bytes.size; at += piece) {
        ph_feed_add(&feed, (ph_str){bytes.data + at, PH_MIN(piece, bytes.size - at)});
        ph_feed_resize(&feed, 0); /* so that the sanitizer sees a read beyond the bytes */
        sound = tell(&feed, &story);
    }
    ph_feed_done(&feed);
    return story;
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
    ph_headers headers = {0};
    for (size_t i = 0; i < PH_COUNT(names); i++)
        ph_headers_add(&headers, ph_str_of(names[i]), value);
    ph_status status;
    ph_headers_conclude(&headers, &status);
    require(status.code != PH_GRPC_OK || (value.size > 0 && value.data[0] == '0'));
    require(!strpbrk(status.cause.text, "\r\n\x1b"));
    require(status.details.size <= value.size);
    ph_buf_done(&status.details);
}

static void check_verdicts(ph_str details)
{
    ph_status status = {.code = PH_GRPC_UNAVAILABLE};
    ph_buf_add_str(&status.details, details);
    ph_id_list list = ph_id_list_for_acks("subscription");
    ph_id_list_add(&list, PH_STR("a"));
    ph_id_list_add(&list, PH_STR("b"));
    size_t refused;
    ph_id_list_sift(&list, &status, &refused);
    require(list.count + refused == 2); /* after a failed call, none counts as acknowledged */
    ph_buf_done(&list.encoded);
    ph_buf_done(&status.details);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    ph_str bytes = {(const char *)data + 1, size - 1};
    check_stream(bytes, (size_t)data[0] + 1);
    check_trailers(bytes);
    check_verdicts(bytes);
    return 0;
}
