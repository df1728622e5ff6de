#include "sample.h"

#include "preflight.h"

#include <search.h>
#include <stdlib.h>

#define MAX_SAMPLE_SIZE (64 * PH_MIB)
#define FIRST_MESSAGE_TIME (6 * PH_SECOND)
#define QUIET_TIME (2 * PH_SECOND)
#define MAX_PULL_TIME (15 * PH_SECOND) /* from the first message on */
#define NACK_TIME (10 * PH_SECOND)
#define IDS_PER_NACK ((size_t)1000)

/* ---- Copies ---- */

static ph_str copy_text(cli_sample *sample, ph_str text)
{
    sample->size += text.size;
    return (ph_str){ph_str_copy(text), text.size};
}

static void free_text(ph_str text)
{
    free((void *)text.data);
}

void cli_sample_add(cli_sample *sample, const ph_message *message)
{
    ph_attribute *attributes = ph_alloc_zero(message->attribute_count, sizeof *attributes);
    for (size_t i = 0; i < message->attribute_count; i++)
        attributes[i] = (ph_attribute){copy_text(sample, message->attributes[i].name),
                                       copy_text(sample, message->attributes[i].value)};
    if ((sample->count & (sample->count - 1)) == 0) /* full, at each power of two */
        sample->messages = ph_resize(sample->messages, 2 * sample->count + 1, sizeof *message);
    sample->messages[sample->count++] = (ph_message){
        .data = copy_text(sample, message->data),
        .id = copy_text(sample, message->id),
        .ordering_key = copy_text(sample, message->ordering_key),
        .attributes = attributes,
        .attribute_count = message->attribute_count,
        .publish_time_ns = message->publish_time_ns,
    };
    sample->size += sizeof *message + message->attribute_count * sizeof *attributes;
}

static size_t size_limit(const ph_config *config)
{
    return PH_MIN(MAX_SAMPLE_SIZE, config->max_buffered_bytes / 2);
}

bool cli_sample_is_full(const cli_sample *sample, size_t wanted, const ph_config *config)
{
    return sample->count >= wanted || sample->size >= size_limit(config);
}

void cli_sample_done(cli_sample *sample)
{
    for (size_t i = 0; i < sample->count; i++) {
        const ph_message *message = &sample->messages[i];
        for (size_t j = 0; j < message->attribute_count; j++) {
            free_text(message->attributes[j].name);
            free_text(message->attributes[j].value);
        }
        free((void *)message->attributes);
        free_text(message->data);
        free_text(message->id);
        free_text(message->ordering_key);
    }
    free(sample->messages);
    *sample = (cli_sample){0};
}

/* ---- Pulling ---- */

typedef struct {
    cli_sample *sample;
    size_t wanted;
    cli_session *session;
    ph_subscriber *subscriber;
    cli_pubsub_check start;
    void *message_ids; /* a tsearch() tree of the sample's */
    ph_buf ack_ids;    /* an owned ph_str for each delivery */
    ph_ms first_at;    /* this and the next: of the deliveries; 0 before any */
    ph_ms last_at;
    size_t unconfirmed_nacks;
} sampler;

static bool is_full(const sampler *self)
{
    return cli_sample_is_full(self->sample, self->wanted, self->session->config);
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void on_started(void *self, const ph_error *error)
{
    cli_pubsub_check_ended(&((sampler *)self)->start, error);
}

static void on_delivery(void *context, const ph_delivery *delivery)
{
    sampler *self = context;
    ph_str ack_id = {ph_str_copy(delivery->ack_id), delivery->ack_id.size};
    ph_buf_add(&self->ack_ids, &ack_id, sizeof ack_id);
    self->last_at = ph_now();
    if (!self->first_at)
        self->first_at = self->last_at;
    if (is_full(self))
        return;

    char *id = ph_str_copy(delivery->message.id);
    if (*(char **)ph_must(tsearch(id, &self->message_ids, compare_ids)) == id)
        cli_sample_add(self->sample, &delivery->message);
    else
        free(id);
}

/* Pulling ends well within the first lease, so that no lease needs extending. */
static ph_ms pulling_ends(const sampler *self, ph_ms started_at)
{
    if (!self->first_at)
        return started_at + FIRST_MESSAGE_TIME;
    ph_ms half_a_lease = self->session->config->ack_deadline_seconds * PH_SECOND / 2;
    return PH_MIN(self->last_at + QUIET_TIME, self->first_at + PH_MIN(half_a_lease, MAX_PULL_TIME));
}

static ph_window window_of_sample(void *context, unsigned stream, size_t buffer_room)
{
    (void)stream, (void)buffer_room;
    const sampler *self = context;
    return (ph_window){self->wanted, size_limit(self->session->config)};
}

static void collect(sampler *self)
{
    ph_ms started_at = ph_now();
    while (!self->session->stop_asked && !is_full(self) &&
           ph_now() < pulling_ends(self, started_at))
        cli_turn(self->session, pulling_ends(self, started_at));
}

/* ---- Nacking ---- */

static void await_idle(sampler *self)
{
    ph_ms deadline = ph_now() + NACK_TIME;
    while (!ph_subscriber_is_idle(self->subscriber) && ph_now() < deadline)
        cli_turn(self->session, deadline);
}

static void on_nacked(void *context, const ph_lease_result *results, size_t count)
{
    sampler *self = context;
    for (size_t i = 0; i < count; i++)
        self->unconfirmed_nacks -= results[i] != PH_LEASE_FAILED;
}

/* The stream is closed first, or it would be sent the nacked messages again. */
static void nack_all(sampler *self)
{
    ph_subscriber_set_pulling(self->subscriber, false);
    await_idle(self);

    const ph_str *ids = (const void *)self->ack_ids.data;
    size_t count = self->ack_ids.size / sizeof *ids;
    self->unconfirmed_nacks = count;
    for (size_t at = 0; at < count; at += IDS_PER_NACK)
        ph_subscriber_lease(self->subscriber, ids + at, PH_MIN(count - at, IDS_PER_NACK), 0,
                            on_nacked, self);
    await_idle(self);
    if (self->unconfirmed_nacks)
        ph_warn("cannot nack the sampled messages; they come again when their leases end",
                PH_INT("messages", self->unconfirmed_nacks));
}

static void sampler_done(sampler *self)
{
    ph_subscriber_free(self->subscriber);
    const ph_str *ids = (const void *)self->ack_ids.data;
    for (size_t i = 0; i < self->ack_ids.size / sizeof *ids; i++)
        free_text(ids[i]);
    ph_buf_done(&self->ack_ids);
    tdestroy(self->message_ids, free);
}

bool cli_sample_pull(cli_sample *sample, size_t wanted, cli_session *session, ph_pubsub *pubsub,
                     ph_error *error)
{
    sampler self = {sample, wanted, session, .subscriber = NULL};
    ph_budget budget = {.limit = session->config->max_buffered_bytes};
    ph_subscriber_events events = {&self, on_started, on_delivery, .opening = window_of_sample};
    self.subscriber = ph_subscriber_new(pubsub, &budget, &events);
    if (cli_wait(session, &self.start.ended) && !self.start.failed)
        collect(&self);
    nack_all(&self);
    sampler_done(&self);
    if (session->stop_asked)
        return ph_fail(error, "interrupted; the sampled messages were nacked");
    return !self.start.failed || ph_fail(error, "%s", self.start.error.text);
}
