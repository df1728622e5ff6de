#include "pubhouse/base/protobuf.h"
#include "pubsub/id_list.h"
#include "suites.h"

#define INVALID "PERMANENT_FAILURE_INVALID_ACK_ID"
#define UNORDERED "TRANSIENT_FAILURE_UNORDERED_ACK_ID"

/* An id for each letter, which is also its tag. */
static void add_ids(struct id_list *list, const char *letters)
{
    for (; *letters; letters++)
        id_list_add(list, (ph_str){letters, 1}, (uint8_t)*letters);
}

static void add_result(ph_buf *error_info, ph_str id, const char *result)
{
    ph_proto_add_entry(error_info, 3, id, ph_str_of(result));
}

/* Takes over `error_info`. */
static struct grpc_status status_with(enum grpc_code code, ph_buf *error_info)
{
    ph_buf any = {0};
    ph_proto_add_bytes(&any, 1, PH_STR("type.googleapis.com/google.rpc.ErrorInfo"));
    ph_proto_add_bytes(&any, 2, ph_buf_str(error_info));
    struct grpc_status status = {.code = code};
    ph_proto_add_bytes(&status.details, 3, ph_buf_str(&any));
    ph_buf_done(&any);
    ph_buf_done(error_info);
    return status;
}

static void assert_and_free(struct id_list *list, size_t count, ph_str encoded)
{
    ck_assert_uint_eq(list->count, count);
    assert_bytes_equal(ph_buf_str(&list->encoded), encoded);
    id_list_done(list);
}

START_TEST(a_split_keeps_the_order_and_the_deadline)
{
    struct id_list list = id_list_for_leases("S", 600);
    add_ids(&list, "xyz");
    struct id_list later = id_list_split(&list);
    ck_assert(id_list_tag(&list, 1) == 'y' && id_list_tag(&later, 0) == 'z');
    assert_and_free(&list, 2, PH_STR("\x0a\x01S\x18\xd8\x04\x22\x01x\x22\x01y"));
    assert_and_free(&later, 1, PH_STR("\x0a\x01S\x18\xd8\x04\x22\x01z"));
}

static const size_t id_sizes[] = {1, 35, 200, 499, 524, 2000, 30000};
static const char any_id[600000];

static struct id_list full_list(size_t id_size, bool exactly_once)
{
    struct id_list list = id_list_for_acks("projects/p/subscriptions/s");
    while (id_list_fits(&list, 1, id_size, exactly_once))
        id_list_add(&list, (ph_str){any_id, id_size}, 0);
    return list;
}

START_TEST(a_full_request_is_within_the_limits_of_the_service)
{
    struct id_list list = full_list(id_sizes[_i], false);
    ck_assert_uint_le(list.count, 1000);
    ck_assert_uint_le(list.encoded.size, 524288);
    ck_assert(list.count == 1000 || list.encoded.size > 450000);
    id_list_done(&list);
}

START_TEST(results_on_a_full_request_fit_in_one_header)
{
    struct id_list list = full_list(id_sizes[_i], true);
    ph_buf error_info = {0};
    for (size_t i = 0; i < list.count; i++)
        add_result(&error_info, (ph_str){any_id, id_sizes[_i]}, UNORDERED);
    struct grpc_status status = status_with(GRPC_INVALID_ARGUMENT, &error_info);
    ck_assert_uint_le(status.details.size * 4 / 3, 64 * PH_KIB);
    ph_buf_done(&status.details);
    id_list_done(&list);
}

START_TEST(an_id_of_any_size_can_go_alone)
{
    struct id_list list = full_list(sizeof any_id, true);
    ck_assert_uint_eq(list.count, 1);
    id_list_done(&list);
}

static const struct {
    enum grpc_code code;
    size_t count;
    ph_str left;
} partial_failures[] = {
    {GRPC_INVALID_ARGUMENT, 1, BYTES("\x0a\x01S\x12\x01z")},
    {GRPC_UNAVAILABLE, 2, BYTES("\x0a\x01S\x12\x01x\x12\x01z")},
};

START_TEST(results_leave_the_ids_to_try_again)
{
    struct id_list list = id_list_for_acks("S");
    add_ids(&list, "xyz");
    ph_buf error_info = {0};
    add_result(&error_info, PH_STR("z"), UNORDERED);
    add_result(&error_info, PH_STR("y"), INVALID);
    struct grpc_status status = status_with(partial_failures[_i].code, &error_info);
    struct id_list accepted, refused;
    ck_assert(id_list_apply_results(&list, &status, &accepted, &refused));
    ck_assert_uint_eq(id_list_tag(&refused, 0), 'y');
    assert_and_free(&refused, 1, PH_STR("\x0a\x01S\x12\x01y"));
    ck_assert_uint_eq(accepted.count, 2 - list.count);
    id_list_done(&accepted);
    assert_and_free(&list, partial_failures[_i].count, partial_failures[_i].left);
    ph_buf_done(&status.details);
}

START_TEST(other_metadata_is_no_result)
{
    struct id_list list = id_list_for_acks("S");
    add_ids(&list, "x");
    ph_buf error_info = {0};
    add_result(&error_info, PH_STR("service"), "pubsub.googleapis.com");
    struct grpc_status status = status_with(GRPC_INVALID_ARGUMENT, &error_info);
    struct id_list accepted, refused;
    ck_assert(!id_list_apply_results(&list, &status, &accepted, &refused));
    assert_and_free(&list, 1, PH_STR("\x0a\x01S\x12\x01x"));
    ph_buf_done(&status.details);
}

TCase *id_list_tests(void)
{
    TCase *tests = tcase_create("id_list");
    tcase_add_test(tests, a_split_keeps_the_order_and_the_deadline);
    tcase_add_loop_test(tests, a_full_request_is_within_the_limits_of_the_service, 0,
                        PH_COUNT(id_sizes));
    tcase_add_loop_test(tests, results_on_a_full_request_fit_in_one_header, 0, PH_COUNT(id_sizes));
    tcase_add_test(tests, an_id_of_any_size_can_go_alone);
    tcase_add_loop_test(tests, results_leave_the_ids_to_try_again, 0, PH_COUNT(partial_failures));
    tcase_add_test(tests, other_metadata_is_no_result);
    return tests;
}
