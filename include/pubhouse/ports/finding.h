/* What a check before start-up has found, and where it is reported. */
#pragma once

#include "pubhouse/base.h"

/* Its texts last for the call that reports it. */
typedef struct {
    ph_log_level level;  /* a note, a warning or an error */
    const char *subject; /* "table", "dead-letter table", "ClickHouse", a setting */
    const char *problem;
    const char *fix; /* NULL if there is none. Statements in it can be pasted as they are. */
} ph_finding;

typedef struct {
    void (*found)(void *context, const ph_finding *finding);
    void *context;
} ph_reporter;

static inline void ph_report(ph_reporter to, const ph_finding *finding)
{
    to.found(to.context, finding);
}

static inline void ph_report_finding(ph_reporter to, ph_log_level level, const char *subject,
                                     const char *problem, const char *fix)
{
    ph_report(to,
              &(ph_finding){.level = level, .subject = subject, .problem = problem, .fix = fix});
}
