#include "envelope_cache.h"

#include "explain.h"

#include <stdlib.h>

#define MIN_VALUE_SIZE 256
/* This memory is outside the budget. Larger cells soon fill that, which paces their message. */
#define MAX_CELL_SIZE (256 * PH_KIB)

bool ph_envelope_cache_applies(const ph_converter *converter, const ph_cell *cell)
{
    return cell->chosen->is_in_envelope && cell->field->value.size >= MIN_VALUE_SIZE &&
           converter->record->offset != converter->record->envelope_offset;
}

bool ph_envelope_cache_has(const ph_converter *converter, const ph_cell *cell, ph_json_value value)
{
    return cell->cache.value == value.start && cell->cache.serial == converter->envelope.serial;
}

void ph_envelope_cache_done(ph_envelope_cache *cache)
{
    ph_buf_done(&cache->bytes);
    free(cache->refusal);
}

static void reset(ph_envelope_cache *cache, const ph_converter *converter, ph_json_value value)
{
    ph_envelope_cache_done(cache);
    *cache = (ph_envelope_cache){converter->envelope.serial, .value = value.start};
}

static bool write_and_keep(ph_converter *converter, ph_cell *cell)
{
    ph_writer *writer = &converter->writer;
    size_t start = writer->out.size;
    bool explains_drops = writer->explains_drops;
    writer->explains_drops = true; /* the refusal serves all the envelope's records */
    bool is_written = ph_write_field(writer, &cell->encoder, cell->field);
    writer->explains_drops = explains_drops;
    if (is_written) {
        if (writer->out.size - start <= MAX_CELL_SIZE) {
            reset(&cell->cache, converter, cell->field->value);
            cell->cache.left_over = writer->left_over ? PH_LEFT_OTHERS : PH_LEFT_NOTHING;
            ph_buf_add(&cell->cache.bytes, writer->out.data + start, writer->out.size - start);
        }
        return true;
    }
    if (writer->fault.kind != PH_FAULT_SIZE) {
        reset(&cell->cache, converter, cell->field->value);
        cell->cache.refusal = PH_NEW(ph_refusal);
        ph_explain_mismatch(converter, cell, cell->cache.refusal);
        writer->fault.kind = PH_FAULT_CACHED;
    }
    return false;
}

bool ph_envelope_cache_write(ph_converter *converter, ph_cell *cell)
{
    ph_writer *writer = &converter->writer;
    if (!ph_envelope_cache_has(converter, cell, cell->field->value))
        return write_and_keep(converter, cell);
    if (cell->cache.refusal) {
        writer->fault.kind = PH_FAULT_CACHED;
        return false;
    }
    writer->left_over |= cell->cache.left_over;
    ph_buf_add_str(&writer->out, ph_buf_str(&cell->cache.bytes));
    return ph_has_room(writer, 0);
}
