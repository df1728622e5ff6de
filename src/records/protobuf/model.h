/* The types of a Protobuf schema. A parser of .proto text or of a descriptor set adds them, and
 * proto_link() makes them ready for reading messages. */
#pragma once

#include "edition.h"
#include "lexer.h"
#include "pubhouse/base/protobuf.h"
#include "pubhouse/json/builder.h"

#define PROTO_MAX_NAME 512   /* bytes in a full name */
#define PROTO_MAX_FILES 1000 /* of a schema, the missing ones included */

/* Numbered as in a descriptor. */
enum proto_kind {
    PROTO_NAMED, /* a message or an enum, until the model is linked */
    PROTO_DOUBLE,
    PROTO_FLOAT,
    PROTO_INT64,
    PROTO_UINT64,
    PROTO_INT32,
    PROTO_FIXED64,
    PROTO_FIXED32,
    PROTO_BOOL,
    PROTO_STRING,
    PROTO_GROUP,
    PROTO_MESSAGE,
    PROTO_BYTES,
    PROTO_UINT32,
    PROTO_ENUM,
    PROTO_SFIXED32,
    PROTO_SFIXED64,
    PROTO_SINT32,
    PROTO_SINT64,
    PROTO_KIND_COUNT,
};

struct proto_kind_info {
    const char *name;
    ph_proto_wire wire;
    bool is_integer;
    bool is_signed;
    uint8_t bits; /* of a number */
};

extern const struct proto_kind_info proto_kinds[PROTO_KIND_COUNT];

enum proto_label {
    PROTO_IMPLICIT, /* where it is absent, it is zero; until linking, it is what its features say */
    PROTO_OPTIONAL,
    PROTO_REQUIRED,
    PROTO_REPEATED,
};

/* What the values of a type become. */
enum proto_form {
    PROTO_AS_RECORD,
    PROTO_AS_MAP_ENTRY,
    PROTO_AS_SYMBOL, /* an enum */
    PROTO_AS_NULL,   /* the enum NullValue */
    PROTO_AS_TIMESTAMP,
    PROTO_AS_DURATION,
    PROTO_AS_WRAPPER, /* its only field: Int32Value and the like, Struct and ListValue */
    PROTO_AS_VALUE,   /* the one of its fields that is set */
    PROTO_AS_ANY,     /* these two are records with a JSON encoding of their own */
    PROTO_AS_FIELD_MASK,
};

struct proto_field {
    ph_str name;
    uint32_t number;
    enum proto_kind kind;
    enum proto_label label;
    uint32_t oneof; /* from 1; else 0 */
    ph_str json_name;
    ph_str type_name;    /* of a message or an enum, as it was written */
    ph_str default_text; /* without escapes; `data` is NULL if no default is declared */
    struct proto_position position;
    struct proto_features features; /* with those that it inherits */

    /* Set by linking. */
    const struct proto_type *type;
    ph_member_name member_name;
    ph_proto_wire wire;
    bool must_be_utf8;       /* if it is a string */
    bool is_filled_in;       /* where it is absent: with zero, its default, or no elements */
    ph_proto_value fallback; /* that zero or default */
};

struct proto_symbol {
    ph_str name;
    int32_t number;
};

/* An element of a sorted index. */
struct proto_named {
    ph_str name;
    const void *item;
};

struct proto_import {
    ph_str name;
    struct proto_position position;
    bool is_public;
    bool is_for_options;           /* as far as its name tells */
    const struct proto_file *file; /* NULL for a well-known one */
};

/* One of .proto text, or a whole descriptor set. */
struct proto_file {
    size_t number; /* from 0, which has the well-known types */
    bool is_set;
    const char *absence; /* why an import of it gave nothing, as "is not ..."; else NULL */
    ph_str package;
    const struct proto_type *first; /* of its top-level messages */
    struct proto_import *imports;
    size_t import_count;
};

/* A message or an enum. */
struct proto_type {
    ph_str name; /* the full one */
    enum proto_form form;
    bool is_built_in;
    const struct proto_file *file;
    size_t number; /* from 0 */
    struct proto_position position;
    struct proto_field *fields; /* in the order of declaration, as are the symbols */
    size_t field_count;
    struct proto_symbol *symbols;
    size_t symbol_count;
    struct proto_type *next; /* in the model */

    /* Set by linking. */
    const struct proto_field **by_number;
    const struct proto_field **filled_in; /* by number, and ending in NULL */
    const struct proto_field **direct;    /* indexed by the numbers below `direct_count` */
    size_t direct_count;
    const struct proto_symbol **symbols_by_number;
    const char **symbol_names; /* in the order of declaration */
    struct proto_named *names; /* of the symbols, or both names of each field */
    size_t name_count;
};

/* All zero is empty. The model owns all that its types point to, and their names are terminated. */
struct proto_model {
    struct proto_type *types;
    const struct proto_type *first; /* the message to read if none is named */
    size_t type_count;
    size_t file_count;
    void **blocks; /* that have been allocated */
    size_t block_count;
    size_t memory; /* that those and the members' names take */

    /* Set by linking. */
    struct proto_named *names;
    size_t name_count;
    uint32_t max_oneof;
};

void proto_model_done(struct proto_model *model);

/* These allocate for as long as the model lives. */
PH_ALLOCATES void *proto_alloc(struct proto_model *model, size_t count, size_t size); /* cleared */
ph_str proto_keep(struct proto_model *model, ph_str bytes);
ph_str proto_camel_case(struct proto_model *model, ph_str name); /* user_id gives userId */

struct proto_file *proto_add_file(struct proto_model *model);
/* These add a type named SCOPE.NAME, or give one that name. They fail if it is too long. */
struct proto_type *proto_add_type(struct proto_model *model, const struct proto_file *file,
                                  ph_str scope, ph_str name, ph_error *error);
PH_MUST_CHECK bool proto_name_type(struct proto_model *model, struct proto_type *type, ph_str scope,
                                   ph_str name, ph_error *error);
/* These move an array into the model, and leave the buffer empty. */
void proto_set_imports(struct proto_model *model, struct proto_file *file, ph_buf *imports);
void proto_set_fields(struct proto_model *model, struct proto_type *type, ph_buf *fields);
void proto_set_symbols(struct proto_model *model, struct proto_type *type, ph_buf *symbols);

/* Puts the file, line and column, if there are any, before the error. Returns false. */
bool proto_fail_at(ph_error *error, struct proto_position position);

/* Whether an integer is in the range of its kind; if so, sets its value on the wire. */
PH_MUST_CHECK bool proto_encode_integer(enum proto_kind kind, bool negative, uint64_t magnitude,
                                        ph_proto_value *value);
ph_proto_value proto_encode_real(enum proto_kind kind, double real);

void proto_sort_names(struct proto_named *names, size_t count);
void proto_sort_fields(const struct proto_field **fields, size_t count); /* by number */

/* ---- In a linked model. A search gives NULL if it finds nothing. ---- */

const void *proto_find_name(const struct proto_named *names, size_t count, ph_str name);
const struct proto_field *proto_search_field(const struct proto_type *message, uint32_t number);
/* Of several names for one number, the first that is declared. */
const struct proto_symbol *proto_find_symbol(const struct proto_type *type, int32_t number);

static inline const struct proto_type *proto_find_type(const struct proto_model *model, ph_str name)
{
    return proto_find_name(model->names, model->name_count, name);
}

static inline const struct proto_field *proto_find_field(const struct proto_type *message,
                                                         uint32_t number)
{
    return number < message->direct_count ? message->direct[number]
                                          : proto_search_field(message, number);
}

static inline bool proto_is_enum(const struct proto_type *type)
{
    return type->form == PROTO_AS_SYMBOL || type->form == PROTO_AS_NULL;
}

static inline bool proto_is_record(const struct proto_type *type)
{
    return type->form == PROTO_AS_RECORD || type->form == PROTO_AS_MAP_ENTRY ||
           type->form == PROTO_AS_ANY || type->form == PROTO_AS_FIELD_MASK;
}

static inline bool proto_holds_message(const struct proto_field *field)
{
    return field->kind == PROTO_MESSAGE || field->kind == PROTO_GROUP;
}

static inline bool proto_is_map(const struct proto_field *field)
{
    return field->label == PROTO_REPEATED && field->type && field->type->form == PROTO_AS_MAP_ENTRY;
}
