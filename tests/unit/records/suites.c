#include "suites.h"

#include "one_config.h"

#include <zlib.h>

ph_config config;
ph_reader *reader;
ph_message message;
ph_refusal refusal;

static ph_attribute attributes[4];
static ph_buf outcome;
static ph_buf packed;

static void tear_down(void)
{
    ph_reader_free(reader);
    ph_config_done(&config);
    ph_buf_done(&outcome);
    ph_buf_done(&packed);
    reader = NULL;
    message = (ph_message){0};
}

void configure(const char *settings)
{
    ph_buf problems = {0};
    ph_config_source source = {.path = "f", .text = ph_str_of(settings)};
    ck_assert_msg(load_one_config(&config, &source, &problems), "%s", ph_buf_text(&problems));
    ph_error error;
    ph_record_rules rules = {
        .payload = &config.payload, .routes = config.routes, .route_count = config.route_count};
    reader = ph_reader_new(&rules, MAX_UNPACKED, &error);
    ck_assert_msg(reader, "%s", error.text);
}

void set_attribute(const char *name, const char *value)
{
    size_t i = 0;
    while (i < message.attribute_count && !ph_str_equal(attributes[i].name, ph_str_of(name)))
        i++;
    attributes[i] = (ph_attribute){ph_str_of(name), ph_str_of(value)};
    message.attributes = attributes;
    message.attribute_count += i == message.attribute_count;
}

ph_reader_state open_payload(ph_str payload, size_t room)
{
    message.data = payload;
    return ph_reader_open(reader, &message, room);
}

ph_failure_stage stage_of_failure(ph_str payload, size_t room)
{
    ph_record record;
    size_t target;
    ck_assert_int_eq(open_payload(payload, room), PH_READER_OPEN);
    ck_assert(ph_reader_is_settled(reader) && ph_reader_count(reader) == 1);
    ck_assert_int_eq(ph_reader_next(reader, &record, &target, &refusal), PH_READ_FAILED);
    ph_reader_close(reader);
    return refusal.stage;
}

static void add_text(const ph_record *record)
{
    ph_json *json = record->document ? &record->document->json : NULL;
    if (json && json->has_typed_values)
        ph_json_render(json, ph_json_whole(json, json->text.data + record->offset), &outcome);
    else
        ph_buf_add_str(&outcome, record->bytes);
}

static void add_record(uint32_t number)
{
    ph_record record;
    size_t target;
    ph_read_result result = ph_reader_next(reader, &record, &target, &refusal);
    if (record.number != number)
        ck_abort_msg("record %u has the number %u", number, record.number);
    if (result == PH_READ_DROPPED) {
        ph_buf_printf(&outcome, "dropped");
    } else if (result == PH_READ_FAILED) {
        ph_buf_printf(&outcome, "%s: %s", ph_reader_is_settled(reader) ? "refused" : "failed",
                      refusal.message);
    } else {
        if (config.route_count)
            ph_buf_printf(&outcome, "%s ",
                          record.table.size ? record.table.data : config.targets[target].table);
        add_text(&record);
    }
}

const char *outcome_of(ph_str payload)
{
    outcome.size = 0;
    if (open_payload(payload, MAX_UNPACKED) == PH_READER_NEEDS_SCHEMA)
        return "needs a schema";
    for (uint32_t number = 0; number < ph_reader_count(reader); number++) {
        ph_buf_add(&outcome, " | ", number ? 3 : 0);
        add_record(number);
    }
    ph_reader_close(reader);
    return ph_buf_text(&outcome);
}

ph_str zlib_of(ph_str bytes)
{
    uLongf size = compressBound(bytes.size);
    Bytef *room = (Bytef *)ph_buf_reserve(&packed, size);
    ck_assert_int_eq(compress2(room, &size, (const Bytef *)bytes.data, bytes.size, 1), Z_OK);
    return (ph_str){packed.data, size};
}

TCase *new_cases(const char *name)
{
    TCase *cases = tcase_create(name);
    tcase_add_checked_fixture(cases, NULL, tear_down);
    return cases;
}

void test_suites(SRunner *runner)
{
    Suite *suite = suite_create("payload");
    suite_add_tcase(suite, splitting_cases());
    suite_add_tcase(suite, encoded_cases());
    suite_add_tcase(suite, router_cases());
    suite_add_tcase(suite, source_cases());
    srunner_add_suite(runner, suite);
}
