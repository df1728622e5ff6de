#include "letter_row.h"

#include "pubhouse/pipeline.h"
#include "pubhouse/pipeline/dead_letter.h"

#define MOST_KEPT (64 * PH_KIB) /* of working memory */

/* ---- The table ---- */

static const struct {
    const char *name;
    const char *type;
} required_columns[] = {
    {"raw_message", "String"},
    {"error_message", "String"},
    {"stack_trace", "String"},
    {"failed_at", "DateTime"},
};

static bool is_written(const ph_column *column)
{
    return column && !ph_kind_is_computed(column->kind);
}

static const char *skip_prefix(const char *text, const char *prefix)
{
    size_t size = strlen(prefix);
    return strncmp(text, prefix, size) == 0 ? text + size : text;
}

/* By its beginning, so that DateTime('UTC') and DateTime64(3) pass as DateTime. */
static bool has_type(const char *spelled, const char *type)
{
    const char *inner = skip_prefix(skip_prefix(spelled, "LowCardinality("), "Nullable(");
    return skip_prefix(inner, type) != inner;
}

/* NULL unless it is a metadata column that a dead letter fills. */
static const ph_metadata_column *optional_column(const ph_column *column)
{
    const ph_metadata_column *metadata = ph_metadata_column_named(column->name);
    bool is_filled = metadata && metadata->kind != PH_METADATA_RECORD_INDEX && is_written(column);
    return is_filled ? metadata : NULL;
}

bool ph_dead_letter_column_may_refuse(const ph_column *column)
{
    const ph_metadata_column *metadata = optional_column(column);
    if (!metadata || metadata->kind == PH_METADATA_PUBLISH_TIME)
        return false;
    if (!has_type(column->type, "Map("))
        return !has_type(column->type, "String");
    const char *key = strchr(column->type, '(') + 1;
    const char *comma = strchr(key, ',');
    return !comma || !has_type(key, "String") || !has_type(skip_prefix(comma + 1, " "), "String");
}

/* The columns that a dead letter fills. The server fills any others. */
static bool pick_columns(const ph_schema *all, ph_schema *picked, ph_error *error)
{
    for (size_t i = 0; i < PH_COUNT(required_columns); i++) {
        const char *name = required_columns[i].name;
        const char *type = required_columns[i].type;
        const ph_column *column = ph_schema_find(all, name);
        if (!is_written(column))
            return ph_fail(error, "it needs a column %s %s that can be inserted into", name, type);
        if (!has_type(column->type, type))
            return ph_fail(error, "its column %s must be %s, not %s", name, type, column->type);
        ph_schema_add(picked, name, column->type, PH_COLUMN_PLAIN, "");
    }
    for (const ph_column *column = all->columns; column < all->columns + all->count; column++)
        if (optional_column(column))
            ph_schema_add(picked, column->name, column->type,
                          ph_dead_letter_column_may_refuse(column) ? column->kind : PH_COLUMN_PLAIN,
                          "");
    return true;
}

/* A dead letter is stored even if an optional column cannot take its value. */
ph_converter *ph_dead_letter_converter(const ph_table_info *info, ph_error *error)
{
    ph_column_settings optional[PH_METADATA_COUNT];
    for (size_t i = 0; i < PH_METADATA_COUNT; i++)
        optional[i] = (ph_column_settings){
            .name = (char *)ph_metadata_columns[i].name,
            .on_error = PH_ON_ERROR_MISSING,
            .inherited = true,
        };
    ph_mapping mapping = {
        .columns = optional,
        .column_count = PH_METADATA_COUNT,
        .missing_field = PH_MISSING_TYPE_DEFAULT,
        .unknown_fields = PH_UNKNOWN_FIELDS_IGNORE,
    };
    ph_convert_options options = {
        .mapping = &mapping,
        .server_version = info->version,
        .defaults = info->defaults,
        .payload_column = "raw_message",
    };
    ph_schema picked = {0};
    ph_converter *converter = NULL;
    if (pick_columns(&info->schema, &picked, error))
        converter = ph_converter_new(&picked, &options, error);
    ph_schema_done(&picked);
    return converter;
}

/* ---- A row ---- */

void letter_encoder_done(struct letter_encoder *encoder)
{
    ph_document_free(encoder->document);
    encoder->document = NULL;
    ph_buf_done(&encoder->json);
}

/* The columns that are not filled from the message itself. */
static void write_fields(ph_buf *json, const ph_dead_letter *letter, ph_str trace)
{
    ph_timestamp failed_at = ph_format_time(letter->failed_at);
    json->size = 0;
    ph_buf_printf(json, "{\"failed_at\":\"%s\",\"error_message\":", failed_at.text);
    ph_buf_add_json_string(json, ph_str_of(letter->reason));
    ph_buf_add_str(json, PH_STR(",\"stack_trace\":"));
    ph_buf_add_json_string(json, trace);
    ph_buf_add_byte(json, '}');
}

static ph_convert_result convert_fields(struct letter_encoder *encoder, ph_converter *converter,
                                        const ph_message *message, size_t row_limit, ph_buf *row,
                                        ph_refusal *refusal)
{
    if (!encoder->document)
        encoder->document = ph_document_new();
    ph_record record;
    if (!ph_record_load(&record, encoder->document, message, ph_buf_str(&encoder->json), refusal))
        return PH_MALFORMED;
    record.bytes = message->data;
    return ph_convert(converter, &record, row_limit, row, refusal);
}

ph_convert_result letter_encode(struct letter_encoder *encoder, ph_converter *converter,
                                const struct message *message, size_t row_limit, ph_buf *row,
                                ph_refusal *refusal)
{
    ph_dead_letter letter = message_dead_letter(message);
    ph_buf trace = {0};
    trace_write(&encoder->trace, message, ph_converter_layout(converter), &trace);
    write_fields(&encoder->json, &letter, ph_buf_str(&trace));
    ph_buf_done(&trace);
    ph_convert_result result =
        convert_fields(encoder, converter, &message->content, row_limit, row, refusal);
    if (encoder->json.size > MOST_KEPT)
        letter_encoder_done(encoder);
    return result;
}

ph_convert_result ph_dead_letter_row(ph_converter *converter, const ph_dead_letter *letter,
                                     ph_str trace, ph_buf *row, ph_refusal *refusal)
{
    struct letter_encoder encoder = {0};
    write_fields(&encoder.json, letter, trace);
    ph_convert_result result =
        convert_fields(&encoder, converter, letter->message, SIZE_MAX / 2, row, refusal);
    letter_encoder_done(&encoder);
    return result;
}
