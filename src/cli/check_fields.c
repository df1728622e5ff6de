#include "check_fields.h"

#include "print.h"
#include "pubhouse/infer/schema_fields.h"
#include "pubhouse/pipeline.h"
#include "pubhouse/service/settings.h"

#include <stdlib.h>

static void add_to_grid(struct grid *grid, const ph_pairing *pairing)
{
    const char *optional = pairing->is_optional ? ", optional" : "";
    char *type = pairing->shape ? ph_format("%s%s", pairing->shape->type_name,
                                            pairing->is_repeated ? ", repeated" : optional)
                                : ph_strdup("not in the schema");
    const ph_written_column *column = pairing->column;
    grid_add(grid, (const char *[]){column->name, column->type, pairing->field, type});
    free(type);
}

static bool print_verdict(const char *subject, const ph_pairing *pairing)
{
    const ph_written_column *column = pairing->column;
    ph_error problem;
    if (pairing->verdict == PH_PAIRING_FINE)
        return true;
    if (pairing->verdict == PH_PAIRING_LACKS_FIELD) {
        ph_fail(&problem, "column \"%s\" needs the field \"%s\", which the schema lacks",
                column->name, pairing->field);
        print_warning(subject, problem.text, "name its source in `columns`, or give it a DEFAULT");
        return true;
    }
    ph_fail(&problem, "column \"%s\" (%s) can never take the field \"%s\" (%s)", column->name,
            column->type, pairing->field, pairing->shape->type_name);
    const char *fix = "change the column's type; `pubhouse infer` suggests one";
    if (pairing->verdict == PH_PAIRING_FAILS_ALL)
        return print_error(subject, problem.text, fix);
    print_warning(subject, problem.text, fix);
    return true;
}

/* What keeps a table from having a converter has been reported by its own check. */
static bool check_table(const ph_config *config, const ph_destination *destination,
                        const ph_shape *shape)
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

    print_line("using", destination->subject, "these fields of the schema");
    struct grid grid = {0};
    grid_add(&grid, (const char *[]){"COLUMN", "TYPE", "FIELD", "FIELD'S TYPE"});
    for (size_t i = 0; i < count; i++)
        add_to_grid(&grid, &pairings[i]);
    grid_print(&grid);

    bool good = true;
    for (size_t i = 0; i < count; i++)
        good &= print_verdict(destination->subject, &pairings[i]);
    free(pairings);
    ph_converter_free(converter);
    return good;
}

bool check_fields(const ph_clients *clients, const ph_shape *shape)
{
    const ph_config *config = ph_clients_config(clients);
    if (!ph_shape_has_records(shape, &config->payload))
        return print_error("schema", "it has no field that recordsAt names", "correct recordsAt");
    const ph_destination *targets = ph_clients_targets(clients);
    bool good = true;
    for (size_t i = 0; targets && i < config->target_count; i++)
        good &= check_table(config, &targets[i], shape);
    return good;
}
