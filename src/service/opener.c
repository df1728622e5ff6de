#include "pubhouse/service/opener.h"

#include "pubhouse/service/settings.h"

#include <stdlib.h>

#define MAX_REASON_SIZE 700

struct ph_opener {
    ph_clients *clients;
    ph_reader *reader;

    const ph_message *message;
    enum {
        OPEN,
        NEEDS_SCHEMA,
        FETCHING,
        FAILED, /* see `error` */
    } state;
    ph_error error;
};

ph_opener *ph_opener_new(ph_clients *clients, ph_error *error)
{
    const ph_config *config = ph_clients_config(clients);
    ph_record_rules rules = ph_record_rules_of(config);
    ph_reader *reader = ph_reader_new(&rules, ph_max_unpacked(config->max_buffered_bytes), error);
    if (!reader)
        return NULL;
    ph_opener *opener = PH_NEW(ph_opener);
    opener->clients = clients;
    opener->reader = reader;
    return opener;
}

void ph_opener_free(ph_opener *opener)
{
    if (!opener)
        return;
    ph_reader_free(opener->reader);
    free(opener);
}

ph_reader *ph_opener_reader(const ph_opener *opener)
{
    return opener->reader;
}

static void try_opening(ph_opener *self)
{
    bool is_open = ph_reader_open(self->reader, self->message, SIZE_MAX) == PH_READER_OPEN;
    self->state = is_open ? OPEN : NEEDS_SCHEMA;
}

static void fail(ph_opener *self, const char *reason)
{
    ph_buf line = {0};
    ph_buf_add_printable(&line, ph_str_cut(ph_str_of(reason), MAX_REASON_SIZE));
    ph_fail(&self->error, "cannot fetch the schema: %s", ph_buf_text(&line));
    ph_buf_done(&line);
    self->state = FAILED;
}

static void on_revision(void *context, const ph_revision_answer *answer)
{
    ph_opener *self = context;
    ph_schema_store *schemas = ph_reader_schemas(self->reader);
    ph_schema_tag tag = ph_schema_tag_of(self->message);
    if (answer->kind == PH_REVISION_UNAVAILABLE) {
        fail(self, answer->error);
        return;
    }
    if (answer->kind == PH_REVISION_FOUND)
        ph_schema_store_add(schemas, &tag, answer->definition, answer->root_message);
    else
        ph_schema_store_add_missing(schemas, &tag, answer->error);
    try_opening(self);
}

static void fetch(ph_opener *self)
{
    ph_schema_tag tag = ph_schema_tag_of(self->message);
    ph_schema_port port = ph_clients_schema_port(self->clients);
    self->state = FETCHING;
    port.fetch(port.context, tag.name, tag.revision, on_revision, self);
}

static ph_ms step(void *context)
{
    ph_opener *self = context;
    if (self->state == NEEDS_SCHEMA)
        fetch(self);
    return self->state == OPEN || self->state == FAILED ? PH_ENDED : PH_NEVER;
}

static void go_on(void *context)
{
    (void)context;
}

static void refresh_schema(ph_schema_store *schemas, const ph_message *message)
{
    ph_schema_tag tag = ph_schema_tag_of(message);
    if (tag.name.size) {
        ph_schema_store_expire(schemas, ph_now());
        ph_schema_store_recall(schemas, &tag);
    }
}

bool ph_opener_open(ph_opener *opener, const ph_message *message)
{
    opener->message = message;
    if (message->attribute_count)
        refresh_schema(ph_reader_schemas(opener->reader), message);
    try_opening(opener);
    return opener->state == OPEN;
}

ph_task ph_opener_task(ph_opener *opener)
{
    return (ph_task){.context = opener, .step = step, .stop = go_on};
}

bool ph_opener_has_opened(const ph_opener *opener, ph_error *error)
{
    if (opener->state == OPEN)
        return true;
    *error = opener->error;
    return false;
}
