/* The first byte chooses the settings, and the rest is a payload. Each record of one that opens is
 * inside it, in order, and valid; and skipping some records changes none of the others. */
#include "one_config.h"
#include "pubhouse/records/reader.h"

#include <stdlib.h>

#define LIMIT (64 * PH_KIB)
#define MAX_RECORDS 20000 /* that are looked at */

#define SPLIT "splitMessages: true\n"
#define ROUTES                                                                                     \
    "routes: [{when: {/a: [1, x], /b/0: null}, drop: true}, {when: {record: '{}'}, table: t},"     \
    "         {when: {'message:/k': x}, table: u}]\n"
#define NESTED_ROUTES                                                                              \
    "routes: [{when: {/a/b: x, 'message:/k/a': 1}, drop: true}, {when: {'message:/b/*/k/0': 1},"   \
    "         table: t}, {table: 'u{message:/b/*/b/*/k}'}]\n"
#define AVRO_SCHEMA                                                                                \
    "{\"type\":\"record\",\"name\":\"r\",\"fields\":[{\"name\":\"a\",\"type\":[\"null\",\"long\"]" \
    "},"                                                                                           \
    "{\"name\":\"b\",\"type\":{\"type\":\"array\",\"items\":\"r\"}}]}"
#define PROTO                                                                                      \
    "syntax = \"proto3\"; message M { int32 a = 1; repeated M b = 2; bytes k = 3; string s = 4; }"

static const char *const settings[] = {
    SPLIT,
    SPLIT ROUTES "recordsAt: [/b, /0/b, '']\nemptyMessage: drop",
    ROUTES "recordsAt: [/b/1, /1]",
    ROUTES,
    SPLIT "payloadFormat: raw",
    SPLIT ROUTES "payloadFormat: avro\nrecordsAt: /b",
    SPLIT ROUTES "payloadFormat: avro\npayloadEncoding: container",
    SPLIT ROUTES "payloadFormat: avro\npayloadEncoding: json",
    SPLIT ROUTES "payloadFormat: protobuf\npayloadEncoding: delimited\nrecordsAt: /b",
    SPLIT ROUTES "payloadFormat: protobuf\npayloadEncoding: json\nrecordsAt: [/b/0, '']",
    SPLIT NESTED_ROUTES "recordsAt: /b/*/b/*/a",
    SPLIT NESTED_ROUTES "recordsAt: [/b/*/a, /b/*/b/0/*, /k/b, /*, '']",
    SPLIT NESTED_ROUTES "payloadFormat: protobuf\nrecordsAt: [/b/*/s/b/*, /b/*/b, /s]",
};

static const ph_attribute attributes[] = {
    {{PH_SCHEMA_NAME_ATTRIBUTE, sizeof PH_SCHEMA_NAME_ATTRIBUTE - 1}, {"s", 1}},
    {{PH_SCHEMA_REVISION_ATTRIBUTE, sizeof PH_SCHEMA_REVISION_ATTRIBUTE - 1}, {"1", 1}},
};

typedef struct {
    ph_config config;
    ph_reader *reader;
    ph_message message;
} subject;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void set_up(subject *self, const char *text)
{
    ph_buf problems = {0};
    ph_error error;
    require(load_one_config(&self->config,
                            &(ph_config_source){.path = "f", .text = ph_str_of(text)}, &problems));
    ph_record_rules rules = {.payload = &self->config.payload,
                             .routes = self->config.routes,
                             .route_count = self->config.route_count};
    self->reader = ph_reader_new(&rules, LIMIT, &error);
    ph_payload_format format = self->config.payload.format;
    if (format != PH_FORMAT_AVRO && format != PH_FORMAT_PROTOBUF)
        return;
    self->message = (ph_message){.attributes = attributes, .attribute_count = PH_COUNT(attributes)};
    ph_schema_tag tag = ph_schema_tag_of(&self->message);
    ph_schema_store_add(ph_reader_schemas(self->reader), &tag, format,
                        ph_str_of(format == PH_FORMAT_AVRO ? AVRO_SCHEMA : PROTO), NULL);
}

static uint64_t digest_of_refusal(const ph_refusal *refusal)
{
    ph_str text = ph_str_of(refusal->message);
    require(text.size > 0 && *refusal->summary && ph_is_utf8(text) && !strchr(text.data, '\n'));
    return ph_hash(text, 0);
}

/* `end` is where the record before it ended. */
static void check_place(const ph_record *record, size_t *end)
{
    if (!record->document || record->is_whole)
        return;
    ph_json *json = &record->document->json;
    ph_json_value value;
    const char *after = ph_json_read(json, json->text.data + record->offset, 0, &value);
    require(after);
    for (uint32_t i = 0; i < record->parent_count; i++)
        require(ph_json_read(record->parents[i].json, record->parents[i].start, 0,
                             &(ph_json_value){0}) &&
                (record->parents[i].json != json || record->parents[i].start <= value.start));
    if (json->has_typed_values)
        return;
    require(record->bytes.data == value.start && record->bytes.size == value.size);
    if (ph_document_is_inner(record->document))
        return;
    require(record->offset >= *end);
    *end = record->offset + value.size;
}

static uint64_t digest_of_next(const subject *self, uint32_t number, size_t *end)
{
    ph_record record;
    ph_refusal refusal;
    size_t target;
    ph_read_result result = ph_reader_next(self->reader, &record, &target, &refusal);
    require(record.number == number);
    check_place(&record, end);
    if (result == PH_READ_FAILED) {
        require(!record.document || record.is_whole || refusal.stage == PH_FAILED_ROUTE);
        return digest_of_refusal(&refusal);
    }
    return ph_hash(record.bytes, 0) + (result == PH_READ_ROUTED ? target + 1 : 0);
}

/* Of the records with odd numbers. */
static uint64_t digest_of_message(const subject *self, bool skips_others)
{
    require(ph_reader_open(self->reader, &self->message, LIMIT) == PH_READER_OPEN);
    if (ph_reader_is_settled(self->reader)) {
        uint64_t fate = digest_of_next(self, 0, &(size_t){0});
        ph_reader_close(self->reader);
        return fate;
    }
    uint32_t count = ph_reader_count(self->reader);
    uint64_t digest = count;
    size_t end = 0;
    for (uint32_t number = 0; number < PH_MIN(count, MAX_RECORDS); number++) {
        if (number % 2)
            digest = 31 * digest + digest_of_next(self, number, &end);
        else if (skips_others)
            ph_reader_skip(self->reader);
        else
            digest_of_next(self, number, &end);
    }
    ph_reader_close(self->reader);
    return digest;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static subject subjects[PH_COUNT(settings)];
    if (size == 0)
        return 0;
    size_t choice = data[0] % PH_COUNT(settings);
    subject *self = &subjects[choice];
    if (!self->reader)
        set_up(self, settings[choice]);
    self->message.data = (ph_str){(const char *)data + 1, size - 1};
    uint64_t digest = digest_of_message(self, false);
    require(digest == digest_of_message(self, true));
    return 0;
}
