#include "check_sample.h"

#include "check_output.h"
#include "error_groups.h"
#include "preview.h"
#include "pubhouse/records/router.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    ROWS_SHOWN = 5
};

typedef struct {
    const cli_destination *destination;
    ph_converter *converter;
    cli_preview first_rows;
    uint64_t records; /* that were routed to it */
} sampled_table;

typedef struct {
    const ph_config *config;
    ph_decoder *decoder;
    ph_router *router;
    sampled_table *tables;
    ph_buf row;

    uint64_t failed_messages;
    uint64_t rows;
    uint64_t failed_records;
    uint64_t dropped_records;
    cli_error_groups errors;
    cli_error_groups dropped_values;
} survey;

/* ---- Converting ---- */

static void count_error(const survey *self, cli_error_groups *groups, const sampled_table *table,
                        const ph_refusal *refusal)
{
    ph_buf summary = {0};
    if (table && self->config->route_count) {
        ph_buf_add_printable(&summary, ph_str_of(table->destination->table.subject));
        ph_buf_add_str(&summary, PH_STR(": "));
    }
    ph_buf_add_str(&summary, ph_str_of(refusal->summary));
    cli_error_groups_add(groups, ph_buf_text(&summary), refusal->message);
    ph_buf_done(&summary);
}

static void count_row(survey *self, sampled_table *table)
{
    const ph_row_notes *notes = ph_converter_notes(table->converter);
    for (size_t i = 0; i < notes->dropped_count; i++)
        count_error(self, &self->dropped_values, table,
                    ph_converter_explain_drop(table->converter, notes->dropped[i]));
    self->rows++;
    cli_preview *shown = &table->first_rows;
    if (shown->count < ROWS_SHOWN && shown->bytes.size + self->row.size <= PH_MIB) {
        ph_buf_add_str(&shown->bytes, ph_buf_str(&self->row));
        cli_preview_end_row(shown);
    }
}

static void convert(survey *self, sampled_table *table, const ph_record *record)
{
    size_t row_limit = self->config->max_buffered_bytes / 2;
    ph_refusal refusal;
    table->records++;
    self->row.size = 0;
    if (ph_convert(table->converter, record, row_limit, &self->row, &refusal) == PH_CONVERTED) {
        count_row(self, table);
        return;
    }
    self->failed_records++;
    const ph_refusal *failures;
    size_t count = ph_converter_find_failures(table->converter, record, row_limit, &failures);
    for (size_t i = 0; i < count; i++)
        count_error(self, &self->errors, table, &failures[i]);
}

static void take_record(survey *self)
{
    ph_record record;
    ph_refusal refusal;
    size_t target;
    ph_route_result result = ph_route_next(self->router, self->decoder, &record, &target, &refusal);
    if (result == PH_ROUTED) {
        convert(self, &self->tables[target], &record);
    } else if (result == PH_ROUTE_DROPPED) {
        self->dropped_records++;
    } else {
        self->failed_records++;
        count_error(self, &self->errors, NULL, &refusal);
    }
}

/* False if its schema cannot be fetched, which would hold it up rather than fail it. */
static bool take_message(survey *self, cli_schemas *schemas, const ph_message *message)
{
    ph_refusal refusal;
    ph_open_result result = cli_open_message(schemas, self->decoder, message, &refusal);
    if (result == PH_OPEN_NEEDS_SCHEMA)
        return cli_refuse(check_print_finding, "sample", refusal.message, NULL);
    if (result == PH_OPENED) {
        uint64_t failed_before = self->failed_records;
        for (uint32_t left = ph_decoder_count(self->decoder); left; left--)
            take_record(self);
        ph_decoder_close(self->decoder);
        self->failed_messages += self->failed_records > failed_before;
    } else if (result == PH_OPEN_DROPPED) {
        self->dropped_records++;
    } else {
        self->failed_messages++;
        count_error(self, &self->errors, NULL, &refusal);
    }
    return true;
}

/* ---- The report ---- */

static void print_groups(const char *heading, cli_error_groups *groups)
{
    if (!groups->total)
        return;
    printf("\n%s\n", heading);
    cli_error_groups_print(groups);
}

static void print_counts(survey *self, size_t message_count)
{
    putchar('\n');
    cli_print_count(message_count, "messages sampled");
    cli_print_count(message_count - self->failed_messages, "fit");
    cli_print_count(self->failed_messages, "would be dead letters");
    if (self->config->payload.split) {
        cli_print_count(self->rows, "records would be rows");
        cli_print_count(self->failed_records, "records would fail");
    }
    if (self->dropped_records)
        cli_print_count(self->dropped_records, "would be dropped, as the settings say");
    print_groups("Errors, by kind:", &self->errors);
    print_groups("Values that onError would drop:", &self->dropped_values);
    putchar('\n');
}

static void add_name(ph_buf *list, const char *heading, ph_str name)
{
    ph_buf_printf(list, "%s\"", list->size ? ", " : heading);
    ph_buf_add_printable(list, name);
    ph_buf_add_byte(list, '"');
}

static void warn_of_names(const sampled_table *table, ph_buf *list, const char *fix)
{
    if (list->size)
        check_warn(table->destination->table.subject, ph_buf_text(list), fix);
    ph_buf_done(list);
}

static void print_unmatched_names(const sampled_table *table)
{
    ph_buf list = {0};
    const ph_str *names;
    size_t count = ph_converter_unknown_names(table->converter, &names);
    for (size_t i = 0; i < count; i++)
        add_name(&list, "unknown fields, which no column takes: ", names[i]);
    warn_of_names(table, &list, "add columns, or name these as sources in `columns`");

    const ph_row_layout *layout = ph_converter_layout(table->converter);
    for (size_t i = 0; i < layout->count; i++)
        if (!layout->columns[i].was_filled)
            add_name(&list,
                     "columns that the sample never filled: ", ph_str_of(layout->columns[i].name));
    warn_of_names(table, &list, NULL);
}

static void print_first_rows(sampled_table *table, cli_session *session)
{
    const char *subject = table->destination->table.subject;
    ph_buf text = {0};
    ph_error error;
    if (cli_preview_render(&table->first_rows, session, &text, &error)) {
        check_print_line("sample", subject, "the first rows would be");
        check_print_text(ph_buf_str(&text));
    } else {
        check_warn(subject, error.text, NULL);
    }
    ph_buf_done(&text);
}

static void print_table(sampled_table *table, cli_session *session)
{
    if (session->config->route_count) {
        char *text = ph_format("it would get %" PRIu64 " of the records", table->records);
        check_print_line("sample", table->destination->table.subject, text);
        free(text);
    }
    if (table->records)
        print_unmatched_names(table);
    if (table->first_rows.count && !session->stop_asked)
        print_first_rows(table, session);
}

/* ---- All of it ---- */

static bool init_table(sampled_table *table, const ph_config *config,
                       const cli_destination *destination)
{
    ph_table *handle = destination->table.handle;
    ph_error error;
    table->destination = destination;
    table->converter = cli_preview_converter(config, destination->target, handle, &error);
    if (!table->converter)
        return cli_refuse(check_print_finding, destination->table.subject, error.text, NULL);
    ph_converter_begin_survey(table->converter);
    table->first_rows =
        (cli_preview){handle, ph_converter_layout(table->converter), .is_pretty = true};
    return true;
}

static void survey_done(survey *self)
{
    for (size_t i = 0; i < self->config->target_count; i++) {
        cli_preview_done(&self->tables[i].first_rows);
        ph_converter_free(self->tables[i].converter);
    }
    free(self->tables);
    ph_router_free(self->router);
    ph_buf_done(&self->row);
    cli_error_groups_done(&self->errors);
    cli_error_groups_done(&self->dropped_values);
}

bool check_sample(const cli_sample *sample, cli_session *session,
                  const cli_destinations *destinations, ph_decoder *decoder, cli_schemas *schemas)
{
    const ph_config *config = session->config;
    survey self = {
        .config = config,
        .decoder = decoder,
        .router = ph_router_new(config->routes, config->route_count),
        .tables = ph_alloc_zero(config->target_count, sizeof *self.tables),
    };
    bool good = true;
    for (size_t i = 0; good && i < config->target_count; i++)
        good = init_table(&self.tables[i], config, &destinations->targets[i]);
    for (size_t i = 0; good && i < sample->count; i++)
        good = take_message(&self, schemas, &sample->messages[i]);
    if (good) {
        print_counts(&self, sample->count);
        for (size_t i = 0; i < config->target_count; i++)
            print_table(&self.tables[i], session);
    }
    if (good && self.failed_messages) {
        ph_error problem;
        ph_fail(&problem, "%" PRIu64 " of %zu messages would be dead letters", self.failed_messages,
                sample->count);
        good = cli_refuse(check_print_finding, "sample", problem.text, NULL);
    }
    survey_done(&self);
    return good;
}
