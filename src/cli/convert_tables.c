#include "convert_tables.h"

#include "pubhouse/service/settings.h"

#include <stdlib.h>
#include <unistd.h>

/* ---- Choosing ---- */

static bool is_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_same_table(const ph_target *a, const ph_target *b)
{
    return is_same_text(a->database, b->database) && is_same_text(a->table, b->table);
}

/* `name` is TABLE or DATABASE.TABLE. A table that the settings leave unnamed can have any. */
static bool is_chosen(const ph_target *target, const char *name)
{
    if (!name || !target->table || strcmp(name, target->table) == 0)
        return true;
    size_t size = target->database ? strlen(target->database) : 0;
    return size && strncmp(name, target->database, size) == 0 && name[size] == '.' &&
           strcmp(name + size + 1, target->table) == 0;
}

/* Lists the tables that `name` chooses, each once, and returns how many they are. */
static size_t list_tables(const ph_config *config, const char *name, ph_buf *names)
{
    size_t count = 0;
    names->size = 0;
    for (const ph_target *each = config->targets; each < config->targets + config->target_count;
         each++) {
        const ph_target *first = config->targets;
        while (!is_same_table(first, each))
            first++;
        if (first == each && is_chosen(each, name))
            ph_buf_printf(names, "%s%s%s%s", count++ ? ", " : "",
                          each->database ? each->database : "", each->database ? "." : "",
                          each->table ? each->table : "");
    }
    return count;
}

static bool choose(convert_tables *self, const cli_call *call, bool writes_binary, ph_error *error)
{
    ph_buf names = {0};
    size_t count = list_tables(call->config, call->table, &names);
    self->are_several = count > 1;
    bool is_clear = count == 1 || (count > 1 && !writes_binary && !call->structure);
    if (count == 0) {
        list_tables(call->config, NULL, &names);
        ph_fail(error, "--table: no record goes to %s; the settings have %s", call->table,
                ph_buf_text(&names));
    } else if (!is_clear) {
        ph_fail(error, "%s of one table; choose it with --table: %s",
                call->structure ? "--structure gives the columns" : "the rows must be those",
                ph_buf_text(&names));
    }
    ph_buf_done(&names);
    return is_clear;
}

/* ---- Converters ---- */

static int compile(convert_table *table, const cli_call *call, const ph_table_info *info,
                   ph_error *error)
{
    ph_record_rules rules = ph_record_rules_of(call->config);
    table->converter = call->show
                           ? cli_preview_converter(call->config, table->target, table->live, error)
                           : ph_dry_run_converter(&table->target->mapping, &rules, info, error);
    if (table->converter && call->show)
        table->preview = (cli_preview){table->live, ph_converter_layout(table->converter),
                                       .is_pretty = isatty(STDOUT_FILENO)};
    if (!table->converter && call->config->route_count)
        ph_fail_within(error, "table %s", table->target->table);
    return table->converter ? CLI_SUCCESS : CLI_MISUSE;
}

static int open_from_structure(convert_table *table, const cli_call *call, ph_error *error)
{
    ph_table_info info = {0};
    int status = CLI_MISUSE;
    if (ph_schema_parse(&info.schema, call->structure, error))
        status = compile(table, call, &info, error);
    else
        ph_fail_within(error, "--structure");
    ph_schema_done(&info.schema);
    return status;
}

static int open_from_server(convert_table *table, cli_session *session, const cli_call *call,
                            ph_error *error)
{
    const ph_target *target = table->target;
    bool is_default = is_same_text(target->table, call->config->clickhouse_table);
    ph_table_settings settings = {target->database, target->table,
                                  is_default ? "clickHouseTable" : "routes"};
    table->live = ph_clickhouse_table(session->clickhouse, &settings);
    ph_outcome outcome = cli_describe(session, table->live);
    if (outcome.kind == PH_DONE)
        return compile(table, call, ph_table_info_of(table->live), error);
    ph_fail(error, "%s%s%s", outcome.error.text, outcome.advice ? "; " : "",
            outcome.advice ? outcome.advice : "");
    return CLI_FAILURE;
}

int convert_tables_open(convert_tables *tables, const cli_call *call, bool writes_binary,
                        ph_error *error)
{
    const ph_config *config = call->config;
    *tables = (convert_tables){.items = ph_alloc_zero(config->target_count, sizeof *tables->items),
                               .count = config->target_count};
    if (call->show && call->structure) {
        ph_fail(error, "--show needs the table on a server, so it cannot go with --structure");
        return CLI_MISUSE;
    }
    if (!choose(tables, call, writes_binary, error))
        return CLI_MISUSE;
    if (!call->structure && !cli_session_open(&tables->session, config, error))
        return CLI_FAILURE;
    int status = CLI_SUCCESS;
    for (size_t i = 0; status == CLI_SUCCESS && i < tables->count; i++) {
        convert_table *table = &tables->items[i];
        table->target = &config->targets[i];
        table->warnings.database = table->target->database;
        table->warnings.table = table->target->table ? table->target->table : call->table;
        if (is_chosen(table->target, call->table))
            status = call->structure ? open_from_structure(table, call, error)
                                     : open_from_server(table, &tables->session, call, error);
    }
    return status;
}

void convert_tables_done(convert_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++) {
        ph_converter_free(tables->items[i].converter);
        cli_preview_done(&tables->items[i].preview);
        ph_warning_log_done(&tables->items[i].warnings);
    }
    free(tables->items);
    if (tables->session.loop)
        cli_session_close(&tables->session);
}

/* ---- Attributes ---- */

static bool is_given(const cli_call *call, const char *attribute)
{
    for (size_t i = 0; i < call->attributes.count; i++)
        if (strcmp(call->attributes.pairs[i].name, attribute) == 0)
            return true;
    return false;
}

/* Adds a line to `notes`, unless it is there. `column` is NULL for a route. */
static void add_note(ph_buf *notes, const char *column, const char *attribute)
{
    char *reader = column ? ph_format("column \"%s\"", column) : ph_strdup("a route");
    char *text = ph_format("note: %s reads the attribute \"%s\", which was not given; add "
                           "--attribute %s=VALUE",
                           reader, attribute, attribute);
    ph_buf line = {0};
    ph_buf_add_printable(&line, ph_str_of(text));
    ph_buf_add_byte(&line, '\n');
    if (!strstr(ph_buf_text(notes), ph_buf_text(&line)))
        ph_buf_add_str(notes, ph_buf_str(&line));
    ph_buf_done(&line);
    free(text);
    free(reader);
}

static void note_column(ph_buf *notes, const ph_written_column *column, const cli_call *call)
{
    for (const char *const *name = column->attributes; *name; name++)
        if (is_given(call, *name))
            return;
    if (*column->attributes)
        add_note(notes, column->name, *column->attributes);
}

static void note_route(ph_buf *notes, const ph_route *route, const cli_call *call)
{
    for (size_t i = 0; i < route->condition_count; i++) {
        const ph_source *source = &route->conditions[i].source;
        if (source->kind == PH_SOURCE_ATTRIBUTE && !is_given(call, source->text))
            add_note(notes, NULL, source->text);
    }
}

void convert_tables_point_out_attributes(const convert_tables *tables, const cli_call *call)
{
    ph_buf notes = {0};
    for (size_t i = 0; i < call->config->route_count; i++)
        note_route(&notes, &call->config->routes[i], call);
    for (size_t i = 0; i < tables->count; i++) {
        if (!tables->items[i].converter)
            continue;
        const ph_row_layout *layout = ph_converter_layout(tables->items[i].converter);
        for (size_t j = 0; j < layout->count; j++)
            note_column(&notes, &layout->columns[j], call);
    }
    fputs(ph_buf_text(&notes), stderr);
    ph_buf_done(&notes);
}
