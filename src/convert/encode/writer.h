/* The row that is being written, and why a value could not be. */
#pragma once

#include "pubhouse/json/fields.h"
#include "pubhouse/sql/type.h"

/* Why a value was not written. It is cheap to record, since a Variant may just try another member;
 * refusal.c puts it into words. Its texts last until the writer is next used or released. */
typedef struct {
    enum {
        PH_FAULT_VALUE,     /* the value or name `at` does not fit */
        PH_FAULT_TEXT,      /* `text`, which is not from the JSON, does not fit */
        PH_FAULT_MISSING,   /* `field` is missing, or if that is NULL, an attribute */
        PH_FAULT_SIZE,      /* the row is too big */
        PH_FAULT_AMBIGUOUS, /* two names match `field` loosely */
        PH_FAULT_CACHED,    /* the cell's envelope cache has its refusal */
    } kind;
    const ph_type *type;
    const char *reason; /* NULL if the value is the wrong kind for a scalar type */
    const char *at;
    ph_str text;
    const ph_json_field *field;
    const char *cure;   /* a column's key that would cure it, as YAML: `epochUnit: us`; or NULL */
    const char *inside; /* under `as: json`, where in the string: `$.a[2] is 300`; or NULL */
    bool is_change;     /* the type takes such values, but would not keep this one as it is */
} ph_fault;

#define PH_CURE_EMPTY_STRING "emptyString: missing"

/* What becomes of the zeros that fill a FixedString; see large.h. */
typedef enum {
    PH_PADDING_WRITTEN,
    PH_PADDING_COUNTED, /* against the writer's `limit`, and not written */
    PH_PADDING_FITS,    /* written, after it has been counted */
} ph_padding;

typedef struct {
    ph_json *json; /* of the record that is being written */
    ph_buf out;
    size_t limit;       /* of `out.size` */
    ph_buf name_tables; /* a stack, for the maps that are being written; see map.c */
    uint64_t name_seed;
    unsigned variant_depth;
    bool is_strict;      /* in a Variant's first round; see ph_scalar_rules */
    bool is_exact;       /* a Variant may try only members that change nothing; see variant.c */
    bool explains_drops; /* see ph_fault_is_shown() */
    ph_padding padding;
    ph_left_over left_over; /* by the objects that were matched by name; see unknown_fields.h */
    ph_json embedded;       /* the text of a string under `as: json` */
    ph_buf decoded;         /* a value on its way to another form */
    ph_fault fault;
    ph_buf fault_inside; /* these two hold the fault's texts that are not static */
    char fault_cure[48];
} ph_writer;

/* Frees the writer's working memory, which is all but `out`. It can still be used. */
void ph_writer_release(ph_writer *writer);

/* Record a fault, and return NULL or false. */
const char *ph_refuse(ph_writer *writer, const ph_type *type, const char *at, const char *reason);
const char *ph_refuse_change(ph_writer *writer, const ph_type *type, const char *at,
                             const char *reason);
bool ph_refuse_text(ph_writer *writer, const ph_type *type, ph_str text, const char *reason);

PH_MUST_CHECK bool ph_write_sized(ph_writer *writer, ph_str text); /* as a String */
PH_MUST_CHECK bool ph_write_padding(ph_writer *writer, size_t size);
/* Puts a count into the one byte left for it at `offset`, moving what follows if it needs more. */
void ph_write_count_at(ph_writer *writer, size_t offset, size_t count);

/* Whatever can write more than a few bytes for each byte of JSON checks this as it goes. */
PH_INLINE bool ph_has_room(ph_writer *writer, size_t size)
{
    if (PH_LIKELY(writer->out.size + size <= writer->limit))
        return true;
    writer->fault.kind = PH_FAULT_SIZE;
    return false;
}
