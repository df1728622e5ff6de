#include "replay_letters.h"

#include "pubhouse/dead_letter.h"

#include <stdlib.h>

enum {
    ALLOCATOR_OVERHEAD = 16,
    LONGEST_NAME = 1024, /* of a subscription or a message */
};

/* A dead letter that is in the pipeline. Its address is its ack id there. */
struct open_letter {
    struct open_letter *older, *newer;
    ph_dead_letter_id id;
    uint64_t copies;
    uint64_t references; /* its copies in the pipeline, and one while it is the current letter */
    uint64_t list_hash;  /* of its failed records */
    bool is_view_failure;
    bool is_replaced;
    bool must_stay;
    /* What its trace says, for a replacement: the two texts follow each other in `origin`. */
    size_t message_id_size;
    size_t subscription_size;
    char origin[];
};

static bool is_view_failure(ph_str error)
{
    ph_str prefix = PH_STR(PH_VIEW_FAILURE_PREFIX);
    return error.size >= prefix.size && memcmp(error.data, prefix.data, prefix.size) == 0;
}

static ph_ms failed_at_of(const ph_dead_letter_id *id)
{
    return id->failed_at_ns / 1000000;
}

/* ---- Open letters ---- */

static size_t charge_of(const struct open_letter *letter)
{
    return ALLOCATOR_OVERHEAD + sizeof *letter + letter->message_id_size +
           letter->subscription_size;
}

static ph_str name_to_keep(const replay_letters *self, ph_str name)
{
    return self->deleter && name.size ? ph_str_cut(name, LONGEST_NAME) : PH_STR("");
}

static struct open_letter *open_letter(replay_letters *self, const ph_stored_dead_letter *row,
                                       const ph_trace *trace)
{
    ph_str id = name_to_keep(self, trace->message_id);
    ph_str subscription = name_to_keep(self, trace->subscription);
    struct open_letter *letter = ph_alloc(sizeof *letter + id.size + subscription.size);
    *letter = (struct open_letter){
        .older = self->newest,
        .id = row->id,
        .references = 1,
        .list_hash = ph_hash(trace->failed_records, 0),
        .is_view_failure = is_view_failure(row->error),
        .message_id_size = id.size,
        .subscription_size = subscription.size,
    };
    memcpy(letter->origin, id.data, id.size);
    memcpy(letter->origin + id.size, subscription.data, subscription.size);
    self->budget->used += charge_of(letter);
    *(self->newest ? &self->newest->newer : &self->oldest) = letter;
    return self->newest = letter;
}

static void release(replay_letters *self, struct open_letter *letter)
{
    if (--letter->references)
        return;
    if (!letter->must_stay) {
        self->counts.done_with += letter->copies;
        self->counts.replaced += letter->is_replaced ? letter->copies : 0;
        if (self->deleter)
            replay_deleter_add(self->deleter, &letter->id);
    }
    *(letter->older ? &letter->older->newer : &self->oldest) = letter->newer;
    *(letter->newer ? &letter->newer->older : &self->newest) = letter->older;
    self->budget->used -= charge_of(letter);
    free(letter);
}

void replay_letters_leave(replay_letters *letters, const ph_stored_dead_letter *row)
{
    replay_letters_end_copies(letters);
    letters->last_read = row->id;
}

void replay_letters_end_copies(replay_letters *letters)
{
    if (letters->current)
        release(letters, letters->current);
    letters->current = NULL;
}

ph_ms replay_letters_done_until(const replay_letters *letters)
{
    return failed_at_of(letters->oldest ? &letters->oldest->id : &letters->last_read);
}

void replay_letters_done(replay_letters *letters)
{
    for (struct open_letter *letter = letters->oldest, *newer; letter; letter = newer) {
        newer = letter->newer;
        free(letter);
    }
    cli_error_groups_done(&letters->counts.failing);
}

/* ---- From the pipeline ---- */

static struct open_letter *letter_of(ph_str ack_id)
{
    void *letter;
    memcpy(&letter, ack_id.data, sizeof letter);
    return letter;
}

/* Whether a second replay of the letter as it is could repeat a row that this one has stored. */
static bool is_outdated(const struct open_letter *letter, const ph_dead_letter *failure)
{
    if (is_view_failure(ph_str_of(failure->reason)) && !letter->is_view_failure)
        return true;
    return failure->failed_records &&
           ph_hash(ph_str_of(failure->failed_records), 0) != letter->list_hash;
}

/* It keeps the time of the old one, so that the same --since and --until find it. */
static bool replace(replay_letters *self, const struct open_letter *letter,
                    const ph_dead_letter *failure, ph_str new_trace)
{
    if (!self->deleter)
        return true;
    ph_trace origin = {
        .message_id = {letter->origin, letter->message_id_size},
        .subscription = {letter->origin + letter->message_id_size, letter->subscription_size},
    };
    ph_buf trace = {0};
    ph_trace_add_with_origin(&trace, new_trace, &origin);
    ph_dead_letter replacement = *failure;
    replacement.failed_at = failed_at_of(&letter->id);
    bool is_added = replay_deleter_add_replacement(self->deleter, &replacement, ph_buf_str(&trace));
    ph_buf_done(&trace);
    return is_added;
}

static void on_failed(void *context, ph_str ack_id, const ph_dead_letter *failure, ph_str trace)
{
    replay_letters *self = context;
    struct open_letter *letter = letter_of(ack_id);
    cli_error_groups_add(&self->counts.failing, failure->summary, failure->reason);
    if (is_outdated(letter, failure) && replace(self, letter, failure, trace))
        letter->is_replaced = true;
    else
        letter->must_stay = true;
}

static void on_finished(void *self, ph_str ack_id)
{
    release(self, letter_of(ack_id));
}

ph_replay_port replay_letters_port(replay_letters *letters)
{
    return (ph_replay_port){letters, on_finished, on_failed};
}

/* ---- To the pipeline ---- */

/* The count that the row goes to if it is left for another replay; else NULL. */
static uint64_t *count_if_left(replay_letters *self, const ph_stored_dead_letter *row)
{
    const cli_call *call = self->call;
    if (!call->all && !ph_trace_is_own(row->stack_trace, call->config->input_subscription,
                                       self->tables, call->config->target_count))
        return &self->counts.of_others;
    if (call->matching &&
        !memmem(row->error.data, row->error.size, call->matching, strlen(call->matching)))
        return &self->counts.unmatched;
    if (!call->include_view_failures && is_view_failure(row->error))
        return &self->counts.view_failures;
    return NULL;
}

/* Why it cannot be replayed, or NULL. The pipeline checks the list against the message. */
static const char *obstacle_to(const ph_stored_dead_letter *row, const ph_trace *trace,
                               const ph_payload_settings *settings)
{
    if (row->message.data.size > PH_MAX_MESSAGE_SIZE)
        return "the message is larger than 16 MiB";
    if (!trace->failed_records.size)
        return NULL;
    if (!trace->record_count)
        return "the dead letter's list of records is damaged";
    if (!ph_trace_has_records_at(row->stack_trace, settings))
        return "the dead letter lists records that were found under another recordsAt";
    return NULL;
}

/* Gives the message the attributes that name its schema, if the table has not kept them. The
 * caller frees the result. */
static ph_attribute *restore_schema(ph_message *message, const ph_schema_tag *schema)
{
    ph_schema_tag kept = ph_schema_tag_of(message);
    const ph_attribute lost[] = {
        {PH_STR(PH_SCHEMA_NAME_ATTRIBUTE), kept.name.size ? PH_STR("") : schema->name},
        {PH_STR(PH_SCHEMA_REVISION_ATTRIBUTE), kept.revision.size ? PH_STR("") : schema->revision},
        {PH_STR(PH_SCHEMA_ENCODING_ATTRIBUTE), kept.encoding.size ? PH_STR("") : schema->encoding},
    };
    ph_attribute *all = ph_alloc_zero(message->attribute_count + PH_COUNT(lost), sizeof *all);
    for (size_t i = 0; i < message->attribute_count; i++)
        all[i] = message->attributes[i];
    for (size_t i = 0; i < PH_COUNT(lost); i++)
        if (lost[i].value.size)
            all[message->attribute_count++] = lost[i];
    message->attributes = all;
    return all;
}

static void send_to_pipeline(replay_letters *self, const ph_stored_dead_letter *row,
                             const ph_trace *trace)
{
    void *letter = self->current;
    ph_delivery delivery = {row->message, .ack_id = {(const char *)&letter, sizeof letter}};
    ph_attribute *attributes = restore_schema(&delivery.message, &trace->schema);
    ph_replay_part part = {trace->failed_records, trace->record_count,
                           self->current->is_view_failure};
    self->current->references++;
    ph_pipeline_receive_part(self->pipeline, &delivery, &part);
    free(attributes);
}

bool replay_letters_is_copy(const replay_letters *letters, const ph_stored_dead_letter *row)
{
    return letters->counts.read && ph_dead_letter_id_equal(&row->id, &letters->last_read);
}

void replay_letters_take(replay_letters *letters, const ph_stored_dead_letter *row)
{
    if (!replay_letters_is_copy(letters, row))
        replay_letters_end_copies(letters);
    letters->last_read = row->id;
    letters->counts.read++;

    uint64_t *left = count_if_left(letters, row);
    if (left) {
        ++*left;
        return;
    }
    ph_trace trace = ph_trace_read(row->stack_trace);
    const char *obstacle = obstacle_to(row, &trace, &letters->call->config->payload);
    if (obstacle) {
        cli_error_groups_add(&letters->counts.failing, obstacle, obstacle);
        return;
    }
    if (!letters->current)
        letters->current = open_letter(letters, row, &trace);
    if (letters->current->copies++ && row->message.id.size)
        letters->counts.duplicates++;
    else
        send_to_pipeline(letters, row, &trace);
}
