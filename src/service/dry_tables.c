#include "pubhouse/service/dry_tables.h"

#include "pubhouse/infer/additions.h"
#include "pubhouse/pipeline/settings.h"
#include "pubhouse/service/opener.h"
#include "pubhouse/service/preflight.h"

#include <stdlib.h>

#define MOST_TRIES 3 /* of a request that a pipeline would repeat for ever */

/* ---- Choosing by name ---- */

static const char *without_database(const ph_target *target, const char *name)
{
    const char *rest = target->database ? ph_after_prefix(name, target->database) : NULL;
    return rest && *rest == '.' ? rest + 1 : name;
}

static bool can_be_called(const ph_target *target, const char *name)
{
    return !target->table || strcmp(name, target->table) == 0 ||
           (ph_target_has_placeholders(target) &&
            ph_str_matches(ph_str_of(name), target->name.pattern));
}

bool ph_target_has_name(const ph_target *target, const char *name)
{
    return !name || can_be_called(target, name) ||
           can_be_called(target, without_database(target, name));
}

/* Of a target that has that name. It is the settings' spelling unless `name` says more. */
static const char *chosen_name(const ph_target *target, const char *name)
{
    if (!name || !target->table)
        return name ? name : target->table;
    const char *rest = without_database(target, name);
    return can_be_called(target, rest) ? rest : name;
}

static bool stands_for_many(const ph_target *target, const char *name)
{
    return ph_target_has_placeholders(target) &&
           strcmp(chosen_name(target, name), target->table) == 0;
}

static bool is_first_of_its_table(const ph_config *config, const ph_target *target,
                                  const char *name)
{
    for (const ph_target *other = config->targets; other < target; other++)
        if (ph_target_has_name(other, name) && ph_texts_equal(other->database, target->database) &&
            ph_texts_equal(chosen_name(other, name), chosen_name(target, name)))
            return false;
    return true;
}

static void add_full_name(ph_buf *list, const char *database, const char *table)
{
    ph_buf_separate(list, ", ");
    if (database)
        ph_buf_printf(list, "%s.", database);
    if (table)
        ph_buf_add_text(list, table);
}

ph_table_choice ph_list_tables(const ph_config *config, const char *name, ph_buf *list)
{
    ph_table_choice choice = PH_NO_TABLE;
    for (size_t i = 0; i < config->target_count; i++) {
        const ph_target *target = &config->targets[i];
        if (!ph_target_has_name(target, name) || !is_first_of_its_table(config, target, name))
            continue;
        bool is_only = choice == PH_NO_TABLE && !stands_for_many(target, name);
        choice = is_only ? PH_ONE_TABLE : PH_SEVERAL_TABLES;
        if (list)
            add_full_name(list, target->database, chosen_name(target, name));
    }
    return choice;
}

/* ---- One table ---- */

/* Targets that share a table have the same `handle` and `info`, and so each other's columns. */
struct table {
    ph_dry_table shown;
    ph_table *handle; /* NULL without a server */
    const ph_table_info *info;
};

/* What a target leads to. */
struct outlet {
    ph_dry_tables *all;
    const ph_target *target;
    const char *wanted; /* the one name that is, of those that placeholders give; else NULL */
    struct table *only; /* unless it has a finder */
    ph_finder *finder;
};

struct ph_dry_tables {
    ph_clients *clients;
    const ph_config *config;
    ph_dry_settings settings;
    ph_ms began_at;
    struct outlet *outlets;
    struct table **list;
    size_t count;
    ph_table_info structure;

    ph_opener *opener;
    /* An unwanted table is opened too, since it counts for maxTables. But nothing is said of it. */
    bool is_opening_unwanted;
};

static bool compile(const ph_dry_tables *self, struct table *table, ph_error *error)
{
    ph_dry_table *shown = &table->shown;
    ph_row_style style = self->settings.rows;
    ph_record_rules rules = ph_record_rules_of(self->config);
    ph_table_info info = *table->info;
    info.defaults = PH_DEFAULTS_OMITTED;
    ph_converter *converter = ph_table_converter(
        &shown->target->mapping, &rules, &info,
        style == PH_ROWS_PLAIN ? PH_CONVERTER_FOR_DRY_RUN : PH_CONVERTER_AT_START, error);
    if (!converter)
        return false;
    ph_additions_settings additions = {
        .database = shown->target->database,
        .table = shown->name,
        .mapping = &shown->target->mapping,
        .payload = rules.payload,
        .limits = &table->info->limits,
        .server_version = info.version,
    };
    ph_additions_attach(converter, &info.schema, &additions);
    ph_warnings_watch(shown->warnings, converter, &info.schema, info.version);
    if (self->settings.surveys)
        ph_converter_begin_survey(converter);

    ph_row_preview_free(shown->preview);
    ph_converter_free(shown->converter);
    shown->converter = converter;
    if (style != PH_ROWS_PLAIN)
        shown->preview = ph_row_preview_new(table->handle, ph_converter_layout(converter),
                                            style == PH_ROWS_DRAWN);
    return true;
}

static void free_table(struct table *table)
{
    ph_row_preview_free(table->shown.preview);
    ph_converter_free(table->shown.converter);
    ph_warnings_free(table->shown.warnings);
    free((void *)table->shown.subject);
    free(table);
}

static ph_table *first_handle_of(const ph_dry_tables *self, ph_table *handle)
{
    const ph_table_settings *names = ph_table_settings_of(handle);
    for (size_t i = 0; i < self->count; i++) {
        const ph_dry_table *other = &self->list[i]->shown;
        if (ph_texts_equal(other->target->database, names->database) &&
            ph_texts_equal(other->name, names->name))
            return self->list[i]->handle;
    }
    return handle;
}

/* It borrows `name`. Without a handle, the table has the structure. */
static struct table *add_table(const struct outlet *outlet, const char *name, const char *subject,
                               ph_table *handle, ph_error *error)
{
    ph_dry_tables *self = outlet->all;
    struct table *table = PH_NEW(struct table);
    table->handle = handle ? first_handle_of(self, handle) : NULL;
    table->info = handle ? ph_table_info_of(table->handle) : &self->structure;
    table->shown = (ph_dry_table){
        .target = outlet->target,
        .name = name,
        .subject = ph_strdup_or_null(subject),
        .warnings = ph_warnings_new(outlet->target->database, name, &self->config->payload),
    };
    if (!compile(self, table, error)) {
        free_table(table);
        return NULL;
    }
    PH_APPEND(self->list, self->count, table);
    return table;
}

/* ---- Tables that records name ---- */

static void *on_opened(void *context, const ph_open_table *opened, ph_error *error)
{
    struct outlet *outlet = context;
    if (outlet->all->is_opening_unwanted)
        return outlet; /* which is never used */
    char *subject = ph_format("table %s", opened->name);
    struct table *table = add_table(outlet, opened->name, subject, opened->port.context, error);
    free(subject);
    return table;
}

/* `check` has given the warnings already, and `convert` is not about them. */
static void ignore_finding(void *context, const ph_finding *finding)
{
    (void)context, (void)finding;
}

static void add_finder(ph_dry_tables *self, size_t target)
{
    struct outlet *outlet = &self->outlets[target];
    if (!self->opener)
        self->opener = ph_opener_new(self->clients, (ph_reporter){.found = ignore_finding});
    ph_finder_settings settings = ph_opener_finder_settings(self->opener, target);
    ph_finder_events events = {.context = outlet, .opened = on_opened};
    outlet->finder = ph_finder_new(&settings, &events, (uint64_t)ph_wall_now());
}

static ph_ms step_finder(void *context)
{
    const struct outlet *outlet = context;
    ph_ms wake_at = ph_finder_step(outlet->finder, ph_now());
    ph_ms checks_at = ph_opener_step(outlet->all->opener);
    bool goes_on = ph_finder_is_busy(outlet->finder) &&
                   ph_finder_worst_failure(outlet->finder).count < MOST_TRIES;
    return goes_on ? PH_MIN(wake_at, checks_at) : PH_ENDED;
}

static bool await_finder(struct outlet *outlet, ph_error *error)
{
    const ph_dry_settings *settings = &outlet->all->settings;
    settings->await(settings->waiter, (ph_task){.context = outlet, .step = step_finder});
    if (!ph_finder_is_busy(outlet->finder))
        return true;
    ph_finder_failure failure = ph_finder_worst_failure(outlet->finder);
    return ph_fail(error, "cannot open a table for %s: %.800s", outlet->target->table,
                   failure.count ? failure.outcome->error.text : "stopped");
}

/* All records count as having come before the run began, so that one list of tables will do. */
static struct table *find_named(struct outlet *outlet, ph_str name, ph_no_table *why)
{
    bool is_wanted = !outlet->wanted || ph_str_is(name, outlet->wanted);
    if (!outlet->finder)
        return is_wanted ? outlet->only : NULL;
    outlet->all->is_opening_unwanted = !is_wanted;
    void *table = NULL;
    ph_name_result result;
    while ((result = ph_finder_find(outlet->finder, name, outlet->all->began_at - 1, &table,
                                    &why->refusal)) == PH_NAME_AWAITED) {
        if (!await_finder(outlet, &why->error)) {
            why->cause = PH_TABLE_IS_OUT_OF_REACH;
            break;
        }
    }
    outlet->all->is_opening_unwanted = false;
    if (result == PH_NAME_REFUSED && is_wanted)
        why->cause = PH_TABLE_IS_REFUSED;
    return is_wanted ? table : NULL;
}

ph_dry_table *ph_dry_tables_find(ph_dry_tables *tables, size_t target, const ph_record *record,
                                 ph_no_table *why)
{
    struct outlet *outlet = &tables->outlets[target];
    why->cause = PH_TABLE_IS_UNWANTED;
    struct table *table =
        record->table.size ? find_named(outlet, record->table, why) : outlet->only;
    return table ? &table->shown : NULL;
}

/* ---- Columns ---- */

static void show_statement(void *context, const char *statement)
{
    const ph_dry_tables *self = context;
    if (!self->is_opening_unwanted)
        self->settings.show_statement(self->settings.stream, statement);
}

/* The port of a dry run answers at once, and cannot fail. */
static void on_altered(void *context, const ph_outcome *outcome)
{
    (void)context, (void)outcome;
}

static void alter(ph_dry_tables *self, const struct table *table, const ph_schema *columns)
{
    if (table->handle) {
        ph_table_port port = ph_table_port_of(table->handle);
        port.add_columns(port.context, columns, on_altered, NULL);
        return;
    }
    const ph_dry_table *shown = &table->shown;
    ph_buf sql = {0};
    ph_sql_add_new_columns(&sql, shown->target->database,
                           shown->name ? shown->name : PH_UNNAMED_TABLE, columns);
    show_statement(self, ph_buf_text(&sql));
    ph_buf_done(&sql);
    ph_schema_add_all(&self->structure.schema, columns);
}

static bool compile_again(const ph_dry_tables *self, const ph_table_info *info, ph_error *error)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->list[i]->info == info && !compile(self, self->list[i], error))
            return ph_fail_within(error, "with its new columns");
    return true;
}

bool ph_dry_tables_add_columns(ph_dry_tables *tables, bool *has_added, ph_error *error)
{
    bool fits = true;
    *has_added = false;
    for (size_t i = 0; fits && i < tables->count; i++) {
        struct table *table = tables->list[i];
        if (!table->shown.lacks_columns)
            continue;
        table->shown.lacks_columns = false;
        ph_schema columns = ph_additions_columns(table->shown.converter, SIZE_MAX);
        if (columns.count) {
            *has_added = true;
            alter(tables, table, &columns);
            fits = compile_again(tables, table->info, error);
        }
        ph_schema_done(&columns);
    }
    return fits;
}

/* ---- The whole ---- */

ph_dry_tables *ph_dry_tables_new(ph_clients *clients, const ph_dry_settings *settings)
{
    const ph_config *config = ph_clients_config(clients);
    ph_dry_tables *self = PH_NEW(ph_dry_tables);
    *self = (ph_dry_tables){
        .clients = clients,
        .config = config,
        .settings = *settings,
        .began_at = ph_now(),
        .outlets = ph_alloc_zero(config->target_count, sizeof(struct outlet)),
    };
    if (ph_clients_clickhouse(clients))
        ph_clickhouse_begin_dry_run(ph_clients_clickhouse(clients), show_statement, self);
    return self;
}

void ph_dry_tables_free(ph_dry_tables *tables)
{
    if (!tables)
        return;
    ph_opener_free(tables->opener);
    for (size_t i = 0; i < tables->config->target_count; i++)
        ph_finder_free(tables->outlets[i].finder);
    for (size_t i = 0; i < tables->count; i++)
        free_table(tables->list[i]);
    ph_table_info_done(&tables->structure);
    free(tables->outlets);
    free(tables->list);
    free(tables);
}

bool ph_dry_tables_add(ph_dry_tables *tables, size_t target, const ph_schema *structure,
                       ph_error *error)
{
    const ph_target *settings = &tables->config->targets[target];
    const char *name = chosen_name(settings, tables->settings.name);
    struct outlet *outlet = &tables->outlets[target];
    *outlet = (struct outlet){
        .all = tables,
        .target = settings,
        .wanted = stands_for_many(settings, tables->settings.name) ? NULL : name,
    };
    if (structure) {
        if (!tables->structure.schema.count)
            tables->structure.schema = ph_schema_copy(structure);
        outlet->only = add_table(outlet, name, NULL, NULL, error);
    } else if (ph_target_has_placeholders(settings)) {
        add_finder(tables, target);
    } else {
        const ph_destination *destination = &ph_clients_targets(tables->clients)[target];
        outlet->only = add_table(outlet, name, destination->subject, destination->table, error);
    }
    return outlet->only || outlet->finder;
}

static void keep_finding(void *error, const ph_finding *finding)
{
    if (finding->fix)
        ph_fail(error, "%s; %s", finding->problem, finding->fix);
    else
        ph_fail(error, "%s", finding->problem);
}

static bool describe(const ph_dry_tables *self, size_t target, ph_error *error)
{
    ph_preflight *preflight =
        ph_preflight_describe(self->clients, &ph_clients_targets(self->clients)[target],
                              (ph_reporter){.found = keep_finding, .context = error});
    self->settings.await(self->settings.waiter, ph_preflight_task(preflight));
    bool has_passed = ph_preflight_has_passed(preflight);
    ph_preflight_free(preflight);
    return has_passed;
}

static ph_dry_adding add_chosen(ph_dry_tables *self, const ph_schema *structure, ph_error *error)
{
    const ph_config *config = self->config;
    for (size_t i = 0; i < config->target_count; i++) {
        if (!ph_target_has_name(&config->targets[i], self->settings.name))
            continue;
        if (!structure && !describe(self, i, error))
            return PH_TABLES_OUT_OF_REACH;
        if (ph_dry_tables_add(self, i, structure, error))
            continue;
        if (config->route_count)
            ph_fail_within(error, "table %s", config->targets[i].table);
        return PH_TABLES_DO_NOT_FIT;
    }
    return PH_TABLES_ADDED;
}

ph_dry_adding ph_dry_tables_add_chosen(ph_dry_tables *tables, const char *structure,
                                       ph_error *error)
{
    ph_schema columns = {0};
    ph_dry_adding result = PH_TABLES_DO_NOT_FIT;
    if (!structure || ph_schema_parse(&columns, structure, error))
        result = add_chosen(tables, structure ? &columns : NULL, error);
    else
        ph_fail_within(error, "--structure");
    ph_schema_done(&columns);
    return result;
}

ph_dry_table *ph_dry_tables_at(const ph_dry_tables *tables, size_t index)
{
    return index < tables->count ? &tables->list[index]->shown : NULL;
}
