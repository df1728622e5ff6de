/* The rule behind all of it: a row is at fault only when it fails alone, for no passing reason,
 * before and after a probe without rows succeeds. Anything else is waited out. */
#include "internal.h"

#include <stdio.h>

#define FIRST_RETRY_WAIT PH_SECOND
#define LONGEST_RETRY_WAIT (30 * PH_SECOND)
/* A row of this size can plausibly pass a query's memory limit all by itself. */
#define HEAVY_ROW (64 * PH_KIB)

static void finish_stored(batch *b)
{
    lane *l = b->lane;
    ph_pipeline *p = l->pipeline;
    l->last_good_try = PH_MAX(l->last_good_try, b->sent_at);
    if (is_target(l)) {
        p->last_insert_at = p->now;
        p->stats.inserts++;
        p->stats.rows_inserted += b->messages.count;
    }
    ph_debug("stored", PH_TEXT("destination", l->name), PH_INT("rows", b->messages.count));
    for (size_t i = 0; i < b->messages.count; i++) {
        ledger_prefetch(p, &b->messages, i);
        held *message = b->messages.items[i];
        if (is_target(l) && message->message.publish_time_ns) {
            ph_ms latency = p->wall_now - message->message.publish_time_ns / 1000000;
            ph_distribution_add(&p->stats.latency_ms, (uint64_t)PH_MAX(latency, 0));
        }
        writer_stored(l, message);
    }
    b->state = BATCH_OVER;
}

static void await_probe(batch *b, bool accused)
{
    b->accused = accused;
    b->state = BATCH_AWAITING_PROBE;
    b->wake_at = b->lane->pipeline->now + (accused ? 0 : PROBE_PERIOD);
}

void verdict_retry(batch *b)
{
    ph_pipeline *p = b->lane->pipeline;
    b->failing_since = PH_MIN(b->failing_since, p->now);
    b->accused = b->server_is_well = false;
    if (++b->failures > p->config->max_retries) {
        b->stalled = true;
        await_probe(b, false);
        return;
    }
    ph_ms wait = ph_backoff(FIRST_RETRY_WAIT, LONGEST_RETRY_WAIT, b->failures, &p->random);
    b->state = BATCH_BACKING_OFF;
    b->wake_at = p->now + wait;
    ph_warn_counted("write failed; retrying", PH_TEXT("destination", b->lane->name),
                    PH_INT("rows", b->messages.count), PH_INT("retry", b->failures),
                    PH_INT("wait-ms", wait), PH_TEXT("error", b->failure.error.text));
}

static void warn_if_rows_may_repeat(const batch *b)
{
    if (b->maybe_stored && b->version && !b->lane->pipeline->config->deduplicate_messages)
        ph_warn_counted("a batch that may have been stored goes under a new token; rows may repeat",
                        PH_TEXT("table", b->lane->name), PH_INT("rows", b->messages.count),
                        PH_TEXT("error", b->failure.error.text));
}

void verdict_convert_again(batch *b)
{
    warn_if_rows_may_repeat(b);
    intake_take_back(b->lane, &b->messages, b->messages.count, true);
    b->state = BATCH_OVER;
}

static void cut_piece(batch *b, size_t count)
{
    if (count == 0)
        return;
    batch *piece = batch_new(b->lane, b->version, &b->messages, count);
    piece->is_piece = true;
    piece->retries_spent = b->retries_spent;
    piece->failing_since = b->failing_since;
    if (!b->is_piece) /* batches that were split earlier are finished first */
        writer_defer_piece(b->lane);
}

static void move_to_end(queue *messages, size_t index)
{
    held *message = messages->items[index];
    memmove(messages->items + index, messages->items + index + 1,
            (messages->count - index - 1) * sizeof *messages->items);
    messages->items[messages->count - 1] = message;
}

/* A row that the server names goes alone, and at first the rest goes whole, since one bad row is
 * the common case. From then on it is halved too, or many bad rows would take quadratic time. */
static void split(batch *b)
{
    size_t rest = b->messages.count;
    size_t named = b->failure.row;
    bool has_name = named >= 1 && named <= rest;
    warn_if_rows_may_repeat(b);
    if (has_name) {
        move_to_end(&b->messages, named - 1);
        rest--;
    }
    size_t half = has_name && !b->is_piece ? 0 : rest / 2;
    cut_piece(b, half);
    cut_piece(b, rest - half);
    cut_piece(b, b->messages.count);
    b->state = BATCH_OVER;
}

static cause *cause_of_rejection(const batch *b)
{
    const ph_pipeline *p = b->lane->pipeline;
    bool by_view = b->failure.kind == PH_VIEW_REJECTED;
    const char *prefix = by_view ? PH_VIEW_FAILURE_PREFIX : "ClickHouse rejected the row: ";
    ph_buf reason = {0};
    ph_buf_add_str(&reason, ph_str_of(prefix));
    ph_buf_add_printable(&reason, ph_str_of(b->failure.error.text));
    char summary[64];
    snprintf(summary, sizeof summary, "%scode %d", prefix, b->failure.code);
    cause model = {
        .stage = by_view ? "view" : "insert",
        .reason = ph_buf_text(&reason),
        .summary = summary,
        .path = "",
        .failed_at = p->wall_now,
        .found_at = p->now,
    };
    cause *why = cause_new(&model, p->budget);
    ph_buf_done(&reason);
    return why;
}

static void condemn(batch *b)
{
    lane *l = b->lane;
    ph_pipeline *p = l->pipeline;
    cause *why = is_target(l) ? cause_of_rejection(b) : NULL;
    for (size_t i = 0; i < b->messages.count; i++) {
        held *message = b->messages.items[i];
        if (is_table(l))
            held_drop_row(message, p->budget);
        if (why)
            held_set_cause(message, why, p->budget);
    }
    for (size_t i = 0; i < b->messages.count; i++) {
        if (why)
            dead_letters_route(p, b->messages.items[i]);
        else
            dead_letters_refused(l, b->messages.items[i], b->failure.error.text);
    }
    b->state = BATCH_OVER;
}

/* After a view has failed the source table may have the rows, so every piece would repeat them. */
static bool can_split(const batch *b)
{
    return b->messages.count > 1 && !b->failure.in_view;
}

static void on_rejection(batch *b)
{
    if (b->failure.unlisted && !b->retries_spent) {
        if (b->failures < b->lane->pipeline->config->max_retries) {
            verdict_retry(b);
            return;
        }
        b->retries_spent = true;
        await_probe(b, true);
    } else if (can_split(b)) {
        split(b);
    } else if (b->server_is_well) {
        condemn(b);
    } else {
        await_probe(b, true);
    }
}

/* A limit that is too low for any row at all is an outage, and so is a dictionary that cannot load,
 * though the probe passes in both. */
static bool might_fail_for_any_rows(const batch *b)
{
    if (b->failure.kind == PH_TOO_BIG)
        return b->messages.items[0]->row.size < HEAVY_ROW;
    return b->failure.in_dictionary;
}

/* Where any rows might fail, these are at fault only if they do before and after others pass. */
static void on_refusal(batch *b)
{
    if (can_split(b) || b->others_pass || !might_fail_for_any_rows(b)) {
        on_rejection(b);
        return;
    }
    b->doubted_at = PH_MIN(b->doubted_at, b->lane->pipeline->now);
    verdict_retry(b);
}

void verdict_on_write(batch *b)
{
    lane *l = b->lane;
    if (b->answer.kind == PH_DONE) {
        finish_stored(b);
        return;
    }
    b->failure = b->answer;
    b->failing_since = PH_MIN(b->failing_since, l->pipeline->now);
    b->maybe_stored |= b->failure.maybe_stored;
    b->owes_view |= b->failure.in_view && l->table.facts.deduplicates;
    for (size_t i = 0; is_table(l) && i < b->messages.count; i++)
        b->messages.items[i]->in_doubt = b->maybe_stored;

    switch (b->failure.kind) {
    case PH_TRY_AGAIN:
        l->pipeline->stats.retries++;
        b->state = BATCH_READY;
        break;
    case PH_TOO_BIG:
    case PH_ROWS_REJECTED:
    case PH_VIEW_REJECTED:
        on_refusal(b);
        break;
    case PH_TABLE_CHANGED:
        if (b->version != l->table.version) {
            verdict_convert_again(b);
            break;
        }
        table_is_newer_than(l, l->pipeline->now);
        verdict_retry(b);
        break;
    default:
        verdict_retry(b);
    }
}

static void start_new_round(lane *l)
{
    for (batch *b = l->active; b; b = b->next) {
        if (b->state == BATCH_AWAITING_PROBE && !b->accused) {
            b->failures = 0;
            b->retries_spent = false;
            b->state = BATCH_BACKING_OFF;
            /* Only others can show that its rows are at fault, so they go first. */
            bool yields = might_fail_for_any_rows(b);
            b->wake_at = l->pipeline->now + (yields ? FIRST_RETRY_WAIT : 0);
        }
    }
    step_again(l->pipeline);
}

/* An outage may have ended just before the probe, so a row gets one more try. But each try that a
 * view fails can add a copy of the rows. */
static void on_accusation_upheld(batch *b)
{
    b->accused = false;
    b->server_is_well = true;
    if (can_split(b))
        split(b);
    else if (b->failure.in_view && !b->failure.unlisted)
        condemn(b);
    else
        b->state = BATCH_READY;
}

void verdict_on_probe(batch *b)
{
    bool passed = b->answer.kind == PH_DONE;
    if (b->accused && passed) {
        on_accusation_upheld(b);
        return;
    }
    if (!passed) {
        b->failure.error = b->answer.error; /* what is wrong now */
        if (b->answer.kind == PH_TABLE_CHANGED)
            table_is_newer_than(b->lane, b->lane->pipeline->now);
    }
    if (b->accused) {
        b->failure.kind = PH_TRY_LATER;
        verdict_retry(b);
        return;
    }
    b->state = BATCH_AWAITING_PROBE;
    if (passed)
        start_new_round(b->lane);
}
