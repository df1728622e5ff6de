#include "search.h"

#include "codes.h"
#include "ddl.h"
#include "job.h"
#include "row_format.h"

#include <stdlib.h>

#define ROWS "pubhouse_rows"

typedef struct {
    job job;
    ph_search search;
    ph_error reason; /* for the rows that are found */
    curl_mime *form;
    ph_buf header;
    ph_str unsent; /* of the header, or of the row before `next_row` */
    size_t next_row;
    ph_outcome_fn *done;
    void *context;
} search_job;

/* ---- The constraint ---- */

static ddl_constraint constraint_of(const ph_table *table, size_t index)
{
    const catalog_entry *store = table->path.store;
    if (!store || table->path.has_shards)
        return (ddl_constraint){0};
    row_reader reader = {.rest = ph_buf_str(&store->definitions)};
    return ddl_check_constraint(catalog_read_definition(&reader).create, index);
}

/* By its text, which an ALTER cannot give another meaning, unlike its place in the list. */
static uint64_t identity_of(ddl_constraint constraint)
{
    return ph_hash(constraint.condition, 0) | 1;
}

/* The query cannot compute a column as the table does, nor repeat what rand() or now() gave. */
static bool reads_only_plain_columns(const ph_schema *schema, ph_str condition)
{
    ph_buf computed = {0};
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++)
        if (each->kind != PH_COLUMN_PLAIN)
            ph_buf_add(&computed, each->name, strlen(each->name) + 1);
    bool is_plain = !ddl_varies(condition, &computed);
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
    ddl_constraint each;
    for (size_t i = 0; (each = constraint_of(table, i)).condition.size; i++)
        if (is_quoted_in(error, each.condition))
            return reads_only_plain_columns(&table->info.schema, each.condition) ? identity_of(each)
                                                                                 : 0;
    return 0;
}

static ddl_constraint find_constraint(const ph_table *table, uint64_t identity)
{
    ddl_constraint each;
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
                 PH_TEXT("table", self->table->settings.name),
                 PH_TEXT("error", outcome.error.text));
    task->done(task->context, &outcome);
    job_free(self);
}

/* ---- The question ---- */

static size_t read_rows(char *out, size_t one, size_t room, void *context)
{
    (void)one;
    search_job *task = context;
    const ph_insert *insert = &task->search.insert;
    size_t skip = insert->layout->bitmap_size;
    size_t size = 0;
    while (size < room && (task->unsent.size || task->next_row < insert->count)) {
        if (!task->unsent.size) {
            ph_str row = insert->rows[task->next_row++];
            task->unsent = (ph_str){row.data + skip, row.size - skip};
        }
        size_t part = PH_MIN(room - size, task->unsent.size);
        memcpy(out + size, task->unsent.data, part);
        task->unsent = (ph_str){task->unsent.data + part, task->unsent.size - part};
        size += part;
    }
    return size;
}

static curl_mimepart *add_part(search_job *task, const char *name)
{
    curl_mimepart *part = ph_must(curl_mime_addpart(task->form));
    curl_mime_name(part, name);
    return part;
}

/* In the form and not in the URL, which a wide table's would make too long. */
static void add_structure(search_job *task)
{
    const ph_insert *insert = &task->search.insert;
    ph_buf structure = {0};
    row_format_add_structure(&structure, insert);
    curl_mime_data(add_part(task, ROWS "_structure"), ph_buf_text(&structure), structure.size);
    curl_mime_data(add_part(task, ROWS "_format"), row_format_name(insert), CURL_ZERO_TERMINATED);
    ph_buf_done(&structure);
}

static void attach_rows(search_job *task, ph_request *request)
{
    const ph_insert *insert = &task->search.insert;
    row_format_add_header(&task->header, insert);
    task->unsent = ph_buf_str(&task->header);
    size_t size = task->header.size;
    for (size_t i = 0; i < insert->count; i++)
        size += insert->rows[i].size - insert->layout->bitmap_size;

    task->form = ph_must(curl_mime_init(ph_request_curl(request)));
    add_structure(task);
    curl_mimepart *part = add_part(task, ROWS);
    curl_mime_filename(part, ROWS);
    curl_mime_data_cb(part, (curl_off_t)size, read_rows, NULL, NULL, task);
    curl_easy_setopt(ph_request_curl(request), CURLOPT_MIMEPOST, task->form);
}

/* One thread keeps the rows in their order. */
static void set_statement(job *self, const ph_row_layout *layout, ph_str condition)
{
    const ph_pairs *extra = &self->client->settings.extra;
    for (size_t i = 0; i < extra->count; i++)
        job_require(self, extra->pairs[i].name, extra->pairs[i].value);
    job_force_all(self, FOR_INSERT | FOR_SELECT);
    job_set_row_settings(self, layout);
    job_require(self, "max_threads", "1");
    job_parameter(self, "wait_end_of_query", "1");

    ph_buf sql = {0};
    ph_buf_printf(&sql, "SELECT toUInt8(ifNull((%.*s) = 0, 0)) FROM " ROWS " FORMAT RowBinary",
                  (int)condition.size, condition.data);
    job_add_settings_clause(self, &sql);
    sql_make_unique(&sql);
    job_parameter(self, "query", ph_buf_text(&sql));
    ph_buf_done(&sql);
}

/* In the server's own words, but for the values. */
static void write_reason(search_job *task, ddl_constraint constraint)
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
    search_job *task = (search_job *)self;
    curl_mime_free(task->form);
    ph_buf_done(&task->header);
}

void ph_table_search(ph_table *table, const ph_search *search, ph_outcome_fn *done, void *context)
{
    ddl_constraint constraint = find_constraint(table, search->failure->constraint);
    if (!constraint.condition.size) {
        done(context, &(ph_outcome){PH_TABLE_CHANGED, .error = {"the constraint is gone"}});
        return;
    }
    search_job *task = job_new(sizeof *task, table);
    task->job.release = release;
    task->search = *search;
    task->done = done;
    task->context = context;
    write_reason(task, constraint);
    set_statement(&task->job, search->insert.layout, constraint.condition);
    ph_request *request = job_request(&task->job);
    attach_rows(task, request);
    ph_request_limit_body(request, search->insert.count + PH_MIB);
    job_send(&task->job, client_timeout(table->client), on_answer);
}
