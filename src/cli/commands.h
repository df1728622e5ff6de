/* What main() hands to a command. */
#pragma once

#include "pubhouse/config.h"

enum {
    CLI_SUCCESS = 0, /* or a stop that was asked for */
    CLI_FAILURE = 1, /* at run time; for convert and replay, some message was bad */
    CLI_MISUSE = 2,  /* a wrong call or configuration */
};

/* An option that was not given is NULL or false. */
typedef struct {
    const ph_config *config;

    /* convert. Without `structure`, the ClickHouse settings are there; Pub/Sub's may not be. */
    const char *structure;
    const char *input; /* NULL: standard input */
    bool whole;
    bool quiet;

    /* replay */
    const char *since;
    const char *until;
    bool dry_run;
} cli_call;

/* Each returns the exit status. */
int cli_run(const cli_call *call);
int cli_check(const cli_call *call);
int cli_convert(const cli_call *call);
int cli_replay(const cli_call *call);
