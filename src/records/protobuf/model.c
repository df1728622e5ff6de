#include "model.h"

#include <ctype.h>
#include <malloc.h>
#include <stdlib.h>

const struct proto_kind_info proto_kinds[PROTO_KIND_COUNT] = {
    [PROTO_NAMED] = {"", PH_PROTO_BYTES, false, false, 0},
    [PROTO_DOUBLE] = {"double", PH_PROTO_64_BITS, false, true, 64},
    [PROTO_FLOAT] = {"float", PH_PROTO_32_BITS, false, true, 32},
    [PROTO_INT64] = {"int64", PH_PROTO_VARINT, true, true, 64},
    [PROTO_UINT64] = {"uint64", PH_PROTO_VARINT, true, false, 64},
    [PROTO_INT32] = {"int32", PH_PROTO_VARINT, true, true, 32},
    [PROTO_FIXED64] = {"fixed64", PH_PROTO_64_BITS, true, false, 64},
    [PROTO_FIXED32] = {"fixed32", PH_PROTO_32_BITS, true, false, 32},
    [PROTO_BOOL] = {"bool", PH_PROTO_VARINT, false, false, 0},
    [PROTO_STRING] = {"string", PH_PROTO_BYTES, false, false, 0},
    [PROTO_GROUP] = {"group", PH_PROTO_GROUP, false, false, 0},
    [PROTO_MESSAGE] = {"message", PH_PROTO_BYTES, false, false, 0},
    [PROTO_BYTES] = {"bytes", PH_PROTO_BYTES, false, false, 0},
    [PROTO_UINT32] = {"uint32", PH_PROTO_VARINT, true, false, 32},
    [PROTO_ENUM] = {"enum", PH_PROTO_VARINT, false, true, 32},
    [PROTO_SFIXED32] = {"sfixed32", PH_PROTO_32_BITS, true, true, 32},
    [PROTO_SFIXED64] = {"sfixed64", PH_PROTO_64_BITS, true, true, 64},
    [PROTO_SINT32] = {"sint32", PH_PROTO_VARINT, true, true, 32},
    [PROTO_SINT64] = {"sint64", PH_PROTO_VARINT, true, true, 64},
};

void proto_model_done(struct proto_model *model)
{
    for (const struct proto_type *type = model->types; type; type = type->next)
        for (size_t i = 0; i < type->field_count; i++)
            ph_member_name_free(type->fields[i].member_name);
    for (size_t i = 0; i < model->block_count; i++)
        free(model->blocks[i]);
    free(model->blocks);
    *model = (struct proto_model){0};
}

void *proto_alloc(struct proto_model *model, size_t count, size_t size)
{
    void *block = ph_alloc_zero(PH_MAX(count, 1), size);
    PH_APPEND(model->blocks, model->block_count, block);
    model->memory += malloc_usable_size(block) + 2 * sizeof block; /* its header and our pointer */
    return block;
}

static void *copy(struct proto_model *model, ph_str bytes)
{
    void *block = proto_alloc(model, bytes.size + 1, 1);
    return bytes.size ? memcpy(block, bytes.data, bytes.size) : block;
}

ph_str proto_keep(struct proto_model *model, ph_str bytes)
{
    return (ph_str){copy(model, bytes), bytes.size};
}

bool proto_name_type(struct proto_model *model, struct proto_type *type, ph_str scope, ph_str name,
                     ph_error *error)
{
    if (scope.size + name.size >= PROTO_MAX_NAME)
        return ph_fail(error, "the full name of a type is longer than %d bytes", PROTO_MAX_NAME);
    ph_buf full = {0};
    ph_buf_add_str(&full, scope);
    if (scope.size)
        ph_buf_add_byte(&full, '.');
    ph_buf_add_str(&full, name);
    type->name = proto_keep(model, ph_buf_str(&full));
    ph_buf_done(&full);
    return true;
}

struct proto_type *proto_add_type(struct proto_model *model, ph_str scope, ph_str name,
                                  ph_error *error)
{
    struct proto_type *type = proto_alloc(model, 1, sizeof *type);
    if (!proto_name_type(model, type, scope, name, error))
        return NULL;
    type->next = model->types;
    model->types = type;
    return type;
}

void proto_set_fields(struct proto_model *model, struct proto_type *type, ph_buf *fields)
{
    type->fields = copy(model, ph_buf_str(fields));
    type->field_count = fields->size / sizeof *type->fields;
    ph_buf_done(fields);
}

void proto_set_symbols(struct proto_model *model, struct proto_type *type, ph_buf *symbols)
{
    type->form = PROTO_AS_SYMBOL;
    type->symbols = copy(model, ph_buf_str(symbols));
    type->symbol_count = symbols->size / sizeof *type->symbols;
    ph_buf_done(symbols);
}

bool proto_fail_at(ph_error *error, struct proto_position position)
{
    if (position.line)
        ph_fail_within(error, "line %u, column %u", position.line, position.column);
    return false;
}

bool proto_encode_integer(enum proto_kind kind, bool negative, uint64_t magnitude,
                          ph_proto_value *value)
{
    const struct proto_kind_info *info = &proto_kinds[kind];
    uint64_t most = UINT64_MAX >> (64 - info->bits + info->is_signed);
    if (negative)
        most = info->is_signed ? most + 1 : 0;
    uint64_t bits = negative ? -magnitude : magnitude;
    bool is_zigzag = kind == PROTO_SINT32 || kind == PROTO_SINT64;
    value->bits = is_zigzag ? (bits << 1) ^ -(bits >> 63) : bits;
    return magnitude <= most;
}

ph_proto_value proto_encode_real(enum proto_kind kind, double real)
{
    ph_proto_value value = {0};
    if (kind == PROTO_FLOAT)
        value.float32 = (float)real;
    else
        value.float64 = real;
    return value;
}

static int compare_names(const void *left, const void *right)
{
    const struct proto_named *a = left;
    const struct proto_named *b = right;
    return ph_str_compare(a->name, b->name);
}

static void sort_names(struct proto_named *names, size_t count)
{
    qsort(names, count, sizeof *names, compare_names);
}

const void *proto_find_name(const struct proto_named *names, size_t count, ph_str name)
{
    struct proto_named key = {.name = name};
    const struct proto_named *found = bsearch(&key, names, count, sizeof key, compare_names);
    return found ? found->item : NULL;
}

static int compare_fields(const void *left, const void *right)
{
    const struct proto_field *a = *(const struct proto_field *const *)left;
    const struct proto_field *b = *(const struct proto_field *const *)right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a > b) - (a < b);
}

void proto_sort_fields(const struct proto_field **fields, size_t count)
{
    qsort(fields, count, sizeof *fields, compare_fields);
}

const struct proto_field *proto_search_field(const struct proto_type *message, uint32_t number)
{
    for (size_t low = 0, high = message->field_count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct proto_field *field = message->by_number[middle];
        if (field->number == number)
            return field;
        if (field->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const struct proto_symbol *proto_find_symbol(const struct proto_type *type, int32_t number)
{
    const struct proto_symbol **symbols = type->symbols_by_number;
    size_t low = 0;
    for (size_t high = type->symbol_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (symbols[middle]->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low < type->symbol_count && symbols[low]->number == number ? symbols[low] : NULL;
}

/* ---- Linking: names of types ---- */

static const struct proto_type *find_type(const struct proto_model *model, ph_str name)
{
    return proto_find_name(model->names, model->name_count, name);
}

/* Sorts an index. Returns an element whose name another has too, or NULL. */
static const struct proto_named *sort_and_find_twin(struct proto_named *names, size_t count)
{
    sort_names(names, count);
    for (size_t i = 1; i < count; i++)
        if (ph_str_equal(names[i - 1].name, names[i].name))
            return &names[i - 1];
    return NULL;
}

static void add_type_name(struct proto_model *model, const struct proto_type *type)
{
    model->names[model->name_count++] = (struct proto_named){.name = type->name, .item = type};
}

/* A schema may bring its own copy of a well-known type, which then takes the place of ours. */
static bool index_types(struct proto_model *model, ph_error *error)
{
    size_t count = 0;
    for (const struct proto_type *type = model->types; type; type = type->next)
        count++;
    model->names = proto_alloc(model, count, sizeof *model->names);
    for (const struct proto_type *type = model->types; type; type = type->next)
        if (!type->is_built_in)
            add_type_name(model, type);
    size_t own_count = model->name_count;
    const struct proto_named *twin = sort_and_find_twin(model->names, own_count);
    if (twin) {
        ph_fail(error, "%s is defined twice", twin->name.data);
        return proto_fail_at(error, ((const struct proto_type *)twin->item)->position);
    }
    for (const struct proto_type *type = model->types; type; type = type->next)
        if (type->is_built_in && !proto_find_name(model->names, own_count, type->name))
            add_type_name(model, type);
    sort_names(model->names, model->name_count);
    return true;
}

/* Looks for `name` in `scope`, then in each scope around it. */
static const struct proto_type *resolve(const struct proto_model *model, ph_str scope, ph_str name)
{
    if (name.size == 0 || name.size > PROTO_MAX_NAME + 1)
        return NULL;
    if (*name.data == '.')
        return find_type(model, (ph_str){name.data + 1, name.size - 1});
    char full[2 * PROTO_MAX_NAME + 2];
    memcpy(full, scope.data, scope.size);
    full[scope.size] = '.';
    for (size_t size = scope.size + 1; size > 0; size--) {
        if (full[size - 1] != '.')
            continue;
        memcpy(full + size, name.data, name.size);
        const struct proto_type *type = find_type(model, (ph_str){full, size + name.size});
        if (type)
            return type;
    }
    return find_type(model, name);
}

/* ---- Linking: fields ---- */

static bool link_type(const struct proto_model *model, const struct proto_type *message,
                      struct proto_field *field, ph_error *error)
{
    if (field->kind != PROTO_NAMED && field->kind != PROTO_ENUM && !proto_holds_message(field))
        return true;
    field->type = resolve(model, message->name, field->type_name);
    if (!field->type)
        return ph_fail(error, "its type %.200s is not defined%s", field->type_name.data,
                       field->position.line ? "" : "; run protoc with --include_imports");
    bool is_enum = proto_is_enum(field->type);
    if (field->kind == PROTO_NAMED)
        field->kind = is_enum ? PROTO_ENUM : PROTO_MESSAGE;
    return is_enum == (field->kind == PROTO_ENUM) ||
           ph_fail(error, "%s is no %s", field->type->name.data, proto_kinds[field->kind].name);
}

static bool read_default(struct proto_field *field)
{
    ph_str text = field->default_text;
    bool negative = *text.data == '-';
    uint64_t magnitude;
    bool is_integer =
        proto_parse_unsigned((ph_str){text.data + negative, text.size - negative}, &magnitude);
    switch (field->kind) {
    case PROTO_STRING:
    case PROTO_BYTES:
        field->fallback.bytes = text;
        return true;
    case PROTO_BOOL:
        field->fallback.bits = ph_str_is(text, "true");
        return field->fallback.bits || ph_str_is(text, "false");
    case PROTO_ENUM: {
        const struct proto_symbol *symbol =
            proto_find_name(field->type->names, field->type->name_count, text);
        field->fallback.bits = symbol ? (uint64_t)symbol->number : 0;
        return symbol;
    }
    case PROTO_DOUBLE:
    case PROTO_FLOAT: {
        char *end;
        double real = strtod(text.data, &end);
        if (is_integer) /* it may be octal */
            real = negative ? -(double)magnitude : (double)magnitude;
        field->fallback = proto_encode_real(field->kind, real);
        return text.size && end == text.data + text.size;
    }
    default:
        return proto_kinds[field->kind].is_integer && is_integer &&
               proto_encode_integer(field->kind, negative, magnitude, &field->fallback);
    }
}

ph_str proto_camel_case(struct proto_model *model, ph_str name)
{
    char *camel = proto_alloc(model, name.size + 1, 1);
    size_t size = 0;
    for (size_t i = 0; i < name.size; i++) {
        bool starts_word = i > 0 && name.data[i - 1] == '_';
        if (name.data[i] != '_')
            camel[size++] = (char)(starts_word ? toupper(name.data[i]) : name.data[i]);
    }
    return (ph_str){camel, size};
}

static bool link_field(struct proto_model *model, const struct proto_type *message,
                       struct proto_field *field, ph_error *error)
{
    if (field->number == 0 || field->number > PH_PROTO_MAX_NUMBER)
        return ph_fail(error, "its number must be from 1 to %d", PH_PROTO_MAX_NUMBER);
    if (!link_type(model, message, field, error))
        return false;
    bool has_default = field->default_text.data;
    if (has_default && (field->label == PROTO_REPEATED || !read_default(field)))
        return ph_fail(error, "its default does not fit its type");
    if (field->label == PROTO_IMPLICIT && (field->oneof || proto_holds_message(field)))
        field->label = PROTO_OPTIONAL;
    if (!field->json_name.data)
        field->json_name = proto_camel_case(model, field->name);
    field->member_name = ph_member_name_new(field->name);
    model->memory += malloc_usable_size(field->member_name.text);
    field->wire = proto_kinds[field->kind].wire;
    field->must_be_utf8 = message->is_proto3;
    /* Filling in a member of a oneof would hide which one is set. */
    field->is_filled_in = field->label == PROTO_IMPLICIT || field->label == PROTO_REPEATED ||
                          (has_default && !field->oneof);
    model->max_oneof = PH_MAX(model->max_oneof, field->oneof);
    return true;
}

/* Says which field the error is about. Returns false. */
static bool fail_in_field(const struct proto_type *message, const struct proto_field *field,
                          ph_error *error)
{
    ph_fail_within(error, "field %s.%.200s", message->name.data, field->name.data);
    return proto_fail_at(error, field->position);
}

/* ---- Linking: messages and enums ---- */

static bool index_numbers(struct proto_model *model, struct proto_type *message, ph_error *error)
{
    size_t count = message->field_count;
    message->by_number = proto_alloc(model, count, sizeof *message->by_number);
    for (size_t i = 0; i < count; i++)
        message->by_number[i] = &message->fields[i];
    proto_sort_fields(message->by_number, count);

    message->direct_count = 4 * count + 1;
    message->direct = proto_alloc(model, message->direct_count, sizeof *message->direct);
    const struct proto_field **filled_in = proto_alloc(model, count + 1, sizeof *filled_in);
    message->filled_in = filled_in;
    for (size_t i = 0; i < count; i++) {
        const struct proto_field *field = message->by_number[i];
        if (i > 0 && field->number == message->by_number[i - 1]->number) {
            ph_fail(error, "%.200s has the number %u too", message->by_number[i - 1]->name.data,
                    field->number);
            return fail_in_field(message, field, error);
        }
        if (field->number < message->direct_count)
            message->direct[field->number] = field;
        if (field->is_filled_in)
            *filled_in++ = field;
    }
    return true;
}

/* A field is found by its JSON name, and by its own unless that is another's JSON name. proto2
 * lets fields share a JSON name, which then stands for none of them. */
static bool index_names(struct proto_model *model, struct proto_type *message, ph_error *error)
{
    size_t count = message->field_count;
    struct proto_named *names = proto_alloc(model, 2 * count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] =
            (struct proto_named){.name = message->fields[i].name, .item = &message->fields[i]};
    const struct proto_named *twin = sort_and_find_twin(names, count);
    if (twin) {
        ph_fail(error, "it is defined twice");
        return fail_in_field(message, twin[1].item, error);
    }

    for (size_t i = 0; i < count; i++)
        names[count + i] =
            (struct proto_named){.name = message->fields[i].json_name, .item = &message->fields[i]};
    sort_names(names + count, count);
    message->names = proto_alloc(model, 2 * count, sizeof *names);
    for (size_t i = count; i < 2 * count; i++) {
        bool is_shared = (i > count && ph_str_equal(names[i].name, names[i - 1].name)) ||
                         (i + 1 < 2 * count && ph_str_equal(names[i].name, names[i + 1].name));
        if (!is_shared)
            message->names[message->name_count++] = names[i];
    }
    size_t json_count = message->name_count;
    for (size_t i = 0; i < count; i++)
        if (!proto_find_name(message->names, json_count, names[i].name))
            message->names[message->name_count++] = names[i];
    sort_names(message->names, message->name_count);
    return true;
}

static bool check_map_entry(const struct proto_type *entry, ph_error *error)
{
    const struct proto_field *pair = entry->fields;
    if (entry->field_count != 2 || pair[0].number != 1 || pair[1].number != 2 ||
        pair[0].label == PROTO_REPEATED || pair[1].label == PROTO_REPEATED)
        ph_fail(error, "%s must have one key and one value", entry->name.data);
    else if (!proto_kinds[pair->kind].is_integer && pair->kind != PROTO_BOOL &&
             pair->kind != PROTO_STRING)
        ph_fail(error, "the key of a map must be an integer, a bool or a string");
    else
        return true;
    return proto_fail_at(error, entry->position);
}

static bool link_message(struct proto_model *model, struct proto_type *message, ph_error *error)
{
    for (size_t i = 0; i < message->field_count; i++)
        if (!link_field(model, message, &message->fields[i], error))
            return fail_in_field(message, &message->fields[i], error);
    return index_numbers(model, message, error) && index_names(model, message, error) &&
           (message->form != PROTO_AS_MAP_ENTRY || check_map_entry(message, error));
}

static int compare_symbols(const void *left, const void *right)
{
    const struct proto_symbol *a = *(const struct proto_symbol *const *)left;
    const struct proto_symbol *b = *(const struct proto_symbol *const *)right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a > b) - (a < b);
}

static bool link_enum(struct proto_model *model, struct proto_type *type, ph_error *error)
{
    size_t count = type->name_count = type->symbol_count;
    type->names = proto_alloc(model, count, sizeof *type->names);
    type->symbols_by_number = proto_alloc(model, count, sizeof *type->symbols_by_number);
    type->symbol_names = proto_alloc(model, count, sizeof *type->symbol_names);
    for (size_t i = 0; i < count; i++) {
        type->symbol_names[i] = type->symbols[i].name.data;
        type->names[i] =
            (struct proto_named){.name = type->symbols[i].name, .item = &type->symbols[i]};
        type->symbols_by_number[i] = &type->symbols[i];
    }
    qsort(type->symbols_by_number, count, sizeof *type->symbols_by_number, compare_symbols);
    const struct proto_named *twin = sort_and_find_twin(type->names, count);
    if (twin)
        ph_fail(error, "the enum %s has %.200s twice", type->name.data, twin->name.data);
    else if (count == 0)
        ph_fail(error, "the enum %s has no values", type->name.data);
    else
        return true;
    return proto_fail_at(error, type->position);
}

/* ---- Linking: a schema's own copies of the well-known types ---- */

static bool have_same_fields(const struct proto_type *a, const struct proto_type *b)
{
    if (a->field_count != b->field_count || proto_is_enum(a) != proto_is_enum(b))
        return false;
    for (size_t i = 0; i < a->field_count; i++) {
        const struct proto_field *x = &a->fields[i];
        const struct proto_field *y = &b->fields[i];
        if (x->number != y->number || x->kind != y->kind || x->type != y->type ||
            (x->label == PROTO_REPEATED) != (y->label == PROTO_REPEATED) || x->oneof != y->oneof)
            return false;
    }
    return true;
}

/* A copy is read as the well-known type if it has the same fields, and otherwise as it is. */
static void recognise_copies(struct proto_model *model)
{
    for (const struct proto_type *known = model->types; known; known = known->next) {
        struct proto_type *copy =
            known->is_built_in ? (struct proto_type *)find_type(model, known->name) : NULL;
        if (copy && have_same_fields(known, copy))
            copy->form = known->form;
    }
}

bool proto_link(struct proto_model *model, ph_error *error)
{
    if (!index_types(model, error))
        return false;
    /* Enums come first, because defaults name their symbols. */
    for (struct proto_type *type = model->types; type; type = type->next)
        if (proto_is_enum(type) && !link_enum(model, type, error))
            return false;
    for (struct proto_type *type = model->types; type; type = type->next)
        if (!proto_is_enum(type) && !link_message(model, type, error))
            return false;
    recognise_copies(model);
    return true;
}
