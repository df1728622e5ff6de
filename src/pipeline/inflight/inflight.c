#include "inflight.h"

#include "receipts.h"

#include <stdlib.h>

#define WAIT_CHECK_PERIOD (5 * PH_SECOND)

enum {
    MOST_SUPERSEDED = 64 /* ack ids of one message; a delivery beyond these just comes again */
};

struct inflight {
    const struct clock *clock;
    ph_budget *budget;
    ph_stats *stats;
    const ph_source_port *source;
    ph_properties properties;
    settle_fn *settle;
    void *owner;

    struct message *oldest, *newest;
    struct index by_id;
    struct index newest_by_key;
    struct message *last_found; /* where the next search within a key may begin; or NULL */
    ph_ms waits_checked_at;
    bool has_followers;
    struct queue ready; /* followers whose wait is over, to each of which it holds a reference */

    struct flow *flow;
    struct leases *leases;
    struct receipts *receipts;
};

struct inflight *inflight_new(struct context *context, settle_fn *settle, void *owner)
{
    uint64_t seed = ph_random(&context->random);
    /* What kind of subscription it is may be said only after the first messages. */
    bool has_leases = context->settings.source.lease != NULL;
    struct inflight *inflight = PH_NEW(struct inflight);
    *inflight = (struct inflight){
        .clock = &context->clock,
        .budget = context->budget,
        .stats = &context->stats,
        .source = &context->settings.source,
        .properties = {.exactly_once = has_leases, .ordered = has_leases},
        .has_followers =
            context_is_replay(context) && context->settings.writes.deduplicate_messages,
        .settle = settle,
        .owner = owner,
        .by_id = {.key_offset = offsetof(struct message, content.id), .seed = seed},
        .newest_by_key = {.key_offset = offsetof(struct message, content.ordering_key),
                          .seed = seed},
        .receipts = receipts_new(context, seed),
        .flow = flow_new(context, &inflight->properties),
        .leases = leases_new(context, &inflight->properties),
    };
    return inflight;
}

void inflight_free(struct inflight *inflight)
{
    if (!inflight)
        return;
    for (struct message *message = inflight->oldest, *newer; message; message = newer) {
        newer = message->newer;
        message_free(message, inflight->budget);
    }
    queue_done(&inflight->ready);
    index_done(&inflight->by_id);
    index_done(&inflight->newest_by_key);
    leases_free(inflight->leases);
    receipts_free(inflight->receipts);
    flow_free(inflight->flow);
    free(inflight);
}

struct flow *inflight_flow(const struct inflight *inflight)
{
    return inflight->flow;
}

struct leases *inflight_leases(const struct inflight *inflight)
{
    return inflight->leases;
}

const struct message *inflight_oldest(const struct inflight *inflight)
{
    return inflight->oldest;
}

void inflight_set_properties(struct inflight *inflight, ph_properties properties)
{
    inflight->properties = properties;
    if (!properties.exactly_once)
        receipts_forget_unanswered(inflight->receipts);
}

void inflight_take_ack_answer(struct inflight *inflight, ph_str ack_id, bool accepted)
{
    receipts_take_answer(inflight->receipts, ack_id, accepted);
}

/* ---- The messages of a key ---- */

static bool is_awaited_after(const struct message *later, const struct message *message)
{
    return later->awaited_until && later->first_delivery > message->first_delivery;
}

/* The oldest of the awaited ones at the key's end that were first delivered after it, or NULL. */
static struct message *find_awaited_after(struct inflight *inflight, const struct message *message)
{
    if (!leases_can_await(inflight->leases) ||
        message->first_delivery == leases_deliveries(inflight->leases))
        return NULL;
    ph_str key = message->content.ordering_key;
    struct message *each = inflight->last_found;
    if (!each || !is_awaited_after(each, message) || !ph_str_equal(each->content.ordering_key, key))
        each = index_get(&inflight->newest_by_key, key);
    inflight->last_found = NULL;
    for (; each && is_awaited_after(each, message); each = each->older_in_key)
        inflight->last_found = each;
    return inflight->last_found;
}

/* Also while the subscription is not known to be ordered: that news trails the messages. */
static void link_to_key(struct inflight *inflight, struct message *message)
{
    struct message *newer = find_awaited_after(inflight, message);
    message->newer_in_key = newer;
    if (newer) {
        message->older_in_key = newer->older_in_key;
        newer->older_in_key = message;
    } else {
        message->older_in_key =
            index_put(&inflight->newest_by_key, message->content.ordering_key, message);
    }
    if (message->older_in_key)
        message->older_in_key->newer_in_key = message;
}

static void unlink_from_key(struct inflight *inflight, struct message *message)
{
    struct message *older = message->older_in_key;
    struct message *newer = message->newer_in_key;
    if (inflight->last_found == message || message->awaited_until)
        inflight->last_found = newer;
    if (older)
        older->newer_in_key = newer;
    if (newer)
        newer->older_in_key = older;
    else if (older)
        index_put(&inflight->newest_by_key, older->content.ordering_key, older);
    else
        index_remove(&inflight->newest_by_key, message);
}

/* Those behind it are later ones that will come again, or earlier ones that just have. With
 * exactly-once delivery there is no need to guess. */
static void expect_later_in_key(const struct inflight *inflight, const struct message *message)
{
    const ph_properties *properties = &inflight->properties;
    if (!properties->ordered || properties->exactly_once || message->may_come_again)
        return;
    for (struct message *each = message->newer_in_key; each; each = each->newer_in_key)
        each->may_come_again = true;
}

/* ---- Leaving ---- */

static void remove_message(struct inflight *inflight, struct message *message)
{
    assert(message->references == 0);
    if (message->follower)
        queue_push(&inflight->ready, message->follower);
    leases_remove(inflight->leases, message);
    flow_remove(inflight->flow, message);
    index_remove(&inflight->by_id, message);
    if (message->content.ordering_key.size)
        unlink_from_key(inflight, message);
    *(message->older ? &message->older->newer : &inflight->oldest) = message->newer;
    *(message->newer ? &message->newer->older : &inflight->newest) = message->older;
    message_free(message, inflight->budget);
}

/* An old ack id is usually dead. But Pub/Sub can also make two copies of a message, and then wants
 * an ack for each. With exactly-once delivery, only the newest id is ever valid. */
static void send_acks(const struct inflight *inflight, const struct message *message)
{
    const struct old_ack_id *old = inflight->properties.exactly_once ? NULL : message->old_ack_ids;
    const ph_source_port *source = inflight->source;
    ph_str key = message->content.ordering_key;
    ph_ack_fn *ack_old = source->ack_superseded ? source->ack_superseded : source->ack;
    for (; old; old = old->next)
        ack_old(source->context, (ph_str){old->text, old->size}, key);
    source->ack(source->context, message->ack_id, key);
}

/* Only an exactly-once subscription tells whether an ack has taken effect. */
static void leave_receipt(struct inflight *inflight, const struct message *message)
{
    if (inflight->properties.exactly_once)
        receipts_await_answer(inflight->receipts, message);
    else if (message->may_come_again)
        receipts_expect(inflight->receipts, message);
}

/* On an ordered subscription an ack counts only after those of the key's older messages. */
static void ack_in_order(struct inflight *inflight, struct message *message)
{
    while (message && message->state == MESSAGE_STORED && !message->awaited_until &&
           !(inflight->properties.ordered && message->older_in_key)) {
        struct message *newer = message->newer_in_key;
        /* The service may have held that one back for this ack, unless it is a repeated one. */
        if (newer && newer->awaited_until && !message->was_acked)
            leases_prolong_wait(inflight->leases, newer);
        send_acks(inflight, message);
        inflight->stats->messages_acked++;
        leave_receipt(inflight, message);
        remove_message(inflight, message);
        message = newer;
    }
}

void inflight_ack(struct inflight *inflight, struct message *message)
{
    message_set_state(message, MESSAGE_STORED);
    if (inflight->properties.ordered) /* it may have long to wait */
        message_drop_payload(message, inflight->budget);
    ack_in_order(inflight, message);
}

void inflight_forget(struct inflight *inflight, struct message *message)
{
    leases_await(inflight->leases, message);
    if (message->awaited_until)
        return;
    struct message *newer = message->newer_in_key;
    if (message->may_come_again && leases_can_await(inflight->leases)) {
        unlink_from_key(inflight, message); /* it waits behind those that have overtaken it */
        link_to_key(inflight, message);
        leases_prolong_wait(inflight->leases, message);
    } else {
        expect_later_in_key(inflight, message);
        remove_message(inflight, message);
    }
    ack_in_order(inflight, newer);
}

void inflight_drop_reference(struct inflight *inflight, struct message *message)
{
    if (--message->references == 0)
        inflight->settle(inflight->owner, message);
}

/* In one call. Nacks that overtook each other would bring a key's later message back ahead of an
 * earlier one, and then once more behind it. */
void inflight_nack(struct inflight *inflight, struct queue *messages)
{
    ph_str *ack_ids = ph_alloc_zero(messages->count, sizeof *ack_ids);
    for (size_t i = 0; i < messages->count; i++)
        ack_ids[i] = ((struct message *)messages->items[i])->ack_id;
    leases_nack(inflight->leases, ack_ids, messages->count);
    free(ack_ids);
    while (messages->count) {
        struct message *message = queue_pop(messages);
        message_records(message, inflight->budget);
        message_drop_payload(message, inflight->budget);
        message_set_state(message, MESSAGE_RELEASED);
        inflight_drop_reference(inflight, message);
    }
    queue_done(messages);
}

/* Lets the messages of a key go on, from its oldest up to one that is still to come again. */
static void stop_waiting(struct inflight *inflight, struct message *oldest)
{
    while (oldest && message_is_placeholder(oldest) &&
           leases_wait_is_over(inflight->leases, oldest)) {
        struct message *newer = oldest->newer_in_key;
        remove_message(inflight, oldest);
        oldest = newer;
    }
    for (struct message *each = oldest; each && !message_is_placeholder(each);
         each = each->newer_in_key)
        each->awaited_until = 0;
    ack_in_order(inflight, oldest);
}

static ph_ms check_waits(struct inflight *inflight)
{
    if (!inflight->properties.ordered || !inflight->newest_by_key.count)
        return PH_NEVER;
    if (inflight->waits_checked_at + WAIT_CHECK_PERIOD <= inflight->clock->now) {
        inflight->waits_checked_at = inflight->clock->now;
        struct queue overdue = {0};
        for (struct message *each = inflight->oldest; each; each = each->newer)
            if (!each->older_in_key && leases_wait_is_over(inflight->leases, each))
                queue_push(&overdue, each);
        while (overdue.count)
            stop_waiting(inflight, queue_pop(&overdue));
        queue_done(&overdue);
    }
    return inflight->waits_checked_at + WAIT_CHECK_PERIOD;
}

ph_ms inflight_step(struct inflight *inflight)
{
    ph_ms wake_at = earlier(check_waits(inflight), receipts_expire(inflight->receipts));
    return earlier(wake_at, leases_step(inflight->leases, inflight->oldest));
}

/* ---- Arriving ---- */

/* Ids are unique within a topic. But a dead-letter table may have been fed by several topics, and
 * may list different records of one message. */
static bool is_same(const struct message *known, const struct message *arrival)
{
    return (known->has_dropped_payload ||
            ph_str_equal(known->content.data, arrival->content.data)) &&
           ph_str_equal(message_part(known)->records, message_part(arrival)->records) &&
           message_part(known)->must_resend == message_part(arrival)->must_resend;
}

/* It is in turn unless an older one of its key is awaited. */
static void add_to_key(struct inflight *inflight, struct message *message)
{
    message->awaited_until = 0;
    message->may_come_again = false;
    link_to_key(inflight, message);
    if (message->older_in_key && message->older_in_key->awaited_until)
        leases_prolong_wait(inflight->leases, message);
}

/* Returns `known` if it has rows to make up. */
static struct message *merge_redelivery(struct inflight *inflight, struct message *known,
                                        struct message *arrival)
{
    inflight->stats->duplicates_skipped++;
    index_put(&inflight->by_id, known->content.id, known);
    flow_remove(inflight->flow, known);
    size_t most_kept = inflight->source->ack_superseded ? MOST_SUPERSEDED : SIZE_MAX;
    message_replace_ack_id(known, arrival->ack_id, most_kept, inflight->budget);
    leases_redelivered(inflight->leases, known);
    known->stream = arrival->stream;
    known->wire_size = arrival->wire_size;
    flow_add(inflight->flow, known);
    message_free(arrival, inflight->budget);
    bool is_reopened = known->state == MESSAGE_RELEASED && !message_failures(known)->overall;
    if (is_reopened)
        message_set_state(known, MESSAGE_OPEN);
    if (known->content.ordering_key.size) {
        struct message *second = known->older_in_key ? NULL : known->newer_in_key;
        expect_later_in_key(inflight, known);
        unlink_from_key(inflight, known);
        add_to_key(inflight, known);
        ack_in_order(inflight, second && !second->older_in_key ? second : known);
    }
    return is_reopened ? known : NULL;
}

/* It was released as a dead letter, or without its payload. */
static bool must_start_again(const struct message *known)
{
    return message_is_placeholder(known) &&
           (known->has_dropped_payload || message_failures(known)->overall);
}

struct message *inflight_add(struct inflight *inflight, const ph_delivery *delivery)
{
    bool may_be_known = delivery->message.id.size && !ph_source_is_load(inflight->source);
    if (may_be_known)
        index_prefetch(&inflight->by_id, delivery->message.id);
    struct message *arrival = message_new(delivery, inflight->budget);
    ph_str id = arrival->content.id;
    struct message *known = may_be_known ? index_put(&inflight->by_id, id, arrival) : NULL;
    struct message *leader = NULL;
    if (known && !is_same(known, arrival)) {
        leader = inflight->has_followers ? known : NULL;
        known = NULL;
    }
    if (known && !must_start_again(known))
        return merge_redelivery(inflight, known, arrival);

    arrival->received_at = inflight->clock->now;
    arrival->older = inflight->newest;
    *(inflight->newest ? &inflight->newest->newer : &inflight->oldest) = arrival;
    inflight->newest = arrival;
    leases_add(inflight->leases, arrival);
    flow_add(inflight->flow, arrival);
    uint64_t first_delivery = receipts_take(inflight->receipts, arrival);
    arrival->was_acked = first_delivery != 0;
    if (known) {
        first_delivery = known->first_delivery;
        remove_message(inflight, known);
    }
    arrival->first_delivery = first_delivery ? first_delivery : arrival->delivery;
    if (arrival->content.ordering_key.size)
        add_to_key(inflight, arrival);
    if (leader) {
        leader->follower = message_keep(arrival);
        return NULL;
    }
    if (!arrival->was_acked)
        return arrival;
    inflight->stats->duplicates_skipped++;
    inflight_ack(inflight, arrival);
    return NULL;
}

void inflight_take_ready(struct inflight *inflight, struct queue *ready)
{
    queue_move_all(ready, &inflight->ready);
}

bool inflight_has_ready(const struct inflight *inflight)
{
    return inflight->ready.count > 0;
}

const struct message *inflight_find(struct inflight *inflight, ph_str id)
{
    return index_get(&inflight->by_id, id);
}

void inflight_prefetch(const struct inflight *inflight, const struct message *message)
{
    ph_str payload = message->content.data;
    ph_prefetch(message->ack_id);
    if (payload.size) /* free() reads the allocator's header after the block, which ends with it */
        __builtin_prefetch(payload.data + payload.size);
    index_prefetch(&inflight->by_id, message->content.id);
}

/* ---- A stop ---- */

void inflight_give_up_view_failures(struct inflight *inflight)
{
    for (struct message *each = inflight->oldest; each; each = each->newer)
        each->is_given_up |= message_failures(each)->has_view_failure;
}

bool inflight_has_given_up(const struct inflight *inflight)
{
    for (const struct message *each = inflight->oldest; each; each = each->newer)
        if (each->is_given_up && each->state != MESSAGE_STORED)
            return true;
    return false;
}

void inflight_nack_all(struct inflight *inflight)
{
    leases_nack_all(inflight->leases, inflight->oldest);
}
