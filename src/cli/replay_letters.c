#include "replay_letters.h"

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
    size_t origin_size;
    char origin[]; /* the lines about its message, for the trace of a replacement */
};

/* A row of the table, and what its trace says. */
typedef struct {
    const ph_stored_dead_letter *row;
    ph_trace trace;
    ph_kept_attributes attributes;
} restored_letter;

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
    return ALLOCATOR_OVERHEAD + sizeof *letter + letter->origin_size;
}

static void write_origin(const replay_deleter *deleter, const restored_letter *restored,
                         ph_buf *lines)
{
    ph_trace origin = restored->trace;
    origin.message_id = ph_str_cut(origin.message_id, LONGEST_NAME);
    origin.subscription = ph_str_cut(origin.subscription, LONGEST_NAME);
    ph_trace_add_origin(lines, &origin, &restored->attributes,
                        ph_converter_layout(deleter->converter));
}

static struct open_letter *open_letter(replay_letters *self, const restored_letter *restored)
{
    ph_buf origin = {0};
    if (self->deleter)
        write_origin(self->deleter, restored, &origin);
    struct open_letter *letter = ph_alloc(sizeof *letter + origin.size);
    *letter = (struct open_letter){
        .older = self->newest,
        .id = restored->row->id,
        .references = 1,
        .list_hash = ph_hash(restored->trace.failed_records, 0),
        .is_view_failure = is_view_failure(restored->row->error),
        .origin_size = origin.size,
    };
    if (origin.size)
        memcpy(letter->origin, origin.data, origin.size);
    ph_buf_done(&origin);
    ph_budget_charge(self->budget, charge_of(letter));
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
    ph_budget_refund(self->budget, charge_of(letter));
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

void replay_letters_init(replay_letters *letters)
{
    const ph_config *config = letters->call->config;
    ph_attribute_names_add_routes(&letters->read_by_routes, config->routes, config->route_count);
    for (size_t i = 0; i < config->target_count; i++)
        ph_attribute_names_add_columns(&letters->read_by_columns, &config->targets[i].mapping);
}

void replay_letters_done(replay_letters *letters)
{
    for (struct open_letter *letter = letters->oldest, *newer; letter; letter = newer) {
        newer = letter->newer;
        free(letter);
    }
    cli_error_groups_done(&letters->counts.failing);
    free(letters->read_by_routes.names);
    free(letters->read_by_columns.names);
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
    ph_buf trace = {0};
    ph_buf_add_str(&trace, new_trace);
    ph_buf_add(&trace, letter->origin, letter->origin_size);
    /* Whatever they fail for now, the table may have its records from before. */
    bool needs_mark = letter->is_view_failure && !is_view_failure(ph_str_of(failure->reason));
    char *reason = ph_format("%s%s", needs_mark ? PH_VIEW_FAILURE_PREFIX : "", failure->reason);
    ph_dead_letter replacement = *failure;
    replacement.reason = reason;
    replacement.failed_at = failed_at_of(&letter->id);
    bool is_added = replay_deleter_add_replacement(self->deleter, &replacement, ph_buf_str(&trace));
    ph_buf_done(&trace);
    free(reason);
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

/* Gives the message the attributes that name its schema, if the table has not kept them. */
static void restore_schema(restored_letter *restored)
{
    const ph_schema_tag *schema = &restored->trace.schema;
    ph_schema_tag kept = ph_schema_tag_of(&(ph_message){
        .attributes = restored->attributes.present, .attribute_count = restored->attributes.count});
    const ph_attribute lost[] = {
        {PH_STR(PH_SCHEMA_NAME_ATTRIBUTE), kept.name.size ? PH_STR("") : schema->name},
        {PH_STR(PH_SCHEMA_REVISION_ATTRIBUTE), kept.revision.size ? PH_STR("") : schema->revision},
        {PH_STR(PH_SCHEMA_ENCODING_ATTRIBUTE), kept.encoding.size ? PH_STR("") : schema->encoding},
    };
    for (size_t i = 0; i < PH_COUNT(lost); i++)
        if (lost[i].value.size)
            ph_kept_attributes_put(&restored->attributes, lost[i]);
}

/* What the dead letter knows wins over --attribute, of which the last of a name counts. */
static void supply_attributes(const ph_pairs *given, ph_kept_attributes *kept)
{
    for (size_t i = given->count; i > 0; i--) {
        const ph_pair *pair = &given->pairs[i - 1];
        ph_str name = ph_str_of(pair->name);
        if (ph_kept_attributes_know(kept, name))
            continue;
        if (pair->value)
            ph_kept_attributes_put(kept, (ph_attribute){name, ph_str_of(pair->value)});
        else
            ph_attribute_names_add(&kept->absent, name);
    }
}

/* Free its attributes afterwards. */
static restored_letter restore(const replay_letters *self, const ph_stored_dead_letter *row)
{
    restored_letter restored = {
        .row = row,
        .trace = ph_trace_read(row->stack_trace),
        .attributes = ph_trace_read_attributes(row->stack_trace, &row->message),
    };
    restore_schema(&restored);
    supply_attributes(&self->call->attributes, &restored.attributes);
    return restored;
}

/* Why it cannot be replayed, or NULL. The pipeline checks the list against the message. */
static const char *obstacle_to(const restored_letter *restored, const ph_payload_settings *settings)
{
    if (restored->row->message.data.size > PH_MAX_MESSAGE_SIZE)
        return "the message is larger than 16 MiB";
    if (!restored->trace.failed_records.size)
        return NULL;
    if (!restored->trace.record_count)
        return "the dead letter's list of records is damaged";
    if (!ph_trace_has_records_at(restored->row->stack_trace, settings))
        return "the dead letter lists records that were found under another recordsAt";
    return NULL;
}

/* The first of which the dead letter cannot say whether the message had it; NULL if none. */
static const ph_str *first_unknown(const ph_attribute_names *read, const restored_letter *restored)
{
    for (size_t i = 0; i < read->count; i++)
        if (!ph_kept_attributes_know(&restored->attributes, read->names[i]))
            return &read->names[i];
    return NULL;
}

/* If not, it is counted as still failing. */
static bool can_replay(replay_letters *self, const restored_letter *restored)
{
    const char *obstacle = obstacle_to(restored, &self->call->config->payload);
    const ph_str *name = first_unknown(&self->read_by_routes, restored);
    ph_error lack;
    if (!obstacle && name) {
        ph_fail(
            &lack,
            "a route reads the attribute \"%.*s\", which the dead letter has not kept; supply it"
            " with --attribute %.*s=VALUE, or --attribute %.*s if the message had none",
            (int)name->size, name->data, (int)name->size, name->data, (int)name->size, name->data);
        obstacle = lack.text;
    }
    if (obstacle)
        cli_error_groups_add(&self->counts.failing, obstacle, obstacle);
    return !obstacle;
}

static void warn_of_lost_attribute(const replay_letters *self, const restored_letter *restored)
{
    const ph_str *name = first_unknown(&self->read_by_columns, restored);
    if (name)
        ph_warn_counted("a dead letter lacks an attribute that a column is filled from",
                        PH_BYTES("attribute", *name),
                        PH_TEXT("fix", "supply it with --attribute NAME=VALUE, or --attribute NAME "
                                       "if the message had none"));
}

static void send_to_pipeline(replay_letters *self, const restored_letter *restored)
{
    const ph_trace *trace = &restored->trace;
    void *letter = self->current;
    ph_delivery delivery = {restored->row->message,
                            .ack_id = {(const char *)&letter, sizeof letter}};
    delivery.message.attributes = restored->attributes.present;
    delivery.message.attribute_count = restored->attributes.count;
    if (trace->publish_time_ns)
        delivery.message.publish_time_ns = trace->publish_time_ns;
    ph_replay_part part = {
        .records = trace->failed_records,
        .record_count = trace->record_count,
        .must_resend = self->current->is_view_failure,
        .takes_unknown = self->looks_up && delivery.message.id.size,
    };
    warn_of_lost_attribute(self, restored);
    self->current->references++;
    ph_pipeline_receive_part(self->pipeline, &delivery, &part);
}

static void replay_copy(replay_letters *self, const restored_letter *restored)
{
    if (!self->current)
        self->current = open_letter(self, restored);
    if (self->current->copies++ && restored->row->message.id.size)
        self->counts.duplicates++;
    else
        send_to_pipeline(self, restored);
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
    restored_letter restored = restore(letters, row);
    if (can_replay(letters, &restored))
        replay_copy(letters, &restored);
    ph_kept_attributes_done(&restored.attributes);
}
