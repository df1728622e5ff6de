/* Where a service takes its messages from. The pipeline reaches a source through its
 * ph_source_port; this is what the service needs in order to start, step and stop it. */
#pragma once

#include "pubhouse/pipeline.h"
#include "pubhouse/service/preflight.h"

typedef enum {
    PH_SOURCE_IS_STARTING,
    PH_SOURCE_CANNOT_START, /* it has reported why */
    PH_SOURCE_IS_OPEN,
    PH_SOURCE_IS_EXHAUSTED, /* it has no more messages */
    PH_SOURCE_GIVES_UP,     /* nor will it wait for those that the pipeline holds */
} ph_source_state;

/* Each kind of source has this as its first member. The functions are called in this order. */
typedef struct ph_message_source ph_message_source;
struct ph_message_source {
    /* The service sets these. */
    ph_clients *clients; /* with ClickHouse open */
    ph_reporter reporter;
    ph_budget *budget;
    ph_pipeline *pipeline; /* after `connect`, in the same turn of the loop */
    ph_stop_stage stage;   /* the pipeline's; 0 until that stops */
    bool is_asked_to_stop;

    /* The source sets these. */
    ph_source_state state;
    bool replaces_dead_letters; /* by `connect`, in a replay */
    /* It has work left in this stage. The stage's time limits the wait, except in PH_STOP_GIVE_UP,
     * after which ClickHouse is out of reach. */
    bool is_busy;

    ph_preflight *(*plan_checks)(ph_message_source *source);
    /* Starts, and returns its port. It may change the pipeline's `targets`. */
    ph_source_port (*connect)(ph_message_source *source, ph_pipeline_target *targets);
    /* After each step of the pipeline. Returns when to call it again. */
    ph_ms (*step)(ph_message_source *source);
    /* Puts in its own stall, where the pipeline has none. May be NULL. */
    void (*add_stall)(const ph_message_source *source, ph_stats *stats);
    void (*finish)(ph_message_source *source); /* the last stage is over */
    void (*free)(ph_message_source *source);   /* at any time; its requests get no answer */
};
