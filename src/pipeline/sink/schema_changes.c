#include "schema_changes.h"

static bool is_same_column(const ph_column *a, const ph_column *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->type, b->type) == 0 && a->kind == b->kind &&
           strcmp(a->expression, b->expression) == 0;
}

bool schemas_are_equal(const ph_schema *a, const ph_schema *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (!is_same_column(&a->columns[i], &b->columns[i]))
            return false;
    return a->count == b->count;
}

/* How many of the columns before `column` are in `other` too. */
static size_t place_among_kept(const ph_schema *own, const ph_column *column,
                               const ph_schema *other)
{
    size_t place = 0;
    for (const ph_column *before = own->columns; before < column; before++)
        place += ph_schema_find(other, before->name) != NULL;
    return place;
}

/* A rename keeps a column's type, kind and place. */
static bool may_be_renamed(const ph_schema *old, const ph_schema *new, const ph_column *added)
{
    for (const ph_column *gone = old->columns; gone < old->columns + old->count; gone++)
        if (gone->kind == added->kind && strcmp(gone->type, added->type) == 0 &&
            !ph_schema_find(new, gone->name) &&
            place_among_kept(old, gone, new) == place_among_kept(new, added, old))
            return true;
    return false;
}

void schema_mark_late_columns(const ph_schema *old, ph_schema *new)
{
    for (ph_column *column = new->columns; column < new->columns + new->count; column++) {
        const ph_column *before = ph_schema_find(old, column->name);
        column->added_late = before ? before->added_late : !may_be_renamed(old, new, column);
    }
}

static void log_change(const char *table, const char *change, const ph_column *column)
{
    ph_info("schema changed", PH_TEXT("table", table), PH_TEXT("change", change),
            PH_TEXT("column", column->name), PH_TEXT("type", column->type));
}

/* ClickHouse confirms an INSERT that a RENAME COLUMN overtakes, and then cannot find its values. */
static void warn_of_rename(const char *table, const ph_column *column, ph_ms old_read_at)
{
    ph_timestamp since = ph_format_time(old_read_at);
    ph_warn("if this was a rename, an INSERT under way may have lost the column's values",
            PH_TEXT("column", column->name), PH_TEXT("check-rows-since", since.text),
            PH_TEXT("table", table));
}

void schema_log_changes(const char *table, const ph_schema *old, const ph_schema *new,
                        const ph_row_layout *layout, ph_ms old_read_at)
{
    for (const ph_column *column = old->columns; column < old->columns + old->count; column++)
        if (!ph_schema_find(new, column->name))
            log_change(table, "dropped", column);

    for (const ph_column *column = new->columns; column < new->columns + new->count; column++) {
        const ph_column *before = ph_schema_find(old, column->name);
        if (!before || !is_same_column(before, column))
            log_change(table, before ? "modified" : "added", column);
        if (!before && !column->added_late)
            warn_of_rename(table, column, old_read_at);
    }

    for (size_t i = 0; i < layout->count; i++)
        if (layout->columns[i].required_at_restart && !ph_schema_find(old, layout->columns[i].name))
            ph_warn("after a restart, a message that lacks this new column will be a dead letter",
                    PH_TEXT("column", layout->columns[i].name),
                    PH_TEXT("fix", "give the column a DEFAULT, or make it Nullable"),
                    PH_TEXT("table", table));
}
