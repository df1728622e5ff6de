/* A Pub/Sub message, as every part sees it. All of it is borrowed. */
#pragma once

#include "pubhouse/base.h"

typedef struct {
    ph_str name;
    ph_str value;
} ph_attribute;

typedef struct {
    ph_str data;
    ph_str id;
    ph_str ordering_key;
    const ph_attribute *attributes;
    size_t attribute_count;
    int64_t publish_time_ns; /* since 1970 */
    bool is_padded;          /* PH_DOCUMENT_PADDING zeros follow `data`, so it is read in place */
} ph_message;

/* The attributes that Pub/Sub gives the messages of a topic with a schema. */
#define PH_SCHEMA_NAME_ATTRIBUTE "googclient_schemaname"
#define PH_SCHEMA_REVISION_ATTRIBUTE "googclient_schemarevisionid"
#define PH_SCHEMA_ENCODING_ATTRIBUTE "googclient_schemaencoding" /* JSON or BINARY */
/* What it puts in the first two once a schema or a revision is deleted. */
#define PH_DELETED_SCHEMA "_deleted-schema_"
#define PH_DELETED_REVISION "_deleted-schema-revision_"

/* Whether an attribute of that name may name the payload's codec. */
static inline bool ph_is_content_encoding(ph_str name)
{
    return ph_str_is_any_case(name, "content-encoding");
}

/* The last attribute of that name, or NULL. */
static inline const ph_str *ph_find_attribute(const ph_message *message, const char *name)
{
    ph_str wanted = ph_str_of(name);
    for (size_t i = message->attribute_count; i > 0; i--)
        if (ph_str_equal(message->attributes[i - 1].name, wanted))
            return &message->attributes[i - 1].value;
    return NULL;
}
