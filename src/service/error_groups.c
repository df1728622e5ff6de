#include "pubhouse/service/error_groups.h"

#include <stdlib.h>

void ph_error_groups_add(ph_error_groups *errors, const char *summary, const char *example)
{
    errors->total++;
    for (size_t i = 0; i < errors->group_count; i++) {
        if (strcmp(errors->groups[i].summary, summary) == 0) {
            errors->groups[i].count++;
            return;
        }
    }
    if (errors->group_count < PH_COUNT(errors->groups))
        errors->groups[errors->group_count++] = (ph_error_group){
            .summary = ph_strdup(summary), .example = ph_strdup(example), .count = 1};
}

static int commonest_first(const void *left, const void *right)
{
    uint64_t a = ((const ph_error_group *)left)->count;
    uint64_t b = ((const ph_error_group *)right)->count;
    return (a < b) - (a > b);
}

void ph_error_groups_sort(ph_error_groups *errors)
{
    qsort(errors->groups, errors->group_count, sizeof *errors->groups, commonest_first);
}

void ph_error_groups_done(ph_error_groups *errors)
{
    for (size_t i = 0; i < errors->group_count; i++) {
        free(errors->groups[i].summary);
        free(errors->groups[i].example);
    }
}
