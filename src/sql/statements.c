#include "pubhouse/sql/statements.h"

#include "pubhouse/sql/query.h"
#include "pubhouse/sql/quoting.h"

#include <ctype.h>
#include <stdlib.h>

/* The definition of a dropped table is kept as DATABASE.TABLE.UUID.sql.detached, in 255 bytes. */
#define ROOM_FOR_NAMES (255 - 36 - sizeof "...sql.detached" + 1)

static void begin(ph_buf *sql, const char *verb, const char *database, const char *table)
{
    ph_sql_add(sql, verb);
    if (database)
        ph_sql_add_table(sql, database, table);
    else
        ph_sql_add_name(sql, table);
}

void ph_sql_add_new_columns(ph_buf *sql, const char *database, const char *table,
                            const ph_schema *columns)
{
    begin(sql, "ALTER TABLE ", database, table);
    for (size_t i = 0; i < columns->count; i++) {
        if (i > 0)
            ph_sql_add(sql, ",");
        ph_sql_add(sql, " ADD COLUMN IF NOT EXISTS ");
        ph_sql_add_name(sql, columns->columns[i].name);
        ph_buf_printf(sql, " %s COMMENT '" PH_ADDED_COMMENT "'", columns->columns[i].type);
    }
}

void ph_sql_add_new_type(ph_buf *sql, const char *database, const char *table, const char *column,
                         const char *type)
{
    begin(sql, "ALTER TABLE ", database, table);
    ph_sql_add(sql, " MODIFY COLUMN ");
    ph_sql_add_name(sql, column);
    ph_buf_printf(sql, " %s", type);
}

void ph_sql_add_new_table(ph_buf *sql, const char *database, const char *table,
                          const char *definition)
{
    begin(sql, "CREATE TABLE IF NOT EXISTS ", database, table);
    ph_buf_printf(sql, " %s", definition);
}

/* Each other byte is written as %XX. */
static size_t size_in_file_name(const char *name)
{
    size_t size = 0;
    for (; *name; name++)
        size += isalnum((uint8_t)*name) || *name == '_' ? 1 : 3;
    return size;
}

bool ph_table_name_fits_file(const char *database, const char *table)
{
    return size_in_file_name(database) + size_in_file_name(table) <= ROOM_FOR_NAMES;
}

static ph_str first_step(const char *name)
{
    return (ph_str){name, strcspn(name, ".")};
}

ph_column_ban ph_column_ban_of(const ph_column_limits *limits, const char *name)
{
    if (limits->ban)
        return limits->ban;
    const ph_buf *names = &limits->names_in_views;
    for (const char *each = NULL; (each = ph_names_next(names, each));)
        if (ph_str_equal(first_step(name), first_step(each)))
            return PH_BAN_FOR_NAME_IN_VIEW;
    return PH_BAN_NONE;
}

const char *ph_column_ban_in_words(ph_column_ban ban)
{
    static const char *const words[] = {
        [PH_BAN_NONE] = "nothing is in the way",
        [PH_BAN_FOR_ENGINE] = "the table is not of the MergeTree family",
        [PH_BAN_FOR_HIDDEN_VIEW] = "it might change a view that the user cannot see in full",
        [PH_BAN_FOR_VIEW_OF_ALL] = "it would change a view that computes with all columns",
        [PH_BAN_FOR_NAME_IN_VIEW] = "it could change a view whose query or table has that name",
    };
    return words[ban];
}
