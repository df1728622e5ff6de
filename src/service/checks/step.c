#include "step.h"

void checks_take_answer(void *context, const ph_outcome *outcome)
{
    struct checks *checks = context;
    checks->answer = *outcome;
    checks->is_answered = true;
}

void checks_report(const struct checks *checks, ph_log_level level, const char *subject,
                   const char *problem, const char *fix)
{
    ph_finding finding = {.level = level, .subject = subject, .problem = problem, .fix = fix};
    ph_report(checks->reporter, &finding);
}

bool checks_have_no_error(const struct checks *checks)
{
    return !checks->has_error;
}
