/* What settings are loaded from, and which of them. Data only. */
#pragma once

#include "pubhouse/config/loaded.h"

typedef struct {
    const char *path; /* NULL: flags alone */
    ph_str text;      /* what that file holds */
    ph_pairs flags;   /* they win over the file, and a later one over an earlier one */
    ph_config_needs needs;
    enum {
        PH_READ_ALL,
        PH_READ_WITHOUT_ACCESS, /* users, passwords, credentials and certificates stay NULL */
        PH_READ_PROCESS_ONLY,   /* as one pipeline, which has no setting of its own */
    } reading;
    const char *pipeline;    /* the one to load; NULL: all */
    bool needs_one_pipeline; /* so a file with `pipelines` needs `pipeline` */
} ph_config_source;
