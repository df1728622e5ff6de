/* Remembers stored messages whose acks may have no effect, so that one that comes again is
 * acknowledged without being stored again. A receipt is far smaller than its message.
 *
 * None is kept longer than it may be needed, since a seek is meant to store messages again. */
#pragma once

#include "message.h"

struct receipts;

/* `seed` is for hashes. */
struct receipts *receipts_new(const struct context *context, uint64_t seed);
void receipts_free(struct receipts *receipts);

/* Remembers a message until its ack is accepted. If that is not, it is expected. */
void receipts_await_answer(struct receipts *receipts, const struct message *message);
void receipts_take_answer(struct receipts *receipts, ph_str ack_id, bool accepted);
void receipts_forget_unanswered(struct receipts *receipts);
/* Remembers a message for a while, as far as a share of the budget allows. */
void receipts_expect(struct receipts *receipts, const struct message *message);

/* Uses up the receipt for `arrival`, and returns the message's `first_delivery`; else 0. */
uint64_t receipts_take(struct receipts *receipts, const struct message *arrival);
/* Forgets those whose time is over, and returns when the next one's is. */
ph_ms receipts_expire(struct receipts *receipts);
