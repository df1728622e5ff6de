/* ClickHouse types as trees.
 *
 * To add a type, give it a kind here, a name in type_parser.c, and a line in the tables of
 * convert/encode/what_fits.c. Beside that file, variant.c ranks it, and json_column.c prints it for
 * a JSON path. Add it to tests/support/random_types.py, which compares its bytes with the server's,
 * and to docs/types.md. */
#pragma once

#include "pubhouse/values/zone.h"

#define PH_MAX_TYPE_DEPTH 300 /* twice what the server takes in the header of an INSERT */
#define PH_MAX_DECIMAL_DIGITS 76
#define PH_MAX_VARIANT_MEMBERS 255 /* the last discriminator means NULL */

/* What only changes storage is resolved: LowCardinality(T) and SimpleAggregateFunction(f, T) are
 * T, Nested is an array of named tuples, and the geo types are their tuples and arrays. */
typedef enum {
    /* Scalars: `size` bytes. */
    PH_TYPE_INT,
    PH_TYPE_UINT,
    PH_TYPE_FLOAT, /* of size 2, BFloat16 */
    PH_TYPE_DECIMAL,
    PH_TYPE_BOOL,
    PH_TYPE_ENUM,
    PH_TYPE_DATE,     /* of size 4, Date32 */
    PH_TYPE_DATETIME, /* of size 8, DateTime64 */
    PH_TYPE_TIME,     /* of size 8, Time64 */
    PH_TYPE_UUID,
    PH_TYPE_IPV4,
    PH_TYPE_IPV6,

    PH_TYPE_STRING,
    PH_TYPE_FIXED_STRING, /* `size` bytes */
    PH_TYPE_NULLABLE,     /* one child */
    PH_TYPE_ARRAY,        /* one child */
    PH_TYPE_MAP,          /* two children: key and value */
    PH_TYPE_TUPLE,        /* any number of children, all with a `field` or none */
    PH_TYPE_VARIANT,      /* a child's index is its discriminator */
    PH_TYPE_DYNAMIC,
    PH_TYPE_JSON,
    PH_TYPE_OPAQUE, /* AggregateFunction, or a name that is not known here */
} ph_type_kind;

typedef struct {
    ph_str name;
    int16_t value;
} ph_enum_member;

typedef enum {
    PH_NO_INTERVAL,
    PH_INTERVAL_OF_SECONDS,
    PH_INTERVAL_OF_OTHER_UNIT,
} ph_interval;

typedef struct ph_type ph_type;

struct ph_type {
    ph_type_kind kind;
    size_t size;
    char *name;  /* as the server spells it, wrappers included */
    char *field; /* its name within a named tuple; else NULL */
    ph_type **children;
    size_t child_count;

    /* Why JSON cannot fill this type or one inside it; NULL if it can. */
    char *unfillable;

    unsigned precision;   /* Decimal: digits in all */
    unsigned scale;       /* Decimal, DateTime64, Time64: digits after the point */
    const ph_zone *zone;  /* DateTime: NULL is UTC */
    size_t dimension;     /* Array: if not 0, the only length allowed, as in QBit */
    ph_interval interval; /* Int: whether it is an Interval type */
    bool is_resolved;     /* it is written as another type, such as LowCardinality(T) or Point */
    bool is_nested;       /* Array: written as Nested(...) */

    /* JSON: its typed paths, in the order of their `field`, which is the path. SKIP is opaque. */
    ph_type **paths;
    size_t path_count;
    unsigned dynamic_types; /* JSON: its max_dynamic_types, or 0 */

    ph_enum_member *members; /* by value */
    ph_enum_member *members_by_name;
    size_t member_count;
};

void ph_type_free(ph_type *type); /* takes NULL */

/* Sets of kinds. */
#define PH_KIND(name) (1U << PH_TYPE_##name)
#define PH_INTEGER_KINDS (PH_KIND(INT) | PH_KIND(UINT))
#define PH_NUMBER_KINDS (PH_INTEGER_KINDS | PH_KIND(FLOAT) | PH_KIND(DECIMAL))
#define PH_MOMENT_KINDS (PH_KIND(DATE) | PH_KIND(DATETIME))
#define PH_ADDRESS_KINDS (PH_KIND(UUID) | PH_KIND(IPV4) | PH_KIND(IPV6))

static inline bool ph_type_is(const ph_type *type, unsigned kinds)
{
    return kinds >> type->kind & 1;
}

static inline bool ph_type_is_scalar(const ph_type *type)
{
    return type->kind < PH_TYPE_STRING;
}

static inline bool ph_type_has_null(const ph_type *type)
{
    return type->kind == PH_TYPE_NULLABLE || type->kind == PH_TYPE_VARIANT ||
           type->kind == PH_TYPE_DYNAMIC;
}

static inline const ph_type *ph_type_without_null(const ph_type *type)
{
    return type->kind == PH_TYPE_NULLABLE ? type->children[0] : type;
}

/* How the server spells a type before its parts, as in "Array(". NULL if it has none that an ALTER
 * can change. */
const char *ph_type_opening(const ph_type *type);

/* Comparisons of ph_enum_member, for qsort and bsearch. */
int ph_enum_compare_values(const void *left, const void *right);
int ph_enum_compare_names(const void *left, const void *right);
