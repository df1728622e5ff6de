#include "preflight.h"

#include <stdlib.h>

void cli_log_finding(const cli_finding *finding)
{
    ph_log(finding->level,
           finding->level == PH_LOG_ERROR ? "cannot start" : "starting all the same",
           PH_TEXT("subject", finding->subject), PH_TEXT("error", finding->problem),
           finding->fix ? PH_TEXT("fix", finding->fix) : PH_NO_FIELD, PH_NO_FIELD);
}

bool cli_refuse(cli_finding_fn *report, const char *subject, const char *problem, const char *fix)
{
    report(&(cli_finding){PH_LOG_ERROR, subject, problem, fix});
    return false;
}

void cli_pubsub_check_ended(void *check, const ph_error *error)
{
    *(cli_pubsub_check *)check =
        (cli_pubsub_check){true, error != NULL, error ? *error : (ph_error){.text = ""}};
}
