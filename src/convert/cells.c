#include "cells.h"

#include "encode/keys.h"
#include "encode/numbers.h"
#include "encode/storable.h"
#include "encode/times.h"
#include "explain.h"
#include "nested.h"
#include "unknown_fields.h"

#include <inttypes.h>
#include <stdio.h>

/* ---- A parent's values ----
 * A large one, or one with parts, is converted once, and the parent's other records get the same
 * outcome. Converting it for each record would take time in the square of the message's size. */

#define MIN_CACHED_VALUE 256
/* This memory is outside the budget. Larger cells soon fill that, which paces their message. */
#define MAX_CACHED_CELL (256 * PH_KIB)

static bool is_worth_caching(const struct row_scratch *row, const struct cell *cell)
{
    ph_json_value value = cell->field->value;
    return row->record->parent_count &&
           (value.size >= MIN_CACHED_VALUE || value.kind >= PH_JSON_ARRAY) &&
           plan_field_is_in_parent(row->plan, cell->field);
}

static struct parent_cache *renew_cache(struct cell *cell)
{
    parent_cache_done(&cell->cache);
    cell->cache = (struct parent_cache){
        .value = ph_json_identify(ph_field_json(cell->field), cell->field->value.start),
    };
    return &cell->cache;
}

static bool write_and_cache(struct row_scratch *row, struct cell *cell)
{
    struct writer *writer = &row->writer;
    size_t start = writer->out.size;
    if (encoder_write_field(writer, &cell->column->encoder, cell->field)) {
        if (writer->out.size - start <= MAX_CACHED_CELL) {
            struct parent_cache *cache = renew_cache(cell);
            cache->left_over = writer->left_over ? PH_LEFT_OTHERS : PH_LEFT_NOTHING;
            ph_buf_add_str(&cache->bytes, ph_str_after(ph_buf_str(&writer->out), start));
        }
        return true;
    }
    if (writer->fault.kind != FAULT_SIZE) {
        struct parent_cache *cache = renew_cache(cell);
        row->cached_refusal = cache->refusal = PH_NEW(ph_refusal);
        explain_fault(row, cell, cache->refusal);
    }
    return false;
}

static bool write_cached(struct row_scratch *row, const struct parent_cache *cache)
{
    struct writer *writer = &row->writer;
    if (cache->refusal) {
        writer->fault = (struct fault){.kind = FAULT_VALUE};
        row->cached_refusal = cache->refusal;
        return false;
    }
    writer->left_over |= cache->left_over;
    ph_buf_add_str(&writer->out, ph_buf_str(&cache->bytes));
    return writer_has_room(writer, 0);
}

/* ---- Sources that are not fields ----
 * Metadata, attributes, constants, a record that is not parsed, and the unknown fields. */

/* Writes the object that the row's `made` holds. */
static bool write_made(struct row_scratch *row, const struct encoder *encoder)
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

static bool write_attribute_object(struct row_scratch *row, const struct encoder *encoder)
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
static bool write_bytes_as_json(struct row_scratch *row, const struct column *column, ph_str bytes)
{
    ph_json *made = &row->made;
    const char *start = ph_json_skip_space(made, ph_json_load(made, ph_str_without_bom(bytes)));
    ph_json_value object = {0};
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

/* A part of a decoded value has no bytes of its own, so it gets its JSON form. */
static bool write_rendered_record(struct row_scratch *row, const struct column *column)
{
    struct writer *writer = &row->writer;
    ph_buf *text = &row->made.text;
    text->size = 0;
    size_t room = writer->limit - PH_MIN(writer->out.size, writer->limit);
    if (ph_json_render_within(row->json, row->plan->fields->value,
                              PH_MIN(room, PH_MAX_MESSAGE_SIZE), text))
        return encoder_write_text(writer, &column->encoder, ph_buf_str(text));
    return writer_has_room(writer, text->size) &&
           writer_refuse_text(writer, column->type, ph_buf_str(text),
                              "the record is larger than 16 MiB as JSON");
}

static bool write_record(struct row_scratch *row, const struct column *column)
{
    struct writer *writer = &row->writer;
    ph_str bytes = row->record->bytes;
    if (encoder_without_nullable(&column->encoder)->type->kind == PH_TYPE_JSON)
        return row->plan->bytes_are_parsed
                   ? encoder_write_field(writer, &column->encoder, row->plan->fields)
                   : write_bytes_as_json(row, column, bytes);
    if (!bytes.data && row->record->offset > 0)
        return write_rendered_record(row, column);
    return column->settings.as == PH_AS_HEX
               ? keys_write_hex(writer, begin_value(writer, &column->encoder), bytes)
               : encoder_write_text(writer, &column->encoder, bytes);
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
    return metadata == PH_METADATA_RAW_MESSAGE || metadata == PH_METADATA_RECORD_INDEX ||
           (metadata == PH_METADATA_ATTRIBUTES && message->attribute_count);
}

static bool write_metadata(struct row_scratch *row, const struct column *column,
                           ph_metadata metadata)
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

static bool write_without_field(struct row_scratch *row, const struct cell *cell)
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

/* ---- One cell ---- */

/* What precedes a cell that has a mark. */
enum {
    MARKS_VALUE,
    MARKS_DEFAULT,
};

PH_INLINE void mark_value(struct writer *writer, const struct column *column,
                          ph_defaults_style style)
{
    if (style == PH_DEFAULTS_MARKED || (style == PH_DEFAULTS_FLAGGED && column->takes_default))
        ph_buf_add_byte(&writer->out, MARKS_VALUE);
}

static bool is_left_to_server(const struct column *column, const ph_json_field *field)
{
    return column->takes_default && !field_is_given(field) &&
           (field->value.kind == PH_JSON_MISSING || !column->encoder.is_nullable);
}

static bool leave_to_server(struct row_scratch *row, const struct column *column)
{
    ph_buf *out = &row->writer.out;
    size_t index = (size_t)(column - row->plan->columns);
    switch (row->plan->layout.defaults) {
    case PH_DEFAULTS_MARKED:
        ph_buf_add_byte(out, MARKS_DEFAULT);
        return true;
    case PH_DEFAULTS_OMITTED:
        assert(out->data); /* the row begins with the bitmap */
        ((uint8_t *)out->data)[row->start + index / 8] |= (uint8_t)(1U << index % 8);
        return true;
    case PH_DEFAULTS_FLAGGED:
        ph_buf_add_byte(out, MARKS_DEFAULT);
        break;
    case PH_DEFAULTS_ZEROED:
        row->zeroed_default = column->shown->name;
        break;
    }
    return writer_add_zero(&row->writer, column->type);
}

/* For a column whose only field is missing or null. */
static bool write_absent_field(struct row_scratch *row, const struct column *column)
{
    if (is_left_to_server(column, column->only_field))
        return leave_to_server(row, column);
    mark_value(&row->writer, column, row->plan->layout.defaults);
    return encoder_write_field(&row->writer, &column->encoder, column->only_field);
}

static bool reads_an_attribute(const struct column *column)
{
    for (size_t i = 0; i < column->source_count; i++)
        if (column->sources[i].origin == FROM_ATTRIBUTE)
            return true;
    return false;
}

static bool write_without_source(struct row_scratch *row, const struct cell *cell)
{
    const struct column *column = cell->column;
    if (row_lacks_message(row) && reads_an_attribute(column) && cell->state == CELL_WANTED)
        return writer_add_zero(&row->writer, column->type);
    return encoder_write_absent(&row->writer, &column->encoder, cell->field);
}

static bool write_source(struct row_scratch *row, struct cell *cell)
{
    if (!cell->chosen->field)
        return write_without_field(row, cell);
    if (!is_worth_caching(row, cell))
        return encoder_write_field(&row->writer, &cell->column->encoder, cell->field);
    return cell_has_cached(cell, cell->field) ? write_cached(row, &cell->cache)
                                              : write_and_cache(row, cell);
}

static bool holds_record(const struct row_scratch *row, const struct cell *cell)
{
    if (cell->chosen->origin == FROM_METADATA)
        return cell->column->shown->metadata == PH_METADATA_RAW_MESSAGE;
    const ph_json_field *field = cell->chosen->field;
    return field && (uintptr_t)row->plan->fields->value.start - (uintptr_t)field->value.start <
                        field->value.size;
}

/* A cell that is not of a Nested. */
static bool write_plain(struct row_scratch *row, struct cell *cell)
{
    if (!(cell->chosen ? write_source(row, cell) : write_without_source(row, cell)))
        return row_fail(row, cell);
    row->keeps_record |= cell->chosen && holds_record(row, cell);
    return true;
}

/* Chooses the source, too. If it fails, it sets the row's `failed`. */
static bool write_cell(struct row_scratch *row, struct cell *cell)
{
    const struct column *column = cell->column;
    if (cell->state == CELL_FAILED)
        return true;
    if (!column->nested && !row_choose_source(row, cell))
        return row_fail(row, cell);
    if (!cell_has_value(cell) && is_left_to_server(column, cell->field))
        return leave_to_server(row, column) || row_fail(row, cell);

    mark_value(&row->writer, column, row->plan->layout.defaults);
    row->writer.json = cell_is_from_objects(cell) ? row->json : row_json_of(row, cell->field);
    if (column->nested ? !nested_write(row, cell) : !write_plain(row, cell))
        return false;
    row->writer.json = row->json;
    return true;
}

/* ---- A row ---- */

/* What becomes of faults. */
enum thoroughness {
    NOTE_DROPS,    /* of a value that is dropped, only the cause is noted */
    EXPLAIN_DROPS, /* it gets a refusal too */
    EXPLAIN_ALL,   /* and the row goes on after a cell that has failed */
};

PH_INLINE bool begin_row(struct row_scratch *row)
{
    const struct plan *plan = row->plan;
    row->writer.out.size = row->start;
    for (size_t i = 0; i < plan->layout.bitmap_size; i++)
        ph_buf_add_byte(&row->writer.out, 0);
    for (size_t i = plan->nested_count; i > 0; i--)
        if (!nested_prepare(row, &plan->nesteds[i - 1]))
            return false;
    return true;
}

static bool may_drop(const struct cell *cell)
{
    return cell->column->settings.on_error == PH_ON_ERROR_MISSING;
}

static void add_dropped_value(struct row_scratch *row, const struct cell *cell)
{
    const struct fault *fault = &row->writer.fault;
    const void *parts[] = {cell, fault->type, fault->reason};
    ph_dropped_value value = {
        .column = (size_t)(cell - row->cells),
        .cause = row->cached_refusal
                     ? ph_hash(ph_str_of(row->cached_refusal->summary), (uintptr_t)cell)
                     : ph_hash((ph_str){(const char *)parts, sizeof parts}, fault->kind),
    };
    PH_APPEND(row->dropped, row->dropped_count, value);
}

/* Keeps the fault, unless the cell has had one, and moves the cell on to its next state. */
static void note_fault(struct row_scratch *row, struct cell *cell, enum thoroughness thoroughness)
{
    if (cell->state == CELL_WANTED) {
        if (cell->column->only_field) {
            cell->chosen = cell->column->sources;
            cell->field = cell->column->only_field;
        }
        cell->refusal_index = row->refusal_count;
        if (may_drop(cell) && thoroughness == NOTE_DROPS)
            add_dropped_value(row, cell);
        else if (row->cached_refusal)
            *row_add_refusal(row) = *row->cached_refusal;
        else
            explain_fault(row, cell, row_add_refusal(row));
    }
    cell->state = cell->state == CELL_WANTED && may_drop(cell) ? CELL_DROPPED : CELL_FAILED;
    row->cached_refusal = NULL;
    row->writer.json = row->json;
}

/* Writes the cells from `cell` on. If one fails, `start` is where it began. */
static bool write_rest(struct row_scratch *row, struct cell *cell, size_t *start)
{
    for (; cell < row->cells + row->plan->layout.count; cell++) {
        *start = row->writer.out.size;
        if (!write_cell(row, cell))
            return false;
    }
    return true;
}

/* Goes on after a fault in the cell that began at `start`. The arrays of a Nested depend on each
 * other, so for one of those the row begins again. */
static bool continue_row(struct row_scratch *row, size_t start, enum thoroughness thoroughness)
{
    bool is_written = false;
    while (!is_written && row->writer.fault.kind != FAULT_SIZE) {
        struct cell *failed = row->failed;
        note_fault(row, failed, thoroughness);
        if (failed->state == CELL_FAILED && thoroughness != EXPLAIN_ALL)
            break;
        row->writer.out.size = start;
        is_written = failed->column->nested ? begin_row(row) && write_rest(row, row->cells, &start)
                                            : write_rest(row, failed, &start);
    }
    row->writer.json = row->json;
    return is_written;
}

PH_INLINE bool has_value_or_null(const struct column *column)
{
    return field_is_given(column->only_field) ||
           (column->encoder.is_nullable && !column->takes_default);
}

/* Writes the NULLs from a column on whose field is missing, which in a wide table are most cells.
 * Returns how many there are. */
PH_INLINE size_t write_nulls(struct writer *writer, const struct column *column,
                             ph_defaults_style style)
{
    size_t count = PH_MIN(ph_fields_missing_from(column->only_field), column->null_run);
    size_t size = style == PH_DEFAULTS_MARKED ? 2 * count : count;
    char *cells = memset(ph_buf_reserve(&writer->out, size), 1, size);
    for (size_t i = 0; style == PH_DEFAULTS_MARKED && i < size; i += 2)
        cells[i] = MARKS_VALUE;
    writer->out.size += size;
    return count;
}

/* Writes a run of cells that get the value of their only field or a NULL, as most do. Returns the
 * column after it, or the one in it that has a fault. */
PH_INLINE const struct column *write_plain_cells(struct writer *writer, const struct column *column,
                                                 ph_defaults_style style)
{
    while (column->only_field && has_value_or_null(column)) {
        if (column->null_run > 1 && ph_fields_missing_from(column->only_field)) {
            column += write_nulls(writer, column, style);
            continue;
        }
        mark_value(writer, column, style);
        if (PH_UNLIKELY(!encoder_write_field(writer, &column->encoder, column->only_field)))
            break;
        column++;
    }
    return column;
}

/* For the column that such a run has ended at. */
static bool write_other_cell(struct row_scratch *row, const struct column *column)
{
    struct cell *cell = &row->cells[column - row->plan->columns];
    if (!column->only_field)
        return write_cell(row, cell);
    bool has_failed = field_is_given(column->only_field);
    return (!has_failed && write_absent_field(row, column)) || row_fail(row, cell);
}

PH_INLINE bool write_cells(struct row_scratch *row, enum thoroughness thoroughness)
{
    const struct plan *plan = row->plan;
    if (PH_UNLIKELY(!begin_row(row)))
        return continue_row(row, row->start, thoroughness);
    for (const struct column *column = plan->columns;; column++) {
        if (plan->layout.defaults == PH_DEFAULTS_MARKED) /* a constant makes each loop simpler */
            column = write_plain_cells(&row->writer, column, PH_DEFAULTS_MARKED);
        else if (plan->layout.defaults == PH_DEFAULTS_FLAGGED)
            column = write_plain_cells(&row->writer, column, PH_DEFAULTS_FLAGGED);
        else
            column = write_plain_cells(&row->writer, column, PH_DEFAULTS_ZEROED);
        if (!column->type)
            return true;
        size_t start = row->writer.out.size;
        if (PH_UNLIKELY(!write_other_cell(row, column)))
            return continue_row(row, start, thoroughness);
    }
}

static ph_convert_result refuse_size(size_t row_limit, ph_refusal *refusal)
{
    char reason[128];
    snprintf(reason, sizeof reason,
             "makes a row of more than %zu bytes, which is half of maxBufferedBytes", row_limit);
    ph_refuse_malformed(refusal, "message", reason);
    refusal->stage = PH_FAILED_CONVERT;
    return PH_ROW_TOO_BIG;
}

static ph_convert_result write_again(struct row_scratch *row, size_t row_limit, ph_buf *out,
                                     enum thoroughness thoroughness, ph_refusal *refusal);

PH_INLINE ph_convert_result write_row(struct row_scratch *row, size_t row_limit, ph_buf *out,
                                      enum thoroughness thoroughness, ph_refusal *refusal)
{
    struct writer *writer = &row->writer;
    writer->out = *out;
    row->start = out->size;
    writer->limit = out->size + PH_MIN(row_limit, INT32_MAX); /* offsets have 32 bits */
    bool is_written = write_cells(row, thoroughness) && writer_has_room(writer, 0);
    *out = writer->out;
    if (PH_LIKELY(is_written))
        return PH_CONVERTED;
    if (writer->fault.kind == FAULT_SIZE)
        return refuse_size(row_limit, refusal);
    if (may_drop(row->failed) && thoroughness == NOTE_DROPS) { /* but it cannot be missing */
        out->size = row->start;
        return write_again(row, row_limit, out, EXPLAIN_DROPS, refusal);
    }
    *refusal = row->refusals[row->failed->refusal_index];
    return PH_MISMATCH;
}

__attribute__((noinline)) static ph_convert_result write_again(struct row_scratch *row,
                                                               size_t row_limit, ph_buf *out,
                                                               enum thoroughness thoroughness,
                                                               ph_refusal *refusal)
{
    row_forget_faults(row);
    return write_row(row, row_limit, out, thoroughness, refusal);
}

ph_convert_result cells_write(struct row_scratch *row, size_t row_limit, ph_buf *out,
                              ph_refusal *refusal)
{
    return write_row(row, row_limit, out, NOTE_DROPS, refusal);
}

ph_convert_result cells_find_faults(struct row_scratch *row, size_t row_limit, ph_refusal *refusal)
{
    ph_buf out = {0};
    ph_convert_result result = write_again(row, row_limit, &out, EXPLAIN_ALL, refusal);
    ph_buf_done(&out);
    return result;
}
