#include "pubhouse/service/sample.h"

#include "pubhouse/records/schema_store.h"

#include <search.h>
#include <stdlib.h>

#define MAX_SAMPLE_SIZE (64 * PH_MIB)
#define FIRST_MESSAGE_TIME (6 * PH_SECOND)
#define QUIET_TIME (2 * PH_SECOND)
#define MAX_PULL_TIME (15 * PH_SECOND) /* from the first message on */
#define NACK_TIME (10 * PH_SECOND)
#define IDS_PER_NACK ((size_t)1000)

void ph_sample_init(ph_sample *sample, size_t wanted, const ph_config *config)
{
    *sample = (ph_sample){
        .wanted = wanted,
        .max_size = PH_MIN(MAX_SAMPLE_SIZE, config->max_buffered_bytes / 2),
    };
}

static void free_text(ph_str text)
{
    free((void *)text.data);
}

void ph_sample_done(ph_sample *sample)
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
    free(sample->lines);
}

bool ph_sample_names_schemas(const ph_sample *sample)
{
    for (size_t i = 0; i < sample->count; i++)
        if (!ph_schema_tag_of(&sample->messages[i]).name.size)
            return false;
    return true;
}

static bool is_full(const ph_sample *sample)
{
    return sample->count >= sample->wanted || sample->size >= sample->max_size;
}

static ph_str copy_text(ph_sample *sample, ph_str text)
{
    sample->size += text.size;
    return (ph_str){ph_str_copy(text), text.size};
}

static void add_copy(ph_sample *sample, const ph_message *message)
{
    ph_attribute *attributes = ph_alloc_zero(message->attribute_count, sizeof *attributes);
    for (size_t i = 0; i < message->attribute_count; i++) {
        attributes[i].name = copy_text(sample, message->attributes[i].name);
        attributes[i].value = copy_text(sample, message->attributes[i].value);
    }
    ph_message copy = {
        .attributes = attributes,
        .attribute_count = message->attribute_count,
        .publish_time_ns = message->publish_time_ns,
    };
    copy.data = copy_text(sample, message->data);
    copy.id = copy_text(sample, message->id);
    copy.ordering_key = copy_text(sample, message->ordering_key);
    PH_APPEND(sample->messages, sample->count, copy);
    sample->size += sizeof copy + message->attribute_count * sizeof *attributes;
}

bool ph_sample_read(ph_sample *sample, ph_input *input, ph_error *error)
{
    ph_input_state state = PH_INPUT_GOES_ON;
    while (sample->count < sample->wanted && !sample->unread_line) {
        const ph_message *message = ph_input_next(input);
        if (!message && state != PH_INPUT_GOES_ON)
            break;
        if (!message) {
            state = ph_input_read(input, error);
        } else if (is_full(sample)) {
            sample->unread_line = ph_input_line(input);
        } else {
            sample->lines = ph_grow(sample->lines, sample->count, sizeof *sample->lines);
            sample->lines[sample->count] = ph_input_line(input);
            add_copy(sample, message);
        }
    }
    return state != PH_INPUT_FAILED;
}

/* ---- Pulling ---- */

enum phase {
    STARTING,
    PULLING,
    CLOSING, /* the stream, which would otherwise be sent the nacked messages again */
    NACKING,
    ENDED,
};

struct ph_sampler {
    const ph_config *config;
    ph_sample *sample;
    ph_budget budget;
    ph_subscriber *subscriber;

    enum phase phase;
    ph_ms phase_began_at;
    bool has_failed;
    ph_error error;

    void *message_ids; /* a tsearch() tree of the sample's */
    ph_str *ack_ids;   /* owned; one for each delivery */
    size_t delivery_count;
    ph_ms first_at; /* this and the next: of the deliveries */
    ph_ms last_at;
    size_t nacked_count;
};

static void enter(ph_sampler *self, enum phase phase)
{
    self->phase = phase;
    self->phase_began_at = ph_now();
}

static void on_started(void *context, const ph_outcome *outcome)
{
    ph_sampler *self = context;
    if (self->phase != STARTING)
        return;
    enter(self, PULLING);
    if (outcome->kind != PH_DONE) {
        self->has_failed = true;
        self->error = outcome->error;
    }
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void on_delivery(void *context, const ph_delivery *delivery)
{
    ph_sampler *self = context;
    self->last_at = ph_now();
    if (self->delivery_count == 0)
        self->first_at = self->last_at;
    ph_str ack_id = {ph_str_copy(delivery->ack_id), delivery->ack_id.size};
    PH_APPEND(self->ack_ids, self->delivery_count, ack_id);
    if (is_full(self->sample))
        return;

    char *id = ph_str_copy(delivery->message.id);
    if (*(char **)ph_must(tsearch(id, &self->message_ids, compare_ids)) == id)
        add_copy(self->sample, &delivery->message);
    else
        free(id);
}

static ph_window window_of_sample(void *context, unsigned stream, size_t buffer_room)
{
    (void)stream, (void)buffer_room;
    const ph_sampler *self = context;
    return (ph_window){.messages = self->sample->wanted, .bytes = self->sample->max_size};
}

/* Pulling ends well within the first lease, so that no lease needs extending. */
static ph_ms pulling_ends(const ph_sampler *self)
{
    if (self->delivery_count == 0)
        return self->phase_began_at + FIRST_MESSAGE_TIME;
    ph_ms half_a_lease = self->config->ack_deadline_seconds * PH_SECOND / 2;
    return PH_MIN(self->last_at + QUIET_TIME, self->first_at + PH_MIN(half_a_lease, MAX_PULL_TIME));
}

/* ---- Nacking ---- */

static void on_nacked(void *context, const ph_lease_result *results, size_t count)
{
    ph_sampler *self = context;
    for (size_t i = 0; i < count; i++)
        self->nacked_count += results[i] != PH_LEASE_FAILED;
}

static void nack_all(ph_sampler *self)
{
    for (size_t at = 0; at < self->delivery_count; at += IDS_PER_NACK)
        ph_subscriber_lease(self->subscriber, self->ack_ids + at,
                            PH_MIN(self->delivery_count - at, IDS_PER_NACK), 0, on_nacked, self);
}

/* ---- The task ---- */

/* When the present phase is over at the latest; 0 if it is. */
static ph_ms end_of_phase(const ph_sampler *self)
{
    if (self->phase == STARTING)
        return self->has_failed ? 0 : PH_NEVER;
    if (self->phase == PULLING)
        return self->has_failed || is_full(self->sample) ? 0 : pulling_ends(self);
    return ph_subscriber_is_idle(self->subscriber) ? 0 : self->phase_began_at + NACK_TIME;
}

static void advance(ph_sampler *self)
{
    switch (self->phase) {
    case STARTING:
    case PULLING:
        enter(self, CLOSING);
        ph_subscriber_set_pulling(self->subscriber, false);
        break;
    case CLOSING:
        enter(self, NACKING);
        nack_all(self);
        break;
    default:
        enter(self, ENDED);
        if (self->nacked_count < self->delivery_count)
            ph_warn("cannot nack the sampled messages; they come again when their leases end",
                    PH_INT("messages", self->delivery_count - self->nacked_count));
    }
}

static ph_ms step(void *context)
{
    ph_sampler *self = context;
    while (self->phase != ENDED) {
        ph_ms end = end_of_phase(self);
        if (ph_now() < end)
            return end;
        advance(self);
    }
    return PH_ENDED;
}

static void stop(void *context)
{
    ph_sampler *self = context;
    self->has_failed = true;
    ph_fail(&self->error, "interrupted; the sampled messages were nacked");
}

ph_task ph_sampler_task(ph_sampler *sampler)
{
    return (ph_task){.context = sampler, .step = step, .stop = stop};
}

bool ph_sampler_has_sampled(const ph_sampler *sampler, ph_error *error)
{
    return !sampler->has_failed || ph_fail(error, "%s", sampler->error.text);
}

ph_sampler *ph_sampler_new(const ph_clients *clients, ph_sample *sample)
{
    ph_sampler *self = PH_NEW(ph_sampler);
    self->config = ph_clients_config(clients);
    self->sample = sample;
    self->budget.limit = self->config->max_buffered_bytes;
    ph_subscriber_events events = {
        .context = self,
        .started = on_started,
        .delivered = on_delivery,
        .opening = window_of_sample,
    };
    self->subscriber = ph_subscriber_new(ph_clients_pubsub(clients), &self->budget, &events);
    return self;
}

void ph_sampler_free(ph_sampler *sampler)
{
    if (!sampler)
        return;
    ph_subscriber_free(sampler->subscriber);
    for (size_t i = 0; i < sampler->delivery_count; i++)
        free_text(sampler->ack_ids[i]);
    free(sampler->ack_ids);
    tdestroy(sampler->message_ids, free);
    free(sampler);
}
