/* The waits between the tries of a request that fails. */
#pragma once

#include "pubhouse/base/clock.h"

#define FIRST_RETRY_WAIT PH_SECOND
#define LONGEST_RETRY_WAIT (30 * PH_SECOND)
#define WAIT_FOR_FAILOVER (PH_SECOND / 2)
/* Failures count again when moves to another server have not ended them for this long. It outlasts
 * the check of a server that hangs. */
#define LONGEST_FAILOVER (12 * PH_SECOND)
#define MOST_FAILOVERS (LONGEST_FAILOVER / WAIT_FOR_FAILOVER)
