#include "pubhouse/infer/additions.h"

#include "candidate.h"

#include <ctype.h>
#include <stdlib.h>

#define CANDIDATE_SIZE (8 * PH_KIB)   /* with its trial, for the budget */
#define STATEMENT_ROOM (160 * PH_KIB) /* the server takes a query of 256 KiB by default */
#define MAX_SHOWN_ALTER 560
#define MAX_SHOWN_NAME 100
#define TABLE_IS_FULL "the table has as many as maxColumns allows"

/* What a name is in the table as it would be, as the `marks` of a set. */
enum {
    IS_COLUMN = 1,
    HAS_PARTS = 2,    /* the server reads NAME.x as one of them */
    BEGINS_NAME = 4,  /* there is a NAME.x */
    FIRST_NUMBER = 8, /* a candidate's marks also have its index plus 1, times this */
};

struct addition {
    struct candidate column;
    char *refusal; /* the server's; or NULL */
};

struct additions {
    ph_additions_settings settings;
    ph_schema schema;
    struct candidate_context context;
    ph_json_field *names; /* NULL until a record has a new value */
    struct addition *list;
    size_t count;
    size_t charge; /* to the budget */
};

/* ---- Names ---- */

static unsigned marks_of(const struct additions *self, ph_str name)
{
    const ph_json_field *known = ph_fields_find(self->names, name);
    return known ? known->marks : 0;
}

static void note_name(struct additions *self, const char *name, unsigned marks)
{
    ph_fields_add(self->names, ph_str_of(name))->marks |= marks;
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        ph_fields_add(self->names, ph_str_between(name, dot))->marks |= BEGINS_NAME;
}

static void note_columns(struct additions *self)
{
    const unsigned with_parts = PH_KIND(ARRAY) | PH_KIND(MAP) | PH_KIND(TUPLE) | PH_KIND(JSON) |
                                PH_KIND(VARIANT) | PH_KIND(DYNAMIC);
    self->names = ph_fields_new();
    for (size_t i = 0; i < self->schema.count; i++) {
        const ph_column *column = &self->schema.columns[i];
        note_name(self, column->name,
                  IS_COLUMN | (ph_column_is(column, with_parts) ? HAS_PARTS : 0));
    }
    for (size_t i = 0; i < PH_METADATA_COUNT; i++)
        if (i != PH_METADATA_RECORD_INDEX || self->settings.payload->split)
            note_name(self, ph_metadata_columns[i].name, IS_COLUMN | HAS_PARTS);
}

static struct addition *find(const struct additions *self, ph_str name)
{
    unsigned number = marks_of(self, name) / FIRST_NUMBER;
    if (number)
        return &self->list[number - 1];
    bool is_loose = self->settings.mapping->field_names == PH_FIELD_NAMES_LOOSE;
    for (size_t i = 0; is_loose && i < self->count; i++)
        if (ph_names_match_loosely(name, ph_str_of(self->list[i].column.name)))
            return &self->list[i];
    return NULL;
}

/* Whether the server could take one column for a part of another. The usual parts count even
 * without their whole, which another instance may be adding. */
static bool is_like_subcolumn(const struct additions *self, ph_str name, bool has_parts)
{
    for (size_t size = 0; size < name.size; size++) {
        if (name.data[size] != '.')
            continue;
        ph_str rest = ph_str_after(name, size + 1);
        if (marks_of(self, (ph_str){name.data, size}) & HAS_PARTS || name_is_usual_part(rest))
            return true;
    }
    /* It adds `a.b` after a plain `a`, but no `a` after `a.b`. */
    return marks_of(self, name) & BEGINS_NAME && (has_parts || !find(self, name));
}

static size_t word_size(ph_str text)
{
    size_t size = 0;
    while (size < text.size && (isalnum((uint8_t)text.data[size]) || text.data[size] == '_'))
        size++;
    return size;
}

/* The server finds what it computes, such as a key's toDate(time), by such a name. It computes no
 * weight(kg) unless there is a column kg. */
static bool is_like_call(const struct additions *self, ph_str name)
{
    size_t size = word_size(name);
    if (!size || size == name.size || name.data[size] != '(' || name.data[name.size - 1] != ')')
        return false;
    ph_str inside = {name.data + size + 1, name.size - size - 2};
    bool is_word = word_size(inside) == inside.size && isalpha((uint8_t)*inside.data);
    return !(is_word || ph_str_is(inside, "%")) || marks_of(self, inside);
}

/* ---- One record ---- */

/* A value of it, while it is judged. */
struct offer {
    const ph_new_value *given;
    ph_json *json;
    ph_buf name;
};

static ph_str name_of(struct offer *offer)
{
    const ph_new_value *given = offer->given;
    offer->name.size = 0;
    ph_buf_add_str(&offer->name,
                   given->entry ? ph_str_of(given->entry->name)
                                : ph_json_text_start(offer->json, given->name, 2 * MAX_SHOWN_NAME));
    return (ph_str){ph_buf_text(&offer->name), offer->name.size};
}

/* What keeps the value from getting a column of its name, whatever views the table has; or NULL. */
static const char *fault_of(const struct additions *self, const struct offer *offer, ph_str name)
{
    const ph_new_value *given = offer->given;
    const ph_column_settings *entry = ph_mapping_find(self->settings.mapping, name);
    bool has_parts =
        given->value.kind == PH_RESOLVED_JSON && given->value.json.kind >= PH_JSON_ARRAY;
    if (!name_suits_column(name))
        return "no column can have that name; `columns` can give it another";
    if (is_like_call(self, name))
        return "the server would take that name for a function's result; `columns` can give it "
               "another";
    if (!given->entry && offer->json->has_typed_values && *name.data == '#')
        return "the schema has no field of that number; use one that has";
    if (marks_of(self, name) & IS_COLUMN ||
        (!given->entry && entry && (entry->source_count || entry->value)))
        return "the column of that name is not filled from it; `columns` can give it one of "
               "another";
    if (is_like_subcolumn(self, name, has_parts))
        return "its name, or another's, would be taken for a part of a column;"
               " `columns` can give it another";
    return NULL;
}

/* Names are no values, so the log may have them. But they would make each summary differ. */
static bool refuse(ph_str name, const char *fault, const char *more, ph_refusal *refusal)
{
    ph_buf quoted = {0};
    ph_buf_add_json_string(&quoted, ph_str_cut(name, MAX_SHOWN_NAME));
    char *message =
        ph_format("no column is added for the field %s: %s", ph_buf_text(&quoted), fault);
    char *summary = ph_format("no column is added for a field: %s", fault);
    ph_refuse_with(refusal, message, summary);
    ph_refusal_add_detail(refusal, "; it is ", ph_buf_text(&quoted));
    ph_refusal_add_hint(refusal, more);
    refusal->stage = PH_FAILED_CONVERT;
    ph_buf path = {0};
    ph_buf_add_byte(&path, '$');
    ph_json_add_path_name(ph_str_cut(name, MAX_SHOWN_NAME), &path);
    ph_buf_move_to_array(&path, refusal->path, sizeof refusal->path);
    free(summary);
    free(message);
    ph_buf_done(&quoted);
    return false;
}

static const char *table_of(const struct additions *self)
{
    return self->settings.table ? self->settings.table : PH_UNNAMED_TABLE;
}

/* With the ALTER for as many of the record's banned columns as there is room for. */
static bool refuse_banned(struct additions *self, struct offer *offer, const ph_new_value *end,
                          ph_refusal *refusal)
{
    const ph_column_limits *limits = self->settings.limits;
    const ph_new_value *first = offer->given;
    ph_schema columns = {0};
    ph_buf hint = {0};
    for (size_t size = 0; offer->given < end && size < MAX_SHOWN_ALTER; offer->given++) {
        ph_str name = name_of(offer);
        if (!ph_column_ban_of(limits, name.data) || fault_of(self, offer, name))
            continue;
        struct candidate column = candidate_of(name, &self->context);
        candidate_add(&column, &self->context, offer->given->value);
        ph_schema_add_all(&columns, &column.columns);
        candidate_done(&column, &self->context);
        ph_buf longer = {0};
        ph_buf_add_text(&longer, "if that does no harm, run: ");
        ph_sql_add_new_columns(&longer, self->settings.database, table_of(self), &columns);
        size = longer.size;
        if (columns.count && (size <= MAX_SHOWN_ALTER || !hint.size)) {
            hint.size = 0;
            ph_buf_add_str(&hint, ph_buf_str(&longer));
        }
        ph_buf_done(&longer);
    }
    offer->given = first;
    ph_str name = name_of(offer);
    refuse(name, ph_column_ban_in_words(ph_column_ban_of(limits, name.data)),
           hint.size ? ph_buf_text(&hint) : NULL, refusal);
    ph_buf_done(&hint);
    ph_schema_done(&columns);
    return false;
}

/* So that a record which fails takes up no place, it is judged whole before any value is taken. */
static bool judge(struct additions *self, struct offer *offer, const ph_new_value *end,
                  ph_refusal *refusal)
{
    size_t columns = self->schema.count + self->count;
    for (; offer->given < end; offer->given++) {
        ph_str name = name_of(offer);
        const struct addition *known = find(self, name);
        const char *fault = fault_of(self, offer, name);
        if (fault)
            return refuse(name, fault, NULL, refusal);
        if (known && known->refusal)
            return refuse(name, "ClickHouse refuses it", known->refusal, refusal);
        if (!known && ++columns > self->settings.mapping->max_columns)
            return refuse(name, TABLE_IS_FULL, NULL, refusal);
        if (ph_column_ban_of(self->settings.limits, name.data))
            return refuse_banned(self, offer, end, refusal);
    }
    return true;
}

static struct addition *find_or_add(struct additions *self, ph_str name)
{
    struct addition *known = find(self, name);
    if (known)
        return known;
    PH_APPEND(self->list, self->count,
              (struct addition){.column = candidate_of(name, &self->context)});
    note_name(self, name.data, (unsigned)self->count * FIRST_NUMBER);
    return &self->list[self->count - 1];
}

/* What keeps it from being added after so many other columns; or NULL. */
static const char *fault_of_candidate(const struct additions *self, const struct candidate *column,
                                      size_t others)
{
    if (!column->type)
        return "no type takes its value with its keys in `columns`";
    if (column->columns.count == 0)
        return "one column could not tell the branches of its union apart; `columns` can name each";
    if (self->schema.count + others + column->columns.count > self->settings.mapping->max_columns)
        return TABLE_IS_FULL;
    return NULL;
}

/* Two of the record's own names may yet clash, and a value may find no columns. */
static bool add_values(struct additions *self, struct offer *offer, const ph_new_value *end,
                       ph_refusal *refusal)
{
    for (; offer->given < end; offer->given++) {
        ph_str name = name_of(offer);
        const char *fault = fault_of(self, offer, name);
        if (fault)
            return refuse(name, fault, NULL, refusal);
        struct candidate *column = &find_or_add(self, name)->column;
        candidate_add(column, &self->context, offer->given->value);
        fault = fault_of_candidate(self, column, 0);
        if (fault)
            return refuse(name, fault, NULL, refusal);
        if (column->has_parts)
            note_name(self, column->name, HAS_PARTS);
    }
    return true;
}

static void update_charge(struct additions *self)
{
    ph_budget *budget = self->settings.budget;
    if (!budget)
        return;
    ph_budget_refund(budget, self->charge);
    self->charge = self->count * CANDIDATE_SIZE + self->context.kept_size;
    ph_budget_charge(budget, self->charge);
}

static bool take(void *context, const ph_record *record, const ph_new_value *values, size_t count,
                 ph_refusal *refusal)
{
    struct additions *self = context;
    if (!self->names)
        note_columns(self);
    if (record->shape && shapes_add(&self->context.shapes, record->shape))
        for (size_t i = 0; i < self->count; i++)
            candidate_guess_again(&self->list[i].column, &self->context);

    struct offer offer = {.given = values,
                          .json = record->document ? &record->document->json : NULL};
    bool is_taken = judge(self, &offer, values + count, refusal);
    offer.given = values;
    is_taken = is_taken && add_values(self, &offer, values + count, refusal);
    ph_buf_done(&offer.name);
    update_charge(self);
    return is_taken;
}

/* ---- The whole ---- */

static char *widen(void *context, const ph_written_column *column, ph_json *json,
                   ph_json_value value)
{
    const struct additions *self = context;
    ph_json scratch = {0};
    ph_resolved read =
        values_as_read((ph_resolved){.kind = PH_RESOLVED_JSON, .json = value, .in = json},
                       column->settings->as, &scratch);
    char *type = read.json.kind == PH_JSON_NULL
                     ? NULL
                     : candidate_wider_type(column, &self->context, read.in, read.json);
    ph_json_done(&scratch);
    if (!type)
        return NULL;
    ph_buf hint = {0};
    ph_column_ban ban = ph_column_ban_of(self->settings.limits, column->name);
    if (ban != PH_BAN_NONE && ban != PH_BAN_FOR_ENGINE)
        ph_buf_add_text(&hint,
                        "a view may read it, and would round: first widen the view's table; ");
    /* After another ALTER, this one could narrow it. */
    ph_buf_add_text(&hint, "to widen the column, if its type is still that: ");
    ph_sql_add_new_type(&hint, self->settings.database, table_of(self), column->name, type);
    free(type);
    return ph_buf_text(&hint);
}

static void clear(struct additions *self)
{
    for (size_t i = 0; i < self->count; i++) {
        candidate_done(&self->list[i].column, &self->context);
        free(self->list[i].refusal);
    }
    self->count = 0;
    ph_fields_free(self->names);
    self->names = NULL;
    update_charge(self);
}

static void free_additions(void *context)
{
    struct additions *self = context;
    clear(self);
    candidate_context_done(&self->context);
    ph_schema_done(&self->schema);
    free(self->list);
    free(self);
}

void ph_additions_attach(ph_converter *converter, const ph_schema *schema,
                         const ph_additions_settings *settings)
{
    struct additions *self = PH_NEW(struct additions);
    self->settings = *settings;
    self->context = (struct candidate_context){.mapping = settings->mapping,
                                               .server_version = settings->server_version,
                                               .shapes.payload = settings->payload};
    if (settings->mapping->unknown_fields == PH_UNKNOWN_FIELDS_ADD_COLUMN)
        self->schema = ph_schema_copy(schema);
    ph_converter_set_adder(converter, &(ph_column_adder){
                                          .context = self,
                                          .take = take,
                                          .widen = widen,
                                          .free = free_additions,
                                      });
}

ph_schema ph_additions_columns(const ph_converter *converter, size_t most)
{
    const struct additions *self = ph_converter_adder(converter);
    ph_schema columns = {0};
    size_t size = 0;
    for (size_t i = 0; i < self->count && columns.count < most && size < STATEMENT_ROOM; i++) {
        const struct candidate *column = &self->list[i].column;
        if (fault_of_candidate(self, column, columns.count) || self->list[i].refusal ||
            ph_column_ban_of(self->settings.limits, column->name))
            continue;
        for (size_t k = 0; k < column->columns.count; k++)
            size += proposal_line_size(ph_str_of(column->columns.columns[k].name)) +
                    strlen(column->columns.columns[k].type);
        ph_schema_add_all(&columns, &column->columns);
    }
    return columns;
}

void ph_additions_refuse(ph_converter *converter, const char *column, const char *error)
{
    const struct additions *self = ph_converter_adder(converter);
    for (size_t i = 0; i < self->count; i++)
        if (!self->list[i].refusal && ph_schema_find(&self->list[i].column.columns, column))
            self->list[i].refusal = ph_str_copy(ph_str_cut(ph_str_of(error), MAX_SHOWN_ALTER / 2));
}

void ph_additions_clear(ph_converter *converter)
{
    clear(ph_converter_adder(converter));
}
