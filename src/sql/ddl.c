#include "pubhouse/sql/ddl.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* ---- Tokens ---- */

/* Any other token is one byte, which is its kind. */
enum {
    END = 0,
    WORD = 'w',
    QUOTED_NAME = '`',
    LITERAL = '\'',
};

typedef struct {
    const char *at, *end;
    const char *start; /* of the current token, which ends at `at` */
    char kind;         /* of the current token */
    ph_buf text;       /* of the current token, unquoted and terminated */
} scanner;

static scanner scan(ph_str sql)
{
    return (scanner){.at = sql.data, .end = sql.data + sql.size};
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

static char unescape(char letter)
{
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    const char *found = memchr(letters, letter, sizeof letters - 1);
    if (found)
        return meanings[found - letters];
    return letter;
}

static void read_quoted(scanner *s)
{
    while (s->at < s->end) {
        char byte = *s->at++;
        if (byte == s->kind)
            return;
        if (byte == '\\' && s->at < s->end)
            byte = unescape(*s->at++);
        ph_buf_add(&s->text, &byte, 1);
    }
}

/* Moves to the next token, and returns its kind. */
static char next(scanner *s)
{
    while (s->at < s->end && isspace((unsigned char)*s->at))
        s->at++;
    s->text.size = 0;
    s->start = s->at;
    if (s->at == s->end) {
        s->kind = END;
    } else if (is_word_byte(*s->at)) {
        s->kind = WORD;
        while (s->at < s->end && is_word_byte(*s->at))
            ph_buf_add(&s->text, s->at++, 1);
    } else {
        s->kind = *s->at++;
        if (s->kind == QUOTED_NAME || s->kind == LITERAL)
            read_quoted(s);
    }
    ph_buf_text(&s->text);
    return s->kind;
}

static bool is_word(const scanner *s, const char *word)
{
    return s->kind == WORD && strcmp(s->text.data, word) == 0;
}

static bool is_name(const scanner *s)
{
    return s->kind == WORD || s->kind == QUOTED_NAME;
}

static int depth_change(const scanner *s)
{
    return (s->kind == '(' || s->kind == '[') - (s->kind == ')' || s->kind == ']');
}

/* Takes the next token, which is a name or a literal. */
static bool take(scanner *s, ph_buf *out)
{
    next(s);
    ph_buf_add_str(out, ph_buf_str(&s->text));
    ph_buf_text(out);
    return is_name(s) || s->kind == LITERAL;
}

static bool take_after(scanner *s, char separator, ph_buf *out)
{
    return next(s) == separator && take(s, out);
}

/* ---- Targets ---- */

void ph_ddl_target_done(ph_ddl_target *target)
{
    ph_buf_done(&target->cluster);
    ph_buf_done(&target->database);
    ph_buf_done(&target->name);
}

bool ph_ddl_view_target(ph_str create, ph_ddl_target *target)
{
    scanner s = scan(create);
    while (next(&s) && s.kind != '.')
        continue;
    next(&s); /* the view's name */
    while (next(&s) && s.kind != '(' && !is_word(&s, "TO") && !is_word(&s, "AS"))
        continue;
    bool found =
        is_word(&s, "TO") && take(&s, &target->database) && take_after(&s, '.', &target->name);
    ph_buf_done(&s.text);
    return found;
}

bool ph_ddl_distributed_target(ph_str engine, ph_ddl_target *target)
{
    scanner s = scan(engine);
    next(&s); /* the engine's name */
    bool found = take_after(&s, '(', &target->cluster) && take_after(&s, ',', &target->database) &&
                 take_after(&s, ',', &target->name) && next(&s) != '(';
    ph_buf_done(&s.text);
    return found && target->cluster.size;
}

bool ph_ddl_buffer_target(ph_str engine, ph_ddl_target *target)
{
    scanner s = scan(engine);
    next(&s); /* the engine's name */
    bool found = take_after(&s, '(', &target->database) && take_after(&s, ',', &target->name);
    ph_buf_done(&s.text);
    return found && target->name.size;
}

/* ---- Settings and columns ---- */

bool ph_ddl_setting_is_on(ph_str engine, const char *name, bool by_default)
{
    scanner s = scan(engine);
    bool is_on = by_default;
    while (next(&s) && !is_word(&s, "SETTINGS"))
        continue;
    while (next(&s))
        if (is_word(&s, name) && next(&s) == '=' && next(&s))
            is_on = strcmp(s.text.data, "0") != 0 && strcasecmp(s.text.data, "false") != 0;
    ph_buf_done(&s.text);
    return is_on;
}

ph_schema ph_ddl_columns(ph_str create)
{
    scanner s = scan(create);
    while (next(&s) && s.kind != '(')
        continue;
    const char *start = s.at;
    for (int depth = 1; next(&s) && (depth += depth_change(&s)) > 0;)
        continue;
    char *list = ph_str_copy((ph_str){start, (size_t)(s.start - start)});
    ph_schema columns = {0};
    ph_error error;
    if (!ph_schema_parse(&columns, list, &error))
        ph_debug("cannot read the columns of a definition", PH_TEXT("error", error.text));
    free(list);
    ph_buf_done(&s.text);
    return columns;
}

/* ---- Constraints ---- */

/* The rest of an item in a list, from after a space. */
static ph_str take_item(scanner *s)
{
    const char *start = s->at + (s->at < s->end);
    for (int depth = 0; next(s);) {
        if (depth == 0 && (s->kind == ',' || s->kind == ')'))
            return (ph_str){start, (size_t)(s->at - 1 - start)};
        depth += depth_change(s);
    }
    return PH_STR("");
}

ph_ddl_constraint ph_ddl_check_constraint(ph_str create, size_t index)
{
    scanner s = scan(create);
    ph_ddl_constraint found = {0};
    while (next(&s) && s.kind != '(')
        continue;
    while (!found.condition.size && s.kind && s.kind != ')' && next(&s)) {
        bool is_constraint = is_word(&s, "CONSTRAINT");
        const char *name = s.at + 1;
        if (is_constraint && next(&s))
            found.name = (ph_str){name, (size_t)(s.at - name)};
        bool is_check = is_constraint && next(&s) && is_word(&s, "CHECK");
        ph_str rest = take_item(&s);
        if (is_check && index-- == 0)
            found.condition = rest;
    }
    ph_buf_done(&s.text);
    return found;
}

/* ---- Keys ---- */

static bool ends_key(const scanner *s)
{
    static const char *const words[] = {"PRIMARY", "ORDER", "SAMPLE", "TTL",   "SETTINGS",  "TYPE",
                                        "DELETE",  "WHERE", "TO",     "GROUP", "RECOMPRESS"};
    for (size_t i = 0; i < PH_COUNT(words); i++)
        if (is_word(s, words[i]))
            return true;
    return s->kind == END || s->kind == ',' || s->kind == ')';
}

/* Adds the expression that begins at the next token, without the directions of a sorting key. */
static void add_key(ph_buf *out, scanner *s)
{
    ph_buf_add_str(out, PH_STR(","));
    int depth = 0;
    for (const char *rest = s->at; next(s) && (depth > 0 || !ends_key(s)); rest = s->at) {
        depth += depth_change(s);
        if (!is_word(s, "ASC") && !is_word(s, "DESC"))
            ph_buf_add(out, rest, (size_t)(s->at - rest));
    }
}

/* A GROUP BY has commas of its own, so what follows one is left out. */
static void add_ttls(ph_buf *out, scanner *s)
{
    do {
        add_key(out, s);
        for (int depth = 0; s->kind && (depth > 0 || s->kind != ','); next(s)) {
            if (is_word(s, "GROUP") || is_word(s, "SETTINGS"))
                return;
            depth += depth_change(s);
        }
    } while (s->kind);
}

void ph_ddl_add_keys(ph_buf *out, ph_str create, ph_str engine)
{
    scanner s = scan(create);
    for (char before = 0; next(&s) && !is_word(&s, "ENGINE"); before = s.kind)
        if (is_word(&s, "TTL") || (before == ',' && is_word(&s, "INDEX") && next(&s)))
            add_key(out, &s);
    ph_buf_done(&s.text);

    s = scan(engine);
    while (!is_word(&s, "TTL") && next(&s))
        while ((is_word(&s, "PARTITION") || is_word(&s, "ORDER")) && next(&s))
            add_key(out, &s);
    if (s.kind)
        add_ttls(out, &s);
    ph_buf_done(&s.text);
}

ph_ddl_projection ph_ddl_grouping_projection(ph_str create, size_t index)
{
    scanner s = scan(create);
    ph_ddl_projection found = {0};
    for (char before = 0; !found.select.size && next(&s); before = s.kind) {
        if (before != ',' || !is_word(&s, "PROJECTION") || !next(&s) || next(&s) != '(')
            continue;
        const char *start = s.at, *grouping = NULL;
        for (int depth = 1; next(&s) && (depth += depth_change(&s)) > 0;)
            grouping = is_word(&s, "GROUP") ? s.start : grouping;
        if (grouping && index-- == 0)
            found = (ph_ddl_projection){{start, (size_t)(grouping - start)},
                                        {grouping, (size_t)(s.start - grouping)}};
    }
    ph_buf_done(&s.text);
    return found;
}

/* A replicated engine's path and name come first, as literals. */
ph_str ph_ddl_engine_column(ph_str engine, const char *family, unsigned index)
{
    scanner s = scan(engine);
    bool has_more = next(&s) && strstr(s.text.data, family) && next(&s) == '(';
    for (unsigned names = 0; has_more && names <= index; names += is_name(&s))
        has_more = next(&s) && s.kind != ')';
    ph_buf_done(&s.text);
    return has_more ? (ph_str){s.start, (size_t)(s.at - s.start)} : PH_STR("");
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
        if (strncasecmp(name, beginnings[i], strlen(beginnings[i])) == 0)
            return true;
    return false;
}

bool ph_names_have(const ph_buf *names, const char *name)
{
    for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1)
        if (strcmp(names->data + at, name) == 0)
            return true;
    return false;
}

void ph_names_add(ph_buf *names, const char *name)
{
    if (!ph_names_have(names, name))
        ph_buf_add(names, name, strlen(name) + 1);
}

static bool token_varies(const scanner *s, const ph_buf *names)
{
    if (!is_name(s))
        return false;
    bool is_call = s->at < s->end && *s->at == '(';
    bool is_keyword = s->kind == WORD && (strcasecmp(s->text.data, "current_timestamp") == 0 ||
                                          strcasecmp(s->text.data, "current_date") == 0);
    return is_call || is_keyword ? function_varies(s->text.data)
                                 : ph_names_have(names, s->text.data);
}

bool ph_ddl_varies(ph_str expression, const ph_buf *names)
{
    scanner s = scan(expression);
    while (next(&s) && !token_varies(&s, names))
        continue;
    ph_buf_done(&s.text);
    return s.kind != END;
}

/* Reads the items of a list, up to its closing bracket. An item that varies is named by AS or,
 * as a column's definition, by the quoted name that it starts with. True if any item varies. */
static bool scan_list(scanner *s, ph_buf *names, unsigned depth)
{
    enum {
        DEEPEST = 100
    };
    bool any_varies = false, item_varies = false;
    ph_buf column = {0};
    for (char before = ','; next(s) && s->kind != ')' && s->kind != ']'; before = s->kind) {
        if (s->kind == ',' || is_word(s, "SELECT")) {
            item_varies = false;
            column.size = 0;
        } else if (s->kind == '(' || s->kind == '[') {
            item_varies |= depth == DEEPEST || scan_list(s, names, depth + 1);
        } else if (before == ',' && s->kind == QUOTED_NAME) {
            ph_buf_add_str(&column, ph_buf_str(&s->text));
            item_varies = token_varies(s, names);
        } else if (item_varies && is_word(s, "AS")) {
            scanner alias = {.at = s->at, .end = s->end};
            if (next(&alias) && is_name(&alias) && !is_word(&alias, "SELECT"))
                ph_names_add(names, alias.text.data);
            ph_buf_done(&alias.text);
        } else {
            item_varies |= token_varies(s, names);
        }
        if (item_varies && column.size)
            ph_names_add(names, ph_buf_text(&column));
        any_varies |= item_varies;
    }
    ph_buf_done(&column);
    return any_varies;
}

/* Until nothing is added, since a name may be used before its definition. */
void ph_ddl_add_varying_names(ph_str create, ph_buf *names)
{
    for (size_t before = SIZE_MAX; before != names->size;) {
        before = names->size;
        scanner s = scan(create);
        scan_list(&s, names, 0);
        ph_buf_done(&s.text);
    }
}

bool ph_ddl_mentions(ph_str expression, const char *name)
{
    scanner s = scan(expression);
    bool is_found = false;
    while (!is_found && next(&s))
        is_found = is_name(&s) && strcmp(s.text.data, name) == 0;
    ph_buf_done(&s.text);
    return is_found;
}

bool ph_ddl_reads_other_tables(ph_str create)
{
    scanner s = scan(create);
    unsigned sources = 0;
    for (bool follows_array = false; next(&s); follows_array = is_word(&s, "ARRAY"))
        sources += is_word(&s, "SELECT") || (is_word(&s, "JOIN") && !follows_array);
    ph_buf_done(&s.text);
    return sources > 1;
}

/* ---- Views ---- */

bool ph_ddl_runs_as_inserter(ph_str create)
{
    scanner s = scan(create);
    while (next(&s) && !(is_word(&s, "SQL") && next(&s) && is_word(&s, "SECURITY")))
        continue;
    bool as_inserter = !next(&s) || is_word(&s, "INVOKER");
    ph_buf_done(&s.text);
    return as_inserter;
}

void ph_ddl_add_dictionaries(ph_str query, ph_buf *names)
{
    scanner s = scan(query);
    while (next(&s))
        if (s.kind == WORD && strncmp(s.text.data, "dict", strlen("dict")) == 0 &&
            next(&s) == '(' && next(&s) == LITERAL)
            ph_names_add(names, s.text.data);
    ph_buf_done(&s.text);
}

/* A name with a dot may be that of a column's member. */
void ph_ddl_add_mentioned_names(ph_str sql, ph_buf *names)
{
    scanner s = scan(sql);
    bool is_create = next(&s) && is_word(&s, "CREATE");
    int depth = 0;
    for (char before = s.kind; next(&s); before = s.kind) {
        depth += depth_change(&s);
        bool begins_item = depth == 1 && (before == '(' || before == ',');
        if (!is_name(&s) || (is_create && begins_item))
            continue;
        ph_names_add(names, s.text.data);
        s.text.data[strcspn(s.text.data, ".")] = '\0';
        ph_names_add(names, s.text.data);
    }
    ph_buf_done(&s.text);
}

bool ph_ddl_uses_unnamed_columns(ph_str query)
{
    scanner s = scan(query);
    bool has_star = false, computes_with_all = false, depends_on_width = false;
    uint64_t in_source = 1; /* a bit for each open bracket: it holds a query that another reads */
    for (bool begins_item = false, begins_source = false; next(&s);) {
        if (depth_change(&s))
            in_source = depth_change(&s) > 0 ? in_source << 1 | begins_source : in_source >> 1;
        bool is_star = s.kind == '*' && begins_item;
        has_star |= is_star;
        computes_with_all |= (is_star && !(in_source & 1)) || is_word(&s, "COLUMNS");
        depends_on_width |= is_word(&s, "APPLY") || is_word(&s, "UNION") || is_word(&s, "DISTINCT");
        begins_item = strchr("(,.", s.kind) || is_word(&s, "SELECT") || is_word(&s, "DISTINCT");
        begins_source = is_word(&s, "FROM") || is_word(&s, "JOIN") || is_word(&s, "AS");
    }
    ph_buf_done(&s.text);
    return computes_with_all || (has_star && depends_on_width);
}

bool ph_ddl_is_literal(ph_str expression)
{
    scanner s = scan(expression);
    bool is_literal = (next(&s) == LITERAL || isdigit((unsigned char)*s.text.data)) && !next(&s);
    ph_buf_done(&s.text);
    return is_literal;
}

static bool is_named(const scanner *s, ph_str name)
{
    return is_name(s) && ph_str_equal(ph_buf_str(&s->text), name);
}

/* The table keeps its name as an alias, since columns may be qualified by it. */
static void add_replacement(ph_buf *out, const scanner *name, bool is_set, const char *rows)
{
    scanner after = {.at = name->at, .end = name->end};
    ph_str spelling = {name->start, (size_t)(name->at - name->start)};
    if (next(&after) == '.') {
        ph_buf_add_str(out, spelling);
    } else {
        ph_buf_printf(out, "(%s)", rows);
        if (!is_set && !is_word(&after, "AS"))
            ph_buf_printf(out, " AS %.*s", (int)spelling.size, spelling.data);
    }
    ph_buf_done(&after.text);
}

void ph_ddl_replace_table(ph_buf *out, ph_str query, ph_str database, ph_str name, const char *rows)
{
    scanner s = scan(query);
    const char *copied = query.data;
    for (bool follows_in = false; next(&s); follows_in = is_word(&s, "IN")) {
        const char *start = s.start;
        if (!is_named(&s, database) || next(&s) != '.' || !next(&s) || !is_named(&s, name))
            continue;
        ph_buf_add(out, copied, (size_t)(start - copied));
        add_replacement(out, &s, follows_in, rows);
        copied = s.at;
    }
    ph_buf_add(out, copied, (size_t)(s.end - copied));
    ph_buf_done(&s.text);
}
