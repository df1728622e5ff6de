/* Keeps Pub/Sub from delivering our messages to anyone else.
 *
 * A message gets its first lease soon after it arrives, and then a renewal with all the others four
 * times in each ack deadline. With deduplicateMessages it also gets a long lease before an INSERT:
 * if this instance dies, the next must not look for the row while that INSERT is running.
 *
 * With a source that has no leases, every message is ours, and nothing is asked. */
#pragma once

#include "message.h"

/* One call of the port, and its answer. All zero is an idle one. */
struct lease_request {
    enum {
        REQUEST_IDLE,
        REQUEST_SENT,
        REQUEST_ANSWERED,
    } state;
    struct queue messages; /* NULL in the place of one that has left */
    ph_buf results;        /* a ph_lease_result for each */
    ph_ms until;           /* the least that an accepted lease lasts */
    uint64_t deliveries;   /* so far; the answer says nothing about later ones */
};

struct leases;

/* It borrows both. */
struct leases *leases_new(const struct context *context, const ph_properties *properties);
void leases_free(struct leases *leases);

/* These follow the in-flight table, whose list of messages the passes walk. */
void leases_add(struct leases *leases, struct message *newest);
void leases_redelivered(struct leases *leases, struct message *message);
void leases_remove(struct leases *leases, const struct message *message);
ph_ms leases_step(struct leases *leases, struct message *oldest);
/* How many there have been, which is the `delivery` of the latest message. */
uint64_t leases_deliveries(const struct leases *leases);

void leases_nack(const struct leases *leases, const ph_str *ack_ids, size_t count);
/* Nacks all messages, and renews no more. */
void leases_nack_all(struct leases *leases, struct message *oldest);
bool leases_have_nacked_all(const struct leases *leases);

/* ---- On an ordered subscription, a message comes again with all later ones of its key ---- */

bool leases_can_await(const struct leases *leases);
/* Notes that this message and those behind it will be delivered again. If an earlier one has come
 * again behind it, it is only marked `may_come_again`. */
void leases_await(const struct leases *leases, struct message *message);
/* Starts the wait for just this one anew. */
void leases_prolong_wait(const struct leases *leases, struct message *message);
/* Whether it has not come for so long that another instance must have got it. */
bool leases_wait_is_over(const struct leases *leases, const struct message *message);

/* ---- Before an INSERT ---- */

/* Whether a request shows which messages are sure to come again: those whose ack ids an
 * exactly-once subscription refuses. */
bool leases_show_refusals(const struct leases *leases);
/* Whether Pub/Sub has to be asked before the message's rows are sent. */
bool leases_need_request(const struct leases *leases, const struct message *message);
/* Asks for as many messages as one request takes, off the front of `messages`. */
void leases_request(struct leases *leases, struct queue *messages, struct lease_request *request);
/* Applies the answer, and leaves the request idle. False if it has yet to come. */
bool leases_take_answer(const struct leases *leases, struct lease_request *request);
void lease_request_done(struct lease_request *request);
/* Whether it is ours for as long as an INSERT that starts now needs it to be. */
bool leases_allow_insert(const struct leases *leases, const struct message *message);
/* The time by which the server has ended an INSERT that was sent at `sent_at`. */
ph_ms leases_insert_end(const struct leases *leases, ph_ms sent_at);
