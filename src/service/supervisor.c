#include "pubhouse/service/supervisor.h"

#include "pubhouse/service.h"
#include "pubhouse/service/sources/subscription.h"

#include <stdlib.h>

#define RETRY_PERIOD (10 * PH_SECOND)
#define RATE_PERIOD (3 * PH_SECOND / 2) /* the least over which it is measured */

/* Settings, and their service. All zero is none. */
struct instance {
    ph_config *config;
    ph_service *service; /* NULL between two tries */
    bool has_run;        /* at its latest try */
};

/* A pipeline, by its name. */
struct slot {
    ph_supervisor *supervisor;
    char *name;
    ph_loop *loop;
    ph_http *http;
    ph_ms wake_at;

    struct instance current;
    struct instance successor; /* with changed settings, until it has run and `current` has ended */
    ph_config *wanted;         /* the latest settings, until they are taken up */
    bool is_removed;
    bool is_changing; /* the supervisor's change waits for it */

    ph_ms start_at;      /* of `current` */
    ph_ms failing_since; /* PH_NEVER unless that has failed at its latest try */
    ph_error failure;

    struct {
        ph_ms at;
        uint64_t received;
        double rate;
    } sample;
};

struct ph_supervisor {
    ph_loop *loop;
    ph_http *http;
    ph_reporter reporter;
    ph_stopped_fn *stopped;
    unsigned shutdown_seconds;
    struct slot **slots;
    size_t slot_count;
    bool has_started;
    bool has_failed_change;
};

/* ---- An instance ---- */

static bool is_in_state(const struct instance *instance, ph_service_phase state)
{
    return instance->service && ph_service_state(instance->service) == state;
}

static bool may_hold_messages(const struct instance *instance)
{
    return is_in_state(instance, PH_SERVICE_RUNNING) || is_in_state(instance, PH_SERVICE_STOPPING);
}

static void note_finding(void *context, const ph_finding *finding)
{
    struct slot *slot = context;
    if (finding->level == PH_LOG_ERROR)
        ph_fail(&slot->failure, "cannot start: %s: %s", finding->subject, finding->problem);
    ph_report(slot->supervisor->reporter, finding);
}

static void start(struct slot *slot, struct instance *instance)
{
    instance->service =
        ph_service_new(slot->loop, slot->http, instance->config, ph_subscription_source_new(),
                       (ph_reporter){.found = note_finding, .context = slot});
    slot->wake_at = 0;
}

static void stop(const struct slot *slot, const struct instance *instance)
{
    if (instance->service)
        ph_service_stop(instance->service, slot->supervisor->shutdown_seconds);
}

static void end_service(struct instance *instance)
{
    ph_service_free(instance->service);
    instance->service = NULL;
}

static void discard(struct instance *instance)
{
    end_service(instance);
    ph_config_free(instance->config);
    *instance = (struct instance){0};
}

/* ---- How a pipeline is doing ---- */

static ph_pipeline_status status_of(const struct slot *slot, const struct instance *instance)
{
    const ph_config *config = instance->config ? instance->config : slot->wanted;
    ph_pipeline_status status = {
        .name = slot->name,
        .subscription = config->input_subscription,
        .server = config->clickhouse_urls.urls[0],
    };
    if (may_hold_messages(instance) || is_in_state(instance, PH_SERVICE_STOPPED)) {
        ph_service_stats(instance->service, &status.stats);
        status.server = ph_service_server(instance->service);
        status.state = status.stats.stall ? PH_PIPELINE_STALLED : PH_PIPELINE_RUNNING;
        if (!is_in_state(instance, PH_SERVICE_RUNNING))
            status.state = PH_PIPELINE_STOPPING;
    } else if (slot->failing_since != PH_NEVER) {
        status.stats.stall = slot->failure.text;
        status.stats.stalled_for = ph_now() - slot->failing_since;
    }
    return status;
}

static double rate_of(struct slot *slot, uint64_t received)
{
    ph_ms elapsed = ph_now() - slot->sample.at;
    if (elapsed >= RATE_PERIOD) {
        uint64_t before = received < slot->sample.received ? 0 : slot->sample.received;
        slot->sample.rate = (double)(received - before) * PH_SECOND / (double)elapsed;
        slot->sample.received = received;
        slot->sample.at += elapsed;
    }
    return slot->sample.rate;
}

ph_statuses ph_supervisor_statuses(ph_supervisor *supervisor)
{
    ph_statuses all = {.items = ph_alloc_zero(supervisor->slot_count, sizeof *all.items)};
    for (; all.count < supervisor->slot_count; all.count++) {
        struct slot *slot = supervisor->slots[all.count];
        ph_pipeline_status *status = &all.items[all.count];
        *status = status_of(slot, slot->successor.has_run ? &slot->successor : &slot->current);
        status->rate = rate_of(slot, status->stats.messages_received);
    }
    return all;
}

size_t ph_supervisor_bytes_held(const ph_supervisor *supervisor)
{
    size_t sum = 0;
    for (size_t i = 0; i < supervisor->slot_count; i++)
        if (supervisor->slots[i]->current.service)
            sum += ph_service_bytes_held(supervisor->slots[i]->current.service);
    return sum;
}

/* ---- A pipeline's step ---- */

static void step_instance(struct slot *slot, struct instance *instance)
{
    if (!instance->service)
        return;
    ph_service_phase before = ph_service_state(instance->service);
    ph_ms wake_at = ph_service_step(instance->service);
    ph_service_phase state = ph_service_state(instance->service);
    slot->wake_at = state == before ? PH_MIN(slot->wake_at, wake_at) : 0;
    if (state == PH_SERVICE_RUNNING) {
        instance->has_run = slot->supervisor->has_started = true;
        slot->failing_since = PH_NEVER;
    } else if (state == PH_SERVICE_STOPPED && before == PH_SERVICE_STOPPING) {
        ph_pipeline_status status = status_of(slot, instance);
        slot->supervisor->stopped(&status);
    }
}

/* On the same subscription the two take turns, so that they need only one budget between them. On
 * another, only pulling shows whether the new settings work. */
static void start_successor(struct slot *slot, ph_config *config)
{
    ph_buf names = {0};
    ph_config_differs(slot->current.config, config, &names);
    ph_info("settings changed", PH_TEXT("settings", ph_buf_text(&names)));
    ph_buf_done(&names);
    slot->successor.config = config;
    start(slot, &slot->successor);
    if (strcmp(config->input_subscription, slot->current.config->input_subscription) == 0)
        ph_service_hold(slot->successor.service, true);
}

static bool has_settings(const struct instance *instance, const ph_config *config)
{
    return instance->config && !ph_config_differs(instance->config, config, NULL);
}

static void take_up_wanted(struct slot *slot)
{
    ph_config *config = slot->wanted;
    if (!config || slot->successor.has_run)
        return;
    slot->wanted = NULL;
    slot->start_at = 0;
    if (!has_settings(&slot->successor, config))
        discard(&slot->successor);
    if (slot->successor.config || has_settings(&slot->current, config)) {
        ph_config_free(config);
    } else if (slot->current.has_run) {
        start_successor(slot, config);
    } else {
        discard(&slot->current);
        slot->current.config = config;
        slot->failing_since = PH_NEVER;
    }
}

static void review_current(struct slot *slot)
{
    struct instance *current = &slot->current;
    if (is_in_state(current, PH_SERVICE_FAILED)) {
        current->has_run = false;
        slot->start_at = ph_now() + RETRY_PERIOD;
        slot->failing_since = PH_MIN(slot->failing_since, ph_now());
        slot->supervisor->has_failed_change |= slot->is_changing;
    }
    if (current->service && ph_service_has_ended(current->service))
        end_service(current);
}

static void review_successor(struct slot *slot)
{
    struct instance *successor = &slot->successor;
    bool is_waiting = is_in_state(successor, PH_SERVICE_WAITING);
    if (is_in_state(successor, PH_SERVICE_FAILED)) {
        ph_alert("the changed settings cannot start; the old ones go on",
                 PH_TEXT("fix", "correct them, and reload"));
        slot->supervisor->has_failed_change = true;
    }
    if (successor->service && ph_service_has_ended(successor->service)) {
        discard(successor);
    } else if (slot->current.service) {
        if ((is_waiting || successor->has_run) && ph_service_is_to_go_on(slot->current.service)) {
            stop(slot, &slot->current);
            slot->wake_at = 0;
        }
    } else if (is_waiting) {
        ph_service_hold(successor->service, false);
        slot->wake_at = 0;
    } else if (successor->has_run) {
        discard(&slot->current);
        slot->current = *successor;
        *successor = (struct instance){0};
        slot->wake_at = 0;
    }
}

static bool is_idle(const struct slot *slot)
{
    return !slot->current.service && !slot->successor.service;
}

static bool has_settled(const struct slot *slot)
{
    bool is_running = is_in_state(&slot->current, PH_SERVICE_RUNNING) &&
                      ph_service_is_to_go_on(slot->current.service);
    return !slot->wanted && !slot->successor.config && !slot->is_removed &&
           (is_running || slot->failing_since != PH_NEVER);
}

static void step_slot(struct slot *slot)
{
    ph_log_set_pipeline(slot->name);
    slot->wake_at = PH_NEVER;
    step_instance(slot, &slot->current);
    step_instance(slot, &slot->successor);
    review_current(slot);
    review_successor(slot);
    if (!slot->is_removed)
        take_up_wanted(slot);
    if (is_idle(slot) && !slot->is_removed) {
        slot->wake_at = slot->start_at;
        if (slot->start_at <= ph_now())
            start(slot, &slot->current);
    }
    slot->is_changing &= !has_settled(slot);
    ph_log_set_pipeline(NULL);
}

/* ---- All of them ---- */

static struct slot *add_slot(ph_supervisor *supervisor, const char *name)
{
    struct slot *slot = PH_NEW(struct slot);
    *slot = (struct slot){
        .supervisor = supervisor,
        .name = ph_strdup_or_null(name),
        .failing_since = PH_NEVER,
        .sample.at = ph_now(),
    };
    slot->loop = ph_loop_new_part(supervisor->loop, slot->name);
    slot->http = ph_http_new_part(supervisor->http, slot->loop);
    PH_APPEND(supervisor->slots, supervisor->slot_count, slot);
    return slot;
}

static void free_slot(struct slot *slot)
{
    discard(&slot->current);
    discard(&slot->successor);
    ph_config_free(slot->wanted);
    ph_http_free(slot->http);
    ph_loop_free(slot->loop);
    free(slot->name);
    free(slot);
}

static struct slot *slot_named(ph_supervisor *supervisor, const char *name)
{
    for (size_t i = 0; i < supervisor->slot_count; i++)
        if (ph_texts_equal(supervisor->slots[i]->name, name))
            return supervisor->slots[i];
    return add_slot(supervisor, name);
}

static void remove_slot(struct slot *slot)
{
    slot->is_removed = slot->is_changing = true;
    slot->wake_at = 0;
    stop(slot, &slot->current);
    stop(slot, &slot->successor);
}

static bool has_pipeline(const ph_configs *configs, const char *name)
{
    for (size_t i = 0; i < configs->count; i++)
        if (ph_texts_equal(configs->items[i]->name, name))
            return true;
    return false;
}

void ph_supervisor_apply(ph_supervisor *supervisor, ph_configs *configs)
{
    supervisor->shutdown_seconds = configs->items[0]->shutdown_seconds;
    supervisor->has_failed_change = false;
    for (size_t i = 0; i < supervisor->slot_count; i++)
        if (!has_pipeline(configs, supervisor->slots[i]->name))
            remove_slot(supervisor->slots[i]);
    for (size_t i = 0; i < configs->count; i++) {
        struct slot *slot = slot_named(supervisor, configs->items[i]->name);
        ph_config_free(slot->wanted);
        slot->wanted = configs->items[i];
        configs->items[i] = NULL;
        slot->is_changing |= !has_settings(&slot->current, slot->wanted);
        slot->is_removed = false;
        slot->wake_at = 0;
    }
}

void ph_supervisor_refresh(ph_supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->slot_count; i++) {
        struct slot *slot = supervisor->slots[i];
        ph_log_set_pipeline(slot->name);
        if (slot->current.service)
            ph_service_reload(slot->current.service);
        if (slot->successor.service)
            ph_service_reload(slot->successor.service);
        slot->wake_at = 0;
    }
    ph_log_set_pipeline(NULL);
}

void ph_supervisor_stop(ph_supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->slot_count; i++)
        remove_slot(supervisor->slots[i]);
}

ph_ms ph_supervisor_step(ph_supervisor *supervisor)
{
    ph_ms now = ph_now();
    ph_ms wake_at = PH_NEVER;
    bool may_run = supervisor->has_started;
    size_t kept = 0;
    for (size_t i = 0; i < supervisor->slot_count; i++) {
        struct slot *slot = supervisor->slots[i];
        if (ph_loop_has_called(slot->loop) || slot->wake_at <= now)
            step_slot(slot);
        if (slot->is_removed && is_idle(slot)) {
            free_slot(slot);
            continue;
        }
        supervisor->slots[kept++] = slot;
        may_run |= slot->failing_since == PH_NEVER;
        wake_at = PH_MIN(wake_at, slot->wake_at);
    }
    supervisor->slot_count = kept;
    return kept && may_run ? wake_at : PH_ENDED;
}

ph_change_state ph_supervisor_change(const ph_supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->slot_count; i++)
        if (supervisor->slots[i]->is_changing)
            return PH_CHANGE_UNDER_WAY;
    return supervisor->has_failed_change ? PH_CHANGE_FAILED : PH_CHANGE_DONE;
}

bool ph_supervisor_has_started(const ph_supervisor *supervisor)
{
    return supervisor->has_started;
}

ph_supervisor *ph_supervisor_new(ph_loop *loop, ph_reporter reporter, ph_stopped_fn *stopped)
{
    ph_supervisor *supervisor = PH_NEW(ph_supervisor);
    *supervisor = (ph_supervisor){
        .loop = loop, .http = ph_http_new(loop), .reporter = reporter, .stopped = stopped};
    return supervisor;
}

void ph_supervisor_free(ph_supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->slot_count; i++)
        free_slot(supervisor->slots[i]);
    free(supervisor->slots);
    ph_http_free(supervisor->http);
    free(supervisor);
}
