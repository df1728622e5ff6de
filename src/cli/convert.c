/* `pubhouse convert`: a dry run from a file of messages to RowBinary. */
#include "convert_tables.h"
#include "input.h"
#include "pubhouse/records/router.h"
#include "schemas.h"

#include <errno.h>
#include <unistd.h>

#define MAX_HELD_ROWS PH_MIB

typedef enum {
    WRITE_ROWS, /* as RowBinary */
    SHOW_ROWS,
    COUNT_ROWS,
} output_mode;

typedef struct {
    const cli_call *call;
    output_mode mode;
    convert_tables tables;
    cli_input input;
    cli_schemas schemas;
    ph_decoder *decoder;
    ph_router *router;
    ph_buf output;
    size_t held_size; /* of the rows since the last flush */

    size_t converted;
    size_t failed;
    size_t dropped;
    size_t skipped; /* records of tables that are not chosen */
} dry_run;

/* ---- Output ---- */

static int report(const ph_error *error, int status)
{
    ph_buf line = {0};
    ph_buf_add_printable(&line, ph_str_of(error->text));
    fprintf(stderr, "%s\n", ph_buf_text(&line));
    ph_buf_done(&line);
    return status;
}

static void report_warnings(const ph_pairs *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        fprintf(stderr, "warning: %s: %s\n", warnings->pairs[i].name, warnings->pairs[i].value);
}

/* `record` and `table` are NULL where the failure has none. */
static void report_refusal(const dry_run *self, const ph_record *record, const convert_table *table,
                           const ph_refusal *refusal)
{
    ph_buf line = {0};
    ph_buf_printf(&line, "line %zu", self->input.line);
    if (record && self->call->config->payload.split)
        ph_buf_printf(&line, ", record %u", record->number);
    if (table && self->tables.are_several) {
        ph_buf_add_str(&line, PH_STR(", table "));
        ph_buf_add_printable(&line, ph_str_of(table->target->table));
    }
    fprintf(stderr, "%s: %s\n", ph_buf_text(&line), refusal->message);
    ph_buf_done(&line);
}

static void report_counts(const dry_run *self)
{
    fprintf(stderr, "%zu converted, %zu failed", self->converted, self->failed);
    if (self->dropped)
        fprintf(stderr, ", %zu dropped", self->dropped);
    if (self->skipped)
        fprintf(stderr, ", %zu for other tables", self->skipped);
    fputc('\n', stderr);
}

static bool write_output(dry_run *self, ph_error *error)
{
    for (size_t done = 0; done < self->output.size;) {
        ssize_t size = write(STDOUT_FILENO, self->output.data + done, self->output.size - done);
        if (size < 0)
            return ph_fail(error, "cannot write the rows: %s", strerror(errno));
        done += (size_t)size;
    }
    return true;
}

/* Puts the text of the table's rows in the output, under the table's name if there are several. */
static bool render_rows(dry_run *self, convert_table *table, ph_error *error)
{
    if (table->preview.count && self->tables.are_several) {
        ph_buf_add_printable(&self->output, ph_str_of(table->target->table));
        ph_buf_add_str(&self->output, PH_STR(":\n"));
        table->preview.has_header = false;
    }
    return cli_preview_render(&table->preview, &self->tables.session, &self->output, error);
}

static bool flush_rows(dry_run *self, ph_error *error)
{
    for (size_t i = 0; self->mode == SHOW_ROWS && i < self->tables.count; i++)
        if (!render_rows(self, &self->tables.items[i], error))
            return false;
    bool is_written = self->mode == COUNT_ROWS || write_output(self, error);
    self->output.size = self->held_size = 0;
    return is_written;
}

/* ---- Messages ---- */

static void fail(dry_run *self, const ph_record *record, const ph_refusal *refusal)
{
    self->failed++;
    report_refusal(self, record, NULL, refusal);
}

static void log_notes(const dry_run *self, convert_table *table)
{
    const ph_row_notes *notes = ph_converter_notes(table->converter);
    for (size_t i = 0; i < notes->dropped_count; i++) {
        ph_dropped_value value = notes->dropped[i];
        if (ph_warning_repeats("value dropped", value.cause))
            continue;
        const ph_refusal *why = ph_converter_explain_drop(table->converter, value);
        ph_warn_counted("value dropped", PH_OF_KIND(value.cause), PH_TEXT("column", why->column),
                        PH_INT("line", self->input.line), PH_TEXT("error", why->message));
    }
    if (notes->has_new_warnings)
        ph_converter_log_warnings(table->converter, &table->warnings);
}

static void make_row(dry_run *self, const ph_record *record, convert_table *table)
{
    size_t row_limit = self->call->config->max_buffered_bytes / 2;
    ph_buf *rows = self->mode == SHOW_ROWS ? &table->preview.bytes : &self->output;
    size_t start = rows->size;
    ph_refusal refusal;
    ph_convert_result result = ph_convert(table->converter, record, row_limit, rows, &refusal);
    log_notes(self, table);
    if (result != PH_CONVERTED) {
        const ph_refusal *reasons = &refusal;
        size_t count = 1;
        if (result == PH_MISMATCH && self->mode != WRITE_ROWS)
            count = ph_converter_find_failures(table->converter, record, row_limit, &reasons);
        self->failed++;
        for (size_t i = 0; i < count; i++)
            report_refusal(self, record, table, &reasons[i]);
        return;
    }
    self->converted++;
    self->held_size += rows->size - start;
    if (self->mode == SHOW_ROWS)
        cli_preview_end_row(&table->preview);
}

static void convert_record(dry_run *self)
{
    ph_record record;
    ph_refusal refusal;
    size_t target;
    ph_route_result result = ph_route_next(self->router, self->decoder, &record, &target, &refusal);
    if (result == PH_ROUTE_DROPPED)
        self->dropped++;
    else if (result != PH_ROUTED)
        fail(self, &record, &refusal);
    else if (self->tables.items[target].converter)
        make_row(self, &record, &self->tables.items[target]);
    else
        self->skipped++;
}

/* False if the command cannot go on. */
static bool convert_message(dry_run *self, const ph_message *message, ph_error *error)
{
    ph_refusal refusal;
    ph_open_result result = cli_open_message(&self->schemas, self->decoder, message, &refusal);
    if (result == PH_OPEN_NEEDS_SCHEMA)
        return ph_fail(error, "%s", refusal.message);
    if (result == PH_OPEN_DROPPED)
        self->dropped++;
    else if (result != PH_OPENED)
        fail(self, NULL, &refusal);
    if (result != PH_OPENED)
        return true;

    bool can_write = true;
    for (uint32_t left = ph_decoder_count(self->decoder); left && can_write; left--) {
        convert_record(self);
        can_write = self->held_size <= MAX_HELD_ROWS || flush_rows(self, error);
    }
    ph_decoder_close(self->decoder);
    return can_write;
}

/* Rows are flushed before each read, since that may wait. */
static bool convert_messages(dry_run *self, ph_error *error)
{
    for (const ph_message *message; (message = cli_input_next(&self->input));) {
        if (!convert_message(self, message, error))
            return false;
        if (cli_input_must_read(&self->input) && !flush_rows(self, error))
            return false;
    }
    return flush_rows(self, error);
}

/* ---- The command ---- */

static int convert_input(dry_run *self, ph_error *error)
{
    const ph_config *config = self->call->config;
    self->router = ph_router_new(config->routes, config->route_count);
    self->decoder =
        ph_decoder_new(&config->payload, ph_max_unpacked(config->max_buffered_bytes), error);
    if (!self->decoder || !cli_input_open(&self->input, self->call, error))
        return report(error, CLI_MISUSE);
    convert_tables_point_out_attributes(&self->tables, self->call);
    bool has_finished = convert_messages(self, error);
    ph_log_flush_counts(PH_NEVER);
    if (!cli_input_close(&self->input, error) || !has_finished)
        return report(error, CLI_FAILURE);
    if (self->mode != WRITE_ROWS)
        report_counts(self);
    return self->failed ? CLI_FAILURE : CLI_SUCCESS;
}

static output_mode mode_of(const cli_call *call)
{
    if (call->show)
        return SHOW_ROWS;
    return call->quiet || isatty(STDOUT_FILENO) ? COUNT_ROWS : WRITE_ROWS;
}

int cli_convert(const cli_call *call)
{
    dry_run self = {call, mode_of(call), .schemas = {.config = call->config}};
    ph_error error;
    report_warnings(&call->config->warnings);
    int status = convert_tables_open(&self.tables, call, self.mode == WRITE_ROWS, &error);
    status = status == CLI_SUCCESS ? convert_input(&self, &error) : report(&error, status);

    cli_schemas_done(&self.schemas);
    ph_decoder_free(self.decoder);
    ph_router_free(self.router);
    ph_buf_done(&self.output);
    convert_tables_done(&self.tables);
    return status;
}
