/* Which tables can take dead letters, and dead letters from a source that has no leases. */
#include "suites.h"

/* Empty if the table will do. */
static const char *objection_to(const char *raw_message_type, const char *failed_at_type)
{
    static ph_error error;
    ph_table_info info = {0};
    ph_schema_add(&info.schema, "raw_message", raw_message_type, PH_COLUMN_PLAIN, "");
    ph_schema_add(&info.schema, "error_message", "String", PH_COLUMN_PLAIN, "");
    ph_schema_add(&info.schema, "stack_trace", "String", PH_COLUMN_PLAIN, "");
    ph_schema_add(&info.schema, "failed_at", failed_at_type, PH_COLUMN_PLAIN, "");
    ph_converter *converter = ph_dead_letter_converter(&info, &error);
    const char *objection = converter ? "" : error.text;
    ph_converter_free(converter);
    ph_schema_done(&info.schema);
    return objection;
}

START_TEST(a_column_counts_by_its_type_and_not_by_its_spelling)
{
    ck_assert_str_eq(objection_to("LowCardinality(Nullable(String))", "DateTime64(3, 'UTC')"), "");
    ck_assert_str_eq(objection_to("FixedString(4)", "DateTime"),
                     "its column raw_message must be String, not FixedString(4)");
    ck_assert_ptr_null(strstr(objection_to("String", "DateTime('Mars/Olympus')"), "must be"));
    ck_assert_str_eq(objection_to("String", "SimpleAggregateFunction(max, DateTime)"), "");

    ph_column column = {.name = "_attributes", .type = "Map(LowCardinality(String), String)"};
    ck_assert(!ph_dead_letter_column_may_refuse(&column));
    column.type = "Map(String, UInt8)";
    ck_assert(ph_dead_letter_column_may_refuse(&column));
    column.type = "SimpleAggregateFunction(any, Map(String, String))";
    ck_assert(!ph_dead_letter_column_may_refuse(&column));
}

/* ---- A source that can only be given acks ---- */

typedef struct {
    ph_outcome_kind answer;
    unsigned published, acks;
} plain_source;

static ph_ms no_time(void *self)
{
    (void)self;
    return 0;
}

static void count_ack(void *self, ph_str ack_id, ph_str ordering_key)
{
    (void)ack_id, (void)ordering_key;
    ((plain_source *)self)->acks++;
}

static void answer_at_once(void *self, const ph_dead_letter *dead_letters, size_t count,
                           ph_outcome_fn *done, void *caller)
{
    (void)dead_letters;
    plain_source *source = self;
    source->published += (unsigned)count;
    done(caller, &(ph_outcome){.kind = source->answer});
}

/* Delivers one malformed message twice, drains, and ends the stop. */
static plain_source fail_a_message(ph_outcome_kind answer)
{
    plain_source source = {.answer = answer};
    ph_budget budget = {.limit = 32 * PH_MIB};
    ph_pipeline_target target = {
        .table = {.database = "db", .name = "events", .info = &w->server.tables[TARGET_TABLE]},
        .mapping = &w->config.mapping,
    };
    ph_pipeline_settings settings = {
        .subscription = "",
        .source = {.context = &source, .ack = count_ack},
        .rules.payload = &w->config.payload,
        .targets = &target,
        .target_count = 1,
        .dead_letters = {.topic = "topic", .topic_port = {&source, answer_at_once}},
        .writes = {.max_rows = 10, .max_retries = 1, .concurrency = 1},
        .clock = {.now = no_time, .wall_now = no_time},
        .budget = &budget,
    };
    ph_error error;
    ph_pipeline *pipeline = ph_pipeline_new(&settings, &error);
    ph_message message = {.id = PH_STR("1"), .data = PH_STR("{")};
    ph_pipeline_receive(pipeline, &(ph_delivery){.message = message, .ack_id = PH_STR("a")});
    ph_pipeline_receive(pipeline, &(ph_delivery){.message = message, .ack_id = PH_STR("b")});
    ph_pipeline_stop(pipeline, PH_STOP_DRAIN);
    ph_pipeline_step(pipeline);
    ck_assert(ph_pipeline_has_stopped(pipeline));
    ph_pipeline_stop(pipeline, PH_STOP_NACK);
    ph_pipeline_step(pipeline);
    ck_assert(ph_pipeline_has_stopped(pipeline));
    ph_pipeline_free(pipeline);
    ck_assert_uint_eq(budget.used, 0);
    return source;
}

START_TEST(without_leases_each_delivery_is_acked_once_its_dead_letter_is_stored)
{
    plain_source source = fail_a_message(PH_DONE);
    ck_assert_uint_eq(source.published, 1);
    ck_assert_uint_eq(source.acks, 2);
    ck_assert_uint_eq(fail_a_message(PH_ROWS_REJECTED).acks, 0);
}

TCase *dead_letter_tests(void)
{
    TCase *tests = case_with_world("dead letters");
    tcase_add_test(tests, a_column_counts_by_its_type_and_not_by_its_spelling);
    tcase_add_test(tests, without_leases_each_delivery_is_acked_once_its_dead_letter_is_stored);
    return tests;
}
