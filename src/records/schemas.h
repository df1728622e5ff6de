/* Which schema reads a message: that of schemaFile, the revision that its attributes name, or the
 * one in its container. */
#pragma once

#include "pubhouse/records/decoder.h"
#include "schema_cache.h"

typedef struct {
    const ph_payload_settings *settings;
    ph_message_schema *of_file;
    ph_schema_cache cache;
} ph_schemas;

/* Reads schemaFile, if that is set. Call ph_schemas_done() in either case. */
PH_MUST_CHECK bool ph_schemas_init(ph_schemas *schemas, const ph_payload_settings *settings,
                                   ph_error *error);
void ph_schemas_done(ph_schemas *schemas);

/* As the decoder's functions of the like names. */
void ph_schemas_add(ph_schemas *schemas, const ph_schema_tag *tag, ph_str definition,
                    const char *root_message);
void ph_schemas_add_missing(ph_schemas *schemas, const ph_schema_tag *tag, const char *reason);
bool ph_schemas_has(ph_schemas *schemas, const ph_schema_tag *tag);
void ph_schemas_recall(ph_schemas *schemas, const ph_schema_tag *tag);

/* These set `schema`, which is valid until either is called again, if they return PH_OPENED. */
ph_open_result ph_schemas_find(ph_schemas *schemas, const ph_schema_tag *tag,
                               ph_message_schema **schema, ph_refusal *refusal);
ph_open_result ph_schemas_of_container(ph_schemas *schemas, ph_str definition,
                                       ph_message_schema **schema, ph_refusal *refusal);
