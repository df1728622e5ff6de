#include "stuck.h"

#define FIRST_RETRY_WAIT (10 * PH_SECOND)
#define LONGEST_RETRY_WAIT (300 * PH_SECOND)
#define NACK_PERIOD (600 * PH_SECOND)

void stuck_done(struct stuck *stuck)
{
    queue_done(&stuck->kept);
    queue_done(&stuck->emptied);
}

static ph_ms now_of(const struct stuck *stuck)
{
    return stuck->inflight->clock->now;
}

static void add_new(struct stuck *stuck, struct message *message)
{
    if (stuck->count++ == 0) {
        stuck->since = now_of(stuck);
        stuck->retries = 0;
    }
    message->was_stuck = true;
}

/* If some of its records are stored, delivering it again would repeat them. */
static bool must_give_up_payload(const struct stuck *stuck, const struct message *message)
{
    return message->content.data.size >= LARGE_PAYLOAD && !message->records->failed_list &&
           stuck->kept_bytes + message->charge > stuck->inflight->budget->limit / 4;
}

void stuck_add(struct stuck *stuck, struct message *message)
{
    message_set_state(message, MESSAGE_STUCK);
    if (!message->was_stuck)
        add_new(stuck, message);

    if (must_give_up_payload(stuck, message)) {
        message_drop_payload(message, stuck->inflight->budget);
        if (stuck->emptied.count == 0)
            stuck->nack_at = now_of(stuck) + NACK_PERIOD;
        queue_push(&stuck->emptied, message);
        return;
    }
    ph_ms wait = FIRST_RETRY_WAIT << PH_MIN(stuck->retries, 8);
    if (stuck->kept.count == 0)
        stuck->retry_at = now_of(stuck) + PH_MIN(wait, LONGEST_RETRY_WAIT);
    stuck->kept_bytes += message->charge;
    queue_push(&stuck->kept, message);
}

void stuck_remove(struct stuck *stuck, const struct message *message)
{
    stuck->count -= message->was_stuck;
}

static void nack_emptied(struct stuck *stuck)
{
    while (stuck->emptied.count) {
        struct message *message = queue_pop(&stuck->emptied);
        stuck_remove(stuck, message);
        inflight_nack(stuck->inflight, message);
    }
}

void stuck_step(struct stuck *stuck, struct queue *due)
{
    if (stuck->nack_at <= now_of(stuck))
        nack_emptied(stuck);
    if (stuck->kept.count && stuck->retry_at <= now_of(stuck)) {
        queue_move(due, &stuck->kept, stuck->kept.count);
        stuck->kept_bytes = 0;
        stuck->retries++;
    }
}

ph_ms stuck_next_retry(const struct stuck *stuck)
{
    return earlier(stuck->kept.count ? stuck->retry_at : PH_NEVER,
                   stuck->emptied.count ? stuck->nack_at : PH_NEVER);
}

void stuck_find_stall(const struct stuck *stuck, struct stall *stall)
{
    if (stuck->count)
        stall_set(stall, stuck->since, "no destination takes %zu dead letter%s: %s", stuck->count,
                  stuck->count == 1 ? "" : "s", ph_error_for_log(&stuck->error));
}
