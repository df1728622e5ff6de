#include "search.h"

#include "codes.h"
#include "external_rows.h"
#include "pubhouse/sql/ddl.h"

#include <stdlib.h>

typedef struct {
    job job;
    ph_search search;
    ph_error reason; /* for the rows that are found */
    external_rows rows;
    ph_outcome_fn *done;
    void *context;
} search_job;

/* ---- The constraint ---- */

static ph_ddl_constraint constraint_of(const ph_table *table, size_t index)
{
    const catalog_entry *store = table->path.store;
    if (!store || table->path.has_shards)
        return (ph_ddl_constraint){0};
    row_reader reader = {.rest = ph_buf_str(&store->definitions)};
    return ph_ddl_check_constraint(catalog_read_definition(&reader).create, index);
}

/* By its text, which an ALTER cannot give another meaning, unlike its place in the list. */
static uint64_t identity_of(ph_ddl_constraint constraint)
{
    return ph_hash(constraint.condition, 0) | 1;
}

/* The query cannot compute a column as the table does, nor repeat what rand() or now() gave. */
static bool reads_only_plain_columns(const ph_schema *schema, ph_str condition)
{
    ph_buf computed = {0};
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++)
        if (each->kind != PH_COLUMN_PLAIN)
            ph_names_add(&computed, each->name);
    bool is_plain = !ph_ddl_varies(condition, &computed);
    ph_buf_done(&computed);
    return is_plain;
}

/* The server quotes the condition before any value. */
static bool is_quoted_in(ph_str error, ph_str condition)
{
    static const char label[] = ". Expression: (";
    const char *at = memmem(error.data, error.size, label, strlen(label));
    char *quoted = ph_format("%s%.*s). Column values", label, (int)condition.size, condition.data);
    size_t size = strlen(quoted);
    bool matches =
        at && size <= error.size - (size_t)(at - error.data) && !memcmp(at, quoted, size);
    free(quoted);
    return matches;
}

uint64_t searchable_constraint(const ph_table *table, ph_str error)
{
    ph_ddl_constraint each;
    for (size_t i = 0; (each = constraint_of(table, i)).condition.size; i++)
        if (is_quoted_in(error, each.condition))
            return reads_only_plain_columns(&table->info.schema, each.condition) ? identity_of(each)
                                                                                 : 0;
    return 0;
}

static ph_ddl_constraint find_constraint(const ph_table *table, uint64_t identity)
{
    ph_ddl_constraint each;
    for (size_t i = 0; (each = constraint_of(table, i)).condition.size; i++)
        if (identity_of(each) == identity)
            break;
    return each;
}

/* ---- The answer ---- */

/* A byte for each row. It counts only if it agrees with the INSERT about the row that this named.
 */
static bool read_answer(const ph_search *search, ph_str bytes)
{
    size_t named = search->failure->row;
    if (bytes.size != search->insert.count || named == 0 || named > bytes.size ||
        memchr(bytes.data, 1, bytes.size) != bytes.data + named - 1)
        return false;
    for (size_t i = 0; i < bytes.size; i++)
        search->violates[i] = bytes.data[i] == 1;
    return true;
}

static void on_answer(job *self, const server_reply *reply)
{
    search_job *task = (search_job *)self;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && read_answer(&task->search, reply->http.body))
        outcome =
            (ph_outcome){PH_ROWS_REJECTED, .code = CODE_VIOLATED_CONSTRAINT, .error = task->reason};
    else
        ph_debug("cannot search for the rows that violate a constraint",
                 PH_TEXT("table", self->table->settings.name), PH_ERROR(&outcome.error));
    task->done(task->context, &outcome);
    job_free(self);
}

/* ---- The question ---- */

/* In the server's own words, but for the values. */
static void write_reason(search_job *task, ph_ddl_constraint constraint)
{
    ph_str condition = ph_str_cut(constraint.condition, 400);
    ph_fail(&task->reason,
            "Code: %d. Constraint %.*s for table %s is violated. Expression: (%.*s)."
            " (VIOLATED_CONSTRAINT)",
            CODE_VIOLATED_CONSTRAINT, (int)constraint.name.size, constraint.name.data,
            task->job.table->quoted, (int)condition.size, condition.data);
}

static void release(job *self)
{
    external_rows_done(&((search_job *)self)->rows);
}

void ph_table_search(ph_table *table, const ph_search *search, ph_outcome_fn *done, void *context)
{
    ph_ddl_constraint constraint = find_constraint(table, search->failure->constraint);
    if (!constraint.condition.size) {
        done(context, &(ph_outcome){PH_TABLE_CHANGED, .error = {.text = "the constraint is gone"}});
        return;
    }
    search_job *task = job_new(sizeof *task, table);
    task->job.release = release;
    task->search = *search;
    task->done = done;
    task->context = context;
    write_reason(task, constraint);
    ph_buf sql = {0};
    ph_buf_printf(&sql,
                  "SELECT toUInt8(ifNull((%.*s) = 0, 0)) FROM " EXTERNAL_ROWS " FORMAT RowBinary",
                  (int)constraint.condition.size, constraint.condition.data);
    ph_request *request = external_rows_query(&task->rows, &task->job, &search->insert, &sql);
    ph_request_limit_body(request, search->insert.count + PH_MIB);
    job_send(&task->job, client_timeout(table->client), on_answer);
}
