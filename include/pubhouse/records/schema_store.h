/* The Avro or Protobuf schemas that messages are read by: that of schemaFile, the revisions that
 * attributes name, and those of containers. It also remembers why others cannot be used. No I/O but
 * for schemaFile: the caller fetches a revision, and adds it. */
#pragma once

#include "pubhouse/records/message.h"
#include "pubhouse/records/message_schema.h"
#include "pubhouse/records/refusal.h"
#include "pubhouse/records/settings.h"

/* What a message's attributes say; empty where they are missing. */
typedef struct {
    ph_str name;
    ph_str revision;
    ph_str encoding;
} ph_schema_tag;

ph_schema_tag ph_schema_tag_of(const ph_message *message);
/* The setting's, else the attribute's, else binary. */
ph_payload_encoding ph_encoding_of(const ph_payload_settings *settings, const ph_message *message);
/* Whether the payload is Avro or Protobuf in another encoding than JSON. */
bool ph_is_binary(const ph_payload_settings *settings, const ph_message *message);

typedef struct ph_schema_store ph_schema_store;

/* `settings` must outlive it. It fails if schemaFile is unusable. */
ph_schema_store *ph_schema_store_new(const ph_payload_settings *settings, ph_error *error);
void ph_schema_store_free(ph_schema_store *store);

/* ---- Revisions ---- */

/* `root_message` may be NULL. If the definition is unusable, its messages fail. */
void ph_schema_store_add(ph_schema_store *store, const ph_schema_tag *tag, ph_payload_format format,
                         ph_str definition, const char *root_message);
/* The revision does not exist, so its messages fail. */
void ph_schema_store_add_missing(ph_schema_store *store, const ph_schema_tag *tag,
                                 const char *reason);
/* The revision may not be fetched. Messages that can do without it do, and the others still want
 * it. */
void ph_schema_store_add_denied(ph_schema_store *store, const ph_schema_tag *tag);
/* With payloadFormat unset, a JSON message can. */
bool ph_schema_store_can_do_without(const ph_schema_store *store, const ph_schema_tag *tag);

/* A revision that has made way for others need not be fetched again: the caller recalls it, and the
 * next message that needs it has it compiled. That takes time, so it pays to gather its messages.
 */
bool ph_schema_store_has(ph_schema_store *store, const ph_schema_tag *tag);
void ph_schema_store_recall(ph_schema_store *store, const ph_schema_tag *tag);

/* Tells the store the time. It forgets that a revision is missing, denied or unusable a minute
 * after the last time told before that failure; at PH_NEVER it forgets all. Returns when the next
 * is due. */
ph_ms ph_schema_store_expire(ph_schema_store *store, ph_ms now);

/* ---- Finding a message's schema. What is found is valid until the next is looked for. ---- */

typedef enum {
    PH_SCHEMA_FOUND,
    PH_SCHEMA_WANTED,   /* it has to be added or recalled */
    PH_SCHEMA_UNUSABLE, /* fills `refusal` */
    /* With these, the message is read as plain JSON. */
    PH_SCHEMA_OF_PROTOBUF,
    PH_SCHEMA_OUT_OF_REACH,
} ph_schema_search;

ph_schema_search ph_schema_store_find(ph_schema_store *store, const ph_schema_tag *tag,
                                      ph_message_schema **schema, ph_refusal *refusal);
/* `definition` is the text in a container's header. */
ph_message_schema *ph_schema_store_of_container(ph_schema_store *store, ph_str definition,
                                                ph_refusal *refusal);
const ph_message_schema *ph_schema_store_of_file(const ph_schema_store *store); /* or NULL */
