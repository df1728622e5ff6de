#include "model.h"

#include <malloc.h>
#include <stdlib.h>

const ph_pb_kind_info ph_pb_kinds[PH_PB_KIND_COUNT] = {
    [PH_PB_NAMED] = {"", PH_PB_WIRE_SIZED, false, false, 0},
    [PH_PB_DOUBLE] = {"double", PH_PB_WIRE_FIXED64, false, true, 64},
    [PH_PB_FLOAT] = {"float", PH_PB_WIRE_FIXED32, false, true, 32},
    [PH_PB_INT64] = {"int64", PH_PB_WIRE_VARINT, true, true, 64},
    [PH_PB_UINT64] = {"uint64", PH_PB_WIRE_VARINT, true, false, 64},
    [PH_PB_INT32] = {"int32", PH_PB_WIRE_VARINT, true, true, 32},
    [PH_PB_FIXED64] = {"fixed64", PH_PB_WIRE_FIXED64, true, false, 64},
    [PH_PB_FIXED32] = {"fixed32", PH_PB_WIRE_FIXED32, true, false, 32},
    [PH_PB_BOOL] = {"bool", PH_PB_WIRE_VARINT, false, false, 0},
    [PH_PB_STRING] = {"string", PH_PB_WIRE_SIZED, false, false, 0},
    [PH_PB_GROUP] = {"group", PH_PB_WIRE_GROUP, false, false, 0},
    [PH_PB_MESSAGE] = {"message", PH_PB_WIRE_SIZED, false, false, 0},
    [PH_PB_BYTES] = {"bytes", PH_PB_WIRE_SIZED, false, false, 0},
    [PH_PB_UINT32] = {"uint32", PH_PB_WIRE_VARINT, true, false, 32},
    [PH_PB_ENUM] = {"enum", PH_PB_WIRE_VARINT, false, true, 32},
    [PH_PB_SFIXED32] = {"sfixed32", PH_PB_WIRE_FIXED32, true, true, 32},
    [PH_PB_SFIXED64] = {"sfixed64", PH_PB_WIRE_FIXED64, true, true, 64},
    [PH_PB_SINT32] = {"sint32", PH_PB_WIRE_VARINT, true, true, 32},
    [PH_PB_SINT64] = {"sint64", PH_PB_WIRE_VARINT, true, true, 64},
};

void ph_pb_model_done(ph_pb_model *model)
{
    for (const ph_pb_type *type = model->types; type; type = type->next)
        for (size_t i = 0; i < type->field_count; i++)
            ph_member_name_free(type->fields[i].member_name);
    void **blocks = (void **)model->blocks.data;
    for (size_t i = 0; i < model->blocks.size / sizeof *blocks; i++)
        free(blocks[i]);
    ph_buf_done(&model->blocks);
    *model = (ph_pb_model){0};
}

void *ph_pb_alloc(ph_pb_model *model, size_t count, size_t size)
{
    void *block = ph_alloc_zero(PH_MAX(count, 1), size);
    ph_buf_add(&model->blocks, &block, sizeof block);
    model->memory += malloc_usable_size(block) + 2 * sizeof block; /* its header and our pointer */
    return block;
}

static void *copy(ph_pb_model *model, ph_str bytes)
{
    void *block = ph_pb_alloc(model, bytes.size + 1, 1);
    return bytes.size ? memcpy(block, bytes.data, bytes.size) : block;
}

ph_str ph_pb_keep(ph_pb_model *model, ph_str bytes)
{
    return (ph_str){copy(model, bytes), bytes.size};
}

bool ph_pb_name_type(ph_pb_model *model, ph_pb_type *type, ph_str scope, ph_str name,
                     ph_error *error)
{
    if (scope.size + name.size >= PH_PB_MAX_NAME)
        return ph_fail(error, "the full name of a type is longer than %d bytes", PH_PB_MAX_NAME);
    ph_buf full = {0};
    ph_buf_add_str(&full, scope);
    if (scope.size)
        ph_buf_add_byte(&full, '.');
    ph_buf_add_str(&full, name);
    type->name = ph_pb_keep(model, ph_buf_str(&full));
    ph_buf_done(&full);
    return true;
}

ph_pb_type *ph_pb_add_type(ph_pb_model *model, ph_str scope, ph_str name, ph_error *error)
{
    ph_pb_type *type = ph_pb_alloc(model, 1, sizeof *type);
    if (!ph_pb_name_type(model, type, scope, name, error))
        return NULL;
    type->next = model->types;
    model->types = type;
    return type;
}

void ph_pb_set_fields(ph_pb_model *model, ph_pb_type *type, ph_buf *fields)
{
    type->fields = copy(model, ph_buf_str(fields));
    type->field_count = fields->size / sizeof *type->fields;
    ph_buf_done(fields);
}

void ph_pb_set_symbols(ph_pb_model *model, ph_pb_type *type, ph_buf *symbols)
{
    type->form = PH_PB_AS_SYMBOL;
    type->symbols = copy(model, ph_buf_str(symbols));
    type->symbol_count = symbols->size / sizeof *type->symbols;
    ph_buf_done(symbols);
}

bool ph_pb_fail_at(ph_error *error, ph_pb_position position)
{
    if (position.line)
        ph_fail_within(error, "line %u, column %u", position.line, position.column);
    return false;
}

bool ph_pb_encode_integer(ph_pb_kind kind, bool negative, uint64_t magnitude, ph_pb_value *value)
{
    const ph_pb_kind_info *info = &ph_pb_kinds[kind];
    uint64_t most = UINT64_MAX >> (64 - info->bits + info->is_signed);
    if (negative)
        most = info->is_signed ? most + 1 : 0;
    uint64_t bits = negative ? -magnitude : magnitude;
    bool is_zigzag = kind == PH_PB_SINT32 || kind == PH_PB_SINT64;
    value->bits = is_zigzag ? (bits << 1) ^ -(bits >> 63) : bits;
    return magnitude <= most;
}

ph_pb_value ph_pb_encode_real(ph_pb_kind kind, double real)
{
    ph_pb_value value = {0};
    if (kind == PH_PB_FLOAT)
        value.float32 = (float)real;
    else
        value.float64 = real;
    return value;
}

static int compare_names(const void *left, const void *right)
{
    ph_str a = ((const ph_pb_named *)left)->name;
    ph_str b = ((const ph_pb_named *)right)->name;
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

void ph_pb_sort_names(ph_pb_named *names, size_t count)
{
    qsort(names, count, sizeof *names, compare_names);
}

const void *ph_pb_find_name(const ph_pb_named *names, size_t count, ph_str name)
{
    ph_pb_named key = {name, NULL};
    const ph_pb_named *found = bsearch(&key, names, count, sizeof key, compare_names);
    return found ? found->item : NULL;
}

static int compare_fields(const void *left, const void *right)
{
    const ph_pb_field *a = *(const ph_pb_field *const *)left;
    const ph_pb_field *b = *(const ph_pb_field *const *)right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a > b) - (a < b);
}

void ph_pb_sort_fields(const ph_pb_field **fields, size_t count)
{
    qsort(fields, count, sizeof *fields, compare_fields);
}

const ph_pb_field *ph_pb_search_field(const ph_pb_type *message, uint32_t number)
{
    for (size_t low = 0, high = message->field_count; low < high;) {
        size_t middle = (low + high) / 2;
        const ph_pb_field *field = message->by_number[middle];
        if (field->number == number)
            return field;
        if (field->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const ph_pb_symbol *ph_pb_find_symbol(const ph_pb_type *type, int32_t number)
{
    const ph_pb_symbol **symbols = type->symbols_by_number;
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
