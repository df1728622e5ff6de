/* What a converter's rows look like, and how each of their cells is filled. */
#pragma once

#include "pubhouse/convert/mapping.h"
#include "pubhouse/sql/type.h"

/* ---- The columns that are filled by their name alone, and not from a field of the record ---- */

#define PH_MESSAGE_ID_COLUMN "_message_id"
#define PH_PUBLISH_TIME_COLUMN "_publish_time"
#define PH_ORDERING_KEY_COLUMN "_ordering_key"
#define PH_ATTRIBUTES_COLUMN "_attributes"
#define PH_RAW_MESSAGE_COLUMN "_raw_message"
#define PH_RECORD_INDEX_COLUMN "_record_index"

typedef enum {
    PH_METADATA_MESSAGE_ID,
    PH_METADATA_PUBLISH_TIME,
    PH_METADATA_ORDERING_KEY,
    PH_METADATA_ATTRIBUTES,
    PH_METADATA_RAW_MESSAGE,
    PH_METADATA_RECORD_INDEX, /* only where messages are split; else an ordinary column */
    PH_METADATA_COUNT,
} ph_metadata;

typedef struct {
    const char *name;
    const char *phrase; /* what fills it: "the message id" */
    ph_metadata kind;
    bool is_of_message; /* Pub/Sub gives it, so it is the same for all of a message's records */
} ph_metadata_column;

extern const ph_metadata_column ph_metadata_columns[PH_METADATA_COUNT];

/* NULL for any other name. */
const ph_metadata_column *ph_metadata_column_named(const char *name);

/* ---- A row ---- */

/* How a row says that the server is to compute a cell. */
typedef enum {
    /* It does not: the cell gets its type's zero. Plain RowBinary, for dry runs. */
    PH_DEFAULTS_ZEROED,
    /* A marker byte precedes every cell, as RowBinaryWithNamesAndTypesAndDefaults has it. */
    PH_DEFAULTS_MARKED,
    /* The cell is left out, and the row is preceded by a bitmap of its omitted columns: bit `i % 8`
     * of byte `i / 8` is written column `i`. Rows that omit the same columns share an INSERT. */
    PH_DEFAULTS_OMITTED,
    /* The cell gets its type's zero. In a column that `takes_default`, a flag byte precedes every
     * cell: 1 before such a zero, and 0 before a value. */
    PH_DEFAULTS_FLAGGED,
} ph_defaults_style;

/* Where a column's values come from. */
typedef enum {
    PH_FILLED_BY_NAME,     /* the field that has the column's name */
    PH_FILLED_BY_SOURCES,  /* the `sources` of its settings */
    PH_FILLED_BY_CONSTANT, /* the `value` of its settings */
    PH_FILLED_BY_METADATA,
} ph_filling;

/* What becomes of a cell that has no value. */
typedef enum {
    PH_ABSENCE_IMPOSSIBLE,
    PH_ABSENCE_FAILS, /* the record is a dead letter */
    PH_ABSENCE_DEFAULT,
    PH_ABSENCE_NULL,
    PH_ABSENCE_EMPTY,
    PH_ABSENCE_LOWEST_MEMBER,
    PH_ABSENCE_ZERO,
} ph_absence;

/* A column that rows have a cell for. */
typedef struct {
    const char *name;
    const char *type; /* as the schema spells it */
    const ph_type *type_tree;
    const ph_column_settings *settings; /* its entry in `columns`; all zero if it has none */
    ph_filling filling;
    ph_metadata metadata; /* if that fills it */
    ph_absence absence;
    ph_str nested; /* if it is an array of a flattened Nested, that one's name; else empty */
    bool required_at_restart; /* only `added_late` keeps a missing field from being an error */
    bool has_default;         /* whether or not it is used */
    bool is_guessed;          /* as in ph_column */
    bool takes_default;       /* a cell of it may be left to the server */
} ph_written_column;

/* It lasts as long as the converter. */
typedef struct {
    const ph_written_column *columns;
    size_t count;
    /* The style that was asked for, or ZEROED if no cell can ever be left to the server. */
    ph_defaults_style defaults;
    size_t bitmap_size; /* bytes before each row: 0 unless `defaults` is OMITTED */
    bool has_json;      /* a JSON value, sent as a string, can occur somewhere in a row */
} ph_row_layout;

/* ---- Words, for printing ---- */

/* `NULL`, `the column's DEFAULT`, `dead letter` */
const char *ph_absence_in_words(ph_absence absence);
/* `field "id"`, `attribute "kind" (as: json)`, `the message id`. The caller frees it. */
char *ph_filling_in_words(const ph_written_column *column);
