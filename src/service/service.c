#include "pubhouse/service.h"

#include "pubhouse/base/heap.h"
#include "pubhouse/records/schema_store.h"
#include "pubhouse/service/opener.h"

#include <stdlib.h>

/* These follow shutdownSeconds. */
#define TIME_FOR_LAST_DEAD_LETTERS (5 * PH_SECOND)
#define TIME_FOR_LAST_ACKS (3 * PH_SECOND) /* and nacks, to be answered */

struct ph_service {
    const ph_config *config;
    ph_reporter reporter;
    ph_budget budget;
    size_t stranded; /* what that is charged for holes in the heap */
    ph_clients *clients;
    ph_message_source *source;
    ph_preflight *preflight; /* until it has ended */
    ph_pipeline *pipeline;   /* from then on */
    ph_opener *opener;       /* likewise, until the clients hang up */

    ph_service_phase state;
    bool is_held;
    bool stop_is_asked; /* the source is told when the next step heeds it */
    unsigned stop_seconds;
    ph_ms stage_ends; /* of the stop */
};

/* The pipeline goes only when nothing is left that could answer it. */
static void free_parts(ph_service *service)
{
    ph_preflight_free(service->preflight);
    if (service->source)
        service->source->free(service->source);
    ph_opener_free(service->opener);
    ph_clients_free(service->clients);
    ph_pipeline_free(service->pipeline);
    service->preflight = NULL;
    service->source = NULL;
    service->opener = NULL;
    service->clients = NULL;
    service->pipeline = NULL;
}

/* ---- The pipeline's settings and ports ---- */

static ph_ms now(void *context)
{
    (void)context;
    return ph_now();
}

static ph_ms wall_now(void *context)
{
    (void)context;
    return ph_wall_now();
}

/* The names are those of the settings, since the pipeline outlasts the clients. */
static ph_open_table pipeline_table_of(const ph_destination *destination, const char *database,
                                       const char *name)
{
    ph_open_table table = ph_open_table_of(destination->table);
    table.database = database;
    table.name = name;
    return table;
}

static ph_pipeline_target *pipeline_targets_of(const ph_service *service)
{
    const ph_config *config = service->config;
    ph_pipeline_target *targets = ph_alloc_zero(config->target_count, sizeof *targets);
    for (size_t i = 0; i < config->target_count; i++) {
        const ph_target *target = &config->targets[i];
        targets[i] = (ph_pipeline_target){
            .table = pipeline_table_of(&ph_clients_targets(service->clients)[i], target->database,
                                       target->table),
            .finder = ph_opener_finder_settings(service->opener, i),
            .mapping = &target->mapping,
            .batching = ph_batching_of(target->window_seconds, target->batch_row_count),
        };
        if (ph_target_has_placeholders(target))
            targets[i].table.info = NULL;
    }
    return targets;
}

static ph_dead_letter_settings dead_letter_settings_of(const ph_service *service, bool is_replay)
{
    const ph_destination *table = ph_clients_dead_letters(service->clients);
    ph_dead_letter_settings settings = {0};
    if (table && (!is_replay || service->source->replaces_dead_letters))
        settings.table = pipeline_table_of(table, service->config->clickhouse_database,
                                           service->config->clickhouse_dead_letter_table);
    if (service->config->dead_letter_topic && !is_replay) {
        settings.topic = service->config->dead_letter_topic;
        settings.topic_port = ph_publisher_port(ph_clients_publisher(service->clients));
    }
    return settings;
}

static ph_pipeline_settings pipeline_settings_of(ph_service *service, ph_source_port source,
                                                 const ph_pipeline_target *targets)
{
    const ph_config *config = service->config;
    return (ph_pipeline_settings){
        .subscription = config->input_subscription ? config->input_subscription : "",
        .source = source,
        .rules = ph_record_rules_of(config),
        .targets = targets,
        .target_count = config->target_count,
        .dead_letters = dead_letter_settings_of(service, ph_source_is_replay(&source)),
        .writes =
            {
                .max_rows = config->max_insert_block_size,
                .max_retries = config->max_retries,
                .concurrency = source.file_key ? 1 : config->insert_concurrency,
                .timeout_seconds = config->insert_timeout_seconds,
                .schema_refresh_seconds = config->schema_refresh_seconds,
                .deduplicate_messages = config->deduplicate_messages,
            },
        .clock = {.now = now, .wall_now = wall_now},
        .schemas = ph_clients_schema_port(service->clients),
        .budget = &service->budget,
        .seed = ph_random_seed(),
    };
}

/* ---- Starting ---- */

static void abandon_start(ph_service *service, ph_service_phase state)
{
    free_parts(service);
    service->state = state;
}

static void log_warning(void *context, const ph_finding *finding)
{
    (void)context;
    ph_warn_counted("using a table all the same", PH_TEXT("subject", finding->subject),
                    PH_TEXT("error", finding->problem), PH_TEXT_IF_ANY("fix", finding->fix));
}

static bool start_pipeline(ph_service *service)
{
    ph_message_source *source = service->source;
    service->opener = ph_opener_new(service->clients, (ph_reporter){.found = log_warning});
    ph_pipeline_target *targets = pipeline_targets_of(service);
    ph_source_port port = source->connect(source, targets);
    ph_pipeline_settings settings = pipeline_settings_of(service, port, targets);
    ph_error error;
    service->pipeline = source->pipeline = ph_pipeline_new(&settings, &error);
    free(targets);
    if (!service->pipeline)
        ph_report_finding(service->reporter, PH_LOG_ERROR, "pipeline", error.text, NULL);
    return service->pipeline != NULL;
}

/* The pipeline reads the file too, but only once the service that it replaces has stopped. */
static bool check_schema_file(const ph_service *service)
{
    const ph_payload_settings *payload = &service->config->payload;
    if (!payload->schema_file || !ph_is_regular_file(payload->schema_file))
        return true;
    ph_error error;
    ph_schema_store *store = ph_schema_store_new(payload, &error);
    bool is_usable = store != NULL;
    if (!is_usable)
        ph_report_finding(service->reporter, PH_LOG_ERROR, "pipeline", error.text, NULL);
    ph_schema_store_free(store);
    return is_usable;
}

static ph_ms step_checks(ph_service *service)
{
    if (service->stop_is_asked) {
        abandon_start(service, PH_SERVICE_STOPPED);
        return PH_NEVER;
    }
    ph_task checks = ph_preflight_task(service->preflight);
    ph_ms wake_at = checks.step(checks.context);
    if (wake_at != PH_ENDED)
        return wake_at;
    bool has_passed = ph_preflight_has_passed(service->preflight) &&
                      (!service->is_held || check_schema_file(service));
    service->state = has_passed && service->is_held ? PH_SERVICE_WAITING : PH_SERVICE_STARTING;
    if (service->state == PH_SERVICE_WAITING)
        return PH_NEVER;
    ph_preflight_free(service->preflight);
    service->preflight = NULL;
    if (has_passed && start_pipeline(service))
        return 0;
    abandon_start(service, PH_SERVICE_FAILED);
    return PH_NEVER;
}

/* A source that has opened may have delivered, so a stop then has to take the long way. */
static ph_ms await_source(ph_service *service)
{
    ph_source_state source = service->source->state;
    if (source == PH_SOURCE_CANNOT_START) {
        abandon_start(service, PH_SERVICE_FAILED);
    } else if (source != PH_SOURCE_IS_STARTING) {
        service->state = PH_SERVICE_RUNNING;
        return 0;
    } else if (service->stop_is_asked) {
        abandon_start(service, PH_SERVICE_STOPPED);
    }
    return PH_NEVER;
}

/* ---- Running ---- */

static void begin_stage(ph_service *service, ph_stop_stage stage, ph_ms ends)
{
    service->state = PH_SERVICE_STOPPING;
    service->source->stage = stage;
    service->stage_ends = ends;
    ph_pipeline_stop(service->pipeline, stage);
}

/* It may be stopping already, because its source is exhausted. */
static void heed_stop(ph_service *service)
{
    unsigned seconds = service->stop_seconds;
    ph_info("stopping", PH_INT("within-seconds", seconds));
    service->source->is_asked_to_stop = true;
    if (service->source->stage <= PH_STOP_DRAIN)
        begin_stage(service, PH_STOP_DRAIN, ph_now() + seconds * PH_SECOND);
}

static ph_ms step_parts(ph_service *service)
{
    ph_ms pipeline_at = ph_pipeline_step(service->pipeline);
    ph_ms source_at = service->source->step(service->source);
    ph_ms opener_at = service->opener ? ph_opener_step(service->opener) : PH_NEVER;
    return PH_MIN(PH_MIN(pipeline_at, source_at), opener_at);
}

/* Returns when to do so again. */
static ph_ms charge_for_holes(ph_service *service)
{
    ph_budget_refund(&service->budget, service->stranded);
    service->stranded = ph_heap_stranded(service->budget.limit);
    ph_budget_charge(&service->budget, service->stranded);
    return service->stranded ? ph_now() + PH_SECOND : PH_NEVER;
}

static ph_ms step_running(ph_service *service)
{
    ph_ms wake_at = step_parts(service);
    if (service->stop_is_asked)
        heed_stop(service);
    else if (service->source->state != PH_SOURCE_IS_OPEN)
        begin_stage(service, PH_STOP_DRAIN, PH_NEVER);
    return service->state == PH_SERVICE_RUNNING ? wake_at : 0;
}

/* ---- Stopping ---- */

static bool is_stage_over(const ph_service *service, bool is_late)
{
    const ph_message_source *source = service->source;
    bool has_stopped = ph_pipeline_has_stopped(service->pipeline);
    if (source->stage == PH_STOP_GIVE_UP)
        return !source->is_busy && (has_stopped || is_late);
    if (source->stage == PH_STOP_DRAIN && source->state == PH_SOURCE_GIVES_UP)
        return true;
    return (has_stopped && !source->is_busy) || is_late;
}

static void end_stage(ph_service *service)
{
    switch (service->source->stage) {
    case PH_STOP_DRAIN:
        begin_stage(service, PH_STOP_GIVE_UP, ph_now() + TIME_FOR_LAST_DEAD_LETTERS);
        break;
    case PH_STOP_GIVE_UP:
        ph_opener_free(service->opener);
        service->opener = NULL;
        ph_clients_hang_up(service->clients);
        begin_stage(service, PH_STOP_NACK, ph_now() + TIME_FOR_LAST_ACKS);
        break;
    case PH_STOP_NACK:
        service->source->finish(service->source);
        service->state = PH_SERVICE_STOPPED;
        break;
    }
}

static ph_ms step_stopping(ph_service *service)
{
    if (service->stop_is_asked && !service->source->is_asked_to_stop)
        heed_stop(service);
    while (service->state == PH_SERVICE_STOPPING) {
        ph_ms wake_at = step_parts(service);
        bool is_late = ph_now() >= service->stage_ends;
        if (!is_stage_over(service, is_late)) /* a source may keep a stage past its end */
            return is_late ? wake_at : PH_MIN(wake_at, service->stage_ends);
        end_stage(service);
    }
    return PH_NEVER;
}

/* ---- The service ---- */

ph_service *ph_service_new(ph_loop *loop, ph_http *http, const ph_config *config,
                           ph_message_source *source, ph_reporter reporter)
{
    ph_service *service = PH_NEW(ph_service);
    *service = (ph_service){
        .config = config,
        .reporter = reporter,
        .budget = {.limit = config->max_buffered_bytes},
        .clients = ph_clients_new(loop, http, config),
        .source = source,
    };
    source->clients = service->clients;
    source->reporter = reporter;
    source->budget = &service->budget;
    ph_error error;
    if (ph_clients_open_clickhouse(service->clients, &error)) {
        service->preflight = source->plan_checks(source);
    } else {
        ph_report_finding(reporter, PH_LOG_ERROR, "ClickHouse", error.text, NULL);
        abandon_start(service, PH_SERVICE_FAILED);
    }
    return service;
}

void ph_service_free(ph_service *service)
{
    if (service)
        free_parts(service);
    free(service);
}

ph_ms ph_service_step(ph_service *service)
{
    switch (service->state) {
    case PH_SERVICE_STARTING:
    case PH_SERVICE_WAITING:
        return service->preflight ? step_checks(service) : await_source(service);
    case PH_SERVICE_RUNNING: {
        ph_ms for_holes = charge_for_holes(service);
        ph_ms due = step_running(service);
        return PH_MIN(due, for_holes);
    }
    case PH_SERVICE_STOPPING:
        return step_stopping(service);
    default:
        return PH_NEVER;
    }
}

ph_service_phase ph_service_state(const ph_service *service)
{
    return service->state;
}

bool ph_service_has_ended(const ph_service *service)
{
    return service->state == PH_SERVICE_STOPPED || service->state == PH_SERVICE_FAILED;
}

static ph_ms step_to_end(void *service)
{
    ph_ms wake_at = ph_service_step(service);
    return ph_service_has_ended(service) ? PH_ENDED : wake_at;
}

static void stop_in_time(void *context)
{
    ph_service *service = context;
    ph_service_stop(service, service->config->shutdown_seconds);
}

ph_task ph_service_task(ph_service *service)
{
    return (ph_task){.context = service, .step = step_to_end, .stop = stop_in_time};
}

void ph_service_hold(ph_service *service, bool holds)
{
    service->is_held = holds;
}

void ph_service_stop(ph_service *service, unsigned seconds)
{
    service->stop_is_asked = true;
    service->stop_seconds = seconds;
}

bool ph_service_is_to_go_on(const ph_service *service)
{
    return !service->stop_is_asked;
}

void ph_service_reload(ph_service *service)
{
    if (ph_service_has_ended(service))
        return;
    ph_clients_reload(service->clients);
    if (service->pipeline)
        ph_pipeline_refresh_schemas(service->pipeline);
}

void ph_service_stats(const ph_service *service, ph_stats *stats)
{
    *stats = (ph_stats){0};
    if (!service->pipeline || service->state == PH_SERVICE_STARTING)
        return;
    ph_pipeline_stats(service->pipeline, stats);
    stats->failovers = ph_clients_server(service->clients).failovers;
    stats->tables_created = ph_clients_tables_created(service->clients);
    if (!stats->stall && service->source->add_stall)
        service->source->add_stall(service->source, stats);
}

const char *ph_service_server(const ph_service *service)
{
    return ph_clients_server(service->clients).url;
}

size_t ph_service_bytes_held(const ph_service *service)
{
    return service->budget.used - service->stranded;
}
