/* A subscriber's StreamingPull streams: kept open, kept within their shares of memory, and watched
 * for silence. They alone set `starved` in the budget. */
#pragma once

#include "acker.h"
#include "pubhouse/pubsub/events.h"
#include "pull_parser.h"
#include "service.h"

struct streams;

struct streams_events {
    void *context;
    void (*woken)(void *context); /* streams_serve() has work; must not act on the streams */
    void (*responded)(void *context, const struct pull_response *response);
    /* Only before the start. `failing_for` is from the first failure in a row to the next try. */
    void (*failed)(void *context, const struct grpc_status *status, ph_ms failing_for);
};

/* `receiver` is borrowed, and gets `opening`, `delivered` and `closed`. `acker` nacks what is not
 * delivered. No stream is wanted yet. */
struct streams *streams_new(ph_pubsub *pubsub, ph_budget *budget, struct acker *acker,
                            const ph_subscriber_events *receiver, struct streams_events events);
void streams_free(struct streams *streams);

/* Until this is called nothing is delivered, and failures are not logged. */
void streams_start(struct streams *streams);
/* Keeps the first `count` streams open, and closes the others. */
void streams_want(struct streams *streams, unsigned count);
/* Asks the server to end one stream's call. Another follows if the stream is wanted. */
void streams_reopen(struct streams *streams, unsigned index);

struct streams_turn {
    ph_ms due; /* when there will be more to do */
    bool has_delivered;
    bool is_in_response; /* the rest of a response is on its way */
};

/* Does all that is due. */
struct streams_turn streams_serve(struct streams *streams, ph_ms now);

/* Whether the first stream has brought bytes, or has been connected for `time`. */
bool streams_first_is_accepted(const struct streams *streams, ph_ms now, ph_ms time);
bool streams_are_idle(const struct streams *streams);
/* Why pulling has been failing for more than a moment; NULL for as long as one stream works. */
const char *streams_outage(const struct streams *streams);
