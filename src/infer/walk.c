#include "walk.h"

ph_walk ph_walk_start(const ph_config *config, const ph_infer_input *input)
{
    return (ph_walk){input, .router = ph_router_new(config->routes, config->route_count)};
}

static void close_message(ph_walk *walk)
{
    if (walk->is_open)
        ph_decoder_close(walk->input->decoder);
    walk->is_open = false;
}

static ph_step take_record(ph_walk *walk)
{
    walk->records_left--;
    if (!ph_decoder_next(walk->input->decoder, &walk->record, &walk->refusal)) {
        walk->record = (ph_record){0};
        return PH_STEP_REFUSED;
    }
    switch (ph_route_record(walk->router, &walk->record, &walk->target, &walk->refusal)) {
    case PH_ROUTED:
        return PH_STEP_RECORD;
    case PH_ROUTE_DROPPED:
        return PH_STEP_DROPPED;
    default:
        return PH_STEP_REFUSED;
    }
}

ph_step ph_walk_next(ph_walk *walk)
{
    const ph_infer_input *input = walk->input;
    walk->step_count++;
    walk->record = (ph_record){0};
    while (!walk->records_left) {
        close_message(walk);
        if (walk->message_count == input->count)
            return PH_STEP_END;
        const ph_message *message = &input->messages[walk->message_count++];
        ph_open_result result =
            input->open(input->context, input->decoder, message, &walk->refusal);
        if (result == PH_OPEN_DROPPED)
            return PH_STEP_DROPPED;
        if (result != PH_OPENED)
            return result == PH_OPEN_NEEDS_SCHEMA ? PH_STEP_NO_SCHEMA : PH_STEP_REFUSED;
        walk->is_open = true;
        walk->records_left = ph_decoder_count(input->decoder);
    }
    return take_record(walk);
}

void ph_walk_done(ph_walk *walk)
{
    close_message(walk);
    ph_router_free(walk->router);
}
