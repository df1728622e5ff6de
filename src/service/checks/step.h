/* A step of the checks before start-up, and what the steps share. */
#pragma once

#include "pubhouse/records/message_schema.h"
#include "pubhouse/service/clients.h"
#include "pubhouse/service/task.h"

/* What the steps have learnt of one table. */
struct checked_table {
    const ph_destination *destination;
    ph_table_name name; /* to list it by; all zero if that is not needed */
    bool is_listed;
    bool is_named;   /* by records, so that an error fails only those */
    bool is_missing; /* and is to be created */
    bool is_described;
    ph_converter *converter;
    ph_lookup_key key; /* what deduplicateMessages needs of it */
    bool can_look_up;
    bool has_error;
};

/* What a request to ClickHouse borrows until it is answered. */
struct table_request {
    ph_insert insert;
    ph_lookup lookup;
    ph_message message;
    const ph_message *messages[1];
    uint32_t record_number;
    bool is_found;
};

/* What the steps ask Pub/Sub with. Freeing these ends their requests. */
struct pubsub_requests {
    ph_publisher *publisher;
    ph_subscriber *subscriber;
    ph_budget budget;
    ph_ms nacked_by;
    ph_schema_client *schemas;
    char *schema_name;
    char *schema_revision;
    bool topic_is_json;
};

struct checks {
    ph_clients *clients;
    const ph_config *config;
    ph_reporter reporter; /* an error that it is told of sets `has_error`, here and in `table` */
    bool has_error;
    struct checked_table *table; /* that the step is about, or NULL */

    struct table_request request;
    struct pubsub_requests pubsub;
    bool is_answered;
    ph_outcome answer;
    ph_table_list listed; /* by the latest answer */

    /* What the caller has asked for besides findings. */
    void (*show_columns)(void *context, const char *subject, const ph_schema *schema,
                         const ph_row_layout *layout);
    void *caller;
    ph_message_schema **topic_schema;
};

/* Its members are called in this order, and each may be NULL. */
struct step {
    bool (*applies)(const struct checks *checks);
    /* Sends a request, which ends in checks_take_answer(). It is called again if the server may be
     * waking. */
    void (*ask)(struct checks *checks);
    /* For a step that sends none: when to call it again, or PH_ENDED. */
    ph_ms (*wait)(struct checks *checks);
    void (*judge)(struct checks *checks);
    bool waits_out_outages; /* `ask` is called again after any error that may pass */
};

static inline void checks_take_answer(void *context, const ph_outcome *outcome)
{
    struct checks *checks = context;
    checks->answer = *outcome;
    checks->is_answered = true;
}

static inline void checks_report(const struct checks *checks, ph_log_level level,
                                 const char *subject, const char *problem, const char *fix)
{
    ph_report_finding(checks->reporter, level, subject, problem, fix);
}

/* Whether the table in hand is the imagined table of a name with placeholders. */
static inline bool checks_have_example(const struct checks *checks)
{
    const ph_destination *destination = checks->table->destination;
    const ph_target *target = destination->target;
    return target && ph_target_has_placeholders(target) &&
           destination == &ph_clients_targets(checks->clients)[target - checks->config->targets];
}

#define REFUSED_TABLE "a record that names it is a dead letter"

/* For `check`, which goes on after an error unless the server has not answered. */
static inline bool checks_may_reach_server(const struct checks *checks)
{
    const ph_clickhouse *client = ph_clients_clickhouse(checks->clients);
    bool is_first = checks->table->destination->target == checks->config->targets;
    return !ph_clickhouse_needs_choice(client) && (is_first || ph_clickhouse_version(client));
}

static inline bool checks_have_no_error(const struct checks *checks)
{
    return !checks->has_error;
}
