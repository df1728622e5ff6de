#include "look.h"

#include "catalog_query.h"

#include <stdlib.h>

enum {
    MOST_QUERIES = 2 /* for one group of tables, so that one which hangs does not stop them all */
};

struct look {
    struct look *next;
    ph_table *table;
    bool seeks_former; /* server, which may have taken an INSERT before a move */
    ph_outcome_fn *done;
    void *context;
};

struct look_query {
    struct request request;
    struct look_query *next;
    struct look_queue *queue;
    char *group;
    struct look *looks;
    struct catalog_query hashes;
};

static void free_looks(struct look *list)
{
    while (list) {
        struct look *first = list;
        list = first->next;
        free(first);
    }
}

void look_queue_done(struct look_queue *queue)
{
    free_looks(queue->waiting);
}

/* ---- A query ---- */

static void start_queries(struct look_queue *queue);

static ph_outcome judge(const struct look_query *self, ph_table *table)
{
    if (table_is_unchanged(table, &self->hashes.catalog, self->hashes.backend))
        return (ph_outcome){.kind = PH_DONE, .server = self->hashes.backend};
    return (ph_outcome){.kind = PH_TABLE_CHANGED};
}

/* `failure` is NULL if all that can be asked have answered. */
static void finish(struct look_query *self, const ph_outcome *failure)
{
    struct look_queue *queue = self->queue;
    for (const struct look *each = self->looks; each; each = each->next) {
        affinity_note_reply(&each->table->look.affinity, self->hashes.backend);
        ph_outcome outcome = failure ? *failure : judge(self, each->table);
        each->done(each->context, &outcome);
    }
    request_free(&self->request);
    start_queries(queue);
}

static void ask(struct look_query *self);

/* A shard that is down counts as last seen. What else goes wrong there is for a description to
 * sort out. */
static void on_answer(void *context, const struct reply *reply)
{
    struct look_query *self = context;
    struct catalog_query *hashes = &self->hashes;
    ph_outcome outcome = catalog_query_read(hashes, self->request.server, reply);
    if (outcome.kind == PH_INCOMPLETE)
        catalog_set_state(&hashes->catalog, hashes->cluster, ENTRY_UNREACHABLE);
    if (outcome.kind == PH_DONE || outcome.kind == PH_INCOMPLETE || outcome.kind == PH_TRY_AGAIN)
        ask(self);
    else
        finish(self, *hashes->cluster ? &(ph_outcome){.kind = PH_TABLE_CHANGED} : &outcome);
}

static void ask(struct look_query *self)
{
    const char *cluster = catalog_wanted_cluster(&self->hashes.catalog);
    if (cluster)
        catalog_query_send(&self->hashes, &self->request, cluster, CATALOG_ONLY_HASHES,
                           server_query_timeout(self->request.server), on_answer);
    else
        finish(self, NULL);
}

static void add_look(struct look_query *self, struct look *look)
{
    look->next = self->looks;
    self->looks = look;
    look->table->look.server = self->request.server;
    if (look->table->look.affinity.state == AFFINITY_LEAVING)
        self->request.affinity = look->table->look.affinity;
    const struct catalog *known = &look->table->catalog;
    for (const struct catalog_entry *each = known->entries; each; each = each->next)
        if (each->state != ENTRY_DENIED)
            catalog_want(&self->hashes.catalog, &each->id);
}

static void release(void *context)
{
    struct look_query *self = context;
    struct look_query **link = &self->queue->running;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    free_looks(self->looks);
    catalog_done(&self->hashes.catalog);
    free(self->group);
}

/* ---- The queue ---- */

/* Tables are grouped by their cluster, so that a slow shard delays no table that does without. */
static const char *group_of(const struct look *look)
{
    const struct catalog *known = &look->table->catalog;
    for (const struct catalog_entry *each = known->entries; each; each = each->next)
        if (table_id_is_on_shards(&each->id))
            return each->id.cluster;
    return "";
}

static struct server *server_of(const struct look *look)
{
    struct server *former = look->table->server->set->former;
    return look->seeks_former && former ? former : look->table->server;
}

static bool can_take(const struct look_query *query, const struct look *look)
{
    return query->request.server == server_of(look) && strcmp(query->group, group_of(look)) == 0;
}

static size_t count_queries(const struct look_queue *queue, const struct look *like)
{
    size_t count = 0;
    for (const struct look_query *each = queue->running; each; each = each->next)
        count += can_take(each, like);
    return count;
}

/* Takes all the waiting looks of the same group and server. */
static void start_query(struct look_queue *queue, const struct look *like)
{
    struct look_query *self = request_new(server_of(like), NULL, sizeof *self, release, NULL, NULL);
    self->queue = queue;
    self->group = ph_strdup(group_of(like));
    self->next = queue->running;
    queue->running = self;
    for (struct look **link = &queue->waiting; *link;) {
        struct look *look = *link;
        if (can_take(self, look)) {
            *link = look->next;
            add_look(self, look);
        } else {
            link = &look->next;
        }
    }
    ask(self);
}

static void start_queries(struct look_queue *queue)
{
    for (const struct look *each = queue->waiting; each;) {
        if (count_queries(queue, each) == MOST_QUERIES) {
            each = each->next;
        } else {
            start_query(queue, each);
            each = queue->waiting;
        }
    }
}

void look_run(void *handle, bool seeks_other_backend, ph_outcome_fn *done, void *context)
{
    ph_table *table = handle;
    struct look_queue *queue = table->look.queue;
    if (seeks_other_backend) {
        affinity_leave(&table->look.affinity);
        request_shift_turns(table->server);
    }
    struct look *look = PH_NEW(struct look);
    *look = (struct look){
        .next = queue->waiting,
        .table = table,
        .seeks_former = seeks_other_backend && table->look.server == table->server,
        .done = done,
        .context = context,
    };
    queue->waiting = look;
    start_queries(queue);
}
