#include "error_groups.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void cli_error_groups_add(cli_error_groups *errors, const char *summary, const char *example)
{
    errors->total++;
    for (size_t i = 0; i < errors->group_count; i++) {
        if (strcmp(errors->groups[i].summary, summary) == 0) {
            errors->groups[i].count++;
            return;
        }
    }
    if (errors->group_count < PH_COUNT(errors->groups))
        errors->groups[errors->group_count++] =
            (cli_error_group){ph_strdup(summary), ph_strdup(example), 1};
}

static int commonest_first(const void *left, const void *right)
{
    uint64_t a = ((const cli_error_group *)left)->count;
    uint64_t b = ((const cli_error_group *)right)->count;
    return (a < b) - (a > b);
}

void cli_print_count(uint64_t count, const char *what)
{
    printf("%10" PRIu64 "  %s\n", count, what);
}

void cli_error_groups_print(cli_error_groups *errors)
{
    uint64_t ungrouped = errors->total;
    qsort(errors->groups, errors->group_count, sizeof *errors->groups, commonest_first);
    for (size_t i = 0; i < errors->group_count; i++) {
        const cli_error_group *group = &errors->groups[i];
        cli_print_count(group->count, group->summary);
        if (strcmp(group->summary, group->example) != 0)
            printf("%12sfor example: %s\n", "", group->example);
        ungrouped -= group->count;
    }
    if (ungrouped)
        cli_print_count(ungrouped, "other errors");
}

void cli_error_groups_done(cli_error_groups *errors)
{
    for (size_t i = 0; i < errors->group_count; i++) {
        free(errors->groups[i].summary);
        free(errors->groups[i].example);
    }
}
