#include "search.h"

#include "codes.h"
#include "pubhouse/sql/query.h"

#define CONDITION_MARK ". Expression: ("

struct search {
    struct request request;
    ph_table *table;
    ph_search search;
    ph_error reason; /* for the rows that are found */
};

/* ---- The constraint ---- */

/* The definition whose constraints can be searched for, or NULL. */
static const struct definition *definition_of(const ph_table *table)
{
    const struct write_path *path = &table->path;
    return path->store && !path->has_shards ? path->store->definitions : NULL;
}

/* By its text, which an ALTER cannot give another meaning, unlike its place in the list. */
static uint64_t identity_of(ph_str condition)
{
    return ph_hash(condition, 0) | 1;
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
    const char *mark = ph_str_find(error, CONDITION_MARK);
    if (!mark)
        return false;
    ph_str rest = ph_str_between(mark + strlen(CONDITION_MARK), error.data + error.size);
    return ph_str_take_prefix(&rest, condition) &&
           ph_str_starts_with(rest, PH_STR("). Column values"));
}

uint64_t search_constraint_in(const ph_table *table, ph_str error)
{
    const struct definition *definition = definition_of(table);
    for (size_t i = 0; definition && i < definition->constraint_count; i++) {
        ph_str condition = definition->constraints[i].condition;
        if (is_quoted_in(error, condition) &&
            reads_only_plain_columns(&table->info.schema, condition))
            return identity_of(condition);
    }
    return 0;
}

static const ph_ddl_constraint *find_constraint(const ph_table *table, uint64_t identity)
{
    const struct definition *definition = definition_of(table);
    for (size_t i = 0; definition && i < definition->constraint_count; i++)
        if (identity_of(definition->constraints[i].condition) == identity)
            return &definition->constraints[i];
    return NULL;
}

/* ---- The query ---- */

/* A byte for each row. It counts only if it agrees with the INSERT about the row that it named. */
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

static void on_answer(void *context, const struct reply *reply)
{
    struct search *self = context;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && read_answer(&self->search, reply->http.body))
        outcome = (ph_outcome){
            .kind = PH_ROWS_REJECTED, .code = CODE_VIOLATED_CONSTRAINT, .error = self->reason};
    else
        ph_debug("cannot search for the rows that violate a constraint", table_field(self->table),
                 PH_ERROR(&outcome.error));
    request_finish(&self->request, &outcome);
}

/* In the server's own words, but for the values. */
static void write_reason(struct search *self, const ph_ddl_constraint *constraint)
{
    ph_str condition = ph_str_cut(constraint->condition, 400);
    ph_fail(&self->reason,
            "Code: %d. Constraint %.*s for table %s is violated. Expression: (%.*s)."
            " (VIOLATED_CONSTRAINT)",
            CODE_VIOLATED_CONSTRAINT, (int)constraint->name.size, constraint->name.data,
            self->table->in_sql, (int)condition.size, condition.data);
}

void search_run(void *table, const ph_search *search, ph_outcome_fn *done, void *context)
{
    const ph_ddl_constraint *constraint = find_constraint(table, search->failure->constraint);
    if (!constraint) {
        done(context,
             &(ph_outcome){.kind = PH_TABLE_CHANGED, .error = {.text = "the constraint is gone"}});
        return;
    }
    struct search *self = table_request(table, sizeof *self, NULL, done, context);
    self->table = table;
    self->search = *search;
    write_reason(self, constraint);

    ph_buf sql = {0};
    ph_buf_printf(&sql,
                  "SELECT toUInt8(ifNull((%.*s) = 0, 0)) FROM " EXTERNAL_ROWS " FORMAT RowBinary",
                  (int)constraint->condition.size, constraint->condition.data);
    request_open_with_rows(&self->request, &sql, &self->search.insert);
    request_limit_reply(&self->request, search->insert.count + PH_MIB);
    request_send(&self->request, server_timeout(self->request.server), on_answer);
}
