#include "fake_service.h"
#include "pubhouse/base/protobuf.h"
#include "pubhouse/pubsub.h"
#include "pubsub/suites.h"

#define NAME "projects/p/schemas/s"

static ph_schema_client *client;
static ph_buf answer; /* what the callback got, as text */

static void set_up(void)
{
    fake_service_set_up();
    client = ph_schema_client_new(&fake_pubsub);
}

static void tear_down(void)
{
    ph_schema_client_free(client);
    fake_service_tear_down();
    ph_buf_done(&answer);
}

static void note_error(bool has_failed, const char *error)
{
    ph_buf_printf(&answer, "%s: %s", has_failed ? "failed" : "none", error);
}

static void on_fetched(void *context, const ph_revision_answer *schema)
{
    (void)context;
    if (schema->kind != PH_REVISION_FOUND)
        note_error(schema->kind >= PH_REVISION_DENIED, schema->error);
    else
        ph_buf_printf(&answer, "%s %.*s %s", schema->format == PH_FORMAT_AVRO ? "avro" : "protobuf",
                      (int)schema->definition.size, schema->definition.data,
                      schema->root_message ? schema->root_message : "-");
}

static void on_found(void *context, const ph_topic_answer *schema)
{
    (void)context;
    if (schema->kind != PH_TOPIC_HAS_SCHEMA)
        note_error(schema->kind == PH_TOPIC_UNREADABLE, schema->error);
    else
        ph_buf_printf(&answer, "%.*s %zu", (int)schema->name.size, schema->name.data,
                      schema->revision.size);
}

typedef struct {
    enum grpc_code code;
    ph_str response;
    const char *answer;
} reply_case;

static void assert_answer(const reply_case *reply)
{
    end_call(open_calls, &(struct grpc_status){.code = reply->code, .cause = {"CAUSE"}},
             reply->response);
    assert_contains(ph_buf_text(&answer), reply->answer);
}

static const reply_case schema_replies[] = {
    {GRPC_OK, BYTES("\x10\x02\x1a\x02{}"), "avro {} -"},
    {GRPC_OK, BYTES("\x10\x01\x1a\x04text"), "protobuf text -"},
    {GRPC_OK, BYTES("\x10\x01\x42\x0a\x0a\x03p.M\x12\x03set"), "protobuf set p.M"},
    {GRPC_OK, BYTES("\x10\x02"), "failed: the schema " NAME "@r1 came without"},
    {GRPC_OK, BYTES("\x10\x03\x1a\x02{}"), "failed: the schema " NAME "@r1 came without"},
    {GRPC_OK, BYTES("\x10\x02\x1a\x7f{}"), "failed: the schema " NAME "@r1 came without"},
    {GRPC_NOT_FOUND, {0}, "none: the schema " NAME "@r1 does not exist (CAUSE)"},
    {GRPC_INVALID_ARGUMENT, {0}, "none: the schema " NAME "@r1 does not exist (CAUSE)"},
    {GRPC_PERMISSION_DENIED,
     {0},
     "failed: no permission to read the schema " NAME "@r1 (CAUSE); grant roles/pubsub.viewer"},
    {GRPC_UNAVAILABLE, {0}, "failed: cannot read the schema " NAME "@r1: CAUSE"},
};

START_TEST(a_revision_is_fetched_in_full)
{
    ph_schema_client_fetch_any(client, PH_STR(NAME), PH_STR("r1"), on_fetched, NULL);
    ck_assert_str_eq(open_calls->spec.method, "SchemaService/GetSchema");
    assert_bytes_equal(open_calls->spec.request, PH_STR("\x0a\x17" NAME "@r1\x10\x02"));
    assert_answer(&schema_replies[_i]);
}

static const reply_case port_replies[] = {
    {GRPC_OK, BYTES("\x10\x02\x1a\x02{}"), "avro {} -"},
    {GRPC_OK, BYTES("\x10\x01\x1a\x04text"),
     "failed: the topic's schema needs payloadFormat: protobuf"},
};

START_TEST(the_port_takes_only_the_payload_format)
{
    fake_pubsub.settings.payload_format = PH_FORMAT_AVRO;
    ph_schema_port port = ph_schema_client_port(client);
    port.fetch(port.context, PH_STR(NAME), PH_STR("r1"), on_fetched, NULL);
    assert_answer(&port_replies[_i]);
}

static const struct {
    ph_str name, revision;
    const char *answer;
} bad_names[] = {
    {BYTES("_deleted-schema_"), BYTES("r1"), "none: the schema has been deleted"},
    {BYTES(NAME), BYTES("_deleted-schema-revision_"), "none: the revision of the schema " NAME},
    {{0}, {0}, "none: the schema's name"},
    {BYTES("s"), BYTES("r1"), "none: the schema's name"},
    {BYTES("projects/p/schemas/"), BYTES("r1"), "none: the schema's name"},
    {BYTES("projects/p/topics/t"), {0}, "none: the schema's name"},
    {BYTES(NAME "@r2"), BYTES("r1"), "none: the schema's name"},
    {BYTES(NAME "\0x"), BYTES("r1"), "none: the schema's name"},
    {BYTES(NAME "\xff"), BYTES("r1"), "none: the schema's name"},
    {BYTES(NAME), BYTES("r1\r\nx: y"), "none: the schema's name"},
};

START_TEST(a_name_that_cannot_exist_is_answered_from_the_loop_without_a_call)
{
    ph_schema_client_fetch_any(client, bad_names[_i].name, bad_names[_i].revision, on_fetched,
                               NULL);
    ck_assert(!open_calls && answer.size == 0);
    run_due();
    assert_contains(ph_buf_text(&answer), bad_names[_i].answer);
}

START_TEST(freeing_the_client_cancels_its_calls)
{
    ph_schema_client_fetch_any(client, PH_STR(NAME), (ph_str){0}, on_fetched, NULL);
    ph_schema_client_fetch_any(client, PH_STR("bad"), (ph_str){0}, on_fetched, NULL);
    ph_schema_client_read_topic(client, on_found, NULL);
    ph_schema_client_free(client);
    client = NULL;
    run_due();
    ck_assert(!open_calls && answer.size == 0);
}

static const reply_case topic_replies[] = {
    {GRPC_OK, BYTES("\x32\x05\x0a\x01S\x10\x01"), "S 0"},
    {GRPC_OK, BYTES("\x32\x09\x0a\x01S\x10\x02\x22\x02r1"), "S 2"},
    {GRPC_OK, BYTES("\x0a\x01T"), "none: the topic T has no schema"},
    {GRPC_PERMISSION_DENIED, {0}, "failed: no permission to read the topic T"},
};

START_TEST(the_subscription_leads_to_its_topics_schema)
{
    ph_schema_client_read_topic(client, on_found, NULL);
    end_call(open_calls, &(struct grpc_status){0}, PH_STR("\x12\x01T"));
    assert_bytes_equal(open_calls->spec.request, PH_STR("\x0a\x01T"));
    assert_answer(&topic_replies[_i]);
}

static const reply_case subscription_replies[] = {
    {GRPC_PERMISSION_DENIED, {0}, "failed: no permission to read the subscription"},
    {GRPC_OK, BYTES("\x12\x0f_deleted-topic_"), "failed: the topic of " SUBSCRIPTION},
};

START_TEST(a_subscription_that_leads_nowhere_is_named)
{
    ph_schema_client_read_topic(client, on_found, NULL);
    assert_answer(&subscription_replies[_i]);
}

TCase *schema_tests(void)
{
    TCase *tests = tcase_create("schemas");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_revision_is_fetched_in_full, 0, PH_COUNT(schema_replies));
    tcase_add_loop_test(tests, a_name_that_cannot_exist_is_answered_from_the_loop_without_a_call, 0,
                        PH_COUNT(bad_names));
    tcase_add_loop_test(tests, the_port_takes_only_the_payload_format, 0, PH_COUNT(port_replies));
    tcase_add_test(tests, freeing_the_client_cancels_its_calls);
    tcase_add_loop_test(tests, the_subscription_leads_to_its_topics_schema, 0,
                        PH_COUNT(topic_replies));
    tcase_add_loop_test(tests, a_subscription_that_leads_nowhere_is_named, 0,
                        PH_COUNT(subscription_replies));
    return tests;
}
