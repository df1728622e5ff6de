/* The event loop: poll(2) and two lists, which is enough for a dozen descriptors and timers. */
#include "pubhouse/base/loop.h"

#include <limits.h>
#include <stdlib.h>

/* A freed watch or timer only loses its callback. It is unlinked between turns, so that the lists
 * can be walked while callbacks free anything. */
struct ph_watch {
    ph_watch *next;
    ph_watch_fn *fn;
    void *context;
    int fd;
    short events;
};

struct ph_timer {
    ph_timer *next;
    ph_timer_fn *fn;
    void *context;
    ph_ms when;
};

struct ph_loop {
    ph_watch *watches;
    ph_timer *timers;
    ph_buf polled; /* of struct pollfd */
};

ph_loop *ph_loop_new(void)
{
    return PH_NEW(ph_loop);
}

static void sweep(ph_loop *loop)
{
    for (ph_watch **link = &loop->watches, *watch; (watch = *link);) {
        if (watch->fn) {
            link = &watch->next;
        } else {
            *link = watch->next;
            free(watch);
        }
    }
    for (ph_timer **link = &loop->timers, *timer; (timer = *link);) {
        if (timer->fn) {
            link = &timer->next;
        } else {
            *link = timer->next;
            free(timer);
        }
    }
}

void ph_loop_free(ph_loop *loop)
{
    if (!loop)
        return;
    sweep(loop);
    ph_buf_done(&loop->polled);
    free(loop);
}

static int time_to_sleep(const ph_loop *loop)
{
    ph_ms first = PH_NEVER;
    for (const ph_timer *timer = loop->timers; timer; timer = timer->next)
        first = PH_MIN(first, timer->when);
    ph_ms wait = first - ph_now();
    return wait <= 0 ? 0 : (int)PH_MIN(wait, INT_MAX);
}

static void run_watches(ph_loop *loop)
{
    loop->polled.size = 0;
    for (const ph_watch *watch = loop->watches; watch; watch = watch->next) {
        struct pollfd entry = {.fd = watch->events ? watch->fd : -1, .events = watch->events};
        ph_buf_add(&loop->polled, &entry, sizeof entry);
    }
    struct pollfd *entries = (void *)loop->polled.data;
    size_t count = loop->polled.size / sizeof *entries;
    if (poll(entries, count, time_to_sleep(loop)) <= 0)
        return;
    /* New watches go to the front, so the ones that were polled keep their order. */
    ph_watch *watch = loop->watches;
    for (size_t i = 0; watch && i < count; i++, watch = watch->next)
        if (watch->fn && entries[i].revents)
            watch->fn(watch->context, watch->fd, entries[i].revents);
}

static void run_timers(ph_loop *loop)
{
    ph_ms now = ph_now();
    for (ph_timer *timer = loop->timers; timer; timer = timer->next) {
        if (timer->fn && timer->when <= now) {
            timer->when = PH_NEVER;
            timer->fn(timer->context);
        }
    }
}

void ph_loop_turn(ph_loop *loop)
{
    sweep(loop);
    run_watches(loop);
    run_timers(loop);
}

ph_watch *ph_watch_new(ph_loop *loop, int fd, short events, ph_watch_fn *fn, void *context)
{
    ph_watch *watch = PH_NEW(ph_watch);
    *watch =
        (ph_watch){.next = loop->watches, .fn = fn, .context = context, .fd = fd, .events = events};
    return loop->watches = watch;
}

void ph_watch_set(ph_watch *watch, short events)
{
    watch->events = events;
}

void ph_watch_free(ph_watch *watch)
{
    if (watch)
        watch->fn = NULL;
}

ph_timer *ph_timer_new(ph_loop *loop, ph_timer_fn *fn, void *context)
{
    ph_timer *timer = PH_NEW(ph_timer);
    *timer = (ph_timer){.next = loop->timers, .fn = fn, .context = context, .when = PH_NEVER};
    return loop->timers = timer;
}

void ph_timer_set(ph_timer *timer, ph_ms when)
{
    timer->when = when;
}

void ph_timer_free(ph_timer *timer)
{
    if (timer)
        timer->fn = NULL;
}
