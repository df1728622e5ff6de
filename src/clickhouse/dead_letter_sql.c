#include "dead_letter_sql.h"

#include "wire.h"

#include <inttypes.h>

static void add_text_column(ph_buf *sql, const ph_schema *schema, const char *name)
{
    if (ph_schema_find(schema, name))
        ph_buf_printf(sql, ", ifNull(toString(%s), '')", name);
    else
        ph_sql_add(sql, ", ''");
}

static const char *attributes_as_pairs(const ph_schema *schema)
{
    const ph_column *column = ph_schema_find(schema, PH_ATTRIBUTES_COLUMN);
    if (!column)
        return "emptyArrayString()";
    if (strncmp(column->type, "Map(", 4) == 0)
        return "CAST(_attributes, 'Array(Tuple(String, String))')";
    return "JSONExtractKeysAndValues(ifNull(toString(_attributes), ''), 'String')";
}

void dead_letter_sql_add_contents(ph_buf *sql, const ph_schema *schema)
{
    /* One byte more than a message may have, so that what is too large is still refused. */
    ph_buf_printf(sql, "substring(ifNull(toString(raw_message), ''), 1, %zu)",
                  PH_MAX_MESSAGE_SIZE + 1);
    add_text_column(sql, schema, "error_message");
    add_text_column(sql, schema, "stack_trace");
    ph_buf_printf(sql, ", ifNull(toUnixTimestamp64Nano(toDateTime64(%s, 9, 'UTC')), 0)",
                  ph_schema_find(schema, PH_PUBLISH_TIME_COLUMN) ? PH_PUBLISH_TIME_COLUMN
                                                                 : "failed_at");
    add_text_column(sql, schema, PH_MESSAGE_ID_COLUMN);
    add_text_column(sql, schema, "_ordering_key");
    ph_buf_printf(sql, ", %s", attributes_as_pairs(schema));
}

void dead_letter_sql_add_digest(ph_buf *sql, const ph_schema *schema)
{
    ph_sql_add(sql, "base64Encode(substring(sipHash128(" FAILED_AT_NS ", ");
    dead_letter_sql_add_contents(sql, schema);
    ph_sql_add(sql, "), 1, 12))");
}

/* A span that reaches back to 0 may have rows whose failed_at is NULL. */
void dead_letter_sql_add_span(ph_buf *sql, int64_t first_ns, int64_t last_ns)
{
    if (first_ns <= 0)
        return;
    ph_buf_printf(sql, " AND failed_at >= fromUnixTimestamp64Nano(toInt64(%" PRId64 "))", first_ns);
    if (last_ns != INT64_MAX)
        ph_buf_printf(sql, " AND failed_at <= fromUnixTimestamp64Nano(toInt64(%" PRId64 "))",
                      last_ns);
}
