/* The one event loop. Nothing that runs on it blocks. */
#pragma once

#include "pubhouse/base.h"

#include <poll.h>

typedef struct ph_loop ph_loop;

ph_loop *ph_loop_new(void);
void ph_loop_free(ph_loop *loop); /* its watches and timers must be freed already */
/* Sleeps until something is due, and runs its callbacks. */
void ph_loop_turn(ph_loop *loop);

/* A part of a loop, for one pipeline of several. It turns with the whole, and is freed like one.
 * What its callbacks log names `pipeline`, which must outlive it and may be NULL. */
ph_loop *ph_loop_new_part(ph_loop *whole, const char *pipeline);
/* Precedes a callback that a watch of the whole makes for the part. Returns what to give
 * ph_log_set_pipeline() afterwards. */
const char *ph_loop_enter(ph_loop *part);
/* Whether any of its callbacks has run since this was last asked. */
bool ph_loop_has_called(ph_loop *part);

/* A watch or a timer may be freed at any time, also from its own callback. */

typedef struct ph_watch ph_watch;
typedef void ph_watch_fn(void *context, int fd, short ready);

/* `events` and `ready` are poll(2)'s, level-triggered. The descriptor stays the caller's, who
 * gives it one watch at most, and frees that before closing it. */
ph_watch *ph_watch_new(ph_loop *loop, int fd, short events, ph_watch_fn *fn, void *context);
void ph_watch_set(ph_watch *watch, short events);
void ph_watch_free(ph_watch *watch);

typedef struct ph_timer ph_timer;
typedef void ph_timer_fn(void *context);

ph_timer *ph_timer_new(ph_loop *loop, ph_timer_fn *fn, void *context);
/* Fires once, at `when` by ph_now(). 0: as soon as the current callback's turn is over, never
 * from within this call. PH_NEVER: not at all. */
void ph_timer_set(ph_timer *timer, ph_ms when);
void ph_timer_free(ph_timer *timer);
