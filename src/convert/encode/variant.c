#include "variant.h"

#include "containers.h"
#include "json_column.h"
#include "numbers.h"
#include "pubhouse/values/written_time.h"
#include "storable.h"
#include "times.h"

/* ---- The ranks of a Variant's members ---- */

typedef enum {
    BEST, /* of the value's own kind */
    GOOD, /* these three are of its kind too, but may round, pad, or leave something out */
    FAIR,
    POOR,
    LOOSE,   /* an array or object of its kind, but with a part that is not, or that has no place */
    OTHER,   /* of another kind */
    MAY_CUT, /* itself or in a part: see may_cut_time(); or a list, of which a Map keeps less */
    NEVER,   /* it would change what must be kept, or has been tried */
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

static fit string_fit(const ph_type *type)
{
    return type->kind == PH_TYPE_STRING ? BEST : type->kind == PH_TYPE_FIXED_STRING ? GOOD : OTHER;
}

/* For a typed value with a family of its own. Its text, which loses nothing, is the next best. */
static fit family_fit(const ph_type *type, ph_type_kind family)
{
    if (type->kind != family)
        return type->kind == PH_TYPE_STRING ? FAIR : OTHER;
    bool drops_fraction = (family == PH_TYPE_DATETIME || family == PH_TYPE_TIME) && !type->scale;
    return drops_fraction ? GOOD : BEST;
}

static fit decimal_fit(const ph_type *type, ph_typed decimal)
{
    if (type->kind == PH_TYPE_DECIMAL)
        return number_size_of_decimal(decimal).after_point <= type->scale ? BEST : NEVER;
    if (type->kind == PH_TYPE_FLOAT)
        return number_decimal_fits_float(decimal, type->size) ? FAIR : NEVER;
    return ph_type_is(type, PH_INTEGER_KINDS) ? GOOD : type->kind == PH_TYPE_STRING ? POOR : OTHER;
}

static fit typed_fit(const ph_type *type, ph_typed typed)
{
    switch (typed.tag) {
    case PH_TYPED_DECIMAL:
        return decimal_fit(type, typed);
    case PH_TYPED_UNSIGNED:
    case PH_TYPED_NEGATIVE:
        return number_fit(type, true);
    case PH_TYPED_FLOAT32:
        if (type->kind == PH_TYPE_FLOAT && type->size == sizeof(float))
            return BEST;
        return number_fit(type, false);
    case PH_TYPED_FLOAT64:
        return number_fit(type, false);
    case PH_TYPED_DURATION:
        return type->kind == PH_TYPE_TIME ? family_fit(type, PH_TYPE_TIME)
                                          : number_fit(type, false);
    case PH_TYPED_UUID:
        return family_fit(type, PH_TYPE_UUID);
    case PH_TYPED_ENUM:
        return family_fit(type, PH_TYPE_ENUM);
    case PH_TYPED_DATE:
        return family_fit(type, PH_TYPE_DATE);
    case PH_TYPED_TIME:
        return family_fit(type, PH_TYPE_TIME);
    case PH_TYPED_TIMESTAMP:
    case PH_TYPED_LOCAL_TIMESTAMP:
        return family_fit(type, PH_TYPE_DATETIME);
    default:
        return string_fit(type);
    }
}

static fit fit_of(const ph_type *type, ph_json_value value)
{
    ph_type_kind is = type->kind;
    switch (value.kind) {
    case PH_JSON_INTEGER:
    case PH_JSON_REAL:
        return number_fit(type, value.kind == PH_JSON_INTEGER);
    case PH_JSON_STRING:
        return string_fit(type);
    case PH_JSON_TYPED:
        return typed_fit(type, ph_typed_at(value.start));
    case PH_JSON_ARRAY:
        return is == PH_TYPE_ARRAY ? BEST : is == PH_TYPE_TUPLE ? GOOD : OTHER;
    case PH_JSON_OBJECT:
        return is == PH_TYPE_MAP || is == PH_TYPE_JSON ? BEST : is == PH_TYPE_TUPLE ? GOOD : OTHER;
    default:
        return is == PH_TYPE_BOOL ? BEST : OTHER;
    }
}

/* Whether a type without parts stores the value as it is, if it takes it. */
static bool keeps(ph_json *json, const ph_type *type, ph_json_value value)
{
    fit rank = fit_of(type, value);
    if (rank == OTHER || rank == NEVER)
        return type->kind == PH_TYPE_STRING;
    ph_number number;
    switch (type->kind) {
    case PH_TYPE_FLOAT:
        if (!ph_json_is_finite(value) || (value.kind == PH_JSON_TYPED && rank == BEST))
            return true;
        return type->size == sizeof(double) && storable_float_keeps(ph_json_text(json, value));
    case PH_TYPE_DECIMAL:
        return ph_number_parse(ph_json_text(json, value), &number) &&
               -number.exponent <= (int64_t)type->scale;
    case PH_TYPE_DATETIME:
    case PH_TYPE_TIME:
        return rank == BEST;
    default:
        return true;
    }
}

static bool is_in_rare_form(const struct encoder *member, ph_str text)
{
    if (member->type->kind == PH_TYPE_TIME)
        return !ph_read_duration(text, &(ph_duration){0}) &&
               !ph_number_parse(text, &(ph_number){0});
    ph_moment moment;
    return ph_parse_iso_moment(text, &moment) != PH_TIME_OK &&
           (!ph_number_parse(text, &(ph_number){0}) ||
            ph_parse_written_moment(text, &moment) == PH_TIME_OK);
}

/* A type of time drops what it has no digits for. That is right for what is plainly a time, but not
 * for a value that may be something else, which another member would keep whole: text in a rare
 * form, as the id "20260115123456" is, a year outside 1900 to 2299, or an object. */
static bool may_cut_time(const struct encoder *member, struct scalar value)
{
    if (!encoder_takes(member, value))
        return false;
    struct scalar_rules few_years = member->rules;
    few_years.server_version = LAST_VERSION_WITH_FEW_YEARS;
    value.rules = &few_years;
    return !encoder_takes(member, value) ||
           (scalar_is_string(&value) && times_is_read_as_usual(member->type, &value) &&
            is_in_rare_form(member, value.text));
}

static bool may_cut_value(ph_json *json, const struct encoder *member, ph_json_value value)
{
    if (!ph_type_is(member->type, TIME_KINDS) || value.kind < PH_JSON_INTEGER ||
        value.kind == PH_JSON_ARRAY)
        return false;
    if (value.kind == PH_JSON_OBJECT)
        return member->type->kind != PH_TYPE_TIME;
    ph_str text = ph_json_text(json, value);
    bool is_number = value.kind != PH_JSON_STRING && ph_number_parse(text, &(ph_number){0});
    return may_cut_time(member,
                        (is_number ? scalar_of_number : scalar_of_string)(text, &member->rules));
}

static fit worse(fit left, fit right)
{
    return PH_MAX(left, right);
}

/* The rank of a member that would change the value, or leave a part out. */
static fit lossy(const struct writer *writer, fit rank)
{
    return writer->is_exact ? NEVER : rank;
}

static fit fit_throughout(const struct writer *writer, const struct encoder *encoder,
                          ph_json_value value);

/* Of an Array, a Map, or a Tuple by position. */
static fit fit_of_parts(const struct writer *writer, const struct encoder *encoder,
                        ph_json_value value)
{
    ph_json *json = writer->json;
    const ph_type *type = encoder->type;
    fit worst = BEST;
    const char *at = ph_json_first(json, value);
    for (size_t i = 0; *at != ']' && *at != '}'; i++, at = ph_json_pass(json, at)) {
        if (type->kind == PH_TYPE_MAP)
            ph_json_name(json, &at);
        size_t child = type->kind == PH_TYPE_TUPLE ? i : type->child_count - 1;
        if (child == type->child_count)
            return lossy(writer, LOOSE);
        worst =
            worse(worst, fit_throughout(writer, &encoder->children[child], ph_json_peek(json, at)));
    }
    return worst;
}

static fit fit_of_fields(const struct writer *writer, const struct encoder *tuple,
                         ph_json_value object)
{
    ph_json *json = writer->json;
    if (!tuple->fields)
        return lossy(writer, LOOSE);
    ph_fields_read(tuple->fields, json, object.start);
    fit worst = BEST;
    size_t found = 0;
    for (size_t i = 0; i < tuple->type->child_count; i++) {
        ph_json_value value = tuple->fields->children[i]->value;
        found += value.kind != PH_JSON_MISSING;
        worst = worse(worst, fit_throughout(writer, &tuple->children[i], value));
    }
    return found < ph_json_length(json, object) ? worse(worst, lossy(writer, LOOSE)) : worst;
}

/* Those of another kind may not take the value, so they do not make up for one that may cut it. */
static fit fit_of_members(const struct writer *writer, const struct encoder *variant,
                          ph_json_value value)
{
    fit best = OTHER;
    bool may_cut = false;
    for (size_t i = 0; i < variant->type->child_count; i++) {
        fit member = fit_throughout(writer, &variant->children[i], value);
        best = PH_MIN(best, member);
        may_cut |= member == MAY_CUT;
    }
    return best == OTHER && may_cut ? MAY_CUT : best;
}

/* An array or object fits as its worst part does, so that ["007"] is not taken for numbers. */
static fit fit_throughout(const struct writer *writer, const struct encoder *encoder,
                          ph_json_value value)
{
    const ph_type *type = encoder->type;
    if (value.kind <= PH_JSON_NULL)
        return ph_type_has_null(type)       ? BEST
               : value.kind == PH_JSON_NULL ? lossy(writer, POOR)
                                            : POOR;
    if (type->kind == PH_TYPE_NULLABLE)
        return fit_throughout(writer, encoder->children, value);
    if (type->kind == PH_TYPE_DYNAMIC)
        return GOOD;
    if (type->kind == PH_TYPE_VARIANT)
        return fit_of_members(writer, encoder, value);

    if (type->kind == PH_TYPE_MAP && value.kind == PH_JSON_ARRAY)
        return lossy(writer, MAY_CUT);

    fit outside = fit_of(type, value);
    if (outside == OTHER || type->child_count == 0) {
        if (writer->is_exact && !keeps(writer->json, type, value))
            return NEVER;
        return may_cut_value(writer->json, encoder, value) ? MAY_CUT : outside;
    }
    bool is_by_name = type->kind == PH_TYPE_TUPLE && value.kind == PH_JSON_OBJECT;
    fit inside = (is_by_name ? fit_of_fields : fit_of_parts)(writer, encoder, value);
    return inside >= MAY_CUT ? inside : worse(outside, PH_MIN(inside, LOOSE));
}

/* ---- Trying the members ---- */

/* The members that are left to try for one value. */
struct choice {
    const struct encoder *variant;
    size_t row_size;
    size_t limit;
    uint8_t ranks[PH_MAX_VARIANT_MEMBERS];
};

static const char no_member[] = "none of the Variant's types takes it";

static struct choice begin_choice(const struct writer *writer, const struct encoder *variant)
{
    return (struct choice){
        .variant = variant, .row_size = writer->out.size, .limit = writer->limit};
}

/* Takes back what the last member wrote, and starts on the next. NULL if there is none. */
static const struct encoder *next_member(struct writer *writer, struct choice *self)
{
    size_t best = 0;
    for (size_t i = 1; i < self->variant->type->child_count; i++)
        if (self->ranks[i] < self->ranks[best])
            best = i;
    if (self->ranks[best] == NEVER)
        return NULL;
    self->ranks[best] = NEVER;
    writer->out.size = self->row_size;
    writer->limit = self->limit;
    ph_buf_add_byte(&writer->out, (uint8_t)best);
    return &self->variant->children[best];
}

static void leave_exact_members(struct writer *writer, struct choice *self, ph_json_value value)
{
    writer->is_exact = true;
    for (size_t i = 0; i < self->variant->type->child_count; i++)
        if (fit_throughout(writer, &self->variant->children[i], value) == NEVER)
            self->ranks[i] = NEVER;
}

static const char *try_members(struct writer *writer, const struct encoder *self,
                               ph_json_value value)
{
    struct choice members = begin_choice(writer, self);
    for (size_t i = 0; i < self->type->child_count; i++)
        members.ranks[i] = (uint8_t)fit_throughout(writer, &self->children[i], value);

    struct fault change = {0};
    for (const struct encoder *member = next_member(writer, &members); member;
         member = next_member(writer, &members)) {
        const char *end = member->write(writer, member, value);
        if (end || writer->fault.kind == FAULT_SIZE)
            return end;
        if (writer->fault.is_change && !change.is_change) {
            change = writer->fault;
            leave_exact_members(writer, &members, value);
        }
    }
    return change.is_change ? writer_refuse_change(writer, change.type, change.at, change.reason)
                            : encoder_refuse(writer, self, value, no_member);
}

const char *variant_write(struct writer *writer, const struct encoder *self, ph_json_value value)
{
    bool was_exact = writer->is_exact;
    const char *end = try_members(writer, self, value);
    writer->is_exact = was_exact;
    return end;
}

static fit text_fit(const struct encoder *member, ph_str text)
{
    bool may_cut = ph_type_is(member->type, TIME_KINDS) &&
                   may_cut_time(member, scalar_of_string(text, &member->rules));
    return may_cut ? MAY_CUT : string_fit(member->type);
}

bool variant_write_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    struct choice members = begin_choice(writer, self);
    for (size_t i = 0; i < self->type->child_count; i++)
        members.ranks[i] = (uint8_t)text_fit(&self->children[i], text);

    for (const struct encoder *member = next_member(writer, &members); member;
         member = next_member(writer, &members)) {
        if (encoder_write_text(writer, member, text))
            return true;
        if (writer->fault.kind == FAULT_SIZE)
            return false;
    }
    return encoder_refuse_text(writer, self, text, no_member);
}

/* ---- Dynamic ----
 * A value is preceded by its type, in the server's binary encoding of types. */

#define CODE_NULL PH_STR("\x00")
#define CODE_UINT64 PH_STR("\x04")
#define CODE_INT64 PH_STR("\x0a")
#define CODE_FLOAT32 PH_STR("\x0d")
#define CODE_FLOAT64 PH_STR("\x0e")
#define CODE_BOOL PH_STR("\x2d")
#define CODE_STRING PH_STR("\x15")
#define CODE_ARRAY_OF_DYNAMIC PH_STR("\x1e\x2b\x20")
#define CODE_JSON PH_STR("\x30\x00\x80\x08\x20\x00\x00\x00")

/* A long array's count moves all that is inside it. So that the bytes of deeply nested arrays are
 * not moved hundreds of times, their counts are padded to a fixed size instead. */
#define MAX_MOVING_DEPTH 8
#define PADDED_COUNT PH_STR("\x80\x80\x80\x00")

static void write_coded(struct writer *writer, ph_str code, const void *value, size_t size)
{
    ph_buf_add_str(&writer->out, code);
    ph_buf_add(&writer->out, value, size);
}

/* In the first of these types that holds it. False if none does. */
static bool write_integer(struct writer *writer, ph_str text)
{
    static const struct {
        char code;
        ph_type type;
    } integers[] = {
        {0x0a, {.kind = PH_TYPE_INT, .size = 8}},  {0x04, {.kind = PH_TYPE_UINT, .size = 8}},
        {0x0b, {.kind = PH_TYPE_INT, .size = 16}}, {0x05, {.kind = PH_TYPE_UINT, .size = 16}},
        {0x0c, {.kind = PH_TYPE_INT, .size = 32}}, {0x06, {.kind = PH_TYPE_UINT, .size = 32}},
    };
    struct scalar number = {.kind = SCALAR_NUMBER, .text = text};
    char bytes[MAX_SCALAR_SIZE];
    for (size_t i = 0; i < PH_COUNT(integers); i++) {
        if (number_encode_integer(&integers[i].type, &number,
                                  &(struct scalar_out){.bytes = bytes})) {
            write_coded(writer, (ph_str){&integers[i].code, 1}, bytes, integers[i].type.size);
            return true;
        }
    }
    return false;
}

/* In the first of Decimal64, Decimal128 and Decimal256 that holds it at its own scale, which keeps
 * a column's types few. False if none does. */
static bool write_decimal(struct writer *writer, ph_str text)
{
    static const struct {
        char code;
        char precision;
        size_t size;
    } widths[] = {{0x1a, 18, 8}, {0x1b, 38, 16}, {0x1c, 76, 32}};
    ph_number number;
    if (!ph_number_parse(text, &number))
        return false;
    int64_t scale = PH_MAX(-number.exponent, 0);
    for (size_t i = 0; i < PH_COUNT(widths); i++) {
        ph_type type = {.kind = PH_TYPE_DECIMAL,
                        .size = widths[i].size,
                        .precision = (unsigned)widths[i].precision,
                        .scale = (unsigned)scale};
        char bytes[MAX_SCALAR_SIZE];
        if (scale <= widths[i].precision &&
            number_put_decimal(&type, &number, &(struct scalar_out){.bytes = bytes})) {
            char code[] = {widths[i].code, widths[i].precision, (char)scale};
            write_coded(writer, (ph_str){code, sizeof code}, bytes, type.size);
            return true;
        }
    }
    return false;
}

static const char *write_number(struct writer *writer, const struct encoder *self,
                                ph_json_value value)
{
    ph_str text = ph_json_text(writer->json, value);
    if (value.kind == PH_JSON_INTEGER && write_integer(writer, text))
        return ph_json_end(value);
    if (storable_float_keeps(text) || !ph_json_is_finite(value))
        write_coded(writer, CODE_FLOAT64, &(double){number_nearest_float64(text)}, sizeof(double));
    else if (!write_decimal(writer, text))
        return writer_refuse_change(writer, self->type, value.start,
                                    "no type of number can hold it");
    return ph_json_end(value);
}

/* A number stays a number. Any other typed value is its text, as it would be in JSON. */
static const char *write_typed(struct writer *writer, const struct encoder *self,
                               ph_json_value value)
{
    ph_typed typed = ph_typed_at(value.start);
    switch (typed.tag) {
    case PH_TYPED_UNSIGNED:
    case PH_TYPED_NEGATIVE: {
        uint64_t bits = ph_typed_integer(typed);
        bool is_signed = typed.tag == PH_TYPED_NEGATIVE || bits <= INT64_MAX;
        write_coded(writer, is_signed ? CODE_INT64 : CODE_UINT64, &bits, sizeof bits);
        break;
    }
    case PH_TYPED_FLOAT32:
        write_coded(writer, CODE_FLOAT32, &(float){(float)ph_typed_real(typed)}, sizeof(float));
        break;
    case PH_TYPED_FLOAT64:
        write_coded(writer, CODE_FLOAT64, typed.payload.data, sizeof(double));
        break;
    case PH_TYPED_DURATION:
        return write_number(writer, self, value);
    default:
        if (typed.tag == PH_TYPED_DECIMAL && write_decimal(writer, typed.payload))
            break;
        ph_buf_add_str(&writer->out, CODE_STRING);
        return container_write_string(writer, self, value);
    }
    return ph_json_end(value);
}

static const char *write_dynamic(struct writer *writer, const struct encoder *self,
                                 ph_json_value value, unsigned depth);

static const char *write_array(struct writer *writer, const struct encoder *self,
                               ph_json_value array, unsigned depth)
{
    bool is_padded = depth >= MAX_MOVING_DEPTH;
    ph_buf_add_str(&writer->out, CODE_ARRAY_OF_DYNAMIC);
    size_t offset = writer->out.size;
    size_t count = 0;
    ph_buf_add_str(&writer->out, is_padded ? PADDED_COUNT : PH_STR("\x00"));

    const char *at = ph_json_first(writer->json, array);
    for (; *at != ']'; at = ph_json_next(writer->json, at), count++) {
        at = write_dynamic(writer, self, ph_json_peek(writer->json, at), depth + 1);
        if (!at || !writer_has_room(writer, 0))
            return NULL;
    }
    if (!is_padded)
        writer_put_count(writer, offset, count);
    for (uint8_t *byte = (uint8_t *)writer->out.data + offset; is_padded && count; count >>= 7)
        *byte++ |= count & 0x7f;
    return at + 1;
}

static const char *write_dynamic(struct writer *writer, const struct encoder *self,
                                 ph_json_value value, unsigned depth)
{
    switch (value.kind) {
    case PH_JSON_ARRAY:
        return write_array(writer, self, value, depth);
    case PH_JSON_OBJECT:
        ph_buf_add_str(&writer->out, CODE_JSON);
        return json_column_write(writer, self, value);
    case PH_JSON_STRING:
        ph_buf_add_str(&writer->out, CODE_STRING);
        return container_write_string(writer, self, value);
    case PH_JSON_TYPED:
        return write_typed(writer, self, value);
    case PH_JSON_INTEGER:
    case PH_JSON_REAL:
        return write_number(writer, self, value);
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

const char *dynamic_write(struct writer *writer, const struct encoder *self, ph_json_value value)
{
    return write_dynamic(writer, self, value, 0);
}

bool dynamic_write_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    ph_buf_add_str(&writer->out, CODE_STRING);
    return container_write_string_text(writer, self, text);
}
