/* gRPC calls. */
#pragma once

#include "connection.h"
#include "pubsub/credentials/credentials.h"
#include "status.h"

typedef struct ph_call ph_call;

/* Calls that share a connection. */
typedef struct {
    ph_pool pool;
    ph_credentials *credentials; /* NULL for the emulator */
    ph_call *waiting;            /* for a token */
    ph_error token_problem;      /* why the last attempt to get one failed, or empty */
} ph_channel;

/* Passes on the end of an attempt to get a token. */
void ph_channel_on_token(ph_channel *channel, const ph_error *error);

/* Called once, from the loop; the call is then freed. `response` is a unary call's. */
typedef void ph_call_ended_fn(void *context, const ph_status *status, ph_str response);

typedef struct {
    const char *method; /* within google.pubsub.v1 */
    const ph_resource *resource;
    ph_str request; /* borrowed until the call has ended */
    ph_ms timeout;  /* of a stream: to connect */
    void *context;
    /* Makes it a stream. Takes the bytes of the responses, prefixes included, in pieces of any
     * size, and must not act on the call. */
    void (*received)(void *context, ph_str bytes);
    ph_call_ended_fn *ended;
} ph_call_spec;

ph_call *ph_call_start(ph_channel *channel, const ph_call_spec *spec);
/* Frees a call that has not ended; no callback follows. Takes NULL. */
void ph_call_cancel(ph_call *call);

/* For streams. */
void ph_call_send_empty(ph_call *call);
void ph_call_close_sending(ph_call *call);
ph_exchange *ph_call_exchange(ph_call *call);
