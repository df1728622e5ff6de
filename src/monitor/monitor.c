#include "pubhouse/monitor.h"

#include "endpoints.h"
#include "metrics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <time.h>

#define STATUS_PERIOD (2 * PH_SECOND)
/* After `shutdownSeconds`, for nacking what is not stored. */
#define STOP_MARGIN (15 * PH_SECOND)

enum {
    HTTP_OK = 200,
    HTTP_NOT_FOUND = 404,
    HTTP_UNAVAILABLE = 503,
    MAX_REASON_SIZE = 512,
    US_PER_MS = 1000,
};

/* A function that is called at a fixed interval. */
struct periodic {
    ph_monitor *monitor;
    void (*run)(ph_monitor *monitor);
    ph_ms period;
    ph_timer *timer; /* NULL: it is off */
};

struct ph_monitor {
    ph_loop *loop;
    ph_stats_fn *read;
    void *context;
    bool started;
    bool stopping;
    ph_ms shutdown_time;

    struct endpoints *endpoints;
    struct periodic metrics, status, watchdog;

    /* The last status, and what the next one's rate is measured from. */
    ph_buf status_text;
    ph_ms status_time;
    uint64_t status_received;
};

static void on_periodic(void *context)
{
    struct periodic *self = context;
    ph_timer_set(self->timer, ph_now() + self->period);
    self->run(self->monitor);
}

static void start_periodic(ph_monitor *monitor, struct periodic *self, void (*run)(ph_monitor *),
                           ph_ms period)
{
    if (period == 0)
        return;
    *self = (struct periodic){.monitor = monitor,
                              .run = run,
                              .period = period,
                              .timer = ph_timer_new(monitor->loop, on_periodic, self)};
    ph_timer_set(self->timer, ph_now() + period);
}

static ph_stats snapshot(const ph_monitor *monitor)
{
    ph_stats stats = {0};
    if (monitor->started)
        monitor->read(monitor->context, &stats);
    stats.log_lines_dropped = ph_log_dropped();
    /* So that one number tells both whether there is a stall and how long it has lasted. */
    stats.stalled_for = stats.stall ? PH_MAX(stats.stalled_for, 1) : 0;
    return stats;
}

/* Adds one line on why the pipeline is not at work, unless it is. */
static bool explain_unready(const ph_monitor *monitor, const ph_stats *stats, ph_buf *out)
{
    if (monitor->stopping) {
        ph_buf_printf(out, "stopping, %" PRIu64 " messages held", stats->messages_held);
    } else if (!monitor->started) {
        ph_buf_add_str(out, PH_STR("starting"));
    } else if (stats->stall) {
        ph_buf_printf(out, "stalled for %" PRId64 " s: ", stats->stalled_for / PH_SECOND);
        ph_buf_add_printable(out, ph_str_cut(ph_str_of(stats->stall), MAX_REASON_SIZE));
    } else {
        return false;
    }
    return true;
}

static unsigned write_page(void *context, const char *path, ph_buf *body)
{
    const ph_monitor *monitor = context;
    ph_stats stats = snapshot(monitor);
    if (strcmp(path, "/metrics") == 0) {
        metrics_expose(&stats, body);
        return HTTP_OK;
    }
    bool asks_readiness = strcmp(path, "/readyz") == 0;
    if (asks_readiness && explain_unready(monitor, &stats, body)) {
        ph_buf_add_byte(body, '\n');
        return HTTP_UNAVAILABLE;
    }
    if (asks_readiness || strcmp(path, "/healthz") == 0) {
        ph_buf_add_str(body, PH_STR("ok\n"));
        return HTTP_OK;
    }
    ph_buf_add_str(body, PH_STR("there are /metrics, /healthz and /readyz\n"));
    return HTTP_NOT_FOUND;
}

/* Sends the lines in `changes`, and the status. Outside systemd, sd_notify() does nothing. */
static void notify(ph_monitor *monitor, const char *changes)
{
    ph_stats stats = snapshot(monitor);
    ph_ms now = ph_now();
    double seconds = (double)PH_MAX(now - monitor->status_time, 1) / PH_SECOND;
    double rate = (double)(stats.messages_received - monitor->status_received) / seconds;
    monitor->status_time = now;
    monitor->status_received = stats.messages_received;

    ph_buf text = {0};
    if (!explain_unready(monitor, &stats, &text))
        ph_buf_printf(&text,
                      "%.0f messages/s; %" PRIu64 " rows inserted, %" PRIu64
                      " dead letters, %" PRIu64 " held",
                      rate, stats.rows_inserted, stats.dead_letters_written, stats.messages_held);
    if (*changes || !ph_str_equal(ph_buf_str(&text), ph_buf_str(&monitor->status_text)))
        sd_notifyf(0, "%sSTATUS=%s", changes, ph_buf_text(&text));
    ph_buf_done(&monitor->status_text);
    monitor->status_text = text;
}

static void update_status(ph_monitor *monitor)
{
    ph_log_flush_counts(ph_now());
    notify(monitor, "");
}

/* Tells systemd that the loop turns. A stall does not stop this: a restart would not end an outage.
 * Only a stuck loop does. */
static void ping_watchdog(ph_monitor *monitor)
{
    (void)monitor;
    sd_notify(0, "WATCHDOG=1");
}

static ph_ms watchdog_period(void)
{
    uint64_t limit_us;
    if (sd_watchdog_enabled(0, &limit_us) <= 0)
        return 0;
    return (ph_ms)PH_MAX(limit_us / US_PER_MS / 3, 1);
}

ph_monitor *ph_monitor_new(ph_loop *loop, const ph_monitor_settings *settings, ph_stats_fn *read,
                           void *context, ph_error *error)
{
    ph_monitor *monitor = PH_NEW(ph_monitor);
    *monitor = (ph_monitor){
        .loop = loop,
        .read = read,
        .context = context,
        .shutdown_time = settings->shutdown_seconds * PH_SECOND,
        .status_time = ph_now(),
    };
    if (settings->listen) {
        monitor->endpoints = endpoints_new(loop, settings->listen, write_page, monitor, error);
        if (!monitor->endpoints) {
            ph_fail_within(error, "cannot listen on %s (metricsListen)", settings->listen);
            free(monitor);
            return NULL;
        }
    }
    start_periodic(monitor, &monitor->metrics, ph_monitor_log_metrics,
                   settings->log_interval_seconds * PH_SECOND);
    start_periodic(monitor, &monitor->status, update_status, STATUS_PERIOD);
    start_periodic(monitor, &monitor->watchdog, ping_watchdog, watchdog_period());
    return monitor;
}

void ph_monitor_free(ph_monitor *monitor)
{
    if (!monitor)
        return;
    ph_timer_free(monitor->metrics.timer);
    ph_timer_free(monitor->status.timer);
    ph_timer_free(monitor->watchdog.timer);
    endpoints_free(monitor->endpoints);
    ph_buf_done(&monitor->status_text);
    free(monitor);
}

void ph_monitor_started(ph_monitor *monitor)
{
    monitor->started = true;
    ph_monitor_reloaded(monitor);
}

void ph_monitor_reloading(ph_monitor *monitor)
{
    if (!monitor->started || monitor->stopping)
        return;
    struct timespec now; /* not ph_now(): systemd compares it with this very clock */
    clock_gettime(CLOCK_MONOTONIC, &now);
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRId64,
               (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000);
}

void ph_monitor_reloaded(ph_monitor *monitor)
{
    if (monitor->started && !monitor->stopping)
        notify(monitor, "READY=1\n");
}

void ph_monitor_stopping(ph_monitor *monitor)
{
    monitor->stopping = true;
    char *changes = ph_format("STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRId64 "\n",
                              (monitor->shutdown_time + STOP_MARGIN) * US_PER_MS);
    notify(monitor, changes);
    free(changes);
}

void ph_monitor_log_metrics(ph_monitor *monitor)
{
    ph_stats stats = snapshot(monitor);
    metrics_log(&stats);
}
