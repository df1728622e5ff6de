/* These only read a credentials file. They have no endpoint, and the loop never turns. */
#include "pubsub/credentials/credentials.h"
#include "pubsub/credentials/flow.h"
#include "suites.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define USER "'type':'authorized_user','client_id':'c','client_secret':'s','refresh_token':'r'"
#define LOCAL ",'token_uri':'http://127.0.0.1:1'"
#define FOREIGN ",'universe_domain':'example.test'"

static const struct {
    const char *file;
    bool any_universe;
    const char *error; /* NULL: it is taken */
} files[] = {
    {"{" USER LOCAL ",'universe_domain':'googleapis.com'}", false, NULL},
    {"{" USER LOCAL FOREIGN "}", true, NULL},
    {"{" USER LOCAL FOREIGN "}", false, "is example.test, not googleapis.com; set pubsubEndpoint"},
    {"{" USER FOREIGN "}", true, "token_uri is missing"},
    {"{'type':'impersonated_service_account','source_credentials':{" USER LOCAL FOREIGN "},"
     "'service_account_impersonation_url':'http://127.0.0.1:1'}",
     false, "is example.test"},
};

START_TEST(a_foreign_universe_needs_an_endpoint_of_its_own)
{
    int fd = memfd_create("credentials", 0);
    for (const char *at = files[_i].file; *at; at++)
        dprintf(fd, "%c", *at == '\'' ? '"' : *at);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    ph_loop *loop = ph_loop_new();
    ph_error error = {0};
    struct credentials *found = credentials_find(loop, NULL, path, files[_i].any_universe, &error);
    ck_assert_msg(!found == (files[_i].error != NULL), "%s", error.text);
    if (!found)
        assert_contains(error.text, files[_i].error);
    credentials_free(found);
    ph_loop_free(loop);
    close(fd);
}

START_TEST(a_file_loses_its_white_space_but_not_its_zeros)
{
    assert_bytes_equal(auth_trim_file(PH_STR("\xef\xbb\xbf token\r\n")), PH_STR("token"));
    assert_bytes_equal(auth_trim_file(PH_STR("tok\0\0\n")), PH_STR("tok\0\0"));
}

TCase *universe_tests(void)
{
    TCase *tests = tcase_create("universe");
    tcase_add_loop_test(tests, a_foreign_universe_needs_an_endpoint_of_its_own, 0, PH_COUNT(files));
    tcase_add_test(tests, a_file_loses_its_white_space_but_not_its_zeros);
    return tests;
}
