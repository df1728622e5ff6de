#include "trace.h"

#include "pubhouse/payload.h"

static void add_line(ph_buf *trace, const char *what, ph_str value)
{
    ph_buf_printf(trace, "\nat %s ", what);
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
    ph_buf_printf(trace, "\nat failed records %s of %u", records->failed_list,
                  message->record_count);
    for (size_t i = 0; i < settings->payload->records_at_count; i++)
        add_line(trace, "recordsAt", ph_str_of(settings->payload->records_at[i]));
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
        add_line(trace, "schema", tag.name);
    if (tag.revision.size)
        add_line(trace, "schema revision", tag.revision);
    if (tag.encoding.size)
        add_line(trace, "schema encoding", tag.encoding);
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
            add_line(trace, "table", ph_str_of(settings->tables[i]));
    add_schema(message, trace);
    add_line(trace, "message", message->content.id);
    add_line(trace, "subscription", ph_str_of(settings->subscription));
}
