#include "logical.h"

#include <stdlib.h>

#define MAX_WARNINGS 1024
#define DIGITS_PER_BIT 0.30102999566398120 /* log10(2) */

const char *const ph_avro_duration_parts[] = {"months", "days", "milliseconds"};

typedef struct {
    const char *name;
    ph_avro_kind kind;
    ph_avro_logical logical;
    unsigned scale;
    unsigned size; /* that a fixed must have; 0 for any */
} annotation;

static const annotation standard[] = {
    {"decimal", PH_AVRO_BYTES, PH_AVRO_DECIMAL, 0, 0},
    {"decimal", PH_AVRO_FIXED, PH_AVRO_DECIMAL, 0, 0},
    {"big-decimal", PH_AVRO_BYTES, PH_AVRO_BIG_DECIMAL, 0, 0},
    {"uuid", PH_AVRO_STRING, PH_AVRO_UUID, 0, 0},
    {"uuid", PH_AVRO_FIXED, PH_AVRO_UUID, 0, 16},
    {"date", PH_AVRO_INT, PH_AVRO_DATE, 0, 0},
    {"time-millis", PH_AVRO_INT, PH_AVRO_TIME, 3, 0},
    {"time-micros", PH_AVRO_LONG, PH_AVRO_TIME, 6, 0},
    {"timestamp-millis", PH_AVRO_LONG, PH_AVRO_TIMESTAMP, 3, 0},
    {"timestamp-micros", PH_AVRO_LONG, PH_AVRO_TIMESTAMP, 6, 0},
    {"timestamp-nanos", PH_AVRO_LONG, PH_AVRO_TIMESTAMP, 9, 0},
    {"local-timestamp-millis", PH_AVRO_LONG, PH_AVRO_LOCAL_TIMESTAMP, 3, 0},
    {"local-timestamp-micros", PH_AVRO_LONG, PH_AVRO_LOCAL_TIMESTAMP, 6, 0},
    {"local-timestamp-nanos", PH_AVRO_LONG, PH_AVRO_LOCAL_TIMESTAMP, 9, 0},
    {"duration", PH_AVRO_FIXED, PH_AVRO_DURATION, 0, 4 * PH_AVRO_DURATION_PARTS},
    {0},
};

/* Debezium counts a timestamp without a zone as if it were in UTC. Its other times are text. */
static const annotation debezium[] = {
    {"io.debezium.time.Date", PH_AVRO_INT, PH_AVRO_DATE, 0, 0},
    {"io.debezium.time.Time", PH_AVRO_INT, PH_AVRO_TIME, 3, 0},
    {"io.debezium.time.Time", PH_AVRO_LONG, PH_AVRO_TIME, 3, 0},
    {"io.debezium.time.MicroTime", PH_AVRO_LONG, PH_AVRO_TIME, 6, 0},
    {"io.debezium.time.NanoTime", PH_AVRO_LONG, PH_AVRO_TIME, 9, 0},
    {"io.debezium.time.Timestamp", PH_AVRO_LONG, PH_AVRO_TIMESTAMP, 3, 0},
    {"io.debezium.time.MicroTimestamp", PH_AVRO_LONG, PH_AVRO_TIMESTAMP, 6, 0},
    {"io.debezium.time.NanoTimestamp", PH_AVRO_LONG, PH_AVRO_TIMESTAMP, 9, 0},
    {"io.debezium.time.MicroDuration", PH_AVRO_LONG, PH_AVRO_SECONDS, 6, 0},
    {"io.debezium.time.NanoDuration", PH_AVRO_LONG, PH_AVRO_SECONDS, 9, 0},
    {0},
};

/* These return NULL, or why the annotation is ignored. */

static const char *annotate_decimal(ph_avro_type *type, const json_t *definition)
{
    const json_t *stated_scale = json_object_get(definition, "scale");
    json_int_t precision = json_integer_value(json_object_get(definition, "precision"));
    json_int_t scale = json_integer_value(stated_scale);
    if (precision < 1 || precision > INT32_MAX)
        return "its precision is not a whole number of at least 1";
    if (scale < 0 || scale > precision || (stated_scale && !json_is_integer(stated_scale)))
        return "its scale is not a whole number from 0 to its precision";
    if (type->kind == PH_AVRO_FIXED &&
        (double)precision > (8 * (double)type->size - 1) * DIGITS_PER_BIT)
        return "its precision is more than the fixed can hold";

    type->logical = PH_AVRO_DECIMAL;
    type->precision = (unsigned)precision;
    type->scale = (unsigned)scale;
    type->label = ph_format("decimal(%u, %u)", type->precision, type->scale);
    return NULL;
}

static const char *annotate_as(ph_avro_type *type, const json_t *definition, const annotation *row)
{
    if (row->size && row->size != type->size)
        return "the fixed is not of the size that it needs";
    if (row->logical == PH_AVRO_DECIMAL)
        return annotate_decimal(type, definition);
    type->logical = row->logical;
    type->scale = row->scale;
    type->label = ph_strdup(row->name);
    return NULL;
}

static const char *annotate_by(ph_avro_type *type, const json_t *definition, const json_t *name,
                               const annotation *rows)
{
    static const char *const needs[] = {
        [PH_AVRO_INT] = "it applies only to the type int",
        [PH_AVRO_LONG] = "it applies only to the type long",
        [PH_AVRO_BYTES] = "it applies only to the type bytes",
        [PH_AVRO_STRING] = "it applies only to the type string",
        [PH_AVRO_FIXED] = "it applies only to the type fixed",
    };
    const char *reason = NULL;
    for (const annotation *row = rows; json_is_string(name) && row->name; row++) {
        if (strcmp(row->name, json_string_value(name)) != 0)
            continue;
        if (row->kind == type->kind)
            return annotate_as(type, definition, row);
        reason = reason ? "it does not apply to this type" : needs[row->kind];
    }
    return reason ? reason : "it is not one that Avro defines";
}

const char *ph_avro_annotate(ph_avro_type *type, const json_t *definition)
{
    const json_t *name = json_object_get(definition, "logicalType");
    const char *reason = name ? annotate_by(type, definition, name, standard) : NULL;
    if (type->logical == PH_AVRO_PLAIN)
        type->keeps_count =
            !annotate_by(type, definition, json_object_get(definition, "connect.name"), debezium);
    return reason;
}

/* ---- Warnings ---- */

/* Containers bring their own schemas, so the number of warnings needs a bound. */
static bool is_new_warning(const char *text)
{
    static uint64_t hashes[MAX_WARNINGS];
    static size_t count;
    uint64_t hash = ph_hash(ph_str_of(text), 0);
    for (size_t i = 0; i < count; i++)
        if (hashes[i] == hash)
            return false;
    if (count == MAX_WARNINGS)
        return false;
    hashes[count++] = hash;
    return true;
}

void ph_avro_warn_of_ignored(const json_t *definition, const char *owner, const char *field,
                             const char *reason)
{
    const char *name = json_string_value(json_object_get(definition, "logicalType"));
    name = name ? name : "";
    char *whole = ph_format("%s %s %s %s", name, owner ? owner : "", field ? field : "", reason);
    if (is_new_warning(whole))
        ph_warn("a logicalType of an Avro schema is ignored", PH_TEXT("logicalType", name),
                PH_TEXT("reason", reason), owner ? PH_TEXT("record", owner) : PH_NO_FIELD,
                field ? PH_TEXT("field", field) : PH_NO_FIELD);
    free(whole);
}
