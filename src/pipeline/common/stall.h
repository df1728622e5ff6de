/* A stall is anything that keeps messages from being stored for longer than the retries take. This
 * logs its beginning, each further minute and its end. */
#pragma once

#include "context.h"

struct stall {
    ph_ms since; /* PH_NEVER: there is none */
    ph_error cause;
};

/* Describes the stall, unless it is described already. */
PH_PRINTF(3, 4) void stall_set(struct stall *stall, ph_ms since, const char *format, ...);

struct stall_log {
    struct stall current;
    ph_ms next_line_at;
};

/* `found` is how things are now. Returns when the next line is due. */
ph_ms stall_log_update(struct stall_log *log, const struct stall *found, const struct clock *clock,
                       size_t messages_held);
