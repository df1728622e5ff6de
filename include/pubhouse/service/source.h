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
    /* The checks that must pass. `clients` has ClickHouse open, and lasts as long as the source. */
    ph_preflight *(*plan_checks)(ph_message_source *source, ph_clients *clients,
                                 ph_reporter reporter);
    /* Completes the pipeline's settings with its port, and with where dead letters go. It may
     * change `targets`, which are those of `settings`. */
    void (*connect)(ph_message_source *source, ph_pipeline_settings *settings,
                    ph_pipeline_target *targets);
    /* In the same turn of the loop. */
    void (*start)(ph_message_source *source, ph_pipeline *pipeline);

    /* After each step of the pipeline. `stage` is 0 until that stops. Returns when to call again. */
    ph_ms (*step)(ph_message_source *source, ph_stop_stage stage);
    ph_source_state (*state)(const ph_message_source *source);
    /* Puts in its own stall, if the pipeline has none. May be NULL. */
    void (*add_stall)(const ph_message_source *source, ph_stats *stats);

    /* A stop has been asked for. */
    void (*stop)(ph_message_source *source);
    /* Whether it has work left in that stage. The stage's time limits the wait, except in
     * PH_STOP_GIVE_UP, after which ClickHouse is out of reach. */
    bool (*is_busy)(const ph_message_source *source, ph_stop_stage stage);
    /* The last stage is over. */
    void (*finish)(ph_message_source *source);

    /* At any time. Its requests get no answer. */
    void (*free)(ph_message_source *source);
};
