/* An Avro schema's types, parsed from its text into the tables that the readers follow. */
#pragma once

#include "pubhouse/json/builder.h"

/* How a value is encoded. The primitive types come first. */
enum avro_kind {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING,
    AVRO_FIXED,
    AVRO_ENUM,
    AVRO_RECORD,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_UNION,
};

#define AVRO_DURATION_PARTS 3

/* A duration is these, each in four little-endian bytes. */
extern const char *const avro_duration_parts[AVRO_DURATION_PARTS];

/* What it means. */
enum avro_logical {
    AVRO_PLAIN,
    AVRO_DECIMAL,
    AVRO_BIG_DECIMAL, /* each value has its own scale */
    AVRO_UUID,
    AVRO_DATE,
    AVRO_TIME,
    AVRO_TIMESTAMP,
    AVRO_LOCAL_TIMESTAMP,
    AVRO_DURATION, /* months, days and milliseconds */
    AVRO_SECONDS,  /* a length of time in one unit */
};

/* A record's field, a union's branch, or an enum's symbol. */
struct avro_member {
    ph_str name;                  /* terminated */
    const struct avro_type *type; /* NULL for a symbol */
    ph_member_name key;           /* of a field */
    size_t default_at;            /* where a field's default is in `defaults`; 0 if it has none */
};

struct avro_type {
    enum avro_kind kind;
    enum avro_logical logical;
    unsigned precision; /* of a decimal */
    unsigned scale;     /* digits after the point, of a decimal or a time */
    bool keeps_count;   /* a time that an integer column takes as the number that it is */
    bool is_empty;      /* its values take no bytes */
    size_t size;        /* of a fixed */
    struct avro_member *members;
    size_t member_count;
    const char **symbols;         /* the names of an enum's members */
    const struct avro_type *item; /* of an array or map */
    struct json_t *index;         /* from a member's name to its number */
    char *name;                   /* the full name, or the kind's: its key in a union */
    uint32_t name_at;             /* where `name` is in `branch_names`; 0 if it is no branch */
    char *label;                  /* for people, where the name is not enough; else NULL */
    struct avro_type *next;       /* in the list of all types */
};

struct avro_types {
    const struct avro_type *root;
    struct avro_type *all;
    ph_buf defaults;     /* JSON values, each after a space */
    ph_buf branch_names; /* each comes after a zero, and before one */
};

/* `types` starts as all zero, and needs avro_types_done() after a failure too. */
PH_MUST_CHECK bool avro_types_parse(struct avro_types *types, ph_str text, ph_error *error);
void avro_types_done(struct avro_types *types);

size_t avro_types_memory(const struct avro_types *types); /* roughly */

const struct avro_member *avro_find_member(const struct avro_type *type, ph_str name); /* or NULL */
bool avro_is_nullable(const struct avro_type *type);

static inline const char *avro_label(const struct avro_type *type)
{
    return type->label ? type->label : type->name;
}
