#include "outage.h"

#include "pubhouse/clickhouse.h"

/* A gateway answers 502 to 504 for as long as the service behind it sleeps. */
static bool may_be_waking(const ph_outcome *failure)
{
    return !failure->needs_operator && !failure->code;
}

/* A failure without one of the server's codes is in the way to it, which has worked before. */
static bool may_be_transient(const ph_outcome *failure)
{
    bool is_about_rows = failure->kind == PH_TABLE_CHANGED || failure->kind == PH_ROWS_REJECTED ||
                         failure->kind == PH_VIEW_REJECTED || failure->kind == PH_TOO_BIG;
    return !is_about_rows && (!failure->code || !failure->needs_operator);
}

static const struct rule {
    bool (*may_pass)(const ph_outcome *failure);
    ph_ms first_wait;
    ph_ms longest_wait;
    ph_ms patience;
} rules[] = {
    [OUTAGE_AT_START] = {may_be_waking, PH_SECOND, PH_SECOND, PH_WAKING_TIME},
    [OUTAGE_AFTER_START] = {may_be_transient, PH_SECOND / 4, 10 * PH_SECOND, LONGEST_OUTAGE},
};

void outage_note(struct outage *outage, const ph_outcome *failure, enum outage_phase phase)
{
    const struct rule *rule = &rules[phase];
    ph_ms now = ph_now();
    uint64_t random = ph_random_seed();
    if (!outage->since)
        outage->since = now;
    outage->failures++;
    outage->last = *failure;
    outage->retry_at =
        now + ph_backoff(rule->first_wait, rule->longest_wait, outage->failures, &random);
    outage->is_final = !rule->may_pass(failure) || now - outage->since >= rule->patience;
}
