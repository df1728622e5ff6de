#include "metadata.h"

#include "encode/numbers.h"
#include "encode/storable.h"
#include "encode/times.h"
#include "unknown_fields.h"

#include <inttypes.h>
#include <stdio.h>

/* Writes the object that the row's `made` holds. */
static bool write_made(struct row *row, const struct encoder *encoder)
{
    struct writer *writer = &row->writer;
    ph_json *made = writer->json = &row->made;
    if (!encoder_write_at(writer, encoder, ph_json_skip_space(made, made->text.data)))
        return false;
    writer->json = row->json;
    return true;
}

/* Writes the mark that a Nullable has a value, and returns the encoder of that. */
static const struct encoder *begin_value(struct writer *writer, const struct encoder *encoder)
{
    if (encoder->type->kind == PH_TYPE_NULLABLE)
        ph_buf_add_byte(&writer->out, 0);
    return encoder_without_nullable(encoder);
}

static bool write_publish_time(struct writer *writer, const struct encoder *encoder,
                               int64_t time_ns)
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
        return writer_add_sized(writer, ph_str_of(text));
    }
    struct scalar_out out = writer_add_scalar(writer, type);
    return times_put_moment(type, &encoder->rules, moment, &out) ||
           writer_refuse_text(writer, type, (ph_str){0}, out.reason);
}

static bool write_attribute_map(struct writer *writer, const struct encoder *map,
                                const ph_message *message)
{
    ph_buf_add_varint(&writer->out, message->attribute_count);
    for (size_t i = 0; i < message->attribute_count; i++) {
        const ph_attribute *each = &message->attributes[i];
        if (!encoder_write_text(writer, &map->children[0], each->name) ||
            !encoder_write_text(writer, &map->children[1], each->value))
            return false;
    }
    return true;
}

static bool write_attribute_object(struct row *row, const struct encoder *encoder)
{
    const ph_message *message = row->record->message;
    ph_buf *object = &row->made.text;
    object->size = 0;
    ph_buf_add_byte(object, '{');
    for (size_t i = 0; i < message->attribute_count; i++) {
        if (i > 0)
            ph_buf_add_byte(object, ',');
        ph_buf_add_json_string(object, message->attributes[i].name);
        ph_buf_add_byte(object, ':');
        ph_buf_add_json_string(object, message->attributes[i].value);
    }
    ph_buf_add_byte(object, '}');
    if (encoder->type->kind == PH_TYPE_STRING)
        return writer_add_sized(&row->writer, ph_buf_str(object));
    ph_json_index(&row->made, false);
    return write_made(row, encoder);
}

/* Bytes that have not been parsed, for a JSON column. */
static bool write_bytes_as_json(struct row *row, const struct column *column, ph_str bytes)
{
    ph_json *made = &row->made;
    const char *start = ph_json_skip_space(made, ph_json_load(made, ph_str_without_bom(bytes)));
    ph_json_value object;
    const char *end = *start == '{' ? ph_json_read(made, start, 0, &object) : NULL;
    if (!ph_json_expect_end(made, end))
        return writer_refuse_text(&row->writer, column->type, bytes, "it is not a JSON object");
    /* Unless the value may be dropped, the server is the judge. */
    const char *reason;
    if (column->settings.on_error == PH_ON_ERROR_MISSING &&
        !storable_check_object(made, object, &reason))
        return writer_refuse_text(&row->writer, column->type, bytes, reason);
    return write_made(row, &column->encoder);
}

static bool write_record(struct row *row, const struct column *column)
{
    struct writer *writer = &row->writer;
    ph_str bytes = row->record->bytes;
    if (encoder_without_nullable(&column->encoder)->type->kind != PH_TYPE_JSON)
        return encoder_write_text(writer, &column->encoder, bytes);
    return row->plan->bytes_are_parsed
               ? encoder_write_field(writer, &column->encoder, row->plan->fields)
               : write_bytes_as_json(row, column, bytes);
}

static bool write_record_index(struct writer *writer, const struct encoder *encoder,
                               uint32_t number)
{
    if (encoder->type->kind == PH_TYPE_STRING) {
        char text[16];
        snprintf(text, sizeof text, "%" PRIu32, number);
        return writer_add_sized(writer, ph_str_of(text));
    }
    struct scalar_out out = writer_add_scalar(writer, encoder->type);
    return number_put_integer(encoder->type, number, &out) ||
           writer_refuse_text(writer, encoder->type, (ph_str){0}, out.reason);
}

/* What a record from a file has all the same. */
static bool is_known_without_message(ph_metadata metadata, const ph_message *message)
{
    return metadata == PH_METADATA_RECORD_INDEX ||
           (metadata == PH_METADATA_ATTRIBUTES && message->attribute_count);
}

static bool write_metadata(struct row *row, const struct column *column, ph_metadata metadata)
{
    struct writer *writer = &row->writer;
    const struct encoder *encoder = &column->encoder;
    const ph_message *message = row->record->message;
    if (row_lacks_message(row) && !is_known_without_message(metadata, message))
        return writer_add_zero(writer, column->type);
    switch (metadata) {
    case PH_METADATA_PUBLISH_TIME:
        return write_publish_time(writer, begin_value(writer, encoder), message->publish_time_ns);
    case PH_METADATA_ATTRIBUTES:
        encoder = begin_value(writer, encoder);
        return encoder->type->kind == PH_TYPE_MAP ? write_attribute_map(writer, encoder, message)
                                                  : write_attribute_object(row, encoder);
    case PH_METADATA_RAW_MESSAGE:
        return write_record(row, column);
    case PH_METADATA_RECORD_INDEX:
        return write_record_index(writer, begin_value(writer, encoder), row->record->number);
    default: {
        ph_str text = metadata == PH_METADATA_MESSAGE_ID ? message->id : message->ordering_key;
        return text.size ? encoder_write_text(writer, encoder, text)
                         : writer_add_zero(writer, column->type);
    }
    }
}

bool metadata_write(struct row *row, const struct cell *cell)
{
    const struct column *column = cell->column;
    ph_str text;
    switch (cell->chosen->origin) {
    case FROM_METADATA:
        return write_metadata(row, column, column->shown->metadata);
    case FROM_UNKNOWN_FIELDS:
        return unknown_fields_collect(row) && write_made(row, &column->encoder);
    case FROM_BYTES:
        return write_record(row, column);
    default:
        return row_source_text(row, column, cell->chosen, &text) &&
               encoder_write_text(&row->writer, &column->encoder, text);
    }
}
