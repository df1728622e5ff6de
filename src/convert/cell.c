#include "cell.h"

#include "envelope_cache.h"
#include "metadata.h"
#include "nested.h"
#include "sources.h"

static bool is_left_to_server(const ph_cell *cell, const ph_json_field *field)
{
    return cell->server_default && !ph_is_given(field) &&
           (field->value.kind == PH_JSON_MISSING || cell->type->kind != PH_TYPE_NULLABLE);
}

static bool leave_to_server(ph_converter *self, const ph_cell *cell)
{
    ph_buf *out = &self->writer.out;
    size_t index = (size_t)(cell - self->cells);
    switch (self->layout.defaults) {
    case PH_DEFAULTS_MARKED:
        ph_buf_add_byte(out, PH_CELL_TAKES_DEFAULT);
        return true;
    case PH_DEFAULTS_OMITTED:
        ((uint8_t *)out->data)[self->row_start + index / 8] |= (uint8_t)(1U << index % 8);
        return true;
    case PH_DEFAULTS_FLAGGED:
        ph_buf_add_byte(out, PH_CELL_TAKES_DEFAULT);
        break;
    case PH_DEFAULTS_ZEROED:
        break;
    }
    return ph_write_zero(&self->writer, cell->type);
}

static void mark_value(ph_converter *self, const ph_cell *cell)
{
    if (ph_cell_has_mark(cell, self->layout.defaults))
        ph_buf_add_byte(&self->writer.out, PH_CELL_HAS_VALUE);
}

bool ph_write_absent_cell(ph_converter *self, const ph_cell *cell)
{
    if (is_left_to_server(cell, cell->only_field))
        return leave_to_server(self, cell);
    mark_value(self, cell);
    return ph_write_field(&self->writer, &cell->encoder, cell->only_field);
}

static bool holds_record(const ph_converter *self, const ph_cell_source *source)
{
    if (source->kind == PH_FROM_METADATA)
        return source->metadata == PH_METADATA_RAW_MESSAGE;
    const char *record = self->fields->value.start;
    return source->field && source->field->value.start <= record &&
           record < ph_json_end(source->field->value);
}

static bool write_value(ph_converter *self, ph_cell *cell)
{
    if (!cell->chosen->field)
        return ph_metadata_write(self, cell);
    if (ph_envelope_cache_applies(self, cell))
        return ph_envelope_cache_write(self, cell);
    return ph_write_field(&self->writer, &cell->encoder, cell->field);
}

static bool write_chosen(ph_converter *self, ph_cell *cell)
{
    ph_writer *writer = &self->writer;
    if (!cell->chosen) {
        bool needs_message = ph_lacks_message(self) && ph_cell_has_source(cell, PH_FROM_ATTRIBUTE);
        return needs_message && cell->state == PH_CELL_WANTED
                   ? ph_write_zero(writer, cell->type)
                   : ph_write_absent(writer, &cell->encoder, cell->field);
    }
    if (!write_value(self, cell))
        return false;
    self->keeps_record |= holds_record(self, cell->chosen);
    return true;
}

bool ph_cell_has_value(const ph_cell *cell)
{
    return cell->chosen || (cell->nested && ph_nested_is_gathered(cell));
}

ph_cell *ph_write_cell(ph_converter *self, ph_cell *cell)
{
    if (cell->state == PH_CELL_FAILED)
        return NULL;
    if (!cell->nested && !ph_sources_choose(self, cell))
        return cell;
    if (!ph_cell_has_value(cell) && is_left_to_server(cell, cell->field))
        return leave_to_server(self, cell) ? NULL : cell;
    mark_value(self, cell);
    if (cell->nested)
        return ph_nested_write(&self->writer, cell);
    return write_chosen(self, cell) ? NULL : cell;
}
