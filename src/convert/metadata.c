#include "metadata.h"

#include "encode/datetime.h"
#include "encode/fixed_width.h"
#include "encode/integer.h"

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

const char *ph_metadata_phrase(const ph_cell *cell)
{
    return cell->attribute ? "an attribute" : ph_metadata_columns[cell->metadata].phrase;
}

static const ph_encoder *without_nullable(const ph_encoder *encoder)
{
    return encoder->type->kind == PH_TYPE_NULLABLE ? encoder->children : encoder;
}

static bool takes_text(const ph_encoder *encoder)
{
    ph_type_kind kind = without_nullable(encoder)->type->kind;
    return kind != PH_TYPE_ARRAY && kind != PH_TYPE_MAP && kind != PH_TYPE_TUPLE &&
           kind != PH_TYPE_JSON;
}

/* NULL, or the types that would do. */
static const char *wanted_types(const ph_cell *cell)
{
    const ph_encoder *encoder = without_nullable(&cell->encoder);
    ph_type_kind kind = encoder->type->kind;
    if (kind == PH_TYPE_STRING)
        return NULL;
    const char *for_text = takes_text(encoder) ? NULL : "a type that takes a string";
    if (cell->attribute)
        return for_text;
    switch (cell->metadata) {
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
        return for_text;
    }
}

bool ph_metadata_check(const ph_cell *cell, ph_error *error)
{
    const char *wanted = wanted_types(cell);
    return !wanted || ph_fail(error, "it is filled with %s, which needs %s, not %s",
                              ph_metadata_phrase(cell), wanted, cell->type->name);
}

/* ---- Writing ---- */

const ph_str *ph_find_attribute(const ph_message *message, const char *name)
{
    ph_str wanted = ph_str_of(name);
    for (size_t i = message->attribute_count; i > 0; i--)
        if (ph_str_equal(message->attributes[i - 1].name, wanted))
            return &message->attributes[i - 1].value;
    return NULL;
}

/* Writes the mark that a Nullable has a value, and returns the encoder of that. */
static const ph_encoder *begin_value(ph_writer *writer, const ph_encoder *encoder)
{
    if (encoder->type->kind == PH_TYPE_NULLABLE)
        ph_buf_add_byte(&writer->out, 0);
    return without_nullable(encoder);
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

static bool write_attribute_object(ph_writer *writer, const ph_message *message)
{
    ph_buf *out = &writer->out;
    size_t offset = out->size;
    ph_buf_add_str(out, PH_STR("\0{"));
    for (size_t i = 0; i < message->attribute_count && ph_has_room(writer, 0); i++) {
        ph_buf_add(out, ",", i > 0);
        ph_buf_add_json_string(out, message->attributes[i].name);
        ph_buf_add_byte(out, ':');
        ph_buf_add_json_string(out, message->attributes[i].value);
    }
    ph_buf_add_byte(out, '}');
    ph_write_count_at(writer, offset, out->size - offset - 1);
    return ph_has_room(writer, 0);
}

/* The server's JSON parser takes no byte order mark, and the message is known to be an object. */
static ph_str from_first_brace(ph_str text)
{
    const char *brace = text.size ? memchr(text.data, '{', text.size) : NULL;
    return brace ? (ph_str){brace, text.size - (size_t)(brace - text.data)} : text;
}

static bool write_raw_message(ph_writer *writer, const ph_encoder *encoder, const ph_record *record)
{
    if (encoder->type->kind != PH_TYPE_JSON)
        return ph_write_text(writer, encoder, record->bytes);
    if (writer->json->has_tokens)
        return ph_write_at(writer, encoder, writer->json->text.data + record->offset) != NULL;
    return ph_write_sized(writer, from_first_brace(record->bytes));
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

bool ph_metadata_write(ph_writer *writer, const ph_cell *cell, const ph_record *record)
{
    const ph_encoder *encoder = &cell->encoder;
    const ph_message *message = record->message;
    if (cell->attribute) {
        const ph_str *value = ph_find_attribute(message, cell->attribute);
        return value ? ph_write_text(writer, encoder, *value)
                     : ph_write_absent(writer, encoder, NULL);
    }
    switch (cell->metadata) {
    case PH_METADATA_PUBLISH_TIME:
        return write_publish_time(writer, begin_value(writer, encoder), message->publish_time_ns);
    case PH_METADATA_ATTRIBUTES:
        encoder = begin_value(writer, encoder);
        return encoder->type->kind == PH_TYPE_MAP ? write_attribute_map(writer, encoder, message)
                                                  : write_attribute_object(writer, message);
    case PH_METADATA_RAW_MESSAGE:
        return write_raw_message(writer, begin_value(writer, encoder), record);
    case PH_METADATA_RECORD_INDEX:
        return write_record_index(writer, begin_value(writer, encoder), record->number);
    default: {
        ph_str text =
            cell->metadata == PH_METADATA_MESSAGE_ID ? message->id : message->ordering_key;
        return text.size ? ph_write_text(writer, encoder, text) : ph_write_zero(writer, cell->type);
    }
    }
}
