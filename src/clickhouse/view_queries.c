#include "view_queries.h"

#include "defaults.h"
#include "pubhouse/sql/query.h"
#include "pubhouse/sql/quoting.h"

#include <stdlib.h>

/* A little less than the server takes with the settings FOR_LONG_QUERY, and without them. */
#define MOST_SQL_IN_ALL ((size_t)3900000)
#define LONGEST_USUAL_QUERY (120 * PH_KIB)
/* The server moves no filter past a LIMIT, so a view meets only the rows that its table gets. */
#define BARRIER " LIMIT 1000000000000"

/* Bounds the work where views form a circle. */
enum {
    DEEPEST = 16,
    MOST_VIEWS = 200,
};

/* Over a table's write path. */
struct walk {
    const struct catalog *catalog; /* whose first entry is the table */
    bool takes_long_queries;
    bool needs_all_columns;
    ph_buf relevant_columns; /* their names */
    struct view_list found;
    size_t sql_size;
    unsigned depth;
};

/* ---- The columns that matter ----
 * Those that some definition names or computes, or that change their type on the way. No other can
 * have a part in a view's failure, so they are left out of a trial: the time that the server takes
 * to plan nested queries grows with the square of their columns. */

/* `seen` has the columns of the tables before this one. */
static void add_relevant_columns(struct walk *walk, const struct definition *table, ph_schema *seen)
{
    walk->needs_all_columns |= ph_ddl_uses_unnamed_columns(table->text.query);
    ph_ddl_add_mentioned_names(table->text.create, &walk->relevant_columns);
    ph_ddl_add_mentioned_names(table->text.query, &walk->relevant_columns);
    ph_ddl_add_mentioned_names(table->text.engine_full, &walk->relevant_columns);

    for (size_t i = 0; i < table->columns.count; i++) {
        const ph_column *column = &table->columns.columns[i];
        const ph_column *namesake = ph_schema_find(seen, column->name);
        bool is_cast = namesake && strcmp(namesake->type, column->type) != 0;
        bool is_nested = strchr(column->name, '.');
        bool is_computed = *column->expression && !ph_ddl_is_literal(ph_str_of(column->expression));
        if (i == 0 || is_computed || is_cast || is_nested) /* each table needs one */
            ph_names_add(&walk->relevant_columns, column->name);
        if (!namesake)
            ph_schema_add(seen, column->name, column->type, column->kind, "");
    }
}

static void find_relevant_columns(struct walk *walk)
{
    ph_schema seen = {0};
    for (const struct catalog_entry *entry = walk->catalog->entries; entry; entry = entry->next)
        for (const struct definition *table = entry->definitions; table; table = table->next)
            add_relevant_columns(walk, table, &seen);
    ph_schema_done(&seen);
}

static ph_schema relevant_among(const struct walk *walk, const ph_schema *columns)
{
    ph_schema some = {0};
    for (const ph_column *each = columns->columns; each < columns->columns + columns->count; each++)
        if (walk->needs_all_columns || ph_names_have(&walk->relevant_columns, each->name))
            ph_schema_add(&some, each->name, each->type, each->kind, each->expression);
    return some;
}

/* ---- What a table makes of rows ---- */

/* Rows on their way to a table. */
struct rows {
    const char *select; /* NULL: there are none */
    ph_schema columns;
};

static void add_cast(ph_buf *sql, const ph_column *column)
{
    ph_sql_add(sql, ", materialize(_CAST(");
    ph_sql_add_name(sql, column->name);
    ph_sql_add(sql, ", ");
    ph_sql_add_literal(sql, column->type);
    ph_sql_add(sql, ")) AS ");
    ph_sql_add_name(sql, column->name);
}

/* A SELECT of a table's columns: those that come are cast, and the others computed.
 * None is a constant, on which the server would run a view's functions even without rows. */
static char *select_stored(const ph_schema *columns, const struct rows *rows)
{
    ph_buf list = {0};
    ph_buf casts = {0};
    for (size_t i = 0; i < columns->count; i++) {
        const ph_column *column = &columns->columns[i];
        ph_buf_separate(&list, ", ");
        if (rows->select && ph_schema_find(&rows->columns, column->name)) {
            add_cast(&casts, column);
        } else {
            ph_column plain = {.type = column->type, .expression = (char[]){""}};
            ph_sql_add(&list, "materialize(");
            defaults_add_value(&list, rows->select ? column : &plain);
            ph_sql_add(&list, ") AS ");
        }
        ph_sql_add_name(&list, column->name);
    }
    ph_buf sql = {0};
    ph_buf_printf(&sql, "SELECT %s", ph_buf_text(&list));
    if (rows->select)
        ph_buf_printf(&sql, " FROM (SELECT 0 AS pubhouse_row%s FROM (%s))" BARRIER,
                      ph_buf_text(&casts), rows->select);
    else
        ph_sql_add(&sql, " FROM system.one LIMIT 0");
    ph_buf_done(&list);
    ph_buf_done(&casts);
    return ph_buf_text(&sql);
}

/* Takes over both texts. */
static void add_requirement(ph_buf *sql, char *condition, char *otherwise)
{
    ph_buf_printf(sql, ", throwIf(NOT ifNull((%s), 0), ", condition);
    ph_sql_add_literal(sql, otherwise);
    ph_sql_add(sql, ")");
    free(condition);
    free(otherwise);
}

static void require_constraints(ph_buf *sql, const struct definition *table)
{
    for (size_t i = 0; i < table->constraint_count; i++) {
        ph_str name = table->constraints[i].name;
        add_requirement(sql, ph_str_copy(table->constraints[i].condition),
                        ph_format("Constraint %.*s for table %.*s is violated", (int)name.size,
                                  name.data, (int)table->text.name.size, table->text.name.data));
    }
}

/* The sign, and the mark of a deleted row. */
static void require_engine_values(ph_buf *sql, const struct definition *table)
{
    static const struct {
        const char *family;
        unsigned argument;
        const char *values;
    } rules[] = {{"Collapsing", 0, "1, -1"}, {"Replacing", 1, "0, 1"}};

    for (size_t i = 0; i < PH_COUNT(rules); i++) {
        ph_str column =
            ph_ddl_engine_column(table->text.engine_full, rules[i].family, rules[i].argument);
        int size = (int)column.size;
        if (size)
            add_requirement(
                sql, ph_format("%.*s IN (%s)", size, column.data, rules[i].values),
                ph_format("%.*s must be one of %s", size, column.data, rules[i].values));
    }
}

/* The arrays whose names agree up to the first dot are one Nested structure. */
static bool are_nested_together(const ph_column *a, const ph_column *b)
{
    const char *dot = strchr(a->name, '.');
    return dot && ph_str_starts_with(ph_str_of(b->name), ph_str_between(a->name, dot + 1)) &&
           ph_column_is(a, PH_KIND(ARRAY)) && ph_column_is(b, PH_KIND(ARRAY));
}

static void require_nested_sizes(ph_buf *sql, const ph_schema *columns, const struct rows *rows)
{
    const ph_column *previous = NULL;
    for (size_t i = 0; i < columns->count; i++) {
        const ph_column *next = &columns->columns[i];
        if (!ph_schema_find(&rows->columns, next->name))
            continue;
        if (previous && are_nested_together(previous, next)) {
            ph_buf condition = {0};
            ph_sql_add(&condition, "length(");
            ph_sql_add_name(&condition, previous->name);
            ph_sql_add(&condition, ") = length(");
            ph_sql_add_name(&condition, next->name);
            ph_sql_add(&condition, ")");
            add_requirement(
                sql, ph_buf_text(&condition),
                ph_format("The arrays %s and %s differ in size", previous->name, next->name));
        }
        previous = next;
    }
}

static void add_projection_trials(ph_buf *sql, const struct definition *table, const char *stored)
{
    for (size_t i = 0;; i++) {
        ph_ddl_projection each = ph_ddl_grouping_projection(table->text.create, i);
        if (!each.select.size)
            return;
        ph_buf_printf(sql, " UNION ALL SELECT sum(ignore(*)) FROM (%.*s FROM (%s) %.*s)",
                      (int)each.select.size, each.select.data, stored, (int)each.group_by.size,
                      each.group_by.data);
    }
}

/* Without ignore(), the server would not compute what the result does not depend on. */
static void add_trial(ph_buf *sql, const struct walk *walk, const struct definition *table,
                      const struct rows *rows)
{
    ph_schema columns = relevant_among(walk, &table->columns);
    char *stored = select_stored(&columns, rows);
    ph_sql_add(sql, "SELECT sum(ignore(0");
    for (const ph_column *each = columns.columns; each < columns.columns + columns.count; each++) {
        if (each->kind != PH_COLUMN_ALIAS) {
            ph_sql_add(sql, ", ");
            ph_sql_add_name(sql, each->name);
        }
    }
    ph_ddl_add_keys(sql, table->text.create, table->text.engine_full);
    require_constraints(sql, table);
    require_engine_values(sql, table);
    require_nested_sizes(sql, &columns, rows);
    ph_buf_printf(sql, ")) FROM (%s)", stored);
    add_projection_trials(sql, table, stored);
    free(stored);
    ph_schema_done(&columns);
}

/* If a view's table is Distributed, the rows must suit the table on the shards too. */
static char *trial_of_target(const struct walk *walk, const struct definition *table,
                             const struct rows *rows)
{
    ph_buf sql = {0};
    add_trial(&sql, walk, table, rows);
    const struct definition *on_shard = catalog_find_definitions(walk->catalog, table->target);
    if (table->engine.kind == ENGINE_DISTRIBUTED && on_shard) {
        ph_schema columns = relevant_among(walk, &table->columns);
        char *sent = select_stored(&columns, rows);
        ph_sql_add(&sql, " UNION ALL ");
        add_trial(&sql, walk, on_shard, &(struct rows){.select = sent, .columns = columns});
        free(sent);
        ph_schema_done(&columns);
    }
    return ph_buf_text(&sql);
}

/* `rows` is a SELECT, or NULL if there are none. */
static char *query_on_rows(const struct walk *walk, const struct definition *view,
                           const struct definition *table, const char *rows)
{
    char *no_rows = NULL;
    if (!rows) {
        ph_schema columns = relevant_among(walk, &table->columns);
        no_rows = select_stored(&columns, &(struct rows){0});
        ph_schema_done(&columns);
    }
    ph_buf query = {0};
    ph_ddl_replace_table(&query, view->text.query, table->text.database, table->text.name,
                         rows ? rows : no_rows);
    free(no_rows);
    return ph_buf_text(&query);
}

/* ---- The list ---- */

static void view_queries_done(struct view_queries *view)
{
    free(view->name);
    free(view->query);
    free(view->on_rows);
    free(view->trial);
}

void view_list_done(struct view_list *views)
{
    for (size_t i = 0; i < views->count; i++)
        view_queries_done(&views->items[i]);
    free(views->items);
    free(views->left_out);
}

/* Shards whose views are alike need one trial. */
static bool has_view(const struct view_list *views, const struct view_queries *view)
{
    for (size_t i = 0; i < views->count; i++)
        if (strcmp(views->items[i].name, view->name) == 0 &&
            strcmp(views->items[i].trial, view->trial) == 0)
            return true;
    return false;
}

/* Takes over `view`. False if it was there already, or is left out. */
static bool add_view(struct walk *walk, struct view_queries view)
{
    struct view_list *views = &walk->found;
    size_t size = strlen(view.trial);
    bool is_new = !has_view(views, &view);
    bool fits = walk->depth <= DEEPEST && views->count < MOST_VIEWS &&
                (size <= LONGEST_USUAL_QUERY || walk->takes_long_queries) &&
                walk->sql_size + size <= MOST_SQL_IN_ALL;
    if (is_new && fits) {
        walk->sql_size += size;
        PH_APPEND(views->items, views->count, view);
        return true;
    }
    if (is_new && !views->left_out)
        views->left_out = ph_strdup(view.name);
    view_queries_done(&view);
    return false;
}

/* ---- Following the rows ---- */

static void follow_table(struct walk *walk, const struct definition *table, bool is_on_shards,
                         const char *rows);

static void enter(struct walk *walk, const struct table_id *id, const struct rows *rows)
{
    const struct definition *table = catalog_find_definitions(walk->catalog, id);
    for (; table; table = table->next) {
        ph_schema columns = relevant_among(walk, &table->columns);
        char *stored = rows->select ? select_stored(&columns, rows) : NULL;
        if (columns.count)
            follow_table(walk, table, table_id_is_on_shards(id), stored);
        free(stored);
        ph_schema_done(&columns);
    }
}

/* `table` is the one that it reads. */
static void follow_view(struct walk *walk, const struct definition *view,
                        const struct definition *table, const char *rows)
{
    const struct definition_text *text = &view->text;
    const struct definition *target = catalog_find_definitions(walk->catalog, view->target);
    char *query = query_on_rows(walk, view, table, rows);
    struct rows result = {.select = query, .columns = relevant_among(walk, &view->columns)};
    struct view_queries queries = {
        .name = ph_format("%.*s.%.*s", (int)text->database.size, text->database.data,
                          (int)text->name.size, text->name.data),
        .is_on_shards = table_id_is_on_shards(view->target),
        .runs_as_inserter = ph_ddl_runs_as_inserter(text->create),
        .query = ph_str_copy(text->query),
        .on_rows = query,
        .trial = trial_of_target(walk, target ? target : view, &result),
    };
    if (add_view(walk, queries))
        enter(walk, view->target, rows ? &result : &(struct rows){0});
    ph_schema_done(&result.columns);
}

/* `rows` is a SELECT of them as the table stores them, or NULL if there are none. */
static void follow_table(struct walk *walk, const struct definition *table, bool is_on_shards,
                         const char *rows)
{
    walk->depth++;
    for (size_t i = 0; i < table->view_count; i++) {
        const struct definition *view = catalog_find_definitions(walk->catalog, &table->views[i]);
        for (; view; view = view->next)
            if (view->engine.kind == ENGINE_VIEW)
                follow_view(walk, view, table, rows);
    }
    if (table->engine.kind == ENGINE_DISTRIBUTED && !is_on_shards) {
        struct rows sent = {.select = rows, .columns = relevant_among(walk, &table->columns)};
        enter(walk, table->target, &sent);
        ph_schema_done(&sent.columns);
    }
    walk->depth--;
}

static char *select_external(const struct walk *walk, const ph_schema *schema,
                             const ph_insert *rows)
{
    ph_schema columns = relevant_among(walk, schema);
    ph_buf sql = {0};
    ph_sql_add(&sql, "SELECT ");
    defaults_add_columns(&sql, &columns, rows);
    ph_sql_add(&sql, " FROM " EXTERNAL_ROWS);
    ph_schema_done(&columns);
    return ph_buf_text(&sql);
}

struct view_list view_queries_find(const ph_table *table, const ph_insert *rows)
{
    struct walk walk = {.catalog = &table->catalog,
                        .takes_long_queries = server_takes_long_queries(table->server)};
    find_relevant_columns(&walk);
    const struct definition *own = table->catalog.entries->definitions;
    char *select = rows ? select_external(&walk, &table->info.schema, rows) : NULL;
    if (own)
        follow_table(&walk, own, false, select);
    free(select);
    ph_buf_done(&walk.relevant_columns);
    return walk.found;
}
