/* The inside of a converter: compile.c builds it, and row.c runs it. */
#pragma once

#include "encode/encoder.h"
#include "names.h"

typedef enum {
    PH_FROM_NAME,    /* `field`, which has the column's name, whole or in steps */
    PH_FROM_POINTER, /* `field`, of the record or of its envelope */
    PH_FROM_ATTRIBUTE,
    PH_FROM_CONSTANT,
    PH_FROM_BYTES, /* of a record that is not parsed */
    PH_FROM_METADATA,
    PH_FROM_UNKNOWN_FIELDS,
} ph_cell_source_kind;

typedef struct {
    ph_cell_source_kind kind;
    ph_json_field *field;
    char *text; /* the pointer as `columns` has it, the attribute's name, the constant, or NULL */
    ph_metadata metadata;
    size_t setting;
    bool is_in_envelope;
    bool is_unseen; /* a pointer or attribute that no record has had yet */
} ph_cell_source;

typedef enum {
    PH_CELL_WANTED,
    PH_CELL_DROPPED, /* its value did not fit, and counts as missing */
    PH_CELL_FAILED,
} ph_cell_state;

/* See envelope_cache.h. */
typedef struct {
    uint64_t serial; /* these two say which value it is of */
    const char *value;
    ph_buf bytes;
    ph_left_over left_over;
    ph_refusal *refusal; /* NULL if the value fits */
} ph_envelope_cache;

typedef struct ph_nested ph_nested;

/* How a written column is filled. */
typedef struct {
    const ph_json_field *only_field; /* set if there is nothing to choose, as for most columns */
    bool server_default;             /* if the value is absent, the server computes the cell */
    bool has_default;                /* whether or not it is used */
    ph_encoder encoder;
    ph_type *type;
    char *name;
    ph_cell_source *sources; /* the first that has a value counts */
    size_t source_count;
    ph_on_error on_error;
    char **keys; /* of its entry in `columns`, as YAML: "from: /a", "as: json" */
    size_t key_count;
    ph_column_settings settings;
    ph_envelope_cache cache;

    /* In this record, as ph_sources_choose() has set them: */
    const ph_cell_source *chosen; /* NULL if none has a value */
    const ph_json_field *field;   /* that of `chosen`, else one that is null, else `absent` */
    ph_json_field absent;
    ph_cell_state state;
    size_t refusal_index; /* unless it is WANTED */

    ph_nested *nested;
    size_t nested_index;
    ph_name_ways ways;         /* if it is a Nested's and filled by name: in `fields` */
    ph_name_ways element_ways; /* and the same in `element_fields` */
    ph_json_field *array; /* the step of `ways` whose elements fill it in this record; or NULL */
    ph_buf gathered;      /* its elements from that array; empty between messages */
    bool is_gathered;     /* a pass for an earlier cell is filling that, or has done so */
} ph_cell;

/* The value that recordsAt was applied to. It is read once for all its records. */
typedef struct {
    ph_json_field *fields;
    bool is_wanted;
    uint64_t serial; /* these two say which one `fields` has the values of */
    uint32_t offset;
    bool is_visited;     /* it has been searched for members that Tuples lack */
    ph_buf unknown_path; /* of the first of them */
} ph_envelope;

/* A field that fills a column with a named Tuple in its type. */
typedef struct {
    const ph_json_field *field;
    const ph_cell *cell;
} ph_tuple_source;

/* See unknown_fields.h. */
typedef struct {
    ph_unknown_fields mode;
    bool are_kept;           /* a column has the source unknownFields */
    ph_json_field **untaken; /* those in the record's tree that no column takes whole */
    size_t untaken_count;
    ph_tuple_source *tuple_sources;
    size_t tuple_source_count;
    size_t learned_count; /* of names that have joined a tree as unwanted */
    ph_buf readers;       /* these two are working memory */
    ph_buf path;
} ph_unknown;

typedef struct ph_warnings ph_warnings;

struct ph_converter {
    ph_writer writer;
    ph_json_field *fields;
    ph_json_field *element_fields; /* see nested.h */
    ph_cell *cells;                /* and then one that is all zero */
    ph_written_column *columns;    /* one for each cell */
    ph_nested *nested;
    ph_row_layout layout;
    ph_envelope envelope;
    ph_unknown unknown;
    ph_warnings *warnings;
    ph_convert_observer observer;
    size_t records_to_watch; /* for sources that never occur */
    bool dry_run;
    bool is_surveying;
    bool messages_are_split;
    bool bytes_are_parsed; /* a record's `bytes` are what its document was made from */

    ph_json no_fields; /* "{}", which stands for a record that is not parsed */
    ph_json made;      /* a cell's value that is not in the record's document */

    /* Of this record: */
    const ph_record *record;
    bool keeps_record; /* a cell has all of it */
    ph_row_notes notes;
    size_t row_start; /* in the writer's `out` */
    ph_buf dropped;   /* the ph_dropped_value of its notes */
    bool drops_are_explained;
    ph_refusal *refusals; /* of its cells that are not WANTED, if their faults were explained */
    size_t refusal_count;
    size_t refusal_capacity;
};

/* Frees the working memory, which is otherwise kept for the next record. */
void ph_converter_release_scratch(ph_converter *converter);

/* Whether the record comes from a file, and so has no Pub/Sub message. */
static inline bool ph_lacks_message(const ph_converter *converter)
{
    return converter->dry_run && converter->record->message->id.size == 0;
}

static inline const ph_encoder *ph_without_nullable(const ph_encoder *encoder)
{
    return encoder->type->kind == PH_TYPE_NULLABLE ? encoder->children : encoder;
}
