/* Remembers stored messages whose acks may have no effect, so that one that comes again is
 * acknowledged without being stored again. A receipt is far smaller than its message.
 *
 * None is kept longer than it may be needed, since a seek is meant to store messages again. */
#pragma once

#include "index.h"
#include "message.h"
#include "pipeline/clock.h"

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

void receipts_init(struct receipts *receipts, const struct clock *clock, ph_budget *budget,
                   ph_ms lifetime, uint64_t seed);
void receipts_done(struct receipts *receipts);

/* Remembers a message until its ack is accepted. If that is not, it is expected. */
void receipts_await_answer(struct receipts *receipts, const struct message *message);
void receipts_take_answer(struct receipts *receipts, ph_str ack_id, bool accepted);
void receipts_forget_unanswered(struct receipts *receipts);
/* Remembers a message for the lifetime, as far as a share of the budget allows. */
void receipts_expect(struct receipts *receipts, const struct message *message);

/* Uses up the receipt for `arrival`, and returns the message's `first_delivery`; else 0. */
uint64_t receipts_take(struct receipts *receipts, const struct message *arrival);
/* Forgets those whose time is over, and returns when the next one's is. */
ph_ms receipts_expire(struct receipts *receipts);
