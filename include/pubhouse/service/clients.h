/* What the settings of one pipeline become: its clients, its tables and its rules for records.
 * Nothing here sends a request but the schema port. */
#pragma once

#include "pubhouse/clickhouse.h"
#include "pubhouse/config.h"
#include "pubhouse/pubsub.h"

typedef struct ph_clients ph_clients;

/* No client is open yet. The arguments must outlive it. Without `http` it makes a pool of its own
 * when a client is opened, so that a command which opens none does not set up libcurl. */
ph_clients *ph_clients_new(ph_loop *loop, ph_http *http, const ph_config *config);
/* The requests under way get no answer. Free first what was made from its clients. Takes NULL. */
void ph_clients_free(ph_clients *clients);
const ph_config *ph_clients_config(const ph_clients *clients);
ph_loop *ph_clients_loop(const ph_clients *clients);
/* Reads the secret files again, and warns of those that it cannot. */
void ph_clients_reload(ph_clients *clients);

/* ---- ClickHouse ---- */

/* A table that rows go to. For a name with placeholders it is an imagined one, which stands for all
 * that may be created. */
typedef struct {
    ph_table *table;
    const char *subject;     /* of findings: "table", "table events", "dead-letter table" */
    const ph_target *target; /* NULL for the dead-letter table */
} ph_destination;

PH_MUST_CHECK bool ph_clients_open_clickhouse(ph_clients *clients, ph_error *error);
/* These three are NULL unless that has succeeded. */
ph_clickhouse *ph_clients_clickhouse(const ph_clients *clients);
ph_server_in_use ph_clients_server(const ph_clients *clients);       /* also after a hang-up */
const ph_destination *ph_clients_targets(const ph_clients *clients); /* in the settings' order */
const ph_destination *ph_clients_dead_letters(const ph_clients *clients); /* or if there is none */

/* One of the tables that a name with placeholders stands for. A hang-up frees its handle,
 * but not its subject. */
ph_destination ph_clients_open_table(ph_clients *clients, const ph_target *target,
                                     const char *name);
void ph_clients_close_table(ph_clients *clients, ph_destination *destination);

/* The same, for `check`. All of it lasts until a hang-up. */
const ph_destination *ph_clients_keep_table(ph_clients *clients, const ph_target *target,
                                            const char *name);
/* The targets' own tables, then those that are kept, and then NULL. */
const ph_destination *ph_clients_table_at(const ph_clients *clients, size_t index);

void ph_clients_note_creation(ph_clients *clients);
uint64_t ph_clients_tables_created(const ph_clients *clients);

/* ---- Pub/Sub ---- */

/* A subscriber that is made from it has that many streams. */
PH_MUST_CHECK bool ph_clients_open_pubsub(ph_clients *clients, unsigned streams, ph_error *error);
/* These two are NULL unless that has succeeded. */
ph_pubsub *ph_clients_pubsub(const ph_clients *clients);
ph_publisher *ph_clients_publisher(const ph_clients *clients); /* or if there is no topic */
/* It opens Pub/Sub, if need be, when the first revision is asked for. */
ph_schema_port ph_clients_schema_port(ph_clients *clients);

/* Ends the requests to the tables, the topic and the schemas without an answer. No more may be
 * made. A subscriber goes on. */
void ph_clients_hang_up(ph_clients *clients);

/* When a target's batches close. The caller frees it. */
char *ph_batching_in_words(const ph_target *target);
