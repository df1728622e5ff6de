#include "schema_changes.h"

void schema_mark_late_columns(const ph_schema *old, ph_schema *new)
{
    for (ph_column *column = new->columns; column < new->columns + new->count; column++) {
        const ph_column *before = ph_schema_find(old, column->name);
        column->added_late =
            before ? before->added_late : !ph_schema_may_be_renamed(old, new, column);
    }
}

static void log_change(const char *table, const char *change, const ph_column *column)
{
    ph_info("schema changed", PH_TEXT("table", table), PH_TEXT("change", change),
            PH_TEXT("column", column->name), PH_TEXT("type", column->type));
}

void schema_log_changes(const char *table, const ph_schema *old, const ph_schema *new,
                        const ph_row_layout *layout)
{
    for (const ph_column *column = old->columns; column < old->columns + old->count; column++)
        if (!ph_schema_find(new, column->name))
            log_change(table, "dropped", column);

    for (const ph_column *column = new->columns; column < new->columns + new->count; column++) {
        const ph_column *before = ph_schema_find(old, column->name);
        if (!before || !ph_column_equal(before, column))
            log_change(table, before ? "modified" : "added", column);
        if (!before && !column->added_late)
            ph_warn("a column seems to have been renamed, so messages need its new name",
                    PH_TEXT("column", column->name), PH_TEXT("table", table));
    }

    for (size_t i = 0; i < layout->count; i++)
        if (layout->columns[i].required_at_restart && !ph_schema_find(old, layout->columns[i].name))
            ph_warn("after a restart, a message that lacks this new column will be a dead letter",
                    PH_TEXT("column", layout->columns[i].name),
                    PH_TEXT("fix", "give the column a DEFAULT, or make it Nullable"),
                    PH_TEXT("table", table));
}
