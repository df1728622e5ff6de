/* A converter is a plan, the scratch for a row, and a watch on its records. For each record it
 * finds the fields while it checks the syntax, writes the cells in order, and reviews what is
 * unusual. */
#include "pubhouse/convert.h"

#include "cells.h"
#include "encode/storable.h"
#include "encode/times.h"
#include "explain.h"
#include "new_values.h"
#include "unknown_fields.h"
#include "watch.h"

#include <stdlib.h>

#define MAX_KEPT_SCRATCH (256 * PH_KIB) /* after a larger record or row, it is given back */

struct ph_converter {
    struct row_scratch row;
    struct plan plan;
    struct watch watch;
    ph_row_notes notes;
    bool drops_are_explained; /* those of the notes */
};

ph_converter *ph_converter_new(const ph_schema *schema, const ph_convert_options *options,
                               ph_error *error)
{
    ph_converter *converter = PH_NEW(ph_converter);
    if (!plan_init(&converter->plan, schema, options, error)) {
        plan_done(&converter->plan);
        free(converter);
        return NULL;
    }
    row_init(&converter->row, &converter->plan);
    watch_init(&converter->watch, &converter->plan);
    return converter;
}

void ph_converter_free(ph_converter *converter)
{
    if (!converter)
        return;
    watch_done(&converter->watch);
    row_done(&converter->row);
    plan_done(&converter->plan);
    free(converter);
}

const ph_row_layout *ph_converter_layout(const ph_converter *converter)
{
    return &converter->plan.layout;
}

/* ---- A record ---- */

static bool refuse_non_object(const ph_converter *converter, ph_refusal *refusal)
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
    ph_json_kind kind = converter->plan.fields->value.kind;
    ph_refuse_malformed(refusal, converter->row.record->is_whole ? "message" : "record",
                        phrases[kind]);
    if (kind == PH_JSON_ARRAY && !converter->plan.messages_are_split)
        ph_refusal_add_hint(refusal, PH_SPLIT_HINT);
    return false;
}

PH_INLINE bool read_record(ph_converter *converter, const ph_record *record, ph_refusal *refusal)
{
    converter->notes = (ph_row_notes){0};
    if (PH_UNLIKELY(!row_read(&converter->row, record, refusal)))
        return false;
    return PH_LIKELY(converter->plan.fields->value.kind == PH_JSON_OBJECT) ||
           refuse_non_object(converter, refusal);
}

/* Fills the notes. Returns the record's result, which its unknown fields can change. */
static ph_convert_result review_record(ph_converter *converter, ph_convert_result result,
                                       ph_refusal *refusal)
{
    struct row_scratch *row = &converter->row;
    ph_unknown_fields mode = converter->plan.unknown_fields;
    struct noticed noticed = watch_record(&converter->watch, row, result);
    if (noticed.has_unknown_fields && result == PH_CONVERTED &&
        mode == PH_UNKNOWN_FIELDS_DEAD_LETTER) {
        explain_unknown_fields(row, refusal);
        result = PH_MISMATCH;
    }
    enum new_values added = NEW_VALUES_NONE;
    if (mode == PH_UNKNOWN_FIELDS_ADD_COLUMN && result == PH_CONVERTED)
        added = new_values_offer(row, &converter->watch, refusal);
    if (added == NEW_VALUES_REFUSED)
        result = PH_MISMATCH;
    bool has_faults = row->refusal_count || row->dropped_count;
    if (has_faults)
        row_forget_faults(row);
    converter->drops_are_explained = false;
    converter->notes = (ph_row_notes){
        .has_unknown_fields = noticed.has_unknown_fields && mode == PH_UNKNOWN_FIELDS_WARN,
        .leaves_out_values = noticed.leaves_out_values || has_faults,
        .lacks_columns = added == NEW_VALUES_TAKEN,
        .dropped = row->dropped,
        .dropped_count = result == PH_CONVERTED ? row->dropped_count : 0,
    };
    return result;
}

ph_convert_result ph_convert(ph_converter *converter, const ph_record *record, size_t row_limit,
                             ph_buf *out, ph_refusal *refusal)
{
    struct row_scratch *row = &converter->row;
    if (PH_UNLIKELY(!read_record(converter, record, refusal)))
        return PH_MALFORMED;
    ph_convert_result result = cells_write(row, row_limit, out, refusal);
    if (watch_has_interest(&converter->watch, row) || (row->refusal_count | row->dropped_count))
        result = review_record(converter, result, refusal);
    converter->notes.zeroed_default = row->zeroed_default;

    size_t size =
        converter->plan.fields->value.size + row->made.text.size + (out->size - row->start);
    if (PH_UNLIKELY(result != PH_CONVERTED))
        out->size = row->start;
    if (PH_UNLIKELY(result != PH_CONVERTED || size > MAX_KEPT_SCRATCH))
        row_trim(row);
    return result;
}

/* ---- All failures ---- */

/* Leaves the refusals of the cells that have failed, in the order of the columns. */
static void keep_failures(struct row_scratch *row)
{
    ph_refusal *all = row->refusals;
    row->refusals = NULL;
    row->refusal_count = 0;
    for (size_t i = 0; i < row->plan->layout.count; i++)
        if (row->cells[i].state == CELL_FAILED)
            *row_add_refusal(row) = all[row->cells[i].refusal_index];
    free(all);
}

static bool fails_for_unknown_fields(struct row_scratch *row)
{
    if (row->plan->unknown_fields != PH_UNKNOWN_FIELDS_DEAD_LETTER)
        return false;
    return row->record->passed_over ||
           (!row->keeps_record && unknown_fields_visit(row, NULL, NULL));
}

size_t ph_converter_find_failures(ph_converter *converter, const ph_record *record,
                                  size_t row_limit, const ph_refusal **failures)
{
    struct row_scratch *row = &converter->row;
    ph_refusal last;
    bool is_finished = read_record(converter, record, &last) &&
                       cells_find_faults(row, row_limit, &last) == PH_CONVERTED;
    keep_failures(row);
    if (is_finished && !row->refusal_count &&
        row->plan->unknown_fields == PH_UNKNOWN_FIELDS_ADD_COLUMN)
        is_finished = new_values_offer(row, &converter->watch, &last) != NEW_VALUES_REFUSED;
    if (!is_finished)
        *row_add_refusal(row) = last;
    else if (fails_for_unknown_fields(row))
        explain_unknown_fields(row, row_add_refusal(row));

    size_t count = row->refusal_count;
    *failures = row->refusals;
    row_forget_faults(row);
    row_trim(row);
    return count;
}

/* ---- Notes ---- */

const ph_row_notes *ph_converter_notes(const ph_converter *converter)
{
    return &converter->notes;
}

const ph_refusal *ph_converter_explain_drop(ph_converter *converter, ph_dropped_value value)
{
    struct row_scratch *row = &converter->row;
    if (!converter->drops_are_explained) {
        cells_find_faults(row, SIZE_MAX, &(ph_refusal){0});
        row_forget_faults(row);
        row_trim(row);
        converter->drops_are_explained = true;
    }
    return &row->refusals[row->cells[value.column].refusal_index];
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

/* ---- Watching ---- */

void ph_converter_observe(ph_converter *converter, const ph_convert_observer *observer)
{
    converter->watch.observer = *observer;
}

void *ph_converter_observer(const ph_converter *converter)
{
    return converter->watch.observer.context;
}

void ph_converter_set_adder(ph_converter *converter, const ph_column_adder *adder)
{
    converter->row.adder = *adder;
}

void *ph_converter_adder(const ph_converter *converter)
{
    return converter->row.adder.context;
}

void ph_converter_begin_survey(ph_converter *converter)
{
    watch_begin_survey(&converter->watch, &converter->plan);
}

bool ph_converter_has_filled(const ph_converter *converter, size_t column)
{
    return converter->watch.is_filled && converter->watch.is_filled[column];
}

/* ---- One value ---- */

ph_json_value ph_find_column_name(ph_json *json, ph_json_value object, const char *name,
                                  ph_field_names matching)
{
    ph_json_field *root = ph_fields_new();
    struct name_ways ways = names_add(root, name, matching);
    ph_fields_read_value(root, json, object.start);
    ph_json_value value = object.kind == PH_JSON_OBJECT ? names_find_first(json, ways, root)
                                                        : (ph_json_value){.kind = PH_JSON_MISSING};
    free(ways.ends);
    ph_fields_free(root);
    return value;
}

bool ph_json_is_storable(ph_json *json, ph_json_value object)
{
    const char *reason;
    return storable_check_object(json, object, &reason);
}

bool ph_float_keeps(ph_str number)
{
    return storable_float_keeps(number);
}

bool ph_parse_time(const char *text, ph_ms *wall, ph_error *error)
{
    static const ph_type milliseconds = {.kind = PH_TYPE_DATETIME, .size = 8, .scale = 3};
    static const struct scalar_rules up_to_2299 = {.server_version = LAST_VERSION_WITH_FEW_YEARS};
    struct scalar value = scalar_of_string(ph_str_of(text), &up_to_2299);
    char bytes[MAX_SCALAR_SIZE];
    if (!times_encode_datetime(&milliseconds, &value, &(struct scalar_out){.bytes = bytes}))
        return ph_fail(error,
                       "\"%s\" is not a time from 1900 to 2299, such as"
                       " 2026-01-15, 2026-01-15T12:34:56Z or 1768480496",
                       text);
    memcpy(wall, bytes, sizeof *wall);
    return true;
}
