/* The values of a sample, copied out of its records and sorted by the target that each goes to. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/convert.h"
#include "pubhouse/json/fields.h"
#include "shapes.h"

/* An entry of `columns`, and the values that its sources gave. */
typedef struct {
    const ph_column_settings *settings;
    /* For each source, its field, or NULL if it is no pointer. Without a source, the field of the
     * column's name. */
    ph_json_field **fields;
    ph_values values;
} ph_mapped_column;

typedef struct {
    const ph_mapping *mapping;
    size_t record_count;
    ph_values records; /* none with payloadFormat: raw */
    ph_mapped_column *mapped;
    ph_json_field *record_fields;
    ph_json_field *envelope_fields;
    size_t envelope_number; /* of the one that `envelope_fields` were read from */
    bool has_attributes;
    bool has_ordering_key;
} ph_target_values;

typedef struct {
    const ph_config *config;
    ph_json json; /* all the values, one after another */
    ph_shapes shapes;
    ph_target_values *targets; /* as the config's */

    ph_converter *checker; /* reads no field, and so refuses only what is malformed */
    ph_record last;
    size_t envelope_count;
    ph_json scratch;
} ph_collection;

void ph_collection_init(ph_collection *self, const ph_config *config);
/* Leaves out a malformed record. `shape` is what its schema declares, or NULL. */
void ph_collection_add(ph_collection *self, const ph_record *record, size_t target,
                       const ph_shape *shape);
/* After the last record. Only then may the values be read. */
void ph_collection_finish(ph_collection *self);
void ph_collection_done(ph_collection *self);
