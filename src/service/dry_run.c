#include "pubhouse/service/dry_run.h"

#include "pubhouse/pipeline.h"
#include "pubhouse/service/settings.h"

#include <stdlib.h>

#define MAX_REASON_SIZE 700 /* of a failure to fetch */

struct ph_dry_run {
    ph_clients *clients;
    const ph_config *config;
    bool finds_all_failures;
    ph_reader *reader;
    ph_dry_table *tables; /* one for each target */
    ph_dry_counts counts;

    /* The message at hand. */
    const ph_message *message;
    enum {
        OPEN,
        FETCHING,
        NOT_FETCHED, /* see `error` */
    } state;
    ph_error error;
    uint32_t records_left;
    bool has_failed;
    ph_record record;
    ph_refusal refusal;
    ph_dry_result result;
};

ph_dry_run *ph_dry_run_new(ph_clients *clients, bool finds_all_failures)
{
    ph_dry_run *run = PH_NEW(ph_dry_run);
    run->clients = clients;
    run->config = ph_clients_config(clients);
    run->finds_all_failures = finds_all_failures;
    run->tables = ph_alloc_zero(run->config->target_count, sizeof *run->tables);
    return run;
}

void ph_dry_run_free(ph_dry_run *run)
{
    if (!run)
        return;
    for (size_t i = 0; i < run->config->target_count; i++) {
        ph_row_preview_free(run->tables[i].preview);
        ph_converter_free(run->tables[i].converter);
        ph_warnings_free(run->tables[i].warnings);
    }
    free(run->tables);
    ph_reader_free(run->reader);
    free(run);
}

ph_reader *ph_dry_run_start(ph_dry_run *run, ph_error *error)
{
    ph_record_rules rules = ph_record_rules_of(run->config);
    run->reader = ph_reader_new(&rules, ph_max_unpacked(run->config->max_buffered_bytes), error);
    return run->reader;
}

/* ---- Tables ---- */

static bool add_table(ph_dry_run *run, size_t index, const char *name, const ph_table_info *info,
                      ph_converter_use use, ph_error *error)
{
    const ph_config *config = run->config;
    const ph_target *target = &config->targets[index];
    ph_record_rules rules = ph_record_rules_of(config);
    ph_converter *converter = ph_table_converter(&target->mapping, &rules, info, use, error);
    if (!converter)
        return false;
    ph_warnings *warnings =
        ph_warnings_new(target->database, target->table ? target->table : name, &config->payload);
    ph_warnings_watch(warnings, converter, &info->schema, info->version);
    run->tables[index] =
        (ph_dry_table){.target = target, .converter = converter, .warnings = warnings};
    return true;
}

bool ph_dry_run_add_table(ph_dry_run *run, size_t target, const char *name,
                          const ph_table_info *info, ph_error *error)
{
    return add_table(run, target, name, info, PH_CONVERTER_FOR_DRY_RUN, error);
}

bool ph_dry_run_add_shown_table(ph_dry_run *run, size_t target, bool is_pretty, ph_error *error)
{
    ph_table *table = ph_clients_targets(run->clients)[target].table;
    ph_table_info info = *ph_table_info_of(table);
    info.defaults = PH_DEFAULTS_OMITTED;
    if (!add_table(run, target, NULL, &info, PH_CONVERTER_AT_START, error))
        return false;
    ph_dry_table *added = &run->tables[target];
    added->preview = ph_row_preview_new(table, ph_converter_layout(added->converter), is_pretty);
    return true;
}

const ph_dry_table *ph_dry_run_table(const ph_dry_run *run, size_t target)
{
    return &run->tables[target];
}

bool ph_target_has_name(const ph_target *target, const char *name)
{
    if (!name || !target->table || strcmp(name, target->table) == 0)
        return true;
    const char *rest = target->database ? ph_after_prefix(name, target->database) : NULL;
    return rest && *rest == '.' && strcmp(rest + 1, target->table) == 0;
}

static bool is_first_of_its_table(const ph_config *config, const ph_target *target)
{
    for (const ph_target *other = config->targets; other < target; other++)
        if (ph_texts_equal(other->database, target->database) &&
            ph_texts_equal(other->table, target->table))
            return false;
    return true;
}

size_t ph_list_tables(const ph_config *config, const char *name, ph_buf *list)
{
    size_t count = 0;
    for (size_t i = 0; i < config->target_count; i++) {
        const ph_target *target = &config->targets[i];
        if (!is_first_of_its_table(config, target) || !ph_target_has_name(target, name))
            continue;
        if (count++)
            ph_buf_add_text(list, ", ");
        if (target->database)
            ph_buf_printf(list, "%s.", target->database);
        if (target->table)
            ph_buf_add_text(list, target->table);
    }
    return count;
}

/* ---- Attributes ---- */

struct lacking {
    const ph_message *message;
    ph_attribute_use *uses;
    size_t count;
};

/* Notes the first attribute among the sources, unless the message has one of them. */
static void note_sources(struct lacking *lacking, const char *column, const ph_source *sources,
                         size_t count)
{
    ph_attribute_use use = {.column = column};
    for (size_t i = 0; i < count; i++) {
        if (sources[i].kind != PH_SOURCE_ATTRIBUTE)
            continue;
        if (ph_find_attribute(lacking->message, sources[i].text))
            return;
        if (!use.attribute)
            use.attribute = sources[i].text;
    }
    for (size_t i = 0; i < lacking->count; i++)
        if (ph_texts_equal(lacking->uses[i].column, use.column) &&
            ph_texts_equal(lacking->uses[i].attribute, use.attribute))
            return;
    if (use.attribute)
        PH_APPEND(lacking->uses, lacking->count, use);
}

size_t ph_dry_run_find_lacking_attributes(const ph_dry_run *run, const ph_message *message,
                                          ph_attribute_use **uses)
{
    const ph_config *config = run->config;
    struct lacking lacking = {.message = message};
    for (size_t i = 0; i < config->route_count; i++)
        for (size_t j = 0; j < config->routes[i].condition_count; j++)
            note_sources(&lacking, NULL, &config->routes[i].conditions[j].source, 1);
    for (size_t i = 0; i < config->target_count; i++) {
        if (!run->tables[i].converter)
            continue;
        const ph_row_layout *layout = ph_converter_layout(run->tables[i].converter);
        for (size_t j = 0; j < layout->count; j++) {
            const ph_written_column *column = &layout->columns[j];
            note_sources(&lacking, column->name, column->settings->sources,
                         column->settings->source_count);
        }
    }
    *uses = lacking.uses;
    return lacking.count;
}

/* ---- Opening a message ---- */

static bool try_opening(ph_dry_run *run)
{
    if (ph_reader_open(run->reader, run->message, SIZE_MAX) != PH_READER_OPEN)
        return false;
    run->state = OPEN;
    run->records_left = ph_reader_count(run->reader);
    run->has_failed = false;
    return true;
}

static void refresh_schema(ph_schema_store *schemas, const ph_message *message)
{
    ph_schema_tag tag = ph_schema_tag_of(message);
    if (tag.name.size) {
        ph_schema_store_expire(schemas, ph_now());
        ph_schema_store_recall(schemas, &tag);
    }
}

bool ph_dry_run_open(ph_dry_run *run, const ph_message *message)
{
    run->message = message;
    if (message->attribute_count)
        refresh_schema(ph_reader_schemas(run->reader), message);
    return try_opening(run);
}

static void on_revision(void *context, const ph_revision_answer *answer)
{
    ph_dry_run *run = context;
    ph_schema_store *schemas = ph_reader_schemas(run->reader);
    ph_schema_tag tag = ph_schema_tag_of(run->message);
    if (answer->kind == PH_REVISION_UNAVAILABLE) {
        ph_str reason = ph_str_cut(ph_str_of(answer->error), MAX_REASON_SIZE);
        ph_fail(&run->error, "cannot fetch the schema: %.*s", (int)reason.size, reason.data);
        run->state = NOT_FETCHED;
        return;
    }
    if (answer->kind == PH_REVISION_FOUND)
        ph_schema_store_add(schemas, &tag, answer->definition, answer->root_message);
    else
        ph_schema_store_add_missing(schemas, &tag, answer->error);
    try_opening(run); /* which succeeds, now that the store knows the revision */
}

static ph_ms await_revision(void *context)
{
    const ph_dry_run *run = context;
    return run->state == FETCHING ? PH_NEVER : PH_ENDED;
}

static void go_on(void *context)
{
    (void)context;
}

ph_task ph_dry_run_fetch_schema(ph_dry_run *run)
{
    ph_schema_tag tag = ph_schema_tag_of(run->message);
    ph_schema_port port = ph_clients_schema_port(run->clients);
    run->state = FETCHING;
    port.fetch(port.context, tag.name, tag.revision, on_revision, run);
    return (ph_task){.context = run, .step = await_revision, .stop = go_on};
}

bool ph_dry_run_has_fetched(const ph_dry_run *run, ph_error *error)
{
    return run->state == OPEN || ph_fail(error, "%s", run->error.text);
}

/* ---- Its records ---- */

/* For `refusal`. `table` may be NULL. */
static ph_dry_result *fail(ph_dry_run *run, const ph_dry_table *table)
{
    bool is_unreadable = ph_reader_is_settled(run->reader);
    if (is_unreadable)
        run->counts.unreadable_messages++;
    else
        run->counts.failed_records++;
    run->counts.failed_messages += !run->has_failed;
    run->has_failed = true;
    run->result = (ph_dry_result){
        .record = is_unreadable ? NULL : &run->record,
        .table = table,
        .failures = &run->refusal,
        .failure_count = 1,
    };
    return &run->result;
}

static const ph_dry_result *convert(ph_dry_run *run, ph_dry_table *table, ph_buf *rows)
{
    size_t row_limit = run->config->max_buffered_bytes / 2;
    table->record_count++;
    ph_convert_result converted =
        ph_convert(table->converter, &run->record, row_limit, rows, &run->refusal);
    if (converted == PH_CONVERTED) {
        run->counts.rows++;
        run->result = (ph_dry_result){.record = &run->record, .table = table};
        return &run->result;
    }
    ph_dry_result *result = fail(run, table);
    if (converted == PH_MISMATCH && run->finds_all_failures)
        result->failure_count = ph_converter_find_failures(table->converter, &run->record,
                                                           row_limit, &result->failures);
    return result;
}

const ph_dry_result *ph_dry_run_next(ph_dry_run *run, ph_buf *rows)
{
    while (run->records_left > 0) {
        run->records_left--;
        size_t target;
        ph_read_result result = ph_reader_next(run->reader, &run->record, &target, &run->refusal);
        if (result == PH_READ_FAILED)
            return fail(run, NULL);
        if (result == PH_READ_DROPPED)
            run->counts.dropped++;
        else if (!run->tables[target].converter)
            run->counts.skipped++;
        else
            return convert(run, &run->tables[target], rows);
    }
    ph_reader_close(run->reader);
    run->counts.messages++;
    return NULL;
}

const ph_dry_counts *ph_dry_run_counts(const ph_dry_run *run)
{
    return &run->counts;
}
