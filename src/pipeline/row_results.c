#include "row_results.h"

#include <stdio.h>
#include <stdlib.h>

#define PREFETCH_DISTANCE ((size_t)4) /* rows */

static struct failure *failure_of_rejection(const struct row_results *r,
                                            const struct target *target, const ph_outcome *why)
{
    /* The mark means that the table may have the row all the same. */
    bool by_view = why->kind == PH_VIEW_REJECTED;
    bool is_marked = why->kind == PH_INCOMPLETE ||
                     (by_view && !target->sink.destination.table.info.view_failure_is_clean);
    const char *prefix = is_marked ? PH_VIEW_FAILURE_PREFIX : "ClickHouse rejected the row: ";
    ph_buf reason = {0};
    ph_buf_add_str(&reason, ph_str_of(prefix));
    ph_buf_add_printable(&reason, ph_str_of(why->error.text));
    ph_buf_text(&reason);
    char summary[64];
    snprintf(summary, sizeof summary, "%scode %d", prefix, why->code);
    char *cause = ph_format("%s%s", prefix, ph_error_summary(&why->error));
    struct failure model = {
        .stage = by_view ? PH_FAILED_VIEW : PH_FAILED_INSERT,
        .reason = reason.data,
        .summary = why->kind == PH_INCOMPLETE ? reason.data : summary,
        .cause = cause,
        .table = target->full_name,
        .failed_at = r->inflight->clock->wall,
    };
    struct failure *failure = failure_new(&model, r->inflight->budget);
    ph_buf_done(&reason);
    free(cause);
    return failure;
}

static void count_stored(struct row_results *r, const struct row *row)
{
    int64_t published_ns = row->message->content.publish_time_ns;
    r->last_insert_at = r->inflight->clock->now;
    r->stats->values_dropped += row->values_dropped;
    r->stats->rows_with_unknown_fields += row->has_unknown_fields;
    if (published_ns) {
        uint64_t latency = (uint64_t)PH_MAX(r->inflight->clock->wall - published_ns / 1000000, 0);
        ph_distribution_add(&r->stats->latency_ms, latency);
        ph_histogram_add(&r->stats->latency_histogram, latency);
    }
}

static enum record_state state_for_next_pass(const struct row *row)
{
    return row->must_resend ? RECORD_OUTDATED_TO_RESEND : RECORD_OUTDATED;
}

static void release(const struct row_results *r, const struct row *row)
{
    ph_budget *budget = r->inflight->budget;
    records_set_state(message_records(row->message, budget), row->record, state_for_next_pass(row),
                      budget);
    message_set_state(row->message, MESSAGE_RELEASED);
}

static void finish_row(struct row_results *r, struct row *row, struct failure *failure)
{
    struct message *message = row->message;
    if (row->state == ROW_STORED)
        count_stored(r, row);
    else if (row->state == ROW_FOUND)
        r->stats->duplicates_skipped++;
    else if (row->state == ROW_REJECTED)
        records_fail(message_records(message, r->inflight->budget), row->record, failure,
                     r->inflight->budget);
    else if (row->state == ROW_RELEASED)
        release(r, row);
    else
        convert_queue_add_again(r->convert_queue, message, row->record, state_for_next_pass(row));
    if (row_free(row, r->inflight->budget)->references == 0)
        r->message_done(r->context, message);
}

/* Rows and messages leave the cache while they wait. Each fetch brings what the next has to read.
 */
static void prefetch(const struct row_results *r, const struct queue *rows, size_t at)
{
    if (at + 3 * PREFETCH_DISTANCE < rows->count)
        __builtin_prefetch(row_at(rows, at + 3 * PREFETCH_DISTANCE));
    if (at + 2 * PREFETCH_DISTANCE < rows->count) {
        const struct row *row = row_at(rows, at + 2 * PREFETCH_DISTANCE);
        __builtin_prefetch(row->bytes + row->size);
        message_prefetch(row->message);
    }
    if (at + PREFETCH_DISTANCE < rows->count) {
        const struct message *message = row_at(rows, at + PREFETCH_DISTANCE)->message;
        if (message->references == 1)
            inflight_prefetch(r->inflight, message);
    }
}

void row_results_take(void *context, const struct queue *rows, enum row_state state,
                      const ph_outcome *why)
{
    struct target *target = context;
    struct row_results *r = target->owner;
    struct failure *failure = why ? failure_of_rejection(r, target, why) : NULL;
    if (state != ROW_OUTDATED)
        target_log_warnings(target);
    for (size_t i = 0; i < rows->count; i++) {
        prefetch(r, rows, i);
        row_set_state(row_at(rows, i), state);
        finish_row(r, row_at(rows, i), failure);
    }
    if (failure)
        failure_release(failure, r->inflight->budget);
}
