/* The event loop: epoll(7), so that a quiet descriptor costs nothing, and an array of timers. */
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

struct ph_timer {
    ph_loop *loop;
    ph_timer_fn *fn;
    void *context;
    size_t place; /* in the schedule */
};

/* Each turn reads all of these, so they lie side by side. That of a freed timer is removed between
 * turns, so that the schedule can be walked while callbacks free anything. */
struct due_time {
    ph_ms when;
    ph_timer *timer; /* NULL once it is freed */
};

struct ph_loop {
    ph_loop *whole; /* itself, unless it is a part */
    const char *pipeline;
    bool has_called;

    /* Of the whole. */
    int epoll;
    ph_watch **watches; /* by descriptor */
    size_t watch_room;
    struct due_time *schedule;
    size_t timer_count;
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
    size_t kept = 0;
    for (size_t i = 0; i < loop->timer_count; i++) {
        struct due_time each = loop->schedule[i];
        if (!each.timer)
            continue;
        if (kept != i) {
            each.timer->place = kept;
            loop->schedule[kept] = each;
        }
        kept++;
        first = PH_MIN(first, each.when);
    }
    loop->timer_count = kept;
    return first;
}

void ph_loop_free(ph_loop *loop)
{
    if (loop && loop->whole == loop) {
        free(loop->schedule);
        close(loop->epoll);
        free(loop->watches);
    }
    free(loop);
}

/* ---- A turn ---- */

const char *ph_loop_enter(ph_loop *part)
{
    part->has_called = true;
    return ph_log_set_pipeline(part->pipeline);
}

static void run_watches(ph_loop *loop, ph_ms until)
{
    struct epoll_event ready[EVENTS_IN_TURN];
    ph_ms wait = PH_MIN(PH_MAX(until - ph_now(), 0), INT_MAX);
    int count = epoll_wait(loop->epoll, ready, EVENTS_IN_TURN, (int)wait);
    for (int i = 0; i < count; i++) {
        const ph_watch *watch = loop->watches[ready[i].data.fd];
        if (watch) {
            ph_loop_enter(watch->loop);
            watch->fn(watch->context, watch->fd, (short)ready[i].events);
        }
    }
}

static void run_timers(ph_loop *loop)
{
    ph_ms now = ph_now();
    for (size_t i = loop->timer_count; i-- > 0;) {
        const ph_timer *timer = loop->schedule[i].timer;
        if (loop->schedule[i].when <= now && timer) {
            loop->schedule[i].when = PH_NEVER;
            ph_loop_enter(timer->loop);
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
    ph_loop *whole = loop->whole;
    *timer = (ph_timer){.loop = loop, .fn = fn, .context = context, .place = whole->timer_count};
    struct due_time never = {.when = PH_NEVER, .timer = timer};
    PH_APPEND(whole->schedule, whole->timer_count, never);
    return timer;
}

void ph_timer_set(ph_timer *timer, ph_ms when)
{
    timer->loop->whole->schedule[timer->place].when = when;
}

void ph_timer_free(ph_timer *timer)
{
    if (timer)
        timer->loop->whole->schedule[timer->place].timer = NULL;
    free(timer);
}
