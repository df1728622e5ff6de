#include "receipts.h"

#include "pipeline/common/index.h"

#include <stdlib.h>

/* Of a circular list, or its head. */
struct receipt_link {
    struct receipt_link *previous, *next;
};

struct receipts {
    const struct clock *clock;
    ph_budget *budget;
    ph_ms lifetime;
    struct index by_message;
    struct index by_ack_id;         /* only the unanswered */
    struct receipt_link unanswered; /* each waits for the answer to its ack */
    struct receipt_link expected;   /* each waits for its message; the oldest is first */
    size_t expected_count;
};

/* An emulator that starts anew uses its ids again, so an id alone does not tell a message. */
struct fingerprint {
    uint64_t id_hash, payload_hash;
    int64_t publish_time_ns;
};

struct receipt {
    struct receipt_link link;
    struct fingerprint fingerprint;
    uint64_t ack_id_hash;
    ph_str message_key, ack_id_key; /* the bytes of those two */
    uint64_t first_delivery;
    ph_ms expires_at; /* 0 while it is unanswered */
};

enum {
    CHARGE = sizeof(struct receipt) + 80, /* with the allocator's header and the index slots */
    EXPECTED_SHARE = 8,                   /* those expected take at most this part of the budget */
};

#define BYTES_OF(value) ((ph_str){(const char *)&(value), sizeof(value)})

static struct fingerprint fingerprint_of(const struct receipts *receipts,
                                         const struct message *message)
{
    const ph_message *content = &message->content;
    uint64_t seed = receipts->by_message.seed;
    ph_str payload = message->owns_payload ? (ph_str){0} : content->data; /* as if dropped */
    return (struct fingerprint){ph_hash(content->id, seed), ph_hash(payload, seed),
                                content->publish_time_ns};
}

/* ---- Lists ---- */

static struct receipt *first_of(const struct receipt_link *list)
{
    return list->next == list ? NULL : (struct receipt *)list->next;
}

static void append(struct receipt_link *list, struct receipt *receipt)
{
    receipt->link = (struct receipt_link){list->previous, list};
    list->previous->next = &receipt->link;
    list->previous = &receipt->link;
}

static void detach(struct receipts *receipts, struct receipt *receipt)
{
    receipt->link.previous->next = receipt->link.next;
    receipt->link.next->previous = receipt->link.previous;
    if (receipt->expires_at)
        receipts->expected_count--;
    else
        index_remove(&receipts->by_ack_id, receipt);
}

/* ---- Keeping and forgetting ---- */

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

static void forget_all(struct receipts *receipts, const struct receipt_link *list)
{
    for (struct receipt_link *each = list->next, *next; each != list; each = next) {
        next = each->next;
        forget(receipts, (struct receipt *)each);
    }
}

static void expect(struct receipts *receipts, struct receipt *receipt)
{
    receipt->expires_at = receipts->clock->now + receipts->lifetime;
    append(&receipts->expected, receipt);
    if (++receipts->expected_count > receipts->budget->limit / EXPECTED_SHARE / CHARGE)
        forget(receipts, first_of(&receipts->expected));
}

/* ---- Interface ---- */

struct receipts *receipts_new(const struct context *context, ph_ms lifetime, uint64_t seed)
{
    struct receipts *receipts = PH_NEW(struct receipts);
    *receipts = (struct receipts){
        .clock = &context->clock,
        .budget = context->budget,
        .lifetime = lifetime,
        .by_message = {.key_offset = offsetof(struct receipt, message_key), .seed = seed},
        .by_ack_id = {.key_offset = offsetof(struct receipt, ack_id_key), .seed = seed},
        .unanswered = {&receipts->unanswered, &receipts->unanswered},
        .expected = {&receipts->expected, &receipts->expected},
    };
    return receipts;
}

void receipts_free(struct receipts *receipts)
{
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
    append(&receipts->unanswered, receipt);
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
    const struct receipt_link *list = &receipts->expected;
    for (struct receipt_link *each = list->next, *next; each != list; each = next) {
        struct receipt *receipt = (struct receipt *)each;
        if (receipt->expires_at > receipts->clock->now)
            return receipt->expires_at;
        next = each->next;
        forget(receipts, receipt);
    }
    return PH_NEVER;
}
