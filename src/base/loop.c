/* The event loop: epoll(7), so that a quiet descriptor costs nothing, and a list of timers. */
#include "pubhouse/base/loop.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT && POLLERR == EPOLLERR &&
                  POLLHUP == EPOLLHUP,
              "events pass from one to the other as they are");

enum {
    EVENTS_IN_TURN = 64
};

struct ph_watch {
    ph_loop *loop;
    ph_watch_fn *fn;
    void *context;
    int fd;
    short events;
};

/* A freed timer only loses its callback. It is unlinked between turns, so that the list can be
 * walked while callbacks free anything. */
struct ph_timer {
    ph_timer *next;
    ph_loop *loop;
    ph_timer_fn *fn;
    void *context;
    ph_ms when;
};

struct ph_loop {
    ph_loop *whole; /* itself, unless it is a part */
    const char *pipeline;
    bool has_called;

    /* Of the whole. */
    int epoll;
    ph_watch **watches; /* by descriptor */
    size_t watch_room;
    ph_timer *timers;
};

ph_loop *ph_loop_new(void)
{
    ph_loop *loop = PH_NEW(ph_loop);
    *loop = (ph_loop){.whole = loop, .epoll = epoll_create1(EPOLL_CLOEXEC)};
    return ph_must(loop->epoll < 0 ? NULL : loop);
}

ph_loop *ph_loop_new_part(ph_loop *whole, const char *pipeline)
{
    ph_loop *part = PH_NEW(ph_loop);
    *part = (ph_loop){.whole = whole, .pipeline = pipeline};
    return part;
}

bool ph_loop_has_called(ph_loop *part)
{
    bool has_called = part->has_called;
    part->has_called = false;
    return has_called;
}

/* Also returns when the first of the others is due. */
static ph_ms sweep_timers(ph_loop *loop)
{
    ph_ms first = PH_NEVER;
    for (ph_timer **link = &loop->timers, *timer; (timer = *link);) {
        if (timer->fn) {
            first = PH_MIN(first, timer->when);
            link = &timer->next;
        } else {
            *link = timer->next;
            free(timer);
        }
    }
    return first;
}

void ph_loop_free(ph_loop *loop)
{
    if (loop && loop->whole == loop) {
        sweep_timers(loop);
        close(loop->epoll);
        free(loop->watches);
    }
    free(loop);
}

/* ---- A turn ---- */

static void enter(ph_loop *part)
{
    part->has_called = true;
    ph_log_set_pipeline(part->pipeline);
}

static void run_watches(ph_loop *loop, ph_ms until)
{
    struct epoll_event ready[EVENTS_IN_TURN];
    ph_ms wait = PH_MIN(PH_MAX(until - ph_now(), 0), INT_MAX);
    int count = epoll_wait(loop->epoll, ready, EVENTS_IN_TURN, (int)wait);
    for (int i = 0; i < count; i++) {
        const ph_watch *watch = loop->watches[ready[i].data.fd];
        if (watch) {
            enter(watch->loop);
            watch->fn(watch->context, watch->fd, (short)ready[i].events);
        }
    }
}

static void run_timers(ph_loop *loop)
{
    ph_ms now = ph_now();
    for (ph_timer *timer = loop->timers; timer; timer = timer->next) {
        if (timer->when <= now && timer->fn) {
            timer->when = PH_NEVER;
            enter(timer->loop);
            timer->fn(timer->context);
        }
    }
}

void ph_loop_turn(ph_loop *loop)
{
    loop->pipeline = ph_log_set_pipeline(NULL); /* its own callbacks are its caller's */
    run_watches(loop, sweep_timers(loop));
    run_timers(loop);
    ph_log_set_pipeline(loop->pipeline);
}

/* ---- Watches ---- */

ph_watch *ph_watch_new(ph_loop *loop, int fd, short events, ph_watch_fn *fn, void *context)
{
    ph_loop *whole = loop->whole;
    while (whole->watch_room <= (size_t)fd)
        PH_APPEND(whole->watches, whole->watch_room, NULL);
    ph_watch *watch = whole->watches[fd] = PH_NEW(ph_watch);
    *watch = (ph_watch){.loop = loop, .fn = fn, .context = context, .fd = fd};
    ph_watch_set(watch, events);
    return watch;
}

/* Without events it leaves the set, where a hang-up would still be reported. */
void ph_watch_set(ph_watch *watch, short events)
{
    if (events == watch->events)
        return;
    int change = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    struct epoll_event wanted = {.events = (uint32_t)events, .data.fd = watch->fd};
    epoll_ctl(watch->loop->whole->epoll, change, watch->fd, &wanted);
    watch->events = events;
}

void ph_watch_free(ph_watch *watch)
{
    if (!watch)
        return;
    ph_watch_set(watch, 0);
    watch->loop->whole->watches[watch->fd] = NULL;
    free(watch);
}

/* ---- Timers ---- */

ph_timer *ph_timer_new(ph_loop *loop, ph_timer_fn *fn, void *context)
{
    ph_timer *timer = PH_NEW(ph_timer);
    *timer = (ph_timer){
        .next = loop->whole->timers, .loop = loop, .fn = fn, .context = context, .when = PH_NEVER};
    return loop->whole->timers = timer;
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
