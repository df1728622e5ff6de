/* Google's own .proto files, as libprotobuf-dev installs them, with protoc as the judge. */
#include "records/protobuf/descriptor_set.h"
#include "records/protobuf/imports.h"
#include "records/protobuf/link.h"
#include "records/protobuf/well_known.h"
#include "suites.h"

#include <stdio.h>
#include <stdlib.h>

#define INCLUDE "/usr/include"

static const char *const files[] = {"descriptor", "any",        "api",     "duration",
                                    "empty",      "field_mask", "struct",  "source_context",
                                    "timestamp",  "type",       "wrappers"};

static ph_buf text_of(const char *file)
{
    char *path = ph_format(INCLUDE "/google/protobuf/%s.proto", file);
    ph_buf text = {0};
    ph_error error;
    ck_assert_msg(ph_read_file(path, PH_MIB, &text, &error), "%s", error.text);
    free(path);
    return text;
}

static ph_buf descriptor_set_of(const char *file)
{
    char *command = ph_format("protoc -I" INCLUDE " -o/dev/stdout google/protobuf/%s.proto", file);
    FILE *output = popen(command, "r");
    ph_buf set = {0};
    for (int byte; (byte = getc(output)) != EOF;)
        ph_buf_add_byte(&set, (uint8_t)byte);
    ck_assert_msg(pclose(output) == 0, "%s failed", command);
    free(command);
    return set;
}

static bool parse_text(struct proto_model *model, ph_str text, ph_error *error)
{
    return proto_load_text(model, text, NULL, &(uint64_t){0}, error);
}

static struct proto_model model_of(ph_buf definition,
                                   bool (*parse)(struct proto_model *, ph_str, ph_error *))
{
    struct proto_model model = {0};
    ph_error error;
    proto_add_well_known(&model);
    ck_assert_msg(parse(&model, ph_buf_str(&definition), &error) && proto_link(&model, &error),
                  "%s", error.text);
    ph_buf_done(&definition);
    return model;
}

static void assert_same_field(const struct proto_field *a, const struct proto_field *b)
{
    ck_assert_str_eq(a->name.data, b->name.data);
    ck_assert_str_eq(a->json_name.data, b->json_name.data);
    ck_assert_pstr_eq(a->type ? a->type->name.data : NULL, b->type ? b->type->name.data : NULL);
    ck_assert_msg(a->number == b->number && a->kind == b->kind && a->label == b->label &&
                      a->oneof == b->oneof && a->is_filled_in == b->is_filled_in &&
                      a->must_be_utf8 == b->must_be_utf8,
                  "%s differs", a->name.data);
    ck_assert(a->wire == PH_PROTO_BYTES ? ph_str_equal(a->fallback.bytes, b->fallback.bytes)
                                        : a->fallback.bits == b->fallback.bits);
}

static void assert_same_types(const struct proto_model *ours, const struct proto_model *theirs)
{
    ck_assert_uint_eq(ours->name_count, theirs->name_count);
    for (size_t n = 0; n < ours->name_count; n++) {
        const struct proto_type *a = ours->names[n].item;
        const struct proto_type *b = theirs->names[n].item;
        ck_assert_str_eq(a->name.data, b->name.data);
        ck_assert_msg(a->form == b->form && a->field_count == b->field_count &&
                          a->symbol_count == b->symbol_count,
                      "%s differs", a->name.data);
        for (size_t i = 0; i < a->field_count; i++)
            assert_same_field(&a->fields[i], &b->fields[i]);
        for (size_t i = 0; i < a->symbol_count; i++) {
            ck_assert_str_eq(a->symbols[i].name.data, b->symbols[i].name.data);
            ck_assert_int_eq(a->symbols[i].number, b->symbols[i].number);
        }
    }
}

START_TEST(text_gives_the_types_that_protoc_finds)
{
    struct proto_model ours = model_of(text_of(files[_i]), parse_text);
    struct proto_model theirs = model_of(descriptor_set_of(files[_i]), proto_parse_descriptor_set);
    ck_assert_str_eq(ours.first->name.data, theirs.first->name.data);
    assert_same_types(&ours, &theirs);
    proto_model_done(&ours);
    proto_model_done(&theirs);
}
END_TEST

START_TEST(the_built_in_types_are_those_of_google)
{
    struct proto_model ours = model_of((ph_buf){0}, parse_text);
    struct proto_model theirs = model_of(descriptor_set_of(files[_i]), proto_parse_descriptor_set);
    assert_same_types(&ours, &theirs);
    proto_model_done(&ours);
    proto_model_done(&theirs);
}
END_TEST

START_TEST(a_descriptor_set_is_a_message_of_descriptor_proto)
{
    ph_buf text = text_of("descriptor");
    ph_buf set = descriptor_set_of("empty");
    ph_message_schema *schema = schema_of(ph_buf_text(&text));
    const char *record = decoded(schema, false, ph_buf_str(&set), PH_MIB);
    assert_contains(record, "{\"file\":[{\"name\":\"google/protobuf/empty.proto\",");
    assert_contains(record, "\"message_type\":[{\"name\":\"Empty\",\"field\":[],");
    assert_contains(record, "\"optimize_for\":\"SPEED\"");
    ph_message_schema_free(schema);
    ph_buf_done(&set);
    ph_buf_done(&text);
}
END_TEST

TCase *protoc_tests(void)
{
    TCase *tests = tcase_create("protoc");
    tcase_add_loop_test(tests, text_gives_the_types_that_protoc_finds, 0, PH_COUNT(files));
    tcase_add_loop_test(tests, the_built_in_types_are_those_of_google, 1, PH_COUNT(files));
    tcase_add_test(tests, a_descriptor_set_is_a_message_of_descriptor_proto);
    return tests;
}
