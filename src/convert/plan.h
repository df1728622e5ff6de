/* Where each column's value comes from and how it is written, decided once for a schema.
 *
 * Nothing here changes after plan_init(). What a record has is put into the trees of fields that
 * the plan points to, and all else about it into a row (row.h). Only those trees, and a JSON
 * encoder's filter of paths, learn from the records. */
#pragma once

#include "encode/encoder.h"
#include "names.h"
#include "pubhouse/convert/options.h"
#include "pubhouse/sql/schema.h"

enum origin {
    FROM_NAME,  /* `field`, which has the column's name, whole or in steps */
    FROM_FIELD, /* `field`, which is the record or a value that a pointer leads to */
    FROM_ATTRIBUTE,
    FROM_BYTES, /* of a record that is not parsed */
    FROM_UNKNOWN_FIELDS,
    FROM_CONSTANT,
    FROM_METADATA,
};

struct column_source {
    enum origin origin;
    ph_json_field *field;
    const ph_bound_source *bound; /* if it is one of the settings' sources; else NULL */
};

/* The arrays of one flattened Nested, which the server wants to be of one length; see nested.h. */
struct nested {
    ph_str name;
    size_t *columns; /* their indexes */
    size_t count;
};

struct column {
    const ph_json_field *only_field; /* set if there is nothing to choose, as for most columns */
    bool takes_default;              /* as in `shown`, beside what else each row reads */
    /* How many columns from this one on are NULL if their only fields are missing, and have those
     * in the same order. */
    uint32_t null_run;
    struct encoder encoder;
    ph_type *type;
    const ph_written_column *shown; /* in the layout */
    ph_column_settings settings;
    struct column_source *sources; /* the first that has a value counts */
    size_t source_count;

    const struct nested *nested;   /* or NULL */
    size_t nested_index;           /* of this column in that */
    struct name_ways ways;         /* if it is a Nested's and filled by name: in `fields` */
    struct name_ways element_ways; /* and the same in `element_fields` */
};

/* A field that fills a column with a named Tuple in its type. */
struct tuple_source {
    const ph_json_field *field;
    const struct column *column;
};

/* Under addColumn, an entry of `columns` that has sources or a constant, and as yet no column. */
struct missing_column {
    ph_column_settings settings;
    const ph_bound_source **sources; /* as the settings' */
};

struct plan {
    ph_resolver *resolver;
    ph_json_field *fields;         /* the resolver's tree for a record, with the columns' names */
    ph_json_field *parent_fields;  /* and that for its parents */
    ph_json_field *element_fields; /* see nested.h */
    ph_row_layout layout;
    struct column *columns; /* as the layout's, and then one that is all zero */
    struct nested *nesteds;
    size_t nested_count;

    ph_unknown_fields unknown_fields;
    bool keeps_unknown_fields;     /* a column has them as its source */
    const ph_json_field **untaken; /* those in the record's tree that no column takes whole */
    size_t untaken_count;
    struct tuple_source *tuple_sources;
    size_t tuple_source_count;

    struct missing_column *missing;
    size_t missing_count;
    size_t max_columns;
    bool empty_is_missing;

    bool dry_run;
    bool messages_are_split;
    bool bytes_are_parsed; /* a record's `bytes` are what its document was made from */
};

/* Keeps no pointer into its arguments. Either way, plan_done() must follow. */
PH_MUST_CHECK bool plan_init(struct plan *plan, const ph_schema *schema,
                             const ph_convert_options *options, ph_error *error);
void plan_done(struct plan *plan);

/* Whether a field of one of the plan's trees is outside the record. */
bool plan_field_is_in_parent(const struct plan *plan, const ph_json_field *field);
/* Adds one of the column's sources in words. */
void column_add_source_words(ph_buf *out, const struct column *column,
                             const struct column_source *source);
