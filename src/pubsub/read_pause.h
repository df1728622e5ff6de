/* A short pause in reading the streams, so that messages that trickle in share a wake-up, which
 * costs several times as much as a message. A backlog does not wait: the kernel still reports input
 * as soon as there is plenty of it. */
#pragma once

#include "grpc/connection.h"

typedef struct {
    ph_pool *pool;
    ph_timer *timer;
    bool is_on;
} ph_read_pause;

void ph_read_pause_init(ph_read_pause *pause, ph_pool *pool);
void ph_read_pause_done(ph_read_pause *pause);

/* A pause ends by itself, and beginning it again does not make it longer. */
void ph_read_pause_begin(ph_read_pause *pause, ph_ms now);
void ph_read_pause_end(ph_read_pause *pause);
