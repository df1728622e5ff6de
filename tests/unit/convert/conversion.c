#include "conversion.h"

#include "one_config.h"
#include "pubhouse/records/splitter.h"

#include <stdlib.h>

#define EARLIER_ROWS "earlier rows"

static void load_settings(const conversion *given, ph_config *config, ph_convert_options *options)
{
    ph_config_source source = {.path = "settings", .text = ph_str_of(given->settings)};
    ph_buf problems = {0};
    ck_assert_msg(load_one_config(config, &source, &problems), "%s", ph_buf_text(&problems));
    ph_buf_done(&problems);
    if (!strstr(given->settings, "missingField"))
        config->targets->mapping.missing_field = given->mapping.missing_field;
    options->mapping = &config->targets->mapping;
}

ph_converter *try_to_compile(const conversion *given, ph_error *error)
{
    ph_schema schema = {0};
    ck_assert_msg(ph_schema_parse(&schema, given->structure, error), "%s", error->text);
    for (size_t i = 0; given->added_late && i < schema.count; i++)
        schema.columns[i].added_late = strcmp(schema.columns[i].name, given->added_late) == 0;
    for (size_t i = 0; i < schema.count; i++)
        schema.columns[i].is_guessed = given->is_guessed;
    ph_config config = {0};
    ph_convert_options options = given->options;
    options.mapping = &given->mapping;
    ph_record_rules rules;
    if (given->settings) {
        load_settings(given, &config, &options);
        rules = (ph_record_rules){
            .payload = &config.payload, .routes = config.routes, .route_count = config.route_count};
        options.rules = &rules;
    }
    ph_converter *converter = ph_converter_new(&schema, &options, error);
    ph_config_done(&config);
    ph_schema_done(&schema);
    return converter;
}

ph_converter *compile(const conversion *given)
{
    ph_error error;
    ph_converter *converter = try_to_compile(given, &error);
    ck_assert_msg(converter, "%s: %s", given->structure, error.text);
    return converter;
}

ph_convert_result convert_text(ph_converter *converter, ph_str json, const ph_message *message,
                               size_t row_limit, ph_buf *row, ph_refusal *refusal)
{
    ph_document *document = ph_document_new();
    ph_record record;
    ph_convert_result result = PH_MALFORMED;
    if (ph_record_load(&record, document, message, json, refusal)) {
        if (message->data.data)
            record.bytes = message->data;
        result = ph_convert(converter, &record, row_limit, row, refusal);
    }
    ph_document_free(document);
    return result;
}

static ph_convert_result convert_copy(ph_converter *converter, ph_str json, const conversion *given,
                                      ph_buf *row, ph_refusal *refusal)
{
    char *copy = json.size ? memcpy(ph_alloc(json.size), json.data, json.size) : NULL;
    for (size_t i = 0; !given->is_verbatim && i < json.size; i++)
        if (copy[i] == '\'')
            copy[i] = '"';
    ph_message message = given->message ? *given->message : (ph_message){0};
    ph_convert_result result =
        convert_text(converter, (ph_str){copy, json.size}, &message,
                     given->row_limit ? given->row_limit : SIZE_MAX, row, refusal);
    free(copy);
    return result;
}

ph_convert_result convert_bytes(ph_converter *converter, ph_str json, ph_buf *row,
                                ph_refusal *refusal)
{
    row->size = 0;
    return convert_copy(converter, json, &(conversion){.is_verbatim = true}, row, refusal);
}

static void add_hex(ph_buf *hex, ph_str bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        ph_buf_printf(hex, "%02x", (uint8_t)bytes.data[i]);
}

static void check_row(const conversion *given, ph_str row)
{
    ph_buf got = {0};
    ph_buf want = {0};
    add_hex(&got, row);
    bool in_text = false;
    for (const char *at = given->want; *at; at++) {
        if (*at == '\'')
            in_text = !in_text;
        else if (in_text)
            add_hex(&want, (ph_str){at, 1});
        else if (*at != ' ')
            ph_buf_add(&want, at, 1);
    }
    ck_assert_msg(strcmp(ph_buf_text(&got), ph_buf_text(&want)) == 0, "%s from %s: %s, not %s",
                  given->structure, given->json, got.data, want.data);
    ph_buf_done(&got);
    ph_buf_done(&want);
}

ph_convert_result check_with(ph_converter *converter, const conversion *given, ph_refusal *refusal)
{
    ph_buf rows = {0};
    ph_buf_add_str(&rows, PH_STR(EARLIER_ROWS));
    ph_convert_result result =
        convert_copy(converter, ph_str_of(given->json), given, &rows, refusal);
    ph_str row = {rows.data + strlen(EARLIER_ROWS), rows.size - strlen(EARLIER_ROWS)};
    ck_assert_mem_eq(rows.data, EARLIER_ROWS, strlen(EARLIER_ROWS));

    const char *outcome = result == PH_CONVERTED ? "converted" : refusal->message;
    bool wants_row = given->want[0] != '!';
    ck_assert_msg(wants_row == (result == PH_CONVERTED) &&
                      (wants_row || strstr(outcome, given->want + 1)),
                  "%s from %s: %s", given->structure, given->json, outcome);
    if (wants_row)
        check_row(given, row);
    else
        ck_assert_uint_eq(row.size, 0);
    ph_buf_done(&rows);
    return result;
}

void check_conversion(const conversion *given)
{
    ph_converter *converter = compile(given);
    ph_refusal refusal;
    check_with(converter, given, &refusal);
    check_with(converter, given, &refusal); /* now that it predicts the names */
    ph_converter_free(converter);
}
