#include "look.h"

#include "catalog_query.h"

#define TIME_TO_REMAKE_VIEW (5 * PH_SECOND)

enum {
    MOST_QUERIES = 2 /* for one cluster's tables, so that one which hangs does not stop them all */
};

typedef struct look look;
struct look {
    look *next;
    ph_table *table;
    ph_outcome_fn *done;
    void *context;
};

typedef struct {
    job job;
    char *group;
    look *looks;
    table_catalog catalog;
    const char *cluster; /* the one that is being asked */
    uint64_t server;     /* that has answered for its own tables */
} look_job;

void looks_free(look *list)
{
    for (look *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

static void release(job *self)
{
    look_job *task = (look_job *)self;
    looks_free(task->looks);
    catalog_done(&task->catalog);
    free(task->group);
}

bool job_is_look(const job *self)
{
    return self->release == release;
}

/* ---- The answer ---- */

static void start_queries(ph_clickhouse *client);

void look_wait_for_view(ph_table *table)
{
    if (!table->waits_for_view_until)
        table->waits_for_view_until = ph_now() + TIME_TO_REMAKE_VIEW;
}

static bool is_unchanged(const ph_table *table, const table_catalog *present)
{
    for (const catalog_entry *known = table->catalog.entries; known; known = known->next) {
        const catalog_entry *entry = catalog_find(present, known);
        if (known->state == ENTRY_DENIED)
            continue;
        if (!entry || !history_has(&table->history, entry) ||
            (entry->is_missing_somewhere && !known->is_missing_somewhere))
            return false;
    }
    return !table->waits_for_view_until;
}

static ph_outcome judge(const look_job *task, ph_table *table)
{
    if (is_unchanged(table, &task->catalog))
        return (ph_outcome){.kind = PH_DONE, .server = task->server};
    table->changed_server = task->server;
    if (history_misses_asked_table(&table->history, &task->catalog))
        look_wait_for_view(table); /* it may be back before the table is described */
    return (ph_outcome){.kind = PH_TABLE_CHANGED};
}

/* `failure` is NULL if all that can be asked have answered. */
static void finish(look_job *task, const ph_outcome *failure)
{
    ph_clickhouse *client = task->job.client;
    for (const look *each = task->looks; each; each = each->next) {
        route_note_reply(&each->table->looks, task->server);
        ph_outcome outcome = failure ? *failure : judge(task, each->table);
        each->done(each->context, &outcome);
    }
    job_free(&task->job);
    start_queries(client);
}

static void ask(look_job *task);

/* A shard that is down counts as last seen. What else goes wrong there is for a description to
 * sort out. */
static void on_answer(job *self, const server_reply *reply)
{
    look_job *task = (look_job *)self;
    ph_outcome outcome = catalog_query_read(self, &task->catalog, task->cluster, reply);
    if (!*task->cluster)
        task->server = outcome.server;
    if (outcome.kind == PH_INCOMPLETE)
        catalog_set_state(&task->catalog, task->cluster, ENTRY_UNREACHABLE);
    if (outcome.kind == PH_DONE || outcome.kind == PH_INCOMPLETE || outcome.kind == PH_TRY_AGAIN)
        ask(task);
    else
        finish(task, *task->cluster ? &(ph_outcome){.kind = PH_TABLE_CHANGED} : &outcome);
}

/* ---- The question ---- */

static void ask(look_job *task)
{
    task->cluster = catalog_wanted_cluster(&task->catalog);
    if (!task->cluster) {
        finish(task, NULL);
        return;
    }
    catalog_query_send(&task->job, &task->catalog, task->cluster, ONLY_HASHES,
                       client_query_timeout(task->job.client), on_answer);
}

/* Tables are grouped by their cluster, so that a slow shard delays no table that does without. */
static const char *group_of(const ph_table *table)
{
    for (const catalog_entry *each = table->catalog.entries; each; each = each->next)
        if (*each->cluster)
            return each->cluster;
    return "";
}

static size_t count_queries(const ph_clickhouse *client, const char *group)
{
    size_t count = 0;
    for (const job *each = client->jobs; each; each = each->next)
        count += job_is_look(each) && strcmp(((const look_job *)each)->group, group) == 0;
    return count;
}

static void add_look(look_job *task, look *wanted)
{
    wanted->next = task->looks;
    task->looks = wanted;
    if (wanted->table->looks.state == ROUTE_LEAVING)
        task->job.route = wanted->table->looks;
    for (const catalog_entry *each = wanted->table->catalog.entries; each; each = each->next)
        if (each->state != ENTRY_DENIED)
            catalog_get(&task->catalog, each->cluster, ph_str_of(each->database),
                        ph_str_of(each->name));
}

/* Takes all the waiting looks of the table's group. */
static void start_query(ph_table *table)
{
    look_job *task = job_new(sizeof *task, table);
    task->job.release = release;
    task->group = ph_strdup(group_of(table));
    for (look **link = &table->client->looks, *each; (each = *link);) {
        if (strcmp(group_of(each->table), task->group) == 0) {
            *link = each->next;
            add_look(task, each);
        } else {
            link = &each->next;
        }
    }
    ask(task);
}

static void start_queries(ph_clickhouse *client)
{
    for (const look *each = client->looks; each;) {
        if (count_queries(client, group_of(each->table)) == MOST_QUERIES) {
            each = each->next;
        } else {
            start_query(each->table);
            each = client->looks;
        }
    }
}

void ph_table_look(ph_table *table, bool seeks_other_server, ph_outcome_fn *done, void *context)
{
    ph_clickhouse *client = table->client;
    if (seeks_other_server) {
        route_leave_server(&table->looks);
        job_shift_turns(table);
    }
    look *wanted = PH_NEW(look);
    *wanted = (look){client->looks, table, done, context};
    client->looks = wanted;
    start_queries(client);
}
