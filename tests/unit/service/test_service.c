/* Several services on one loop. Their servers are sockets of this process, on loopback. */
#include "one_config.h"
#include "pubhouse/service.h"
#include "pubhouse/service/sources/subscription.h"
#include "runner.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define PATIENCE (60 * PH_SECOND)

static ph_loop *loop;
static ph_http *http;
static ph_timer *alarm_timer;

/* ---- A ClickHouse that answers only when it is told to ---- */

struct server {
    int listener;
    unsigned port;
    int connection; /* -1 until a client has come */
};

static struct server server_open(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, size), 0);
    ck_assert_int_eq(listen(listener, 8), 0);
    ck_assert_int_eq(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    return (struct server){.listener = listener, .port = ntohs(address.sin_port), .connection = -1};
}

/* As recv(): 0 once the client has hung up, and -1 if nothing has come. */
static ssize_t server_read(struct server *server)
{
    char bytes[65536];
    if (server->connection < 0)
        server->connection = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK);
    return server->connection < 0 ? -1 : recv(server->connection, bytes, sizeof bytes, 0);
}

static void server_refuse(const struct server *server)
{
    ph_str reply = PH_STR("HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n");
    ck_assert_int_eq(send(server->connection, reply.data, reply.size, MSG_NOSIGNAL),
                     (long)reply.size);
}

static void server_close(const struct server *server)
{
    if (server->connection >= 0)
        close(server->connection);
    close(server->listener);
}

/* ---- A source of one message, which brings its own table ---- */

struct tally {
    unsigned rows;
    unsigned acks;
    bool table_hangs;
    bool has_finished;
};

struct one_message {
    ph_message_source source;
    struct tally *tally;
    ph_table_info info;
    ph_message_schema *no_schema;
};

static void describe(void *context, ph_ms unconfirmed_since, ph_described_fn *done, void *caller)
{
    (void)unconfirmed_since;
    done(caller, &((struct one_message *)context)->info, &(ph_outcome){.kind = PH_DONE});
}

static void look(void *context, bool seeks_other_server, ph_outcome_fn *done, void *caller)
{
    (void)context, (void)seeks_other_server;
    done(caller, &(ph_outcome){.kind = PH_DONE});
}

static void insert(void *context, const ph_insert *request, ph_outcome_fn *done, void *caller)
{
    struct tally *tally = ((struct one_message *)context)->tally;
    if (tally->table_hangs)
        return;
    tally->rows += (unsigned)request->count;
    done(caller, &(ph_outcome){.kind = PH_DONE});
}

static void cancel(void *context)
{
    (void)context;
}

static void ack(void *context, ph_str ack_id, ph_str ordering_key)
{
    (void)ack_id, (void)ordering_key;
    ((struct one_message *)context)->tally->acks++;
}

static void fail_message(void *context, ph_str ack_id, const ph_dead_letter *failure,
                         bool is_outdated)
{
    (void)context, (void)ack_id, (void)is_outdated;
    ck_abort_msg("%s", failure->reason);
}

/* Under payloadFormat: raw, this one has nothing to ask. */
static ph_preflight *plan_no_checks(ph_message_source *source)
{
    return ph_preflight_topic_schema(source->clients, source->reporter,
                                     &((struct one_message *)source)->no_schema);
}

static ph_source_port connect_port(ph_message_source *source, ph_pipeline_target *targets)
{
    targets->table.info = &((struct one_message *)source)->info;
    targets->table.port = (ph_table_port){
        .context = source, .describe = describe, .look = look, .insert = insert, .cancel = cancel};
    source->state = PH_SOURCE_IS_OPEN;
    return (ph_source_port){.context = source, .ack = ack, .failed = fail_message};
}

static ph_ms step_source(ph_message_source *source)
{
    if (source->state != PH_SOURCE_IS_OPEN)
        return PH_NEVER;
    ph_delivery delivery = {.message = {.data = PH_STR("text"), .id = PH_STR("1")},
                            .ack_id = PH_STR("a")};
    ph_pipeline_receive(source->pipeline, &delivery);
    source->state = PH_SOURCE_IS_EXHAUSTED;
    return 0;
}

static void finish(ph_message_source *source)
{
    ((struct one_message *)source)->tally->has_finished = true;
}

static void free_source(ph_message_source *source)
{
    ph_schema_done(&((struct one_message *)source)->info.schema);
    free(source);
}

static ph_message_source *one_message_new(struct tally *tally)
{
    struct one_message *self = PH_NEW(struct one_message);
    self->source = (ph_message_source){
        .plan_checks = plan_no_checks,
        .connect = connect_port,
        .step = step_source,
        .finish = finish,
        .free = free_source,
    };
    self->tally = tally;
    ph_schema_add(&self->info.schema, "payload", "String", PH_COLUMN_PLAIN, "");
    return &self->source;
}

/* ---- The services ---- */

struct slot {
    struct server server;
    ph_config config;
    ph_service *service;
    struct tally tally;
    ph_buf states;   /* a digit for each that it has been in */
    ph_buf findings; /* the subject of each */
};

static struct slot slots[2];

static void note_finding(void *context, const ph_finding *finding)
{
    struct slot *slot = context;
    ph_buf_printf(&slot->findings, "%s of %s;",
                  finding->level == PH_LOG_ERROR ? "error" : "warning", finding->subject);
}

static void start(struct slot *slot, ph_message_source *source)
{
    ph_reporter reporter = {.found = note_finding, .context = slot};
    slot->service = ph_service_new(loop, http, &slot->config, source, reporter);
}

static void drop(struct slot *slot)
{
    ph_service_free(slot->service);
    slot->service = NULL;
}

static void note_state(struct slot *slot)
{
    uint8_t digit = (uint8_t)('0' + ph_service_state(slot->service));
    if (!slot->states.size || slot->states.data[slot->states.size - 1] != digit)
        ph_buf_add_byte(&slot->states, digit);
}

/* It does not sleep for long, since the loop does not watch the servers. */
static void turn(void)
{
    static ph_ms deadline;
    if (!deadline)
        deadline = ph_now() + PATIENCE;
    ck_assert_int_lt(ph_now(), deadline);
    ph_ms wake_at = ph_now() + 5;
    for (struct slot *slot = slots; slot < slots + PH_COUNT(slots); slot++) {
        if (!slot->service)
            continue;
        ph_ms due = ph_service_step(slot->service);
        wake_at = PH_MIN(wake_at, due);
        note_state(slot);
    }
    ph_timer_set(alarm_timer, wake_at);
    ph_loop_turn(loop);
}

static void start_and_await_request(struct slot *slot)
{
    start(slot, ph_subscription_source_new());
    while (server_read(&slot->server) <= 0)
        turn();
}

static void await_end(const struct slot *slot)
{
    while (!ph_service_has_ended(slot->service))
        turn();
}

static void await_hang_up(struct slot *slot)
{
    while (server_read(&slot->server) != 0)
        turn();
}

static void expect_whole_run(struct slot *slot)
{
    start(slot, one_message_new(&slot->tally));
    await_end(slot);
    ck_assert_str_eq(ph_buf_text(&slot->states), "0123");
    ck_assert(slot->tally.rows == 1 && slot->tally.acks == 1 && slot->tally.has_finished);
    ph_stats stats;
    ph_service_stats(slot->service, &stats);
    ck_assert_uint_eq(stats.rows_inserted, 1);
}

static void load_settings(struct slot *slot)
{
    char *text = ph_format("inputSubscription: projects/project/subscriptions/events\n"
                           "clickHouseUrl: http://127.0.0.1:%u\n"
                           "clickHouseDatabase: default\n"
                           "clickHouseUsername: default\n"
                           "clickHousePassword: test\n"
                           "clickHouseTable: events\n"
                           "clickHouseDeadLetterTable: dead_letters\n"
                           "payloadFormat: raw\n"
                           "columns: {payload: {from: record}}\n",
                           slot->server.port);
    ph_config_source source = {
        .path = "test.yaml", .text = ph_str_of(text), .needs = PH_NEEDS_PIPELINE};
    ph_buf problems = {0};
    ck_assert_msg(load_one_config(&slot->config, &source, &problems), "%s", ph_buf_text(&problems));
    ph_buf_done(&problems);
    free(text);
}

static void do_nothing(void *context)
{
    (void)context;
}

static void set_up(void)
{
    for (struct slot *slot = slots; slot < slots + PH_COUNT(slots); slot++) {
        *slot = (struct slot){.server = server_open()};
        load_settings(slot);
    }
    /* No service here gets as far as asking either. */
    char *address = ph_format("127.0.0.1:%u", slots[0].server.port);
    setenv("PUBSUB_EMULATOR_HOST", address, 1);
    setenv("GCE_METADATA_HOST", address, 1);
    setenv("no_proxy", "*", 1);
    free(address);
    loop = ph_loop_new();
    http = ph_http_new(loop);
    alarm_timer = ph_timer_new(loop, do_nothing, NULL);
}

static void tear_down(void)
{
    for (struct slot *slot = slots; slot < slots + PH_COUNT(slots); slot++) {
        drop(slot);
        ph_config_done(&slot->config);
        ph_buf_done(&slot->states);
        ph_buf_done(&slot->findings);
        server_close(&slot->server);
    }
    ph_timer_free(alarm_timer);
    ph_http_free(http);
    ph_loop_free(loop);
}

/* ---- Tests ---- */

START_TEST(one_runs_to_its_end_while_another_waits_for_its_server)
{
    start_and_await_request(&slots[0]);
    expect_whole_run(&slots[1]);
    ck_assert_int_eq(ph_service_state(slots[0].service), PH_SERVICE_STARTING);
    ck_assert_str_eq(ph_buf_text(&slots[0].findings), "");
}
END_TEST

START_TEST(one_that_cannot_start_says_why_and_leaves_the_other_alone)
{
    start_and_await_request(&slots[0]);
    start_and_await_request(&slots[1]);
    server_refuse(&slots[1].server);
    await_end(&slots[1]);
    ck_assert_int_eq(ph_service_state(slots[1].service), PH_SERVICE_FAILED);
    ck_assert_str_eq(ph_buf_text(&slots[1].findings), "error of table;");
    ck_assert_int_eq(ph_service_state(slots[0].service), PH_SERVICE_STARTING);
    ck_assert_str_eq(ph_buf_text(&slots[0].findings), "");
}
END_TEST

START_TEST(one_that_is_freed_during_its_start_ends_its_request)
{
    start_and_await_request(&slots[0]);
    drop(&slots[0]);
    await_hang_up(&slots[0]);
    expect_whole_run(&slots[1]);
    ck_assert_str_eq(ph_buf_text(&slots[0].findings), "");
}
END_TEST

START_TEST(one_that_is_stopped_during_its_start_ends_its_request)
{
    start_and_await_request(&slots[0]);
    ph_service_reload(slots[0].service);
    ph_service_stop(slots[0].service, slots[0].config.shutdown_seconds);
    await_hang_up(&slots[0]);
    ck_assert_str_eq(ph_buf_text(&slots[0].states), "03");
    ck_assert_str_eq(ph_buf_text(&slots[0].findings), "");
}
END_TEST

/* With its INSERT never answered, these turns take it from new to stopping. */
START_TEST(one_can_be_freed_after_any_turn)
{
    slots[0].tally.table_hangs = true;
    start(&slots[0], one_message_new(&slots[0].tally));
    for (int i = 0; i < _i; i++)
        turn();
    drop(&slots[0]);
    expect_whole_run(&slots[1]);
    ck_assert_uint_eq(slots[0].tally.acks, 0);
}
END_TEST

void test_suites(SRunner *runner)
{
    TCase *tests = tcase_create("one loop");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, one_runs_to_its_end_while_another_waits_for_its_server);
    tcase_add_test(tests, one_that_cannot_start_says_why_and_leaves_the_other_alone);
    tcase_add_test(tests, one_that_is_freed_during_its_start_ends_its_request);
    tcase_add_test(tests, one_that_is_stopped_during_its_start_ends_its_request);
    tcase_add_loop_test(tests, one_can_be_freed_after_any_turn, 0, 6);
    Suite *suite = suite_create("service");
    suite_add_tcase(suite, tests);
    srunner_add_suite(runner, suite);
}
