/* A message to a row: check the JSON while finding its fields, then write the cells in order. */
#include "converter.h"

#define BOM PH_STR("\xef\xbb\xbf")
#define MAX_KEPT_SCRATCH (256 * PH_KIB) /* after a larger message or row, it is given back */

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
        [PH_JSON_ARRAY] = "is an array, not a JSON object",
    };
    return phrases[kind];
}

static bool starts_with(const char *loaded, ph_str prefix)
{
    return memcmp(loaded, prefix.data, prefix.size) == 0;
}

static ph_convert_result read_message(ph_converter *self, ph_str text, ph_refusal *refusal)
{
    if (text.size > PH_MAX_MESSAGE_SIZE)
        return ph_explain_malformed("is larger than 16 MiB", refusal);
    ph_json *json = &self->writer.json;
    const char *at = ph_json_load(json, text);
    const char *end = at + text.size;
    if (PH_UNLIKELY(*at != '{')) {
        if (starts_with(at, PH_STR("\xff\xfe")) || starts_with(at, PH_STR("\xfe\xff")))
            return ph_explain_malformed("is in UTF-16, not UTF-8", refusal);
        if (starts_with(at, PH_STR("\x1f\x8b")))
            return ph_explain_malformed("is compressed with gzip", refusal);
        at = ph_json_skip_space(json, at + (starts_with(at, BOM) ? BOM.size : 0));
        if (at == end)
            return ph_explain_malformed("is empty", refusal);
    }

    ph_json_value root = {.kind = PH_JSON_OBJECT};
    at = *at == '{' ? ph_fields_read(self->fields, json, at) : ph_json_read(json, at, 0, &root);
    if (at && at != end && (at = ph_json_skip_space(json, at)) != end)
        at = ph_json_fail(json, at, "more text follows the value");
    if (!at)
        return ph_explain_syntax(json, refusal);
    if (root.kind != PH_JSON_OBJECT)
        return ph_explain_malformed(describe_non_object(root.kind), refusal);
    return PH_CONVERTED;
}

/* ---- Writing ---- */

static bool is_left_to_server(const ph_converter *self, const ph_cell *cell,
                              const ph_message *message)
{
    if (!cell->server_default)
        return false;
    if (cell->attribute)
        return self->dry_run || !ph_find_attribute(message, cell->attribute);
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
PH_INLINE const ph_cell *write_cell(ph_converter *self, ph_cell *cell, const ph_message *message,
                                    size_t row_start)
{
    ph_writer *writer = &self->writer;
    if (PH_UNLIKELY(is_left_to_server(self, cell, message)))
        return leave_to_server(self, cell, row_start) ? NULL : cell;
    if (self->layout.defaults == PH_DEFAULTS_MARKED)
        ph_buf_add_byte(&writer->out, MARK_VALUE);
    if (PH_LIKELY(cell->source == PH_FROM_FIELD))
        return ph_write_field(writer, &cell->encoder, cell->field) ? NULL : cell;
    if (cell->source == PH_FROM_NESTED)
        return ph_nested_write(writer, cell);
    if (self->dry_run)
        return ph_write_zero(writer, cell->type) ? NULL : cell;
    return ph_metadata_write(writer, cell, message) ? NULL : cell;
}

static const ph_cell *write_row(ph_converter *self, const ph_message *message)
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
        const ph_cell *failed = write_cell(self, cell, message, row_start);
        if (PH_UNLIKELY(failed))
            return failed;
    }
    return ph_has_room(writer, 0) ? NULL : end - 1;
}

void ph_converter_release_scratch(ph_converter *converter)
{
    ph_writer *writer = &converter->writer;
    ph_json_done(&writer->json);
    ph_buf_done(&writer->name_tables);
    for (size_t i = 0; i < converter->layout.count; i++)
        ph_buf_done(&converter->cells[i].gathered);
}

ph_convert_result ph_convert(ph_converter *converter, ph_str json, const ph_message *message,
                             size_t row_limit, ph_buf *row, ph_refusal *refusal)
{
    ph_writer *writer = &converter->writer;
    size_t row_start = row->size;
    ph_convert_result result = read_message(converter, json, refusal);
    if (PH_LIKELY(result == PH_CONVERTED)) {
        writer->out = *row;
        writer->limit = row_start + PH_MIN(row_limit, INT32_MAX); /* offsets have 32 bits */
        const ph_cell *failed = write_row(converter, message);
        *row = writer->out;
        if (failed) {
            row->size = row_start;
            result = writer->fault.kind == PH_FAULT_SIZE
                         ? ph_explain_too_big(row_limit, refusal)
                         : ph_explain_misfit(converter, failed, refusal);
        }
    }
    if (PH_UNLIKELY(json.size + (row->size - row_start) > MAX_KEPT_SCRATCH ||
                    result != PH_CONVERTED))
        ph_converter_release_scratch(converter);
    return result;
}
