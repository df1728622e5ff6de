#include "stall.h"

#include <stdio.h>

#define REMINDER_PERIOD (60 * PH_SECOND)

void stall_set(struct stall *stall, ph_ms since, const char *format, ...)
{
    if (stall->since != PH_NEVER)
        return;
    stall->since = since;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(stall->cause.text, sizeof stall->cause.text, format, arguments);
    va_end(arguments);
}

static void log_recovery(struct stall_log *log, const struct clock *clock)
{
    ph_log_flush_counts(PH_NEVER); /* or failures would be logged after their end */
    ph_info("recovered", PH_INT("stalled-seconds", (clock->now - log->current.since) / PH_SECOND));
    log->current.since = PH_NEVER;
}

ph_ms stall_log_update(struct stall_log *log, const struct stall *found, const struct clock *clock,
                       size_t messages_held)
{
    bool is_new = log->current.since == PH_NEVER;
    if (found->since == PH_NEVER) {
        if (!is_new)
            log_recovery(log, clock);
        return PH_NEVER;
    }
    log->current.since = earlier(log->current.since, found->since);
    log->current.cause = found->cause;
    if (is_new || log->next_line_at <= clock->now) {
        ph_timestamp since = ph_format_time(clock_wall_at(clock, log->current.since));
        ph_alert(is_new ? "stalled: retries are used up" : "still stalled",
                 PH_TEXT("error", found->cause.text), PH_TEXT("since", since.text),
                 PH_INT("messages-held", messages_held));
        log->next_line_at = clock->now + REMINDER_PERIOD;
    }
    return log->next_line_at;
}
