/* Google Pub/Sub over gRPC: pulling, acknowledging, leasing, publishing and reading schemas.
 *
 * Callbacks come from the loop, never from within a call to this interface, and none comes after
 * its object is freed. A callback may call anything here but the functions that free. */
#pragma once

#include "pubhouse/base/loop.h"
#include "pubhouse/ports.h"
#include "pubhouse/records/settings.h"

/* ---- The service: endpoint, TLS and credentials ---- */

typedef struct ph_pubsub ph_pubsub;

/* The texts are borrowed, and NULL where they are not set. */
typedef struct {
    const char *subscription;
    const char *dead_letter_topic;
    const char *credentials_file;
    const char *endpoint; /* HOST:PORT */
    const char *ca_file;
    unsigned streams;
    unsigned ack_deadline_seconds;
    ph_payload_format payload_format;
} ph_pubsub_settings;

/* Fails on unusable credentials or certificates; sends nothing yet. */
ph_pubsub *ph_pubsub_new(ph_loop *loop, ph_http *http, const ph_pubsub_settings *settings,
                         ph_error *error);
void ph_pubsub_free(ph_pubsub *pubsub); /* after all that was made from it */
/* Reads the credentials file again. On failure nothing changes. */
PH_MUST_CHECK bool ph_pubsub_reload(ph_pubsub *pubsub, ph_error *error);
/* The endpoint and the identity, for people. */
const char *ph_pubsub_description(const ph_pubsub *pubsub);

/* The end of a start-up check: NULL, or the cause and the setting to look at. */
typedef void ph_checked_fn(void *context, const ph_error *error);

/* ---- Subscriber ---- */

typedef struct ph_subscriber ph_subscriber;

typedef struct {
    void *context;
    /* Called once, before any delivery: the subscription can be pulled from, or why not. From a
     * good start on, the subscriber recovers from every failure by itself. */
    ph_checked_fn *started;
    /* One message, borrowed. The receiver charges what it keeps to the budget. */
    void (*delivered)(void *context, const ph_delivery *delivery);
    /* What kind of subscription it is; on learning it, and on a change. */
    void (*properties)(void *context, ph_properties properties);
    /* The flow-control window for a stream that is about to open; zero keeps it closed for now.
     * `buffer_room` is what the streams' buffers may still take of the budget. */
    ph_window (*opening)(void *context, unsigned stream, size_t buffer_room);
    /* It will deliver nothing more. May be NULL. */
    void (*closed)(void *context, unsigned stream);
    /* With exactly-once delivery: an ack is accepted, or will not be sent again. May be NULL. */
    void (*ack_answered)(void *context, ph_str ack_id, bool accepted);
} ph_subscriber_events;

/* Starts pulling. The subscriber charges its receive buffers and unsent requests to `budget`. It
 * delivers only what there is room for, and keeps `budget->starved` true while it holds back.
 *
 * A stream that is held back for a quarter of the ack deadline is replaced, and what it was sent is
 * read into `budget->reserved`. What could not be read in half of the deadline is never delivered,
 * since the service may have given it out again. */
ph_subscriber *ph_subscriber_new(ph_pubsub *pubsub, ph_budget *budget,
                                 const ph_subscriber_events *events);
void ph_subscriber_free(ph_subscriber *subscriber);

ph_source_port ph_subscriber_source(ph_subscriber *subscriber);
ph_subscription_port ph_subscriber_port(ph_subscriber *subscriber); /* to be deleted */

/* The budget may have room again. Cheap. */
void ph_subscriber_room_made(ph_subscriber *subscriber);
/* Off: the streams are closed, so that the service hands out nothing that would wait unleased.
 * What is under way is still delivered, for half a second at most. On: they are opened again. */
void ph_subscriber_set_pulling(ph_subscriber *subscriber, bool pulling);
/* Replaces one stream, which gives it an empty flow-control window. */
void ph_subscriber_reopen(ph_subscriber *subscriber, unsigned stream);

/* Copies the id. It is sent within the turn or soon after, and retried until the service has
 * accepted or refused it. On an ordered subscription, acks take effect in the order of these calls.
 */
void ph_subscriber_ack(ph_subscriber *subscriber, ph_str ack_id);
/* The same for an id whose message has come again under another. A refusal is not logged. */
void ph_subscriber_ack_superseded(ph_subscriber *subscriber, ph_str ack_id);

/* Makes the leases end `seconds` from when the service gets the request; 0 nacks the messages.
 * Copies the ids. Transient failures are retried for a third of ackDeadlineSeconds. A call waits
 * for the earlier ones that have other `seconds`. `done` may be NULL; it is called in the order of
 * the calls. As a rule only an exactly-once subscription refuses a stale id. */
void ph_subscriber_lease(ph_subscriber *subscriber, const ph_str *ack_ids, size_t count,
                         unsigned seconds, ph_leased_fn *done, void *context);

/* No stream is open, and no ack or lease request is unsent or unanswered. */
bool ph_subscriber_is_idle(const ph_subscriber *subscriber);
/* Why pulling or acknowledging has been failing for more than a moment; NULL if it has not. */
const char *ph_subscriber_stall(const ph_subscriber *subscriber);

/* ---- Publisher of dead letters ---- */

typedef struct ph_publisher ph_publisher;

typedef enum {
    PH_PUBLISHED,
    PH_PUBLISH_FAILED,  /* for a reason that is transient or can be fixed: try again */
    PH_PUBLISH_REFUSED, /* the topic will never take these together: too large, or invalid */
} ph_publish_result;

typedef void ph_published_fn(void *context, ph_publish_result result, const ph_error *error);

ph_publisher *ph_publisher_new(ph_pubsub *pubsub);
void ph_publisher_free(ph_publisher *publisher);
/* Checks that the dead-letter topic exists, as far as the publisher role can tell. */
void ph_publisher_check(ph_publisher *publisher, ph_checked_fn *done, void *context);
/* Its `publish` copies the dead letters, and several may be under way. PH_ROWS_REJECTED: the topic
 * will never take these together, since they are invalid, too large, or more than 1,000. */
ph_topic_port ph_publisher_port(ph_publisher *publisher);
/* To be deleted. */
void ph_publisher_publish(ph_publisher *publisher, const ph_dead_letter *letters, size_t count,
                          ph_published_fn *done, void *context);

/* ---- Schemas ---- */

typedef struct ph_schema_client ph_schema_client;

typedef enum {
    PH_FETCH_FOUND,
    PH_FETCH_NOT_FOUND, /* the service knows of none */
    PH_FETCH_MISNAMED,  /* none can have that name, so the service was not asked */
    PH_FETCH_FAILED,    /* an outage, or a missing role, which the error names */
} ph_fetch_result;

/* The values are those of the service's Schema.Type. */
typedef enum {
    PH_TOPIC_PROTOBUF = 1,
    PH_TOPIC_AVRO = 2,
} ph_topic_format;

typedef struct {
    ph_topic_format format;
    ph_str definition;        /* Avro's JSON, .proto text, or a FileDescriptorSet */
    const char *root_message; /* the full name of the type in a FileDescriptorSet; else NULL */
} ph_fetched_schema;

/* What a topic says about its messages. */
typedef struct {
    ph_str name;     /* of the schema */
    ph_str revision; /* the last that the topic allows; empty for the newest */
    bool is_json;    /* else the encoding is binary */
} ph_topic_schema;

/* With PH_FETCH_FOUND there is a `schema`, else an `error`. Both last for the callback only. */
typedef void ph_fetched_schema_fn(void *context, ph_fetch_result result,
                                  const ph_fetched_schema *schema, const ph_error *error);
typedef void ph_topic_schema_fn(void *context, ph_fetch_result result,
                                const ph_topic_schema *schema, const ph_error *error);

ph_schema_client *ph_schema_client_new(ph_pubsub *pubsub);
void ph_schema_client_free(ph_schema_client *client); /* takes NULL */
/* Its `fetch` gives the newest revision if `revision` is empty. Both texts are copied, and may be
 * any bytes. Several fetches may be under way. A schema that is not of the settings'
 * `payload_format` is unavailable. */
ph_schema_port ph_schema_client_port(ph_schema_client *client);

/* `format` is that of a revision that was found. */
typedef void ph_any_revision_fn(void *context, const ph_revision_answer *answer,
                                ph_payload_format format);
/* As the port's `fetch`, for a schema of either format. */
void ph_schema_client_fetch_any(ph_schema_client *client, ph_str name, ph_str revision,
                                ph_any_revision_fn *done, void *context);

/* What a topic says about its messages. It lasts for the callback only. */
typedef struct {
    enum {
        PH_TOPIC_HAS_SCHEMA,
        PH_TOPIC_HAS_NO_SCHEMA,
        PH_TOPIC_UNREADABLE,
    } kind;
    ph_str name;       /* of the schema */
    ph_str revision;   /* the last that the topic allows; empty for the newest */
    bool is_json;      /* else the encoding is binary */
    const char *error; /* unless it has a schema */
} ph_topic_answer;

typedef void ph_topic_fn(void *context, const ph_topic_answer *answer);
/* One attempt to read the subscription's topic, which needs the viewer role on both. */
void ph_schema_client_read_topic(ph_schema_client *client, ph_topic_fn *done, void *context);

/* These two are to be deleted. */
void ph_schema_client_fetch(ph_schema_client *client, ph_str name, ph_str revision,
                            ph_fetched_schema_fn *done, void *context);
/* One attempt to find the schema of the subscription's topic, which needs the viewer role on both.
 * PH_FETCH_NOT_FOUND: the topic has no schema. */
void ph_schema_client_find(ph_schema_client *client, ph_topic_schema_fn *done, void *context);
