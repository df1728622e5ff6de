#include "logical.h"

#define DIGITS_PER_BIT 0.30102999566398120 /* log10(2) */

const char *const ph_avro_duration_parts[] = {"months", "days", "milliseconds"};

typedef struct {
    const char *name;
    ph_avro_kind kind;
    ph_avro_logical logical;
    unsigned scale;
    unsigned size; /* that a fixed must have; 0 for any */
} annotation;

static const annotation annotations[] = {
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
};

static const annotation *find_annotation(const ph_avro_type *type, const char *name)
{
    for (const annotation *row = annotations; row < annotations + PH_COUNT(annotations); row++)
        if (row->kind == type->kind && strcmp(row->name, name) == 0)
            return row->size == 0 || row->size == type->size ? row : NULL;
    return NULL;
}

static void annotate_decimal(ph_avro_type *type, const json_t *definition)
{
    const json_t *stated_scale = json_object_get(definition, "scale");
    json_int_t precision = json_integer_value(json_object_get(definition, "precision"));
    json_int_t scale = json_integer_value(stated_scale);
    if (precision < 1 || precision > INT32_MAX || scale < 0 || scale > precision ||
        (stated_scale && !json_is_integer(stated_scale)))
        return;
    if (type->kind == PH_AVRO_FIXED &&
        (double)precision > (8 * (double)type->size - 1) * DIGITS_PER_BIT)
        return;

    type->logical = PH_AVRO_DECIMAL;
    type->precision = (unsigned)precision;
    type->scale = (unsigned)scale;
    type->label = ph_format("decimal(%u, %u)", type->precision, type->scale);
}

void ph_avro_annotate(ph_avro_type *type, const json_t *definition)
{
    const char *name = json_string_value(json_object_get(definition, "logicalType"));
    const annotation *found = name ? find_annotation(type, name) : NULL;
    if (!found)
        return;
    if (found->logical == PH_AVRO_DECIMAL) {
        annotate_decimal(type, definition);
        return;
    }
    type->logical = found->logical;
    type->scale = found->scale;
    type->label = ph_strdup(name);
}
