/* One pipeline from start-up to stop: its clients, its checks and its source. It never blocks and
 * never turns the loop, so any number of services can share one. What belongs to the process, such
 * as signals and the monitor, is the caller's.
 *
 *     STARTING --> RUNNING --> STOPPING --> STOPPED
 *        |                                     ^
 *        +----------- a stop ------------------+
 *        +--> FAILED
 *        +<-> WAITING */
#pragma once

#include "pubhouse/service/source.h"

typedef struct ph_service ph_service;

typedef enum {
    PH_SERVICE_STARTING,
    PH_SERVICE_RUNNING,
    PH_SERVICE_STOPPING,
    PH_SERVICE_STOPPED,
    PH_SERVICE_FAILED,  /* it cannot start, and has reported why; to try again, make another */
    PH_SERVICE_WAITING, /* it has passed its checks, and is held */
} ph_service_phase;

/* It owns `source`; the rest must outlive it. It reads the password, so it may have failed already,
 * but sends nothing before its first step. */
ph_service *ph_service_new(ph_loop *loop, ph_http *http, const ph_config *config,
                           ph_message_source *source, ph_reporter reporter);
/* In any state, but not from a callback of its own. Its requests get no answer. Takes NULL. */
void ph_service_free(ph_service *service);

/* Does what is due. Call it after each turn of the loop, and at the time that it returns. It moves
 * on by one state at most, so the caller sees each. */
ph_ms ph_service_step(ph_service *service);
ph_service_phase ph_service_state(const ph_service *service);
bool ph_service_has_ended(const ph_service *service); /* it has stopped or failed */

/* Its steps until it has ended, for one that runs alone. A stop gives it shutdownSeconds. */
ph_task ph_service_task(ph_service *service);

/* While it is held, it goes no further than its checks. */
void ph_service_hold(ph_service *service, bool holds);
/* From its next step on, what it holds has so many seconds to be stored. */
void ph_service_stop(ph_service *service, unsigned seconds);
bool ph_service_is_to_go_on(const ph_service *service); /* no stop has been asked for */
/* Reads the secret files and the schemas again. */
void ph_service_reload(ph_service *service);

/* All zero until it runs. */
void ph_service_stats(const ph_service *service, ph_stats *stats);
/* The URL that its rows go to, or last did. Not for one that has never run. */
const char *ph_service_server(const ph_service *service);
/* As in the stats, without the holes in the heap, and cheap enough for each step. */
size_t ph_service_bytes_held(const ph_service *service);
