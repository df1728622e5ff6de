#include "pubhouse/monitor.h"

#include "endpoints.h"
#include "metrics.h"
#include "status.h"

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
    ph_statuses_fn *read;
    void *context;
    bool started;
    bool stopping;

    struct endpoints *endpoints;
    struct periodic metrics, status, watchdog;
    ph_buf status_text; /* that systemd was told last */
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

/* The caller frees the items. */
static ph_statuses snapshot(const ph_monitor *monitor)
{
    ph_statuses all = monitor->read(monitor->context);
    /* So that one number tells both whether there is a stall and how long it has lasted. */
    for (size_t i = 0; i < all.count; i++) {
        ph_stats *stats = &all.items[i].stats;
        stats->stalled_for = stats->stall ? PH_MAX(stats->stalled_for, 1) : 0;
    }
    return all;
}

static ph_pipeline_status sum_of(const ph_statuses *all)
{
    ph_pipeline_status sum = {0};
    for (const ph_pipeline_status *each = all->items; each < all->items + all->count; each++) {
        sum.rate += each->rate;
        sum.stats.rows_inserted += each->stats.rows_inserted;
        sum.stats.dead_letters_written += each->stats.dead_letters_written;
        sum.stats.messages_held += each->stats.messages_held;
    }
    return sum;
}

static void explain_pipeline(const ph_pipeline_status *status, ph_buf *out)
{
    const ph_stats *stats = &status->stats;
    if (status->name)
        ph_buf_printf(out, "%s: ", status->name);
    ph_buf_add_text(out, status->state == PH_PIPELINE_STARTING ? "starting" : "stalled");
    if (stats->stall) {
        ph_buf_printf(out, " for %" PRId64 " s: ", stats->stalled_for / PH_SECOND);
        ph_buf_add_printable(out, ph_str_cut(ph_str_of(stats->stall), MAX_REASON_SIZE));
    }
    ph_buf_add_byte(out, '\n');
}

/* Adds a line for each reason why not all is at work. A pipeline that a reload stops is none. */
static bool explain_unready(const ph_monitor *monitor, const ph_statuses *all, ph_buf *out)
{
    if (monitor->stopping) {
        ph_buf_printf(out, "stopping, %" PRIu64 " messages held\n",
                      sum_of(all).stats.messages_held);
        return true;
    }
    for (const ph_pipeline_status *each = all->items; each < all->items + all->count; each++)
        if (each->state == PH_PIPELINE_STARTING || each->state == PH_PIPELINE_STALLED)
            explain_pipeline(each, out);
    return out->size > 0;
}

static struct page write_page(void *context, const char *path)
{
    const ph_monitor *monitor = context;
    ph_statuses all = snapshot(monitor);
    struct page page = {.status = HTTP_OK, .is_json = strcmp(path, "/status") == 0};
    bool asks_readiness = strcmp(path, "/readyz") == 0;
    if (page.is_json) {
        status_write(&all, &page.body);
    } else if (strcmp(path, "/metrics") == 0) {
        metrics_expose(&all, &page.body);
    } else if (asks_readiness && explain_unready(monitor, &all, &page.body)) {
        page.status = HTTP_UNAVAILABLE;
    } else if (asks_readiness || strcmp(path, "/healthz") == 0) {
        ph_buf_add_text(&page.body, "ok\n");
    } else {
        ph_buf_add_text(&page.body, "there are /metrics, /status, /healthz and /readyz\n");
        page.status = HTTP_NOT_FOUND;
    }
    free(all.items);
    return page;
}

/* Sends the lines in `changes`, and the status. Outside systemd, sd_notify() does nothing. */
static void notify(ph_monitor *monitor, const char *changes)
{
    ph_statuses all = snapshot(monitor);
    ph_pipeline_status sum = sum_of(&all);
    ph_buf text = {0};
    if (explain_unready(monitor, &all, &text))
        text.size = strcspn(ph_buf_text(&text), "\n"); /* it has room for one reason */
    else
        ph_buf_printf(&text,
                      "%.0f messages/s; %" PRIu64 " rows inserted, %" PRIu64
                      " dead letters, %" PRIu64 " held",
                      sum.rate, sum.stats.rows_inserted, sum.stats.dead_letters_written,
                      sum.stats.messages_held);
    free(all.items);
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

bool ph_monitor_can_listen(const char *address, ph_error *error)
{
    return endpoints_can_listen(address, error);
}

ph_monitor *ph_monitor_new(ph_loop *loop, const ph_monitor_settings *settings, ph_statuses_fn *read,
                           void *context, ph_error *error)
{
    ph_monitor *monitor = PH_NEW(ph_monitor);
    *monitor = (ph_monitor){
        .loop = loop,
        .read = read,
        .context = context,
    };
    if (settings->listen) {
        monitor->endpoints = endpoints_new(loop, settings->listen, write_page, monitor, error);
        if (!monitor->endpoints) {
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

void ph_monitor_stopping(ph_monitor *monitor, unsigned shutdown_seconds)
{
    monitor->stopping = true;
    char *changes = ph_format("STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRId64 "\n",
                              (shutdown_seconds * PH_SECOND + STOP_MARGIN) * US_PER_MS);
    notify(monitor, changes);
    free(changes);
}

void ph_monitor_log_metrics(ph_monitor *monitor)
{
    ph_statuses all = snapshot(monitor);
    for (size_t i = 0; i < all.count; i++)
        metrics_log(&all.items[i]);
    free(all.items);
}

void ph_log_metrics(const ph_pipeline_status *status)
{
    metrics_log(status);
}
