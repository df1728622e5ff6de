#include "replay_outage.h"

#define FIRST_WAIT (PH_SECOND / 4)
#define LONGEST_WAIT (10 * PH_SECOND)

/* A failure without one of the server's codes is in the way to it, which has worked before. */
static bool may_be_transient(const ph_outcome *failure)
{
    bool is_about_rows = failure->kind == PH_TABLE_CHANGED || failure->kind == PH_ROWS_REJECTED ||
                         failure->kind == PH_VIEW_REJECTED || failure->kind == PH_TOO_BIG;
    return !is_about_rows && (!failure->code || !failure->needs_operator);
}

void replay_outage_note(replay_outage *outage, const ph_outcome *failure, const char *message)
{
    ph_ms now = ph_now();
    uint64_t random = ph_random_seed();
    if (outage->failures++ == 0)
        outage->since = now;
    outage->last = *failure;
    outage->retry_at = now + ph_backoff(FIRST_WAIT, LONGEST_WAIT, outage->failures, &random);
    outage->is_final = !may_be_transient(failure) || now - outage->since >= REPLAY_LONGEST_OUTAGE;
    if (!outage->is_final)
        ph_warn_counted(message, PH_TEXT("command", "replay"),
                        PH_TEXT("error", failure->error.text));
}
