/* Counts errors by their summary, and keeps an example of each. */
#pragma once

#include "pubhouse/base.h"

typedef struct {
    char *summary;
    char *example;
    uint64_t count;
} ph_error_group;

/* All zero is none. */
typedef struct {
    ph_error_group groups[50];
    size_t group_count;
    uint64_t total; /* also of those that came when there was no room for another group */
} ph_error_groups;

void ph_error_groups_add(ph_error_groups *errors, const char *summary, const char *example);
void ph_error_groups_sort(ph_error_groups *errors); /* the commonest first */
void ph_error_groups_done(ph_error_groups *errors);
