/* The signals that steer a running process, and a HUP whose sender learns the result. */
#pragma once

#include "pubhouse/base/loop.h"

#include <signal.h>

/* All zero catches none. */
typedef struct {
    bool stop_asked;    /* TERM or INT; a second one exits at once */
    bool reload_asked;  /* HUP; whoever acts on this or the next clears it */
    bool metrics_asked; /* USR1 */

    ph_watch *watch; /* NULL unless they are caught */
    int fd;
    sigset_t mask_before;
    int status_at_second_stop;
    pid_t *askers; /* that wait for the result of a reload */
    size_t asker_count;
} ph_signals;

void ph_signals_catch(ph_signals *signals, ph_loop *loop, int status_at_second_stop);
/* From now on they end the process again. */
void ph_signals_release(ph_signals *signals);
void ph_signals_done(ph_signals *signals); /* they stay blocked */

/* Sends another pubhouse HUP, and waits for its answer. Fails unless the reload has worked. */
PH_MUST_CHECK bool ph_ask_to_reload(pid_t other, ph_error *error);
void ph_signals_answer_reload(ph_signals *signals, bool has_worked);
