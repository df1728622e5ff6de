/* pubhouse convert: a dry run from a file of messages to RowBinary. */
#include "commands.h"
#include "print.h"
#include "process.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define MAX_HELD_ROWS PH_MIB

enum output {
    WRITE_ROWS, /* as RowBinary */
    SHOW_ROWS,
    COUNT_ROWS,
};

/* The functions that fail fill `error`. Those that return an int return the exit status. */
struct conversion {
    const struct call *call;
    enum output output;
    bool has_several_tables; /* targets that share a table count as one */
    struct process process;
    ph_clients *clients;
    ph_dry_run *run;
    ph_dry_tables *tables;
    ph_input *input;
    const char *unit; /* of that */
    ph_buf rows;      /* since the last flush */
    ph_error error;
};

/* ---- Tables ---- */

static bool choose_tables(struct conversion *self)
{
    const struct call *call = self->call;
    if (call->show && call->structure)
        return ph_fail(&self->error,
                       "--show needs the table on a server, so it cannot go with --structure");
    ph_buf names = {0};
    ph_table_choice choice = ph_list_tables(call->config, call->table, &names);
    self->has_several_tables = choice == PH_SEVERAL_TABLES;
    bool is_clear = choice == PH_ONE_TABLE ||
                    (self->has_several_tables && self->output != WRITE_ROWS && !call->structure);
    if (choice == PH_NO_TABLE) {
        ph_list_tables(call->config, NULL, &names);
        ph_fail(&self->error, "--table: no record goes to %s; the settings have %s", call->table,
                ph_buf_text(&names));
    } else if (!is_clear) {
        ph_fail(&self->error, "%s of one table; choose it with --table: %s",
                call->structure ? "--structure gives the columns" : "the rows must be those",
                ph_buf_text(&names));
    }
    ph_buf_done(&names);
    return is_clear;
}

static int add_tables(struct conversion *self)
{
    const struct call *call = self->call;
    if (!choose_tables(self))
        return CLI_MISUSE;
    if (!call->structure && !ph_clients_open_clickhouse(self->clients, &self->error))
        return CLI_FAILURE;
    ph_dry_settings settings = process_dry_settings(&self->process, stderr);
    settings.name = call->table;
    if (self->output == SHOW_ROWS)
        settings.rows = isatty(STDOUT_FILENO) ? PH_ROWS_DRAWN : PH_ROWS_LISTED;
    settings.refuses_defaults = self->output == WRITE_ROWS;
    self->tables = ph_dry_run_make_tables(self->run, &settings);
    ph_dry_adding result = ph_dry_tables_add_chosen(self->tables, call->structure, &self->error);
    if (result == PH_TABLES_ADDED)
        return CLI_SUCCESS;
    return result == PH_TABLES_OUT_OF_REACH ? CLI_FAILURE : CLI_MISUSE;
}

/* ---- Notes ---- */

/* Out of line, so that a row does not pay for its frame. */
__attribute__((noinline)) static void note_failures(const struct conversion *self,
                                                    const ph_dry_result *result)
{
    ph_buf place = {0};
    ph_buf_printf(&place, "%s %zu", self->unit, ph_input_line(self->input));
    if (result->record && self->call->config->payload.split)
        ph_buf_printf(&place, ", record %u", result->record->number);
    if (result->table && self->has_several_tables)
        ph_buf_printf(&place, ", table %s", result->table->name);
    for (size_t i = 0; i < result->failure_count; i++)
        print_note("%s: %s", ph_buf_text(&place), result->failures[i].message);
    ph_buf_done(&place);
}

static void log_warnings(const struct conversion *self, const ph_dry_table *table)
{
    if (ph_converter_notes(table->converter)->dropped_count)
        ph_converter_log_drops(table->converter, PH_INT(self->unit, ph_input_line(self->input)),
                               PH_NO_FIELD);
    if (ph_warnings_take_news(table->warnings))
        ph_warnings_log(table->warnings, table->converter, false);
}

static void note_counts(const ph_record_counts *counts)
{
    fprintf(stderr, "%" PRIu64 " converted, %" PRIu64 " failed", counts->rows, counts->failed);
    if (counts->dropped)
        fprintf(stderr, ", %" PRIu64 " dropped", counts->dropped);
    if (counts->only_routed)
        fprintf(stderr, ", %" PRIu64 " for other tables", counts->only_routed);
    fputc('\n', stderr);
}

/* ---- Rows ---- */

/* Adds the text of the table's rows, under the table's name if there are several. */
static bool render_rows(struct conversion *self, const ph_dry_table *table, ph_buf *text)
{
    if (!table->preview || !ph_row_preview_count(table->preview))
        return true;
    if (self->has_several_tables) {
        ph_buf_add_printable(text, ph_str_of(table->name));
        ph_buf_add_text(text, ":\n");
    }
    process_await(&self->process,
                  ph_row_preview_render(table->preview, self->has_several_tables, text));
    return ph_row_preview_has_rendered(table->preview, &self->error);
}

static bool write_out(ph_str bytes, ph_error *error)
{
    while (bytes.size > 0) {
        ssize_t size = write(STDOUT_FILENO, bytes.data, bytes.size);
        if (size < 0)
            return ph_fail(error, "cannot write the rows: %s", strerror(errno));
        bytes = ph_str_after(bytes, (size_t)size);
    }
    return true;
}

static bool flush_rows(struct conversion *self)
{
    if (self->output != WRITE_ROWS) /* the previews, if any, have their copies */
        self->rows.size = 0;
    const ph_dry_table *table;
    for (size_t i = 0; (table = ph_dry_tables_at(self->tables, i)); i++)
        if (!render_rows(self, table, &self->rows))
            return false;
    bool is_written = write_out(ph_buf_str(&self->rows), &self->error);
    self->rows.size = 0;
    return is_written;
}

/* ---- Messages ---- */

static bool take_result(void *context, const ph_dry_result *result)
{
    struct conversion *self = context;
    const ph_dry_table *table = result->table;
    if (table)
        log_warnings(self, table);
    if (result->failure_count)
        note_failures(self, result);
    else if (table && table->preview)
        ph_row_preview_add(table->preview, result->row);
    return self->rows.size <= MAX_HELD_ROWS || flush_rows(self);
}

/* By the messages of the latest read. RowBinary keeps the layout of its first row. */
static bool choose_columns(struct conversion *self)
{
    bool rehearses = ph_needs_rehearsal(self->call->config) &&
                     (self->output != WRITE_ROWS || !ph_dry_run_counts(self->run)->records.rows);
    return !rehearses || ph_dry_run_choose_columns(self->run, self->input, &self->error);
}

/* Rows are flushed before each read, since that may wait. */
static bool convert_input(struct conversion *self)
{
    ph_input_state state = PH_INPUT_GOES_ON;
    for (;;) {
        const ph_message *message = ph_input_next(self->input);
        if (message) {
            if (!process_open(&self->process, self->run, message, &self->error) ||
                !ph_dry_run_read(self->run, &self->rows, take_result, self, &self->error))
                return false;
            continue;
        }
        if (!flush_rows(self))
            return false;
        if (state != PH_INPUT_GOES_ON)
            return state == PH_INPUT_ENDED;
        state = ph_input_read(self->input, &self->error);
        if (state != PH_INPUT_FAILED && !choose_columns(self))
            return false;
    }
}

/* ---- The command ---- */

static int convert(struct conversion *self)
{
    int status = add_tables(self);
    if (status != CLI_SUCCESS)
        return status;
    ph_input_settings settings = input_settings_of(self->call);
    settings.use = self->call->show ? PH_INPUT_TO_SHOW : PH_INPUT_TO_TRY;
    self->unit = ph_input_unit(&settings);
    settings.reads_ahead = ph_needs_rehearsal(self->call->config);
    if (ph_dry_run_start(self->run, &self->error))
        self->input = ph_input_new(&settings, &self->error);
    if (!self->input)
        return CLI_MISUSE;
    const struct call *call = self->call;
    print_lacking_attributes(
        ph_lacking_attributes(call->config, call->table, self->tables, &call->attributes));
    bool has_finished = convert_input(self);
    ph_log_flush_counts(PH_NEVER);
    return has_finished ? CLI_SUCCESS : CLI_FAILURE;
}

static enum output output_of(const struct call *call)
{
    if (call->show)
        return SHOW_ROWS;
    return call->quiet || isatty(STDOUT_FILENO) ? COUNT_ROWS : WRITE_ROWS;
}

int convert_command(const struct call *call)
{
    const ph_pairs *warnings = &call->config->warnings;
    for (size_t i = 0; i < warnings->count; i++)
        fprintf(stderr, "warning: %s: %s\n", warnings->pairs[i].name, warnings->pairs[i].value);

    struct conversion self = {.call = call, .output = output_of(call)};
    process_init(&self.process);
    self.clients = ph_clients_new(self.process.loop, NULL, call->config);
    self.run = ph_dry_run_new(self.clients, self.output != WRITE_ROWS);
    int status = convert(&self);
    const ph_dry_counts *counts = ph_dry_run_counts(self.run);
    if (status != CLI_SUCCESS)
        print_note("%s", self.error.text);
    else if (self.output != WRITE_ROWS)
        note_counts(&counts->records);
    if (counts->failed_messages)
        status = CLI_FAILURE;

    ph_input_free(self.input);
    ph_dry_run_free(self.run);
    ph_clients_free(self.clients);
    process_done(&self.process);
    ph_buf_done(&self.rows);
    return status;
}
