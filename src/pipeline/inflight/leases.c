#include "leases.h"

#include <stdlib.h>

/* Pub/Sub can hold a message for ten minutes after a crash unless its lease was ever changed. So
 * one that is still here after a moment gets a lease, which costs nothing under a backlog. One
 * that is on its way when a stream closes gets none, and can take those ten minutes too. */
#define FIRST_LEASE_AGE PH_SECOND
#define FIRST_LEASE_PERIOD PH_SECOND
#define LONGEST_LEASE (600 * PH_SECOND)

enum {
    PASSES_PER_DEADLINE = 4,
    REQUEST_SHARE = 64, /* a request takes at most this part of the budget */
};

struct leases {
    const struct clock *clock;
    const ph_source_port *source;
    const ph_properties *properties;
    enum {
        LEASES_NONE,
        LEASES_RENEWED,
        LEASES_OUTLAST_INSERTS,
    } policy;
    ph_ms insert_timeout;
    size_t request_size; /* bytes of ack ids, which the port copies */
    uint64_t deliveries;

    struct lease_request renewal;
    struct message *first_unleased; /* the oldest that the first leases have not reached */
    /* A renewal pass goes through all messages that were held at its start, a chunk at a time. */
    struct {
        enum {
            PASS_RENEWS,
            PASS_NACKS,
        } kind;
        ph_ms started_at;
        struct message *next; /* NULL: it is over */
    } pass;
};

struct leases *leases_new(const struct context *context, const ph_properties *properties)
{
    const ph_write_settings *writes = &context->settings.writes;
    struct leases *leases = PH_NEW(struct leases);
    *leases = (struct leases){
        .clock = &context->clock,
        .source = &context->settings.source,
        .properties = properties,
        .insert_timeout = writes->timeout_seconds * PH_SECOND,
        .request_size = context->budget->limit / REQUEST_SHARE,
    };
    if (leases->source->lease)
        leases->policy = writes->deduplicate_messages ? LEASES_OUTLAST_INSERTS : LEASES_RENEWED;
    return leases;
}

void leases_free(struct leases *leases)
{
    if (!leases)
        return;
    lease_request_done(&leases->renewal);
    free(leases);
}

/* ---- Lengths ---- */

static ph_ms ack_deadline(const struct leases *leases)
{
    return leases->source->ack_deadline_seconds * PH_SECOND;
}

/* What a long lease adds to the INSERT's time. Half is for the lease to be confirmed in. The other
 * half is for an abandoned INSERT to end in, since the server's time limit is a soft one. */
static ph_ms margin(const struct leases *leases)
{
    return PH_MIN(PH_MAX(leases->insert_timeout / 2, 10 * PH_SECOND), 100 * PH_SECOND);
}

static ph_ms long_lease(const struct leases *leases)
{
    ph_ms seconds = (leases->insert_timeout + margin(leases)) / PH_SECOND;
    return PH_MAX(seconds * PH_SECOND, ack_deadline(leases));
}

ph_ms leases_insert_end(const struct leases *leases, ph_ms sent_at)
{
    return sent_at + leases->insert_timeout + margin(leases) / 2;
}

static bool outlasts_inserts(const struct leases *leases)
{
    return leases->policy == LEASES_OUTLAST_INSERTS;
}

/* The service also accepts a lease that has run out and gone to another instance, so only an
 * unbroken one counts. */
static bool is_leased(const struct leases *leases, const struct message *message)
{
    return message->leased_until > leases->clock->now;
}

/* ---- Messages that will come again ---- */

/* Without exactly-once delivery, an earlier message whose ack had no effect looks like a later. */
bool leases_can_await(const struct leases *leases)
{
    return leases->properties->ordered && leases->properties->exactly_once;
}

void leases_prolong_wait(const struct leases *leases, struct message *message)
{
    ph_ms lease_end = PH_MAX(message->leased_until, leases->clock->now + ack_deadline(leases));
    message->awaited_until = lease_end + ack_deadline(leases) / PASSES_PER_DEADLINE;
}

/* Whether an earlier message of its key has come again behind it. Marks those in between too. */
static bool is_overtaken(struct message *message)
{
    if (message->may_come_again)
        return true;
    const struct message *earlier = message->newer_in_key;
    while (earlier && !earlier->awaited_until && earlier->first_delivery > message->first_delivery)
        earlier = earlier->newer_in_key;
    if (!earlier || earlier->awaited_until)
        return false;
    for (; message != earlier; message = message->newer_in_key)
        message->may_come_again = true;
    return true;
}

/* Those after one that is awaited are awaited already. */
void leases_await(const struct leases *leases, struct message *message)
{
    if (!leases_can_await(leases) || !message->content.ordering_key.size ||
        message->awaited_until || is_overtaken(message))
        return;
    for (; message && !message->awaited_until; message = message->newer_in_key)
        leases_prolong_wait(leases, message);
}

/* The service can take ten minutes to deliver a refused message again. That ends the lease of the
 * one that arrived with it, so while this lease can be renewed, it has not happened. */
static bool shows_no_redelivery(const struct leases *leases, const struct message *message)
{
    const struct message *older = message->older_in_key;
    return leases->properties->exactly_once && message->lease == LEASE_ACCEPTED &&
           !message->old_ack_ids && older && older->lease == LEASE_REFUSED &&
           older->received_at == message->received_at;
}

bool leases_wait_is_over(const struct leases *leases, const struct message *message)
{
    bool may_come = message->newer_in_key && shows_no_redelivery(leases, message->newer_in_key);
    return message->awaited_until &&
           message->awaited_until + (may_come ? LONGEST_LEASE : 0) <= leases->clock->now;
}

/* ---- Requests ---- */

static void on_answer(void *context, const ph_lease_result *results, size_t count)
{
    struct lease_request *request = context;
    ph_buf_add(&request->results, results, count * sizeof *results);
    request->state = REQUEST_ANSWERED;
}

/* Returns the bytes that the message takes in the request. */
static size_t add_to_request(struct lease_request *request, struct message *message)
{
    queue_push(&request->messages, message);
    if (message->lease == LEASE_NOT_ASKED)
        message->lease = LEASE_ASKED;
    return message->ack_id.size + sizeof(ph_str);
}

static void send_request(struct leases *leases, struct lease_request *request, ph_ms length)
{
    size_t count = request->messages.count;
    if (count == 0)
        return;
    ph_buf ids = {0};
    for (size_t i = 0; i < count; i++) {
        const struct message *message = request->messages.items[i];
        ph_buf_add(&ids, &message->ack_id, sizeof message->ack_id);
    }
    request->state = REQUEST_SENT;
    request->until = leases->clock->now + length;
    request->deliveries = leases->deliveries;
    leases->source->lease(leases->source->context, (const void *)ids.data, count,
                          (unsigned)(length / PH_SECOND), on_answer, request);
    ph_buf_done(&ids);
}

bool leases_take_answer(const struct leases *leases, struct lease_request *request)
{
    if (request->state == REQUEST_SENT)
        return false;
    const ph_lease_result *results = (const void *)request->results.data;
    for (size_t i = 0; i < request->messages.count; i++) {
        struct message *message = request->messages.items[i];
        if (!message || message->delivery > request->deliveries || results[i] == PH_LEASE_FAILED)
            continue;
        message->lease = results[i] == PH_LEASE_ACCEPTED ? LEASE_ACCEPTED : LEASE_REFUSED;
        if (message->lease == LEASE_ACCEPTED && is_leased(leases, message))
            message->leased_until = PH_MAX(message->leased_until, request->until);
        if (message->lease == LEASE_REFUSED)
            leases_await(leases, message);
    }
    lease_request_done(request);
    return true;
}

void lease_request_done(struct lease_request *request)
{
    queue_done(&request->messages);
    ph_buf_done(&request->results);
    request->state = REQUEST_IDLE;
}

/* ---- Before an INSERT ---- */

bool leases_show_refusals(const struct leases *leases)
{
    return leases->properties->exactly_once && leases->policy == LEASES_RENEWED;
}

bool leases_need_request(const struct leases *leases, const struct message *message)
{
    if (outlasts_inserts(leases))
        return is_leased(leases, message);
    return leases->properties->exactly_once && message->lease < LEASE_ACCEPTED;
}

void leases_request(struct leases *leases, struct queue *messages, struct lease_request *request)
{
    for (size_t size = 0; messages->count && size < leases->request_size;) {
        struct message *message = queue_pop(messages);
        message->has_long_lease = outlasts_inserts(leases);
        size += add_to_request(request, message);
    }
    send_request(leases, request,
                 outlasts_inserts(leases) ? long_lease(leases) : ack_deadline(leases));
}

bool leases_allow_insert(const struct leases *leases, const struct message *message)
{
    if (message->awaited_until ||
        (leases->properties->exactly_once && message->lease == LEASE_REFUSED))
        return false;
    return !outlasts_inserts(leases) ||
           message->leased_until >= leases_insert_end(leases, leases->clock->now);
}

/* ---- First leases and renewals ---- */

typedef bool message_filter_fn(const struct leases *leases, const struct message *message);

static bool needs_first_lease(const struct leases *leases, const struct message *message)
{
    (void)leases;
    return message->lease == LEASE_NOT_ASKED;
}

static bool belongs_in_pass(const struct leases *leases, const struct message *message)
{
    if (leases->properties->exactly_once && message->lease == LEASE_REFUSED)
        return false;
    if (leases->pass.kind == PASS_RENEWS && message_is_placeholder(message))
        return shows_no_redelivery(leases, message);
    if (!outlasts_inserts(leases))
        return true;
    /* Whoever got it next would look for its row before the INSERT has ended. */
    if (leases->pass.kind == PASS_NACKS && (message->rows_in_doubt || message->is_given_up))
        return false;
    return is_leased(leases, message) || message->was_stuck;
}

/* Sends a request for messages from `*cursor` on that arrived by `arrived_by`, and moves the cursor
 * past them. A request replaces the deadline and has one length for all its ids, so it is a long
 * one if any of them needs that. For the others it only delays a redelivery. */
static void send_chunk(struct leases *leases, struct message **cursor, ph_ms arrived_by,
                       message_filter_fn *wanted)
{
    struct lease_request *request = &leases->renewal;
    ph_ms length = ack_deadline(leases);
    for (size_t size = 0;
         *cursor && (*cursor)->received_at <= arrived_by && size < leases->request_size;
         *cursor = (*cursor)->newer) {
        if (!wanted(leases, *cursor))
            continue;
        size += add_to_request(request, *cursor);
        (*cursor)->renewal_slot = (uint32_t)request->messages.count;
        if ((*cursor)->has_long_lease)
            length = long_lease(leases);
    }
    send_request(leases, request, leases->pass.kind == PASS_NACKS ? 0 : length);
    /* A later chunk may give those without a long lease the ordinary one again. */
    request->until = leases->clock->now + ack_deadline(leases);
}

static void finish_chunk(struct leases *leases)
{
    const struct queue *messages = &leases->renewal.messages;
    for (size_t i = 0; i < messages->count; i++)
        if (messages->items[i])
            ((struct message *)messages->items[i])->renewal_slot = 0;
    leases_take_answer(leases, &leases->renewal);
}

static void continue_pass(struct leases *leases)
{
    send_chunk(leases, &leases->pass.next, leases->pass.started_at, belongs_in_pass);
    if (leases->pass.next && leases->pass.next->received_at > leases->pass.started_at)
        leases->pass.next = NULL;
}

static void start_pass(struct leases *leases, struct message *oldest)
{
    leases->pass.started_at = leases->clock->now;
    leases->pass.next = oldest;
}

static ph_ms next_pass(const struct leases *leases, const struct message *oldest)
{
    if (!oldest || leases->pass.kind == PASS_NACKS)
        return PH_NEVER;
    return PH_MAX(leases->pass.started_at, oldest->received_at) +
           ack_deadline(leases) / PASSES_PER_DEADLINE;
}

/* An exactly-once subscription can deliver an ack id that is dead already, which only a lease
 * request shows. So there the first lease is asked for on receipt. */
static ph_ms next_first_leases(const struct leases *leases)
{
    if (!leases->first_unleased || leases->pass.kind == PASS_NACKS)
        return PH_NEVER;
    ph_ms wait = leases->properties->exactly_once ? 0 : FIRST_LEASE_AGE + FIRST_LEASE_PERIOD;
    return leases->first_unleased->received_at + wait;
}

static void send_first_leases(struct leases *leases)
{
    ph_ms age = leases->properties->exactly_once ? 0 : FIRST_LEASE_AGE;
    send_chunk(leases, &leases->first_unleased, leases->clock->now - age, needs_first_lease);
}

ph_ms leases_step(struct leases *leases, struct message *oldest)
{
    ph_ms now = leases->clock->now;
    while (leases->policy != LEASES_NONE && leases->renewal.state != REQUEST_SENT) {
        finish_chunk(leases);
        if (leases->pass.next)
            continue_pass(leases);
        else if (next_pass(leases, oldest) <= now)
            start_pass(leases, oldest);
        else if (next_first_leases(leases) <= now)
            send_first_leases(leases);
        else
            return earlier(next_pass(leases, oldest), next_first_leases(leases));
    }
    return PH_NEVER;
}

/* ---- Nacks ---- */

void leases_nack(const struct leases *leases, const ph_str *ack_ids, size_t count)
{
    if (leases->policy != LEASES_NONE && count)
        leases->source->lease(leases->source->context, ack_ids, count, 0, NULL, NULL);
}

void leases_nack_all(struct leases *leases, struct message *oldest)
{
    leases->pass.kind = PASS_NACKS;
    if (leases->policy != LEASES_NONE)
        start_pass(leases, oldest);
}

bool leases_have_nacked_all(const struct leases *leases)
{
    return leases->pass.kind == PASS_NACKS && !leases->pass.next &&
           leases->renewal.state == REQUEST_IDLE;
}

/* ---- Following the in-flight table ---- */

/* The subscriber vouches for half of the stream's deadline; the rest may have gone in transit. */
void leases_redelivered(struct leases *leases, struct message *message)
{
    message->lease = LEASE_NOT_ASKED;
    message->delivery = ++leases->deliveries;
    message->leased_until = leases->clock->now + ack_deadline(leases) / 2;
}

void leases_add(struct leases *leases, struct message *newest)
{
    leases_redelivered(leases, newest);
    if (!leases->first_unleased)
        leases->first_unleased = newest;
}

void leases_remove(struct leases *leases, const struct message *message)
{
    if (message->renewal_slot)
        leases->renewal.messages.items[message->renewal_slot - 1] = NULL;
    if (leases->first_unleased == message)
        leases->first_unleased = message->newer;
    if (leases->pass.next == message)
        leases->pass.next = message->newer;
}

uint64_t leases_deliveries(const struct leases *leases)
{
    return leases->deliveries;
}
