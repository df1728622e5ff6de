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

struct proto_file *proto_add_file(struct proto_model *model)
{
    struct proto_file *file = proto_alloc(model, 1, sizeof *file);
    file->number = model->file_count++;
    return file;
}

struct proto_type *proto_add_type(struct proto_model *model, const struct proto_file *file,
                                  ph_str scope, ph_str name, ph_error *error)
{
    struct proto_type *type = proto_alloc(model, 1, sizeof *type);
    if (!proto_name_type(model, type, scope, name, error))
        return NULL;
    type->file = file;
    type->number = model->type_count++;
    type->next = model->types;
    model->types = type;
    return type;
}

void proto_set_imports(struct proto_model *model, struct proto_file *file, ph_buf *imports)
{
    file->imports = copy(model, ph_buf_str(imports));
    file->import_count = imports->size / sizeof *file->imports;
    ph_buf_done(imports);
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
    if (position.path)
        ph_fail_within(error, "%s", position.path);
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

void proto_sort_names(struct proto_named *names, size_t count)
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
