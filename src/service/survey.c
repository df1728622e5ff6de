#include "pubhouse/service/survey.h"

#include "pubhouse/pipeline/settings.h"

#include <stdlib.h>

#define ROWS_SHOWN 5
#define MAX_SHOWN_SIZE PH_MIB

static const char *subject_of(const ph_survey *survey, const ph_target *target)
{
    const ph_target *first = ph_clients_config(survey->clients)->targets;
    return ph_clients_targets(survey->clients)[target - first].subject;
}

bool ph_survey_init(ph_survey *survey, const ph_clients *clients, ph_dry_run *run,
                    ph_reporter reporter)
{
    const ph_config *config = ph_clients_config(clients);
    *survey = (ph_survey){.clients = clients, .run = run};
    for (size_t i = 0; i < config->target_count; i++) {
        ph_error error;
        if (!ph_dry_run_add_shown_table(survey->run, i, true, &error)) {
            ph_report_finding(reporter, PH_LOG_ERROR, ph_clients_targets(clients)[i].subject,
                              error.text, NULL);
            return false;
        }
        ph_converter_begin_survey(ph_dry_run_table(survey->run, i)->converter);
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
    if (table && ph_clients_config(survey->clients)->route_count) {
        ph_buf_add_printable(&summary, ph_str_of(subject_of(survey, table->target)));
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

void ph_survey_add(ph_survey *survey)
{
    ph_dry_run_read(survey->run, &survey->row, take_result, survey);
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

void ph_survey_review_names(const ph_survey *survey, size_t target, ph_reporter reporter)
{
    const ph_dry_table *table = ph_dry_run_table(survey->run, target);
    if (table->record_count == 0)
        return;
    const char *subject = subject_of(survey, table->target);
    ph_buf list = {0};
    const ph_str *names;
    size_t count = ph_warnings_unknown_names(table->converter, &names);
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
        return false;
    ph_record_rules rules = ph_record_rules_of(config);
    ph_converter *converter =
        ph_table_converter(mapping, &rules, info, PH_CONVERTER_AT_START, &(ph_error){0});
    if (!converter)
        return false;
    ph_pairing *pairings;
    size_t count = ph_pair_columns(ph_converter_layout(converter), mapping->field_names, shape,
                                   &config->payload, &pairings);
    show(destination->subject, pairings, count);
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
    const ph_destination *targets = ph_clients_targets(clients);
    bool good = true;
    for (size_t i = 0; targets && i < config->target_count; i++)
        good &= review_table(config, &targets[i], shape, reporter, show);
    return good;
}
