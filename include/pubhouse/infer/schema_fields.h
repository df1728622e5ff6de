/* Sets a table's columns beside the fields of an Avro or Protobuf schema. The real converter says
 * what fits, for values that are made from the schema's shape. */
#pragma once

#include "pubhouse/convert/layout.h"
#include "pubhouse/records/settings.h"
#include "pubhouse/records/shape.h"

typedef enum {
    PH_PAIRING_FINE,
    /* The column needs a field that the schema lacks, though another revision may have it. */
    PH_PAIRING_LACKS_FIELD,
    PH_PAIRING_NEVER_FITS, /* no value of the field fits, null and empty ones apart */
    PH_PAIRING_FAILS_ALL,  /* and that makes a dead letter of every record */
} ph_pairing_verdict;

/* A column, and one of the fields that it reads. */
typedef struct {
    const ph_written_column *column;
    const char *field;     /* its name or pointer */
    const ph_shape *shape; /* NULL if the schema has no such field */
    bool is_optional;      /* it, or something on the way to it */
    bool is_repeated;      /* the column's name goes through an array */
    ph_pairing_verdict verdict;
} ph_pairing;

/* In these two, `message` is the schema's shape, before recordsAt is applied. */

bool ph_shape_has_records(const ph_shape *message, const ph_payload_settings *payload);
/* Returns their number. The caller frees `pairings`, which point into the arguments. */
size_t ph_pair_columns(const ph_row_layout *layout, ph_field_names matching,
                       const ph_shape *message, const ph_payload_settings *payload,
                       ph_pairing **pairings);

/* Whether any value of `shape`, null and empty ones apart, fits a column without keys. */
bool ph_shape_fits(const ph_shape *shape, const ph_type *type);
