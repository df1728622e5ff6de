/* These only read addresses; nothing is dialled. */
#include "pubsub/grpc/socket.h"
#include "suites.h"

#include <stdlib.h>

static const struct {
    const char *written, *authority, *host;
} good[] = {
    {"localhost:8085", "localhost:8085", "localhost"},
    {"http://127.0.0.1:8085/", "127.0.0.1:8085", "127.0.0.1"},
    {" localhost:8085\r", "localhost:8085", "localhost"},
    {"[::1]:8085", "[::1]:8085", "::1"},
    {"::1:8085", "[::1]:8085", "::1"},
};

static const char *const bad[] = {
    "localhost",    "localhost:",          ":8085",          "localhost:0", "localhost:65536",
    "localhost:8x", "https://localhost:1", "me@localhost:1", "[]:1",        " ",
};

START_TEST(the_emulator_wins_and_has_no_tls_or_proxy)
{
    setenv("PUBSUB_EMULATOR_HOST", good[_i].written, 1);
    setenv("https_proxy", "http://127.0.0.1:1", 1);
    struct grpc_endpoint endpoint;
    ph_error error;
    ck_assert(grpc_endpoint_init(&endpoint, "localhost:1", NULL, &error));
    ck_assert_str_eq(endpoint.authority, good[_i].authority);
    ck_assert_str_eq(endpoint.host, good[_i].host);
    ck_assert_str_eq(endpoint.proxy, "");
    ck_assert_ptr_null(endpoint.tls);
    grpc_endpoint_done(&endpoint);
}

START_TEST(a_bad_address_names_its_variable)
{
    setenv("PUBSUB_EMULATOR_HOST", bad[_i], 1);
    struct grpc_endpoint endpoint;
    ph_error error;
    ck_assert(!grpc_endpoint_init(&endpoint, NULL, NULL, &error));
    ck_assert_str_eq(error.text, "PUBSUB_EMULATOR_HOST must be HOST:PORT");
    grpc_endpoint_done(&endpoint);
}

START_TEST(an_empty_variable_leaves_tls_on)
{
    setenv("PUBSUB_EMULATOR_HOST", "", 1);
    struct grpc_endpoint endpoint;
    ph_error error;
    ck_assert(grpc_endpoint_init(&endpoint, "localhost:1", NULL, &error));
    ck_assert_str_eq(endpoint.authority, "localhost:1");
    ck_assert_int_eq(SSL_CTX_get_verify_mode(endpoint.tls), SSL_VERIFY_PEER);
    grpc_endpoint_done(&endpoint);
}

TCase *endpoint_tests(void)
{
    TCase *tests = tcase_create("endpoint");
    tcase_add_loop_test(tests, the_emulator_wins_and_has_no_tls_or_proxy, 0, PH_COUNT(good));
    tcase_add_loop_test(tests, a_bad_address_names_its_variable, 0, PH_COUNT(bad));
    tcase_add_test(tests, an_empty_variable_leaves_tls_on);
    return tests;
}
