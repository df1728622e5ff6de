#include "dead_letter_queue.h"

#include "dead_letter.h"
#include "dead_letter_log.h"
#include "room.h"
#include "sink/sink.h"

#include <stdlib.h>

/* With the wait for a fresh schema, this gets a dead letter out well within two seconds. */
#define WINDOW (PH_SECOND / 2)
/* Of stuck messages. */
#define FIRST_STUCK_WAIT (10 * PH_SECOND)
#define LONGEST_STUCK_WAIT (300 * PH_SECOND)
#define NACK_PERIOD (600 * PH_SECOND)

enum {
    /* Their batches merge, so a few at once are enough. So few never wait for a connection. */
    MOST_CONCURRENCY = 4,
};

/* The table or the topic. Each has a group to itself, so that it waits for no other sink. */
struct dead_letter_sink {
    struct dead_letter_queue *queue;
    const char *name;
    struct sink_group *group;
    struct sink *sink; /* NULL if it is not configured */
};

struct stuck {
    size_t count; /* with those that are being tried again */
    ph_ms since;
    ph_outcome refusal; /* the latest */

    struct queue whole;
    size_t whole_bytes;
    unsigned retries;
    ph_ms retry_at;

    struct queue emptied; /* of their payloads */
    ph_ms nack_at;
};

struct dead_letter_queue {
    struct context *context;
    struct inflight *inflight;
    const struct targets *targets;

    struct dead_letter_sink table, topic;
    ph_table_stats stats; /* of both */
    struct table_schema *schema;
    struct queue waiting; /* messages that wait for room for their row of the table */
    struct room room;
    ph_buf scratch;

    struct stuck stuck;
    struct dead_letter_log *log;
    char *last_line; /* of a stack_trace, which tells this pipeline's from those of others */
};

/* ---- Making a dead letter ---- */

/* A view failure is marked at the front, where a replay looks for it. */
static void conclude(struct message *message, ph_budget *budget)
{
    const struct failures *failures = message_failures(message);
    const struct failed_record *first = &failures->reasons[0];
    if (message->record_count == 1) {
        records_conclude(message->records, 1, first->failure, budget);
        return;
    }
    char *reason = ph_format("%zu of %u records failed; record %u: %s", failures->count,
                             message->record_count, first->number, first->failure->reason);
    char *marked = failures->has_view_failure ? ph_mark_view_failure(reason) : NULL;
    struct failure model = *first->failure;
    model.is_view_failure = failures->has_view_failure;
    model.reason = marked ? marked : reason;
    struct failure *overall = failure_new(&model, budget);
    records_conclude(message->records, message->record_count, overall, budget);
    failure_release(overall, budget);
    free(marked);
    free(reason);
}

static void add_failure(const struct dead_letter_queue *queue, const struct message *message,
                        ph_buf *trace)
{
    const char *const *tables;
    size_t count = targets_names(queue->targets, &tables);
    dead_letter_add_failure(trace, message, queue->context->settings.rules.payload, tables, count);
}

static void add_origin(const struct dead_letter_queue *queue, const ph_message *message,
                       const ph_row_layout *layout, ph_buf *trace)
{
    const ph_pipeline_settings *settings = &queue->context->settings;
    ph_attribute_names read = {0};
    ph_attribute_names_add_routes(&read, settings->rules.routes, settings->rules.route_count);
    bool keeps_all =
        !message->attribute_count || targets_read_all_attributes(queue->targets, &read);
    dead_letter_add_origin(trace, message, settings, keeps_all ? NULL : &read, layout);
    free(read.names);
}

static void add_origin_in_file(const struct dead_letter_queue *queue, const struct message *message,
                               const ph_row_layout *layout, ph_buf *trace)
{
    const ph_source_port *source = &queue->context->settings.source;
    ph_buf_add_text(trace, "\nat input ");
    source->add_place(source->context, message->ack_id, trace);
    add_origin(queue, &message->content, layout, trace);
    ph_buf_add_text(trace, queue->last_line);
}

/* In a replay. It keeps the time of the old one, so that the same --since and --until find it. And
 * whatever its records fail for now, the table may have them from a view failure before. Returns
 * the text that it has made for `reason`, or NULL. */
static char *make_replacement(const ph_replay_part *part, ph_dead_letter *dead_letter,
                              ph_buf *trace)
{
    ph_buf_add_str(trace, part->origin);
    dead_letter->failed_at = part->failed_at;
    if (!part->must_resend || dead_letter->is_view_failure)
        return NULL;
    char *marked = ph_mark_view_failure(dead_letter->reason);
    dead_letter->reason = marked;
    return marked;
}

/* Into the scratch. */
static ph_convert_result make_row(struct dead_letter_queue *queue, const struct message *message,
                                  size_t limit, ph_refusal *refusal)
{
    ph_converter *converter = table_schema_version(queue->schema)->converter;
    ph_dead_letter dead_letter = message_dead_letter(message);
    ph_buf trace = {0};
    char *reason = NULL;
    add_failure(queue, message, &trace);
    if (context_is_replay(queue->context))
        reason = make_replacement(message_part(message), &dead_letter, &trace);
    else if (ph_source_is_load(&queue->context->settings.source))
        add_origin_in_file(queue, message, ph_converter_layout(converter), &trace);
    else
        add_origin(queue, &message->content, ph_converter_layout(converter), &trace);
    row_prepare(&queue->scratch);
    ph_convert_result result = dead_letter_convert(converter, &dead_letter, ph_buf_str(&trace),
                                                   limit, &queue->scratch, refusal);
    ph_buf_done(&trace);
    free(reason);
    return result;
}

/* ---- Sending it ---- */

static void note_refusal(const struct dead_letter_sink *to, const struct message *message,
                         const ph_outcome *why)
{
    to->queue->stuck.refusal = *why;
    if (context_is_replay(to->queue->context)) /* which ends, and says why */
        return;
    ph_alert_counted("a destination can never take this dead letter",
                     PH_TEXT("destination", to->name), PH_MESSAGE_ID(message->content.id),
                     PH_INT("bytes", message->content.data.size), PH_ERROR(&why->error));
}

static void add_row(struct dead_letter_queue *queue, struct sink *sink, struct message *message)
{
    struct row *row = row_new(message, 0, &queue->scratch, sink_arena(sink));
    sink_add(sink, row, queue->context->clock.now);
}

/* False if it has to wait for room. */
static bool send_to_table(struct dead_letter_queue *queue, struct message *message)
{
    struct sink *sink = queue->table.sink;
    size_t room = room_offer(&queue->room, queue->context->budget, !sink_is_empty(sink));
    if (room == 0)
        return false;
    ph_refusal refusal;
    ph_convert_result result = make_row(queue, message, room, &refusal);
    bool must_wait = room_must_wait(&queue->room, room, result == PH_ROW_TOO_BIG);
    if (result == PH_CONVERTED) {
        add_row(queue, sink, message);
        return true;
    }
    ph_buf_done(&queue->scratch); /* it may have grown large */
    if (must_wait)
        return false;
    ph_outcome why = {.kind = PH_ROWS_REJECTED, .error = ph_refusal_as_error(&refusal)};
    note_refusal(&queue->table, message, &why);
    return true;
}

static void send_waiting(struct dead_letter_queue *queue)
{
    while (queue->waiting.count) {
        if (!send_to_table(queue, queue->waiting.items[0]))
            return;
        inflight_drop_reference(queue->inflight, queue_pop(&queue->waiting));
    }
}

/* The topic's row has no bytes, since it is published from the message itself. */
static void send(struct dead_letter_queue *queue, struct message *message)
{
    message_set_state(message, MESSAGE_DEAD_LETTER);
    message->is_overdue = false;
    if (queue->topic.sink) {
        row_prepare(&queue->scratch);
        add_row(queue, queue->topic.sink, message);
    }
    if (queue->table.sink)
        queue_push(&queue->waiting, message_keep(message));
}

static void tell_source(const struct dead_letter_queue *queue, const struct message *message,
                        ph_str ack_id)
{
    const ph_source_port *source = &queue->context->settings.source;
    ph_dead_letter failure = message_dead_letter(message);
    source->failed(source->context, ack_id, &failure, records_outdate_part(message->records));
}

enum dead_letter_way dead_letter_queue_add(struct dead_letter_queue *queue, struct message *message)
{
    conclude(message, queue->context->budget);
    if (context_is_replay(queue->context)) {
        for (const struct old_ack_id *old = message->old_ack_ids; old; old = old->next)
            tell_source(queue, message, (ph_str){old->text, old->size});
        tell_source(queue, message, message->ack_id);
        if (!records_outdate_part(message->records) || !queue->table.sink)
            return DEAD_LETTER_STAYS_WITH_SOURCE;
    } else {
        dead_letter_log_add(queue->log, message);
    }
    send(queue, message);
    return DEAD_LETTER_IS_SENT;
}

void dead_letter_queue_note_redelivery(const struct dead_letter_queue *queue, ph_str id)
{
    const struct message *message =
        context_is_replay(queue->context) ? inflight_find(queue->inflight, id) : NULL;
    if (message && message_failures(message)->overall)
        tell_source(queue, message, message->ack_id);
}

static void on_rows_left(void *owner, const struct queue *rows, enum row_state state,
                         const ph_outcome *why)
{
    const struct dead_letter_sink *from = owner;
    struct dead_letter_queue *queue = from->queue;
    for (size_t i = 0; i < rows->count; i++) {
        row_set_state(row_at(rows, i), state);
        struct message *message = row_free(row_at(rows, i), queue->context->budget);
        queue->context->stats.duplicates_skipped += state == ROW_FOUND;
        if (state == ROW_OUTDATED)
            queue_push(&queue->waiting, message_keep(message));
        else if (state == ROW_REJECTED)
            note_refusal(from, message, why);
        else if (state == ROW_RELEASED)
            message_set_state(message, MESSAGE_RELEASED);
        else if (message->state == MESSAGE_DEAD_LETTER)
            message_set_state(message, MESSAGE_DEAD_LETTER_STORED);
        inflight_drop_reference(queue->inflight, message);
    }
}

void dead_letter_queue_remove(struct dead_letter_queue *queue, const struct message *message)
{
    queue->stuck.count -= message->was_stuck;
    if (message->state != MESSAGE_DEAD_LETTER_STORED)
        return;
    const struct failure *failure = message_failures(message)->overall;
    queue->context->stats.dead_letters_written++;
    ph_failure_counts_add(&queue->context->stats.dead_letters, failure->stage, failure->column);
}

/* ---- Stuck messages ---- */

/* If some of its records are stored, delivering it again would repeat them. */
static bool must_give_up_payload(const struct dead_letter_queue *queue,
                                 const struct message *message)
{
    return queue->context->settings.source.lease && message->content.data.size >= LARGE_PAYLOAD &&
           !message_failures(message)->list &&
           queue->stuck.whole_bytes + message->charge > queue->context->budget->limit / 4;
}

void dead_letter_queue_hold(struct dead_letter_queue *queue, struct message *message)
{
    struct stuck *stuck = &queue->stuck;
    ph_ms now = queue->context->clock.now;
    message_set_state(message, MESSAGE_STUCK);
    if (stuck->count == 0) {
        stuck->since = now;
        stuck->retries = 0;
    }
    stuck->count += !message->was_stuck;
    message->was_stuck = true;
    if (context_is_replay(queue->context)) /* its source ends it, and has the old dead letter */
        return;

    dead_letter_log_stuck(queue->log, message);
    if (must_give_up_payload(queue, message)) {
        message_drop_payload(message, queue->context->budget);
        if (stuck->emptied.count == 0)
            stuck->nack_at = now + NACK_PERIOD;
        queue_push(&stuck->emptied, message);
        return;
    }
    ph_ms wait = FIRST_STUCK_WAIT << PH_MIN(stuck->retries, 8);
    if (stuck->whole.count == 0)
        stuck->retry_at = now + PH_MIN(wait, LONGEST_STUCK_WAIT);
    stuck->whole_bytes += message->charge;
    queue_push(&stuck->whole, message);
}

static void retry_stuck(struct dead_letter_queue *queue)
{
    struct stuck *stuck = &queue->stuck;
    ph_ms now = queue->context->clock.now;
    struct queue nacked = {0};
    while (stuck->emptied.count && stuck->nack_at <= now)
        queue_push(&nacked, message_keep(queue_pop(&stuck->emptied)));
    if (nacked.count)
        inflight_nack(queue->inflight, &nacked);
    if (stuck->whole.count == 0 || stuck->retry_at > now)
        return;
    stuck->whole_bytes = 0;
    stuck->retries++;
    while (stuck->whole.count)
        send(queue, queue_pop(&stuck->whole));
}

static ph_ms next_retry(const struct stuck *stuck)
{
    return earlier(stuck->whole.count ? stuck->retry_at : PH_NEVER,
                   stuck->emptied.count ? stuck->nack_at : PH_NEVER);
}

bool dead_letter_queue_has_stuck(const struct dead_letter_queue *queue)
{
    return queue->stuck.count > 0;
}

/* ---- The whole ---- */

ph_ms dead_letter_queue_step(struct dead_letter_queue *queue, bool flush)
{
    retry_stuck(queue);
    send_waiting(queue);
    ph_ms wake_at = dead_letter_log_step(queue->log);
    if (queue->table.sink)
        wake_at = earlier(wake_at, sink_step(queue->table.sink, flush || queue->waiting.count));
    if (queue->topic.sink)
        wake_at = earlier(wake_at, sink_step(queue->topic.sink, flush));
    return earlier(wake_at, next_retry(&queue->stuck));
}

void dead_letter_queue_refresh_schema(struct dead_letter_queue *queue)
{
    if (queue->schema)
        table_schema_request(queue->schema, queue->context->clock.now, READ_SOON);
}

bool dead_letter_queue_is_idle(const struct dead_letter_queue *queue)
{
    return !queue->waiting.count && (!queue->table.sink || sink_is_empty(queue->table.sink)) &&
           (!queue->topic.sink || sink_is_empty(queue->topic.sink));
}

bool dead_letter_queue_is_failing(const struct dead_letter_queue *queue)
{
    return (queue->table.sink && sink_is_failing(queue->table.sink)) ||
           (queue->topic.sink && sink_is_failing(queue->topic.sink));
}

void dead_letter_queue_find_stall(const struct dead_letter_queue *queue, struct stall *stall)
{
    const struct stuck *stuck = &queue->stuck;
    if (queue->table.sink)
        sink_find_stall(queue->table.sink, stall);
    if (queue->topic.sink)
        sink_find_stall(queue->topic.sink, stall);
    if (stuck->count && !context_is_replay(queue->context))
        stall_set(stall, stuck->since, &stuck->refusal.error,
                  "no destination takes %zu dead letter%s", stuck->count,
                  stuck->count == 1 ? "" : "s");
}

void dead_letter_queue_add_stats(const struct dead_letter_queue *queue, ph_stats *stats)
{
    stats->retries += queue->stats.retries;
    stats->messages_unplaceable = queue->stuck.count;
    stats->refusal = queue->stuck.count ? &queue->stuck.refusal : NULL;
}

/* ---- Setting up ---- */

static ph_converter *compile(void *owner, const ph_table_info *info, ph_converter_use use,
                             ph_error *error)
{
    (void)owner, (void)use;
    return ph_dead_letter_converter(info, error);
}

static void open_sink(struct dead_letter_queue *queue, struct dead_letter_sink *to,
                      struct destination destination)
{
    destination.rows_left = on_rows_left;
    destination.owner = to;
    destination.context = queue->context;
    destination.leases = inflight_leases(queue->inflight);
    destination.stats = &queue->stats;
    to->queue = queue;
    to->name = destination.name;
    to->group = sink_group_new(queue->context, inflight_flow(queue->inflight), MOST_CONCURRENCY);
    to->sink = sink_new(to->group, &destination, (ph_batching){.window = WINDOW, .merges = true});
}

static bool open_table(struct dead_letter_queue *queue, ph_error *error)
{
    const ph_pipeline_settings *settings = &queue->context->settings;
    const ph_open_table *table = &settings->dead_letters.table;
    queue->schema = table_schema_new(table, queue->context, compile, NULL, error);
    if (!queue->schema)
        return false;
    bool is_replay = context_is_replay(queue->context);
    struct destination destination = {
        .name = table->name,
        .table = queue->schema,
        .port = table->port,
        .last_line = queue->last_line,
        .key = ph_hash(ph_str_of(queue->last_line), 0),
        .rejects_on_lasting_error = is_replay,
    };
    /* In a replay, a lookup would find the dead letter that is to be replaced. */
    if (settings->writes.deduplicate_messages && !is_replay)
        destination.deduplication = DEDUPLICATE_MESSAGES_IF_POSSIBLE;
    open_sink(queue, &queue->table, destination);
    return true;
}

struct dead_letter_queue *dead_letter_queue_new(struct context *context, struct inflight *inflight,
                                                const struct targets *targets, ph_error *error)
{
    const ph_pipeline_settings *settings = &context->settings;
    const ph_dead_letter_settings *to = &settings->dead_letters;
    const ph_open_table *last = &settings->targets[settings->target_count - 1].table;
    struct dead_letter_queue *queue = PH_NEW(struct dead_letter_queue);
    *queue = (struct dead_letter_queue){
        .context = context,
        .inflight = inflight,
        .targets = targets,
        .log = dead_letter_log_new(context, last->name),
        .last_line = ph_source_is_load(&settings->source)
                         ? ph_format("\nat load into %s.%s", last->database, last->name)
                         : ph_format("\nat subscription %s", settings->subscription),
        .room = room_for_dead_letters(context->budget),
    };
    if (to->topic)
        open_sink(queue, &queue->topic,
                  (struct destination){.name = to->topic, .topic = to->topic_port});
    if (!to->table.name || open_table(queue, error))
        return queue;
    dead_letter_queue_free(queue);
    return NULL;
}

void dead_letter_queue_free(struct dead_letter_queue *queue)
{
    if (!queue)
        return;
    sink_free(queue->table.sink);
    sink_free(queue->topic.sink);
    sink_group_free(queue->table.group);
    sink_group_free(queue->topic.group);
    table_schema_free(queue->schema);
    queue_done(&queue->waiting);
    queue_done(&queue->stuck.whole);
    queue_done(&queue->stuck.emptied);
    ph_buf_done(&queue->scratch);
    dead_letter_log_free(queue->log);
    free(queue->last_line);
    free(queue);
}
