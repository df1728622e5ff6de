/* The types of a Protobuf schema. A parser of .proto text or of a descriptor set adds them, and
 * ph_pb_link() makes them ready for reading messages. */
#pragma once

#include "pubhouse/json/builder.h"
#include "wire.h"

#define PH_PB_MAX_NAME 512 /* bytes in a full name */
#define PH_PB_NO_EDITIONS                                                                          \
    "Protobuf editions are not supported; write the schema as proto2 or proto3"

/* Numbered as in a descriptor. */
typedef enum {
    PH_PB_NAMED, /* a message or an enum, until the model is linked */
    PH_PB_DOUBLE,
    PH_PB_FLOAT,
    PH_PB_INT64,
    PH_PB_UINT64,
    PH_PB_INT32,
    PH_PB_FIXED64,
    PH_PB_FIXED32,
    PH_PB_BOOL,
    PH_PB_STRING,
    PH_PB_GROUP,
    PH_PB_MESSAGE,
    PH_PB_BYTES,
    PH_PB_UINT32,
    PH_PB_ENUM,
    PH_PB_SFIXED32,
    PH_PB_SFIXED64,
    PH_PB_SINT32,
    PH_PB_SINT64,
    PH_PB_KIND_COUNT,
} ph_pb_kind;

typedef struct {
    const char *name;
    ph_pb_wire wire;
    bool is_integer;
    bool is_signed;
    uint8_t bits; /* of a number */
} ph_pb_kind_info;

extern const ph_pb_kind_info ph_pb_kinds[PH_PB_KIND_COUNT];

typedef enum {
    PH_PB_IMPLICIT, /* without presence: where it is absent, it is zero */
    PH_PB_OPTIONAL,
    PH_PB_REQUIRED,
    PH_PB_REPEATED,
} ph_pb_label;

/* What the values of a type become. */
typedef enum {
    PH_PB_AS_RECORD,
    PH_PB_AS_MAP_ENTRY,
    PH_PB_AS_SYMBOL, /* an enum */
    PH_PB_AS_NULL,   /* the enum NullValue */
    PH_PB_AS_TIMESTAMP,
    PH_PB_AS_DURATION,
    PH_PB_AS_WRAPPER, /* its only field: Int32Value and the like, Struct and ListValue */
    PH_PB_AS_VALUE,   /* the one of its fields that is set */
    PH_PB_AS_ANY,     /* these two are records with a JSON encoding of their own */
    PH_PB_AS_FIELD_MASK,
} ph_pb_form;

typedef struct {
    unsigned line; /* from 1; 0 where the schema is not text */
    unsigned column;
} ph_pb_position;

typedef struct ph_pb_type ph_pb_type;

typedef struct {
    ph_str name;
    uint32_t number;
    ph_pb_kind kind;
    ph_pb_label label;
    uint32_t oneof; /* from 1; else 0 */
    ph_str json_name;
    ph_str type_name;    /* of a message or an enum, as it was written */
    ph_str default_text; /* without escapes; `data` is NULL if no default is declared */
    ph_pb_position position;

    /* Set by linking. */
    const ph_pb_type *type;
    ph_member_name member_name;
    ph_pb_wire wire;
    bool must_be_utf8;    /* if it is a string */
    bool is_filled_in;    /* where it is absent: with zero, its default, or no elements */
    ph_pb_value fallback; /* that zero or default */
} ph_pb_field;

typedef struct {
    ph_str name;
    int32_t number;
} ph_pb_symbol;

/* An element of a sorted index. */
typedef struct {
    ph_str name;
    const void *item;
} ph_pb_named;

/* A message or an enum. */
struct ph_pb_type {
    ph_str name; /* the full one */
    ph_pb_form form;
    bool is_proto3;
    bool is_built_in;
    ph_pb_position position;
    ph_pb_field *fields; /* in the order of declaration, as are the symbols */
    size_t field_count;
    ph_pb_symbol *symbols;
    size_t symbol_count;
    ph_pb_type *next; /* in the model */

    /* Set by linking. */
    const ph_pb_field **by_number;
    const ph_pb_field **filled_in; /* by number, and ending in NULL */
    const ph_pb_field **direct;    /* indexed by the numbers below `direct_count` */
    size_t direct_count;
    const ph_pb_symbol **symbols_by_number;
    const char **symbol_names; /* in the order of declaration */
    ph_pb_named *names;        /* of the symbols, or both names of each field */
    size_t name_count;
};

/* All zero is empty. The model owns all that its types point to, and their names are terminated. */
typedef struct {
    ph_pb_type *types;
    const ph_pb_type *first; /* the message to read if none is named */
    ph_buf blocks;           /* pointers to what has been allocated */
    size_t memory;           /* that those and the members' names take */

    /* Set by linking. */
    ph_pb_named *names;
    size_t name_count;
    uint32_t max_oneof;
} ph_pb_model;

void ph_pb_model_done(ph_pb_model *model);

/* These allocate for as long as the model lives. */
PH_ALLOCATES void *ph_pb_alloc(ph_pb_model *model, size_t count, size_t size); /* cleared */
ph_str ph_pb_keep(ph_pb_model *model, ph_str bytes);

/* These add a type named SCOPE.NAME, or give one that name. They fail if it is too long. */
ph_pb_type *ph_pb_add_type(ph_pb_model *model, ph_str scope, ph_str name, ph_error *error);
PH_MUST_CHECK bool ph_pb_name_type(ph_pb_model *model, ph_pb_type *type, ph_str scope, ph_str name,
                                   ph_error *error);
/* These move an array of ph_pb_field or ph_pb_symbol into the type, and leave the buffer empty. */
void ph_pb_set_fields(ph_pb_model *model, ph_pb_type *type, ph_buf *fields);
void ph_pb_set_symbols(ph_pb_model *model, ph_pb_type *type, ph_buf *symbols);

/* Puts the line and column, if there are any, before the error. Returns false. */
bool ph_pb_fail_at(ph_error *error, ph_pb_position position);

/* Whether an integer is in the range of its kind; if so, sets its value on the wire. */
PH_MUST_CHECK bool ph_pb_encode_integer(ph_pb_kind kind, bool negative, uint64_t magnitude,
                                        ph_pb_value *value);
ph_pb_value ph_pb_encode_real(ph_pb_kind kind, double real);

void ph_pb_sort_names(ph_pb_named *names, size_t count);
void ph_pb_sort_fields(const ph_pb_field **fields, size_t count); /* by number */

/* ---- In a linked model. A search gives NULL if it finds nothing. ---- */

const void *ph_pb_find_name(const ph_pb_named *names, size_t count, ph_str name);
const ph_pb_field *ph_pb_search_field(const ph_pb_type *message, uint32_t number);
/* Of several names for one number, the first that is declared. */
const ph_pb_symbol *ph_pb_find_symbol(const ph_pb_type *type, int32_t number);

static inline const ph_pb_field *ph_pb_find_field(const ph_pb_type *message, uint32_t number)
{
    return number < message->direct_count ? message->direct[number]
                                          : ph_pb_search_field(message, number);
}

static inline bool ph_pb_is_enum(const ph_pb_type *type)
{
    return type->form == PH_PB_AS_SYMBOL || type->form == PH_PB_AS_NULL;
}

static inline bool ph_pb_is_record(const ph_pb_type *type)
{
    return type->form == PH_PB_AS_RECORD || type->form == PH_PB_AS_MAP_ENTRY ||
           type->form == PH_PB_AS_ANY || type->form == PH_PB_AS_FIELD_MASK;
}

static inline bool ph_pb_holds_message(const ph_pb_field *field)
{
    return field->kind == PH_PB_MESSAGE || field->kind == PH_PB_GROUP;
}

static inline bool ph_pb_is_map(const ph_pb_field *field)
{
    return field->label == PH_PB_REPEATED && field->type && field->type->form == PH_PB_AS_MAP_ENTRY;
}
