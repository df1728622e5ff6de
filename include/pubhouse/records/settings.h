/* How a message becomes records, and where each goes. Data only: a ph_config owns it all. */
#pragma once

#include "pubhouse/records/compression.h"
#include "pubhouse/records/table_name.h"

#define PH_MAX_SCHEMA_FILE_SIZE (16 * PH_MIB)

/* To add one, list it here, in ph_format_has_schema() and among the values of payloadFormat.
 * Provide a `struct schema_format` in a folder of records/, whose readers fill a document through
 * json/builder.h, and list that in message_schema.c. config/consistency.c says which encodings it
 * allows. Nothing after the reader changes. */
typedef enum {
    PH_FORMAT_UNSET, /* JSON, unless a message names a schema */
    PH_FORMAT_JSON,
    PH_FORMAT_RAW,
    PH_FORMAT_AVRO,
    PH_FORMAT_PROTOBUF,
} ph_payload_format;

/* Whether a message that names no schema is JSON. */
static inline bool ph_format_is_json(ph_payload_format format)
{
    return format == PH_FORMAT_UNSET || format == PH_FORMAT_JSON;
}

static inline bool ph_format_has_schema(ph_payload_format format)
{
    return format == PH_FORMAT_AVRO || format == PH_FORMAT_PROTOBUF;
}

typedef enum {
    PH_PAYLOAD_ENCODING_UNSET, /* by the message's attribute, else binary */
    PH_PAYLOAD_ENCODING_BINARY,
    PH_PAYLOAD_ENCODING_JSON,
    PH_PAYLOAD_ENCODING_CONTAINER,
    PH_PAYLOAD_ENCODING_DELIMITED,
} ph_payload_encoding;

typedef enum {
    PH_EMPTY_MESSAGE_DEAD_LETTER,
    PH_EMPTY_MESSAGE_DROP,
} ph_empty_message;

/* All zero is the defaults: one JSON record in a message. */
typedef struct {
    ph_payload_format format;
    ph_codec compression;
    bool split;
    /* Valid JSON Pointers, of which the first that is present and not null counts. The last may
     * be "", the value itself; that alone is the same as none, and is given as none. */
    char **records_at;
    size_t records_at_count;
    ph_empty_message empty_message;
    char *schema_file;      /* NULL: the schema is fetched from Pub/Sub */
    char *protobuf_message; /* NULL: the schema's first */
    ph_payload_encoding encoding;
} ph_payload_settings;

/* Whether a payload is itself the record. */
static inline bool ph_is_one_record(const ph_payload_settings *settings)
{
    return !settings->split && !settings->records_at_count;
}

/* Of a payload, once it is unpacked. */
static inline size_t ph_max_payload_size(const ph_payload_settings *settings)
{
    return ph_is_one_record(settings) ? PH_MAX_MESSAGE_SIZE : PH_MAX_DOCUMENT_SIZE;
}

/* It holds if the source, as the text that a String column would get, is one of `values` or
 * matches one of `patterns`. */
typedef struct {
    ph_source source; /* a pointer, a message pointer, an attribute or the record */
    char **values;
    size_t value_count;
    char **patterns; /* for ph_str_matches() */
    size_t pattern_count;
    bool matches_null; /* it also holds if the source is missing or null */
} ph_condition;

typedef struct {
    ph_condition *conditions; /* all must hold; a route with none takes every record */
    size_t condition_count;
    bool drop;
    size_t target;              /* unless `drop`: an index into ph_config's `targets` */
    const ph_table_name *table; /* that target's, if it has placeholders; else NULL */
} ph_route;

/* What a route reads: the sources of its conditions, and then its table's placeholders. NULL past
 * the last. */
static inline const ph_source *ph_route_source(const ph_route *route, size_t index)
{
    if (index < route->condition_count)
        return &route->conditions[index].source;
    index -= route->condition_count;
    return route->table && index < route->table->placeholder_count
               ? &route->table->placeholders[index]
               : NULL;
}

/* How a message becomes records, and which target each goes to. */
typedef struct {
    const ph_payload_settings *payload;
    const ph_route *routes;
    size_t route_count;
} ph_record_rules;

/* What a payload may unpack to: 64 MiB or half of the budget, whichever is less. */
static inline size_t ph_max_unpacked(size_t budget)
{
    return PH_MIN(64 * PH_MIB, budget / 2);
}

/* What one of its records may grow to as a row. */
static inline size_t ph_max_row_size(size_t budget)
{
    return budget / 2;
}
