/* The scratch for a row: all that a converter knows of the record in hand, and the memory that it
 * keeps for the next. It also chooses among a cell's sources. */
#pragma once

#include "plan.h"
#include "pubhouse/convert/adder.h"
#include "pubhouse/convert/result.h"

enum cell_state {
    CELL_WANTED,
    CELL_DROPPED, /* its value did not fit, and counts as missing */
    CELL_FAILED,
};

/* What a large value of a parent has come to; see cells.c. */
struct parent_cache {
    ph_json_identity value;
    ph_buf bytes;
    ph_left_over left_over;
    ph_refusal *refusal; /* NULL if the value fits */
};

struct cell {
    const struct column *column;
    enum cell_state state;
    size_t refusal_index; /* unless it is WANTED */

    /* As row_choose_source() has set them: */
    const struct column_source *chosen; /* NULL if none has a value */
    const ph_json_field *field; /* that of `chosen`, else one that is null, else one of no tree */

    struct parent_cache cache;

    /* In a Nested: */
    ph_json_field *array; /* the step of the column's `ways` whose elements fill it; or NULL */
    ph_buf gathered;      /* its elements from that array; empty between messages */
    bool is_gathered;     /* a pass for an earlier cell is filling that, or has done so */
};

/* The arrays of one Nested. */
struct nested_arrays {
    size_t length;
    bool has_length;
    size_t gathered_size;
};

/* What the search for unknown fields has last found in a parent's value that fills a Tuple. */
struct parent_search {
    ph_json_identity value;
    ph_buf first_path; /* empty if it has none */
};

/* The working memory of the search for unknown fields. */
struct unknown_search {
    ph_buf readers;
    ph_buf path;
    struct parent_search *parents; /* as the plan's `tuple_sources` */
};

struct row_scratch {
    /* After a fault, its `json` is the text that the fault is in, which may be `made`. */
    struct writer writer;
    const struct plan *plan;
    struct cell *cells;            /* as the plan's columns */
    struct nested_arrays *nesteds; /* as the plan's */

    const ph_record *record;
    ph_json *json;              /* the record's, or else `no_fields` */
    size_t start;               /* in the writer's `out` */
    bool keeps_record;          /* a cell has all of it */
    const char *zeroed_default; /* as in ph_row_notes */

    struct cell *failed;              /* that the writer's fault is of */
    const ph_refusal *cached_refusal; /* stands for that fault, if it is not NULL */
    ph_dropped_value *dropped;
    size_t dropped_count;
    ph_refusal *refusals; /* of the cells that are not WANTED, if their faults were explained */
    size_t refusal_count;

    ph_json no_fields; /* "{}", which stands for a record that is not parsed */
    ph_json made;      /* a cell's value that is not in the record's document */
    struct unknown_search unknown;

    ph_column_adder adder; /* all zero if there is none */
    ph_new_value *new_values;
    size_t new_value_count;
};

void row_init(struct row_scratch *row, const struct plan *plan);
void row_done(struct row_scratch *row);
/* Frees the working memory that grows with a record, which is otherwise kept for the next. */
void row_trim(struct row_scratch *row);

/* Checks the record, which may be a value of any kind, and finds its fields. */
PH_INLINE bool row_read(struct row_scratch *row, const ph_record *record, ph_refusal *refusal)
{
    row->record = record;
    row->dropped_count = 0;
    row->keeps_record = false;
    row->zeroed_default = NULL;
    row->writer.left_over = PH_LEFT_NOTHING;
    row->writer.json = row->json =
        PH_LIKELY(record->document) ? &record->document->json : &row->no_fields;
    if (PH_LIKELY(record->document))
        return ph_resolver_read(row->plan->resolver, record, refusal);
    ph_fields_read_value(row->plan->fields, row->json, row->json->text.data);
    return true;
}

/* Whether the record comes from a file, and so has no Pub/Sub message. */
static inline bool row_lacks_message(const struct row_scratch *row)
{
    return row->plan->dry_run && row->record->message->id.size == 0;
}

/* The text that the value of one of the plan's fields is in; the record's if it has none. */
static inline ph_json *row_json_of(const struct row_scratch *row, const ph_json_field *field)
{
    return field->parent && field->value.kind != PH_JSON_MISSING ? ph_field_json(field) : row->json;
}

/* Whether a position of any text is inside the record. */
static inline bool row_record_holds(const struct row_scratch *row, const char *at)
{
    ph_json_value record = row->plan->fields->value;
    return (uintptr_t)at - (uintptr_t)record.start < record.size;
}

/* Whether a value is missing, null, [] or {}, or is "" where that counts as missing. A schema's {},
 * and a union's [], are not: they may tell which member of a oneof or which branch is set. */
bool row_value_is_empty(const struct row_scratch *row, ph_json *json, ph_json_value value);

/* ---- Faults ---- */

/* Says which cell the writer's fault is of, and returns false. */
static inline bool row_fail(struct row_scratch *row, struct cell *cell)
{
    row->failed = cell;
    return false;
}

/* Records that two members match `field` loosely, and returns false. */
bool row_refuse_ambiguous(struct row_scratch *row, const ph_type *type, const ph_json_field *field);
ph_refusal *row_add_refusal(struct row_scratch *row);
/* Makes all cells WANTED. The refusals stay where they are until the next is added. */
void row_forget_faults(struct row_scratch *row);

/* ---- Sources ---- */

/* Sets the cell's `chosen` and `field`. It records a fault if two fields match a name loosely. */
PH_MUST_CHECK bool row_choose_source(struct row_scratch *row, struct cell *cell);
/* The text of an attribute, a constant or the record's bytes. False if the record has none. */
bool row_source_text(const struct row_scratch *row, const struct column *column,
                     const struct column_source *source, ph_str *text);

/* Whether the cell has the outcome of the value that `field` has. */
static inline bool cell_has_cached(const struct cell *cell, const ph_json_field *field)
{
    return cell->cache.value.start == field->value.start &&
           cell->cache.value.serial == ph_field_json(field)->serial;
}

void parent_cache_done(struct parent_cache *cache);

/* These two are for a cell whose source has been chosen. */

static inline bool cell_is_from_objects(const struct cell *cell)
{
    return cell->array && !cell->chosen && cell->state == CELL_WANTED;
}

static inline bool cell_has_value(const struct cell *cell)
{
    return cell->chosen || cell_is_from_objects(cell);
}
