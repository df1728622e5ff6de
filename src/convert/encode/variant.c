/* Variant and Dynamic, where the value chooses the type. */
#include "encoder.h"

/* ---- Variant ----
 * A member is tried at most once for a value, so nested Variants cannot take exponential time. */

typedef enum {
    BEST, /* of the value's own kind */
    GOOD, /* these three are of its kind too, but may round, pad, or leave something out */
    FAIR,
    POOR,
    LOOSE, /* an array or object of its kind, but with a part that is not, or that has no place */
    OTHER, /* of another kind */
    TRIED,
} fit;

static fit number_fit(const ph_type *type, bool is_integer)
{
    if (type->kind == PH_TYPE_INT || type->kind == PH_TYPE_UINT)
        return is_integer ? BEST : FAIR;
    if (type->kind == PH_TYPE_FLOAT && type->size == sizeof(double))
        return is_integer ? FAIR : BEST;
    if (type->kind == PH_TYPE_DECIMAL)
        return GOOD;
    return type->kind == PH_TYPE_FLOAT ? POOR : OTHER;
}

static fit fit_of(const ph_type *type, ph_json_kind kind)
{
    ph_type_kind is = type->kind;
    switch (kind) {
    case PH_JSON_INTEGER:
    case PH_JSON_REAL:
        return number_fit(type, kind == PH_JSON_INTEGER);
    case PH_JSON_STRING:
        return is == PH_TYPE_STRING ? BEST : is == PH_TYPE_FIXED_STRING ? GOOD : OTHER;
    case PH_JSON_ARRAY:
        return is == PH_TYPE_ARRAY ? BEST : is == PH_TYPE_TUPLE ? GOOD : OTHER;
    case PH_JSON_OBJECT:
        return is == PH_TYPE_MAP || is == PH_TYPE_JSON ? BEST : is == PH_TYPE_TUPLE ? GOOD : OTHER;
    default:
        return is == PH_TYPE_BOOL ? BEST : OTHER;
    }
}

static fit worse(fit left, fit right)
{
    return PH_MAX(left, right);
}

static fit fit_throughout(ph_json *json, const ph_encoder *encoder, ph_json_value value);

/* Of an Array, a Map, or a Tuple by position. */
static fit fit_of_parts(ph_json *json, const ph_encoder *encoder, ph_json_value value)
{
    const ph_type *type = encoder->type;
    fit worst = BEST;
    const char *at = ph_json_first(json, value);
    for (size_t i = 0; *at != ']' && *at != '}'; i++, at = ph_json_pass(json, at)) {
        if (type->kind == PH_TYPE_MAP)
            ph_json_name(json, &at);
        size_t child = type->kind == PH_TYPE_TUPLE ? i : type->child_count - 1;
        if (child == type->child_count)
            return LOOSE;
        worst =
            worse(worst, fit_throughout(json, &encoder->children[child], ph_json_peek(json, at)));
    }
    return worst;
}

static fit fit_of_fields(ph_json *json, const ph_encoder *tuple, ph_json_value object)
{
    if (!tuple->fields)
        return LOOSE;
    ph_fields_read(tuple->fields, json, object.start);
    fit worst = BEST;
    size_t found = 0;
    for (size_t i = 0; i < tuple->type->child_count; i++) {
        ph_json_value value = tuple->fields->children[i]->value;
        found += value.kind != PH_JSON_MISSING;
        worst = worse(worst, fit_throughout(json, &tuple->children[i], value));
    }
    return found < ph_json_length(json, object) ? LOOSE : worst;
}

/* An array or object fits as its worst part does, so that ["007"] is not taken for numbers. */
static fit fit_throughout(ph_json *json, const ph_encoder *encoder, ph_json_value value)
{
    const ph_type *type = encoder->type;
    if (value.kind <= PH_JSON_NULL)
        return ph_type_has_null(type) ? BEST : POOR;
    if (type->kind == PH_TYPE_NULLABLE)
        return fit_throughout(json, encoder->children, value);
    if (type->kind == PH_TYPE_DYNAMIC)
        return GOOD;
    if (type->kind == PH_TYPE_VARIANT) {
        fit best = OTHER;
        for (size_t i = 0; i < type->child_count; i++) {
            fit member = fit_throughout(json, &encoder->children[i], value);
            best = PH_MIN(best, member);
        }
        return best;
    }

    fit outside = fit_of(type, value.kind);
    if (outside == OTHER || type->child_count == 0)
        return outside;
    bool is_by_name = type->kind == PH_TYPE_TUPLE && value.kind == PH_JSON_OBJECT;
    fit inside = (is_by_name ? fit_of_fields : fit_of_parts)(json, encoder, value);
    return worse(outside, PH_MIN(inside, LOOSE));
}

/* The members that are left to try for one value. */
typedef struct {
    const ph_encoder *variant;
    size_t row_size;
    uint8_t fits[PH_MAX_VARIANT_MEMBERS];
} choice;

static choice rank_members(ph_writer *writer, const ph_encoder *variant, ph_json_value value)
{
    choice members = {.variant = variant, .row_size = writer->out.size};
    for (size_t i = 0; i < variant->type->child_count; i++)
        members.fits[i] = (uint8_t)fit_throughout(writer->json, &variant->children[i], value);
    return members;
}

/* Takes back what the last member wrote, and starts on the next. NULL if there is none. */
static const ph_encoder *next_member(ph_writer *writer, choice *self)
{
    size_t best = 0;
    for (size_t i = 1; i < self->variant->type->child_count; i++)
        if (self->fits[i] < self->fits[best])
            best = i;
    if (self->fits[best] == TRIED)
        return NULL;
    self->fits[best] = TRIED;
    writer->out.size = self->row_size;
    ph_buf_add_byte(&writer->out, (uint8_t)best);
    return &self->variant->children[best];
}

static const char *const no_member = "none of the Variant's types takes it";

const char *ph_write_variant(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    choice members = rank_members(writer, self, value);
    for (const ph_encoder *member; (member = next_member(writer, &members));) {
        const char *end = member->write(writer, member, value);
        if (end || writer->fault.kind == PH_FAULT_SIZE)
            return end;
    }
    return ph_refuse(writer, self->type, value.start, no_member);
}

bool ph_write_variant_text(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    choice members = rank_members(writer, self, (ph_json_value){.kind = PH_JSON_STRING});
    for (const ph_encoder *member; (member = next_member(writer, &members));) {
        bool written = ph_write_text(writer, member, text);
        if (written || writer->fault.kind == PH_FAULT_SIZE)
            return written;
    }
    return ph_refuse_text(writer, self->type, text, no_member);
}

/* ---- Dynamic ----
 * A value is preceded by its type, in the server's binary encoding of types. */

#define CODE_NULL PH_STR("\x00")
#define CODE_BOOL PH_STR("\x2d")
#define CODE_STRING PH_STR("\x15")
#define CODE_ARRAY_OF_DYNAMIC PH_STR("\x1e\x2b\x20")
#define CODE_JSON PH_STR("\x30\x00\x80\x08\x20\x00\x00\x00")

/* A long array's count moves all that is inside it. So that the bytes of deeply nested arrays are
 * not moved hundreds of times, their counts are padded to a fixed size instead. */
#define MAX_MOVING_DEPTH 8
#define PADDED_COUNT PH_STR("\x80\x80\x80\x00")

static const struct {
    uint8_t code;
    ph_type type;
} number_types[] = {
    {0x0a, {.kind = PH_TYPE_INT, .size = 8}},
    {0x04, {.kind = PH_TYPE_UINT, .size = 8}},
    {0x0e, {.kind = PH_TYPE_FLOAT, .size = 8}},
};

static void write_dynamic_number(ph_writer *writer, ph_json_value value)
{
    ph_scalar number = {.kind = PH_SCALAR_NUMBER, .text = {value.start, value.size}};
    char *out = ph_buf_reserve(&writer->out, 1 + PH_MAX_SCALAR_SIZE);
    size_t last = PH_COUNT(number_types) - 1; /* Float64 takes every number */
    for (size_t i = value.kind == PH_JSON_INTEGER ? 0 : last; i <= last; i++) {
        const ph_type *type = &number_types[i].type;
        out[0] = (char)number_types[i].code;
        if (!ph_scalar_encoder_of(type)(type, &number, out + 1))
            break;
    }
    writer->out.size += 1 + 8;
}

static const char *write_dynamic(ph_writer *writer, ph_json_value value, unsigned depth);

static const char *write_dynamic_array(ph_writer *writer, ph_json_value array, unsigned depth)
{
    bool is_padded = depth >= MAX_MOVING_DEPTH;
    ph_buf_add_str(&writer->out, CODE_ARRAY_OF_DYNAMIC);
    size_t offset = writer->out.size;
    size_t count = 0;
    ph_buf_add_str(&writer->out, is_padded ? PADDED_COUNT : PH_STR("\x00"));

    const char *at = ph_json_first(writer->json, array);
    for (; *at != ']'; at = ph_json_next(writer->json, at), count++) {
        at = write_dynamic(writer, ph_json_peek(writer->json, at), depth + 1);
        if (!at || !ph_has_room(writer, 0))
            return NULL;
    }
    if (!is_padded)
        ph_write_count_at(writer, offset, count);
    for (uint8_t *byte = (uint8_t *)writer->out.data + offset; is_padded && count; count >>= 7)
        *byte++ |= count & 0x7f;
    return at + 1;
}

static const char *write_dynamic(ph_writer *writer, ph_json_value value, unsigned depth)
{
    switch (value.kind) {
    case PH_JSON_ARRAY:
        return write_dynamic_array(writer, value, depth);
    case PH_JSON_STRING:
    case PH_JSON_OBJECT:
        ph_buf_add_str(&writer->out, value.kind == PH_JSON_STRING ? CODE_STRING : CODE_JSON);
        return ph_write_string(writer, NULL, value);
    case PH_JSON_INTEGER:
    case PH_JSON_REAL:
        write_dynamic_number(writer, value);
        break;
    case PH_JSON_FALSE:
    case PH_JSON_TRUE:
        ph_buf_add_str(&writer->out, CODE_BOOL);
        ph_buf_add_byte(&writer->out, value.kind == PH_JSON_TRUE);
        break;
    default:
        ph_buf_add_str(&writer->out, CODE_NULL);
    }
    return ph_json_end(value);
}

const char *ph_write_dynamic(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    (void)self;
    return write_dynamic(writer, value, 0);
}

bool ph_write_dynamic_text(ph_writer *writer, ph_str text)
{
    ph_buf_add_str(&writer->out, CODE_STRING);
    return ph_write_sized(writer, text);
}
