#include "table.h"

#include "names.h"
#include "notes.h"
#include "pubhouse/convert/metadata_columns.h"
#include "pubhouse/sql/lexer.h"
#include "text.h"

#include <stdlib.h>

/* The last words of the names of a record's own time, with the likeliest first. */
#define EVENT_TIME_WORDS "timestamp ts time datetime at created date day"
#define OTHER_TIME_WORDS                                                                           \
    "receive received sent updated modified deleted expires expiry expiration exp end due last "   \
    "birth born dob birthday"

ph_proposed_column *ph_propose_column(ph_proposed_table *table, const char *name,
                                      ph_type_choice type)
{
    table->columns = ph_grow_by_one(table->columns, table->column_count, sizeof *table->columns);
    table->columns[table->column_count] = (ph_proposed_column){ph_strdup(name), .type = type};
    return &table->columns[table->column_count++];
}

ph_proposed_column *ph_proposed_column_named(const ph_proposed_table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return &table->columns[i];
    return NULL;
}

void ph_proposed_table_done(ph_proposed_table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        free(table->columns[i].name);
        free(table->columns[i].type.text);
    }
    free(table->columns);
    ph_buf_done(&table->notes);
}

/* ---- The sorting key ---- */

/* How well a column would serve in a part of the key: 1 is best, and 0 not at all. */
typedef size_t rank_fn(const ph_proposed_column *column);

static size_t rank_as_category(const ph_proposed_column *column)
{
    ph_str name = ph_str_of(column->name);
    if (column->type.role != PH_ROLE_CATEGORY)
        return 0;
    if (ph_name_ends_with(name, "id name") && ph_name_has(name, PH_KEY_WORDS " log"))
        return 1;
    return ph_name_rank(name, PH_KEY_WORDS);
}

static size_t rank_as_time(const ph_proposed_column *column)
{
    enum {
        UNNAMED = 20,
        OF_DAY = 40,
        OF_PUBLISHING = 80,
    };
    ph_str name = ph_str_of(column->name);
    if (column->type.role < PH_ROLE_DAY || ph_name_has(name, OTHER_TIME_WORDS))
        return 0;
    if (column->is_metadata)
        return OF_PUBLISHING;
    size_t rank = ph_name_rank(name, EVENT_TIME_WORDS);
    return (rank ? rank : UNNAMED) + (column->type.role == PH_ROLE_DAY ? OF_DAY : 0);
}

static const ph_proposed_column *best_column(const ph_proposed_table *table, rank_fn *rank_of)
{
    const ph_proposed_column *best = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        const ph_proposed_column *column = &table->columns[i];
        if (rank_of(column) && (!best || rank_of(column) < rank_of(best)))
            best = column;
    }
    return best;
}

static void add_name(ph_buf *sql, const char *name)
{
    ph_sql_add_quoted(sql, '`', ph_str_of(name));
}

static void add_sorting_key(ph_buf *sql, const ph_proposed_column *category,
                            const ph_proposed_column *time)
{
    ph_buf_add_str(sql, PH_STR("ORDER BY ("));
    if (category)
        add_name(sql, category->name);
    if (category && time)
        ph_buf_add_str(sql, PH_STR(", "));
    if (time)
        add_name(sql, time->name);
    ph_buf_add_str(sql, PH_STR(") -- put first what your queries filter by\n"));
}

/* ---- The statement ---- */

static bool has_metadata(const ph_proposed_table *table, const char *name)
{
    const ph_proposed_column *column = ph_proposed_column_named(table, name);
    return column && column->is_metadata;
}

static void add_projection(ph_buf *sql, const ph_proposed_table *table)
{
    ph_buf_printf(sql,
                  "    -- For deduplicateMessages. Without that setting, leave it out: it makes"
                  " DELETE fail.\n"
                  "    PROJECTION pubhouse_ids (SELECT %s, %s%s ORDER BY %s)\n",
                  PH_PUBLISH_TIME_COLUMN, PH_MESSAGE_ID_COLUMN,
                  has_metadata(table, PH_RECORD_INDEX_COLUMN) ? ", " PH_RECORD_INDEX_COLUMN : "",
                  PH_PUBLISH_TIME_COLUMN);
}

void ph_add_create_table(ph_buf *sql, const ph_proposed_table *table)
{
    const ph_proposed_column *category = best_column(table, rank_as_category);
    const ph_proposed_column *time = best_column(table, rank_as_time);
    bool has_publish_time = has_metadata(table, PH_PUBLISH_TIME_COLUMN);
    bool needs_projection = has_publish_time && has_metadata(table, PH_MESSAGE_ID_COLUMN) &&
                            (category || !time->is_metadata);

    ph_buf_add_str(sql, ph_buf_str(&table->notes));
    ph_buf_add_str(sql, PH_STR("CREATE TABLE "));
    if (table->database) {
        add_name(sql, table->database);
        ph_buf_add_byte(sql, '.');
    }
    add_name(sql, table->name);
    ph_buf_add_str(sql, PH_STR("\n(\n"));
    for (size_t i = 0; i < table->column_count; i++)
        ph_add_definition(sql, ph_str_of(table->columns[i].name), &table->columns[i].type,
                          i + 1 == table->column_count && !needs_projection);
    if (needs_projection)
        add_projection(sql, table);
    ph_buf_add_str(sql, PH_STR(")\nENGINE = MergeTree\n"));
    /* A time from a record can be anything, and an INSERT into too many partitions fails. */
    if (has_publish_time)
        ph_buf_add_str(sql, PH_STR("PARTITION BY toYYYYMM(" PH_PUBLISH_TIME_COLUMN ")\n"));
    add_sorting_key(sql, category, time);
    ph_buf_add_str(sql, PH_STR("SETTINGS non_replicated_deduplication_window = 1000;\n"));
}
