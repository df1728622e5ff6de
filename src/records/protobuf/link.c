#include "link.h"

#include "scope.h"

#include <malloc.h>
#include <stdlib.h>

/* ---- Names of types ---- */

/* Sorts an index. Returns an element whose name another has too, or NULL. */
static const struct proto_named *sort_and_find_twin(struct proto_named *names, size_t count)
{
    proto_sort_names(names, count);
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
    model->names = proto_alloc(model, model->type_count, sizeof *model->names);
    for (const struct proto_type *type = model->types; type; type = type->next)
        if (!type->is_built_in)
            add_type_name(model, type);
    size_t own_count = model->name_count;
    const struct proto_named *twin = sort_and_find_twin(model->names, own_count);
    if (twin) {
        const struct proto_type *one = twin[0].item;
        const struct proto_type *other = twin[1].item;
        const char *path = one->file == other->file ? NULL : other->position.path;
        ph_fail(error, "%s is defined twice%s%s", one->name.data, path ? ", also in " : "",
                path ? path : "");
        return proto_fail_at(error, one->position);
    }
    for (const struct proto_type *type = model->types; type; type = type->next)
        if (type->is_built_in && !proto_find_name(model->names, own_count, type->name))
            add_type_name(model, type);
    proto_sort_names(model->names, model->name_count);
    return true;
}

/* ---- Fields ---- */

static bool link_type(struct proto_scope *scope, const struct proto_type *message,
                      struct proto_field *field, ph_error *error)
{
    if (field->kind != PROTO_NAMED && field->kind != PROTO_ENUM && !proto_holds_message(field))
        return true;
    field->type = proto_resolve(scope, message, field->type_name, error);
    if (!field->type)
        return scope->missing_count > 0;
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

static void apply_features(const struct proto_type *message, struct proto_field *field)
{
    const uint8_t *features = field->features.values;
    if (field->label == PROTO_IMPLICIT && !field->oneof &&
        features[PROTO_FIELD_PRESENCE] == PROTO_REQUIRED_PRESENCE)
        field->label = PROTO_REQUIRED;
    if (field->label == PROTO_IMPLICIT &&
        (field->oneof || proto_holds_message(field) ||
         features[PROTO_FIELD_PRESENCE] == PROTO_EXPLICIT_PRESENCE))
        field->label = PROTO_OPTIONAL;
    if (field->kind == PROTO_MESSAGE && features[PROTO_MESSAGE_ENCODING] == PROTO_DELIMITED &&
        !proto_is_map(field) && message->form != PROTO_AS_MAP_ENTRY)
        field->kind = PROTO_GROUP;
    field->must_be_utf8 = features[PROTO_UTF8_VALIDATION] == PROTO_VERIFY_UTF8;
}

static bool link_field(struct proto_model *model, struct proto_scope *scope,
                       const struct proto_type *message, struct proto_field *field, ph_error *error)
{
    if (field->number == 0 || field->number > PH_PROTO_MAX_NUMBER)
        return ph_fail(error, "its number must be from 1 to %d", PH_PROTO_MAX_NUMBER);
    if (!link_type(scope, message, field, error))
        return false;
    apply_features(message, field);
    bool has_default = field->default_text.data && field->kind != PROTO_NAMED;
    if (has_default && field->label == PROTO_IMPLICIT)
        return ph_fail(error, "a field without presence has no declared default");
    if (has_default && (field->label == PROTO_REPEATED || !read_default(field)))
        return ph_fail(error, "its default does not fit its type");
    if (!field->json_name.data)
        field->json_name = proto_camel_case(model, field->name);
    field->member_name = ph_member_name_new(field->name);
    model->memory += malloc_usable_size(field->member_name.text);
    field->wire = proto_kinds[field->kind].wire;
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

/* ---- Messages and enums ---- */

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
    proto_sort_names(names + count, count);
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
    proto_sort_names(message->names, message->name_count);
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

static bool link_message(struct proto_model *model, struct proto_scope *scope,
                         struct proto_type *message, ph_error *error)
{
    for (size_t i = 0; i < message->field_count; i++)
        if (!link_field(model, scope, message, &message->fields[i], error))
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

/* ---- A schema's own copies of the well-known types ---- */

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
            known->is_built_in ? (struct proto_type *)proto_find_type(model, known->name) : NULL;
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
    struct proto_scope scope = {.model = model};
    for (struct proto_type *type = model->types; type; type = type->next)
        if (!proto_is_enum(type) && !link_message(model, &scope, type, error))
            return false;
    recognise_copies(model);
    return true;
}

/* ---- What a message needs ---- */

/* The search is made again, for its error. */
static bool refuse_unlinked(const struct proto_model *model, const struct proto_type *message,
                            const struct proto_field *field, ph_error *error)
{
    struct proto_scope scope = {.model = model};
    proto_resolve(&scope, message, field->type_name, error);
    return fail_in_field(message, field, error);
}

bool proto_check_complete(const struct proto_model *model, const struct proto_type *message,
                          ph_error *error)
{
    const struct proto_type **reached = ph_alloc_zero(model->type_count, sizeof *reached);
    bool *is_reached = ph_alloc_zero(model->type_count, sizeof *is_reached);
    size_t count = 0;
    reached[count++] = message;
    is_reached[message->number] = true;
    bool ok = true;
    for (size_t next = 0; next < count; next++) {
        for (size_t i = 0; ok && i < reached[next]->field_count; i++) {
            const struct proto_field *field = &reached[next]->fields[i];
            if (field->kind == PROTO_NAMED) {
                ok = refuse_unlinked(model, reached[next], field, error);
            } else if (field->type && !is_reached[field->type->number]) {
                is_reached[field->type->number] = true;
                reached[count++] = field->type;
            }
        }
    }
    free(is_reached);
    free(reached);
    return ok;
}
