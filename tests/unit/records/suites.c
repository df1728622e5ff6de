#include "suites.h"

#include "pubhouse/json/document.h"
#include "pubhouse/records/router.h"

#include <zlib.h>

ph_config config;
ph_decoder *decoder;
ph_message message;
ph_refusal refusal;

static ph_router *router;
static ph_attribute attributes[4];
static ph_buf outcome;
static ph_buf packed;

static void tear_down(void)
{
    ph_decoder_free(decoder);
    ph_router_free(router);
    ph_config_done(&config);
    ph_buf_done(&outcome);
    ph_buf_done(&packed);
    decoder = NULL;
    router = NULL;
    message = (ph_message){0};
}

void configure(const char *settings)
{
    ph_buf problems = {0};
    ph_config_source source = {.path = "f", .text = ph_str_of(settings)};
    ck_assert_msg(ph_config_load(&config, &source, &problems), "%s", ph_buf_text(&problems));
    ph_error error;
    decoder = ph_decoder_new(&config.payload, MAX_UNPACKED, &error);
    ck_assert_msg(decoder, "%s", error.text);
    router = ph_router_new(config.routes, config.route_count);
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

ph_open_result open_payload(ph_str payload, size_t room)
{
    message.data = payload;
    return ph_decoder_open(decoder, &message, room, &refusal);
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
    ph_route_result result = ph_decoder_next(decoder, &record, &refusal)
                                 ? ph_route_record(router, &record, &target, &refusal)
                                 : PH_ROUTE_MALFORMED;
    if (record.number != number)
        ck_abort_msg("record %u has the number %u", number, record.number);
    if (result == PH_ROUTE_DROPPED) {
        ph_buf_printf(&outcome, "dropped");
    } else if (result != PH_ROUTED) {
        ph_buf_printf(&outcome, "failed: %s", refusal.message);
    } else {
        if (config.route_count)
            ph_buf_printf(&outcome, "%s ", config.targets[target].table);
        add_text(&record);
    }
}

const char *outcome_of(ph_str payload)
{
    outcome.size = 0;
    ph_open_result result = open_payload(payload, MAX_UNPACKED);
    if (result == PH_OPEN_DROPPED || result == PH_OPEN_NEEDS_SCHEMA)
        return result == PH_OPEN_DROPPED ? "dropped" : "needs a schema";
    if (result != PH_OPENED) {
        ph_buf_printf(&outcome, "refused: %s", refusal.message);
        return ph_buf_text(&outcome);
    }
    for (uint32_t number = 0; number < ph_decoder_count(decoder); number++) {
        ph_buf_add(&outcome, " | ", number ? 3 : 0);
        add_record(number);
    }
    ph_decoder_close(decoder);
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
    srunner_add_suite(runner, suite);
}
