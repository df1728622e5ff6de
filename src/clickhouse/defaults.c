#include "defaults.h"

#include "codes.h"
#include "pubhouse/sql/query.h"
#include "pubhouse/sql/quoting.h"
#include "row_binary.h"

enum {
    MOST_DEFAULTS_GROUPED = 2 /* they make up to four INSERTs of a batch */
};

static bool takes_default(const ph_column *column)
{
    return column->kind == PH_COLUMN_DEFAULT || column->kind == PH_COLUMN_EPHEMERAL;
}

size_t defaults_count(const ph_schema *schema)
{
    size_t count = 0;
    for (size_t i = 0; i < schema->count; i++)
        count += takes_default(&schema->columns[i]);
    return count;
}

bool defaults_are_many(const ph_schema *schema)
{
    return defaults_count(schema) > MOST_DEFAULTS_GROUPED;
}

static bool is_read_by_default(const ph_schema *schema, const char *name)
{
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++)
        if (takes_default(each) && ph_ddl_mentions(ph_str_of(each->expression), name))
            return true;
    return false;
}

bool defaults_read_computed_column(const ph_schema *schema)
{
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++)
        if (ph_kind_is_computed(each->kind) && is_read_by_default(schema, each->name))
            return true;
    return false;
}

ph_row_layout defaults_widest_layout(const ph_schema *schema)
{
    ph_written_column *columns = ph_alloc_zero(schema->count, sizeof *columns);
    size_t count = 0;
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++)
        if (!ph_kind_is_computed(each->kind))
            columns[count++] = (ph_written_column){
                .name = each->name, .type = each->type, .takes_default = takes_default(each)};
    return (ph_row_layout){.columns = columns, .count = count, .defaults = PH_DEFAULTS_FLAGGED};
}

/* ---- The columns ---- */

/* _CAST is what the server itself uses. Unlike CAST, it does not depend on settings. */
void defaults_add_value(ph_buf *sql, const ph_column *column)
{
    if (*column->expression)
        ph_buf_printf(sql, "_CAST((%s), ", column->expression);
    else
        ph_sql_add(sql, "defaultValueOfTypeName(");
    ph_sql_add_literal(sql, column->type);
    ph_sql_add(sql, ")");
}

/* The layout's `count` if it lacks the column. */
static size_t index_in(const ph_row_layout *layout, const char *name)
{
    size_t index = 0;
    while (index < layout->count && strcmp(layout->columns[index].name, name) != 0)
        index++;
    return index;
}

static bool comes_as_it_is(const ph_insert *insert, const ph_column *column)
{
    size_t index = index_in(insert->layout, column->name);
    return index < insert->layout->count && row_format_has(insert, index) &&
           !row_format_has_flag(insert->layout, index);
}

static void add_definition(ph_buf *sql, const ph_column *column, const ph_row_layout *layout)
{
    size_t index = index_in(layout, column->name);
    bool has_flag = index < layout->count && row_format_has_flag(layout, index);
    if (has_flag)
        ph_buf_printf(sql, "if(" FLAG_FIELD ", ", index);
    defaults_add_value(sql, column);
    if (has_flag)
        ph_buf_printf(sql, ", " VALUE_FIELD ")", index);
    ph_sql_add(sql, " AS ");
    ph_sql_add_name(sql, column->name);
}

/* Columns that are not written are defined too, since a DEFAULT may read them. */
void defaults_add_with(ph_buf *sql, const ph_schema *schema, const ph_insert *insert)
{
    const char *separator = " WITH ";
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++) {
        if (comes_as_it_is(insert, each))
            continue;
        ph_sql_add(sql, separator);
        add_definition(sql, each, insert->layout);
        separator = ", ";
    }
}

void defaults_add_columns(ph_buf *sql, const ph_schema *schema, const ph_insert *insert)
{
    for (size_t i = 0; i < schema->count; i++) {
        if (i > 0)
            ph_sql_add(sql, ", ");
        if (comes_as_it_is(insert, &schema->columns[i]))
            ph_sql_add_name(sql, schema->columns[i].name);
        else
            add_definition(sql, &schema->columns[i], insert->layout);
    }
}

/* ---- The check for an ALTER ---- */

/* Qualified names, since the WITH reaches into the subquery and may define a column `type`. */
static void add_schema_check(ph_buf *sql, const ph_table_settings *table, const ph_schema *schema)
{
    ph_sql_add(sql, " WHERE 0 = (SELECT throwIf(countIf(has([");
    for (size_t i = 0; i < schema->count; i++) {
        if (i > 0)
            ph_sql_add(sql, ", ");
        ph_sql_add(sql, "(");
        ph_sql_add_literal(sql, schema->columns[i].name);
        ph_sql_add(sql, ", ");
        ph_sql_add_literal(sql, schema->columns[i].type);
        ph_sql_add(sql, ", ");
        ph_sql_add_literal(sql, schema->columns[i].expression);
        ph_sql_add(sql, ")");
    }
    ph_buf_printf(sql,
                  "], (pubhouse.name, pubhouse.type, pubhouse.default_expression))) != %zu,"
                  " '" TABLE_HAS_CHANGED "') FROM system.columns AS pubhouse"
                  " WHERE pubhouse.database = ",
                  schema->count);
    ph_sql_add_literal(sql, table->database);
    ph_sql_add(sql, " AND pubhouse.table = ");
    ph_sql_add_literal(sql, table->name);
    ph_sql_add(sql, ")");
}

/* Rows may be older than the table's description. */
static bool fits(const ph_row_layout *layout, const ph_schema *schema)
{
    for (size_t i = 0; i < layout->count; i++) {
        const ph_column *column = ph_schema_find(schema, layout->columns[i].name);
        if (!column || strcmp(column->type, layout->columns[i].type) != 0)
            return false;
    }
    return true;
}

/* ---- The whole ---- */

static void add_input(ph_buf *sql, const ph_insert *insert)
{
    ph_buf structure = {0};
    row_format_add_structure(&structure, insert);
    ph_sql_add(sql, " FROM input(");
    ph_sql_add_literal(sql, ph_buf_text(&structure));
    ph_sql_add(sql, ")");
    ph_buf_done(&structure);
}

void defaults_add_select(ph_buf *sql, const ph_table_settings *table, const ph_schema *schema,
                         const ph_insert *insert)
{
    const ph_row_layout *layout = insert->layout;
    if (!fits(layout, schema)) {
        ph_sql_add(sql, " SELECT (SELECT throwIf(1, '" TABLE_HAS_CHANGED "'))");
        add_input(sql, insert);
        return;
    }
    defaults_add_with(sql, schema, insert);
    ph_sql_add(sql, " SELECT ");
    for (size_t i = 0; i < layout->count; i++) {
        if (i > 0)
            ph_sql_add(sql, ", ");
        ph_sql_add_name(sql, layout->columns[i].name);
    }
    add_input(sql, insert);
    add_schema_check(sql, table, schema);
}
