/* A message from its arrival to its ack. The payload is kept all that time, because an
 * ALTER or a dead letter needs it again. All that it owns is charged to the budget. */
#pragma once

#include "pipeline/common/arena.h"
#include "pipeline/common/containers.h"
#include "pipeline/common/context.h"
#include "records.h"

#define LARGE_PAYLOAD (64 * PH_KIB) /* it has a block of its own, which is worth dropping */

/* The main ways; message_set_state() has them all.
 *
 *     OPEN ---- all records stored or dropped ---------------------------> STORED --> ack
 *       |                                                                     ^
 *       +------ some failed --> DEAD_LETTER --> DEAD_LETTER_STORED -----------+
 *       |                          |    ^
 *       |          all refuse it   v    |  after a while
 *       |                          STUCK
 *       +------ a lease is lost, in any state but STORED ----------------> RELEASED --> no ack
 *
 * A released message that is delivered again is open again. */
enum message_state {
    MESSAGE_OPEN,               /* its records are being converted and stored */
    MESSAGE_DEAD_LETTER,        /* some failed, and no destination has stored the dead letter yet */
    MESSAGE_DEAD_LETTER_STORED, /* one has, and the other has yet to answer */
    MESSAGE_STUCK,              /* no destination took the dead letter; it is tried again later */
    MESSAGE_RELEASED, /* another instance may have it, so it gets no ack unless it comes again */
    MESSAGE_STORED,   /* its ack waits for older messages with its ordering key */
};

/* What Pub/Sub has said about the newest ack id. */
enum lease_state {
    LEASE_NOT_ASKED,
    LEASE_ASKED,
    LEASE_ACCEPTED,
    LEASE_REFUSED,
};

/* An ack id that a later delivery has replaced. */
struct old_ack_id {
    struct old_ack_id *next;
    size_t size;
    char text[];
};

struct message {
    ph_message content;
    ph_str ack_id;
    struct old_ack_id *old_ack_ids;
    struct records *records; /* NULL until a record fails or has to wait, but for a replay */
    uint32_t record_count;   /* 0 until it is opened; 1 if its payload cannot be read */
    /* Its rows, and its places in queues. When the last is gone, it is settled. */
    uint32_t references;
    uint32_t rows_in_doubt; /* whose INSERT may be running */
    uint32_t charge;        /* to the budget */
    uint32_t block_size;
    ph_ms received_at;
    enum message_state state : 8;
    bool is_queued : 1;  /* to be converted */
    bool is_overdue : 1; /* its batch had closed when it was sent back to be converted again */
    bool was_stuck : 1;
    bool is_given_up : 1;  /* at a stop; see sink_give_up() */
    bool owns_payload : 1; /* as a block apart, rather than in the tail of this one */
    bool has_dropped_payload : 1;
    bool owns_ack_id : 1;

    /* Kept by leases.c. */
    enum lease_state lease : 8;
    bool has_long_lease : 1; /* one that outlasts an INSERT */
    uint32_t renewal_slot;   /* its place in the renewal under way, counted from 1; else 0 */
    ph_ms leased_until;      /* as confirmed, without a gap since the delivery */
    uint64_t delivery;       /* the number of its latest, among all deliveries */
    /* With an ordering key: it will be delivered again, which is waited for until then. Else 0. */
    ph_ms awaited_until;

    /* Kept by inflight.c. */
    struct message *older, *newer;
    struct message *older_in_key, *newer_in_key;
    struct message *follower; /* see inflight_take_ready() */
    uint64_t first_delivery;  /* its number, which as a rule gives the order within a key */
    uint32_t wire_size;       /* what it takes of its stream's flow-control window */
    uint8_t stream;
    bool may_come_again; /* since an older one of its key has, or will */
    bool was_acked;      /* under an earlier delivery, as its receipt has shown */
};

struct message *message_new(const ph_delivery *delivery, ph_budget *budget);
/* Its `older` must still tell whether an older message is held. */
void message_free(struct message *message, ph_budget *budget);

/* Adds a reference, which inflight_drop_reference() takes away. */
static inline struct message *message_keep(struct message *message)
{
    message->references++;
    return message;
}

/* The only way to change the state. It asserts that the change is allowed. */
void message_set_state(struct message *message, enum message_state state);

/* It is released, and is kept only for its place among the messages with its ordering key. */
static inline bool message_is_placeholder(const struct message *message)
{
    return message->state == MESSAGE_RELEASED && message->references == 0;
}

/* The former one is kept, to be acknowledged too, unless there are `most_kept` already. */
void message_replace_ack_id(struct message *message, ph_str ack_id, size_t most_kept,
                            ph_budget *budget);
/* Creates them if need be. */
struct records *message_records(struct message *message, ph_budget *budget);

static inline const struct failures *message_failures(const struct message *message)
{
    return records_failures(message->records);
}

/* All zero unless it is replayed. */
static inline const ph_replay_part *message_part(const struct message *message)
{
    return records_part(message->records);
}

bool message_has_failed(const struct message *message);
/* Once its failures have been concluded. It borrows from the message. */
ph_dead_letter message_dead_letter(const struct message *message);
/* Frees the payload, if it is large enough to matter. */
void message_drop_payload(struct message *message, ph_budget *budget);

/* Fetches into the cache what acking and freeing will touch first, without reading the message. */
void message_prefetch(const struct message *message);

/* ---- Its rows ----
 * A row is one record in the form that one sink takes. A dead letter is a row too, of another sink.
 * Each is a block of that sink's arena, so a batch is a list that can be split or merged without
 * copying. */

enum row_state {
    ROW_WAITING,
    ROW_IN_DOUBT, /* an INSERT of it may be running, or may have stored it */

    /* How it leaves its sink: */
    ROW_STORED,
    ROW_FOUND,    /* a lookup shows that it was stored earlier */
    ROW_REJECTED, /* the destination will never take it */
    ROW_RELEASED, /* not sent, since another instance may have its message */
    ROW_OUTDATED, /* the schema has changed, so the record has to be converted again */
};

struct row {
    struct message *message; /* to which it holds a reference */
    uint32_t record;
    uint32_t size;
    uint16_t values_dropped;
    enum row_state state : 8;
    bool has_unknown_fields : 1;
    bool needs_fresh_schema : 1; /* it leaves out a value that a newer schema might take */
    bool lacks_columns : 1;      /* it is never written; see sink/alteration.h */
    /* A failed INSERT may have left it in the table, but not in a view or a replica. So it is sent
     * again even if a lookup finds it, in whatever batch it then is. */
    bool must_resend : 1;
    bool has_failed_alone : 1; /* on a shard, with an error that we do not know */
    bool ends_batch : 1;       /* it is the last of a closed batch */
    bool ends_part : 1;        /* it is the last of a batch within a series; see sink/batch.h */
    char bytes[];
};

/* Empties `scratch`, but for the room that row_new() needs. The row's bytes are added after it. */
void row_prepare(ph_buf *scratch);
/* Takes the bytes out of `scratch`. */
struct row *row_new(struct message *message, uint32_t record, ph_buf *scratch, struct arena *arena);
/* Returns its message, with the reference that it held. */
PH_MUST_CHECK struct message *row_free(struct row *row, ph_budget *budget);
/* For the pipeline's end: their messages are not settled. */
void rows_free(struct queue *rows, ph_budget *budget);

/* The only way to change the state. It asserts that the row has not left its sink. */
void row_set_state(struct row *row, enum row_state state);

/* For rows of closed batches that go back to be converted again: they need not wait anew. */
void rows_mark_overdue(const struct queue *rows);

static inline struct row *row_at(const struct queue *rows, size_t index)
{
    return rows->items[index];
}
