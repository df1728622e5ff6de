/* What settings are loaded from, and which of them. */
#pragma once

#include "pubhouse/config/loaded.h"

/* The settings fall into groups, so that a command can leave out those that it does not use. */
typedef enum {
    PH_GROUP_ROWS, /* how messages become rows, and of which tables */
    PH_GROUP_STORING,
    PH_GROUP_CLICKHOUSE,
    PH_GROUP_CLICKHOUSE_ACCESS, /* the user, the password and the certificates */
    PH_GROUP_SUBSCRIPTION,
    PH_GROUP_TOPIC,
    PH_GROUP_PUBSUB,
    PH_GROUP_PUBSUB_ACCESS,
    /* From here on they are the process's, and no pipeline has its own. */
    PH_GROUP_PROCESS,
    PH_GROUP_METRICS,
} ph_group;

typedef unsigned ph_groups; /* a set of those */
#define PH_GROUP(name) (1U << PH_GROUP_##name)

typedef struct {
    const char *path; /* NULL: flags alone */
    ph_str text;      /* what that file holds */
    ph_pairs flags;   /* they win over the file, and a later one over an earlier one */
    ph_config_needs needs;
    /* These keep their defaults, and the variables and files that they name need not exist. Without
     * the rows there is one pipeline, which has no settings. */
    ph_groups unread;
    bool may_spare_pubsub;   /* so what is wrong with the way to it goes to `pubsub_problems` */
    const char *pipeline;    /* the one to load; NULL: all */
    bool needs_one_pipeline; /* so a file with `pipelines` needs `pipeline` */
} ph_config_source;

static inline bool ph_groups_have(ph_groups groups, ph_group group)
{
    return groups & (1U << group);
}
