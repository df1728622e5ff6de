/* One StreamingPull stream: kept open, kept within its share of memory, and watched for silence. */
#pragma once

#include "outage.h"
#include "pull_parser.h"
#include "service.h"

typedef struct {
    void (*woken)(void *context); /* ph_stream_serve() has work; must not act on the stream */
    /* Writes a stream's first request. False if it has to stay closed for now. */
    bool (*opening)(void *context, unsigned stream, ph_buf *request);
    void (*closed)(void *context, unsigned stream);
    void (*delivered)(void *context, const ph_delivery *delivery);
    void (*responded)(void *context, const ph_response_summary *response);
    void (*dropped)(void *context, const ph_str *ack_ids, size_t count);
    void (*failed)(void *context, const ph_status *status); /* only before `started` */
} ph_stream_events;

/* What the streams of a subscriber share. */
typedef struct {
    ph_pubsub *pubsub;
    ph_budget *budget;
    size_t share;        /* what a stream may buffer without asking */
    size_t promised;     /* what the streams may still buffer, beyond what the budget counts */
    bool started;        /* until then nothing is delivered, and failures are not logged */
    bool pings_answered; /* the server is known to answer keep-alives */
    const ph_stream_events *events;
    void *context;
} ph_stream_group;

typedef struct {
    ph_stream_group *group;
    unsigned index;
    bool wanted;
    bool is_open;   /* from `opening` to `closed` */
    ph_buf request; /* its first */
    ph_call *call;
    ph_pull_parser parser;

    size_t reserved; /* for a message that is larger than the share */
    size_t charged;
    size_t promised;
    size_t needs;       /* the room that it is held back for, or 0 */
    ph_ms held_since;   /* while it `needs`: since when, for this message */
    ph_ms behind_since; /* when it was first held back since it last had nothing waiting; or 0 */
    ph_ms served_at;

    ph_ms open_at;      /* the end of the back-off */
    ph_ms connected_at; /* this and the next are 0 until then */
    ph_ms closing_since;
    ph_ms ping_at;
    ph_ms unanswered_since; /* the oldest keep-alive that nothing has followed; or 0 */
    bool probed;            /* a keep-alive has gone out since the last response */
    bool has_received;      /* this call has brought bytes */
    unsigned silences;      /* in a row */
    unsigned failures;      /* in a row */
    ph_outage outage;
} ph_stream;

void ph_stream_init(ph_stream *stream, ph_stream_group *group, unsigned index);
void ph_stream_done(ph_stream *stream);

/* Does all that is due, and returns when more will be. It leaves `kept` bytes of the budget's room
 * to another stream. */
ph_ms ph_stream_serve(ph_stream *stream, ph_ms now, size_t kept);
/* Asks the server to end the call. Another follows while the stream is `wanted`. */
void ph_stream_close(ph_stream *stream);
bool ph_stream_is_idle(const ph_stream *stream);
