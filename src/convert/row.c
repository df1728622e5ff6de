/* A record to a row: check the JSON while finding its fields, then write the cells in order. */
#include "cell.h"
#include "explain.h"
#include "nested.h"
#include "pubhouse/json/document.h"
#include "sources.h"
#include "warnings.h"

#include <stdlib.h>

#define MAX_KEPT_SCRATCH (256 * PH_KIB) /* after a larger record or row, it is given back */

/* ---- Reading ---- */

static void read_envelope(ph_envelope *envelope, ph_json *json, uint32_t offset)
{
    if (envelope->serial == json->serial && envelope->offset == offset)
        return;
    envelope->serial = json->serial;
    envelope->offset = offset;
    envelope->is_visited = false;
    ph_fields_read_value(envelope->fields, json, json->text.data + offset);
}

/* Checks the record and finds its fields. */
PH_INLINE ph_convert_result read_record(ph_converter *self, const ph_record *record,
                                        ph_refusal *refusal)
{
    self->record = record;
    self->notes = (ph_row_notes){0};
    self->dropped.size = 0;
    self->keeps_record = false;
    self->writer.left_over = PH_LEFT_NOTHING;
    if (PH_UNLIKELY(!record->document)) {
        self->writer.json = &self->no_fields;
        ph_fields_read_value(self->fields, &self->no_fields, self->no_fields.text.data);
        return PH_CONVERTED;
    }
    ph_json *json = self->writer.json = &record->document->json;
    const char *start = json->text.data + record->offset;
    const char *end = json->text.data + json->text.size;
    ph_json_value root = {.kind = PH_JSON_OBJECT};
    const char *at = *start == '{' ? ph_fields_read(self->fields, json, start)
                                   : ph_json_read(json, start, 0, &root);
    if (at && at != end && record->is_whole && (at = ph_json_skip_space(json, at)) != end)
        at = ph_json_fail(json, at, PH_JSON_TRAILING_TEXT);
    if (!at) {
        ph_refuse_syntax(refusal, json);
        return PH_MALFORMED;
    }

    if (PH_UNLIKELY((size_t)(at - start) > PH_MAX_MESSAGE_SIZE) && !json->has_typed_values) {
        ph_refuse_malformed(refusal, record->is_whole ? "message" : "record", PH_TOO_LARGE);
        return PH_MALFORMED;
    }
    if (root.kind != PH_JSON_OBJECT)
        return ph_explain_non_object(self, root.kind, refusal);
    if (PH_UNLIKELY(self->envelope.is_wanted))
        read_envelope(&self->envelope, json, record->envelope_offset);
    return PH_CONVERTED;
}

/* ---- A row ---- */

PH_INLINE ph_cell *begin_row(ph_converter *self)
{
    self->writer.out.size = self->row_start;
    for (size_t i = 0; i < self->layout.bitmap_size; i++)
        ph_buf_add_byte(&self->writer.out, 0);
    ph_cell *failed = NULL;
    for (ph_nested *nested = self->nested; nested && !failed; nested = nested->next)
        failed = ph_nested_prepare(self, nested);
    return failed;
}

static ph_refusal *add_refusal(ph_converter *converter)
{
    if (converter->refusal_count == converter->refusal_capacity)
        converter->refusals = ph_resize(converter->refusals, ++converter->refusal_capacity,
                                        sizeof *converter->refusals);
    return &converter->refusals[converter->refusal_count++];
}

static void add_dropped_value(ph_converter *self, const ph_cell *cell)
{
    const ph_fault *fault = &self->writer.fault;
    const void *parts[] = {cell, fault->type, fault->reason};
    ph_dropped_value value = {
        .column = (size_t)(cell - self->cells),
        .cause = ph_hash((ph_str){(const char *)parts, sizeof parts}, fault->kind),
    };
    if (fault->kind == PH_FAULT_CACHED)
        value.cause = ph_hash(ph_str_of(cell->cache.refusal->summary), (uintptr_t)cell);
    ph_buf_add(&self->dropped, &value, sizeof value);
}

/* Keeps the fault, unless the cell has had one, and moves the cell on to its next state. */
static void note_fault(ph_converter *self, ph_cell *cell, ph_json *json)
{
    if (cell->state == PH_CELL_WANTED) {
        if (cell->only_field) {
            cell->chosen = cell->sources;
            cell->field = cell->only_field;
        }
        cell->refusal_index = self->refusal_count;
        if (!ph_fault_is_shown(&self->writer, &cell->encoder))
            add_dropped_value(self, cell);
        else if (self->writer.fault.kind == PH_FAULT_CACHED)
            *add_refusal(self) = *cell->cache.refusal;
        else
            ph_explain_mismatch(self, cell, add_refusal(self));
    }
    bool may_drop = cell->state == PH_CELL_WANTED && cell->on_error == PH_ON_ERROR_MISSING;
    cell->state = may_drop ? PH_CELL_DROPPED : PH_CELL_FAILED;
    self->writer.json = json;
}

/* Goes on after a fault in `failed`, which began at `start` of the row, as far as onError or
 * `finds_all` allow. The arrays of a Nested depend on each other, so for one the row begins again.
 * Returns the cell that it stopped at, or NULL. */
static ph_cell *continue_row(ph_converter *self, ph_cell *failed, size_t start, bool finds_all)
{
    ph_json *json = self->record->document ? &self->record->document->json : &self->no_fields;
    while (failed && self->writer.fault.kind != PH_FAULT_SIZE) {
        note_fault(self, failed, json);
        if (failed->state == PH_CELL_FAILED && !finds_all)
            break;
        ph_cell *cell = failed->nested ? self->cells : failed;
        self->writer.out.size = start;
        for (failed = failed->nested ? begin_row(self) : NULL;
             !failed && cell < self->cells + self->layout.count; cell++) {
            start = self->writer.out.size;
            failed = ph_write_cell(self, cell);
        }
    }
    self->writer.json = json;
    return failed;
}

PH_INLINE bool has_value_or_null(const ph_cell *cell)
{
    return ph_is_given(cell->only_field) || (cell->encoder.is_nullable && !cell->server_default);
}

/* Writes a run of cells that get the value of their only field or a NULL, as most do. Returns the
 * cell after it, or the one in it that has a fault. */
PH_INLINE ph_cell *write_plain_cells(ph_writer *writer, ph_cell *cell, ph_defaults_style style)
{
    for (; cell->only_field && has_value_or_null(cell); cell++) {
        if (ph_cell_has_mark(cell, style))
            ph_buf_add_byte(&writer->out, PH_CELL_HAS_VALUE);
        if (PH_UNLIKELY(!ph_write_field(writer, &cell->encoder, cell->only_field)))
            break;
    }
    return cell;
}

PH_INLINE ph_cell *write_row(ph_converter *self, bool finds_all)
{
    ph_cell *failed = begin_row(self);
    size_t start = self->row_start;
    ph_cell *end = self->cells + self->layout.count;
    for (ph_cell *cell = self->cells; PH_LIKELY(!failed); cell++) {
        if (self->layout.defaults == PH_DEFAULTS_MARKED) /* a constant makes each loop simpler */
            cell = write_plain_cells(&self->writer, cell, PH_DEFAULTS_MARKED);
        else if (self->layout.defaults == PH_DEFAULTS_FLAGGED)
            cell = write_plain_cells(&self->writer, cell, PH_DEFAULTS_FLAGGED);
        else
            cell = write_plain_cells(&self->writer, cell, PH_DEFAULTS_ZEROED);
        if (cell == end)
            return ph_has_room(&self->writer, 0) ? NULL : end - 1;
        start = self->writer.out.size;
        if (!cell->only_field)
            failed = ph_write_cell(self, cell);
        else if (ph_is_given(cell->only_field) || !ph_write_absent_cell(self, cell))
            failed = cell;
    }
    failed = continue_row(self, failed, start, finds_all);
    return failed || ph_has_room(&self->writer, 0) ? failed : end - 1;
}

static ph_convert_result write_explained(ph_converter *self, size_t row_limit, ph_buf *row,
                                         bool finds_all, ph_refusal *refusal);

PH_INLINE ph_convert_result write_record(ph_converter *self, size_t row_limit, ph_buf *row,
                                         bool finds_all, ph_refusal *refusal)
{
    ph_writer *writer = &self->writer;
    writer->out = *row;
    self->row_start = row->size;
    writer->limit = row->size + PH_MIN(row_limit, INT32_MAX); /* offsets have 32 bits */
    const ph_cell *failed = write_row(self, finds_all);
    *row = writer->out;
    if (PH_LIKELY(!failed))
        return PH_CONVERTED;
    if (writer->fault.kind == PH_FAULT_SIZE)
        return ph_explain_too_big(row_limit, refusal);
    if (!ph_fault_is_shown(writer, &failed->encoder)) { /* it was dropped, but cannot be missing */
        row->size = self->row_start;
        return write_explained(self, row_limit, row, finds_all, refusal);
    }
    *refusal = self->refusals[failed->refusal_index];
    return PH_MISMATCH;
}

static void forget_faults(ph_converter *self)
{
    for (size_t i = 0; i < self->layout.count; i++)
        self->cells[i].state = PH_CELL_WANTED;
    self->refusal_count = 0;
}

/* Writes the row afresh, with a refusal for each dropped value too. */
__attribute__((noinline)) static ph_convert_result write_explained(ph_converter *self,
                                                                   size_t row_limit, ph_buf *row,
                                                                   bool finds_all,
                                                                   ph_refusal *refusal)
{
    forget_faults(self);
    self->writer.explains_drops = true;
    ph_convert_result result = write_record(self, row_limit, row, finds_all, refusal);
    self->writer.explains_drops = false;
    return result;
}

/* ---- After a row ---- */

static void survey_columns(ph_converter *self)
{
    for (size_t i = 0; i < self->layout.count; i++) {
        ph_cell *cell = &self->cells[i];
        self->columns[i].was_filled |= cell->state != PH_CELL_WANTED ||
                                       !ph_sources_choose(self, cell) || ph_cell_has_value(cell);
    }
}

/* Returns the record's result, which its unknown fields can change. */
static ph_convert_result review_fields(ph_converter *self, ph_convert_result result,
                                       ph_refusal *refusal)
{
    bool has_unknown = ph_unknown_review(self, result == PH_CONVERTED);
    self->notes.has_unknown_fields = has_unknown && self->unknown.mode == PH_UNKNOWN_FIELDS_WARN;
    if (has_unknown && result == PH_CONVERTED &&
        self->unknown.mode == PH_UNKNOWN_FIELDS_DEAD_LETTER)
        return ph_explain_unknown_fields(self, refusal);
    return result;
}

void ph_converter_release_scratch(ph_converter *converter)
{
    ph_writer_release(&converter->writer);
    ph_json_done(&converter->made);
    for (size_t i = 0; i < converter->layout.count; i++)
        ph_buf_done(&converter->cells[i].gathered);
}

static void report_unseen_sources(ph_converter *self)
{
    for (size_t i = 0; i < self->layout.count; i++) {
        const ph_cell *cell = &self->cells[i];
        for (size_t k = 0; k < cell->source_count; k++)
            if (cell->sources[k].is_unseen)
                self->observer.on_unseen_source(self->observer.context, &self->columns[i],
                                                &cell->settings.sources[cell->sources[k].setting]);
    }
}

/* All that a record needs after its row only if there is something unusual about it. */
static ph_convert_result review_record(ph_converter *self, ph_convert_result result,
                                       ph_refusal *refusal)
{
    if (self->records_to_watch) {
        ph_watch_sources(self);
        if (!self->records_to_watch && self->observer.context)
            report_unseen_sources(self);
    }
    if (self->is_surveying)
        survey_columns(self);
    if ((self->unknown.mode != PH_UNKNOWN_FIELDS_IGNORE || self->is_surveying) &&
        result != PH_ROW_TOO_BIG)
        result = review_fields(self, result, refusal);
    if (self->refusal_count || self->dropped.size) {
        self->notes.dropped = (const ph_dropped_value *)self->dropped.data;
        if (result == PH_CONVERTED)
            self->notes.dropped_count = self->dropped.size / sizeof(ph_dropped_value);
        self->drops_are_explained = false;
        self->notes.leaves_out_values = true;
        forget_faults(self);
    }
    return result;
}

ph_convert_result ph_convert(ph_converter *converter, const ph_record *record, size_t row_limit,
                             ph_buf *row, ph_refusal *refusal)
{
    ph_convert_result result = read_record(converter, record, refusal);
    if (PH_UNLIKELY(result != PH_CONVERTED))
        return result;
    result = write_record(converter, row_limit, row, false, refusal);
    if (converter->fields->other_count | converter->unknown.untaken_count |
        converter->unknown.learned_count | converter->writer.left_over |
        (uintptr_t)record->passed_over | converter->records_to_watch | converter->refusal_count |
        converter->dropped.size | converter->is_surveying)
        result = review_record(converter, result, refusal);

    size_t size = converter->fields->value.size + converter->made.text.size +
                  (row->size - converter->row_start);
    if (PH_UNLIKELY(result != PH_CONVERTED))
        row->size = converter->row_start;
    if (PH_UNLIKELY(result != PH_CONVERTED || size > MAX_KEPT_SCRATCH))
        ph_converter_release_scratch(converter);
    return result;
}

const ph_row_notes *ph_converter_notes(const ph_converter *converter)
{
    return &converter->notes;
}

const ph_refusal *ph_converter_explain_drop(ph_converter *converter, ph_dropped_value value)
{
    if (!converter->drops_are_explained) {
        ph_buf row = {0};
        write_explained(converter, SIZE_MAX, &row, true, &(ph_refusal){0});
        forget_faults(converter);
        ph_converter_release_scratch(converter);
        ph_buf_done(&row);
        converter->drops_are_explained = true;
    }
    return &converter->refusals[converter->cells[value.column].refusal_index];
}

void ph_converter_log_drops(ph_converter *converter, ph_field origin, ph_field table)
{
    for (size_t i = 0; i < converter->notes.dropped_count; i++) {
        ph_dropped_value value = converter->notes.dropped[i];
        if (ph_warning_repeats("value dropped", value.cause))
            continue;
        const ph_refusal *why = ph_converter_explain_drop(converter, value);
        ph_error error = ph_refusal_as_error(why);
        ph_warn_counted("value dropped", PH_OF_KIND(value.cause), PH_TEXT("column", why->column),
                        origin, PH_ERROR(&error), table);
    }
}

bool ph_converter_has_filled(const ph_converter *converter, size_t column)
{
    return converter->columns[column].was_filled;
}

/* Leaves the refusals of the cells that have failed, in the order of the columns. */
static void keep_failures(ph_converter *self)
{
    ph_refusal *all = self->refusals;
    self->refusals = NULL;
    self->refusal_count = self->refusal_capacity = 0;
    for (size_t i = 0; i < self->layout.count; i++)
        if (self->cells[i].state == PH_CELL_FAILED)
            *add_refusal(self) = all[self->cells[i].refusal_index];
    free(all);
}

size_t ph_converter_find_failures(ph_converter *converter, const ph_record *record,
                                  size_t row_limit, const ph_refusal **failures)
{
    ph_buf row = {0};
    ph_refusal last;
    ph_convert_result result = read_record(converter, record, &last);
    if (result == PH_CONVERTED)
        result = write_explained(converter, row_limit, &row, true, &last);
    keep_failures(converter);
    if (result != PH_CONVERTED)
        *add_refusal(converter) = last;
    else if (converter->unknown.mode == PH_UNKNOWN_FIELDS_DEAD_LETTER &&
             ph_unknown_has_any(converter))
        ph_explain_unknown_fields(converter, add_refusal(converter));

    size_t count = converter->refusal_count;
    *failures = converter->refusals;
    forget_faults(converter);
    ph_converter_release_scratch(converter);
    ph_buf_done(&row);
    return count;
}

void ph_converter_begin_survey(ph_converter *converter)
{
    converter->is_surveying = true;
}
