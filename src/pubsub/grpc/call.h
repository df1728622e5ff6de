/* gRPC calls. */
#pragma once

#include "connection.h"
#include "pubsub/credentials/credentials.h"
#include "status.h"

struct grpc_call;

/* Calls that share a connection. */
struct grpc_channel {
    struct grpc_pool pool;
    struct credentials *credentials; /* NULL for the emulator */
    struct grpc_call *waiting;       /* for a token */
};

/* Passes on the end of an attempt to get a token. */
void grpc_channel_on_token(struct grpc_channel *channel);

/* Called once, from the loop; the call is then freed. `response` is a unary call's. */
typedef void grpc_call_ended_fn(void *context, const struct grpc_status *status, ph_str response);

struct grpc_call_spec {
    const char *method; /* within google.pubsub.v1 */
    const struct grpc_resource *resource;
    ph_str request; /* borrowed until the call has ended */
    ph_ms timeout;  /* of a stream: to connect */
    void *context;
    /* Makes it a stream. Takes the bytes of the responses, prefixes included, in pieces of any
     * size, and must not act on the call. */
    void (*received)(void *context, ph_str bytes);
    grpc_call_ended_fn *ended;
};

struct grpc_call *grpc_call_start(struct grpc_channel *channel, const struct grpc_call_spec *spec);
/* Frees a call that has not ended; no callback follows. Takes NULL. */
void grpc_call_cancel(struct grpc_call *call);

/* For streams. */
void grpc_call_send_empty(struct grpc_call *call);
void grpc_call_close_sending(struct grpc_call *call);
struct grpc_exchange *grpc_call_exchange(struct grpc_call *call);
