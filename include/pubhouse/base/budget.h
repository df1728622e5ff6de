/* The memory that is held for unacknowledged messages. Whoever allocates charges it, and refunds
 * the same amount on freeing. */
#pragma once

#include "pubhouse/base.h"

typedef struct {
    size_t limit;
    size_t used;     /* changed only by the two functions below */
    size_t reserved; /* for messages that the source has been sent and has yet to read */
    bool starved;    /* the source has a message waiting for which there is no room */
} ph_budget;

static inline void ph_budget_charge(ph_budget *budget, size_t size)
{
    budget->used += size;
}

static inline void ph_budget_refund(ph_budget *budget, size_t size)
{
    assert(size <= budget->used);
    budget->used -= size;
}

static inline size_t ph_budget_room(const ph_budget *budget)
{
    size_t taken = budget->used + budget->reserved;
    return taken < budget->limit ? budget->limit - taken : 0;
}

/* How far past its limit the work on messages that have been sent may take it, all told. */
static inline size_t ph_budget_overdraft(const ph_budget *budget)
{
    return PH_MIN(budget->limit / 4, 8 * PH_MIB);
}
