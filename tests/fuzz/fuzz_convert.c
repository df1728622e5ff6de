/* The converter. An input is a byte of options, the columns, perhaps a tab and settings in YAML, a
 * line end, and the message. The message is read as JSON, and also as instructions for building a
 * document of typed values. */
#include "one_config.h"
#include "pubhouse/convert.h"
#include "pubhouse/infer/warnings.h"
#include "pubhouse/json/builder.h"
#include "pubhouse/records/splitter.h"
#include "pubhouse/sql/type.h"
#include "pubhouse/sql/type_parser.h"
#include "rendering.h"

#include <stdlib.h>

#define ROW_LIMIT (64 * PH_KIB)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool strings_are_text; /* false where bytes can fill them */

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* ---- A row must decode, to its last byte, as the server would decode it ---- */

static const char *take(ph_str *row, size_t size)
{
    require(size <= row->size);
    const char *taken = row->data;
    *row = (ph_str){taken + size, row->size - size};
    return taken;
}

static uint8_t take_byte(ph_str *row)
{
    return (uint8_t)*take(row, 1);
}

static size_t take_count(ph_str *row)
{
    size_t byte = take_byte(row);
    return byte < 0x80 ? byte : (byte & 0x7f) | take_count(row) << 7;
}

static void take_string(ph_str *row)
{
    ph_str text = {.size = take_count(row)};
    text.data = take(row, text.size);
    require(!strings_are_text || ph_is_utf8(text));
}

static void take_dynamic(ph_str *row)
{
    /* By the type's code. That of a Decimal includes its precision and scale. */
    static const uint8_t sizes[256] = {
        [0x04] = 8, [0x05] = 16, [0x06] = 32, [0x0a] = 8,  [0x0b] = 16, [0x0c] = 32,
        [0x0d] = 4, [0x0e] = 8,  [0x1a] = 10, [0x1b] = 18, [0x1c] = 34, [0x2d] = 1,
    };
    uint8_t code = take_byte(row);
    if (code == 0x1e) {
        take(row, 2);
        for (size_t count = take_count(row); count; count--)
            take_dynamic(row);
    } else if (code == 0x15 || code == 0x30) {
        take(row, code == 0x30 ? 7 : 0);
        take_string(row);
    } else {
        require(code == 0 || sizes[code]);
        take(row, sizes[code]);
    }
}

static void take_value(ph_str *row, const ph_type *type)
{
    if (type->kind == PH_TYPE_STRING || type->kind == PH_TYPE_JSON) {
        take_string(row);
    } else if (type->kind == PH_TYPE_DYNAMIC) {
        take_dynamic(row);
    } else if (type->kind == PH_TYPE_NULLABLE || type->kind == PH_TYPE_VARIANT) {
        uint8_t index = take_byte(row);
        if (index < type->child_count)
            take_value(row, type->children[index]);
        else
            require(index == (type->kind == PH_TYPE_NULLABLE ? 1 : 0xff));
    } else if (type->kind == PH_TYPE_ARRAY || type->kind == PH_TYPE_MAP ||
               type->kind == PH_TYPE_TUPLE) {
        for (size_t count = type->kind == PH_TYPE_TUPLE ? 1 : take_count(row); count; count--)
            for (size_t i = 0; i < type->child_count; i++)
                take_value(row, type->children[i]);
    } else {
        take(row, type->size);
    }
}

static void check_row(const ph_row_layout *layout, ph_str row)
{
    require(row.size <= ROW_LIMIT);
    const char *omitted = take(&row, layout->bitmap_size);
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->defaults == PH_DEFAULTS_MARKED && take_byte(&row))
            continue;
        if (layout->defaults == PH_DEFAULTS_OMITTED && omitted[i / 8] >> i % 8 & 1)
            continue;
        if (layout->defaults == PH_DEFAULTS_FLAGGED && layout->columns[i].takes_default)
            require(take_byte(&row) <= 1);
        ph_error error;
        ph_type *type = ph_type_parse(layout->columns[i].type, &error);
        take_value(&row, type);
        ph_type_free(type);
    }
    require(row.size == 0);
}

static void check_printable(const char *text)
{
    ph_buf printable = {0};
    ph_buf_add_printable(&printable, ph_str_of(text));
    require(*text && strcmp(ph_buf_text(&printable), text) == 0);
    ph_buf_done(&printable);
}

/* ---- Typed values ---- */

static ph_str take_up_to(ph_str *input, size_t size)
{
    size = PH_MIN(size, input->size);
    return (ph_str){take(input, size), size};
}

static uint64_t take_number(ph_str *input, size_t size)
{
    uint64_t number = 0;
    ph_str bytes = take_up_to(input, size);
    memcpy(&number, bytes.data, bytes.size);
    return number;
}

static void build_scalar(ph_builder *builder, ph_str *input, ph_typed_tag tag, size_t size)
{
    uint64_t bits = take_number(input, PH_MIN(size, sizeof bits));
    double real;
    memcpy(&real, &bits, sizeof real);
    if (tag == PH_TYPED_TEXT || tag == PH_TYPED_BYTES) {
        ph_str bytes = take_up_to(input, bits % 300);
        ph_build_copy(builder, ph_is_utf8(bytes) ? tag : PH_TYPED_BYTES, bytes.data, bytes.size);
    } else if (tag == PH_TYPED_UNSIGNED) {
        ph_build_uint(builder, bits);
    } else if (tag == PH_TYPED_NEGATIVE) {
        ph_build_int(builder, (int64_t)~bits);
    } else if (tag == PH_TYPED_FLOAT32) {
        ph_build_float32(builder, (float)real);
    } else if (tag == PH_TYPED_FLOAT64) {
        ph_build_float64(builder, real);
    } else if (tag == PH_TYPED_UUID) {
        ph_build_uuid(builder, (uint64_t[]){bits, ~bits});
    } else if (tag == PH_TYPED_ENUM) {
        ph_build_enum(builder, (ph_str){"a", bits % 2}, (int32_t)bits);
    } else if (tag == PH_TYPED_DATE) {
        ph_build_date(builder, (int32_t)bits);
    } else if (tag <= PH_TYPED_DURATION) {
        ph_build_seconds(builder, tag, (int64_t)bits, (int32_t)take_number(input, 4));
    } else if (size % 2) {
        ph_build_decimal(builder, take_up_to(input, take_number(input, 1)), (int32_t)bits);
    } else {
        ph_build_json(builder, take_up_to(input, bits % 32));
    }
}

static void build_members(ph_builder *builder, ph_str *input, bool has_names)
{
    ph_build_open(builder, has_names ? PH_STR("{") : PH_STR("["));
    for (size_t code; !builder->failure && (code = take_number(input, 1)) != 0;) {
        if (has_names)
            ph_build_key(builder, take_up_to(input, 1));
        if (code % 16 >= 14)
            build_members(builder, input, code % 2);
        else
            build_scalar(builder, input, PH_TYPED_TEXT + code % 16, code / 16);
    }
    ph_build_close(builder, has_names ? PH_STR("},") : PH_STR("],"));
}

/* ---- The run ---- */

static ph_warnings *warnings; /* of one input */

static ph_converter *compile_for(const ph_config *config, ph_str columns, uint8_t choices)
{
    ph_mapping mapping = config->targets->mapping;
    mapping.missing_field = choices % 3U;
    mapping.epoch_unit = choices / 9U % 5;
    ph_convert_options options = {
        .mapping = &mapping,
        .rules = &(ph_record_rules){.payload = &config->payload,
                                    .routes = config->routes,
                                    .route_count = config->route_count},
        .defaults = choices / 3U % 4,
        .dry_run = choices / 45U % 3 == 2,
    };
    char *structure = ph_str_copy(columns);
    ph_schema schema = {0};
    ph_error error;
    ph_converter *converter = NULL;
    if (ph_schema_parse(&schema, structure, &error) && schema.count) {
        schema.columns[schema.count - 1].added_late = choices >= 135;
        converter = ph_converter_new(&schema, &options, &error);
    }
    if (converter && warnings)
        ph_warnings_watch(warnings, converter, &schema, 0);
    if (converter && choices / 45U % 3 == 1)
        ph_converter_begin_survey(converter);
    ph_schema_done(&schema);
    free(structure);
    return converter;
}

static ph_converter *compile(ph_str line, uint8_t choices)
{
    const char *tab = memchr(line.data, '\t', line.size);
    ph_str columns = {line.data, tab ? (size_t)(tab - line.data) : line.size};
    ph_config_source source = {
        .path = tab ? "settings" : NULL,
        .text = tab ? (ph_str){tab + 1, line.size - columns.size - 1} : (ph_str){0},
    };
    ph_config config;
    ph_buf problems = {0};
    ph_converter *converter = load_one_config(&config, &source, &problems)
                                  ? compile_for(&config, columns, choices)
                                  : NULL;
    ph_config_done(&config);
    ph_buf_done(&problems);
    return converter;
}

static void check_log_line(ph_log_level level, ph_str line)
{
    require(level == PH_LOG_WARN && ph_is_utf8(line) && !memchr(line.data, '\n', line.size - 1));
}

static void check_reports(ph_converter *converter, const ph_record *record, bool is_converted)
{
    ph_log_divert(check_log_line);
    if (ph_converter_observer(converter))
        ph_warnings_log(warnings, converter, false);

    const ph_refusal *failures;
    size_t count = ph_converter_find_failures(converter, record, ROW_LIMIT, &failures);
    require((count == 0) == is_converted);
    for (size_t i = 0; i < count; i++)
        check_printable(failures[i].message);
}

/* The second time, the names are predicted. */
static ph_convert_result convert_twice(ph_converter *converter, const ph_record *record)
{
    ph_buf rows = {0};
    ph_buf_reserve(&rows, 0);
    ph_refusal refusal;
    ph_convert_result result = ph_convert(converter, record, ROW_LIMIT, &rows, &refusal);
    size_t size = rows.size;
    ph_row_notes notes = *ph_converter_notes(converter);
    require(ph_convert(converter, record, ROW_LIMIT, &rows, &refusal) == result);
    require(rows.size == 2 * size && memcmp(rows.data, rows.data + size, size) == 0);
    require(notes.has_unknown_fields == ph_converter_notes(converter)->has_unknown_fields);
    require(notes.leaves_out_values == ph_converter_notes(converter)->leaves_out_values);
    check_reports(converter, record, result == PH_CONVERTED);

    if (result == PH_CONVERTED) {
        check_row(ph_converter_layout(converter), (ph_str){rows.data, size});
    } else {
        require(size == 0 && refusal.offset <= record->bytes.size);
        check_printable(refusal.message);
        check_printable(refusal.summary);
        check_printable(refusal.path);
    }
    ph_buf_done(&rows);
    return result;
}

/* As under recordsAt: the value of the first member is the record, and the message its envelope. */
static void convert_first_member(ph_converter *converter, ph_record record)
{
    ph_json *json = &record.document->json;
    const char *at = ph_json_skip_space(json, json->text.data + record.offset + 1);
    if (*at == '}')
        return;
    ph_json_name(json, &at);
    ph_parent parent = {.json = json, .start = json->text.data + record.offset};
    record.parents = &parent;
    record.parent_count = 1;
    record.offset = (uint32_t)(at - json->text.data);
    record.is_whole = false;
    convert_twice(converter, &record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ph_converter *skipper;
    if (!skipper)
        skipper = compile(PH_STR("_message_id String"), 0);

    const char *text = (const char *)data;
    const char *line_end = size > 1 ? memchr(text + 1, '\n', size - 1) : NULL;
    warnings = ph_warnings_new(NULL, "t", &(ph_payload_settings){0});
    ph_converter *converter =
        line_end ? compile((ph_str){text + 1, (size_t)(line_end - text - 1)}, data[0]) : NULL;
    if (!converter) {
        ph_warnings_free(warnings);
        return 0;
    }
    ph_str json = {line_end + 1, (size_t)(text + size - line_end - 1)};
    ph_attribute attribute = {PH_STR("kind"), PH_STR("7")};
    ph_message message = {
        .data = json, .id = PH_STR("1"), .attributes = &attribute, .attribute_count = 1};
    ph_document *document = ph_document_new();
    ph_record record;
    ph_refusal refusal;
    ph_error error;

    /* Whether a message is JSON does not depend on the table. */
    strings_are_text = !memchr(text + 1, '\t', (size_t)(line_end - text - 1));
    if (ph_record_load(&record, document, &message, json, &refusal)) {
        bool is_malformed = convert_twice(skipper, &record) == PH_MALFORMED;
        require((convert_twice(converter, &record) == PH_MALFORMED) == is_malformed);
        if (!is_malformed)
            convert_first_member(converter, record);
    }

    /* A built document is always well formed, and so is its JSON form. */
    strings_are_text = false;
    ph_builder builder = ph_build_start(document, ROW_LIMIT);
    build_members(&builder, &json, true);
    if (ph_build_finish(&builder, &error)) {
        require(ph_record_of_document(&record, document, &message, &refusal));
        require(convert_twice(converter, &record) != PH_MALFORMED);
        convert_first_member(converter, record);
        ph_buf rendered = {0};
        render_document(document, &rendered);
        ph_document_take(document, &rendered);
        require(ph_record_of_document(&record, document, &message, &refusal));
        require(convert_twice(skipper, &record) == PH_CONVERTED);
    }
    ph_document_free(document);
    ph_converter_free(converter);
    ph_warnings_free(warnings);
    return 0;
}
