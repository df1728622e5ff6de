#include "read_pause.h"

/* Shorter than any silence that the pipeline takes for a sign that the service waits for acks. */
#define PAUSE_TIME ((ph_ms)35)

enum {
    PLENTY = 32 * 1024 /* bytes; less than a stream's window, or the sender could stop short */
};

static void on_timer(void *pause)
{
    ph_read_pause_end(pause);
}

void ph_read_pause_init(ph_read_pause *pause, ph_pool *pool)
{
    *pause = (ph_read_pause){.pool = pool, .timer = ph_timer_new(pool->loop, on_timer, pause)};
}

void ph_read_pause_done(ph_read_pause *pause)
{
    ph_read_pause_end(pause);
    ph_timer_free(pause->timer);
}

void ph_read_pause_begin(ph_read_pause *pause, ph_ms now)
{
    if (pause->is_on)
        return;
    pause->is_on = true;
    ph_pool_set_low_water(pause->pool, PLENTY);
    ph_timer_set(pause->timer, now + PAUSE_TIME);
}

void ph_read_pause_end(ph_read_pause *pause)
{
    if (!pause->is_on)
        return;
    pause->is_on = false;
    ph_pool_set_low_water(pause->pool, 1);
    ph_timer_set(pause->timer, PH_NEVER);
}
