#include "pubhouse/service/opener.h"

#include <stdlib.h>

/* The context of one target's port. */
struct port {
    ph_opener *opener;
    const ph_destination *destination; /* the only one, or the example */
    ph_listed_fn *listed;
    void *caller;
};

struct opening {
    struct opening *next;
    const struct port *port;
    ph_destination destination;
    ph_preflight *checks; /* NULL once it is open */
    ph_opened_fn *done;
    void *caller;
};

struct ph_opener {
    ph_clients *clients;
    ph_reporter reporter;
    struct port *ports; /* as the targets */
    struct opening *openings;
    size_t checked_count; /* of those, the ones whose checks are under way */
};

ph_open_table ph_open_table_of(ph_table *table)
{
    return (ph_open_table){
        .database = ph_table_settings_of(table)->database,
        .name = ph_table_settings_of(table)->name,
        .port = ph_table_port_of(table),
        .info = ph_table_info_of(table),
    };
}

/* Otherwise the handle from the start is opened again. */
static bool has_own_handle(const struct opening *opening)
{
    return ph_target_has_placeholders(opening->destination.target);
}

/* ---- The port ---- */

/* The tables that a dry run has imagined count as if they were there. */
static void on_listed(void *context, const ph_table_list *list, const ph_outcome *outcome)
{
    const struct port *port = context;
    if (!list) {
        port->listed(port->caller, NULL, outcome);
        return;
    }
    ph_table_list all = {.of_views = list->of_views};
    ph_buf_add_str(&all.tables, ph_buf_str(&list->tables));
    for (const struct opening *each = port->opener->openings; each; each = each->next) {
        const char *name = ph_table_settings_of(each->destination.table)->name;
        if (each->port == port && ph_table_is_imagined(each->destination.table))
            ph_buf_add(&all.tables, name, strlen(name) + 1);
    }
    port->listed(port->caller, &all, outcome);
    ph_buf_done(&all.tables);
}

static void list_tables(void *context, ph_listed_fn *done, void *caller)
{
    struct port *port = context;
    port->listed = done;
    port->caller = caller;
    ph_table_list_by_name(port->destination->table, &port->destination->target->name, on_listed,
                          port);
}

/* An error is for whoever has asked for the table. */
static void report_unless_error(void *context, const ph_finding *finding)
{
    const ph_opener *opener = context;
    if (finding->level != PH_LOG_ERROR)
        ph_report(opener->reporter, finding);
}

static void open_table(void *context, const char *name, bool creates, ph_opened_fn *done,
                       void *caller)
{
    const struct port *port = context;
    ph_opener *opener = port->opener;
    struct opening *opening = PH_NEW(struct opening);
    *opening = (struct opening){
        .next = opener->openings,
        .port = port,
        .destination = *port->destination,
        .done = done,
        .caller = caller,
    };
    if (has_own_handle(opening))
        opening->destination =
            ph_clients_open_table(opener->clients, port->destination->target, name);
    opening->checks =
        ph_preflight_open(opener->clients, &opening->destination, creates,
                          (ph_reporter){.found = report_unless_error, .context = opener});
    opener->openings = opening;
    opener->checked_count++;
}

static void remove_opening(ph_opener *opener, struct opening **link)
{
    struct opening *opening = *link;
    *link = opening->next;
    if (has_own_handle(opening))
        ph_clients_close_table(opener->clients, &opening->destination);
    free(opening);
}

static void close_table(void *context, const ph_table_port *table)
{
    ph_opener *opener = ((const struct port *)context)->opener;
    struct opening **link = &opener->openings;
    while (*link && (*link)->destination.table != table->context)
        link = &(*link)->next;
    if (*link)
        remove_opening(opener, link);
}

ph_finder_settings ph_opener_finder_settings(ph_opener *opener, size_t target)
{
    const ph_config *config = ph_clients_config(opener->clients);
    const ph_target *settings = &config->targets[target];
    if (!settings->create_table && !ph_target_has_placeholders(settings))
        return (ph_finder_settings){0};
    return (ph_finder_settings){
        .name = &settings->name,
        .database = settings->database,
        .dead_letter_table = ph_dead_letter_table_beside(config, settings),
        .creates = settings->create_table != NULL,
        .may_replicate = !ph_texts_equal(settings->create_table, PH_STANDARD_TABLE),
        .max_tables = config->max_tables,
        .port = {.context = &opener->ports[target],
                 .list = list_tables,
                 .open = open_table,
                 .close = close_table},
    };
}

/* ---- The checks ---- */

/* Returns whether it is open. */
static bool give_answer(ph_opener *opener, struct opening *opening)
{
    bool is_open = ph_preflight_has_passed(opening->checks);
    ph_open_table table = ph_open_table_of(opening->destination.table);
    opening->done(opening->caller, is_open ? &table : NULL, ph_preflight_failure(opening->checks));
    ph_preflight_free(opening->checks);
    opening->checks = NULL;
    opener->checked_count--;
    return is_open;
}

ph_ms ph_opener_step(ph_opener *opener)
{
    ph_ms wake_at = PH_NEVER;
    for (struct opening **link = &opener->openings; *link && opener->checked_count;) {
        struct opening *opening = *link;
        ph_task checks = opening->checks ? ph_preflight_task(opening->checks) : (ph_task){0};
        ph_ms due_at = checks.step ? checks.step(checks.context) : PH_NEVER;
        wake_at = PH_MIN(wake_at, due_at == PH_ENDED ? 0 : due_at);
        if (due_at == PH_ENDED && !give_answer(opener, opening))
            remove_opening(opener, link);
        else
            link = &opening->next;
    }
    return wake_at;
}

/* ---- The whole ---- */

ph_opener *ph_opener_new(ph_clients *clients, ph_reporter reporter)
{
    size_t count = ph_clients_config(clients)->target_count;
    ph_opener *opener = PH_NEW(ph_opener);
    *opener = (ph_opener){.clients = clients,
                          .reporter = reporter,
                          .ports = ph_alloc_zero(count, sizeof(struct port))};
    for (size_t i = 0; i < count; i++)
        opener->ports[i] =
            (struct port){.opener = opener, .destination = &ph_clients_targets(clients)[i]};
    return opener;
}

void ph_opener_free(ph_opener *opener)
{
    if (!opener)
        return;
    while (opener->openings) {
        struct opening *opening = opener->openings;
        opener->openings = opening->next;
        ph_preflight_free(opening->checks);
        if (has_own_handle(opening))
            free((void *)opening->destination.subject);
        free(opening);
    }
    free(opener->ports);
    free(opener);
}
