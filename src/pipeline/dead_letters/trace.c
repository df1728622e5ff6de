#include "trace.h"

#include "pubhouse/dead_letter.h"

#include <stdlib.h>

/* What follows "at " on the lines that are read back. */
#define FAILED_RECORDS "failed records"
#define RECORDS_AT "recordsAt"
#define TABLE "table"
#define SCHEMA "schema"
#define SCHEMA_REVISION "schema revision"
#define SCHEMA_ENCODING "schema encoding"
#define MESSAGE "message"
#define SUBSCRIPTION "subscription"

/* ---- Writing ----
 * Values are printable text, so none can add a line. */

static void add_line(ph_buf *trace, const char *label, ph_str value)
{
    ph_buf_printf(trace, "\nat %s ", label);
    ph_buf_add_printable(trace, value);
}

static void add_records(const struct trace_settings *settings, const struct message *message,
                        ph_buf *trace)
{
    const struct records *records = message->records;
    for (size_t i = 0; message->record_count > 1 && i < records->reason_count; i++)
        ph_buf_printf(trace, "\nat record %u: %s", records->reasons[i].number,
                      records->reasons[i].failure->reason);
    if (!records->failed_list)
        return;
    ph_buf_printf(trace, "\nat " FAILED_RECORDS " %s of %u", records->failed_list,
                  message->record_count);
    for (size_t i = 0; i < settings->payload->records_at_count; i++)
        add_line(trace, RECORDS_AT, ph_str_of(settings->payload->records_at[i]));
}

static bool has_failed_in(const struct records *records, const char *table)
{
    for (size_t i = 0; i < records->reason_count; i++) {
        const char *failed = records->reasons[i].failure->table;
        if (!*failed || strcmp(failed, table) == 0)
            return true;
    }
    return false;
}

static void add_schema(const struct message *message, ph_buf *trace)
{
    ph_schema_tag tag = ph_schema_tag_of(&message->content);
    if (tag.name.size)
        add_line(trace, SCHEMA, tag.name);
    if (tag.revision.size)
        add_line(trace, SCHEMA_REVISION, tag.revision);
    if (tag.encoding.size)
        add_line(trace, SCHEMA_ENCODING, tag.encoding);
}

void trace_write(const struct trace_settings *settings, const struct message *message,
                 ph_buf *trace)
{
    const struct failure *first = message->records->overall;
    ph_buf_printf(trace, "at %s\nat byte %zu", *first->path ? first->path : "$", first->offset);
    add_line(trace, "stage", ph_str_of(ph_failure_stage_name(first->stage)));
    add_records(settings, message, trace);
    for (size_t i = 0; i < settings->table_count; i++)
        if (has_failed_in(message->records, settings->tables[i]))
            add_line(trace, TABLE, ph_str_of(settings->tables[i]));
    add_schema(message, trace);
    add_line(trace, MESSAGE, message->content.id);
    add_line(trace, SUBSCRIPTION, ph_str_of(settings->subscription));
}

/* ---- Reading ---- */

static ph_str take_line(ph_str *text)
{
    const char *end = memchr(text->data, '\n', text->size);
    ph_str line = {text->data, end ? (size_t)(end - text->data) : text->size};
    size_t taken = line.size + (end != NULL);
    *text = (ph_str){text->data + taken, text->size - taken};
    while (line.size && (*line.data == ' ' || *line.data == '\t'))
        line = (ph_str){line.data + 1, line.size - 1};
    return line;
}

static bool take_word(ph_str *text, const char *word)
{
    size_t size = strlen(word);
    if (text->size <= size || memcmp(text->data, word, size) != 0 || text->data[size] != ' ')
        return false;
    *text = (ph_str){text->data + size + 1, text->size - size - 1};
    return true;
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

static bool stands_for(ph_str value, const char *name)
{
    ph_buf printable = {0};
    ph_buf_add_printable(&printable, ph_str_of(name));
    bool is_equal = ph_str_equal(value, ph_buf_str(&printable));
    ph_buf_done(&printable);
    return is_equal;
}

/* Reads "3,7-9 of 12". */
static void read_failed_records(ph_str value, ph_trace *trace)
{
    const char *of = memmem(value.data, value.size, " of ", strlen(" of "));
    trace->failed_records = value.size ? value : PH_STR("...");
    if (!of || of == value.data)
        return;
    trace->failed_records.size = (size_t)(of - value.data);
    size_t start = trace->failed_records.size + strlen(" of ");
    char *digits = ph_str_copy((ph_str){value.data + start, value.size - start});
    char *end;
    unsigned long long count = strtoull(digits, &end, 10);
    trace->record_count = *end || count > UINT32_MAX ? 0 : (uint32_t)count;
    free(digits);
}

ph_trace ph_trace_read(ph_str text)
{
    ph_trace trace = {0};
    while (text.size) {
        ph_str line = take_line(&text);
        ph_str list;
        if (read_line(line, FAILED_RECORDS, &list))
            read_failed_records(list, &trace);
        if (!read_line(line, SCHEMA_REVISION, &trace.schema.revision) &&
            !read_line(line, SCHEMA_ENCODING, &trace.schema.encoding))
            read_line(line, SCHEMA, &trace.schema.name);
        read_line(line, MESSAGE, &trace.message_id);
        read_line(line, SUBSCRIPTION, &trace.subscription);
    }
    return trace;
}

/* Whether it has lines with this label, and none of them has one of the names. */
static bool names_only_others(ph_str text, const char *label, const char *const *names,
                              size_t count)
{
    bool names_others = false;
    for (ph_str value; find_line(&text, label, &value); names_others |= value.size > 0)
        for (size_t i = 0; i < count; i++)
            if (stands_for(value, names[i]))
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
        if (count == settings->records_at_count || !stands_for(value, settings->records_at[count]))
            return false;
    return count == settings->records_at_count;
}

void ph_trace_add_with_origin(ph_buf *out, ph_str text, const ph_trace *origin)
{
    static const char own[] = "\nat " MESSAGE " ";
    const char *end = memmem(text.data, text.size, own, strlen(own));
    ph_buf_add(out, text.data, end ? (size_t)(end - text.data) : text.size);
    add_line(out, MESSAGE, origin->message_id);
    add_line(out, SUBSCRIPTION, origin->subscription);
}
