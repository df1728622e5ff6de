#include "descriptor_set.h"

#include <inttypes.h>
#include <stdlib.h>

/* The field numbers of descriptor.proto. */
enum {
    SET_FILE = 1,
    NAME = 1, /* of a message, a field, an enum or a symbol */
    FILE_PACKAGE = 2,
    FILE_MESSAGE = 4,
    FILE_ENUM = 5,
    FILE_OPTIONS = 8,
    FILE_SYNTAX = 12,
    FILE_EDITION = 14,
    MESSAGE_FIELD = 2,
    MESSAGE_MESSAGE = 3,
    MESSAGE_ENUM = 4,
    MESSAGE_OPTIONS = 7,
    MESSAGE_ONEOF = 8,
    ONEOF_OPTIONS = 2,
    OPTION_MAP_ENTRY = 7,
    OPTION_FILE_FEATURES = 50,
    OPTION_MESSAGE_FEATURES = 12,
    OPTION_ONEOF_FEATURES = 1,
    OPTION_FIELD_FEATURES = 21,
    FIELD_NUMBER = 3,
    FIELD_LABEL = 4,
    FIELD_TYPE = 5,
    FIELD_TYPE_NAME = 6,
    FIELD_DEFAULT = 7,
    FIELD_OPTIONS = 8,
    FIELD_ONEOF = 9,
    FIELD_JSON_NAME = 10,
    FIELD_PROTO3_OPTIONAL = 17,
    ENUM_SYMBOL = 2,
    SYMBOL_NUMBER = 2,
};

#define MAX_ONEOFS 65536 /* in one message */

/* After a failure, nothing more is found in any descriptor, so only the end checks `failed`. */
struct reader {
    struct proto_model *model;
    const struct proto_file *file;
    enum proto_edition edition;
    bool failed;
    ph_error *error;
};

static void damaged(struct reader *r, const char *problem)
{
    if (!r->failed)
        ph_fail(r->error, "the descriptor set is damaged: %s", problem);
    r->failed = true;
}

/* Takes fields off `rest` up to the next one of this number. */
static bool find(struct reader *r, ph_str *rest, uint32_t number, ph_proto_wire wire,
                 ph_proto_value *value)
{
    while (rest->size && !r->failed) {
        ph_proto_reader input = {.rest = *rest};
        ph_proto_item item;
        bool is_taken = ph_proto_take_item(&input, &item);
        *rest = input.rest;
        if (!is_taken) {
            damaged(r, input.problem);
        } else if (item.number == number && item.wire == wire) {
            *value = item.value;
            return true;
        }
    }
    return false;
}

static bool next_part(struct reader *r, ph_str *rest, uint32_t number, ph_str *part)
{
    ph_proto_value value = {0};
    bool found = find(r, rest, number, PH_PROTO_BYTES, &value);
    *part = value.bytes;
    return found;
}

/* `data` is NULL if the field is absent. */
static ph_str bytes_of(struct reader *r, ph_str descriptor, uint32_t number)
{
    ph_str bytes;
    next_part(r, &descriptor, number, &bytes);
    return bytes;
}

static uint64_t integer_of(struct reader *r, ph_str descriptor, uint32_t number, uint64_t absent)
{
    ph_proto_value value = {0};
    return find(r, &descriptor, number, PH_PROTO_VARINT, &value) ? value.bits : absent;
}

static ph_str name_of(struct reader *r, ph_str descriptor, uint32_t number)
{
    ph_str name = bytes_of(r, descriptor, number);
    bool is_path = number != NAME; /* a package or a field's type, which may be absent */
    if (!proto_is_name(name, is_path) && (name.size || !is_path))
        damaged(r, "a name is missing or not valid");
    return proto_keep(r->model, name);
}

static ph_str default_of(struct reader *r, ph_str descriptor, enum proto_kind kind)
{
    ph_str text = bytes_of(r, descriptor, FIELD_DEFAULT);
    if (!text.data)
        return text;
    if (kind != PROTO_BYTES)
        return proto_keep(r->model, text);
    ph_buf bytes = {0};
    if (!proto_unescape(text, &bytes))
        damaged(r, "a default has an escape that is not valid");
    text = proto_keep(r->model, ph_buf_str(&bytes));
    ph_buf_done(&bytes);
    return text;
}

/* Those that a declaration sets, and else those of `outer`. */
static struct proto_features features_of(struct reader *r, ph_str descriptor,
                                         uint32_t options_number, uint32_t features_number,
                                         struct proto_features outer)
{
    struct proto_features features = outer;
    if (r->edition < PROTO_2023)
        return features;
    ph_str options = bytes_of(r, descriptor, options_number);
    for (ph_str set; next_part(r, &options, features_number, &set);) {
        for (enum proto_feature each = PROTO_FIELD_PRESENCE; each < PROTO_FEATURE_END; each++) {
            uint64_t value = integer_of(r, set, each, 0);
            if (value && !proto_set_feature(&features, each, value, r->error))
                r->failed = true;
        }
    }
    return features;
}

/* `outer` has the features of the message, and then those of each of its oneofs. */
static struct proto_field read_field(struct reader *r, ph_str descriptor,
                                     const struct proto_features *outer, size_t outer_count)
{
    uint64_t number = integer_of(r, descriptor, FIELD_NUMBER, 0);
    uint64_t kind = integer_of(r, descriptor, FIELD_TYPE, PROTO_NAMED);
    uint64_t label = integer_of(r, descriptor, FIELD_LABEL, PROTO_OPTIONAL);
    uint64_t oneof = integer_of(r, descriptor, FIELD_ONEOF, UINT64_MAX) + 1;
    if (kind >= PROTO_KIND_COUNT || label < PROTO_OPTIONAL || label > PROTO_REPEATED ||
        oneof > MAX_ONEOFS || (oneof && label != PROTO_OPTIONAL)) {
        damaged(r, "a field's type, label or oneof is not valid");
        return (struct proto_field){0};
    }
    if (integer_of(r, descriptor, FIELD_PROTO3_OPTIONAL, false))
        oneof = 0; /* protoc gives such a field a oneof of its own */
    else if (label == PROTO_OPTIONAL)
        label = PROTO_IMPLICIT;
    ph_str json_name = bytes_of(r, descriptor, FIELD_JSON_NAME);
    return (struct proto_field){
        .name = name_of(r, descriptor, NAME),
        .number = (uint32_t)PH_MIN(number, UINT32_MAX),
        .kind = (enum proto_kind)kind,
        .label = (enum proto_label)label,
        .oneof = (uint32_t)oneof,
        .json_name = json_name.data ? proto_keep(r->model, json_name) : json_name,
        .type_name = name_of(r, descriptor, FIELD_TYPE_NAME),
        .default_text = default_of(r, descriptor, (enum proto_kind)kind),
        .features = features_of(r, descriptor, FIELD_OPTIONS, OPTION_FIELD_FEATURES,
                                outer[oneof < outer_count ? oneof : 0]),
    };
}

static struct proto_type *add_type(struct reader *r, ph_str scope, ph_str descriptor)
{
    ph_str name = name_of(r, descriptor, NAME);
    struct proto_type *type =
        r->failed ? NULL : proto_add_type(r->model, r->file, scope, name, r->error);
    r->failed = !type;
    return type;
}

static void read_enum(struct reader *r, ph_str scope, ph_str descriptor)
{
    struct proto_type *type = add_type(r, scope, descriptor);
    if (!type)
        return;
    ph_buf symbols = {0};
    for (ph_str part; next_part(r, &descriptor, ENUM_SYMBOL, &part);) {
        struct proto_symbol symbol = {.name = name_of(r, part, NAME),
                                      .number = (int32_t)integer_of(r, part, SYMBOL_NUMBER, 0)};
        ph_buf_add(&symbols, &symbol, sizeof symbol);
    }
    proto_set_symbols(r->model, type, &symbols);
}

static void read_fields(struct reader *r, struct proto_type *type, ph_str descriptor,
                        struct proto_features features)
{
    struct proto_features *outer = NULL;
    size_t count = 0;
    PH_APPEND(outer, count, features);
    for (ph_str rest = descriptor, part; next_part(r, &rest, MESSAGE_ONEOF, &part);)
        PH_APPEND(outer, count,
                  features_of(r, part, ONEOF_OPTIONS, OPTION_ONEOF_FEATURES, features));
    ph_buf fields = {0};
    for (ph_str rest = descriptor, part; next_part(r, &rest, MESSAGE_FIELD, &part);) {
        struct proto_field field = read_field(r, part, outer, count);
        ph_buf_add(&fields, &field, sizeof field);
    }
    proto_set_fields(r->model, type, &fields);
    free(outer);
}

/* The limit on a full name's length bounds the recursion. */
static const struct proto_type *read_message(struct reader *r, ph_str scope, ph_str descriptor,
                                             struct proto_features outer)
{
    struct proto_type *type = add_type(r, scope, descriptor);
    if (!type)
        return NULL;
    if (integer_of(r, bytes_of(r, descriptor, MESSAGE_OPTIONS), OPTION_MAP_ENTRY, false))
        type->form = PROTO_AS_MAP_ENTRY;
    struct proto_features features =
        features_of(r, descriptor, MESSAGE_OPTIONS, OPTION_MESSAGE_FEATURES, outer);
    read_fields(r, type, descriptor, features);
    for (ph_str rest = descriptor, part; next_part(r, &rest, MESSAGE_MESSAGE, &part);)
        read_message(r, type->name, part, features);
    for (ph_str rest = descriptor, part; next_part(r, &rest, MESSAGE_ENUM, &part);)
        read_enum(r, type->name, part);
    return type;
}

static enum proto_edition edition_of(struct reader *r, ph_str descriptor)
{
    ph_str syntax = bytes_of(r, descriptor, FILE_SYNTAX);
    if (syntax.size == 0 || ph_str_is(syntax, "proto2"))
        return PROTO_2;
    if (ph_str_is(syntax, "proto3"))
        return PROTO_3;
    if (!ph_str_is(syntax, "editions"))
        damaged(r, "a file's syntax is not valid");
    uint64_t edition = integer_of(r, descriptor, FILE_EDITION, 0);
    if (edition == PROTO_2023 || edition == PROTO_2024)
        return (enum proto_edition)edition;
    if (!r->failed)
        ph_fail(r->error, "a file has the edition number %" PRIu64 ", but " PROTO_KNOWN_EDITIONS,
                edition);
    r->failed = true;
    return PROTO_2;
}

static void read_file(struct reader *r, ph_str descriptor)
{
    r->edition = edition_of(r, descriptor);
    struct proto_features features = features_of(r, descriptor, FILE_OPTIONS, OPTION_FILE_FEATURES,
                                                 proto_features_of(r->edition));
    ph_str package = name_of(r, descriptor, FILE_PACKAGE);
    ph_str rest = descriptor;
    ph_str part;
    if (next_part(r, &rest, FILE_MESSAGE, &part))
        r->model->first = read_message(r, package, part, features);
    while (next_part(r, &rest, FILE_MESSAGE, &part))
        read_message(r, package, part, features);
    for (rest = descriptor; next_part(r, &rest, FILE_ENUM, &part);)
        read_enum(r, package, part);
}

/* A set begins with the tag of its first file, which is also a line feed. Text can begin so too,
 * but it has no control characters other than white space, and every file with a type has some. */
bool proto_is_descriptor_set(ph_str definition)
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

bool proto_parse_descriptor_set(struct proto_model *model, ph_str set, ph_error *error)
{
    struct proto_file *whole = proto_add_file(model);
    whole->is_set = true;
    struct reader r = {.model = model, .file = whole, .error = error};
    for (ph_str file; next_part(&r, &set, SET_FILE, &file);)
        read_file(&r, file);
    return !r.failed;
}
