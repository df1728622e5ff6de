/* A row can be far larger than its message, so a message that was admitted may still have to wait
 * for room before it is converted. */
#include "internal.h"

/* How far rows may take the budget past its limit. Dead letters get more, so that they can always
 * drain a budget that the target's rows have filled. */
static size_t overdraft(const lane *l)
{
    size_t most = PH_MIN(l->pipeline->budget->limit / 4, 8 * PH_MIB);
    return is_target(l) ? most / 2 : most;
}

static size_t largest_row(const lane *l)
{
    return is_target(l) ? l->pipeline->budget->limit / 2 : SIZE_MAX / 2;
}

static bool room_will_be_made(const lane *l)
{
    const ph_pipeline *p = l->pipeline;
    if (l->rows.count || !writer_is_idle(l))
        return true;
    if (!is_target(l))
        return false;
    for (ph_destination d = PH_DEAD_LETTER_TABLE; d <= PH_DEAD_LETTER_TOPIC; d++)
        if (p->lanes[d].rows.count || !writer_is_idle(&p->lanes[d]))
            return true;
    return p->suspects.count > 0;
}

static size_t room_for_row(const lane *l)
{
    const ph_budget *budget = l->pipeline->budget;
    size_t limit = budget->limit + overdraft(l);
    if (!room_will_be_made(l))
        return largest_row(l);
    return budget->used < limit ? PH_MIN(limit - budget->used, largest_row(l)) : 0;
}

static void refuse(lane *l, held *message, ph_convert_result result, const ph_refusal *refusal)
{
    ph_pipeline *p = l->pipeline;
    if (!is_target(l)) {
        dead_letters_refused(l, message, refusal->message);
        return;
    }
    cause model = {
        .stage = result == PH_MALFORMED ? "parse" : "convert",
        .reason = refusal->message,
        .summary = refusal->summary,
        .path = refusal->path,
        .offset = refusal->offset,
        .failed_at = p->wall_now,
        .found_at = p->now,
    };
    held_set_cause(message, cause_new(&model, p->budget), p->budget);
    if (result == PH_MALFORMED)
        dead_letters_route(p, message);
    else
        queue_push(&p->suspects, message);
}

static ph_str json_of(lane *l, const held *message)
{
    ph_pipeline *p = l->pipeline;
    if (is_target(l))
        return message->message.data;
    p->letter.size = 0;
    dead_letters_describe(p, message, &p->letter);
    return ph_buf_str(&p->letter);
}

/* False if it has to wait for more room. */
static bool convert(lane *l, held *message)
{
    ph_pipeline *p = l->pipeline;
    size_t room = room_for_row(l);
    if (room < largest_row(l) && room <= 2 * l->too_little)
        return false;

    ph_refusal refusal;
    ph_record record;
    ph_convert_result result = PH_MALFORMED;
    if (ph_record_load(&record, p->document, &message->message, json_of(l, message), &refusal)) {
        record.bytes = message->message.data;
        result = ph_convert(l->table.version->converter, &record, room, &p->row, &refusal);
    }
    ph_document_trim(p->document);
    bool must_wait = result == PH_ROW_TOO_BIG && room < largest_row(l);
    l->too_little = must_wait ? room : 0;
    if (result != PH_CONVERTED) {
        ph_buf_done(&p->row); /* it may have grown large */
        if (!must_wait)
            refuse(l, message, result, &refusal);
        return !must_wait;
    }

    held_take_row(message, &p->row, p->budget);
    if (is_target(l) && !message->parsed) {
        message->parsed = true;
        p->stats.rows_parsed_ok++;
    }
    batcher_add(l, message);
    return true;
}

void intake_add(lane *l, held *message)
{
    if (!is_table(l))
        batcher_add(l, message);
    else if (l->waiting.count || !convert(l, message))
        queue_push(&l->waiting, message);
}

void intake_take_back(lane *l, queue *from, size_t count, bool overdue)
{
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++) {
        held_drop_row(from->items[i], l->pipeline->budget);
        from->items[i]->overdue |= overdue;
    }
    queue_move(&l->waiting, from, count);
    step_again(l->pipeline);
}

/* The table may have been altered to take a misfit, so only a schema that was read after the
 * message was refused can condemn it. */
static void judge_suspects(lane *l)
{
    ph_pipeline *p = l->pipeline;
    while (p->suspects.count && table_is_newer_than(l, p->suspects.items[0]->cause->found_at)) {
        dead_letters_route(p, p->suspects.items[0]);
        queue_drop_front(&p->suspects, 1);
    }
}

static void on_schema_change(lane *l)
{
    ph_pipeline *p = l->pipeline;
    batcher_reset(l);
    if (!is_target(l))
        return;
    for (size_t i = 0; i < p->suspects.count; i++)
        held_set_cause(p->suspects.items[i], NULL, p->budget);
    intake_take_back(l, &p->suspects, p->suspects.count, false);
}

void intake_step(lane *l)
{
    if (!is_table(l))
        return;
    if (table_step(l))
        on_schema_change(l);
    while (l->waiting.count && convert(l, l->waiting.items[0]))
        queue_drop_front(&l->waiting, 1);
    if (is_target(l))
        judge_suspects(l);
}
