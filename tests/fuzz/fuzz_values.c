/* The readers of values. The input is a byte of choices, a type, a timeFormat and a value, each on
 * a line; | parts the items of a timeFormat. The value is written as text, as a JSON string, and as
 * JSON if it is that. */
#include "convert/encode/tree.h"
#include "pubhouse/sql/type_parser.h"
#include "pubhouse/values/written_time.h"

#include <stdlib.h>

#define ROW_LIMIT (64 * PH_KIB)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static char *take_line(ph_str *input)
{
    const char *end = memchr(input->data, '\n', input->size);
    size_t size = end ? (size_t)(end - input->data) : input->size;
    char *line = ph_str_copy((ph_str){input->data, size});
    size += end != NULL;
    *input = (ph_str){input->data + size, input->size - size};
    return line;
}

/* The lenient reader must mean by a usual timestamp what the quick one does. */
static void compare_time_readers(ph_str text)
{
    ph_moment quick;
    ph_moment lenient;
    ph_time_status status = ph_parse_written_moment(text, &lenient);
    if (ph_parse_iso_moment(text, &quick) == PH_TIME_OK)
        require(status == PH_TIME_OK && quick.seconds == lenient.seconds &&
                quick.nanoseconds == lenient.nanoseconds && quick.has_offset == lenient.has_offset);
}

static bool is_whole_value(ph_json *json, ph_str text)
{
    const char *start = ph_json_load(json, text);
    return ph_json_read(json, start, 0, &(ph_json_value){0}) == start + text.size;
}

static void check_outcome(const struct writer *writer, const ph_type *type, bool is_written)
{
    require(!writer->is_exact && writer->padding == PADDING_WRITTEN);
    require(writer->limit == ROW_LIMIT);
    if (is_written && ph_type_is_scalar(type))
        require(writer->out.size == type->size);
    if (is_written && type->kind == PH_TYPE_JSON) {
        ph_json json = {0};
        size_t at = 0;
        uint64_t size;
        require(ph_read_varint(ph_buf_str(&writer->out), &at, &size) &&
                at + size == writer->out.size);
        require(is_whole_value(&json, (ph_str){writer->out.data + at, size}) &&
                !json.saw_not_finite);
        ph_json_done(&json);
    }
}

static bool write_json(struct writer *writer, const struct encoder *encoder, ph_str text)
{
    if (!is_whole_value(writer->json, text))
        return false;
    writer->out.size = 0;
    const char *start = writer->json->text.data;
    const char *end = encoder_write_at(writer, encoder, start);
    require(!end || end == start + text.size);
    check_outcome(writer, encoder->type, end != NULL);
    return end != NULL;
}

static void offer(const struct encoder *encoder, ph_str value)
{
    ph_json json = {0};
    struct writer writer = {.json = &json, .limit = ROW_LIMIT};
    ph_json_load(&json, PH_STR("{}"));
    bool takes_text = encoder_write_text(&writer, encoder, value);
    check_outcome(&writer, encoder->type, takes_text);

    ph_buf quoted = {0};
    ph_buf_add_json_string(&quoted, value);
    bool takes_string = write_json(&writer, encoder, ph_buf_str(&quoted));
    require(takes_text == takes_string || !ph_is_utf8(value) || !ph_type_is_scalar(encoder->type));
    write_json(&writer, encoder, value);

    ph_buf_done(&quoted);
    ph_buf_done(&writer.out);
    writer_release(&writer);
    ph_json_done(&json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    unsigned choices = (uint8_t)(data[0] - '0');
    ph_str input = {(const char *)data + 1, size - 1};
    char *type_name = take_line(&input);
    char *pattern = take_line(&input);
    compare_time_readers(input);

    char *formats[4] = {0};
    char *rest = NULL;
    for (size_t i = 0; i + 1 < PH_COUNT(formats); i++)
        formats[i] = strtok_r(i ? NULL : pattern, "|", &rest);
    ph_column_settings column = {
        .as = choices % 5,
        .epoch_unit = choices / 5 % 5,
        .has_epoch_unit = choices / 5 % 5 != 0,
        .time_formats = *formats ? formats : NULL,
    };
    ph_mapping mapping = {
        .empty_string = choices / 25 % 2,
        .field_names = choices / 25 % 2,
        .time_zone = choices / 50 % 2 ? (char[]){"Fixed/UTC+05:30:00"} : NULL,
    };
    struct encoder_options options = {&mapping, &column, .server_version = 2606 + choices / 100,
                                      .keeps_digits = choices >= 150};
    ph_error error;
    ph_type *type = ph_type_parse(type_name, &error);
    if (type && !type->unfillable) {
        struct encoder encoder;
        if (encoder_tree_init(&encoder, type, &options, &error))
            offer(&encoder, input);
        encoder_tree_done(&encoder);
    }
    ph_type_free(type);
    free(pattern);
    free(type_name);
    return 0;
}
