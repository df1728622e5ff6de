/* pubhouse run: the pipelines, and what the process adds to them: signals, reloads, the monitor and
 * the heap. */
#include "commands.h"
#include "print.h"
#include "process.h"
#include "pubhouse/base/heap.h"
#include "pubhouse/service/supervisor.h"

#include <stdlib.h>
#include <sys/resource.h>

#define TRIM_PERIOD (10 * PH_SECOND)
#define BESIDE_BUDGET_OF_PIPELINE PH_MIB

struct run {
    const struct call *call;
    struct process process;
    ph_supervisor *supervisor;
    ph_monitor *monitor;
    ph_monitor_settings monitoring; /* as it was at the start */
    unsigned shutdown_seconds;
    enum {
        RUN_STARTING,
        RUN_STEADY,
        RUN_RELOADING,
        RUN_STOPPING,
    } state;
    bool has_wrong_file; /* at the latest reload */
    ph_ms next_trim;
};

static ph_monitor_settings monitor_settings_of(const ph_config *config)
{
    return (ph_monitor_settings){.listen = config->metrics_listen,
                                 .log_interval_seconds = config->metrics_interval_seconds};
}

static ph_statuses read_statuses(void *context)
{
    const struct run *run = context;
    return ph_supervisor_statuses(run->supervisor);
}

static void log_last_words(const ph_pipeline_status *status)
{
    ph_log_flush_counts(PH_NEVER);
    ph_log_metrics(status);
}

static void configure_log(const ph_config *config)
{
    ph_log_configure(config->log_level, config->log_format);
    ph_log_show_values(config->log_values);
}

static void apply(struct run *run, ph_configs *configs)
{
    run->shutdown_seconds = configs->items[0]->shutdown_seconds;
    size_t budget = (configs->count - 1) * BESIDE_BUDGET_OF_PIPELINE;
    for (size_t i = 0; i < configs->count; i++)
        budget += configs->items[i]->max_buffered_bytes;
    ph_heap_tune(budget);
    ph_supervisor_apply(run->supervisor, configs);
}

/* ---- Reloading ---- */

static void warn_of_restart(const struct run *run, const ph_config *config)
{
    ph_monitor_settings wanted = monitor_settings_of(config);
    if (!ph_texts_equal(wanted.listen, run->monitoring.listen))
        ph_warn("a changed setting needs a restart", PH_TEXT("setting", "metricsListen"));
    if (wanted.log_interval_seconds != run->monitoring.log_interval_seconds)
        ph_warn("a changed setting needs a restart", PH_TEXT("setting", "metricsIntervalSeconds"));
}

static bool read_settings_again(struct run *run)
{
    ph_configs configs;
    ph_buf problems = {0};
    bool is_good = ph_configs_read(run->call->settings, &configs, &problems);
    if (is_good) {
        configure_log(configs.items[0]);
        warn_of_restart(run, configs.items[0]);
        apply(run, &configs);
    }
    for (const char *line = ph_buf_text(&problems), *end; (end = strchr(line, '\n'));
         line = end + 1)
        ph_alert("cannot reload the settings; keeping the old ones",
                 PH_BYTES("error", ph_str_between(line, end)));
    ph_buf_done(&problems);
    ph_configs_done(&configs);
    return is_good;
}

static void begin_reload(struct run *run)
{
    run->state = RUN_RELOADING;
    ph_monitor_reloading(run->monitor);
    ph_supervisor_refresh(run->supervisor);
    run->has_wrong_file = !read_settings_again(run);
}

static void end_reload(struct run *run)
{
    bool has_failed = ph_supervisor_change(run->supervisor) == PH_CHANGE_FAILED;
    if (!run->has_wrong_file)
        ph_info("reloaded",
                PH_TEXT("what", has_failed ? "all but the settings that cannot start"
                                           : "the settings, the secret files and the schemas"));
    run->state = RUN_STEADY;
    ph_monitor_reloaded(run->monitor);
    ph_signals_answer_reload(&run->process.signals, !has_failed && !run->has_wrong_file);
}

/* ---- A step ---- */

static void heed_signals(struct run *run)
{
    if (run->process.signals.reload_asked && run->state == RUN_STOPPING)
        ph_supervisor_refresh(run->supervisor); /* a new password may let the last rows in */
    else if (run->process.signals.reload_asked)
        begin_reload(run);
    if (run->process.signals.metrics_asked)
        ph_monitor_log_metrics(run->monitor);
    run->process.signals.reload_asked = false;
    run->process.signals.metrics_asked = false;
}

static void trim_heap_if_calm(struct run *run)
{
    ph_ms now = ph_now();
    if (run->state == RUN_RELOADING || ph_supervisor_bytes_held(run->supervisor) > 2 * PH_MIB) {
        run->next_trim = now + TRIM_PERIOD;
    } else if (now >= run->next_trim) {
        ph_heap_trim();
        run->next_trim = PH_NEVER;
    }
}

static ph_ms step(void *context)
{
    struct run *run = context;
    if (run->state != RUN_STARTING)
        heed_signals(run);
    trim_heap_if_calm(run);
    ph_ms wake_at = ph_supervisor_step(run->supervisor);
    if (run->state == RUN_STARTING && ph_supervisor_has_started(run->supervisor)) {
        run->state = RUN_STEADY;
        ph_monitor_started(run->monitor);
        return 0;
    }
    if (run->state == RUN_RELOADING && ph_supervisor_change(run->supervisor) != PH_CHANGE_UNDER_WAY)
        end_reload(run);
    return wake_at == PH_ENDED ? PH_ENDED : PH_MIN(wake_at, run->next_trim);
}

static void stop(void *context)
{
    struct run *run = context;
    ph_supervisor_stop(run->supervisor);
    if (run->state != RUN_STARTING)
        ph_monitor_stopping(run->monitor, run->shutdown_seconds);
    run->state = RUN_STOPPING;
}

/* The usual soft limit of 1,024 is for programs that use select(). */
static void allow_all_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max});
}

int run_command(const struct call *call)
{
    struct run run = {
        .call = call, .monitoring = monitor_settings_of(call->config), .next_trim = PH_NEVER};
    char *listen = ph_strdup_or_null(run.monitoring.listen);
    run.monitoring.listen = listen;
    allow_all_descriptors();
    process_init(&run.process);
    ph_signals_catch(&run.process.signals, run.process.loop, CLI_SUCCESS);
    configure_log(call->config);
    ph_log_never_block();
    run.supervisor = ph_supervisor_new(run.process.loop, log_reporter(), log_last_words);
    apply(&run, call->configs);

    ph_error error;
    run.monitor = ph_monitor_new(run.process.loop, &run.monitoring, read_statuses, &run, &error);
    if (run.monitor)
        process_await(&run.process, (ph_task){.context = &run, .step = step, .stop = stop});
    else
        ph_report_finding(log_reporter(), PH_LOG_ERROR, "metrics", error.text, NULL);
    ph_monitor_free(run.monitor);
    ph_supervisor_free(run.supervisor);
    process_done(&run.process);
    free(listen);
    return run.process.signals.stop_asked ? CLI_SUCCESS : CLI_FAILURE;
}
