#include "failure.h"

#include <stdlib.h>

struct failure *failure_new(const struct failure *model, ph_budget *budget)
{
    struct failure copy = *model;
    const char **texts[] = {&copy.reason, &copy.summary, &copy.cause,
                            &copy.column, &copy.path,    &copy.table};
    copy.cause = copy.cause ? copy.cause : copy.summary;
    copy.references = 1;
    copy.charge = sizeof copy;
    for (size_t i = 0; i < PH_COUNT(texts); i++) {
        *texts[i] = *texts[i] ? *texts[i] : "";
        copy.charge += strlen(*texts[i]) + 1;
    }

    struct failure *failure = ph_alloc(copy.charge);
    char *tail = (char *)(failure + 1);
    for (size_t i = 0; i < PH_COUNT(texts); i++) {
        size_t size = strlen(*texts[i]) + 1;
        *texts[i] = memcpy(tail, *texts[i], size);
        tail += size;
    }
    *failure = copy;
    ph_budget_charge(budget, failure->charge);
    return failure;
}

bool failure_has_cause_of(const struct failure *failure, const struct failure *other)
{
    return strcmp(failure->cause, other->cause) == 0 && strcmp(failure->table, other->table) == 0;
}

struct failure *failure_keep(struct failure *failure)
{
    failure->references++;
    return failure;
}

void failure_release(struct failure *failure, ph_budget *budget)
{
    if (--failure->references)
        return;
    ph_budget_refund(budget, failure->charge);
    free(failure);
}
