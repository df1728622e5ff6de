/* The client of the schema service. */
#pragma once

#include "pubhouse/ports.h"
#include "pubhouse/pubsub/service.h"

typedef struct ph_schema_client ph_schema_client;

ph_schema_client *ph_schema_client_new(ph_pubsub *pubsub);
void ph_schema_client_free(ph_schema_client *client); /* takes NULL */
/* Its `fetch` gives the newest revision if `revision` is empty. Both texts are copied, and may be
 * any bytes. Several fetches may be under way. A schema that is not of the settings'
 * `payload_format`, if that is set, is unavailable. */
ph_schema_port ph_schema_client_port(ph_schema_client *client);

/* As the port's `fetch`, for a schema of either format. */
void ph_schema_client_fetch_any(ph_schema_client *client, ph_str name, ph_str revision,
                                ph_revision_fn *done, void *context);

/* What a topic says about its messages. It lasts for the callback only. */
typedef struct {
    enum {
        PH_TOPIC_HAS_SCHEMA,
        PH_TOPIC_HAS_NO_SCHEMA,
        PH_TOPIC_UNREADABLE,
    } kind;
    ph_str name;       /* of the schema */
    ph_str revision;   /* the last that the topic allows; empty for the newest */
    bool is_json;      /* its encoding */
    const char *error; /* unless it has a schema */
} ph_topic_answer;

typedef void ph_topic_fn(void *context, const ph_topic_answer *answer);
/* One attempt to read the subscription's topic, which needs the viewer role on both. */
void ph_schema_client_read_topic(ph_schema_client *client, ph_topic_fn *done, void *context);
