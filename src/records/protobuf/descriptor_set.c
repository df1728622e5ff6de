#include "descriptor_set.h"

#include "lexer.h"

/* The field numbers of descriptor.proto. */
enum {
    SET_FILE = 1,
    NAME = 1, /* of a message, a field, an enum or a symbol */
    FILE_PACKAGE = 2,
    FILE_MESSAGE = 4,
    FILE_ENUM = 5,
    FILE_SYNTAX = 12,
    MESSAGE_FIELD = 2,
    MESSAGE_MESSAGE = 3,
    MESSAGE_ENUM = 4,
    MESSAGE_OPTIONS = 7,
    OPTION_MAP_ENTRY = 7,
    FIELD_NUMBER = 3,
    FIELD_LABEL = 4,
    FIELD_TYPE = 5,
    FIELD_TYPE_NAME = 6,
    FIELD_DEFAULT = 7,
    FIELD_ONEOF = 9,
    FIELD_JSON_NAME = 10,
    FIELD_PROTO3_OPTIONAL = 17,
    ENUM_SYMBOL = 2,
    SYMBOL_NUMBER = 2,
};

#define MAX_ONEOFS 65536 /* in one message */

/* After a failure, nothing more is found in any descriptor, so only the end checks `failed`. */
typedef struct {
    ph_pb_model *model;
    bool is_proto3;
    bool failed;
    ph_error *error;
} reader;

static void damaged(reader *r, const char *problem)
{
    if (!r->failed)
        ph_fail(r->error, "the descriptor set is damaged: %s", problem);
    r->failed = true;
}

/* Takes fields off `rest` up to the next one of this number. */
static bool find(reader *r, ph_str *rest, uint32_t number, ph_pb_wire wire, ph_pb_value *value)
{
    while (rest->size && !r->failed) {
        ph_pb_item item;
        const char *problem = ph_pb_take_item(rest, &item);
        if (problem) {
            damaged(r, problem);
        } else if (item.number == number && item.wire == wire) {
            *value = item.value;
            return true;
        }
    }
    return false;
}

static bool next_part(reader *r, ph_str *rest, uint32_t number, ph_str *part)
{
    ph_pb_value value = {0};
    bool found = find(r, rest, number, PH_PB_WIRE_SIZED, &value);
    *part = value.bytes;
    return found;
}

/* `data` is NULL if the field is absent. */
static ph_str bytes_of(reader *r, ph_str descriptor, uint32_t number)
{
    ph_str bytes;
    next_part(r, &descriptor, number, &bytes);
    return bytes;
}

static uint64_t integer_of(reader *r, ph_str descriptor, uint32_t number, uint64_t absent)
{
    ph_pb_value value = {0};
    return find(r, &descriptor, number, PH_PB_WIRE_VARINT, &value) ? value.bits : absent;
}

static ph_str name_of(reader *r, ph_str descriptor, uint32_t number)
{
    ph_str name = bytes_of(r, descriptor, number);
    bool is_path = number != NAME; /* a package or a field's type, which may be absent */
    if (!ph_pb_is_name(name, is_path) && (name.size || !is_path))
        damaged(r, "a name is missing or not valid");
    return ph_pb_keep(r->model, name);
}

static ph_str default_of(reader *r, ph_str descriptor, ph_pb_kind kind)
{
    ph_str text = bytes_of(r, descriptor, FIELD_DEFAULT);
    if (!text.data)
        return text;
    if (kind != PH_PB_BYTES)
        return ph_pb_keep(r->model, text);
    ph_buf bytes = {0};
    if (!ph_pb_unescape(text, &bytes))
        damaged(r, "a default has an escape that is not valid");
    text = ph_pb_keep(r->model, ph_buf_str(&bytes));
    ph_buf_done(&bytes);
    return text;
}

static ph_pb_field read_field(reader *r, ph_str descriptor)
{
    uint64_t number = integer_of(r, descriptor, FIELD_NUMBER, 0);
    uint64_t kind = integer_of(r, descriptor, FIELD_TYPE, PH_PB_NAMED);
    uint64_t label = integer_of(r, descriptor, FIELD_LABEL, PH_PB_OPTIONAL);
    uint64_t oneof = integer_of(r, descriptor, FIELD_ONEOF, UINT64_MAX) + 1;
    if (kind >= PH_PB_KIND_COUNT || label < PH_PB_OPTIONAL || label > PH_PB_REPEATED ||
        oneof > MAX_ONEOFS || (oneof && label != PH_PB_OPTIONAL)) {
        damaged(r, "a field's type, label or oneof is not valid");
        return (ph_pb_field){0};
    }
    if (integer_of(r, descriptor, FIELD_PROTO3_OPTIONAL, false))
        oneof = 0; /* protoc gives such a field a oneof of its own */
    else if (r->is_proto3 && label == PH_PB_OPTIONAL)
        label = PH_PB_IMPLICIT;
    ph_str json_name = bytes_of(r, descriptor, FIELD_JSON_NAME);
    return (ph_pb_field){
        .name = name_of(r, descriptor, NAME),
        .number = (uint32_t)PH_MIN(number, UINT32_MAX),
        .kind = (ph_pb_kind)kind,
        .label = (ph_pb_label)label,
        .oneof = (uint32_t)oneof,
        .json_name = json_name.data ? ph_pb_keep(r->model, json_name) : json_name,
        .type_name = name_of(r, descriptor, FIELD_TYPE_NAME),
        .default_text = default_of(r, descriptor, (ph_pb_kind)kind),
    };
}

static ph_pb_type *add_type(reader *r, ph_str scope, ph_str descriptor)
{
    ph_str name = name_of(r, descriptor, NAME);
    ph_pb_type *type = r->failed ? NULL : ph_pb_add_type(r->model, scope, name, r->error);
    if (type)
        type->is_proto3 = r->is_proto3;
    else
        r->failed = true;
    return type;
}

static void read_enum(reader *r, ph_str scope, ph_str descriptor)
{
    ph_pb_type *type = add_type(r, scope, descriptor);
    if (!type)
        return;
    ph_buf symbols = {0};
    for (ph_str part; next_part(r, &descriptor, ENUM_SYMBOL, &part);) {
        ph_pb_symbol symbol = {name_of(r, part, NAME),
                               (int32_t)integer_of(r, part, SYMBOL_NUMBER, 0)};
        ph_buf_add(&symbols, &symbol, sizeof symbol);
    }
    ph_pb_set_symbols(r->model, type, &symbols);
}

/* The limit on a full name's length bounds the recursion. */
static const ph_pb_type *read_message(reader *r, ph_str scope, ph_str descriptor)
{
    ph_pb_type *type = add_type(r, scope, descriptor);
    if (!type)
        return NULL;
    if (integer_of(r, bytes_of(r, descriptor, MESSAGE_OPTIONS), OPTION_MAP_ENTRY, false))
        type->form = PH_PB_AS_MAP_ENTRY;
    ph_buf fields = {0};
    for (ph_str rest = descriptor, part; next_part(r, &rest, MESSAGE_FIELD, &part);) {
        ph_pb_field field = read_field(r, part);
        ph_buf_add(&fields, &field, sizeof field);
    }
    ph_pb_set_fields(r->model, type, &fields);
    for (ph_str rest = descriptor, part; next_part(r, &rest, MESSAGE_MESSAGE, &part);)
        read_message(r, type->name, part);
    for (ph_str rest = descriptor, part; next_part(r, &rest, MESSAGE_ENUM, &part);)
        read_enum(r, type->name, part);
    return type;
}

static void read_file(reader *r, ph_str descriptor)
{
    ph_str syntax = bytes_of(r, descriptor, FILE_SYNTAX);
    r->is_proto3 = ph_str_equal(syntax, PH_STR("proto3"));
    if (syntax.size && !r->is_proto3 && !ph_str_equal(syntax, PH_STR("proto2"))) {
        ph_fail(r->error, PH_PB_NO_EDITIONS);
        r->failed = true;
    }
    ph_str package = name_of(r, descriptor, FILE_PACKAGE);
    ph_str rest = descriptor;
    ph_str part;
    if (next_part(r, &rest, FILE_MESSAGE, &part))
        r->model->first = read_message(r, package, part);
    while (next_part(r, &rest, FILE_MESSAGE, &part))
        read_message(r, package, part);
    for (rest = descriptor; next_part(r, &rest, FILE_ENUM, &part);)
        read_enum(r, package, part);
}

/* A set begins with the tag of its first file, which is also a line feed. Text can begin so too,
 * but it has no control characters other than white space, and every file with a type has some. */
bool ph_pb_is_descriptor_set(ph_str definition)
{
    if (definition.size == 0 || *definition.data != '\n')
        return false;
    for (size_t i = 0; i < definition.size; i++) {
        uint8_t byte = (uint8_t)definition.data[i];
        if (byte < '\t' || (byte > '\r' && byte < ' '))
            return true;
    }
    return false;
}

bool ph_pb_parse_descriptor_set(ph_pb_model *model, ph_str set, ph_error *error)
{
    reader r = {.model = model, .error = error};
    for (ph_str file; next_part(&r, &set, SET_FILE, &file);)
        read_file(&r, file);
    return !r.failed;
}
