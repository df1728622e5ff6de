#include "pubhouse/service/dry_run.h"

#include "pubhouse/pipeline/settings.h"

#include <stdlib.h>

#define MAX_ROWS 1000       /* in a request; of more, the Pretty formats leave some out */
#define MAX_REASON_SIZE 700 /* of a failure to fetch */

struct request {
    enum {
        SUCCEEDED, /* or there has been none */
        UNDER_WAY,
        FAILED,
    } state;
    ph_error error;
};

/* ---- Previews ---- */

struct ph_row_preview {
    ph_table *table;
    const ph_row_layout *layout;
    bool is_pretty;
    bool has_shown_names;

    ph_buf bytes;
    size_t *ends; /* of each row in `bytes` */
    size_t count;

    /* While it renders: */
    ph_buf *text;
    size_t sent_count;
    struct request request;
};

static ph_row_preview *preview_new(ph_table *table, const ph_row_layout *layout, bool is_pretty)
{
    ph_row_preview *preview = PH_NEW(ph_row_preview);
    *preview = (ph_row_preview){.table = table, .layout = layout, .is_pretty = is_pretty};
    return preview;
}

static void forget_rows(ph_row_preview *self)
{
    free(self->ends);
    self->ends = NULL;
    self->count = self->sent_count = self->bytes.size = 0;
}

static void preview_free(ph_row_preview *preview)
{
    if (!preview)
        return;
    forget_rows(preview);
    ph_buf_done(&preview->bytes);
    free(preview);
}

void ph_row_preview_add(ph_row_preview *preview, ph_str row)
{
    ph_buf_add_str(&preview->bytes, row);
    PH_APPEND(preview->ends, preview->count, preview->bytes.size);
}

size_t ph_row_preview_count(const ph_row_preview *preview)
{
    return preview->count;
}

size_t ph_row_preview_size(const ph_row_preview *preview)
{
    return preview->bytes.size;
}

static const char *format_of(const ph_row_preview *self)
{
    if (self->is_pretty)
        return "PrettyCompactNoEscapesMonoBlock";
    return self->has_shown_names ? "TabSeparated" : "TabSeparatedWithNames";
}

static ph_str row_at(ph_row_preview *self, size_t index)
{
    size_t start = index ? self->ends[index - 1] : 0;
    return (ph_str){ph_buf_text(&self->bytes) + start, self->ends[index] - start};
}

static void on_rendered(void *context, const ph_outcome *outcome)
{
    ph_row_preview *self = context;
    self->request.state = outcome->kind == PH_DONE ? SUCCEEDED : FAILED;
    self->request.error = outcome->error;
}

/* Sends as many of the next rows as one request takes. */
static void ask(ph_row_preview *self)
{
    ph_str rows[MAX_ROWS];
    ph_preview request = {
        .layout = self->layout,
        .rows = rows,
        .count = PH_MIN(self->count - self->sent_count, MAX_ROWS),
        .format = format_of(self),
        .text = self->text,
    };
    for (size_t i = 0; i < request.count; i++)
        rows[i] = row_at(self, self->sent_count + i);
    self->request.state = UNDER_WAY;
    self->sent_count += ph_table_preview(self->table, &request, on_rendered, self);
    self->has_shown_names = true;
}

static ph_ms render(void *context)
{
    ph_row_preview *self = context;
    while (self->request.state == SUCCEEDED && self->sent_count < self->count)
        ask(self);
    if (self->request.state == UNDER_WAY)
        return PH_NEVER;
    forget_rows(self);
    return PH_ENDED;
}

ph_task ph_row_preview_render(ph_row_preview *preview, bool repeats_names, ph_buf *text)
{
    preview->text = text;
    preview->has_shown_names &= !repeats_names;
    return (ph_task){.context = preview, .step = render};
}

bool ph_row_preview_has_rendered(const ph_row_preview *preview, ph_error *error)
{
    if (preview->request.state == SUCCEEDED && preview->count == 0)
        return true;
    return ph_fail(error, "the server cannot show the rows: %s",
                   preview->request.state == FAILED ? preview->request.error.text : "stopped");
}

/* ---- The run ---- */

struct ph_dry_run {
    ph_clients *clients;
    const ph_config *config;
    bool finds_all_failures;
    ph_reader *reader;
    ph_pass *pass;
    ph_dry_table *tables; /* one for each target */
    ph_dry_counts counts;

    /* The message at hand. */
    const ph_message *message;
    struct request fetch; /* of its schema */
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
        preview_free(run->tables[i].preview);
        ph_converter_free(run->tables[i].converter);
        ph_warnings_free(run->tables[i].warnings);
    }
    free(run->tables);
    ph_pass_free(run->pass);
    ph_reader_free(run->reader);
    free(run);
}

static ph_converter *converter_of(void *tables, size_t target, const ph_record *record)
{
    (void)record;
    return ((ph_dry_table *)tables)[target].converter;
}

ph_reader *ph_dry_run_start(ph_dry_run *run, ph_error *error)
{
    ph_record_rules rules = ph_record_rules_of(run->config);
    run->reader = ph_reader_new(&rules, ph_max_unpacked(run->config->max_buffered_bytes), error);
    run->pass = ph_pass_new(run->reader, converter_of, run->tables);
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
    added->preview = preview_new(table, ph_converter_layout(added->converter), is_pretty);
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
        for (size_t j = 0; ph_route_source(&config->routes[i], j); j++)
            note_sources(&lacking, NULL, ph_route_source(&config->routes[i], j), 1);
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

/* Out of line, so that a message without attributes does not pay for its frame. */
__attribute__((noinline)) static void refresh_schema(ph_schema_store *schemas,
                                                     const ph_message *message)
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
    return ph_reader_open(run->reader, message, SIZE_MAX) == PH_READER_OPEN;
}

static void on_revision(void *context, const ph_revision_answer *answer)
{
    ph_dry_run *run = context;
    ph_schema_store *schemas = ph_reader_schemas(run->reader);
    ph_schema_tag tag = ph_schema_tag_of(run->message);
    if (answer->kind == PH_REVISION_UNAVAILABLE) {
        ph_str reason = ph_str_cut(ph_str_of(answer->error), MAX_REASON_SIZE);
        ph_fail(&run->fetch.error, "cannot fetch the schema: %.*s", (int)reason.size, reason.data);
        run->fetch.state = FAILED;
        return;
    }
    if (answer->kind == PH_REVISION_FOUND)
        ph_schema_store_add(schemas, &tag, answer->definition, answer->root_message);
    else
        ph_schema_store_add_missing(schemas, &tag, answer->error);
    ph_reader_state state = ph_reader_open(run->reader, run->message, SIZE_MAX);
    assert(state == PH_READER_OPEN); /* since the store knows the revision */
    run->fetch.state = SUCCEEDED;
}

static ph_ms await_revision(void *context)
{
    const ph_dry_run *run = context;
    return run->fetch.state == UNDER_WAY ? PH_NEVER : PH_ENDED;
}

static void go_on(void *context)
{
    (void)context;
}

ph_task ph_dry_run_fetch_schema(ph_dry_run *run)
{
    ph_schema_tag tag = ph_schema_tag_of(run->message);
    ph_schema_port port = ph_clients_schema_port(run->clients);
    run->fetch.state = UNDER_WAY;
    port.fetch(port.context, tag.name, tag.revision, on_revision, run);
    return (ph_task){.context = run, .step = await_revision, .stop = go_on};
}

bool ph_dry_run_has_fetched(const ph_dry_run *run, ph_error *error)
{
    return run->fetch.state == SUCCEEDED || ph_fail(error, "%s", run->fetch.error.text);
}

/* ---- Its records ---- */

static size_t row_limit_of(const ph_dry_run *run)
{
    return ph_max_row_size(run->config->max_buffered_bytes);
}

static ph_dry_result result_of(ph_dry_run *run, const ph_record_result *converted)
{
    ph_dry_table *table = converted->converter ? &run->tables[converted->target] : NULL;
    ph_dry_result result = {
        .record = converted->fate == PH_RECORD_UNREADABLE ? NULL : &converted->record,
        .table = table,
        .row = converted->row,
        .failures = &converted->refusal,
        .failure_count = converted->fate != PH_RECORD_CONVERTED,
    };
    if (table)
        table->record_count++;
    if (converted->conversion == PH_MISMATCH && run->finds_all_failures)
        result.failure_count = ph_converter_find_failures(converted->converter, result.record,
                                                          row_limit_of(run), &result.failures);
    return result;
}

bool ph_dry_run_read(ph_dry_run *run, ph_buf *rows, ph_dry_result_fn *take, void *context)
{
    ph_dry_counts *counts = &run->counts;
    uint64_t failed_before = counts->records.failed;
    bool goes_on = true;
    while (goes_on && ph_pass_has_record(run->pass)) {
        const ph_record_result *converted = ph_pass_convert(run->pass, row_limit_of(run), rows);
        if (converted->fate != PH_RECORD_DROPPED && converted->fate != PH_RECORD_ROUTED) {
            ph_dry_result result = result_of(run, converted);
            goes_on = take(context, &result);
        }
        ph_pass_count(run->pass, &counts->records);
    }
    ph_pass_end(run->pass);
    counts->messages++;
    counts->failed_messages += counts->records.failed > failed_before;
    return goes_on;
}

const ph_dry_counts *ph_dry_run_counts(const ph_dry_run *run)
{
    return &run->counts;
}
