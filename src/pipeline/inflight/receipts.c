#include "receipts.h"

#include <stdlib.h>
#include <sys/queue.h>

TAILQ_HEAD(receipt_list, receipt);

struct receipts {
    const struct clock *clock;
    ph_budget *budget;
    ph_ms lifetime;
    struct index by_message;
    struct index by_ack_id;         /* only the unanswered */
    struct receipt_list unanswered; /* each waits for the answer to its ack */
    struct receipt_list expected;   /* each waits for its message; the oldest is first */
    size_t expected_count;
};

/* An emulator that starts anew uses its ids again, so an id alone does not tell a message. */
struct fingerprint {
    uint64_t id_hash, payload_hash;
    int64_t publish_time_ns;
};

struct receipt {
    TAILQ_ENTRY(receipt) link;
    struct fingerprint fingerprint;
    uint64_t ack_id_hash;
    ph_str message_key, ack_id_key; /* the bytes of those two */
    uint64_t first_delivery;
    ph_ms expires_at; /* 0 while it is unanswered */
};

enum {
    CHARGE = sizeof(struct receipt) + 80, /* with the allocator's header and the index slots */
    DEADLINES = 2,      /* ack deadlines, in which a message is expected to come again */
    EXPECTED_SHARE = 8, /* those expected take at most this part of the budget */
};

#define BYTES_OF(value) ((ph_str){(const char *)&(value), sizeof(value)})

static struct fingerprint fingerprint_of(const struct receipts *receipts,
                                         const struct message *message)
{
    const ph_message *content = &message->content;
    uint64_t seed = receipts->by_message.seed;
    ph_str payload = message->owns_payload ? (ph_str){0} : content->data; /* as if dropped */
    return (struct fingerprint){
        .id_hash = ph_hash(content->id, seed),
        .payload_hash = ph_hash(payload, seed),
        .publish_time_ns = content->publish_time_ns,
    };
}

/* ---- Keeping and forgetting ---- */

static void detach(struct receipts *receipts, struct receipt *receipt)
{
    if (receipt->expires_at) {
        TAILQ_REMOVE(&receipts->expected, receipt, link);
        receipts->expected_count--;
    } else {
        TAILQ_REMOVE(&receipts->unanswered, receipt, link);
        index_remove(&receipts->by_ack_id, receipt);
    }
}

static struct receipt *receipt_new(struct receipts *receipts, const struct message *message)
{
    struct receipt *receipt = PH_NEW(struct receipt);
    receipt->fingerprint = fingerprint_of(receipts, message);
    receipt->message_key = BYTES_OF(receipt->fingerprint);
    receipt->first_delivery = message->first_delivery;
    index_put(&receipts->by_message, receipt->message_key, receipt);
    ph_budget_charge(receipts->budget, CHARGE);
    return receipt;
}

static void forget(struct receipts *receipts, struct receipt *receipt)
{
    detach(receipts, receipt);
    index_remove(&receipts->by_message, receipt);
    ph_budget_refund(receipts->budget, CHARGE);
    free(receipt);
}

static void forget_all(struct receipts *receipts, const struct receipt_list *list)
{
    for (struct receipt *each = TAILQ_FIRST(list), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        forget(receipts, each);
    }
}

static void expect(struct receipts *receipts, struct receipt *receipt)
{
    receipt->expires_at = receipts->clock->now + receipts->lifetime;
    TAILQ_INSERT_TAIL(&receipts->expected, receipt, link);
    if (++receipts->expected_count > receipts->budget->limit / EXPECTED_SHARE / CHARGE)
        forget(receipts, TAILQ_FIRST(&receipts->expected));
}

/* ---- Interface ---- */

struct receipts *receipts_new(const struct context *context, uint64_t seed)
{
    struct receipts *receipts = PH_NEW(struct receipts);
    *receipts = (struct receipts){
        .clock = &context->clock,
        .budget = context->budget,
        .lifetime = DEADLINES * PH_SECOND * context->settings.source.ack_deadline_seconds,
        .by_message = {.key_offset = offsetof(struct receipt, message_key), .seed = seed},
        .by_ack_id = {.key_offset = offsetof(struct receipt, ack_id_key), .seed = seed},
        .unanswered = TAILQ_HEAD_INITIALIZER(receipts->unanswered),
        .expected = TAILQ_HEAD_INITIALIZER(receipts->expected),
    };
    return receipts;
}

void receipts_free(struct receipts *receipts)
{
    if (!receipts)
        return;
    forget_all(receipts, &receipts->unanswered);
    forget_all(receipts, &receipts->expected);
    index_done(&receipts->by_message);
    index_done(&receipts->by_ack_id);
    free(receipts);
}

void receipts_await_answer(struct receipts *receipts, const struct message *message)
{
    struct receipt *receipt = receipt_new(receipts, message);
    receipt->ack_id_hash = ph_hash(message->ack_id, receipts->by_ack_id.seed);
    receipt->ack_id_key = BYTES_OF(receipt->ack_id_hash);
    TAILQ_INSERT_TAIL(&receipts->unanswered, receipt, link);
    struct receipt *former = index_put(&receipts->by_ack_id, receipt->ack_id_key, receipt);
    if (former)
        forget(receipts, former);
}

void receipts_take_answer(struct receipts *receipts, ph_str ack_id, bool accepted)
{
    uint64_t hash = ph_hash(ack_id, receipts->by_ack_id.seed);
    struct receipt *receipt = index_get(&receipts->by_ack_id, BYTES_OF(hash));
    if (receipt && accepted) {
        forget(receipts, receipt);
    } else if (receipt) {
        detach(receipts, receipt);
        expect(receipts, receipt);
    }
}

void receipts_forget_unanswered(struct receipts *receipts)
{
    forget_all(receipts, &receipts->unanswered);
}

void receipts_expect(struct receipts *receipts, const struct message *message)
{
    expect(receipts, receipt_new(receipts, message));
}

uint64_t receipts_take(struct receipts *receipts, const struct message *arrival)
{
    if (receipts->by_message.count == 0 || arrival->content.id.size == 0)
        return 0;
    struct fingerprint fingerprint = fingerprint_of(receipts, arrival);
    struct receipt *receipt = index_get(&receipts->by_message, BYTES_OF(fingerprint));
    if (!receipt)
        return 0;
    uint64_t first_delivery = receipt->first_delivery;
    forget(receipts, receipt);
    return first_delivery;
}

ph_ms receipts_expire(struct receipts *receipts)
{
    for (struct receipt *receipt = TAILQ_FIRST(&receipts->expected), *next; receipt;
         receipt = next) {
        if (receipt->expires_at > receipts->clock->now)
            return receipt->expires_at;
        next = TAILQ_NEXT(receipt, link);
        forget(receipts, receipt);
    }
    return PH_NEVER;
}
