/* Work that takes several turns of the loop, and says what it finds. It never blocks, and never
 * turns the loop itself. */
#pragma once

#include "pubhouse/ports/finding.h"

#define PH_ENDED ((ph_ms)-1)

typedef struct {
    void *context;
    /* Does what is due. Call it after each turn of the loop, and at the time that it returns, until
     * that is PH_ENDED. */
    ph_ms (*step)(void *context);
    /* Asks it to end soon; it still needs its steps. NULL: it can be abandoned at any time. */
    void (*stop)(void *context);
} ph_task;
