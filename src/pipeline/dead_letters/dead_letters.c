#include "dead_letters.h"

#include <stdlib.h>

/* With the wait for a fresh schema, this gets a dead letter out well within two seconds. */
#define WINDOW (PH_SECOND / 2)

/* Their batches merge, so a few at once are enough. So few never wait for a connection. */
enum {
    MOST_CONCURRENCY = 4
};

static const char *subscription_of(const struct dead_letters *letters)
{
    return letters->encoder.trace.subscription;
}

/* ---- Answers ---- */

static void note_refusal(struct dead_letters *letters, const struct sink *sink,
                         const struct message *message, const ph_error *why)
{
    letters->stuck.error = *why;
    ph_alert_counted("a destination can never take this dead letter",
                     PH_TEXT("destination", sink->destination.name),
                     PH_MESSAGE_ID(message->content.id),
                     PH_INT("bytes", message->content.data.size), PH_ERROR(why));
}

/* Every destination has answered. */
static void finish(struct dead_letters *letters, struct message *message)
{
    const struct failure *failure = message->records->overall;
    if (message->state == MESSAGE_DEAD_LETTER) {
        ph_alert_counted("no destination takes this dead letter; the message is held, not acked",
                         PH_TEXT("subscription", subscription_of(letters)),
                         PH_MESSAGE_ID(message->content.id),
                         PH_CAUSE(failure->reason, failure->cause));
        stuck_add(&letters->stuck, message);
        return;
    }
    stuck_remove(&letters->stuck, message);
    if (message->state == MESSAGE_RELEASED) {
        inflight_forget(letters->inflight, message);
        return;
    }
    letters->stats->dead_letters_written++;
    ph_failure_counts_add(&letters->stats->dead_letters, failure->stage, failure->column);
    inflight_ack(letters->inflight, message);
}

static void wait_for_room(struct dead_letters *letters, struct message *message)
{
    message->references++;
    queue_push(&letters->waiting, message);
}

static void on_row_left(struct dead_letters *letters, const struct sink *sink, struct row *row,
                        const ph_outcome *why)
{
    enum row_state state = row->state;
    struct message *message = row_free(row, letters->inflight->budget);
    letters->stats->duplicates_skipped += state == ROW_FOUND;
    if (state == ROW_OUTDATED)
        wait_for_room(letters, message);
    else if (state == ROW_REJECTED)
        note_refusal(letters, sink, message, &why->error);
    else if (state == ROW_RELEASED)
        message_set_state(message, MESSAGE_RELEASED);
    else if (message->state == MESSAGE_DEAD_LETTER)
        message_set_state(message, MESSAGE_LETTER_STORED);
    if (message->references == 0)
        finish(letters, message);
}

static void on_rows_left(struct dead_letters *letters, const struct sink *sink,
                         const struct queue *rows, enum row_state state, const ph_outcome *why)
{
    for (size_t i = 0; i < rows->count; i++) {
        row_set_state(row_at(rows, i), state);
        on_row_left(letters, sink, row_at(rows, i), why);
    }
}

static void on_table_rows(void *context, const struct queue *rows, enum row_state state,
                          const ph_outcome *why)
{
    on_rows_left(context, ((struct dead_letters *)context)->table, rows, state, why);
}

static void on_topic_rows(void *context, const struct queue *rows, enum row_state state,
                          const ph_outcome *why)
{
    on_rows_left(context, ((struct dead_letters *)context)->topic, rows, state, why);
}

/* ---- Sending ---- */

static void add_row(struct dead_letters *letters, struct sink *sink, struct message *message)
{
    const struct inflight *inflight = letters->inflight;
    sink_add(sink, row_new(message, 0, &letters->scratch, inflight->budget), inflight->clock->now);
}

/* False if it has to wait for room. */
static bool send_to_table(struct dead_letters *letters, struct message *message)
{
    struct sink *table = letters->table;
    size_t room = room_offer(&letters->room, letters->inflight->budget, !sink_is_empty(table));
    if (room == 0)
        return false;
    ph_refusal refusal;
    row_prepare(&letters->scratch);
    ph_convert_result result =
        letter_encode(&letters->encoder, sink_schema(table)->version->converter, message, room,
                      &letters->scratch, &refusal);
    bool must_wait = room_must_wait(&letters->room, room, result == PH_ROW_TOO_BIG);
    if (result == PH_CONVERTED) {
        add_row(letters, table, message);
        return true;
    }
    ph_buf_done(&letters->scratch); /* it may have grown large */
    if (must_wait)
        return false;
    ph_error error = ph_refusal_as_error(&refusal);
    note_refusal(letters, table, message, &error);
    return true;
}

static void send_waiting(struct dead_letters *letters)
{
    while (letters->waiting.count && send_to_table(letters, letters->waiting.items[0])) {
        struct message *message = queue_pop(&letters->waiting);
        if (--message->references == 0)
            finish(letters, message);
    }
}

/* The topic's row has no bytes, since it is published from the message itself. */
static void send(struct dead_letters *letters, struct message *message)
{
    message_set_state(message, MESSAGE_DEAD_LETTER);
    message->is_overdue = false;
    if (letters->topic) {
        row_prepare(&letters->scratch);
        add_row(letters, letters->topic, message);
    }
    if (letters->table)
        wait_for_room(letters, message);
}

static void log_failure(const struct message *message, const struct failure *failure,
                        uint32_t record)
{
    bool is_in_syntax = failure->stage == PH_FAILED_PARSE && failure->offset;
    ph_field fields[3] = {0}, *next = fields;
    if (*failure->table)
        *next++ = PH_TEXT("table", failure->table);
    if (message->record_count > 1)
        *next++ = PH_INT("record", record);
    if (is_in_syntax)
        *next = PH_INT("byte", failure->offset);
    ph_warn_counted("dead letter", PH_TEXT("stage", ph_failure_stage_name(failure->stage)),
                    PH_MESSAGE_ID(message->content.id), PH_CAUSE(failure->reason, failure->cause),
                    fields[0], fields[1], fields[2]);
}

/* The dead letter's own cause, and then any others among its records. */
static void log_failures(const struct message *message)
{
    const struct records *records = message->records;
    log_failure(message, records->overall, records->reasons[0].number);
    for (size_t i = 0; i < records->cause_count; i++)
        if (!failure_has_cause_of(records->causes[i].failure, records->overall))
            log_failure(message, records->causes[i].failure, records->causes[i].number);
}

void dead_letters_add(struct dead_letters *letters, struct message *message)
{
    dead_letter_rate_add(&letters->rate, message->records->overall->summary);
    log_failures(message);
    send(letters, message);
}

ph_ms dead_letters_step(struct dead_letters *letters, bool flush)
{
    struct queue due = {0};
    stuck_step(&letters->stuck, &due);
    while (due.count)
        send(letters, queue_pop(&due));
    queue_done(&due);
    send_waiting(letters);

    ph_ms wake_at = dead_letter_rate_step(&letters->rate, letters->inflight->clock->now,
                                          letters->stats->messages_received, letters->target_name);
    if (letters->table)
        wake_at = earlier(wake_at, sink_step(letters->table, flush || letters->waiting.count));
    if (letters->topic)
        wake_at = earlier(wake_at, sink_step(letters->topic, flush));
    return earlier(wake_at, stuck_next_retry(&letters->stuck));
}

bool dead_letters_are_idle(const struct dead_letters *letters)
{
    return !letters->waiting.count && (!letters->table || sink_is_empty(letters->table)) &&
           (!letters->topic || sink_is_empty(letters->topic));
}

void dead_letters_find_stall(const struct dead_letters *letters, struct stall *stall)
{
    if (letters->table)
        sink_find_stall(letters->table, stall);
    if (letters->topic)
        sink_find_stall(letters->topic, stall);
    stuck_find_stall(&letters->stuck, stall);
}

uint64_t dead_letters_retries(const struct dead_letters *letters)
{
    return (letters->table ? letters->table->writer.recovery.retries : 0) +
           (letters->topic ? letters->topic->writer.recovery.retries : 0);
}

/* ---- Setting up ---- */

static ph_converter *compile(const void *context, const ph_table_info *info, bool after_change,
                             ph_error *error)
{
    (void)context, (void)after_change;
    return ph_dead_letter_converter(info, error);
}

static struct sink_settings sink_settings_of(const char *name, const ph_write_settings *writes,
                                             struct row_listener listener)
{
    return (struct sink_settings){
        .name = name,
        .batching = {.window = WINDOW, .merges = true},
        .concurrency = PH_MIN(writes->concurrency, MOST_CONCURRENCY),
        .writer = {writes->max_retries, writes->timeout_seconds, writes->max_rows},
        .listener = listener,
    };
}

static bool init_table(struct dead_letters *letters, const ph_pipeline_table *table,
                       const ph_write_settings *writes, const struct sink_surroundings *around,
                       ph_error *error)
{
    struct sink_settings sink =
        sink_settings_of(table->name, writes, (struct row_listener){letters, on_table_rows});
    sink.subscription = subscription_of(letters);
    if (writes->deduplicate_messages)
        sink.deduplication = DEDUPLICATE_MESSAGES_IF_POSSIBLE;
    struct table_schema_settings schema = {
        .name = table->name,
        .port = table->port,
        .refresh_seconds = writes->schema_refresh_seconds,
        .compile = compile,
    };
    letters->table = PH_NEW(struct sink);
    return sink_init_table(letters->table, &sink, around, &letters->groups[0], &schema, table->info,
                           error);
}

bool dead_letters_init(struct dead_letters *letters, const ph_subscription_settings *settings,
                       const ph_write_settings *writes, const struct sink_surroundings *around,
                       const struct batch_pool *pool, ph_error *error)
{
    for (size_t i = 0; i < PH_COUNT(letters->groups); i++)
        sink_group_init(&letters->groups[i], pool->limit, MOST_CONCURRENCY, around);
    letters->room = (struct room){.overdraft = 2 * room_overdraft_for_rows(around->budget),
                                  .most = SIZE_MAX / 2};
    letters->stuck = (struct stuck){.inflight = letters->inflight};
    if (settings->dead_letter_topic) {
        struct sink_settings sink = sink_settings_of(settings->dead_letter_topic, writes,
                                                     (struct row_listener){letters, on_topic_rows});
        letters->topic = PH_NEW(struct sink);
        sink_init_topic(letters->topic, &sink, around, &letters->groups[1], settings->topic_port);
    }
    return !settings->dead_letter_table.name ||
           init_table(letters, &settings->dead_letter_table, writes, around, error);
}

static void sink_free(struct sink *sink)
{
    if (sink)
        sink_done(sink);
    free(sink);
}

void dead_letters_done(struct dead_letters *letters)
{
    sink_free(letters->table);
    sink_free(letters->topic);
    queue_done(&letters->waiting);
    letter_encoder_done(&letters->encoder);
    ph_buf_done(&letters->scratch);
    stuck_done(&letters->stuck);
}
