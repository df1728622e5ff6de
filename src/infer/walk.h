/* Goes through a sample's records as the pipeline would: decoded, split and routed. */
#pragma once

#include "pubhouse/infer.h"
#include "pubhouse/records/router.h"

typedef enum {
    PH_STEP_END,
    PH_STEP_RECORD,    /* fills `record` and `target` */
    PH_STEP_DROPPED,   /* by a route, or as an empty message */
    PH_STEP_REFUSED,   /* a record or a whole message; this and the next fill `refusal` */
    PH_STEP_NO_SCHEMA, /* it cannot be fetched */
} ph_step;

typedef struct {
    const ph_infer_input *input;
    ph_router *router;
    size_t message_count; /* begun so far; the last is the current one */
    size_t step_count;
    bool is_open;
    uint32_t records_left;

    ph_record record; /* all zero where a message or record could not be decoded */
    size_t target;
    ph_refusal refusal;
} ph_walk;

ph_walk ph_walk_start(const ph_config *config, const ph_infer_input *input);
ph_step ph_walk_next(ph_walk *walk);
void ph_walk_done(ph_walk *walk);

static inline const ph_message *ph_walk_message(const ph_walk *walk)
{
    return &walk->input->messages[walk->message_count - 1];
}
