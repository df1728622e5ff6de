/* What main() hands to a command. */
#pragma once

#include "pubhouse/config/origin.h"
#include "pubhouse/service/input.h"
#include "pubhouse/service/replay.h"

enum {
    CLI_SUCCESS = 0, /* or, for run, a stop that was asked for */
    CLI_FAILURE = 1, /* at run time; or some message was bad, or a replay left work undone */
    CLI_MISUSE = 2,  /* a wrong call or configuration */
};

/* An option that was not given is NULL or false. */
struct call {
    ph_config_origin *settings;
    ph_configs *configs;     /* one, but for run and check */
    const ph_config *config; /* the first of them */

    unsigned sample; /* check and infer */
    bool offline;    /* check */

    /* convert, and the first three for infer and load. Without `structure`, the ClickHouse settings
     * are there; Pub/Sub's may not be. */
    const char **inputs; /* only load takes several */
    size_t input_count;
    bool whole;
    const char *structure;
    const char *table;
    ph_pairs attributes; /* for replay too, where a NULL value says that there was none */
    bool quiet;
    bool show;

    ph_replay_options replay; /* but for the attributes, and the next two */
    const char *since;
    const char *until;
};

static inline const char *first_input(const struct call *call)
{
    return call->input_count ? call->inputs[0] : NULL;
}

static inline ph_input_settings input_settings_of(const struct call *call)
{
    return ph_input_settings_of(call->configs->items[0], first_input(call), call->whole,
                                &call->attributes);
}

/* Each returns the exit status. */
int run_command(const struct call *call);
int check_command(const struct call *call);
int convert_command(const struct call *call);
int infer_command(const struct call *call);
int replay_command(const struct call *call);
int load_command(const struct call *call);
int status_command(const struct call *call);
int reload_command(const struct call *call); /* its process id is the input */
