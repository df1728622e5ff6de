#include "views.h"

#include "defaults.h"
#include "external_rows.h"
#include "pubhouse/sql/ddl.h"
#include "view_columns.h"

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

typedef struct {
    table_catalog *catalog;
    view_columns relevant;
    view_list found;
    unsigned depth;
    size_t longest_query, sql_size;
} finder;

/* Rows on their way to a table. */
typedef struct {
    const char *select; /* NULL: there are none */
    ph_schema columns;
} passage;

static ph_schema columns_of(const finder *f, const table_definition *table)
{
    ph_schema all = ph_ddl_columns(table->create);
    ph_schema relevant = view_columns_among(&f->relevant, &all);
    ph_schema_done(&all);
    return relevant;
}

/* ---- SQL ---- */

static void add_cast(ph_buf *sql, const ph_column *column)
{
    ph_sql_add(sql, ", materialize(_CAST(");
    ph_sql_add_name(sql, column->name);
    ph_sql_add(sql, ", ");
    ph_sql_add_literal(sql, column->type);
    ph_sql_add(sql, ")) AS ");
    ph_sql_add_name(sql, column->name);
}

/* Adds a SELECT of a table's columns: those that come are cast, and the others computed.
 * None is a constant, on which the server would run a view's functions even without rows. */
static void add_stored_rows(ph_buf *sql, const ph_schema *columns, const passage *rows)
{
    ph_buf casts = {0};
    for (size_t i = 0; i < columns->count; i++) {
        const ph_column *column = &columns->columns[i];
        ph_sql_add(sql, i ? ", " : "SELECT ");
        if (rows->select && ph_schema_find(&rows->columns, column->name)) {
            add_cast(&casts, column);
        } else {
            ph_column plain = {.type = column->type, .expression = (char[]){""}};
            ph_sql_add(sql, "materialize(");
            defaults_add_value(sql, rows->select ? column : &plain);
            ph_sql_add(sql, ") AS ");
        }
        ph_sql_add_name(sql, column->name);
    }
    if (rows->select)
        ph_buf_printf(sql, " FROM (SELECT 0 AS pubhouse_row%s FROM (%s))" BARRIER,
                      ph_buf_text(&casts), rows->select);
    else
        ph_sql_add(sql, " FROM system.one LIMIT 0");
    ph_buf_done(&casts);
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

/* The arrays whose names agree up to the first dot are one Nested structure. */
static bool are_nested_together(const ph_column *a, const ph_column *b)
{
    const char *dot = strchr(a->name, '.');
    return dot && strncmp(a->name, b->name, (size_t)(dot - a->name) + 1) == 0 &&
           strncmp(a->type, "Array(", strlen("Array(")) == 0 &&
           strncmp(b->type, "Array(", strlen("Array(")) == 0;
}

/* The sign, and the mark of a deleted row. */
static const struct {
    const char *family;
    unsigned argument;
    const char *values;
} engine_rules[] = {{"Collapsing", 0, "1, -1"}, {"Replacing", 1, "0, 1"}};

static void add_requirements(ph_buf *sql, const table_definition *table, const ph_schema *columns,
                             const passage *rows)
{
    ph_ddl_constraint each;
    for (size_t i = 0; (each = ph_ddl_check_constraint(table->create, i)).condition.size; i++)
        add_requirement(sql, ph_str_copy(each.condition),
                        ph_format("Constraint %.*s for table %.*s is violated", (int)each.name.size,
                                  each.name.data, (int)table->name.size, table->name.data));
    for (size_t i = 0; i < PH_COUNT(engine_rules); i++) {
        ph_str column = ph_ddl_engine_column(table->engine_full, engine_rules[i].family,
                                             engine_rules[i].argument);
        if (column.size)
            add_requirement(
                sql,
                ph_format("%.*s IN (%s)", (int)column.size, column.data, engine_rules[i].values),
                ph_format("%.*s must be one of %s", (int)column.size, column.data,
                          engine_rules[i].values));
    }

    const ph_column *previous = NULL;
    for (const ph_column *next = columns->columns; next < columns->columns + columns->count;
         next++) {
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

/* Without ignore(), the server would not compute what the result does not depend on. */
static char *trial_of(const finder *f, const table_definition *table, const passage *rows)
{
    ph_schema columns = columns_of(f, table);
    ph_buf sql = {0};
    ph_sql_add(&sql, "SELECT sum(ignore(0");
    for (const ph_column *each = columns.columns; each < columns.columns + columns.count; each++) {
        if (each->kind != PH_COLUMN_ALIAS) {
            ph_sql_add(&sql, ", ");
            ph_sql_add_name(&sql, each->name);
        }
    }
    ph_ddl_add_keys(&sql, table->create, table->engine_full);
    add_requirements(&sql, table, &columns, rows);
    ph_sql_add(&sql, ")) FROM (");
    add_stored_rows(&sql, &columns, rows);
    ph_sql_add(&sql, ")");
    ph_ddl_projection each;
    for (size_t i = 0; (each = ph_ddl_grouping_projection(table->create, i)).select.size; i++) {
        ph_buf_printf(&sql, " UNION ALL SELECT sum(ignore(*)) FROM (%.*s FROM (",
                      (int)each.select.size, each.select.data);
        add_stored_rows(&sql, &columns, rows);
        ph_buf_printf(&sql, ") %.*s)", (int)each.group_by.size, each.group_by.data);
    }
    ph_schema_done(&columns);
    return ph_buf_text(&sql);
}

/* ---- Following the rows ---- */

static void follow_table(finder *f, const catalog_entry *entry, const table_definition *table,
                         const char *rows);

static void enter(finder *f, const catalog_entry *entry, const passage *rows)
{
    for (row_reader reader = {.rest = ph_buf_str(&entry->definitions)}; has_more(&reader);) {
        table_definition table = catalog_read_definition(&reader);
        ph_schema columns = columns_of(f, &table);
        ph_buf stored = {0};
        add_stored_rows(&stored, &columns, rows);
        if (columns.count)
            follow_table(f, entry, &table, rows->select ? ph_buf_text(&stored) : NULL);
        ph_buf_done(&stored);
        ph_schema_done(&columns);
    }
}

static void done_with(view_queries *view)
{
    free(view->name);
    free(view->on_rows);
    free(view->trial);
}

/* Shards whose views are alike need one trial. */
static bool has_view(const view_list *views, const view_queries *view)
{
    for (const view_queries *each = views->items; each < views->items + views->count; each++)
        if (strcmp(each->name, view->name) == 0 && strcmp(each->trial, view->trial) == 0)
            return true;
    return false;
}

/* Takes over `view`. False if it was there already, or is left out. */
static bool add_view(finder *f, view_queries view)
{
    view_list *views = &f->found;
    size_t size = strlen(view.trial);
    bool is_new = !has_view(views, &view);
    bool fits = f->depth <= DEEPEST && views->count < MOST_VIEWS && size <= f->longest_query &&
                f->sql_size + size <= MOST_SQL_IN_ALL;
    if (is_new && fits) {
        f->sql_size += size;
        views->items = ph_resize(views->items, views->count + 1, sizeof view);
        views->items[views->count++] = view;
        return true;
    }
    if (is_new && !views->left_out)
        views->left_out = ph_strdup(view.name);
    done_with(&view);
    return false;
}

/* `rows` is NULL if there are none. */
static char *query_on(const finder *f, const table_definition *view, const table_definition *source,
                      const char *rows)
{
    ph_buf no_rows = {0}, query = {0};
    if (!rows) {
        ph_schema columns = columns_of(f, source);
        add_stored_rows(&no_rows, &columns, &(passage){0});
        ph_schema_done(&columns);
    }
    ph_ddl_replace_table(&query, view->query, source->database, source->name,
                         rows ? rows : ph_buf_text(&no_rows));
    ph_buf_done(&no_rows);
    return ph_buf_text(&query);
}

/* If the view's table is Distributed, the rows must suit the table on the shards too. */
static char *trial_of_target(const finder *f, const table_definition *table, const passage *rows)
{
    char *trial = trial_of(f, table, rows);
    const catalog_entry *shards =
        has_engine(table, "Distributed") ? catalog_find_target(f->catalog, "", table) : NULL;
    if (!shards || !shards->definitions.size)
        return trial;
    ph_buf stored = {0};
    passage sent = {.columns = columns_of(f, table)};
    add_stored_rows(&stored, &sent.columns, rows);
    sent.select = ph_buf_text(&stored);
    row_reader reader = {.rest = ph_buf_str(&shards->definitions)};
    table_definition on_shard = catalog_read_definition(&reader);
    char *there = trial_of(f, &on_shard, &sent);
    char *both = ph_format("%s UNION ALL %s", trial, there);
    ph_schema_done(&sent.columns);
    ph_buf_done(&stored);
    free(trial);
    free(there);
    return both;
}

static void follow_view(finder *f, const char *cluster, const table_definition *view,
                        const table_definition *source, const char *rows)
{
    const catalog_entry *target = catalog_target(f->catalog, cluster, view);
    row_reader reader = {.rest = ph_buf_str(&target->definitions)};
    table_definition table = has_more(&reader) ? catalog_read_definition(&reader) : *view;
    char *query = query_on(f, view, source, rows);
    passage made = {.select = query, .columns = columns_of(f, view)};
    view_queries queries = {
        .name = ph_format("%.*s.%.*s", (int)view->database.size, view->database.data,
                          (int)view->name.size, view->name.data),
        .cluster = cluster,
        .runs_as_inserter = ph_ddl_runs_as_inserter(view->create),
        .query = view->query,
        .on_rows = query,
        .trial = trial_of_target(f, &table, &made),
    };
    if (add_view(f, queries))
        enter(f, target, rows ? &made : &(passage){0});
    ph_schema_done(&made.columns);
}

static void follow_table(finder *f, const catalog_entry *entry, const table_definition *table,
                         const char *rows)
{
    f->depth++;
    row_reader views = table->views;
    for (uint64_t i = 0; i < table->view_count; i++) {
        const catalog_entry *view = catalog_next_view(f->catalog, entry->cluster, &views);
        for (row_reader reader = {.rest = ph_buf_str(&view->definitions)}; has_more(&reader);) {
            table_definition definition = catalog_read_definition(&reader);
            follow_view(f, entry->cluster, &definition, table, rows);
        }
    }
    bool has_shards = has_engine(table, "Distributed") && !*entry->cluster;
    const catalog_entry *shards = has_shards ? catalog_target(f->catalog, "", table) : NULL;
    if (shards) {
        passage sent = {.select = rows, .columns = columns_of(f, table)};
        enter(f, shards, &sent);
        ph_schema_done(&sent.columns);
    }
    f->depth--;
}

view_list views_of(ph_table *table, const ph_insert *rows)
{
    finder f = {
        .catalog = &table->catalog,
        .relevant = view_columns_of(&table->catalog),
        .longest_query =
            client_takes_long_queries(table->client) ? MOST_SQL_IN_ALL : LONGEST_USUAL_QUERY,
    };
    const catalog_entry *entry = table->catalog.entries; /* the first is the table's own */
    row_reader reader = {.rest = ph_buf_str(&entry->definitions)};
    table_definition own = catalog_read_definition(&reader);
    ph_buf select = {0};
    if (rows) {
        ph_schema columns = view_columns_among(&f.relevant, &table->info.schema);
        ph_sql_add(&select, "SELECT ");
        defaults_add_columns(&select, &columns, rows);
        ph_sql_add(&select, " FROM " EXTERNAL_ROWS);
        ph_schema_done(&columns);
    }
    follow_table(&f, entry, &own, rows ? ph_buf_text(&select) : NULL);
    ph_buf_done(&select);
    view_columns_done(&f.relevant);
    return f.found;
}

void views_done(view_list *views)
{
    for (size_t i = 0; i < views->count; i++)
        done_with(&views->items[i]);
    free(views->items);
    free(views->left_out);
    *views = (view_list){0};
}
