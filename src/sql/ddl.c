#include "pubhouse/sql/ddl.h"

#include "pubhouse/sql/lexer.h"

#include <stdlib.h>

/* These two move past the next such token. False if there is none. */

static bool pass_symbol(ph_sql_text *text, char symbol)
{
    while (ph_sql_next(text))
        if (text->token.kind == symbol)
            return true;
    return false;
}

static bool pass_word(ph_sql_text *text, const char *word)
{
    while (ph_sql_next(text))
        if (ph_sql_is_word(text->token, word))
            return true;
    return false;
}

/* After an opening bracket: moves past the closing one, and returns what is between them. */
static ph_str take_bracketed(ph_sql_text *text)
{
    const char *start = text->at;
    int depth = 1;
    while (depth > 0 && ph_sql_next(text))
        depth += ph_sql_depth_change(text->token);
    return ph_str_between(start, text->token.spelling.data);
}

/* ---- Targets ---- */

void ph_ddl_target_done(ph_ddl_target *target)
{
    ph_buf_done(&target->cluster);
    ph_buf_done(&target->database);
    ph_buf_done(&target->name);
}

/* A name or a string. */
static bool take_part(ph_sql_text *text, ph_buf *out)
{
    ph_sql_next(text);
    ph_sql_add_contents(out, text->token);
    return ph_sql_is_name(text->token) || text->token.kind == PH_SQL_STRING;
}

static bool take_part_after(ph_sql_text *text, char separator, ph_buf *out)
{
    return ph_sql_take(text, separator) && take_part(text, out);
}

bool ph_ddl_view_target(ph_str create, ph_ddl_target *target)
{
    ph_sql_text text = ph_sql_text_of(create, NULL);
    pass_symbol(&text, '.');
    ph_sql_next(&text); /* the view's name */
    while (ph_sql_next(&text) && text.token.kind != '(' && !ph_sql_is_word(text.token, "AS"))
        if (ph_sql_is_word(text.token, "TO"))
            return take_part(&text, &target->database) &&
                   take_part_after(&text, '.', &target->name);
    return false;
}

bool ph_ddl_distributed_target(ph_str engine, ph_ddl_target *target)
{
    ph_sql_text text = ph_sql_text_of(engine, NULL);
    ph_sql_next(&text); /* the engine's name */
    return take_part_after(&text, '(', &target->cluster) &&
           take_part_after(&text, ',', &target->database) &&
           take_part_after(&text, ',', &target->name) && ph_sql_peek(&text) != '(' &&
           target->cluster.size;
}

bool ph_ddl_buffer_target(ph_str engine, ph_ddl_target *target)
{
    ph_sql_text text = ph_sql_text_of(engine, NULL);
    ph_sql_next(&text); /* the engine's name */
    return take_part_after(&text, '(', &target->database) &&
           take_part_after(&text, ',', &target->name) && target->name.size;
}

/* ---- Engines ---- */

static bool means_on(ph_sql_token value)
{
    ph_buf contents = {0};
    const char *text = ph_sql_add_contents(&contents, value);
    bool is_on = strcmp(text, "0") != 0 && strcasecmp(text, "false") != 0;
    ph_buf_done(&contents);
    return is_on;
}

bool ph_ddl_setting_is_on(ph_str engine, const char *name, bool by_default)
{
    ph_sql_text text = ph_sql_text_of(engine, NULL);
    bool is_on = by_default;
    pass_word(&text, "SETTINGS");
    while (pass_word(&text, name))
        if (ph_sql_take(&text, '=') && ph_sql_next(&text))
            is_on = means_on(text.token);
    return is_on;
}

/* A replicated engine's path and name come first, as strings. */
ph_str ph_ddl_engine_column(ph_str engine, const char *family, unsigned index)
{
    ph_sql_text text = ph_sql_text_of(engine, NULL);
    if (!ph_str_find(ph_sql_take_word(&text), family) || !ph_sql_take(&text, '('))
        return PH_STR("");
    while (ph_sql_next(&text) && text.token.kind != ')')
        if (ph_sql_is_name(text.token) && index-- == 0)
            return text.token.spelling;
    return PH_STR("");
}

/* ---- Columns, constraints and projections ---- */

ph_schema ph_ddl_columns(ph_str create)
{
    ph_sql_text text = ph_sql_text_of(create, NULL);
    pass_symbol(&text, '(');
    char *list = ph_str_copy(take_bracketed(&text));
    ph_schema columns = {0};
    ph_error error;
    if (!ph_schema_parse(&columns, list, &error))
        ph_debug("cannot read the columns of a definition", PH_TEXT("error", error.text));
    free(list);
    return columns;
}

/* NAME or DATABASE.NAME, but no table function. */
static bool take_model(ph_sql_text *text, ph_ddl_target *model)
{
    if (!take_part(text, &model->name))
        return false;
    if (ph_sql_take(text, '.')) {
        model->database = model->name;
        model->name = (ph_buf){0};
        return take_part(text, &model->name);
    }
    return ph_sql_peek(text) != '(';
}

bool ph_ddl_read_definition(ph_str definition, ph_schema *columns, ph_ddl_target *model)
{
    ph_sql_text text = ph_sql_text_of(definition, NULL);
    if (ph_sql_take_words(&text, "ON CLUSTER"))
        ph_sql_next(&text);
    if (ph_sql_peek(&text) == '(') {
        *columns = ph_ddl_columns(ph_str_between(text.at, text.end));
        return columns->count > 0;
    }
    return ph_sql_take_words(&text, "AS") && !ph_sql_take_words(&text, "SELECT") &&
           take_model(&text, model);
}

ph_str ph_ddl_engine_of_definition(ph_str definition)
{
    ph_sql_text text = ph_sql_text_of(definition, NULL);
    for (int depth = 0; ph_sql_next(&text); depth += ph_sql_depth_change(text.token))
        if (depth == 0 && ph_str_is_any_case(text.token.spelling, "ENGINE") &&
            ph_sql_take(&text, '='))
            return ph_sql_take_word(&text);
    return PH_STR("");
}

/* The rest of an item in a list. It moves past the comma or the closing bracket. */
static ph_str take_item(ph_sql_text *text)
{
    ph_sql_peek(text);
    const char *start = text->at;
    int depth = 0;
    while (ph_sql_next(text)) {
        if (depth == 0 && (text->token.kind == ',' || text->token.kind == ')'))
            return ph_str_between(start, text->token.spelling.data);
        depth += ph_sql_depth_change(text->token);
    }
    return PH_STR("");
}

ph_str ph_ddl_engine_argument(ph_str engine, unsigned index)
{
    ph_sql_text text = ph_sql_text_of(engine, NULL);
    ph_sql_next(&text); /* the engine's name */
    for (bool has_more = ph_sql_take(&text, '('); has_more; has_more = text.token.kind == ',') {
        ph_str argument = take_item(&text);
        if (index-- == 0)
            return argument;
    }
    return PH_STR("");
}

/* Moves into the item that comes next, and past "CONSTRAINT name CHECK" if it starts with that. */
static bool take_check(ph_sql_text *text, ph_str *name)
{
    if (!ph_sql_next(text) || !ph_sql_is_word(text->token, "CONSTRAINT") || !ph_sql_next(text))
        return false;
    *name = text->token.spelling;
    return ph_sql_next(text) && ph_sql_is_word(text->token, "CHECK");
}

ph_ddl_constraint ph_ddl_check_constraint(ph_str create, size_t index)
{
    ph_sql_text text = ph_sql_text_of(create, NULL);
    pass_symbol(&text, '(');
    do {
        ph_str name;
        bool is_check = take_check(&text, &name);
        ph_str rest = take_item(&text);
        if (is_check && index-- == 0)
            return (ph_ddl_constraint){.name = name, .condition = rest};
    } while (text.token.kind == ',');
    return (ph_ddl_constraint){0};
}

/* Where its last GROUP BY starts; NULL if it has none. */
static const char *grouping_of(ph_str query)
{
    ph_sql_text text = ph_sql_text_of(query, NULL);
    const char *grouping = NULL;
    while (pass_word(&text, "GROUP"))
        grouping = text.token.spelling.data;
    return grouping;
}

ph_ddl_projection ph_ddl_grouping_projection(ph_str create, size_t index)
{
    ph_sql_text text = ph_sql_text_of(create, NULL);
    while (pass_symbol(&text, ',')) {
        if (!ph_str_is(ph_sql_take_word(&text), "PROJECTION") || !ph_sql_next(&text) ||
            !ph_sql_take(&text, '('))
            continue;
        ph_str query = take_bracketed(&text);
        const char *grouping = grouping_of(query);
        if (grouping && index-- == 0)
            return (ph_ddl_projection){.select = ph_str_between(query.data, grouping),
                                       .group_by =
                                           ph_str_between(grouping, query.data + query.size)};
    }
    return (ph_ddl_projection){0};
}

/* ---- Keys ---- */

static bool ends_key(ph_sql_token token)
{
    static const char *const words[] = {"PRIMARY", "ORDER", "SAMPLE", "TTL",   "SETTINGS",  "TYPE",
                                        "DELETE",  "WHERE", "TO",     "GROUP", "RECOMPRESS"};
    return token.kind == ',' || token.kind == ')' ||
           ph_str_is_one_of(token.spelling, words, PH_COUNT(words));
}

/* Adds the expression that begins at the next token, without the directions of a sorting key. */
static void add_key(ph_buf *out, ph_sql_text *text)
{
    ph_buf_add_byte(out, ',');
    for (int depth = 0;; depth += ph_sql_depth_change(text->token)) {
        const char *start = text->at;
        if (!ph_sql_next(text) || (depth == 0 && ends_key(text->token)))
            return;
        if (!ph_sql_is_word(text->token, "ASC") && !ph_sql_is_word(text->token, "DESC"))
            ph_buf_add_str(out, ph_str_between(start, text->at));
    }
}

/* Moves past the comma after a TTL's action, and says whether another TTL follows. A GROUP BY has
 * commas of its own, so what follows one is left out. */
static bool pass_ttl_action(ph_sql_text *text)
{
    for (int depth = 0; text->token.kind != PH_SQL_END; ph_sql_next(text)) {
        if (depth == 0 && text->token.kind == ',')
            return true;
        if (ph_sql_is_word(text->token, "GROUP") || ph_sql_is_word(text->token, "SETTINGS"))
            return false;
        depth += ph_sql_depth_change(text->token);
    }
    return false;
}

/* The indexes, and the TTLs of columns. */
static void add_listed_keys(ph_buf *out, ph_str create)
{
    ph_sql_text text = ph_sql_text_of(create, NULL);
    char before = PH_SQL_END;
    while (ph_sql_next(&text) && !ph_sql_is_word(text.token, "ENGINE")) {
        bool is_index = before == ',' && ph_sql_is_word(text.token, "INDEX");
        if (is_index)
            ph_sql_next(&text); /* its name */
        if (is_index || ph_sql_is_word(text.token, "TTL"))
            add_key(out, &text);
        before = text.token.kind;
    }
}

static void add_engine_keys(ph_buf *out, ph_str engine)
{
    ph_sql_text text = ph_sql_text_of(engine, NULL);
    ph_sql_next(&text);
    while (!ph_sql_is_word(text.token, "TTL")) {
        bool is_key =
            ph_sql_is_word(text.token, "PARTITION") || ph_sql_is_word(text.token, "ORDER");
        if (!ph_sql_next(&text))
            return;
        if (is_key) /* and that was its BY */
            add_key(out, &text);
    }
    do {
        add_key(out, &text);
    } while (pass_ttl_action(&text));
}

void ph_ddl_add_keys(ph_buf *out, ph_str create, ph_str engine)
{
    add_listed_keys(out, create);
    add_engine_keys(out, engine);
}
