#include "set_aside.h"

#define FIRST_WAIT PH_SECOND
#define LONGEST_WAIT (5 * PH_SECOND)

static void plan_next_try(struct set_aside *aside, ph_ms now, uint64_t *random)
{
    aside->next_try_at = now + ph_backoff(FIRST_WAIT, LONGEST_WAIT, aside->tries + 1, random);
}

void set_aside_add(struct set_aside *aside, struct batch *batch, ph_ms now, uint64_t *random)
{
    if (aside->since == PH_NEVER) {
        aside->since = now;
        plan_next_try(aside, now, random);
    }
    if (aside->rows.count == 0)
        aside->changes = batch->changes;
    aside->failing_since = earlier(aside->failing_since, batch->failing_since);
    aside->history = retry_inherit(batch->history);
    aside->error = batch->failure.error;
    queue_move(&aside->rows, &batch->rows, batch->rows.count);
}

ph_ms set_aside_next_try(const struct set_aside *aside)
{
    return aside->rows.count ? aside->next_try_at : PH_NEVER;
}

void set_aside_try_now(struct set_aside *aside, ph_ms now)
{
    aside->next_try_at = now;
}

/* A random one, since the first ones may really be bad. */
void set_aside_take_one(struct set_aside *aside, struct queue *rows, ph_ms now, uint64_t *random)
{
    void **chosen = &aside->rows.items[ph_random(random) % aside->rows.count];
    queue_push(rows, *chosen);
    *chosen = aside->rows.items[--aside->rows.count];
    aside->tries++;
    plan_next_try(aside, now, random);
}

void set_aside_resume(const struct set_aside *aside, struct batch *batches,
                      enum other_writes others)
{
    for (struct batch *batch = batches; batch; batch = batch->next) {
        batch->is_sub_batch = true;
        batch->history = aside->history;
        batch->changes = aside->changes;
        batch->others = others;
        batch->failing_since = aside->failing_since;
        batch->waiting_since = aside->since;
    }
}

void set_aside_reset(struct set_aside *aside)
{
    aside->since = aside->failing_since = PH_NEVER;
    aside->tries = 0;
}
