#include "dead_letter.h"

#include "pubhouse/records/splitter.h"
#include "pubhouse/sql/type_parser.h"

#include <inttypes.h>
#include <stdlib.h>

/* What follows "at " on the lines that are read back. */
#define FAILED_RECORDS "failed records"
#define RECORDS_AT "recordsAt"
#define TABLE "table"
#define SCHEMA "schema"
#define SCHEMA_REVISION "schema revision"
#define SCHEMA_ENCODING "schema encoding"
#define ATTRIBUTE "attribute"
#define NO_ATTRIBUTE "no attribute"
#define OTHER_ATTRIBUTES "other attributes"
#define ORDERING_KEY "ordering key"
#define PUBLISH_TIME "publish time"
#define MESSAGE "message"
#define SUBSCRIPTION "subscription"

#define NONE PH_STR("none")
#define VIEW_FAILURE_MARK "view failure: "

/* ---- The row ---- */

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

static bool is_string(const ph_type *type)
{
    return ph_type_without_null(type)->kind == PH_TYPE_STRING;
}

/* Whether a column of this type takes any attributes. */
static bool takes_attributes(const ph_type *type)
{
    if (type->kind == PH_TYPE_MAP)
        return is_string(type->children[0]) && is_string(type->children[1]);
    return is_string(type);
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
    bool takes_all = type && takes_attributes(type);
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

ph_convert_result dead_letter_convert(ph_converter *converter, const ph_dead_letter *dead_letter,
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

bool ph_is_view_failure(ph_str error_message)
{
    return ph_str_starts_with(error_message, PH_STR(VIEW_FAILURE_MARK));
}

char *ph_mark_view_failure(const char *reason)
{
    return ph_format(VIEW_FAILURE_MARK "%s", reason);
}

/* ---- Attributes ---- */

static bool has_name(const ph_attribute_names *set, ph_str name)
{
    for (size_t i = 0; i < set->count; i++)
        if (ph_str_equal(set->names[i], name))
            return true;
    return false;
}

void ph_attribute_names_add(ph_attribute_names *set, ph_str name)
{
    if (!has_name(set, name))
        PH_APPEND(set->names, set->count, name);
}

static void add_source(ph_attribute_names *set, const ph_source *source)
{
    if (source->kind == PH_SOURCE_ATTRIBUTE)
        ph_attribute_names_add(set, ph_str_of(source->text));
}

void ph_attribute_names_add_routes(ph_attribute_names *set, const ph_route *routes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; ph_route_source(&routes[i], j); j++)
            add_source(set, ph_route_source(&routes[i], j));
}

void ph_attribute_names_add_columns(ph_attribute_names *set, const ph_mapping *mapping)
{
    for (size_t i = 0; i < mapping->column_count; i++)
        for (size_t j = 0; j < mapping->columns[i].source_count; j++)
            add_source(set, &mapping->columns[i].sources[j]);
}

/* `kept->count` if it has none of that name. */
static size_t index_of(const ph_kept_attributes *kept, ph_str name)
{
    size_t index = 0;
    while (index < kept->count && !ph_str_equal(kept->present[index].name, name))
        index++;
    return index;
}

bool ph_kept_attributes_know(const ph_kept_attributes *kept, ph_str name)
{
    return kept->is_complete || index_of(kept, name) < kept->count || has_name(&kept->absent, name);
}

void ph_kept_attributes_put(ph_kept_attributes *kept, ph_attribute attribute)
{
    size_t index = index_of(kept, attribute.name);
    if (index < kept->count)
        kept->present[index] = attribute;
    else
        PH_APPEND(kept->present, kept->count, attribute);
}

void ph_kept_attributes_done(ph_kept_attributes *kept)
{
    free(kept->present);
    free(kept->absent.names);
    free(kept->texts);
}

static ph_kept_attributes keep_all(const ph_message *message)
{
    ph_kept_attributes kept = {.is_complete = true, .ordering_key = message->ordering_key};
    for (size_t i = 0; i < message->attribute_count; i++)
        ph_kept_attributes_put(&kept, message->attributes[i]);
    return kept;
}

static bool may_name_codec(const ph_payload_settings *payload, ph_str name)
{
    return payload->compression == PH_CODEC_AUTO && ph_is_content_encoding(name);
}

/* Those that are `read`, or that may name the payload's codec. Others may be secrets, which
 * nobody has asked to store. */
static ph_kept_attributes keep_read(const ph_message *message, const ph_attribute_names *read,
                                    const ph_payload_settings *payload)
{
    ph_kept_attributes kept = {.is_complete = true, .ordering_key = message->ordering_key};
    for (size_t i = 0; i < message->attribute_count; i++) {
        ph_attribute each = message->attributes[i];
        if (has_name(read, each.name) || may_name_codec(payload, each.name))
            ph_kept_attributes_put(&kept, each);
        else
            kept.is_complete = false;
    }
    for (size_t i = 0; i < read->count; i++)
        if (!ph_kept_attributes_know(&kept, read->names[i]))
            ph_attribute_names_add(&kept.absent, read->names[i]);
    return kept;
}

/* ---- Writing a stack_trace ----
 * Values are printable text, so none can add a line. */

static void add_line(ph_buf *trace, const char *label, ph_str value)
{
    ph_buf_printf(trace, "\nat %s ", label);
    ph_buf_add_printable(trace, value);
}

static void add_records(ph_buf *trace, const struct message *message,
                        const ph_payload_settings *payload)
{
    const struct failures *failures = message_failures(message);
    for (size_t i = 0; message->record_count > 1 && i < failures->reason_count; i++)
        ph_buf_printf(trace, "\nat record %u: %s", failures->reasons[i].number,
                      failures->reasons[i].failure->reason);
    if (!failures->list)
        return;
    ph_buf_printf(trace, "\nat " FAILED_RECORDS " %s of %u", failures->list, message->record_count);
    for (size_t i = 0; i < payload->records_at_count; i++)
        add_line(trace, RECORDS_AT, ph_str_of(payload->records_at[i]));
}

/* Whether one of the first `count` reasons has that table, which is "" for none. */
static bool has_failed_in(const struct failures *failures, size_t count, const char *table)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(failures->reasons[i].failure->table, table) == 0)
            return true;
    return false;
}

/* A record that has failed before it came to a table might have been for any of the settings. */
static void add_tables(ph_buf *trace, const struct failures *failures, const char *const *tables,
                       size_t count)
{
    bool may_be_any = has_failed_in(failures, failures->reason_count, "");
    for (size_t i = 0; i < count; i++)
        if (may_be_any || has_failed_in(failures, failures->reason_count, tables[i]))
            add_line(trace, TABLE, ph_str_of(tables[i]));
    for (size_t i = 0; i < failures->reason_count; i++) {
        const char *table = failures->reasons[i].failure->table;
        if (*table && !has_failed_in(failures, i, table) &&
            !ph_str_is_one_of(ph_str_of(table), tables, count))
            add_line(trace, TABLE, ph_str_of(table));
    }
}

static void add_schema(ph_buf *trace, const struct message *message)
{
    ph_schema_tag tag = ph_schema_tag_of(&message->content);
    if (tag.name.size)
        add_line(trace, SCHEMA, tag.name);
    if (tag.revision.size)
        add_line(trace, SCHEMA_REVISION, tag.revision);
    if (tag.encoding.size)
        add_line(trace, SCHEMA_ENCODING, tag.encoding);
}

void dead_letter_add_failure(ph_buf *trace, const struct message *message,
                             const ph_payload_settings *payload, const char *const *tables,
                             size_t table_count)
{
    const struct failure *first = message_failures(message)->overall;
    ph_buf_printf(trace, "at %s\nat byte %zu", *first->path ? first->path : "$", first->offset);
    add_line(trace, "stage", ph_str_of(ph_failure_stage_name(first->stage)));
    add_records(trace, message, payload);
    add_tables(trace, message_failures(message), tables, table_count);
    add_schema(trace, message);
}

/* Unlike printable text, this can be read back exactly. */
static void add_escaped(ph_buf *trace, ph_str text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte < ' ' || byte > '~' || byte == '%' || byte == '=')
            ph_buf_printf(trace, "%%%02X", byte);
        else
            ph_buf_add_byte(trace, byte);
    }
}

static void add_attributes(ph_buf *trace, const ph_kept_attributes *kept)
{
    for (size_t i = 0; i < kept->count; i++) {
        ph_buf_add_str(trace, PH_STR("\nat " ATTRIBUTE " "));
        add_escaped(trace, kept->present[i].name);
        ph_buf_add_byte(trace, '=');
        add_escaped(trace, kept->present[i].value);
    }
    for (size_t i = 0; !kept->is_complete && i < kept->absent.count; i++) {
        ph_buf_add_str(trace, PH_STR("\nat " NO_ATTRIBUTE " "));
        add_escaped(trace, kept->absent.names[i]);
    }
    add_line(trace, OTHER_ATTRIBUTES, kept->is_complete ? NONE : PH_STR("not kept"));
}

static const ph_written_column *find_column(const ph_row_layout *layout, const char *name)
{
    for (size_t i = 0; i < layout->count; i++)
        if (strcmp(layout->columns[i].name, name) == 0)
            return &layout->columns[i];
    return NULL;
}

static bool keeps_attributes(const ph_row_layout *layout)
{
    const ph_written_column *column = find_column(layout, PH_ATTRIBUTES_COLUMN);
    return column && takes_attributes(column->type_tree);
}

static bool keeps_ordering_key(const ph_row_layout *layout)
{
    const ph_written_column *column = find_column(layout, PH_ORDERING_KEY_COLUMN);
    return column && is_string(column->type_tree);
}

void ph_trace_add_origin(ph_buf *trace, const ph_trace *origin, const ph_kept_attributes *kept,
                         const ph_row_layout *layout)
{
    /* An empty column proves nothing, since it may be younger than the row. */
    if (!kept->is_complete || !kept->count || !keeps_attributes(layout))
        add_attributes(trace, kept);
    if (kept->ordering_key.size && !keeps_ordering_key(layout)) {
        ph_buf_add_str(trace, PH_STR("\nat " ORDERING_KEY " "));
        add_escaped(trace, kept->ordering_key);
    }
    if (origin->publish_time_ns && find_column(layout, PH_PUBLISH_TIME_COLUMN))
        ph_buf_printf(trace, "\nat " PUBLISH_TIME " %" PRId64, origin->publish_time_ns);
    add_line(trace, MESSAGE, origin->message_id);
    add_line(trace, SUBSCRIPTION, origin->subscription);
}

/* All attributes are kept only if some column has been made for that. */
void dead_letter_add_origin(ph_buf *trace, const ph_message *message,
                            const ph_pipeline_settings *settings, const ph_attribute_names *read,
                            const ph_row_layout *layout)
{
    ph_kept_attributes kept = read && !keeps_attributes(layout)
                                  ? keep_read(message, read, settings->rules.payload)
                                  : keep_all(message);
    ph_trace origin = {
        .publish_time_ns = message->publish_time_ns,
        .message_id = message->id,
        .subscription = ph_str_of(settings->subscription),
    };
    ph_trace_add_origin(trace, &origin, &kept, layout);
    ph_kept_attributes_done(&kept);
}

/* ---- Reading one ---- */

static ph_str take_line(ph_str *text)
{
    ph_str line = ph_str_take_line(text);
    while (line.size && (*line.data == ' ' || *line.data == '\t'))
        line = ph_str_after(line, 1);
    return line;
}

static bool take_word(ph_str *text, const char *word)
{
    return ph_str_take_prefix(text, ph_str_of(word)) && ph_str_take_prefix(text, PH_STR(" "));
}

/* Sets `value` only if the line is "at LABEL VALUE". */
static bool read_line(ph_str line, const char *label, ph_str *value)
{
    if (!take_word(&line, "at") || !take_word(&line, label))
        return false;
    *value = line;
    return true;
}

/* Takes lines off `text` up to the next one that has this label. */
static bool find_line(ph_str *text, const char *label, ph_str *value)
{
    while (text->size)
        if (read_line(take_line(text), label, value))
            return true;
    return false;
}

static bool stands_for(ph_str value, ph_str name)
{
    ph_buf printable = {0};
    ph_buf_add_printable(&printable, name);
    bool is_equal = ph_str_equal(value, ph_buf_str(&printable));
    ph_buf_done(&printable);
    return is_equal;
}

/* 0 if it is none. */
static int64_t read_integer(ph_str value)
{
    char *digits = ph_str_copy(value);
    char *end;
    int64_t integer = strtoll(digits, &end, 10);
    integer = *end ? 0 : integer;
    free(digits);
    return integer;
}

/* Reads "3,7-9 of 12". */
static void read_failed_records(ph_str value, ph_trace *trace)
{
    const char *of = ph_str_find(value, " of ");
    trace->failed_records = value.size ? value : PH_STR("...");
    if (!of || of == value.data)
        return;
    trace->failed_records = ph_str_between(value.data, of);
    int64_t count = read_integer(ph_str_after(value, trace->failed_records.size + strlen(" of ")));
    trace->record_count = count < 0 || count > UINT32_MAX ? 0 : (uint32_t)count;
}

ph_trace ph_trace_read(ph_str text)
{
    ph_trace trace = {0};
    while (text.size) {
        ph_str line = take_line(&text);
        ph_str value;
        if (read_line(line, FAILED_RECORDS, &value))
            read_failed_records(value, &trace);
        if (read_line(line, PUBLISH_TIME, &value))
            trace.publish_time_ns = read_integer(value);
        if (!read_line(line, SCHEMA_REVISION, &trace.schema.revision) &&
            !read_line(line, SCHEMA_ENCODING, &trace.schema.encoding))
            read_line(line, SCHEMA, &trace.schema.name);
        read_line(line, MESSAGE, &trace.message_id);
        read_line(line, SUBSCRIPTION, &trace.subscription);
    }
    return trace;
}

ph_str ph_trace_message_id(const ph_trace *trace, ph_str in_column)
{
    bool is_wrong = trace->message_id.size && !stands_for(trace->message_id, in_column);
    return is_wrong ? trace->message_id : in_column;
}

/* Writes the bytes that `text` stands for at `*tail`, and moves that on. */
static ph_str unescape(ph_str text, char **tail)
{
    const char *start = *tail;
    for (const char *at = text.data, *end = at + text.size; at < end; at++) {
        char byte = *at;
        if (byte == '%' && end - at > 2 && ph_hex_value(at[1]) >= 0 && ph_hex_value(at[2]) >= 0) {
            byte = (char)(ph_hex_value(at[1]) * 16 + ph_hex_value(at[2]));
            at += 2;
        }
        *(*tail)++ = byte;
    }
    return (ph_str){start, (size_t)(*tail - start)};
}

/* Reads "NAME=VALUE". */
static void read_attribute(ph_str pair, ph_kept_attributes *kept, char **tail)
{
    const char *equals = memchr(pair.data, '=', pair.size);
    if (!equals)
        return;
    ph_str name = unescape(ph_str_between(pair.data, equals), tail);
    ph_str value = unescape(ph_str_between(equals + 1, pair.data + pair.size), tail);
    ph_kept_attributes_put(kept, (ph_attribute){.name = name, .value = value});
}

ph_kept_attributes ph_trace_read_attributes(ph_str text, const ph_message *stored)
{
    ph_kept_attributes kept = keep_all(stored);
    kept.is_complete = kept.count > 0;
    char *tail = kept.texts = ph_alloc(text.size + 1);
    while (text.size) {
        ph_str line = take_line(&text);
        ph_str value;
        if (read_line(line, ATTRIBUTE, &value))
            read_attribute(value, &kept, &tail);
        else if (read_line(line, NO_ATTRIBUTE, &value))
            ph_attribute_names_add(&kept.absent, unescape(value, &tail));
        else if (read_line(line, OTHER_ATTRIBUTES, &value))
            kept.is_complete = ph_str_equal(value, NONE);
        else if (read_line(line, ORDERING_KEY, &value))
            kept.ordering_key = unescape(value, &tail);
    }
    return kept;
}

/* Whether it has lines with this label, and none of them has one of the names. */
static bool names_only_others(ph_str text, const char *label, const char *const *names,
                              size_t count)
{
    bool names_others = false;
    for (ph_str value; find_line(&text, label, &value); names_others |= value.size > 0)
        for (size_t i = 0; i < count; i++)
            if (stands_for(value, ph_str_of(names[i])) || ph_str_matches(value, names[i]))
                return false;
    return names_others;
}

bool ph_trace_is_own(ph_str text, const char *subscription, const char *const *tables, size_t count)
{
    if (subscription && names_only_others(text, SUBSCRIPTION, &subscription, 1))
        return false;
    return !names_only_others(text, TABLE, tables, count);
}

bool ph_trace_has_records_at(ph_str text, const ph_payload_settings *settings)
{
    size_t count = 0;
    for (ph_str value; find_line(&text, RECORDS_AT, &value); count++)
        if (count == settings->records_at_count ||
            !stands_for(value, ph_str_of(settings->records_at[count])))
            return false;
    return count == settings->records_at_count;
}
