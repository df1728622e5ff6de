/* How the pipeline reaches the world. Each port is a table of functions, which the commands
 * connect to the real services and the simulation to its models.
 *
 * A request is one attempt. It is answered once, during the call or later, by calling `done` with
 * `caller`. The pipeline only takes note of an answer, and acts on it in its next step. */
#pragma once

#include "pubhouse/ports/delivery.h"
#include "pubhouse/ports/storage.h"
#include "pubhouse/records/settings.h"

typedef struct {
    void *context;
    ph_ms (*now)(void *context);
    ph_ms (*wall_now)(void *context);
} ph_clock_port;

typedef struct {
    void *context;
    /* `unconfirmed_since` is when the oldest INSERT began that a look has yet to follow, or
     * PH_NEVER. A server that is met for the first time may have changed since. */
    void (*describe)(void *context, ph_ms unconfirmed_since, ph_described_fn *done, void *caller);
    /* PH_DONE if all is as it was last described, or PH_TABLE_CHANGED. It costs far less.
     * `seeks_other_server`: the latest look has reached one that the caller does not wait for. */
    void (*look)(void *context, bool seeks_other_server, ph_outcome_fn *done, void *caller);
    void (*insert)(void *context, const ph_insert *insert, ph_outcome_fn *done, void *caller);
    void (*look_up)(void *context, const ph_lookup *lookup, ph_outcome_fn *done, void *caller);
    void (*search)(void *context, const ph_search *search, ph_outcome_fn *done, void *caller);
    /* Runs the views' queries on the rows, and stores nothing. PH_VIEW_REJECTED if one throws, and
     * PH_DONE if none does that can be tried. */
    void (*try_views)(void *context, const ph_insert *rows, ph_outcome_fn *done, void *caller);
    /* Those that the table has by then stay as they are. It does not borrow `columns`. */
    void (*add_columns)(void *context, const ph_schema *columns, ph_outcome_fn *done, void *caller);
    /* The requests under way that borrow rows or messages get no answer. */
    void (*cancel)(void *context);
} ph_table_port;

/* A table that has passed the checks of a start-up. */
typedef struct {
    const char *database;
    const char *name;
    ph_table_port port;
    const ph_table_info *info; /* as it is then */
} ph_open_table;

/* `table` is NULL unless the outcome is PH_DONE. What it points to lasts until it is closed. */
typedef void ph_opened_fn(void *context, const ph_open_table *table, const ph_outcome *outcome);

/* The tables that one name of the settings stands for. */
typedef struct {
    void *context;
    void (*list)(void *context, ph_listed_fn *done, void *caller);
    void (*open)(void *context, const char *name, bool creates, ph_opened_fn *done, void *caller);
    /* No request of its port may be under way. */
    void (*close)(void *context, const ph_table_port *table);
} ph_opener_port;

typedef struct {
    void *context;
    void (*publish)(void *context, const ph_dead_letter *dead_letters, size_t count,
                    ph_outcome_fn *done, void *caller);
} ph_topic_port;

/* The acks of one ordering key come in the order that they must keep. */
typedef void ph_ack_fn(void *context, ph_str ack_id, ph_str ordering_key);

/* Where messages come from: a subscription, the dead-letter table or files. A source needs only
 * `ack`. What it lacks of the rest is zero. */
typedef struct {
    void *context;
    /* Each of the message's records is stored, dropped, in a stored dead letter, or `failed`. */
    ph_ack_fn *ack;
    /* For an id whose message has come again under another, so that it may well be refused, and
     * need not be answered at all. Without it, each id gets `ack`. */
    ph_ack_fn *ack_superseded;

    /* Makes the leases end in `seconds`; 0 is a nack. `done` may be NULL. */
    void (*lease)(void *context, const ph_str *ack_ids, size_t count, unsigned seconds,
                  ph_leased_fn *done, void *caller);
    unsigned ack_deadline_seconds;

    void (*set_pulling)(void *context, bool pulling);
    /* Streams have flow-control windows; see ph_pipeline_open_stream(). */
    void (*reopen)(void *context, unsigned stream);
    unsigned streams;

    /* For a replay, whose source keeps its failed messages as dead letters. It comes before `ack`,
     * for each ack id. The source's dead letter `is_outdated` if a second replay of it could repeat
     * a row. Only then does `failure` go to the pipeline's dead-letter table, if that has one. */
    void (*failed)(void *context, ph_str ack_id, const ph_dead_letter *failure, bool is_outdated);

    /* For a load. Adds where a message is, as printable text. */
    void (*add_place)(void *context, ph_str ack_id, ph_buf *out);
    /* For one under deduplicateMessages: what stands, in any run, for the file that all messages in
     * flight are from. No lease keeps a later run from overtaking an INSERT of one that was killed,
     * so a table's lookups and INSERTs have one query id that is made of this. */
    uint64_t (*file_key)(void *context);
} ph_source_port;

/* It delivers nothing again, so two messages with one id are two messages. */
static inline bool ph_source_is_load(const ph_source_port *source)
{
    return source->add_place != NULL;
}

/* Its failed messages are safe where they are, and somebody waits for its end. So its pipeline
 * waits neither for a schema to appear nor for an operator to mend the dead-letter table. It looks
 * no dead letter up, and publishes none. */
static inline bool ph_source_is_replay(const ph_source_port *source)
{
    return source->failed != NULL;
}

typedef enum {
    PH_REVISION_FOUND,
    PH_REVISION_NOT_FOUND, /* it is deleted, or so new that the service does not show it yet */
    PH_REVISION_MISNAMED,  /* none can have that name */
    PH_REVISION_DENIED,    /* for lack of the role, or since the server has no schemas at all */
    PH_REVISION_UNAVAILABLE,
} ph_revision_result;

/* The answer of Pub/Sub's schema service. */
typedef struct {
    ph_revision_result kind;
    ph_payload_format format;
    ph_str definition;
    const char *root_message; /* of a descriptor set; else NULL */
    const char *error;        /* unless it was found */
} ph_revision_answer;

typedef void ph_revision_fn(void *context, const ph_revision_answer *answer);

typedef struct {
    void *context;
    void (*fetch)(void *context, ph_str name, ph_str revision, ph_revision_fn *done, void *caller);
} ph_schema_port;
