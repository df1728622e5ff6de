#include "check_tables.h"

#include "check_output.h"

#include <stdlib.h>

/* ---- Tables ---- */

static ph_written_column present(const ph_column *column, const ph_row_layout *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        if (strcmp(layout->columns[i].name, column->name) == 0)
            return layout->columns[i];
    return (ph_written_column){.source = "the server", .when_missing = "-"};
}

static void print_columns(const ph_schema *schema, const ph_row_layout *layout)
{
    check_grid grid = {0};
    check_grid_add(&grid, (const char *[]){"COLUMN", "TYPE", "FILLED FROM", "IF MISSING"});
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++) {
        ph_written_column written = present(each, layout);
        check_grid_add(
            &grid, (const char *[]){each->name, each->type, written.source, written.when_missing});
    }
    check_grid_print(&grid);
}

static bool check_table(cli_session *session, const cli_destination *destination)
{
    const cli_table *table = &destination->table;
    const ph_table_settings *names = ph_table_settings_of(table->handle);
    ph_converter *converter = cli_read_destination(session, destination, check_print_finding);
    if (!converter)
        return false;
    bool good = cli_try_table(session, table, ph_converter_layout(converter), check_print_finding);
    if (good) {
        char *text =
            ph_format("%s.%s, %s, on ClickHouse %s", names->database, names->name,
                      ph_table_engine(table->handle), ph_clickhouse_version(session->clickhouse));
        check_print_line("ok", table->subject, text);
        free(text);
        cli_warn_of_repeats(table, check_print_finding);
    }
    if (destination->target)
        print_columns(&ph_table_info_of(table->handle)->schema, ph_converter_layout(converter));
    ph_converter_free(converter);
    return good;
}

bool check_tables(cli_session *session, const cli_destinations *destinations)
{
    bool good = check_table(session, &destinations->targets[0]);
    bool is_reached = ph_clickhouse_version(session->clickhouse) != NULL;
    for (size_t i = 1; is_reached && i < destinations->target_count; i++)
        good &= check_table(session, &destinations->targets[i]);
    good = good && cli_check_shared_columns(session, destinations, check_print_finding);
    if (is_reached && destinations->dead_letters.table.handle)
        good &= check_table(session, &destinations->dead_letters);
    if (good)
        cli_warn_of_hidden_mutations(session, &destinations->targets[0].table, check_print_finding);
    return good;
}

/* ---- Routes ---- */

static void add_condition(ph_buf *words, const ph_condition *condition)
{
    static const char *const prefixes[] = {
        [PH_SOURCE_POINTER] = "",
        [PH_SOURCE_RECORD] = "record",
        [PH_SOURCE_MESSAGE_POINTER] = "message:",
        [PH_SOURCE_ATTRIBUTE] = "attribute:",
    };
    ph_buf_printf(words, "%s%s is ", prefixes[condition->source.kind], condition->source.text);
    for (size_t i = 0; i < condition->value_count; i++)
        ph_buf_printf(words, "%s\"%s\"", i ? " or " : "", condition->values[i]);
    if (condition->matches_null)
        ph_buf_printf(words, "%smissing or null", condition->value_count ? " or " : "");
}

static void print_route(const ph_config *config, size_t index)
{
    const ph_route *route = &config->routes[index];
    ph_buf words = {0};
    if (!route->condition_count)
        ph_buf_add_str(&words, index ? PH_STR("every other record") : PH_STR("every record"));
    for (size_t i = 0; i < route->condition_count; i++) {
        ph_buf_add_str(&words, i ? PH_STR(", and ") : PH_STR("a record whose "));
        add_condition(&words, &route->conditions[i]);
    }
    if (route->drop)
        ph_buf_add_str(&words, PH_STR(" is dropped"));
    else
        ph_buf_printf(&words, " goes to %s.%s", config->targets[route->target].database,
                      config->targets[route->target].table);
    char *subject = ph_format("route %zu", index + 1);
    check_print_line("using", subject, ph_buf_text(&words));
    free(subject);
    ph_buf_done(&words);
}

void check_print_routes(const ph_config *config)
{
    for (size_t i = 0; i < config->route_count; i++)
        print_route(config, i);
    if (config->route_count && config->routes[config->route_count - 1].condition_count)
        check_print_line("using", "no route", "every other record is a dead letter");
}
