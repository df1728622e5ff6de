/* The rows go as external data, since format() needs a grant and input() an INSERT. External data
 * has no DEFAULTs, so rows that omit the same columns make one table, and the query computes the
 * rest. It is a union, ordered by the rows' numbers, of parts such as:
 *
 *     WITH _CAST((a + 1), 'UInt8') AS b SELECT pubhouse_row, a, b FROM pubhouse_0
 */
#include "pubhouse/clickhouse/preview.h"

#include "defaults.h"
#include "pubhouse/sql/quoting.h"
#include "table.h"

#include <endian.h>
#include <stdlib.h>

#define ROW_NUMBER "pubhouse_row"
#define GROUP_TABLE "pubhouse_%zu"
#define MAX_REPLY_SIZE (256 * PH_MIB)

enum {
    MAX_GROUPS = 32
};

/* Rows that omit the same columns. */
struct group {
    ph_insert first; /* of them, which tells those columns */
    ph_buf data;
};

struct query {
    const ph_schema *schema;
    char *stored_columns; /* as a list */
    struct group groups[MAX_GROUPS];
    size_t group_count;
    ph_buf sql;
};

struct preview_request {
    struct request request;
    ph_buf *text;
};

/* ---- The query ---- */

static char *list_stored_columns(const ph_schema *schema)
{
    ph_buf list = {0};
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++) {
        if (each->kind == PH_COLUMN_EPHEMERAL || each->kind == PH_COLUMN_ALIAS)
            continue;
        ph_buf_separate(&list, ", ");
        ph_sql_add_name(&list, each->name);
    }
    return ph_buf_text(&list);
}

/* In a subquery, since the WITH of a union's first SELECT would hold for the others too. */
static void add_group(struct query *query, const ph_insert *first)
{
    size_t index = query->group_count++;
    query->groups[index].first = *first;
    if (index > 0)
        ph_sql_add(&query->sql, " UNION ALL ");
    ph_sql_add(&query->sql, "SELECT * FROM (");
    defaults_add_with(&query->sql, query->schema, first);
    ph_buf_printf(&query->sql, " SELECT " ROW_NUMBER ", %s FROM " GROUP_TABLE ")",
                  query->stored_columns, index);
}

/* Puts rows in their groups, and adds a SELECT for each group. Returns how many rows fit. */
static size_t group_rows(struct query *query, const ph_preview *preview)
{
    size_t bitmap_size = preview->layout->bitmap_size;
    for (size_t number = 0; number < preview->count; number++) {
        const ph_str *row = &preview->rows[number];
        size_t index = 0;
        while (index < query->group_count &&
               memcmp(query->groups[index].first.rows->data, row->data, bitmap_size) != 0)
            index++;
        if (index == query->group_count) {
            if (index == MAX_GROUPS || (index > 0 && query->sql.size > ENOUGH_SQL))
                return number;
            add_group(query, &(ph_insert){.layout = preview->layout, .rows = row, .count = 1});
        }
        ph_buf *data = &query->groups[index].data;
        ph_buf_add(data, &(uint64_t){htole64(number)}, sizeof(uint64_t));
        ph_buf_add_str(data, ph_str_after(*row, bitmap_size));
    }
    return preview->count;
}

/* ---- The request ---- */

/* Frees the group's data. */
static void attach_group(struct request *request, struct group *group, size_t index)
{
    char *name = ph_format(GROUP_TABLE, index);
    ph_buf structure = {0};
    ph_sql_add(&structure, ROW_NUMBER " UInt64");
    row_format_add_structure(&structure, &group->first);
    request_add_table(request, name, ph_buf_text(&structure), ph_buf_str(&group->data));
    ph_buf_done(&structure);
    ph_buf_done(&group->data);
    free(name);
}

static void on_answer(void *context, const struct reply *reply)
{
    struct preview_request *self = context;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE)
        ph_buf_add_str(self->text, reply->http.body);
    request_finish(&self->request, &outcome);
}

size_t ph_table_preview(ph_table *table, const ph_preview *preview, ph_outcome_fn *done,
                        void *context)
{
    struct preview_request *self = table_request(table, sizeof *self, NULL, done, context);
    struct request *request = &self->request;
    self->text = preview->text;
    request_wait_for_end(request);
    request_force_all(request, FOR_SELECT);
    request_add_row_settings(request, preview->layout);

    const ph_schema *schema = &table->info.schema;
    struct query query = {.schema = schema, .stored_columns = list_stored_columns(schema)};
    ph_buf_printf(&query.sql, "SELECT %s FROM (", query.stored_columns);
    size_t count = group_rows(&query, preview);
    ph_sql_add(&query.sql, ") ORDER BY " ROW_NUMBER);
    request_add_settings_clause(request, &query.sql);
    ph_buf_printf(&query.sql, " FORMAT %s", preview->format);
    free(query.stored_columns);

    request_open_form(request, &query.sql, false);
    for (size_t i = 0; i < query.group_count; i++)
        attach_group(request, &query.groups[i], i);
    request_limit_reply(request, MAX_REPLY_SIZE);
    request_send(request, server_timeout(table->server), on_answer);
    return count;
}
