#include "pubhouse/pipeline/batching.h"

ph_batching ph_batching_of(unsigned window_seconds, unsigned row_count)
{
    if (!window_seconds && !row_count)
        return (ph_batching){.rows = 1000, .window = 30 * PH_SECOND, .merges = true};
    return (ph_batching){
        .rows = row_count,
        .window = window_seconds * PH_SECOND,
        .on_clock = !row_count,
        .merges = !row_count,
    };
}

/* The service counts only payloads. Rows and ack ids take about as much again, and it is better
 * that the service stops first: what waits unread in a socket cannot have its lease renewed. */
ph_window ph_window_of(size_t budget, unsigned streams)
{
    size_t share = budget / streams;
    return (ph_window){.messages = share / 640, .bytes = share * 2 / 5};
}
