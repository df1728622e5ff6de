#include "pubhouse/service/field_review.h"

#include "pubhouse/pipeline.h"
#include "pubhouse/service/settings.h"

#include <stdlib.h>

static bool report_verdict(const char *subject, const ph_pairing *pairing, ph_reporter reporter)
{
    if (pairing->verdict == PH_PAIRING_FINE)
        return true;
    const ph_written_column *column = pairing->column;
    ph_error problem;
    ph_finding finding = {
        .level = pairing->verdict == PH_PAIRING_FAILS_ALL ? PH_LOG_ERROR : PH_LOG_WARN,
        .subject = subject,
        .problem = problem.text,
    };
    if (pairing->verdict == PH_PAIRING_LACKS_FIELD) {
        ph_fail(&problem, "column \"%s\" needs the field \"%s\", which the schema lacks",
                column->name, pairing->field);
        finding.fix = "name its source in `columns`, or give it a DEFAULT";
    } else {
        ph_fail(&problem, "column \"%s\" (%s) can never take the field \"%s\" (%s)", column->name,
                column->type, pairing->field, pairing->shape->type_name);
        finding.fix = "change the column's type; `pubhouse infer` suggests one";
    }
    ph_report(reporter, &finding);
    return finding.level != PH_LOG_ERROR;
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
    show(reporter.context, destination->subject, pairings, count);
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
        ph_finding finding = {
            .level = PH_LOG_ERROR,
            .subject = "schema",
            .problem = "it has no field that recordsAt names",
            .fix = "correct recordsAt",
        };
        ph_report(reporter, &finding);
        return false;
    }
    const ph_destination *targets = ph_clients_targets(clients);
    bool good = true;
    for (size_t i = 0; targets && i < config->target_count; i++)
        good &= review_table(config, &targets[i], shape, reporter, show);
    return good;
}
