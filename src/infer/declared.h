/* What an Avro or Protobuf schema declares where a source or a column's name leads.
 *
 * It knows no rule of pointers, names or recordsAt. It builds examples of what the schema's reader
 * would, and has the real ones find the value. */
#pragma once

#include "pubhouse/convert/mapping.h"
#include "pubhouse/records/shape.h"

struct declared_query {
    const ph_shape *message; /* before recordsAt is applied */
    bool splits;
    char *records_at;        /* one pointer of that setting, or NULL */
    const ph_source *source; /* a pointer of either kind or the record; NULL for `name` */
    const char *name;        /* of a column */
    ph_field_names matching;
};

struct declared_shape {
    const ph_shape *shape;    /* never a union */
    const ph_shape *in_union; /* of which it is a branch, or NULL */
    unsigned array_count;     /* on the way to it */
};

struct declared {
    bool has_records;
    bool is_optional;              /* some record may lack the value */
    struct declared_shape *shapes; /* several if unions are on the way; the caller frees them */
    size_t count;
};

struct declared declared_find(const struct declared_query *query);
