/* The values of a sample, copied out of its records and sorted by the target that each goes to,
 * with what their schemas declare of them. */
#pragma once

#include "pubhouse/config.h"
#include "shapes.h"

/* An entry of `columns`, and the values that its sources gave. */
struct sampled_column {
    const ph_column_settings *settings;
    const ph_bound_source **sources; /* as the settings' */
    ph_json_field *own_field;        /* of its name, if it has no source or has `none`; else NULL */
    struct values values;
};

struct sampled_target {
    const ph_mapping *mapping;
    ph_resolver *resolver;
    size_t record_count;
    struct values records;          /* none with payloadFormat: raw */
    struct sampled_column *columns; /* as the mapping's */
    bool has_attributes;
    bool has_ordering_key;
};

struct sample {
    const ph_config *config;
    ph_json json;                   /* all the values, one after another */
    struct sampled_target *targets; /* as the config's */
    struct shapes shapes;
    ph_json scratch;
};

void sample_init(struct sample *sample, const ph_config *config);
void sample_done(struct sample *sample);

/* Leaves out a record that is malformed or no object. */
void sample_add(struct sample *sample, const ph_record *record, size_t target);
/* After the last record. Only then may the values be read. */
void sample_finish(struct sample *sample);

/* What an entry of `columns` reads of a top-level field; NULL if none reads it. */
const ph_json_field *sample_read_part(const struct sampled_target *target, ph_str name);
