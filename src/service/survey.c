#include "pubhouse/service/survey.h"

#include "pubhouse/pipeline/settings.h"

#include <inttypes.h>
#include <stdlib.h>

#define ROWS_SHOWN 5
#define MAX_SHOWN_SIZE PH_MIB

bool ph_survey_init(ph_survey *survey, const ph_clients *clients, ph_dry_run *run,
                    ph_dry_settings settings, ph_reporter reporter)
{
    const ph_config *config = ph_clients_config(clients);
    settings.rows = PH_ROWS_DRAWN;
    settings.surveys = true;
    *survey = (ph_survey){.clients = clients,
                          .run = run,
                          .settings = settings,
                          .tables = ph_dry_run_make_tables(run, &settings)};
    for (size_t i = 0; i < config->target_count; i++) {
        ph_error error;
        if (!ph_dry_tables_add(survey->tables, i, NULL, &error)) {
            ph_report_finding(reporter, PH_LOG_ERROR, ph_clients_targets(clients)[i].subject,
                              error.text, NULL);
            return false;
        }
    }
    return true;
}

void ph_survey_done(ph_survey *survey)
{
    ph_error_groups_done(&survey->errors);
    ph_error_groups_done(&survey->dropped_values);
    ph_buf_done(&survey->row);
}

/* ---- Messages ---- */

/* `table` may be NULL. */
static void count_error(const ph_survey *survey, ph_error_groups *groups, const ph_dry_table *table,
                        const ph_refusal *refusal)
{
    ph_buf summary = {0};
    if (table && (ph_clients_config(survey->clients)->route_count ||
                  ph_target_has_placeholders(table->target))) {
        ph_buf_add_printable(&summary, ph_str_of(table->subject));
        ph_buf_add_text(&summary, ": ");
    }
    ph_buf_add_text(&summary, refusal->summary);
    ph_error_groups_add(groups, ph_buf_text(&summary), refusal->message);
    ph_buf_done(&summary);
}

static void take_row(ph_survey *survey, const ph_dry_table *table, ph_str row)
{
    const ph_row_notes *notes = ph_converter_notes(table->converter);
    for (size_t i = 0; i < notes->dropped_count; i++)
        count_error(survey, &survey->dropped_values, table,
                    ph_converter_explain_drop(table->converter, notes->dropped[i]));
    if (ph_row_preview_count(table->preview) < ROWS_SHOWN &&
        ph_row_preview_size(table->preview) + row.size <= MAX_SHOWN_SIZE)
        ph_row_preview_add(table->preview, row);
}

static bool take_result(void *context, const ph_dry_result *result)
{
    ph_survey *survey = context;
    if (result->failure_count == 0)
        take_row(survey, result->table, result->row);
    for (size_t i = 0; i < result->failure_count; i++)
        count_error(survey, &survey->errors, result->table, &result->failures[i]);
    survey->row.size = 0;
    return true;
}

static bool open_message(const ph_survey *survey, const ph_message *message, ph_error *error)
{
    if (ph_dry_run_open(survey->run, message))
        return true;
    survey->settings.await(survey->settings.waiter, ph_dry_run_fetch_schema(survey->run));
    return ph_dry_run_has_fetched(survey->run, error);
}

static bool choose_columns(const ph_survey *survey, const ph_sample *sample, ph_error *error)
{
    for (bool rehearses = ph_needs_rehearsal(ph_clients_config(survey->clients)); rehearses;) {
        for (size_t i = 0; i < sample->count; i++)
            if (!open_message(survey, &sample->messages[i], error) ||
                !ph_dry_run_rehearse(survey->run, error))
                return false;
        if (!ph_dry_tables_add_columns(survey->tables, &rehearses, error))
            return false;
    }
    return true;
}

bool ph_survey_take(ph_survey *survey, const ph_sample *sample, ph_error *error)
{
    bool goes_on = choose_columns(survey, sample, error);
    for (size_t i = 0; goes_on && i < sample->count; i++)
        goes_on = open_message(survey, &sample->messages[i], error) &&
                  ph_dry_run_read(survey->run, &survey->row, take_result, survey, error);
    return goes_on;
}

/* ---- Names ---- */

static void add_name(ph_buf *list, const char *heading, ph_str name)
{
    ph_buf_printf(list, "%s\"", list->size ? ", " : heading);
    ph_buf_add_printable(list, name);
    ph_buf_add_byte(list, '"');
}

/* Empties the list. */
static void warn_of_names(ph_reporter reporter, const char *subject, ph_buf *list, const char *fix)
{
    if (list->size)
        ph_report_finding(reporter, PH_LOG_WARN, subject, ph_buf_text(list), fix);
    ph_buf_done(list);
}

/* Under addColumn, a field that is still unknown has had no value, or has made an error. */
static void review_names(const ph_dry_table *table, ph_reporter reporter)
{
    if (table->record_count == 0)
        return;
    const char *subject = table->subject;
    ph_buf list = {0};
    const ph_str *names = NULL;
    size_t count = ph_target_adds_columns(table->target)
                       ? 0
                       : ph_warnings_unknown_names(table->converter, &names);
    for (size_t i = 0; i < count; i++)
        add_name(&list, "unknown fields, which no column takes: ", names[i]);
    warn_of_names(reporter, subject, &list, "add columns, or name these as sources in `columns`");

    const ph_row_layout *layout = ph_converter_layout(table->converter);
    for (size_t i = 0; i < layout->count; i++)
        if (!ph_converter_has_filled(table->converter, i))
            add_name(&list,
                     "columns that the sample never filled: ", ph_str_of(layout->columns[i].name));
    warn_of_names(reporter, subject, &list, NULL);
}

void ph_survey_review_tables(const ph_survey *survey, ph_digest *digest)
{
    const ph_dry_table *table;
    for (size_t i = 0; (table = ph_dry_tables_at(survey->tables, i)); i++) {
        char *text = ph_format("it would get %" PRIu64 " of the records", table->record_count);
        if (ph_clients_config(survey->clients)->route_count || ph_digest_groups(digest))
            ph_digest_add(digest,
                          &(ph_remark){.label = "sample", .subject = table->subject, .text = text});
        free(text);
        review_names(table, ph_digest_reporter(digest));
    }
    ph_digest_flush(digest);
}

/* ---- A schema's fields ---- */

static bool report_verdict(const char *subject, const ph_pairing *pairing, ph_reporter reporter)
{
    if (pairing->verdict == PH_PAIRING_FINE)
        return true;
    const ph_written_column *column = pairing->column;
    ph_error problem;
    const char *fix;
    if (pairing->verdict == PH_PAIRING_LACKS_FIELD) {
        ph_fail(&problem, "column \"%s\" needs the field \"%s\", which the schema lacks",
                column->name, pairing->field);
        fix = "name its source in `columns`, or give it a DEFAULT";
    } else {
        ph_fail(&problem, "column \"%s\" (%s) can never take the field \"%s\" (%s)", column->name,
                column->type, pairing->field, pairing->shape->type_name);
        fix = "change the column's type; `pubhouse infer` suggests one";
    }
    bool fails_all = pairing->verdict == PH_PAIRING_FAILS_ALL;
    ph_report_finding(reporter, fails_all ? PH_LOG_ERROR : PH_LOG_WARN, subject, problem.text, fix);
    return !fails_all;
}

/* What keeps a table from having a converter has been reported by its own check. */
static bool review_table(const ph_config *config, const ph_destination *destination,
                         const ph_shape *shape, ph_reporter reporter, ph_pairings_fn *show)
{
    const ph_mapping *mapping = &destination->target->mapping;
    const ph_table_info *info = ph_table_info_of(destination->table);
    if (!info->schema.count)
        return true;
    ph_record_rules rules = ph_record_rules_of(config);
    ph_converter *converter =
        ph_table_converter(mapping, &rules, info, PH_CONVERTER_AT_START, &(ph_error){0});
    if (!converter)
        return true;
    ph_pairing *pairings;
    size_t count = ph_pair_columns(ph_converter_layout(converter), mapping->field_names, shape,
                                   &config->payload, &pairings);
    if (count || !ph_target_adds_columns(destination->target))
        show(reporter.context, destination->subject, pairings, count);
    if (ph_target_adds_columns(destination->target))
        ph_report_finding(reporter, PH_LOG_INFO, destination->subject,
                          "a field without a column gets one when it first has a value", NULL);
    bool good = true;
    for (size_t i = 0; i < count; i++)
        good &= report_verdict(destination->subject, &pairings[i], reporter);
    free(pairings);
    ph_converter_free(converter);
    return good;
}

bool ph_review_fields(const ph_clients *clients, const ph_shape *shape, ph_reporter reporter,
                      ph_pairings_fn *show)
{
    const ph_config *config = ph_clients_config(clients);
    if (!ph_shape_has_records(shape, &config->payload)) {
        ph_report_finding(reporter, PH_LOG_ERROR, "schema", "it has no field that recordsAt names",
                          "correct recordsAt");
        return false;
    }
    const ph_destination *table;
    bool good = true;
    for (size_t i = 0; (table = ph_clients_table_at(clients, i)); i++)
        good &= review_table(config, table, shape, reporter, show);
    return good;
}
