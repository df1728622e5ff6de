/* Has the server print rows without storing them.
 *
 * They go as external data, since format() needs a grant and input() an INSERT. External data has
 * no DEFAULTs, so rows that omit the same columns make one table, and the query computes the rest.
 * It is a union, ordered by the rows' numbers, of parts such as:
 *
 *     WITH _CAST((a + 1), 'UInt8') AS b SELECT pubhouse_row, a, b FROM pubhouse_0
 */
#include "defaults.h"
#include "job.h"

#include <endian.h>
#include <stdlib.h>

#define ROW_NUMBER "pubhouse_row"
#define MAX_REPLY_SIZE (256 * PH_MIB)
#define ENOUGH_SQL (32 * PH_KIB) /* a form's field may have 128 KiB */

enum {
    MAX_GROUPS = 32
};

/* Rows that omit the same columns. */
typedef struct {
    const uint8_t *omitted; /* their bitmap */
    ph_buf data;
} group;

typedef struct {
    job job;
    ph_preview preview;
    group groups[MAX_GROUPS];
    size_t group_count;
    curl_mime *form;
    ph_outcome_fn *done;
    void *context;
} preview_job;

/* ---- The query ---- */

static bool has_cell(const ph_row_layout *layout, const group *rows, size_t index)
{
    return layout->bitmap_size == 0 || !(rows->omitted[index / 8] >> index % 8 & 1);
}

static bool is_sent(const ph_row_layout *layout, const group *rows, const char *name)
{
    for (size_t i = 0; i < layout->count; i++)
        if (strcmp(layout->columns[i].name, name) == 0)
            return has_cell(layout, rows, i);
    return false;
}

static void add_stored_columns(ph_buf *sql, const ph_schema *schema)
{
    const char *separator = "";
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++) {
        if (each->kind == PH_COLUMN_EPHEMERAL || each->kind == PH_COLUMN_ALIAS)
            continue;
        ph_sql_add(sql, separator);
        ph_sql_add_name(sql, each->name);
        separator = ", ";
    }
}

/* In a subquery, since the WITH of a union's first SELECT would hold for the others too. */
static void add_select(ph_buf *sql, const preview_job *task, size_t index)
{
    const ph_schema *schema = &task->job.table->info.schema;
    const char *separator = "WITH ";
    ph_sql_add(sql, index ? " UNION ALL SELECT * FROM (" : "SELECT * FROM (");
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++) {
        if (is_sent(task->preview.layout, &task->groups[index], each->name))
            continue;
        ph_sql_add(sql, separator);
        defaults_add_value(sql, each);
        ph_sql_add(sql, " AS ");
        ph_sql_add_name(sql, each->name);
        separator = ", ";
    }
    ph_sql_add(sql, " SELECT " ROW_NUMBER ", ");
    add_stored_columns(sql, schema);
    ph_buf_printf(sql, " FROM pubhouse_%zu)", index);
}

/* Puts rows in their groups, and adds a SELECT for each group. Returns how many rows fit. */
static size_t group_rows(preview_job *task, ph_buf *sql)
{
    size_t bitmap_size = task->preview.layout->bitmap_size;
    for (size_t number = 0; number < task->preview.count; number++) {
        ph_str row = task->preview.rows[number];
        size_t index = 0;
        while (index < task->group_count &&
               memcmp(task->groups[index].omitted, row.data, bitmap_size) != 0)
            index++;
        if (index == task->group_count) {
            if (index == MAX_GROUPS || (index > 0 && sql->size > ENOUGH_SQL))
                return number;
            task->groups[task->group_count++].omitted = (const uint8_t *)row.data;
            add_select(sql, task, index);
        }
        ph_buf *data = &task->groups[index].data;
        ph_buf_add(data, &(uint64_t){htole64(number)}, sizeof(uint64_t));
        ph_buf_add(data, row.data + bitmap_size, row.size - bitmap_size);
    }
    return task->preview.count;
}

/* ---- The request ---- */

static curl_mimepart *add_part(preview_job *task, const char *name, ph_str content)
{
    curl_mimepart *part = ph_must(curl_mime_addpart(task->form));
    curl_mime_name(part, name);
    curl_mime_data(part, content.data, content.size);
    return part;
}

static void attach_group(preview_job *task, size_t index)
{
    const ph_row_layout *layout = task->preview.layout;
    group *rows = &task->groups[index];
    ph_buf structure = {0};
    ph_sql_add(&structure, ROW_NUMBER " UInt64");
    for (size_t i = 0; i < layout->count; i++) {
        if (!has_cell(layout, rows, i))
            continue;
        ph_sql_add(&structure, ", ");
        ph_sql_add_name(&structure, layout->columns[i].name);
        ph_buf_printf(&structure, " %s", layout->columns[i].type);
    }
    char *names[] = {ph_format("pubhouse_%zu_structure", index),
                     ph_format("pubhouse_%zu_format", index), ph_format("pubhouse_%zu", index)};
    add_part(task, names[0], ph_buf_str(&structure));
    add_part(task, names[1], PH_STR("RowBinary"));
    curl_mime_filename(add_part(task, names[2], ph_buf_str(&rows->data)), names[2]);
    for (size_t i = 0; i < PH_COUNT(names); i++)
        free(names[i]);
    ph_buf_done(&structure);
    ph_buf_done(&rows->data);
}

static void set_settings(job *self, const ph_row_layout *layout)
{
    job_parameter(self, "wait_end_of_query", "1");
    job_force_all(self, FOR_SELECT);
    job_set_row_settings(self, layout);
}

static void on_answer(job *self, const server_reply *reply)
{
    preview_job *task = (preview_job *)self;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE)
        ph_buf_add_str(task->preview.text, reply->http.body);
    task->done(task->context, &outcome);
    job_free(self);
}

static void release(job *self)
{
    curl_mime_free(((preview_job *)self)->form);
}

size_t ph_table_preview(ph_table *table, const ph_preview *preview, ph_outcome_fn *done,
                        void *context)
{
    preview_job *task = job_new(sizeof *task, table);
    task->job.release = release;
    task->preview = *preview;
    task->done = done;
    task->context = context;
    set_settings(&task->job, preview->layout);

    ph_buf sql = {0};
    ph_sql_add(&sql, "SELECT ");
    add_stored_columns(&sql, &table->info.schema);
    ph_sql_add(&sql, " FROM (");
    size_t count = group_rows(task, &sql);
    ph_sql_add(&sql, ") ORDER BY " ROW_NUMBER);
    job_add_settings_clause(&task->job, &sql);
    ph_buf_printf(&sql, " FORMAT %s", preview->format);
    sql_make_unique(&sql);

    ph_request *request = job_request(&task->job);
    task->form = ph_must(curl_mime_init(ph_request_curl(request)));
    add_part(task, "query", ph_buf_str(&sql));
    ph_buf_done(&sql);
    for (size_t i = 0; i < task->group_count; i++)
        attach_group(task, i);
    curl_easy_setopt(ph_request_curl(request), CURLOPT_MIMEPOST, task->form);
    ph_request_limit_body(request, MAX_REPLY_SIZE);
    job_send(&task->job, client_timeout(table->client), on_answer);
    return count;
}
