/* The members are tried in a strict round, and then with all spellings. Inside a strict round there
 * is no second one, so nested Variants cannot take exponential time.
 *
 * Once a member has refused a value that it would change, only those that keep all of it are left.
 */
#include "variant.h"

#include "convert/storable_json.h"
#include "cures.h"
#include "typed.h"

typedef enum {
    BEST, /* of the value's own kind */
    GOOD, /* these three are of its kind too, but may round, pad, or leave something out */
    FAIR,
    POOR,
    LOOSE, /* an array or object of its kind, but with a part that is not, or that has no place */
    OTHER, /* of another kind */
    NEVER, /* it would change what must be kept, or has been tried */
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
        return ph_size_of_decimal(decimal).after_point <= type->scale ? BEST : NEVER;
    if (type->kind == PH_TYPE_FLOAT)
        return ph_decimal_fits_float(decimal, type->size) ? FAIR : NEVER;
    return ph_type_is(type, PH_INTEGER_KINDS) ? GOOD : type->kind == PH_TYPE_STRING ? POOR : OTHER;
}

static fit token_fit(const ph_type *type, ph_typed token)
{
    switch (token.tag) {
    case PH_TYPED_DECIMAL:
        return decimal_fit(type, token);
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
        return token_fit(type, ph_typed_at(value.start));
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
        return type->size == sizeof(double) && ph_float_keeps(ph_json_text(json, value));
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

static fit worse(fit left, fit right)
{
    return PH_MAX(left, right);
}

/* The rank of a member that would change the value, or leave a part out. */
static fit lossy(const ph_writer *writer, fit rank)
{
    return writer->is_exact ? NEVER : rank;
}

static fit fit_throughout(const ph_writer *writer, const ph_encoder *encoder, ph_json_value value);

/* Of an Array, a Map, or a Tuple by position. */
static fit fit_of_parts(const ph_writer *writer, const ph_encoder *encoder, ph_json_value value)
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

static fit fit_of_fields(const ph_writer *writer, const ph_encoder *tuple, ph_json_value object)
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

/* An array or object fits as its worst part does, so that ["007"] is not taken for numbers. */
static fit fit_throughout(const ph_writer *writer, const ph_encoder *encoder, ph_json_value value)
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
    if (type->kind == PH_TYPE_VARIANT) {
        fit best = OTHER;
        for (size_t i = 0; i < type->child_count; i++) {
            fit member = fit_throughout(writer, &encoder->children[i], value);
            best = PH_MIN(best, member);
        }
        return best;
    }

    fit outside = fit_of(type, value);
    if (outside == OTHER || type->child_count == 0)
        return writer->is_exact && !keeps(writer->json, type, value) ? NEVER : outside;
    bool is_by_name = type->kind == PH_TYPE_TUPLE && value.kind == PH_JSON_OBJECT;
    fit inside = (is_by_name ? fit_of_fields : fit_of_parts)(writer, encoder, value);
    return inside == NEVER ? NEVER : worse(outside, PH_MIN(inside, LOOSE));
}

/* The members that are left to try for one value. */
typedef struct {
    const ph_encoder *variant;
    size_t row_size;
    size_t limit;
    bool is_last_round;
    bool was_strict;
    bool was_exact;
    uint8_t ranks[PH_MAX_VARIANT_MEMBERS];
    uint8_t left[PH_MAX_VARIANT_MEMBERS]; /* the same, less those of this round so far */
} choice;

static void begin_choice(ph_writer *writer, const ph_encoder *variant, ph_json_value value,
                         choice *self)
{
    *self = (choice){.variant = variant, .row_size = writer->out.size, .limit = writer->limit};
    self->is_last_round = self->was_strict = writer->is_strict;
    self->was_exact = writer->is_exact;
    for (size_t i = 0; i < variant->type->child_count; i++)
        self->left[i] = self->ranks[i] =
            (uint8_t)fit_throughout(writer, &variant->children[i], value);
    writer->is_strict = true;
    writer->variant_depth++;
}

static void leave_exact_members(ph_writer *writer, choice *self, ph_json_value value)
{
    writer->is_exact = true;
    for (size_t i = 0; i < self->variant->type->child_count; i++)
        if (fit_throughout(writer, &self->variant->children[i], value) == NEVER)
            self->left[i] = self->ranks[i] = NEVER;
}

static void end_choice(ph_writer *writer, const choice *self)
{
    writer->is_exact = self->was_exact;
    writer->is_strict = self->was_strict;
    writer->variant_depth--;
}

/* Takes back what the last member wrote, and starts on the next. NULL if there is none. */
static const ph_encoder *next_member(ph_writer *writer, choice *self)
{
    size_t count = self->variant->type->child_count;
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (self->left[i] < self->left[best])
            best = i;
    if (self->left[best] == NEVER) {
        if (self->is_last_round)
            return NULL;
        self->is_last_round = true;
        writer->is_strict = false;
        memcpy(self->left, self->ranks, count);
        return next_member(writer, self);
    }
    self->left[best] = NEVER;
    writer->out.size = self->row_size;
    writer->limit = self->limit;
    ph_buf_add_byte(&writer->out, (uint8_t)best);
    return &self->variant->children[best];
}

static const char *const no_member = "none of the Variant's types takes it";

const char *ph_write_variant(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    choice members;
    begin_choice(writer, self, value, &members);
    const ph_encoder *member;
    const char *end = NULL;
    ph_fault change = {0};
    while ((member = next_member(writer, &members)) &&
           !(end = member->write(writer, member, value)) && writer->fault.kind != PH_FAULT_SIZE) {
        if (writer->fault.is_change && !change.is_change) {
            change = writer->fault;
            leave_exact_members(writer, &members, value);
        }
    }
    end_choice(writer, &members);
    if (member)
        return end;
    return change.is_change ? ph_refuse_change(writer, change.type, change.at, change.reason)
                            : ph_refuse_with_cure(writer, self, value, no_member);
}

bool ph_write_variant_text(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    static const ph_json_value any_string = {"\"\"", 2, .kind = PH_JSON_STRING};
    choice members;
    begin_choice(writer, self, any_string, &members);
    const ph_encoder *member;
    bool is_written = false;
    while ((member = next_member(writer, &members)) &&
           !(is_written = ph_write_text(writer, member, text)) &&
           writer->fault.kind != PH_FAULT_SIZE)
        continue;
    end_choice(writer, &members);
    return member ? is_written : ph_refuse_text_with_cure(writer, self, text, no_member);
}
