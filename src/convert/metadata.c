#include "metadata.h"

#include "describe.h"
#include "encode/datetime.h"
#include "encode/fixed_width.h"
#include "encode/integer.h"
#include "sources.h"
#include "storable_json.h"
#include "unknown_walk.h"

#include <inttypes.h>
#include <stdio.h>

const ph_metadata_column ph_metadata_columns[PH_METADATA_COUNT] = {
    {PH_MESSAGE_ID_COLUMN, "the message id", PH_METADATA_MESSAGE_ID, true},
    {PH_PUBLISH_TIME_COLUMN, "the publish time", PH_METADATA_PUBLISH_TIME, true},
    {PH_ORDERING_KEY_COLUMN, "the ordering key", PH_METADATA_ORDERING_KEY, true},
    {PH_ATTRIBUTES_COLUMN, "the attributes", PH_METADATA_ATTRIBUTES, true},
    {PH_RAW_MESSAGE_COLUMN, "the message's bytes", PH_METADATA_RAW_MESSAGE, false},
    {PH_RECORD_INDEX_COLUMN, "the record's number", PH_METADATA_RECORD_INDEX, false},
};

const ph_metadata_column *ph_metadata_column_named(const char *name)
{
    for (size_t i = 0; i < PH_METADATA_COUNT; i++)
        if (strcmp(ph_metadata_columns[i].name, name) == 0)
            return &ph_metadata_columns[i];
    return NULL;
}

/* ---- Types ---- */

static bool takes_text(const ph_encoder *encoder)
{
    ph_type_kind kind = ph_without_nullable(encoder)->type->kind;
    return kind != PH_TYPE_ARRAY && kind != PH_TYPE_MAP && kind != PH_TYPE_TUPLE &&
           kind != PH_TYPE_JSON;
}

/* These two return NULL, or the types that would do. */
static const char *types_for_metadata(ph_metadata metadata, const ph_encoder *encoder)
{
    ph_type_kind kind = encoder->type->kind;
    switch (metadata) {
    case PH_METADATA_PUBLISH_TIME:
        return kind == PH_TYPE_DATETIME || kind == PH_TYPE_DATE
                   ? NULL
                   : "DateTime64, DateTime, Date or String";
    case PH_METADATA_ATTRIBUTES:
        return kind == PH_TYPE_JSON || (kind == PH_TYPE_MAP && takes_text(&encoder->children[0]) &&
                                        takes_text(&encoder->children[1]))
                   ? NULL
                   : "Map(String, String), String or JSON";
    case PH_METADATA_RAW_MESSAGE:
        return kind == PH_TYPE_JSON || kind == PH_TYPE_FIXED_STRING ? NULL : "String or JSON";
    case PH_METADATA_RECORD_INDEX:
        return kind == PH_TYPE_UINT || kind == PH_TYPE_INT ? NULL : "an integer type or String";
    default:
        return takes_text(encoder) ? NULL : "a type that takes a string";
    }
}

static const char *wanted_types(const ph_cell_source *source, const ph_encoder *encoder,
                                ph_read_as as)
{
    ph_type_kind kind = encoder->type->kind;
    if (source->field || kind == PH_TYPE_STRING)
        return NULL;
    if (source->kind == PH_FROM_METADATA)
        return types_for_metadata(source->metadata, encoder);
    if (source->kind == PH_FROM_UNKNOWN_FIELDS)
        return kind == PH_TYPE_JSON || kind == PH_TYPE_MAP ? NULL : "JSON, a Map or String";
    bool is_parsed = as == PH_AS_JSON || (source->kind == PH_FROM_BYTES && kind == PH_TYPE_JSON);
    return is_parsed || takes_text(encoder) ? NULL : "`as: json` or a type that takes a string";
}

bool ph_source_check_type(const ph_cell_source *source, const ph_encoder *encoder, ph_read_as as,
                          ph_error *error)
{
    const char *wanted = wanted_types(source, ph_without_nullable(encoder), as);
    if (!wanted)
        return true;
    ph_buf words = {0};
    ph_source_add_words(source, &words);
    ph_fail(error, "it is filled with %s, which needs %s, not %s", ph_buf_text(&words), wanted,
            encoder->type->name);
    ph_buf_done(&words);
    return false;
}

/* ---- Writing ---- */

/* Writes the object that the converter's `made` holds. */
static bool write_made(ph_converter *converter, const ph_encoder *encoder)
{
    ph_writer *writer = &converter->writer;
    ph_json *record = writer->json;
    ph_json *made = writer->json = &converter->made;
    if (!ph_write_at(writer, encoder, ph_json_skip_space(made, made->text.data)))
        return false;
    writer->json = record;
    return true;
}

/* Writes the mark that a Nullable has a value, and returns the encoder of that. */
static const ph_encoder *begin_value(ph_writer *writer, const ph_encoder *encoder)
{
    if (encoder->type->kind == PH_TYPE_NULLABLE)
        ph_buf_add_byte(&writer->out, 0);
    return ph_without_nullable(encoder);
}

static bool write_publish_time(ph_writer *writer, const ph_encoder *encoder, int64_t time_ns)
{
    const ph_type *type = encoder->type;
    int64_t rest = time_ns % PH_NANOS_PER_SECOND;
    ph_moment moment = {
        .seconds = time_ns / PH_NANOS_PER_SECOND - (rest < 0),
        .nanoseconds = (uint32_t)(rest < 0 ? rest + PH_NANOS_PER_SECOND : rest),
        .has_offset = true,
    };
    if (type->kind == PH_TYPE_STRING) {
        char text[40];
        snprintf(text, sizeof text, "%.19s.%09" PRIu32 "Z",
                 ph_format_time(moment.seconds * PH_SECOND).text, moment.nanoseconds);
        return ph_write_sized(writer, ph_str_of(text));
    }
    const char *reason = ph_put_moment(type, encoder->rules, moment, ph_add_scalar(writer, type));
    return !reason || ph_refuse_text(writer, type, (ph_str){0}, reason);
}

static bool write_attribute_map(ph_writer *writer, const ph_encoder *map, const ph_message *message)
{
    ph_buf_add_varint(&writer->out, message->attribute_count);
    for (size_t i = 0; i < message->attribute_count; i++) {
        const ph_attribute *each = &message->attributes[i];
        if (!ph_write_text(writer, &map->children[0], each->name) ||
            !ph_write_text(writer, &map->children[1], each->value))
            return false;
    }
    return true;
}

static bool write_attribute_object(ph_converter *converter, const ph_encoder *encoder)
{
    const ph_message *message = converter->record->message;
    ph_buf *object = &converter->made.text;
    object->size = 0;
    ph_buf_add_byte(object, '{');
    for (size_t i = 0; i < message->attribute_count; i++) {
        ph_buf_add(object, ",", i > 0);
        ph_buf_add_json_string(object, message->attributes[i].name);
        ph_buf_add_byte(object, ':');
        ph_buf_add_json_string(object, message->attributes[i].value);
    }
    ph_buf_add_byte(object, '}');
    if (encoder->type->kind == PH_TYPE_STRING)
        return ph_write_sized(&converter->writer, ph_buf_str(object));
    ph_json_index(&converter->made, false);
    return write_made(converter, encoder);
}

static ph_str without_byte_order_mark(ph_str text)
{
    const ph_str mark = PH_STR("\xef\xbb\xbf");
    bool has_mark = text.size >= mark.size && memcmp(text.data, mark.data, mark.size) == 0;
    return has_mark ? (ph_str){text.data + mark.size, text.size - mark.size} : text;
}

/* Bytes that have not been parsed, for a JSON column. */
static bool write_bytes_as_json(ph_converter *converter, const ph_cell *cell, ph_str bytes)
{
    ph_json *made = &converter->made;
    const char *start =
        ph_json_skip_space(made, ph_json_load(made, without_byte_order_mark(bytes)));
    ph_json_value object;
    const char *end = *start == '{' ? ph_json_read(made, start, 0, &object) : NULL;
    const char *reason = NULL;
    if (!end || ph_json_skip_space(made, end) != made->text.data + made->text.size)
        reason = "it is not a JSON object";
    else if (cell->on_error == PH_ON_ERROR_MISSING) /* else the server is the judge */
        reason = ph_why_json_is_not_storable(made, object);
    return reason ? ph_refuse_text(&converter->writer, cell->type, bytes, reason)
                  : write_made(converter, &cell->encoder);
}

static bool write_record(ph_converter *converter, const ph_cell *cell)
{
    ph_writer *writer = &converter->writer;
    ph_str bytes = converter->record->bytes;
    if (ph_without_nullable(&cell->encoder)->type->kind != PH_TYPE_JSON)
        return ph_write_text(writer, &cell->encoder, bytes);
    return converter->bytes_are_parsed ? ph_write_field(writer, &cell->encoder, converter->fields)
                                       : write_bytes_as_json(converter, cell, bytes);
}

static bool write_record_index(ph_writer *writer, const ph_encoder *encoder, uint32_t number)
{
    if (encoder->type->kind == PH_TYPE_STRING) {
        char text[16];
        snprintf(text, sizeof text, "%" PRIu32, number);
        return ph_write_sized(writer, ph_str_of(text));
    }
    const char *reason =
        ph_put_integer(encoder->type, number, ph_add_scalar(writer, encoder->type));
    return !reason || ph_refuse_text(writer, encoder->type, (ph_str){0}, reason);
}

/* What a record from a file has all the same. */
static bool is_known_without_message(ph_metadata metadata, const ph_message *message)
{
    return metadata == PH_METADATA_RECORD_INDEX ||
           (metadata == PH_METADATA_ATTRIBUTES && message->attribute_count);
}

static bool write_metadata(ph_converter *converter, const ph_cell *cell, ph_metadata metadata)
{
    ph_writer *writer = &converter->writer;
    const ph_encoder *encoder = &cell->encoder;
    const ph_message *message = converter->record->message;
    if (ph_lacks_message(converter) && !is_known_without_message(metadata, message))
        return ph_write_zero(writer, cell->type);
    switch (metadata) {
    case PH_METADATA_PUBLISH_TIME:
        return write_publish_time(writer, begin_value(writer, encoder), message->publish_time_ns);
    case PH_METADATA_ATTRIBUTES:
        encoder = begin_value(writer, encoder);
        return encoder->type->kind == PH_TYPE_MAP ? write_attribute_map(writer, encoder, message)
                                                  : write_attribute_object(converter, encoder);
    case PH_METADATA_RAW_MESSAGE:
        return write_record(converter, cell);
    case PH_METADATA_RECORD_INDEX:
        return write_record_index(writer, begin_value(writer, encoder), converter->record->number);
    default: {
        ph_str text = metadata == PH_METADATA_MESSAGE_ID ? message->id : message->ordering_key;
        return text.size ? ph_write_text(writer, encoder, text) : ph_write_zero(writer, cell->type);
    }
    }
}

bool ph_metadata_write(ph_converter *converter, const ph_cell *cell)
{
    const ph_cell_source *source = cell->chosen;
    ph_str text;
    switch (source->kind) {
    case PH_FROM_METADATA:
        return write_metadata(converter, cell, source->metadata);
    case PH_FROM_UNKNOWN_FIELDS:
        return ph_unknown_collect(converter) && write_made(converter, &cell->encoder);
    case PH_FROM_BYTES:
        return write_record(converter, cell);
    default:
        return ph_source_text(source, converter->record, &text) &&
               ph_write_text(&converter->writer, &cell->encoder, text);
    }
}
