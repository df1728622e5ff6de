/* Counts errors by their summary, and keeps an example of each. */
#pragma once

#include "pubhouse/base.h"

typedef struct {
    char *summary;
    char *example;
    uint64_t count;
} cli_error_group;

/* All zero is none. */
typedef struct {
    cli_error_group groups[50];
    size_t group_count;
    uint64_t total;
} cli_error_groups;

void cli_error_groups_add(cli_error_groups *errors, const char *summary, const char *example);
/* The commonest first. */
void cli_error_groups_print(cli_error_groups *errors);
void cli_error_groups_done(cli_error_groups *errors);

/* A line of a report, in the same layout. */
void cli_print_count(uint64_t count, const char *what);
