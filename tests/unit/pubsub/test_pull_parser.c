#include "pubhouse/base/protobuf.h"
#include "pubsub/pull_parser.h"
#include "suites.h"

/* Two responses. The bytes are spelt out, so that the encoder cannot agree with a wrong decoder. */
/* clang-format off */
static const char stream[] =
    "\0\0\0\0\x4e"
    "\x0a\x2e"                                         /* a received message: */
    "\x0a\x02" "a1"                                    /* ack id */
    "\x12\x26"                                         /* message: */
    "\x0a\x03{\0}"                                     /* data */
    "\x12\x06\x0a\x01k\x12\x01v"                       /* attribute */
    "\x12\x03\x0a\x01" "e"                             /* attribute with no value */
    "\x1a\x02" "42"                                    /* id */
    "\x22\x0b\x08\x80\xe2\xcf\xaa\x06\x10\x95\x9a\xef\x3a" /* publish time */
    "\x2a\x01K"                                        /* ordering key */
    "\x18\x03"                                         /* delivery attempt */
    "\x7d" "1234" "\x79" "12345678" "\xf8\x07\x01"     /* unknown fields of each kind */
    "\x22\x04\x08\x01\x10\x01"                         /* properties */
    "\x0a\x05\x12\x00\x0a\x01" "b"                     /* an empty message, its ack id last */
    "\0\0\0\0\0";                                      /* the answer to a keep-alive */
/* clang-format on */

static void tell_message(ph_buf *trace, const ph_delivery *delivery)
{
    const ph_message *message = &delivery->message;
    const ph_str parts[] = {delivery->ack_id, message->id, message->ordering_key, message->data};
    for (size_t i = 0; i < PH_COUNT(parts); i++) {
        ph_buf_add_printable(trace, parts[i]);
        ph_buf_add_byte(trace, '|');
    }
    for (size_t i = 0; i < message->attribute_count; i++) {
        ph_buf_add_str(trace, message->attributes[i].name);
        ph_buf_add_byte(trace, '=');
        ph_buf_add_str(trace, message->attributes[i].value);
        ph_buf_add_byte(trace, '|');
    }
    ph_buf_printf(trace, "%lld ", (long long)message->publish_time_ns);
}

/* Describes all that the parser has whole. False if it is malformed. */
static bool parse_all(ph_buf *trace, struct pull_parser *parser)
{
    for (enum pull_state state; (state = pull_parser_next(parser)) != PULL_INCOMPLETE;) {
        ph_delivery delivery;
        if (state == PULL_RESPONSE_END)
            ph_buf_printf(trace, "end(%zu,%d,%d) ", parser->response.messages,
                          parser->response.properties.exactly_once,
                          parser->response.properties.ordered);
        else if (state == PULL_MESSAGE && pull_parser_take(parser, &delivery))
            tell_message(trace, &delivery);
        else
            return false;
    }
    return true;
}

START_TEST(pieces_of_any_size_give_the_same_messages)
{
    const size_t size = sizeof stream - 1;
    for (size_t piece = 1; piece <= size; piece++) {
        struct pull_parser parser = {0};
        ph_buf trace = {0};
        for (size_t at = 0; at < size; at += piece) {
            pull_parser_add(&parser, (ph_str){stream + at, PH_MIN(piece, size - at)});
            ck_assert(parse_all(&trace, &parser));
        }
        ck_assert_str_eq(ph_buf_text(&trace), "a1|42|K|{\\x00}|k=v|e=|1700000000123456789 "
                                              "b||||0 end(2,1,1) end(0,0,0) ");
        ck_assert_uint_eq(pull_parser_size(&parser), 0);
        ph_buf_done(&trace);
        pull_parser_done(&parser);
    }
}

static const ph_str broken[] = {
    BYTES("\x01\0\0\0\0"),                                 /* compressed */
    BYTES("<html>"),                                       /* not gRPC */
    BYTES("\0\0\0\0\x02\x0a\x01"),                         /* a field beyond its response */
    BYTES("\0\0\0\0\x01\x0a"),                             /* a tag alone */
    BYTES("\0\0\0\0\x02\x02\0"),                           /* field 0 */
    BYTES("\0\0\0\0\x02\x0b\x0c"),                         /* a group */
    BYTES("\0\x7f\0\0\0\x0a\x80\x80\x80\x10"),             /* a message of 32 MiB */
    BYTES("\0\0\0\0\x04\x0a\x02\x0a\x05"),                 /* an ack id beyond its message */
    BYTES("\0\0\0\0\x08\x0a\x06\x12\x04\x12\x02\x0a\x09"), /* likewise an attribute's name */
    BYTES("\0\0\0\0\x08\x0a\x06\x12\x04\x22\x02\x08\x80"), /* a time that is cut short */
};

START_TEST(malformed_bytes_deliver_nothing)
{
    struct pull_parser parser = {0};
    ph_buf trace = {0};
    pull_parser_add(&parser, broken[_i]);
    ck_assert(!parse_all(&trace, &parser));
    ck_assert_uint_eq(trace.size, 0);
    pull_parser_done(&parser);
}

START_TEST(a_large_message_is_announced_before_it_is_buffered)
{
    struct pull_parser parser = {0};
    pull_parser_add(&parser, PH_STR("\0\x01\0\0\0\x0a\x80\xad\xe2\x04"));
    ck_assert_int_eq(pull_parser_next(&parser), PULL_INCOMPLETE);
    ck_assert_uint_eq(parser.wanted, 10000005);
    ck_assert_uint_lt(parser.bytes.capacity, PH_MIB);
    pull_parser_done(&parser);
}

START_TEST(a_message_that_is_not_taken_survives_a_resize)
{
    struct pull_parser parser = {0};
    pull_parser_add(&parser, (ph_str){stream, sizeof stream - 1});
    ck_assert_int_eq(pull_parser_next(&parser), PULL_MESSAGE);
    pull_parser_resize(&parser, 0);
    ck_assert_int_eq(pull_parser_next(&parser), PULL_MESSAGE);
    ph_delivery delivery;
    ck_assert(pull_parser_take(&parser, &delivery));
    assert_bytes_equal(delivery.ack_id, PH_STR("a1"));
    pull_parser_done(&parser);
}

START_TEST(predicted_sizes_are_the_encoded_ones)
{
    static const char zeros[17000];
    ph_buf out = {0};
    for (size_t size = 0; size < sizeof zeros; size++) {
        out.size = 0;
        ph_proto_add_entry(&out, 2, PH_STR("key"), (ph_str){zeros, size});
        ck_assert_uint_eq(out.size, ph_proto_entry_size(3, size));
    }
    ph_buf_done(&out);
}

TCase *pull_parser_tests(void)
{
    TCase *tests = tcase_create("pull_parser");
    tcase_add_test(tests, pieces_of_any_size_give_the_same_messages);
    tcase_add_loop_test(tests, malformed_bytes_deliver_nothing, 0, PH_COUNT(broken));
    tcase_add_test(tests, a_large_message_is_announced_before_it_is_buffered);
    tcase_add_test(tests, a_message_that_is_not_taken_survives_a_resize);
    tcase_add_test(tests, predicted_sizes_are_the_encoded_ones);
    return tests;
}
