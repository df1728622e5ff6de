#include "pubhouse/sql/query.h"

#include "pubhouse/sql/lexer.h"

#define MAX_DEPTH 100 /* what is inside more brackets is taken to vary */

/* ---- Names ---- */

const char *ph_names_next(const ph_buf *names, const char *name)
{
    size_t at = name ? (size_t)(name - names->data) + strlen(name) + 1 : 0;
    return at < names->size ? names->data + at : NULL;
}

bool ph_names_have(const ph_buf *names, const char *name)
{
    for (const char *each = NULL; (each = ph_names_next(names, each));)
        if (strcmp(each, name) == 0)
            return true;
    return false;
}

void ph_names_add(ph_buf *names, const char *name)
{
    if (!ph_names_have(names, name))
        ph_buf_add(names, name, strlen(name) + 1);
}

static bool is_named(ph_sql_token token, ph_str name)
{
    if (!ph_sql_is_name(token))
        return false;
    ph_buf contents = {0};
    ph_sql_add_contents(&contents, token);
    bool is_equal = ph_str_equal(ph_buf_str(&contents), name);
    ph_buf_done(&contents);
    return is_equal;
}

static void add_name(ph_buf *names, ph_sql_token token)
{
    ph_buf contents = {0};
    ph_names_add(names, ph_sql_add_contents(&contents, token));
    ph_buf_done(&contents);
}

static ph_sql_token token_after(ph_sql_text text)
{
    ph_sql_next(&text);
    return text.token;
}

bool ph_ddl_mentions(ph_str expression, const char *name)
{
    ph_sql_text text = ph_sql_text_of(expression, NULL);
    while (ph_sql_next(&text))
        if (is_named(text.token, ph_str_of(name)))
            return true;
    return false;
}

/* A name with a dot may be that of a column's member. */
static void add_name_and_column(ph_buf *names, ph_sql_token token)
{
    ph_buf contents = {0};
    char *name = ph_sql_add_contents(&contents, token);
    ph_names_add(names, name);
    name[strcspn(name, ".")] = '\0';
    ph_names_add(names, name);
    ph_buf_done(&contents);
}

void ph_ddl_add_mentioned_names(ph_str sql, ph_buf *names)
{
    ph_sql_text text = ph_sql_text_of(sql, NULL);
    char before = ph_sql_next(&text);
    bool is_create = ph_sql_is_word(text.token, "CREATE");
    int depth = 0;
    while (ph_sql_next(&text)) {
        depth += ph_sql_depth_change(text.token);
        bool defines_column = is_create && depth == 1 && (before == '(' || before == ',');
        if (ph_sql_is_name(text.token) && !defines_column)
            add_name_and_column(names, text.token);
        before = text.token.kind;
    }
}

void ph_ddl_add_dictionaries(ph_str query, ph_buf *names)
{
    ph_sql_text text = ph_sql_text_of(query, NULL);
    while (ph_sql_next(&text))
        if (ph_str_starts_with(text.token.spelling, PH_STR("dict")) && ph_sql_take(&text, '(') &&
            ph_sql_next(&text) == PH_SQL_STRING)
            add_name(names, text.token);
}

/* ---- Values that vary ---- */

static bool function_varies(const char *name)
{
    static const char *const beginnings[] = {
        "rand",           "generate",  "now",   "today",        "yesterday",   "current",
        "UTCTimestamp",   "rowNumber", "block", "hostName",     "serverUUID",  "queryID",
        "initialQueryID", "uptime",    "fuzz",  "arrayShuffle", "arrayRandom", "dict",
        "joinGet",        "localtime",
    };
    for (size_t i = 0; i < PH_COUNT(beginnings); i++)
        if (ph_starts_with_any_case(name, beginnings[i]))
            return true;
    return false;
}

static bool token_varies(const ph_sql_text *text, const ph_buf *names)
{
    ph_sql_token token = text->token;
    if (!ph_sql_is_name(token))
        return false;
    if (ph_str_is_any_case(token.spelling, "current_timestamp") ||
        ph_str_is_any_case(token.spelling, "current_date"))
        return true;
    ph_buf contents = {0};
    const char *name = ph_sql_add_contents(&contents, token);
    bool is_call = text->at < text->end && *text->at == '(';
    bool varies = is_call ? function_varies(name) : ph_names_have(names, name);
    ph_buf_done(&contents);
    return varies;
}

bool ph_ddl_varies(ph_str expression, const ph_buf *names)
{
    ph_sql_text text = ph_sql_text_of(expression, NULL);
    while (ph_sql_next(&text))
        if (token_varies(&text, names))
            return true;
    return false;
}

/* Reads the items of a list, up to its closing bracket. An item that varies is named by AS or,
 * as a column's definition, by the quoted name that it starts with. True if any item varies. */
static bool scan_list(ph_sql_text *text, ph_buf *names, unsigned depth)
{
    bool any_varies = false;
    bool item_varies = false;
    ph_sql_token column = {0};
    char before = ',';
    while (ph_sql_next(text) && ph_sql_depth_change(text->token) >= 0) {
        ph_sql_token token = text->token;
        if (token.kind == ',' || ph_sql_is_word(token, "SELECT")) {
            item_varies = false;
            column.kind = PH_SQL_END;
        } else if (ph_sql_depth_change(token) > 0) {
            item_varies |= depth == MAX_DEPTH || scan_list(text, names, depth + 1);
        } else if (before == ',' && token.kind == PH_SQL_QUOTED_NAME) {
            column = token;
            item_varies = token_varies(text, names);
        } else if (item_varies && ph_sql_is_word(token, "AS")) {
            ph_sql_token alias = token_after(*text);
            if (ph_sql_is_name(alias) && !ph_sql_is_word(alias, "SELECT"))
                add_name(names, alias);
        } else {
            item_varies |= token_varies(text, names);
        }
        if (item_varies && ph_sql_is_name(column))
            add_name(names, column);
        any_varies |= item_varies;
        before = text->token.kind;
    }
    return any_varies;
}

/* Until nothing is added, since a name may be used before its definition. */
void ph_ddl_add_varying_names(ph_str create, ph_buf *names)
{
    size_t size_before;
    do {
        size_before = names->size;
        ph_sql_text text = ph_sql_text_of(create, NULL);
        scan_list(&text, names, 0);
    } while (names->size != size_before);
}

bool ph_ddl_is_literal(ph_str expression)
{
    ph_sql_text text = ph_sql_text_of(expression, NULL);
    bool is_number = ph_is_digit(ph_sql_peek(&text));
    return (ph_sql_next(&text) == PH_SQL_STRING || is_number) && ph_sql_peek(&text) == PH_SQL_END;
}

/* ---- Views ---- */

bool ph_ddl_reads_other_tables(ph_str create)
{
    ph_sql_text text = ph_sql_text_of(create, NULL);
    unsigned sources = 0;
    bool follows_array = false;
    while (ph_sql_next(&text)) {
        if (ph_sql_is_word(text.token, "SELECT") ||
            (ph_sql_is_word(text.token, "JOIN") && !follows_array))
            sources++;
        follows_array = ph_sql_is_word(text.token, "ARRAY");
    }
    return sources > 1;
}

bool ph_ddl_runs_as_inserter(ph_str create)
{
    ph_sql_text text = ph_sql_text_of(create, NULL);
    while (ph_sql_next(&text))
        if (ph_sql_is_word(text.token, "SQL") && ph_str_is(ph_sql_take_word(&text), "SECURITY"))
            return !ph_sql_next(&text) || ph_sql_is_word(text.token, "INVOKER");
    return true;
}

static bool begins_item(ph_sql_token token)
{
    return token.kind == '(' || token.kind == ',' || token.kind == '.' ||
           ph_sql_is_word(token, "SELECT") || ph_sql_is_word(token, "DISTINCT");
}

static bool begins_source(ph_sql_token token)
{
    return ph_sql_is_word(token, "FROM") || ph_sql_is_word(token, "JOIN") ||
           ph_sql_is_word(token, "AS");
}

static bool depends_on_width(ph_sql_token token)
{
    return ph_sql_is_word(token, "APPLY") || ph_sql_is_word(token, "UNION") ||
           ph_sql_is_word(token, "DISTINCT");
}

/* Reads the next token, but passes over the brackets of count(*), which reads no column. */
static bool next_but_count(ph_sql_text *text)
{
    if (!ph_sql_next(text))
        return false;
    ph_sql_text ahead = *text;
    if (ph_str_is_any_case(text->token.spelling, "count") && ph_sql_take(&ahead, '(') &&
        ph_sql_take(&ahead, '*') && ph_sql_take(&ahead, ')'))
        text->at = ahead.at;
    return true;
}

bool ph_ddl_has_star(ph_str query)
{
    ph_sql_text text = ph_sql_text_of(query, NULL);
    for (ph_sql_token before = {0}; next_but_count(&text); before = text.token)
        if (text.token.kind == '*' && begins_item(before))
            return true;
    return false;
}

bool ph_ddl_uses_unnamed_columns(ph_str query)
{
    ph_sql_text text = ph_sql_text_of(query, NULL);
    bool has_star = false;
    bool width_matters = false;
    uint64_t in_source = 1; /* a bit for each open bracket: it holds a query that another reads */
    ph_sql_token before = {0};
    while (next_but_count(&text)) {
        ph_sql_token token = text.token;
        if (ph_sql_depth_change(token) > 0)
            in_source = in_source << 1 | begins_source(before);
        else if (ph_sql_depth_change(token) < 0)
            in_source >>= 1;
        bool is_star = token.kind == '*' && begins_item(before);
        if ((is_star && !(in_source & 1)) || ph_sql_is_word(token, "COLUMNS"))
            return true; /* it computes with all of them */
        has_star |= is_star;
        width_matters |= depends_on_width(token);
        before = token;
    }
    return has_star && width_matters;
}

/* ---- Replacing a table ---- */

/* For the table whose name has just been read. It keeps that as an alias, since columns may be
 * qualified by it. */
static void add_replacement(ph_buf *out, const ph_sql_text *text, bool is_set, const char *rows)
{
    ph_str name = text->token.spelling;
    ph_sql_token after = token_after(*text);
    if (after.kind == '.') {
        ph_buf_add_str(out, name);
        return;
    }
    ph_buf_printf(out, "(%s)", rows);
    if (!is_set && !ph_sql_is_word(after, "AS"))
        ph_buf_printf(out, " AS %.*s", (int)name.size, name.data);
}

void ph_ddl_replace_table(ph_buf *out, ph_str query, ph_str database, ph_str name, const char *rows)
{
    ph_sql_text text = ph_sql_text_of(query, NULL);
    const char *copied = text.at;
    bool follows_in = false;
    while (ph_sql_next(&text)) {
        const char *start = text.token.spelling.data;
        if (is_named(text.token, database) && ph_sql_take(&text, '.') && ph_sql_next(&text) &&
            is_named(text.token, name)) {
            ph_buf_add_str(out, ph_str_between(copied, start));
            add_replacement(out, &text, follows_in, rows);
            copied = text.at;
        }
        follows_in = ph_sql_is_word(text.token, "IN");
    }
    ph_buf_add_str(out, ph_str_between(copied, text.end));
}
