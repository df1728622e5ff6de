/* A proposed type: its tree, its spelling in SQL, and whether values fit it. */
#pragma once

#include "pubhouse/convert.h"
#include "pubhouse/sql/type.h"

/* What `timeZone: server` stands for. No type depends on the zone, and there is no server. */
#define ASSUMED_SERVER_ZONE "UTC"

/* What a reader should know of a type. */
enum type_note {
    NOTE_NONE,
    NOTE_NO_VALUE,
    NOTE_MIXED_SCALARS,
    NOTE_MIXED_KINDS,
    NOTE_TOO_DEEP,
    NOTE_LIKE_NESTED,
    NOTE_WIDENED,
    NOTE_OUT_OF_RANGE,
    NOTE_FLOAT_LOSES_DIGITS,
    NOTE_TOO_MANY_DIGITS,
    NOTE_UNKNOWN_SCALE,
    NOTE_EPOCH,
    NOTE_SECONDS,
    NOTE_UNNAMED_NUMBERS,
    NOTE_EMPTY_STRINGS,
    NOTE_JSON_TEXT,
    NOTE_DURATION_TEXT,
    NOTE_NEEDS_JSON,
    NOTE_UNSTORABLE_JSON,
    NOTE_NEEDS_VARIANT,
    NOTE_VARIANT_FOR_NULL,
    NOTE_NEEDS_TIME64,
    NOTE_WHOLE_RECORD,
};

/* `kind`, `size`, `precision` and `scale` are as a ph_type's. Unlike that, it has Nullable and
 * LowCardinality as flags. One without children or a field owns nothing, and may be copied. */
struct proposal {
    ph_type_kind kind;
    size_t size;
    unsigned precision;
    unsigned scale;
    bool is_nullable;
    bool is_low_cardinality;
    enum type_note note;
    char *field; /* its name in a Tuple; else NULL */
    struct proposal *children;
    size_t child_count;
};

/* Takes over `child`. */
void proposal_add_child(struct proposal *parent, struct proposal child);
/* Takes over `type`, and puts so many levels of Array around it. */
struct proposal proposal_in_arrays(struct proposal type, unsigned count);
void proposal_done(struct proposal *type);

/* On one line and without notes. The caller frees it. */
char *proposal_sql(const struct proposal *type);
/* Whether it, or any part of it, is of one of these PH_KIND()s. */
bool proposal_has_kind(const struct proposal *type, unsigned kinds);
/* Adds a column to a CREATE TABLE: a line for it and for each field of a Tuple, with notes. One
 * that `is_guessed` has that comment. */
void proposal_add_column(ph_buf *sql, const char *name, const struct proposal *type,
                         bool is_guessed, bool is_last);
/* About the bytes that a line for a column or a field of that name takes. */
size_t proposal_line_size(ph_str name);

/* Asks the real converter whether values fit a type. Nothing else is ever asked. */
struct trial;

/* For a column of that type and with these keys, under the settings of `mapping` that all columns
 * share, on a server of that version or, if it is 0, the newest. NULL if there can be no such
 * column. One that `keeps_digits` takes no value that it would round or cut. */
struct trial *trial_new(const char *type, const ph_column_settings *keys, const ph_mapping *mapping,
                        unsigned server_version, bool keeps_digits);
void trial_free(struct trial *trial);

/* `value` is the text of one checked value, from a document that may have typed values. */
bool trial_takes(struct trial *trial, ph_str value, bool has_typed_values);
