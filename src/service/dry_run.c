#include "pubhouse/service/dry_run.h"

#include "pubhouse/infer/additions.h"
#include "pubhouse/pipeline/settings.h"

#include <stdlib.h>

#define NO_TARGET SIZE_MAX
#define MAX_REASON_SIZE 700 /* of a failure to fetch */

struct request {
    enum {
        SUCCEEDED, /* or there has been none */
        UNDER_WAY,
        FAILED,
    } state;
    ph_error error;
};

struct ph_dry_run {
    ph_clients *clients;
    const ph_config *config;
    bool finds_all_failures;
    ph_reader *reader;
    ph_pass *pass;
    ph_dry_tables *tables;
    ph_dry_settings settings; /* of those */
    ph_dry_counts counts;

    /* The message at hand. */
    const ph_message *message;
    struct request fetch; /* of its schema */
    bool is_rehearsed;

    /* The record at hand. */
    ph_dry_table *table;
    size_t fixed_target; /* whose only table that is, or NO_TARGET */
    ph_no_table no_table;
    ph_buf rehearsed_row;
};

ph_dry_run *ph_dry_run_new(ph_clients *clients, bool finds_all_failures)
{
    ph_dry_run *run = PH_NEW(ph_dry_run);
    run->clients = clients;
    run->config = ph_clients_config(clients);
    run->finds_all_failures = finds_all_failures;
    run->fixed_target = NO_TARGET;
    return run;
}

void ph_dry_run_free(ph_dry_run *run)
{
    if (!run)
        return;
    ph_dry_tables_free(run->tables);
    ph_buf_done(&run->rehearsed_row);
    ph_pass_free(run->pass);
    ph_reader_free(run->reader);
    free(run);
}

/* Out of line, so that a record for the same table as the last does not pay for its frame. */
__attribute__((noinline)) static ph_converter *find_converter(ph_dry_run *run, size_t target,
                                                              const ph_record *record)
{
    bool is_skipped = run->is_rehearsed && !ph_target_adds_columns(&run->config->targets[target]);
    run->table =
        is_skipped ? NULL : ph_dry_tables_find(run->tables, target, record, &run->no_table);
    run->fixed_target = run->table && !record->table.size ? target : NO_TARGET;
    return run->table ? run->table->converter : NULL;
}

static ph_converter *converter_of(void *context, size_t target, const ph_record *record)
{
    ph_dry_run *run = context;
    return target == run->fixed_target ? run->table->converter
                                       : find_converter(run, target, record);
}

ph_reader *ph_dry_run_start(ph_dry_run *run, ph_error *error)
{
    ph_record_rules rules = ph_record_rules_of(run->config);
    run->reader = ph_reader_new(&rules, ph_max_unpacked(run->config->max_buffered_bytes), error);
    run->pass = ph_pass_new(run->reader, converter_of, run);
    return run->reader;
}

ph_dry_tables *ph_dry_run_make_tables(ph_dry_run *run, const ph_dry_settings *settings)
{
    run->settings = *settings;
    run->tables = ph_dry_tables_new(run->clients, settings);
    return run->tables;
}

/* ---- Opening a message ---- */

/* Out of line, so that a message without attributes does not pay for its frame. */
__attribute__((noinline)) static void refresh_schema(ph_schema_store *schemas,
                                                     const ph_message *message)
{
    ph_schema_tag tag = ph_schema_tag_of(message);
    if (tag.name.size) {
        ph_schema_store_expire(schemas, ph_now());
        ph_schema_store_recall(schemas, &tag);
    }
}

bool ph_dry_run_open(ph_dry_run *run, const ph_message *message)
{
    run->message = message;
    if (message->attribute_count)
        refresh_schema(ph_reader_schemas(run->reader), message);
    return ph_reader_open(run->reader, message, SIZE_MAX) == PH_READER_OPEN;
}

static void on_revision(void *context, const ph_revision_answer *answer)
{
    ph_dry_run *run = context;
    ph_schema_store *schemas = ph_reader_schemas(run->reader);
    ph_schema_tag tag = ph_schema_tag_of(run->message);
    bool is_denied = answer->kind == PH_REVISION_DENIED;
    bool is_optional = ph_schema_store_can_do_without(schemas, &tag);
    if (answer->kind == PH_REVISION_UNAVAILABLE || (is_denied && !is_optional)) {
        ph_str reason = ph_str_cut(ph_str_of(answer->error), MAX_REASON_SIZE);
        ph_fail(&run->fetch.error, "cannot fetch the schema: %.*s%s", (int)reason.size, reason.data,
                is_optional ? "; to do without it, set payloadFormat: json" : "");
        run->fetch.state = FAILED;
        return;
    }
    if (answer->kind == PH_REVISION_FOUND)
        ph_schema_store_add(schemas, &tag, answer->format, answer->definition,
                            answer->root_message);
    else if (is_denied)
        ph_schema_store_add_denied(schemas, &tag);
    else
        ph_schema_store_add_missing(schemas, &tag, answer->error);
    ph_reader_state state = ph_reader_open(run->reader, run->message, SIZE_MAX);
    assert(state == PH_READER_OPEN); /* since the store knows the revision */
    run->fetch.state = SUCCEEDED;
}

static ph_ms await_revision(void *context)
{
    const ph_dry_run *run = context;
    return run->fetch.state == UNDER_WAY ? PH_NEVER : PH_ENDED;
}

static void go_on(void *context)
{
    (void)context;
}

ph_task ph_dry_run_fetch_schema(ph_dry_run *run)
{
    ph_schema_tag tag = ph_schema_tag_of(run->message);
    ph_schema_port port = ph_clients_schema_port(run->clients);
    run->fetch.state = UNDER_WAY;
    port.fetch(port.context, tag.name, tag.revision, on_revision, run);
    return (ph_task){.context = run, .step = await_revision, .stop = go_on};
}

bool ph_dry_run_has_fetched(const ph_dry_run *run, ph_error *error)
{
    return run->fetch.state == SUCCEEDED || ph_fail(error, "%s", run->fetch.error.text);
}

/* ---- Its records ---- */

static size_t row_limit_of(const ph_dry_run *run)
{
    return ph_max_row_size(run->config->max_buffered_bytes);
}

static bool is_out_of_reach(const ph_dry_run *run, ph_error *error)
{
    if (PH_LIKELY(run->no_table.cause != PH_TABLE_IS_OUT_OF_REACH))
        return false;
    *error = run->no_table.error;
    return true;
}

static bool lacks_columns(const ph_record_result *converted)
{
    return converted->fate == PH_RECORD_CONVERTED &&
           ph_converter_notes(converted->converter)->lacks_columns;
}

bool ph_needs_rehearsal(const ph_config *config)
{
    for (size_t i = 0; i < config->target_count; i++)
        if (ph_target_adds_columns(&config->targets[i]))
            return true;
    return false;
}

bool ph_dry_run_rehearse(ph_dry_run *run, ph_error *error)
{
    run->is_rehearsed = true;
    run->fixed_target = NO_TARGET;
    while (!is_out_of_reach(run, error) && ph_pass_has_record(run->pass)) {
        run->rehearsed_row.size = 0;
        if (lacks_columns(ph_pass_convert(run->pass, row_limit_of(run), &run->rehearsed_row)))
            run->table->lacks_columns = true;
        ph_pass_skip(run->pass);
    }
    run->is_rehearsed = false;
    ph_pass_end(run->pass);
    return !is_out_of_reach(run, error);
}

static bool rehearse_message(ph_dry_run *run, const ph_message *message, ph_error *error)
{
    if (!ph_dry_run_open(run, message)) {
        run->settings.await(run->settings.waiter, ph_dry_run_fetch_schema(run));
        if (!ph_dry_run_has_fetched(run, error))
            return false;
    }
    return ph_dry_run_rehearse(run, error);
}

bool ph_dry_run_choose_columns(ph_dry_run *run, ph_input *input, ph_error *error)
{
    for (bool has_added = true; has_added;) {
        for (const ph_message *message; (message = ph_input_next(input));)
            if (!rehearse_message(run, message, error))
                return false;
        ph_input_rewind(input);
        if (!ph_dry_tables_add_columns(run->tables, &has_added, error))
            return false;
    }
    return true;
}

/* It takes the row back. Without room, the pass only routes the record, and can then refuse it. */
static void refuse_row(ph_dry_run *run, const ph_record_result *converted, ph_buf *rows,
                       const char *need, const char *column, const char *explanation)
{
    ph_buf message = {0};
    ph_buf_printf(&message, "%s ", need);
    ph_buf_add_json_string(&message, ph_str_of(column));
    ph_buf_printf(&message, ", %s", explanation);
    ph_refusal refusal;
    ph_refuse_with(&refusal, ph_buf_text(&message), need);
    ph_buf_done(&message);

    rows->size -= converted->row.size;
    ph_pass_convert(run->pass, 0, rows);
    ph_pass_refuse(run->pass, &refusal);
}

__attribute__((noinline)) static void
refuse_as_late(ph_dry_run *run, const ph_record_result *converted, ph_buf *rows)
{
    ph_schema columns = ph_additions_columns(converted->converter, 1);
    ph_additions_clear(converted->converter);
    refuse_row(
        run, converted, rows, "it needs the new column", columns.count ? columns.columns->name : "",
        "which the rows written before it lack; `run` would add it, and --quiet shows every ALTER");
    ph_schema_done(&columns);
}

static void review_row(ph_dry_run *run, const ph_record_result *converted, ph_buf *rows)
{
    const ph_row_notes *notes = ph_converter_notes(converted->converter);
    if (PH_UNLIKELY(notes->lacks_columns))
        refuse_as_late(run, converted, rows);
    else if (PH_UNLIKELY(notes->zeroed_default) && run->settings.refuses_defaults)
        refuse_row(run, converted, rows, "it needs the DEFAULT of column", notes->zeroed_default,
                   "which RowBinary cannot ask for; `pubhouse load` stores such a row, and --show "
                   "prints it");
}

static const ph_record_result *convert_record(ph_dry_run *run, ph_buf *rows)
{
    const ph_record_result *converted = ph_pass_convert(run->pass, row_limit_of(run), rows);
    if (PH_LIKELY(converted->fate == PH_RECORD_CONVERTED))
        review_row(run, converted, rows);
    else if (converted->fate == PH_RECORD_ROUTED && run->no_table.cause == PH_TABLE_IS_REFUSED)
        ph_pass_refuse(run->pass, &run->no_table.refusal);
    return converted;
}

static ph_dry_result result_of(ph_dry_run *run, const ph_record_result *converted)
{
    ph_dry_table *table = converted->converter ? run->table : NULL;
    ph_dry_result result = {
        .record = converted->fate == PH_RECORD_UNREADABLE ? NULL : &converted->record,
        .table = table,
        .row = converted->row,
        .failures = &converted->refusal,
        .failure_count = converted->fate != PH_RECORD_CONVERTED,
    };
    if (table)
        table->record_count++;
    if (converted->conversion == PH_MISMATCH && run->finds_all_failures)
        result.failure_count = ph_converter_find_failures(converted->converter, result.record,
                                                          row_limit_of(run), &result.failures);
    return result;
}

/* Inline, so that the linker makes one loop of this and the caller's `take`. */
inline bool ph_dry_run_read(ph_dry_run *run, ph_buf *rows, ph_dry_result_fn *take, void *context,
                            ph_error *error)
{
    ph_dry_counts *counts = &run->counts;
    uint64_t failed_before = counts->records.failed;
    bool goes_on = true;
    while (goes_on && ph_pass_has_record(run->pass)) {
        const ph_record_result *converted = convert_record(run, rows);
        if (converted->fate == PH_RECORD_ROUTED) {
            goes_on = !is_out_of_reach(run, error);
        } else if (converted->fate != PH_RECORD_DROPPED) {
            ph_dry_result result = result_of(run, converted);
            goes_on = take(context, &result);
        }
        ph_pass_count(run->pass, &counts->records);
    }
    ph_pass_end(run->pass);
    counts->messages++;
    counts->failed_messages += counts->records.failed > failed_before;
    return goes_on;
}

const ph_dry_counts *ph_dry_run_counts(const ph_dry_run *run)
{
    return &run->counts;
}
