#include "pubhouse/sql/schema.h"

#include "pubhouse/sql/type_parser.h"

#include <stdlib.h>

static const char *const kind_words[] = {
    [PH_COLUMN_PLAIN] = "",
    [PH_COLUMN_DEFAULT] = "DEFAULT",
    [PH_COLUMN_EPHEMERAL] = "EPHEMERAL",
    [PH_COLUMN_MATERIALIZED] = "MATERIALIZED",
    [PH_COLUMN_ALIAS] = "ALIAS",
};

bool ph_column_kind_of(ph_str word, ph_column_kind *kind)
{
    for (ph_column_kind each = 0; each < PH_COUNT(kind_words); each++) {
        if (ph_str_is(word, kind_words[each])) {
            *kind = each;
            return true;
        }
    }
    return false;
}

bool ph_column_is(const ph_column *column, unsigned kinds)
{
    ph_error error;
    ph_type *type = ph_type_parse(column->type, &error);
    bool is_of_kind = type && ph_type_is(ph_type_without_null(type), kinds);
    ph_type_free(type);
    return is_of_kind;
}

ph_column *ph_schema_add(ph_schema *schema, const char *name, const char *type, ph_column_kind kind,
                         const char *expression)
{
    ph_column column = {
        .name = ph_strdup(name),
        .type = ph_strdup(type),
        .kind = kind,
        .expression = ph_strdup(expression ? expression : ""),
    };
    PH_APPEND(schema->columns, schema->count, column);
    return &schema->columns[schema->count - 1];
}

void ph_schema_add_all(ph_schema *schema, const ph_schema *more)
{
    for (size_t i = 0; i < more->count; i++) {
        const ph_column *each = &more->columns[i];
        ph_schema_add(schema, each->name, each->type, each->kind, each->expression)->is_guessed =
            each->is_guessed;
    }
}

ph_schema ph_schema_copy(const ph_schema *schema)
{
    ph_schema copy = {0};
    ph_schema_add_all(&copy, schema);
    return copy;
}

const ph_column *ph_schema_find(const ph_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->count; i++)
        if (strcmp(schema->columns[i].name, name) == 0)
            return &schema->columns[i];
    return NULL;
}

static void column_done(ph_column *column)
{
    free(column->name);
    free(column->type);
    free(column->expression);
}

void ph_schema_done(ph_schema *schema)
{
    for (size_t i = 0; i < schema->count; i++)
        column_done(&schema->columns[i]);
    free(schema->columns);
    *schema = (ph_schema){0};
}

bool ph_column_equal(const ph_column *a, const ph_column *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->type, b->type) == 0 && a->kind == b->kind &&
           strcmp(a->expression, b->expression) == 0 && a->is_guessed == b->is_guessed;
}

bool ph_schema_equal(const ph_schema *a, const ph_schema *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (!ph_column_equal(&a->columns[i], &b->columns[i]))
            return false;
    return a->count == b->count;
}

/* ---- Column lists ---- */

static bool at_words(const ph_sql_text *text, const char *words)
{
    ph_sql_text ahead = *text;
    return ph_sql_take_words(&ahead, words);
}

static bool at_entry_end(ph_sql_text *text)
{
    return ph_sql_peek(text) == ',' || ph_sql_peek(text) == PH_SQL_END;
}

static bool skip_entry(ph_sql_text *text)
{
    while (!at_entry_end(text))
        if (!ph_sql_skip(text))
            return false;
    return true;
}

/* A clause that has no bearing on a column's values. */
static bool at_storage_clause(const ph_sql_text *text)
{
    static const char *const clauses[] = {"COMMENT", "CODEC",       "STATISTICS",
                                          "TTL",     "PRIMARY KEY", "SETTINGS"};
    for (size_t i = 0; i < PH_COUNT(clauses); i++)
        if (at_words(text, clauses[i]))
            return true;
    return false;
}

static ph_column_kind take_kind(ph_sql_text *text)
{
    for (ph_column_kind kind = PH_COLUMN_DEFAULT; kind < PH_COUNT(kind_words); kind++)
        if (ph_sql_take_words(text, kind_words[kind]))
            return kind;
    return PH_COLUMN_PLAIN;
}

/* Only EPHEMERAL may lack an expression. Any other can start with a column named like a clause. */
static bool read_expression(ph_sql_text *text, ph_column *column)
{
    bool is_needed = column->kind != PH_COLUMN_EPHEMERAL;
    if (at_entry_end(text) && is_needed)
        return ph_sql_expected(text, "an expression");
    ph_str expression = {text->at, 0};
    while (!at_entry_end(text) && (is_needed || !at_storage_clause(text))) {
        if (!ph_sql_skip(text))
            return false;
        expression.size = (size_t)(text->at - expression.data);
        is_needed = false;
    }
    column->expression = ph_str_copy(expression);
    return true;
}

/* COMMENT comes before the other clauses of its kind. */
static bool at_guessed_comment(const ph_sql_text *text)
{
    ph_sql_text ahead = *text;
    return ph_sql_take_words(&ahead, "COMMENT") && ph_sql_next(&ahead) == PH_SQL_STRING &&
           ph_str_is(ahead.token.spelling, "'" PH_ADDED_COMMENT "'");
}

static bool read_clauses(ph_sql_text *text, const ph_type *type, ph_column *column)
{
    bool is_nullable = !ph_sql_take_words(text, "NOT NULL") && ph_sql_take_words(text, "NULL");
    column->type = is_nullable ? ph_format("Nullable(%s)", type->name) : ph_strdup(type->name);
    column->kind = take_kind(text);
    if (column->kind != PH_COLUMN_PLAIN && !read_expression(text, column))
        return false;
    if (!at_entry_end(text) && !at_storage_clause(text))
        return ph_sql_expected(text, "a comma");
    column->is_guessed = at_guessed_comment(text);
    return skip_entry(text);
}

static bool add_once(ph_schema *schema, const ph_column *column, ph_error *error)
{
    if (ph_schema_find(schema, column->name))
        return ph_fail(error, "it is listed twice");
    ph_schema_add(schema, column->name, column->type, column->kind, column->expression)
        ->is_guessed = column->is_guessed;
    return true;
}

/* The server makes `n Nested(a T)` the column `n.a Array(T)`. */
static bool add_flattened(ph_schema *schema, const char *name, const ph_type *tuple,
                          ph_error *error)
{
    bool is_added = true;
    for (size_t i = 0; is_added && i < tuple->child_count; i++) {
        ph_column column = {.name = ph_format("%s.%s", name, tuple->children[i]->field),
                            .type = ph_format("Array(%s)", tuple->children[i]->name)};
        is_added = add_once(schema, &column, error);
        column_done(&column);
    }
    return is_added;
}

static bool read_definition(ph_sql_text *text, ph_column *column, ph_schema *schema)
{
    ph_sql_text ahead = *text;
    ph_column_kind kind = take_kind(&ahead);
    if (ph_kind_is_computed(kind))
        return skip_entry(text); /* its type is the expression's, and it is never written */
    if (kind != PH_COLUMN_PLAIN)
        return ph_sql_expected(text, "a type");

    ph_type *type = ph_type_read(text);
    bool is_read = type && read_clauses(text, type, column);
    if (is_read && type->is_nested && column->kind == PH_COLUMN_PLAIN)
        is_read = add_flattened(schema, column->name, type->children[0], text->error);
    else if (is_read)
        is_read = add_once(schema, column, text->error);
    ph_type_free(type);
    return is_read;
}

/* An index, a constraint, a projection or a key, as against a column that is named like one. */
static bool at_table_element(const ph_sql_text *text)
{
    ph_sql_text ahead = *text;
    if (!ph_sql_skip(&ahead) || at_entry_end(&ahead) || !ph_sql_skip(&ahead))
        return false;
    if (at_words(text, "CONSTRAINT"))
        return at_words(&ahead, "CHECK") || at_words(&ahead, "ASSUME");
    if (at_words(text, "PROJECTION"))
        return ph_sql_take(&ahead, '(') && (at_words(&ahead, "SELECT") || at_words(&ahead, "WITH"));
    if (!at_words(text, "INDEX"))
        return at_words(text, "PRIMARY KEY");
    while (!at_entry_end(&ahead) && take_kind(&ahead) == PH_COLUMN_PLAIN && ph_sql_skip(&ahead))
        if (at_words(&ahead, "TYPE"))
            return true;
    return false;
}

static bool read_entry(ph_sql_text *text, ph_schema *schema)
{
    if (at_table_element(text))
        return skip_entry(text);
    ph_column column = {.name = ph_sql_read_name(text)};
    if (!column.name)
        return false;
    bool is_read = read_definition(text, &column, schema) ||
                   ph_fail_within(text->error, "column `%s`", column.name);
    column_done(&column);
    return is_read;
}

bool ph_schema_parse(ph_schema *schema, const char *structure, ph_error *error)
{
    ph_sql_text text = ph_sql_text_of(ph_str_without_bom(ph_str_of(structure)), error);
    text.is_typed = true;
    do {
        if (!read_entry(&text, schema)) {
            ph_schema_done(schema);
            return false;
        }
    } while (ph_sql_take(&text, ',') && ph_sql_peek(&text) != PH_SQL_END);
    return true;
}
