#include "pubhouse/service/opening.h"

static ph_open_result open_message(const ph_opening *opening)
{
    size_t room = ph_max_unpacked(ph_clients_config(opening->clients)->max_buffered_bytes);
    return ph_decoder_open(opening->decoder, opening->message, room, opening->refusal);
}

static void refuse(ph_refusal *refusal, const char *error)
{
    ph_buf message = {0};
    ph_buf_add_str(&message, PH_STR("cannot fetch the schema: "));
    ph_buf_add_printable(&message, ph_str_cut(ph_str_of(error), 700));
    *refusal = (ph_refusal){.summary = "cannot fetch the schema"};
    ph_buf_move_to_array(&message, refusal->message, sizeof refusal->message);
}

static void on_revision(void *context, const ph_revision_answer *answer)
{
    ph_opening *opening = context;
    ph_schema_tag tag = ph_schema_tag_of(opening->message);
    opening->state = PH_OPENING_FETCHED;
    if (answer->kind == PH_REVISION_FOUND) {
        ph_decoder_add_schema(opening->decoder, &tag, answer->definition, answer->root_message);
    } else if (answer->kind != PH_REVISION_UNAVAILABLE) {
        ph_decoder_add_missing_schema(opening->decoder, &tag, answer->error);
    } else {
        refuse(opening->refusal, answer->error);
        opening->state = PH_OPENING_ENDED;
    }
}

static void begin(ph_opening *opening)
{
    ph_schema_tag tag = ph_schema_tag_of(opening->message);
    if (tag.name.size) {
        ph_decoder_expire_failures(opening->decoder, ph_now());
        ph_decoder_recall_schema(opening->decoder, &tag);
    }
    opening->result = open_message(opening);
    if (opening->result != PH_OPEN_NEEDS_SCHEMA) {
        opening->state = PH_OPENING_ENDED;
        return;
    }
    opening->state = PH_OPENING_FETCHING;
    ph_schema_port schemas = ph_clients_schema_port(opening->clients);
    schemas.fetch(schemas.context, tag.name, tag.revision, on_revision, opening);
}

static ph_ms step(void *context)
{
    ph_opening *opening = context;
    if (opening->state == PH_OPENING_NEW)
        begin(opening);
    if (opening->state == PH_OPENING_FETCHED) {
        opening->result = open_message(opening);
        opening->state = PH_OPENING_ENDED;
    }
    return opening->state == PH_OPENING_ENDED ? PH_ENDED : PH_NEVER;
}

static void go_on(void *context)
{
    (void)context;
}

ph_task ph_opening_task(ph_opening *opening)
{
    return (ph_task){.context = opening, .step = step, .stop = go_on};
}
