#include "pubhouse/pipeline/dead_letter.h"

#include "pubhouse/records/splitter.h"
#include "pubhouse/sql/type_parser.h"

static const struct {
    const char *name;
    const char *type;
    unsigned kinds;
} required_columns[] = {
    {"raw_message", "String", PH_KIND(STRING)},
    {"error_message", "String", PH_KIND(STRING)},
    {"stack_trace", "String", PH_KIND(STRING)},
    {"failed_at", "DateTime", PH_KIND(DATETIME)},
};

static bool is_written(const ph_column *column)
{
    return column && !ph_kind_is_computed(column->kind);
}

/* Why a type cannot be read, as for an unknown time zone, is left for the converter to say. */
static bool may_be_of(const ph_column *column, unsigned kinds)
{
    return !ph_column_is(column, ~kinds);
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
    ph_error unreadable;
    ph_type *type = ph_type_parse(column->type, &unreadable);
    bool takes_all = type && ph_type_takes_attributes(type);
    ph_type_free(type);
    return !takes_all;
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
        if (!may_be_of(column, required_columns[i].kinds))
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

/* The columns that are not filled from the message itself. */
static void write_fields(ph_buf *json, const ph_dead_letter *dead_letter, ph_str trace)
{
    ph_timestamp failed_at = ph_format_time(dead_letter->failed_at);
    ph_buf_printf(json, "{\"failed_at\":\"%s\",\"error_message\":", failed_at.text);
    ph_buf_add_json_string(json, ph_str_of(dead_letter->reason));
    ph_buf_add_text(json, ",\"stack_trace\":");
    ph_buf_add_json_string(json, trace);
    ph_buf_add_byte(json, '}');
}

ph_convert_result ph_dead_letter_convert(ph_converter *converter, const ph_dead_letter *dead_letter,
                                         ph_str trace, size_t row_limit, ph_buf *row,
                                         ph_refusal *refusal)
{
    ph_buf json = {0};
    write_fields(&json, dead_letter, trace);
    ph_document *document = ph_document_new();
    ph_record record;
    ph_convert_result result = PH_MALFORMED;
    if (ph_record_load(&record, document, dead_letter->message, ph_buf_str(&json), refusal)) {
        record.bytes = dead_letter->message->data;
        result = ph_convert(converter, &record, row_limit, row, refusal);
    }
    ph_document_free(document);
    ph_buf_done(&json);
    return result;
}
