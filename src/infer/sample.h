/* The values of a sample, copied out of its records and sorted by their target and table,
 * with what their schemas declare of them. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/infer/input.h"
#include "shapes.h"

/* An entry of `columns`, and the values that its sources gave. */
struct sampled_column {
    const ph_column_settings *settings;
    const ph_bound_source **sources; /* as the settings' */
    ph_json_field *own_field;        /* of its name, if it has no source or has `none`; else NULL */
    struct values values;
};

/* A target of the settings or, if its name has placeholders, one table of it. */
struct sampled_target {
    const ph_target *target;
    char *table;
    const ph_mapping *mapping;
    ph_resolver *resolver;
    size_t record_count;
    struct values records;          /* none with payloadFormat: raw */
    struct sampled_column *columns; /* as the mapping's */
    struct shapes shapes;           /* of its records' messages */
    ph_str ordering_key;            /* of one of those, if any has one */
    bool has_attributes;
};

struct sample {
    const ph_config *config;
    ph_json json; /* all the values, one after another */
    struct sampled_target **targets;
    size_t target_count;
    struct shapes shapes; /* of all messages */
    bool is_of_schema;    /* alone */
    ph_json scratch;
};

/* Opens one of the input's messages in its reader. */
bool sample_open(const ph_infer_input *input, size_t index, ph_error *error);

void sample_init(struct sample *sample, const ph_config *config);
void sample_done(struct sample *sample);

/* Leaves out a record that is malformed or no object, and one whose table cannot be. */
void sample_add(struct sample *sample, const ph_record *record, size_t target);
/* For a sample that has no records, but the schema that they would have. */
void sample_add_schema(struct sample *sample, const ph_shape *shape);
/* After the last record. Only then may the values be read. */
void sample_finish(struct sample *sample);

/* The place in `targets` for a record of that target of the settings; `target_count` if none. */
size_t sample_find(const struct sample *sample, const ph_record *record, size_t target);
/* Why the record's table cannot be one more of that target's; NULL if it can. */
const char *sample_refuses_table(const struct sample *sample, const ph_record *record,
                                 size_t target);

/* What an entry of `columns` reads of a top-level field; NULL if none reads it. */
const ph_json_field *sample_read_part(const struct sampled_target *target, ph_str name);
