/* What the records of a message schema look like. Data only. */
#pragma once

#include "pubhouse/base.h"

typedef enum {
    PH_SHAPE_NULL,
    PH_SHAPE_BOOLEAN,
    PH_SHAPE_INT32,
    PH_SHAPE_INT64,
    PH_SHAPE_UINT32,
    PH_SHAPE_UINT64,
    PH_SHAPE_FLOAT32,
    PH_SHAPE_FLOAT64,
    PH_SHAPE_DECIMAL,
    PH_SHAPE_TEXT,
    PH_SHAPE_BYTES,
    PH_SHAPE_UUID,
    PH_SHAPE_ENUM,
    PH_SHAPE_DATE,
    PH_SHAPE_TIME,            /* of day */
    PH_SHAPE_TIMESTAMP,       /* an instant */
    PH_SHAPE_LOCAL_TIMESTAMP, /* a date and time without a zone */
    PH_SHAPE_SECONDS,         /* a length of time */
    PH_SHAPE_ARRAY,           /* one child */
    PH_SHAPE_MAP,             /* two children: the key and the value */
    PH_SHAPE_RECORD,          /* a child for each field */
    PH_SHAPE_UNION,           /* a child for each branch but null; there are at least two */
    PH_SHAPE_ANY,             /* any JSON value, or a record inside itself */
} ph_shape_kind;

/* The type of a decoded value, in terms that all formats share. The tree has no cycles. */
typedef struct ph_shape ph_shape;
struct ph_shape {
    ph_shape_kind kind;
    const char *name;        /* of a record's field; else NULL */
    const char *type_name;   /* as the schema spells it, for people */
    const char *branch_name; /* if it is a branch of an Avro union, even the only one; else NULL */
    bool keeps_count;        /* a time that an integer column takes as the number that it is */
    bool is_optional;        /* it can be null or missing */
    unsigned precision;      /* of a decimal */
    unsigned scale;          /* digits after the point, of a decimal or a time */
    size_t size;             /* of bytes that have a fixed size; else 0 */
    const char *const *symbols; /* of an enum */
    size_t symbol_count;
    const ph_shape *children;
    size_t child_count;
};
