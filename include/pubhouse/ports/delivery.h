/* What passes between the pipeline and a source of messages. Data only. */
#pragma once

#include "pubhouse/base/budget.h"
#include "pubhouse/records/message.h"

/* What to take of a message that has been through a pipeline before. All zero is the whole. */
typedef struct {
    ph_str records;        /* only these, as "3,7-9" */
    uint32_t record_count; /* that it must have for such a list to hold */
    bool must_resend;      /* also rows that a lookup finds, since a view lacks them */
    bool takes_unknown;    /* also the records of which a list that was cut says nothing */

    /* What a dead letter keeps of the one that it replaces. */
    ph_ms failed_at;
    ph_str origin; /* the lines of the stack_trace about the message */
} ph_replay_part;

/* One delivery of a message. The same message can come again under another `ack_id`. */
typedef struct {
    ph_message message;
    ph_str ack_id;
    unsigned stream;
    /* NULL, or the buffer of a large message. The receiver may take it instead of copying the
     * payload, and so ends the life of all the texts above. */
    ph_buf *buffer;
    const ph_replay_part *part; /* NULL: the whole message */
} ph_delivery;

/* How much the service lets one stream have unacknowledged before it stops sending. */
typedef struct {
    size_t messages;
    size_t bytes;
} ph_window;

typedef struct {
    bool exactly_once;
    bool ordered;
} ph_properties;

typedef enum {
    PH_LEASE_ACCEPTED,
    PH_LEASE_REFUSED, /* the service does not know the ack id, or it has expired */
    PH_LEASE_FAILED,  /* the service gave no answer for it in time */
} ph_lease_result;

/* The answer to a lease request: a result for each ack id, in the request's order. */
typedef void ph_leased_fn(void *context, const ph_lease_result *results, size_t count);

/* A message on its way to the dead-letter topic or table. It borrows all its texts. */
typedef struct {
    const ph_message *message;
    const char *reason;
    ph_ms failed_at;     /* since 1970 */
    const char *summary; /* the reason without what varies between messages */
    /* Where only some of the message's records failed: how many, and which, as "3,7-9". */
    size_t failed_count;
    const char *failed_records; /* NULL: the message failed whole */
    bool is_view_failure; /* the table may have its rows all the same; `reason` is marked so */
} ph_dead_letter;
