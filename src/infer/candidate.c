#include "candidate.h"

#include "branches.h"
#include "guess.h"
#include "pubhouse/sql/alterations.h"
#include "pubhouse/sql/lexer.h"

#include <stdlib.h>

#define MAX_KEPT PH_MIB               /* of all of a table's candidates */
#define MAX_IN_TRIAL (4 * PH_KIB)     /* a trial that has had a larger value is not kept */
#define ROOM_FOR_TUPLES (64 * PH_KIB) /* in one column's type */
#define MAX_VALUES 32
#define TEXT_TYPE "Nullable(String)"

void candidate_context_done(struct candidate_context *context)
{
    shapes_done(&context->shapes);
    ph_json_done(&context->scratch);
}

struct candidate candidate_of(ph_str name, const struct candidate_context *context)
{
    return (struct candidate){.name = ph_str_copy(name),
                              .entry = ph_mapping_find(context->mapping, name)};
}

void candidate_done(struct candidate *self, struct candidate_context *context)
{
    context->kept_size -= self->json.text.size;
    trial_free(self->trial);
    values_done(&self->values);
    ph_json_done(&self->json);
    ph_schema_done(&self->columns);
    free(self->type);
    free(self->name);
}

/* ---- Trying a type ---- */

static struct trial *trial_for(const char *type, const ph_column_settings *entry,
                               const struct candidate_context *context)
{
    ph_column_settings keys = place_keys_of(entry);
    return trial_new(type, &keys, context->mapping, context->server_version, true);
}

static bool takes(struct trial *trial, const ph_json *json, ph_json_value value)
{
    return trial && trial_takes(trial, (ph_str){value.start, value.size}, json->has_typed_values);
}

/* A column that its entry cannot apply to would stop the whole table. */
static bool suits_entry(const char *type, const ph_column_settings *entry,
                        const struct candidate_context *context)
{
    if (!entry)
        return true;
    struct trial *trial = trial_new(type, entry, context->mapping, context->server_version, true);
    bool suits = trial != NULL;
    trial_free(trial);
    return suits;
}

static void add_column(struct candidate *self, const char *name, const char *type)
{
    ph_schema_add(&self->columns, name, type, PH_COLUMN_PLAIN, "")->is_guessed = true;
}

static bool choose_if_it_fits(struct candidate *self, const struct candidate_context *context,
                              const char *type)
{
    struct trial *trial = trial_for(type, self->entry, context);
    bool fits = trial && suits_entry(type, self->entry, context);
    for (size_t i = 0; fits && i < self->values.count; i++)
        fits = takes(trial, &self->json, values_whole(&self->values, &self->json, i));
    trial_free(trial);
    if (fits) {
        trial_free(self->trial);
        free(self->type);
        self->trial = NULL;
        self->type = ph_strdup(type);
        self->has_parts = false;
        ph_schema_done(&self->columns);
        add_column(self, self->name, type);
    }
    return fits;
}

/* ---- Guessing ---- */

/* The server makes an Array whose name has a dot a part of a Nested, whose lengths must agree. */
static bool choose_type(struct candidate *self, const struct candidate_context *context,
                        const struct place *place, const struct values *values)
{
    struct proposal type = guess_type(place, values);
    char *sql = proposal_sql(&type);
    bool is_like_nested = type.kind == PH_TYPE_ARRAY && strchr(self->name, '.');
    bool is_chosen = !is_like_nested && choose_if_it_fits(self, context, sql);
    if (is_chosen)
        self->has_parts = type.child_count || type.kind == PH_TYPE_JSON;
    free(sql);
    proposal_done(&type);
    return is_chosen || choose_if_it_fits(self, context, TEXT_TYPE);
}

static void part_branches(struct candidate *self, struct place place, const struct member *field)
{
    struct branch_columns branches = branch_columns_of(field, &self->json);
    bool have_names = !self->entry && !branches.is_incomplete;
    for (size_t i = 0; i < branches.count; i++)
        have_names = have_names && branch_column_has_valid_name(&branches.list[i]);
    ph_schema_done(&self->columns);
    *place.room = ROOM_FOR_TUPLES;
    for (size_t i = 0; have_names && i < branches.count; i++) {
        struct proposal type = branch_column_type(&branches.list[i], place);
        char *sql = proposal_sql(&type);
        add_column(self, branches.list[i].name, sql);
        free(sql);
        proposal_done(&type);
    }
    branch_columns_done(&branches);
}

/* False, with nothing changed, if no type takes all the values. */
static bool guess(struct candidate *self, const struct candidate_context *context)
{
    struct member field = {.name = ph_str_of(self->name)};
    values_merge(&field.values, &self->values);
    shapes_declare_column(&context->shapes,
                          self->entry ? self->entry : &(ph_column_settings){.name = self->name},
                          context->mapping->field_names, &field.values);
    struct place place = {
        .json = &self->json,
        .mapping = context->mapping,
        .keys = place_keys_of(self->entry),
        .name = field.name,
        .room = &(size_t){ROOM_FOR_TUPLES},
        .server_version = context->server_version,
        .has_few_values = true,
    };
    bool has_type = self->is_text ? choose_if_it_fits(self, context, TEXT_TYPE)
                                  : choose_type(self, context, &place, &field.values);
    if (has_type && values_hide_branches(&field.values))
        part_branches(self, place, &field);
    values_done(&field.values);
    return has_type;
}

static void fall_back_to_text(struct candidate *self, const struct candidate_context *context)
{
    self->is_text = true;
    self->is_text = guess(self, context);
}

void candidate_guess_again(struct candidate *self, struct candidate_context *context)
{
    if (self->type)
        guess(self, context);
}

/* ---- Values ---- */

/* A bit for each kind of value at each depth of arrays. A type may take a value of another kind, as
 * an Int64 takes true, that would have made it a String. */
static uint64_t kinds_in(ph_json *json, ph_json_value value, unsigned depth)
{
    enum {
        BITS = 10,
        UNSTORABLE = PH_JSON_MISSING /* as JSON */
    };
    _Static_assert((int)PH_JSON_OBJECT < BITS, "each kind has its bit");
    uint64_t kinds = UINT64_C(1) << value.kind << BITS * depth;
    if (value.kind == PH_JSON_OBJECT && !json->has_typed_values &&
        !ph_json_is_storable(json, value))
        kinds |= UINT64_C(1) << UNSTORABLE << BITS * depth;
    if (value.kind == PH_JSON_ARRAY && (depth + 2) * BITS <= 64)
        for (const char *at = ph_json_first(json, value); *at != ']'; at = ph_json_pass(json, at))
            kinds |= kinds_in(json, ph_json_whole(json, at), depth + 1);
    return kinds;
}

static bool type_takes(struct candidate *self, const struct candidate_context *context,
                       const ph_json *json, ph_json_value value)
{
    if (!self->trial)
        self->trial = trial_for(self->type, self->entry, context);
    bool fits = takes(self->trial, json, value);
    if (value.size > MAX_IN_TRIAL) {
        trial_free(self->trial);
        self->trial = NULL;
    }
    return fits;
}

static void keep(struct candidate *self, struct candidate_context *context, const ph_json *json,
                 ph_json_value value)
{
    ph_buf *text = &self->json.text;
    size_t start = text->size;
    ph_buf_add(text, value.start, value.size);
    ph_buf_add_byte(text, ' ');
    ph_json_index(&self->json, self->json.has_typed_values || json->has_typed_values);
    context->kept_size += text->size - start;
    values_add(&self->values, &self->json, text->data + start);
}

static void add_json(struct candidate *self, struct candidate_context *context, ph_json *json,
                     ph_json_value value)
{
    uint64_t kinds = kinds_in(json, value, 0);
    if (self->type && (value.kind == PH_JSON_NULL ||
                       (!(kinds & ~self->kinds) && type_takes(self, context, json, value))))
        return;
    self->kinds |= kinds;
    if (self->values.count == MAX_VALUES || context->kept_size + value.size > MAX_KEPT) {
        fall_back_to_text(self, context);
        return;
    }
    size_t count = self->values.count;
    keep(self, context, json, value);
    if (!guess(self, context))
        self->values.count = count;
}

void candidate_add(struct candidate *self, struct candidate_context *context, ph_resolved value)
{
    if (self->is_text)
        return;
    bool is_json = value.kind == PH_RESOLVED_JSON;
    if ((is_json ? value.json.size : value.text.size) > MAX_KEPT) {
        fall_back_to_text(self, context);
        return;
    }
    value = values_as_read(value, self->entry ? self->entry->as : PH_AS_IS, &context->scratch);
    add_json(self, context, value.in, value.json);
    ph_json_done(&context->scratch);
}

/* ---- Widening ---- */

/* `element` in the Arrays and Maps that `type` has. */
static char *in_containers_of(const ph_type *type, const char *element)
{
    if (!ph_type_is(type, PH_KIND(ARRAY) | PH_KIND(MAP)))
        return ph_format("Nullable(%s)", element);
    char *inner = in_containers_of(type->children[type->child_count - 1], element);
    char *outer = type->kind == PH_TYPE_MAP
                      ? ph_format("Map(%s, %s)", type->children[0]->name, inner)
                      : ph_format("Array(%s)", inner);
    free(inner);
    return outer;
}

static bool is_wider(const char *type, const ph_written_column *column,
                     const struct candidate_context *context, ph_json *json, ph_json_value value)
{
    if (strcmp(type, column->type) == 0 || !suits_entry(type, column->settings, context))
        return false;
    struct trial *trial = trial_for(type, column->settings, context);
    bool fits = takes(trial, json, value);
    trial_free(trial);
    return fits;
}

/* The same type with each part promoted, as a later schema may have done. */
static char *promoted(const char *type)
{
    static const struct {
        const char *from, *to;
    } promotions[] = {
        {"Int32", "Int64"},
        {"UInt32", "UInt64"},
        {"Float32", "Float64"},
        {"DateTime64(3", "DateTime64(6"},
    };
    ph_buf sql = {0};
    for (ph_sql_text text = ph_sql_text_of(ph_str_of(type), NULL); ph_sql_next(&text);) {
        const char *word = text.token.spelling.data;
        for (size_t i = 0; i < PH_COUNT(promotions); i++) {
            const char *rest = ph_after_prefix(word, promotions[i].from);
            if (!rest || !strchr(",)", *rest)) /* a space follows the name of a Tuple's field */
                continue;
            ph_buf_add_str(&sql, ph_str_between(type, word));
            ph_buf_add_text(&sql, promotions[i].to);
            type = rest;
        }
    }
    ph_buf_add_text(&sql, type);
    return ph_buf_text(&sql);
}

/* The ALTER must keep what the table has, so no Float64 follows an Int64, and no type leads to a
 * DateTime64(9), which has fewer years. Nor is there an Int128, since its ALTER may be run after
 * another dead letter's for a Decimal. */
char *candidate_wider_type(const ph_written_column *column, const struct candidate_context *context,
                           ph_json *json, ph_json_value value)
{
    static const char *const elements[] = {
        "Int64", "Float64", "DateTime64(6)", "Decimal(38, 18)", "Decimal(76, 38)", "String",
    };
    char *like_it = promoted(column->type);
    if (value.size <= MAX_KEPT && is_wider(like_it, column, context, json, value))
        return like_it;
    free(like_it);
    for (size_t i = 0; value.size <= MAX_KEPT && i < PH_COUNT(elements); i++) {
        char *type = in_containers_of(column->type_tree, elements[i]);
        bool holds = i + 1 == PH_COUNT(elements) || ph_type_holds(type, column->type);
        if (holds && is_wider(type, column, context, json, value))
            return type;
        free(type);
    }
    bool is_text = ph_type_without_null(column->type_tree)->kind == PH_TYPE_STRING;
    return !is_text && suits_entry(TEXT_TYPE, column->settings, context) ? ph_strdup(TEXT_TYPE)
                                                                         : NULL;
}
