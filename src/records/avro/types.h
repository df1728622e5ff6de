/* An Avro schema's types, parsed from its text into the tables that the readers follow. */
#pragma once

#include "pubhouse/json/builder.h"

/* How a value is encoded. The primitive types come first. */
typedef enum {
    PH_AVRO_NULL,
    PH_AVRO_BOOLEAN,
    PH_AVRO_INT,
    PH_AVRO_LONG,
    PH_AVRO_FLOAT,
    PH_AVRO_DOUBLE,
    PH_AVRO_BYTES,
    PH_AVRO_STRING,
    PH_AVRO_FIXED,
    PH_AVRO_ENUM,
    PH_AVRO_RECORD,
    PH_AVRO_ARRAY,
    PH_AVRO_MAP,
    PH_AVRO_UNION,
} ph_avro_kind;

/* What it means. */
typedef enum {
    PH_AVRO_PLAIN,
    PH_AVRO_DECIMAL,
    PH_AVRO_BIG_DECIMAL, /* each value has its own scale */
    PH_AVRO_UUID,
    PH_AVRO_DATE,
    PH_AVRO_TIME,
    PH_AVRO_TIMESTAMP,
    PH_AVRO_LOCAL_TIMESTAMP,
    PH_AVRO_DURATION, /* months, days and milliseconds */
    PH_AVRO_SECONDS,  /* a length of time in one unit */
} ph_avro_logical;

typedef struct ph_avro_type ph_avro_type;

/* A record's field, a union's branch, or an enum's symbol. */
typedef struct {
    ph_str name;              /* terminated */
    const ph_avro_type *type; /* NULL for a symbol */
    ph_member_name key;       /* of a field */
    size_t default_at;        /* where a field's default is in `defaults`; 0 if it has none */
} ph_avro_member;

struct ph_avro_type {
    ph_avro_kind kind;
    ph_avro_logical logical;
    unsigned precision; /* of a decimal */
    unsigned scale;     /* digits after the point, of a decimal or a time */
    bool keeps_count;   /* a time that an integer column takes as the number that it is */
    bool is_empty;      /* its values take no bytes */
    size_t size;        /* of a fixed */
    ph_avro_member *members;
    size_t member_count;
    const ph_avro_type *item; /* of an array or map */
    struct json_t *index;     /* from a member's name to its number */
    char *name;               /* the full name, or the kind's: its key in a union */
    uint32_t name_at;         /* where `name` is in `branch_names`; 0 if it is no branch */
    char *label;              /* for people, where the name is not enough; else NULL */
    ph_avro_type *next;       /* in the list of all types */
};

typedef struct {
    const ph_avro_type *root;
    ph_avro_type *all;
    ph_buf defaults;     /* JSON values, each after a space */
    ph_buf branch_names; /* each comes after a zero, and before one */
} ph_avro_types;

/* `types` starts as all zero, and needs ph_avro_types_done() after a failure too. */
PH_MUST_CHECK bool ph_avro_types_parse(ph_avro_types *types, ph_str text, ph_error *error);
void ph_avro_types_done(ph_avro_types *types);

const ph_avro_member *ph_avro_find_member(const ph_avro_type *type, ph_str name); /* or NULL */
bool ph_avro_is_nullable(const ph_avro_type *type);

static inline const char *ph_avro_label(const ph_avro_type *type)
{
    return type->label ? type->label : type->name;
}
