/* A request on its way, as server.c and replicas.c share it. */
#pragma once

#include "world.h"

typedef struct request request;
struct request {
    instance *from;
    unsigned life;
    place destination;
    ph_outcome outcome; /* until it is carried out, what a time-out would say */
    ph_outcome_fn *done;
    ph_described_fn *described;
    void *caller;

    ph_insert insert;
    uint64_t hash;
    bool header_fits;
    attempt *attempt;
    ph_lookup lookup;
    ph_search search;
    bool view_throws;  /* in a trial */
    ph_schema columns; /* to add; in the world's memory */

    /* With two servers. */
    replica *to; /* else NULL, as for the topic */
    request *next;
    ph_ms sent_at;
    event_fn *carry_out, *answer; /* each is NULL once it has been called, or never will be */
    bool is_cut;                  /* its outcome is that of the connection */
};

enum {
    CODE_STILL_RUNNING = 216,
    CODE_READ_ONLY = 242,
};

/* ---- server.c ---- */

bool request_is_awaited(const request *q);
void request_conclude(request *q, ph_outcome outcome, const char *why);

/* ---- replicas.c ---- */

uint64_t replica_id(const world *w, const replica *r); /* for an outcome; takes NULL */
/* The server that a request goes to, if there are two. */
replica *replicas_choose(instance *in, place destination);
replica *replicas_choose_for_look(instance *in, place table, bool seeks_other_server);
/* Plans both after these delays, which the server's troubles may change. `carry_out` may be NULL.
 */
void replicas_send(world *w, request *q, ph_ms arrival, event_fn *carry_out, ph_ms reply,
                   event_fn *answer);
/* How long a lookup waits for the other server's rows. */
ph_ms replicas_sync_time(const world *w, const request *q);
/* False if the lookup has failed for lack of them. */
bool replicas_have_synced(world *w, request *q);
