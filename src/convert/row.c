/* A record to a row: check the JSON while finding its fields, then write the cells in order. */
#include "metadata.h"
#include "nested.h"
#include "refusal.h"
#include "json/document.h"

#define MAX_KEPT_SCRATCH (256 * PH_KIB) /* after a larger record or row, it is given back */

enum {
    MARK_VALUE,
    MARK_DEFAULT,
};

/* ---- Reading ---- */

static const char *describe_non_object(ph_json_kind kind)
{
    static const char *const phrases[] = {
        [PH_JSON_NULL] = "is null, not a JSON object",
        [PH_JSON_FALSE] = "is a boolean, not a JSON object",
        [PH_JSON_TRUE] = "is a boolean, not a JSON object",
        [PH_JSON_INTEGER] = "is a number, not a JSON object",
        [PH_JSON_REAL] = "is a number, not a JSON object",
        [PH_JSON_STRING] = "is a string, not a JSON object",
        [PH_JSON_TYPED] = "is a single value, not an object",
        [PH_JSON_ARRAY] = "is an array, not a JSON object",
    };
    return phrases[kind];
}

/* Checks the record and finds its fields. */
static ph_convert_result read_record(ph_converter *self, const ph_record *record,
                                     ph_refusal *refusal)
{
    ph_json *json = self->writer.json;
    const char *start = json->text.data + record->offset;
    const char *end = json->text.data + json->text.size;
    ph_json_value root = {.kind = PH_JSON_OBJECT};
    const char *at = *start == '{' ? ph_fields_read(self->fields, json, start)
                                   : ph_json_read(json, start, 0, &root);
    if (at && at != end && record->is_whole && (at = ph_json_skip_space(json, at)) != end)
        at = ph_json_fail(json, at, "more text follows the value");
    if (!at)
        return ph_explain_syntax(json, refusal);

    const char *subject = record->is_whole ? "message" : "record";
    if (PH_UNLIKELY((size_t)(at - start) > PH_MAX_MESSAGE_SIZE) && !json->has_tokens)
        return ph_explain_malformed(subject, PH_TOO_LARGE, refusal);
    if (root.kind != PH_JSON_OBJECT)
        return ph_explain_malformed(subject, describe_non_object(root.kind), refusal);
    return PH_CONVERTED;
}

/* ---- Writing ---- */

static bool is_left_to_server(const ph_converter *self, const ph_cell *cell,
                              const ph_record *record)
{
    if (!cell->server_default)
        return false;
    if (cell->attribute)
        return self->dry_run || !ph_find_attribute(record->message, cell->attribute);
    if (ph_is_given(cell->field) || (cell->nested && ph_nested_is_gathered(cell)))
        return false;
    return cell->field->value.kind == PH_JSON_MISSING || cell->type->kind != PH_TYPE_NULLABLE;
}

static bool leave_to_server(ph_converter *self, const ph_cell *cell, size_t row_start)
{
    ph_buf *out = &self->writer.out;
    size_t index = (size_t)(cell - self->cells);
    if (self->layout.defaults == PH_DEFAULTS_ZEROED)
        return ph_write_zero(&self->writer, cell->type);
    if (self->layout.defaults == PH_DEFAULTS_MARKED)
        ph_buf_add_byte(out, MARK_DEFAULT);
    else
        ((uint8_t *)out->data)[row_start + index / 8] |= (uint8_t)(1U << index % 8);
    return true;
}

/* These two return NULL, or the cell that the recorded fault is of. */
PH_INLINE const ph_cell *write_cell(ph_converter *self, ph_cell *cell, const ph_record *record,
                                    size_t row_start)
{
    ph_writer *writer = &self->writer;
    if (PH_UNLIKELY(is_left_to_server(self, cell, record)))
        return leave_to_server(self, cell, row_start) ? NULL : cell;
    if (self->layout.defaults == PH_DEFAULTS_MARKED)
        ph_buf_add_byte(&writer->out, MARK_VALUE);
    if (PH_LIKELY(cell->source == PH_FROM_FIELD))
        return ph_write_field(writer, &cell->encoder, cell->field) ? NULL : cell;
    if (cell->source == PH_FROM_NESTED)
        return ph_nested_write(writer, cell);
    if (self->dry_run)
        return ph_write_zero(writer, cell->type) ? NULL : cell;
    return ph_metadata_write(writer, cell, record) ? NULL : cell;
}

static const ph_cell *write_row(ph_converter *self, const ph_record *record)
{
    ph_writer *writer = &self->writer;
    size_t row_start = writer->out.size;
    for (size_t i = 0; i < self->layout.shape_size; i++)
        ph_buf_add_byte(&writer->out, 0);

    for (ph_nested *nested = self->nested; nested; nested = nested->next) {
        const ph_cell *failed = ph_nested_prepare(writer, nested);
        if (failed)
            return failed;
    }
    ph_cell *end = self->cells + self->layout.count;
    for (ph_cell *cell = self->cells; cell < end; cell++) {
        const ph_cell *failed = write_cell(self, cell, record, row_start);
        if (PH_UNLIKELY(failed))
            return failed;
    }
    return ph_has_room(writer, 0) ? NULL : end - 1;
}

void ph_converter_release_scratch(ph_converter *converter)
{
    ph_writer_release(&converter->writer);
    for (size_t i = 0; i < converter->layout.count; i++)
        ph_buf_done(&converter->cells[i].gathered);
}

ph_convert_result ph_convert(ph_converter *converter, const ph_record *record, size_t row_limit,
                             ph_buf *row, ph_refusal *refusal)
{
    ph_writer *writer = &converter->writer;
    writer->json = &record->document->json;
    ph_convert_result result = read_record(converter, record, refusal);
    if (PH_UNLIKELY(result != PH_CONVERTED))
        return result;

    size_t row_start = row->size;
    writer->out = *row;
    writer->limit = row_start + PH_MIN(row_limit, INT32_MAX); /* offsets have 32 bits */
    const ph_cell *failed = write_row(converter, record);
    *row = writer->out;
    if (PH_UNLIKELY(failed)) {
        row->size = row_start;
        result = writer->fault.kind == PH_FAULT_SIZE
                     ? ph_explain_too_big(row_limit, refusal)
                     : ph_explain_mismatch(converter, failed, refusal);
    }
    size_t size = converter->fields->value.size + (row->size - row_start);
    if (PH_UNLIKELY(failed || size > MAX_KEPT_SCRATCH))
        ph_converter_release_scratch(converter);
    return result;
}
